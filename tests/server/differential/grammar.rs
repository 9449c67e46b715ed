//! Random commands, without their `X` or `XS.` prefix.

use rand::prelude::*;

use super::oracle::{has_additions, is_comparable};
use super::state::{Id, Stream};

pub type Words = Vec<Vec<u8>>;

pub const KEYS: [&[u8]; 2] = [b"k", b"\xff\r\n%s \xe4\xb8\x80\0k"];
pub const STRING_KEY: &[u8] = b"string";

/// Weights and templates. `<name>` expands a rule or a computed word, `?` makes it optional and `+` repeats it.
/// What starts with `!` needs the additions of Redis 8.8.
const COMMANDS: &[(u32, &str)] = &[
    (18, "ADD <key> <add-option>? <add-option>? <new-id> <pair>+"),
    (5, "!ADD <key> <idmp> <add-option>? * <pair> <pair>?"),
    (1, "LEN <key>"),
    (3, "RANGE <key> <start> <end> <count>?"),
    (3, "REVRANGE <key> <end> <start> <count>?"),
    (4, "READ <read-option>? <read-option>? STREAMS <read-from>"),
    (4, "DEL <key> <id>+"),
    (3, "TRIM <key> <references>? <trim> <references>?"),
    (2, "SETID <key> <last-id> <setid-option>? <setid-option>?"),
    (14, "READGROUP GROUP <group> <consumer> <count> <group-option>? <group-option>? STREAMS <group-from>"),
    (2, "READGROUP <group-option>? GROUP <group> <consumer> STREAMS <group-from>"),
    (5, "ACK <key> <group> <id>+"),
    (2, "PENDING <key> <group>"),
    (4, "PENDING <key> <group> <idle-filter>? <start> <end> <number> <consumer>?"),
    (7, "CLAIM <key> <group> <consumer> <min-idle> <id>+ <claim-option>? <claim-option>? <claim-option>?"),
    (4, "AUTOCLAIM <key> <group> <consumer> <min-idle> <start> <count>? JUSTID?"),
    (3, "GROUP CREATE <key> <group> <cursor> MKSTREAM? <entries-read>?"),
    (2, "GROUP SETID <key> <group> <cursor> <entries-read>?"),
    (2, "GROUP <group-change>"),
    (4, "INFO <topic>"),
    (3, "!DELEX <key> <references>? <counted-ids>"),
    (1, "!DELEX <key> <counted-ids> <references>"),
    (4, "!ACKDEL <key> <group> <references>? <counted-ids>"),
    (6, "!NACK <key> <group> <nack-mode> <nack-option>? <counted-ids> <nack-option>?"),
    (1, "!CFGSET <key> <setting> <setting>?"),
];

