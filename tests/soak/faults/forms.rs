//! Every form of every native write.

use crate::support::host;

/// A form takes one of the alternatives from each part. Those that start with `!` are Redis 8.8's.
type Template = &'static [&'static str];

const ID: &str = "* | <ms>-* | <ms>-7";
const REFERENCES: &str = " | !KEEPREF | !DELREF | !ACKED";
const IDEMPOTENCE: &str = "!IDMP producer <ms> | !IDMPAUTO producer";
const TRIM: &str = "MAXLEN <length> | MAXLEN = <length> | MAXLEN ~ <length> | MAXLEN ~ <length> LIMIT 7 \
    | MINID <oldest> | MINID = <oldest> | MINID ~ <oldest> | MINID ~ <oldest> LIMIT 7";
const ENTRIES_READ: &str = " | ENTRIESREAD 3";

const APPENDS: &[Template] = &[
    &["ADD <key>", " | NOMKSTREAM", REFERENCES, ID, "<fields>"],
    &["ADD <key>", " | NOMKSTREAM", REFERENCES, TRIM, ID, "<fields>"],
    &["ADD <key>", " | NOMKSTREAM", REFERENCES, IDEMPOTENCE, "* <fields>"],
    &["ADD <key>", IDEMPOTENCE, TRIM, "* <fields>"],
];

/// The IDs and names are those of [`specimen`].
const CHANGES: &[Template] = &[
    &["TRIM <key>", TRIM, REFERENCES],
    &["DEL <key>", "9 | 1 8 20 30 99"],
    &["!DELEX <key>", REFERENCES, "IDS 5 2 8 9 20 99"],
    &["!ACKDEL <key> g", REFERENCES, "IDS 5 7 8 12 20 99"],
    &["!NACK <key> g", "SILENT | FAIL | FATAL", "IDS 3 9 13 20", " | RETRYCOUNT 5", " | FORCE"],
    &["!CFGSET <key>", "IDMP-DURATION 3000 | IDMP-MAXSIZE 7 | IDMP-DURATION 3000 IDMP-MAXSIZE 7"],
    &["SETID <key> 50-1", " | ENTRIESADDED 70", " | MAXDELETEDID 40"],
    &["GROUP CREATE <key> new", "0 | 12 | $", " | MKSTREAM", ENTRIES_READ],
    &["GROUP SETID <key> g", "0 | 12 | $", ENTRIES_READ],
    &["GROUP", "DESTROY <key> g | CREATECONSUMER <key> g cat | DELCONSUMER <key> g ann"],
    &[
        "READGROUP GROUP g",
        "ann | cat",
        " | COUNT 3",
        " | BLOCK 10",
        " | NOACK",
        " | !CLAIM 0",
        "STREAMS <key> >",
    ],
    &["READGROUP GROUP g", "ann | cat", " | COUNT 3", "STREAMS <key>", "0 | 9"],
    &["ACK <key> g", "9 | 7 8 13 20"],
    &[
        "CLAIM <key> g cat 0 8 9 13 20",
        " | IDLE 5000 | TIME 1000",
        " | RETRYCOUNT 5",
        " | FORCE",
        " | JUSTID",
        " | LASTID 25",
    ],
    &["CLAIM <key> g", "bob | cat", "86400000 9", " | LASTID 25"],
    &["AUTOCLAIM <key> g cat", "0 | 86400000", "0 | 10", " | COUNT 3", " | JUSTID"],
];

const ON_A_MISSING_KEY: &[Template] = &[
    &["ADD <key>", " | NOMKSTREAM", " | MAXLEN ~ <length> LIMIT 7", ID, "<fields>"],
    &["ADD <key>", IDEMPOTENCE, "* <fields>"],
    &["GROUP CREATE <key> new", "0 | $", "MKSTREAM", ENTRIES_READ],
];

/// The commands, without their prefix, that make a stream on which every form has something to do.
///
/// It has the entries 1 to 30 but for 8. In the group `g`, 7 to 12 are pending for `ann` and 13 to 16 for `bob`.
/// In `h`, 6 to 10 are pending.
pub fn specimen(key: &str) -> Vec<String> {
    let changes = [
        "GROUP CREATE <key> g 0",
        "GROUP CREATE <key> h 0",
        "READGROUP GROUP g ann COUNT 12 STREAMS <key> >",
        "READGROUP GROUP g bob COUNT 4 STREAMS <key> >",
        "READGROUP GROUP h ann COUNT 10 STREAMS <key> >",
        "ACK <key> g 1 2 3 4 5 6",
        "ACK <key> h 1 2 3 4 5",
        "DEL <key> 8",
    ];
    let appends = (1..=30).map(|id| format!("ADD {key} {id} number {id}"));
    appends.chain(changes.map(|change| change.replace("<key>", key))).collect()
}

pub fn has_recent_commands() -> bool {
    host().is_redis_from(8, 8)
}

/// A command without its prefix, and with blanks such as `<key>`.
pub struct Form {
    pub text: String,
    pub wants_missing_key: bool,
}

/// What goes into a form's blanks.
pub struct Blanks<'a> {
    pub key: &'a str,
    /// Above every ID in the stream.
    pub ms: u64,
    pub fields: &'a str,
    pub length: u64,
    pub oldest: u64,
}

impl Form {
    pub fn appends(with_recent: bool) -> Vec<Form> {
        expand(APPENDS, with_recent, false)
    }

    pub fn all(with_recent: bool) -> Vec<Form> {
        let mut forms = Form::appends(with_recent);
        forms.extend(expand(CHANGES, with_recent, false));
        forms.extend(expand(ON_A_MISSING_KEY, with_recent, true));
        forms
    }

    pub fn fill(&self, prefix: &str, blanks: &Blanks) -> String {
        format!("{prefix}{}", self.text)
            .replace("<key>", blanks.key)
            .replace("<ms>", &blanks.ms.to_string())
            .replace("<fields>", blanks.fields)
            .replace("<length>", &blanks.length.to_string())
            .replace("<oldest>", &blanks.oldest.to_string())
    }
}

fn expand(templates: &[Template], with_recent: bool, wants_missing_key: bool) -> Vec<Form> {
    let extend = |starts: Vec<String>, part: &&str| {
        let choices = || part.split('|').map(str::trim).filter(|it| with_recent || !it.starts_with('!'));
        let join = |start: &str, choice: &str| format!("{start} {}", choice.trim_start_matches('!'));
        starts.iter().flat_map(|start| choices().map(|choice| join(start, choice).trim().into())).collect()
    };
    let texts = templates.iter().flat_map(|parts| parts.iter().fold(vec![String::new()], extend));
    texts.map(|text| Form { text, wants_missing_key }).collect()
}

/// How a command reaches the server.
#[derive(Clone, Copy)]
pub enum Wrapping {
    Plain,
    Transaction,
    Script,
}

impl Wrapping {
    pub const ALL: [Wrapping; 3] = [Wrapping::Plain, Wrapping::Transaction, Wrapping::Script];

    pub fn in_turn(turn: usize) -> Wrapping {
        Wrapping::ALL[turn % Wrapping::ALL.len()]
    }

    pub fn wrap(self, key: &str, command: String) -> Vec<String> {
        // Redis 7 refuses `BLOCK` in a script.
        let suits_script = host().version >= (8, 0) || !command.contains("BLOCK");
        match self {
            Wrapping::Plain => vec![command],
            Wrapping::Script if suits_script => {
                vec![format!("EVAL 'return redis.call(unpack(ARGV))' 1 {key} {command}")]
            }
            _ => vec!["MULTI".into(), command, "EXEC".into()],
        }
    }
}
