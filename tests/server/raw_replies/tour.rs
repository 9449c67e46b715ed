//! A run through every command, with replies of every kind and size.

use xstreams::command::table::{self, COMMANDS};

use crate::support::Command;

pub type Words = Vec<Vec<u8>>;

/// `~` marks a reply whose integers include times or sizes in memory, `!` an error, and `=` any other.
const LINES: &str = "
    = XS.CFGSET s MKSTREAM IDS COUNTER
    = XS.MADD s FIELDS 2 name '' VALUES MANY
    = XS.ADD s * SIZES
    = XS.ADD t 18446744073709551615-18446744073709551615 a 1
    = XS.ADD missing NOMKSTREAM * a 1
    ! XS.ADD s 1 a 1
    = XS.LEN s
    = XS.COUNT s 10 20
    = XS.RANGE s - +
    = XS.RANGE s - + COUNT 0
    = XS.RANGE missing - +
    = XS.REVRANGE s + - COUNT 700
    = XS.SCAN s - + WHERE name PREFIX v1 COUNT 50
    = XS.SCAN s 900 + FIELDS 1 name
    = XS.READ COUNT 1 STREAMS s 0
    = XS.READ STREAMS s missing t 0 0 0
    = XS.READ MAXSIZE 20000 STREAMS t s 0 0
    = XS.READ STREAMS s $
    = XS.GROUP CREATE s g 0
    = XS.GROUP CREATE t g 0
    = XS.GROUP CREATE s leased 0 LEASE 600000
    = XS.GROUP CREATECONSUMER s g idle
    = XS.PENDING s g
    = XS.READGROUP GROUP g a COUNT 500 STREAMS s >
    = XS.READGROUP GROUP g b STREAMS s t > >
    = XS.READGROUP GROUP g b STREAMS s >
    ! XS.READGROUP GROUP none b STREAMS s t > >
    = XS.DEL s 2 3 400
    = XS.READGROUP GROUP g a STREAMS s t 0 0
    = XS.READGROUP GROUP leased a COUNT 400 WITHMETA STREAMS s >
    = XS.ACK s g 1 4
    = XS.NACK s g FAIL IDS 1 5
    = XS.NACK s leased FATAL IDS 4 5 6 7 8 REASON broken
    = XS.EXTEND s leased a 900000 IDS 2 9 5
    = XS.PENDING s g
    ~ XS.PENDING s g - + 1000
    = XS.CLAIM s g c 0 10 11
    = XS.CLAIM s g c 0 12 13 JUSTID
    = XS.AUTOCLAIM s g c 0 0 COUNT 400
    = XS.DELEX s IDS 2 20 5000
    = XS.ACKDEL s g ACKED IDS 2 21 5000
    ~ XS.DEAD LIST s leased - +
    = XS.DEAD RETRY s leased IDS 1 5
    = XS.DEAD DROP s leased IDS 1 6
    = XS.ADD buried 1 a 1
    = XS.DEAD MOVE s leased buried
    = XS.SCHEDULE ADD s AT 9000000000000000 a 1
    = XS.SCHEDULE LIST s
    = XS.SCHEDULE CANCEL s 1
    = XS.GROUP CFGSET s leased MAXDELIVER 3
    = XS.GROUP CFGGET s leased
    = XS.CFGGET s
    ~ XS.STATS s
    ~ XS.INFO STREAM s
    ~ XS.INFO STREAM s FULL COUNT 0
    = XS.INFO GROUPS s
    ~ XS.INFO CONSUMERS s g
    = XS.GROUP DELCONSUMER s g b
    = XS.GROUP SETID s g 0
    = XS.GROUP DESTROY s leased
    = XS.TRIM s MAXLEN 600
    = XS.SETID s 5000
    = XS.EXPORT s TO native FORCE
    = XS.IMPORT native TO copy
    ! XS.RANGE native - +
    = XRANGE native - +
    = XREAD STREAMS copy 0
    = XREADGROUP GROUP g a STREAMS native >
    ! XREADGROUP GROUP none a STREAMS native >
    ! XS.APPLY s nonsense
    = XS.HELP
    = XS.GROUP HELP
    = XS.INFO HELP
    = XS.DEAD HELP
    = XS.SCHEDULE HELP";

pub struct Stop {
    pub words: Words,
    pub fails: bool,
    varies: bool,
}

impl Stop {
    /// Blanks the integers, if they can differ between runs.
    pub fn steady(&self, reply: String) -> String {
        let blank = |line| if self.varies && str::starts_with(line, ':') { ":" } else { line };
        reply.split(r"\r\n").map(blank).collect::<Vec<_>>().join(r"\r\n")
    }
}

fn expand(word: Vec<u8>) -> Words {
    let odd_bytes = |len| b"\0\r\n\xff$*1".iter().copied().cycle().take(len).collect();
    match &word[..] {
        b"MANY" => (0..2000).map(|n| format!("v{n}{}", "x".repeat(n % 41)).into()).collect(),
        b"SIZES" => {
            (0..130).chain([999, 1000, 2047, 2048, 2049, 16_384, 100_000, 1]).map(odd_bytes).collect()
        }
        _ => vec![word],
    }
}

pub fn stops() -> impl Iterator<Item = Stop> {
    LINES.trim().lines().map(|line| {
        let (mark, command) = line.trim().split_at(1);
        let words = command.arguments().into_iter().flat_map(expand).collect();
        Stop { words, fails: mark == "!", varies: mark == "~" }
    })
}

#[test]
fn it_has_every_command() {
    let name = |stop: Stop| Some(table::find(&Vec::from_iter(stop.words.iter().map(Vec::as_slice)))?.name);
    let visited: Vec<_> = stops().filter_map(name).collect();
    COMMANDS.iter().for_each(|command| assert!(visited.contains(&command.name), "{}", command.name));
}