/// Alternatives are equally likely, so a repeat adds weight.
const RULES: &[(&str, &str)] = &[
    ("add-option", "NOMKSTREAM | NOMKSTREAM | <trim> | <references>"),
    ("references", "!KEEPREF | !DELREF | !ACKED | !ACKED"),
    ("idmp", "IDMP <consumer> <number> | IDMP p <value> | IDMPAUTO p | IDMPAUTO <consumer>"),
    (
        "trim",
        "MAXLEN =? <length> | MINID =? <low-id> | MAXLEN ~ <length> <limit>? | MINID ~ <low-id> <limit>?",
    ),
    ("limit", "LIMIT <number>"),
    ("pair", "f v | g w | f <value> | <value> <value>"),
    ("count", "COUNT <number>"),
    ("number", "0 | 1 | 1 | 2 | 2 | 3 | 3 | 5 | 8 | 150"),
    ("start", "- | - | 0 | <id> | <id> | <open-id> | +"),
    ("end", "+ | + | + | <id> | <id> | <open-id> | -"),
    ("cursor", "0 | 0 | $ | <id> | <id> | <last-id>"),
    ("read-option", "<count> | <count> | <count> | BLOCK 1"),
    ("read-from", "<key> <after> | <key> <key> <after> <after>"),
    ("after", "0 | $ | + | <id> | <id>"),
    ("group-option", "<read-option> | NOACK | !CLAIM <min-idle> | !CLAIM <min-idle>"),
    ("group-from", "<key> > | <key> > | <key> <position> | <key> <key> <position> <position>"),
    ("position", "> | > | 0 | <id>"),
    ("setid-option", "ENTRIESADDED <length> | ENTRIESADDED 7000 | MAXDELETEDID <id> | MAXDELETEDID 0"),
    ("min-idle", "0 | 0 | 0 | 1800000 | 5400000"),
    ("idle-filter", "IDLE <min-idle>"),
    (
        "claim-option",
        "FORCE | FORCE | JUSTID | <retry-count> | LASTID <id> | IDLE <age> | IDLE <age> | TIME <time>",
    ),
    ("retry-count", "RETRYCOUNT <number> | RETRYCOUNT 5000000000 | RETRYCOUNT -1"),
    ("age", "0 | 3600000 | 3600000 | 7200000 | -3600000"),
    ("time", "0 | 1000 | 2000 | -1 | 9000000000000"),
    ("entries-read", "ENTRIESREAD <number> | ENTRIESREAD <length> | ENTRIESREAD -1"),
    (
        "group-change",
        "DESTROY <key> <group> | CREATECONSUMER <key> <group> <consumer> | HELP \
         | DELCONSUMER <key> <group> <consumer> | DELCONSUMER <key> <group> <consumer>",
    ),
    ("topic", "STREAM <key> | STREAM <key> FULL <count>? | GROUPS <key> | CONSUMERS <key> <group> | HELP"),
    ("nack-mode", "SILENT | FAIL | FAIL | FATAL"),
    ("nack-option", "FORCE | <retry-count>"),
    ("counted-ids", "IDS 1 <id> | IDS 2 <id> <id> | IDS 4 <id> <id> <id> <id>"),
    ("setting", "IDMP-MAXSIZE <number> | IDMP-DURATION 86400 | IDMP-DURATION 1800"),
    (
        "mistake",
        "<bad-id> | <bad-id> | <bad-number> | <bad-number> | <id> | <value> | <keyword> | <keyword> | <trim> \
         | <references> | <count> | <claim-option> | <group-option> | !<idmp> | !<counted-ids> | !<setting>",
    ),
    (
        "bad-id",
        "- | + | $ | > | * | ( | (- | (+ | (0-0 | 0-0 | 1- | -1 | 1-2-3 | 1-x | 1--1 | *-1 | 1-* | (1-* | 007 | +5 \
         | 1-+2 | 18446744073709551616 | 1-18446744073709551616 | 18446744073709551615 \
         | 18446744073709551615-18446744073709551615 | (18446744073709551615-18446744073709551615",
    ),
    (
        "bad-number",
        "0 | -1 | -0 | 01 | 1.5 | 1e3 | x | 4294967296 | 9223372036854775807 | 9223372036854775808 \
         | -9223372036854775808 | 576460752303423488",
    ),
    (
        "keyword",
        "STREAMS | GROUP | COUNT | BLOCK | NOACK | MAXLEN | MINID | LIMIT | ~ | = | IDLE | TIME | FULL | JUSTID \
         | MKSTREAM | ENTRIESREAD | RETRYCOUNT | LASTID | !IDS | !CLAIM | !IDMP",
    ),
];

const GROUPS: &[&[u8]] =
    &[b"g", b"g", b"g", b"g", b"g", b"g", b"h", b"h", b"streams", b"G\n\xc4\x80%n\0x", b""];
const CONSUMERS: &[&[u8]] = &[b"a", b"a", b"a", b"b", b"b", b"A", b"ab", b"\xfe\0\r", b""];
const VALUES: &[&[u8]] =
    &[b"f", b"", b"007", b"1.50", b"-0", b"12", b"-9223372036854775808", b"\0\r\n\xff", b" 5", &[b'x'; 300]];

pub struct Generator {
    pub rng: StdRng,
    /// The share of commands that get damaged.
    mistakes: f64,
    /// The index of the key named last, whose IDs the rest of the command uses.
    subject: usize,
}

fn is_available(template: &str) -> bool {
    has_additions() || !template.starts_with('!')
}

impl Generator {
    pub fn new(seed: u64, mistakes: f64) -> Generator {
        Generator { rng: StdRng::seed_from_u64(seed), mistakes, subject: 0 }
    }

    pub fn command(&mut self, streams: &[Stream]) -> Words {
        loop {
            let weight = |&(weight, template): &(u32, &str)| if is_available(template) { weight } else { 0 };
            let (_, template) = COMMANDS.choose_weighted(&mut self.rng, weight).expect("there are commands");
            let mut words = self.expand(template, streams);
            while self.rng.random_bool(self.mistakes * 0.7) {
                self.damage(&mut words, streams);
            }
            if is_comparable(&words, streams) {
                return words;
            }
        }
    }

    /// A `~` trim of the first key, with bounds of up to a few steps.
    pub fn approximate_trim(&mut self, streams: &[Stream], step: u64) -> Words {
        let [length, limit] = [(); 2].map(|()| self.rng.random_range(0..step * 4));
        let bound = if self.rng.random() { format!("MAXLEN ~ {length}") } else { "MINID ~ <id>".to_owned() };
        let limit = if self.rng.random() { format!("LIMIT {limit}") } else { String::new() };
        self.expand(&format!("TRIM k {bound} {limit}"), streams)
    }

    fn damage(&mut self, words: &mut Words, streams: &[Stream]) {
        let at = self.rng.random_range(1..=words.len());
        let next = (at + 1).min(words.len());
        let mistake = self.expand("<mistake>", streams);
        match self.rng.random_range(0..8) {
            0 => words.truncate(at),
            1 => drop(words.drain(at..next)),
            2 => words.extend(mistake),
            3 | 4 => drop(words.splice(at..at, mistake)),
            _ => drop(words.splice(at..next, mistake)),
        }
    }

    fn expand(&mut self, template: &str, streams: &[Stream]) -> Words {
        let mut words = Words::new();
        for token in template.trim_start_matches('!').split_whitespace() {
            let (token, times) = match token.split_at(token.len() - 1) {
                (token, "?") => (token, usize::from(self.rng.random_bool(0.4))),
                (token, "+") if !token.is_empty() && token != "(" => (token, self.rng.random_range(1..=3)),
                _ => (token, 1),
            };
            for _ in 0..times {
                match token.strip_prefix('<').and_then(|name| name.strip_suffix('>')) {
                    Some(name) => words.extend(self.expand_name(name, streams)),
                    None => words.push(self.in_any_case(token)),
                }
            }
        }
        words
    }

    fn expand_name(&mut self, name: &str, streams: &[Stream]) -> Words {
        let Some((_, alternatives)) = RULES.iter().find(|(rule, _)| *rule == name) else {
            return vec![self.computed(name, streams)];
        };
        let available = alternatives.split('|').map(str::trim).filter(|template| is_available(template));
        available.choose(&mut self.rng).map_or_else(Words::new, |template| self.expand(template, streams))
    }

    fn in_any_case(&mut self, word: &str) -> Vec<u8> {
        let lowered = if self.rng.random_bool(0.2) { 0.5 } else { 0.0 };
        let recase = |byte: u8| if self.rng.random_bool(lowered) { byte.to_ascii_lowercase() } else { byte };
        word.bytes().map(recase).collect()
    }

    fn computed(&mut self, name: &str, streams: &[Stream]) -> Vec<u8> {
        let stream = &streams[self.subject];
        let near = self.rng.random_range(0..4);
        let text = match name {
            "key" if self.rng.random_bool(0.02) => return STRING_KEY.to_vec(),
            "key" => {
                self.subject = usize::from(self.rng.random_bool(0.2));
                return KEYS[self.subject].to_vec();
            }
            "group" => return self.one_of(GROUPS),
            "consumer" => return self.one_of(CONSUMERS),
            "value" => return self.one_of(VALUES),
            "length" => (stream.length - self.reach(stream) as i64 + 2).max(0).to_string(),
            "id" => self.id(stream),
            "open-id" => format!("({}", self.id(stream)),
            "low-id" => {
                let ms = stream.first.0.saturating_add(self.reach(stream));
                self.spell((ms, near / 2))
            }
            "last-id" => self.spell((stream.last.0.saturating_add(near).saturating_sub(1), stream.last.1)),
            "new-id" => match self.rng.random_range(0..4) {
                0 => "*".to_owned(),
                1 => format!("{}-*", stream.last.0.saturating_add(near).saturating_sub(1)),
                _ => self.spell((stream.last.0.saturating_add(near), near % 2)),
            },
            _ => panic!("no rule for <{name}>"),
        };
        text.into_bytes()
    }

    fn one_of(&mut self, choices: &[&[u8]]) -> Vec<u8> {
        choices.choose(&mut self.rng).expect("there is a choice").to_vec()
    }

    /// How far a trim bites: mostly a little, so that streams stay worth reading.
    fn reach(&mut self, stream: &Stream) -> u64 {
        let length = stream.length as u64;
        let most = if length < 100 && self.rng.random_bool(0.1) { length } else { length / 20 };
        self.rng.random_range(0..most + 4)
    }

    /// An ID that is pending, live, or anywhere near the stream's range.
    fn id(&mut self, stream: &Stream) -> String {
        let known = [&stream.pending[..], &stream.pending, &stream.entries, &[]][self.rng.random_range(0..4)];
        let around = stream.first.0.saturating_sub(2)..=stream.last.0.max(stream.first.0).saturating_add(1);
        let id = known.choose(&mut self.rng).copied().unwrap_or_else(|| (self.rng.random_range(around), 0));
        self.spell(id)
    }

    fn spell(&mut self, (ms, seq): Id) -> String {
        if seq == 0 && self.rng.random_bool(0.3) { ms.to_string() } else { format!("{ms}-{seq}") }
    }
}
