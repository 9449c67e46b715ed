//! Error replies, as bytes: they may quote any name a client sent.

use crate::engine::group::BadPolicy;
use crate::engine::plan::{Hazard, Refusal, Reservation};

/// The whole line, starting with its code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Line);

/// Two words, so that an `Outcome` travels in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Line {
    Fixed(&'static str),
    #[expect(clippy::box_collection)]
    Made(Box<Vec<u8>>),
}

/// A command that fails has sent no part of a reply.
pub type Outcome<T = ()> = Result<T, Error>;

impl Error {
    pub const SYNTAX: Error = Error::new("ERR syntax error");
    pub const WRONG_TYPE: Error =
        Error::new("WRONGTYPE Operation against a key holding the wrong kind of value");
    pub const NO_KEY: Error = Error::new("ERR no such key");
    pub const NOT_INTEGER: Error = Error::new("ERR value is not an integer or out of range");
    pub const TOO_LARGE: Error = Error::new("ERR Elements are too large to be stored");

    pub const fn new(line: &'static str) -> Error {
        Error(Line::Fixed(line))
    }

    /// Fills each `{}` with a client's text, as the server would: up to its first NUL, line breaks as spaces.
    #[cold]
    pub fn quoting(template: &str, texts: &[&[u8]]) -> Error {
        let (mut line, mut texts) = (Vec::new(), texts.iter());
        for piece in template.split("{}") {
            line.extend_from_slice(piece.as_bytes());
            let text = texts.next().into_iter().flat_map(|text| text.iter().take_while(|&&byte| byte != 0));
            line.extend(text.map(|&byte| if byte == b'\r' || byte == b'\n' { b' ' } else { byte }));
        }
        Error(Line::Made(line.into()))
    }

    pub fn arity(command: &str) -> Error {
        format!("ERR wrong number of arguments for '{command}' command").into()
    }

    pub fn no_key_or_group(key: &[u8], group: &[u8]) -> Error {
        Error::quoting("NOGROUP No such key '{}' or consumer group '{}'", &[key, group])
    }

    pub fn no_group(key: &[u8], group: &[u8]) -> Error {
        Error::quoting("NOGROUP No such consumer group '{}' for key name '{}'", &[group, key])
    }

    pub fn subcommand_syntax(container: &str, subcommand: &[u8]) -> Error {
        let template = "ERR unknown subcommand or wrong number of arguments for '{}'. Try {} HELP.";
        Error::quoting(template, &[subcommand, container.as_bytes()])
    }

    /// A word that is not one of a command's options, or lacks its operand.
    pub fn unknown_option(word: &[u8], options: &str) -> Error {
        Error::quoting("ERR syntax error at '{}': expected {}", &[word, options.as_bytes()])
    }

    pub fn needs_lease(what: &str) -> Error {
        format!("ERR {what} needs a group with a LEASE: set one with XS.GROUP CFGSET").into()
    }

    pub fn as_bytes(&self) -> &[u8] {
        match &self.0 {
            Line::Fixed(line) => line.as_bytes(),
            Line::Made(line) => line,
        }
    }
}

/// Fails with a fixed line unless the condition holds.
pub fn require(holds: bool, otherwise: &'static str) -> Outcome {
    if holds { Ok(()) } else { Err(Error::new(otherwise)) }
}

impl From<String> for Error {
    fn from(line: String) -> Error {
        Error(Line::Made(line.into_bytes().into()))
    }
}

impl From<BadPolicy> for Error {
    fn from(cause: BadPolicy) -> Error {
        format!("ERR {cause}").into()
    }
}

impl From<Hazard> for Error {
    fn from(hazard: Hazard) -> Error {
        match hazard {
            Hazard::CursorAhead(group) => Error::quoting(
                "ERR the cursor of group '{}' would be above the stream's last ID, and with RETAIN UNACKED or a limit \
                 new entries would be dropped unread",
                &[&group],
            ),
            Hazard::Undelivered(count) => format!(
                "ERR with RETAIN UNACKED this would drop {count} entries that no group was given: add FORCE to drop them"
            )
            .into(),
        }
    }
}

impl From<Reservation> for Error {
    fn from(Reservation { id, group }: Reservation) -> Error {
        let template = format!(
            "ERR group '{{}}' still has {id} pending or as a dead letter, so no ID up to it can be used again"
        );
        Error::quoting(&template, &[&group])
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Error {
        match refusal {
            Refusal::Searching => Error::new("TRYAGAIN the stream is still looking for room"),
            Refusal::IdTooSmall => Error::new("ERR The ID specified in XADD is equal or smaller than the target stream top item"),
            Refusal::IdReserved(reservation) => reservation.into(),
            Refusal::IdsExhausted => Error::new("ERR The stream has exhausted the last possible ID, unable to add more items"),
            Refusal::Conflict { last_id } => format!("CONFLICT the stream's last ID is {last_id}").into(),
            Refusal::OtherBatch { remembered, sent } => {
                format!("CONFLICT this IDMP token was used for another number of entries: {remembered} then, {sent} now").into()
            }
            Refusal::TooLarge { limit, value, size } => {
                format!("ERR this append can never fit: it needs {size} and the stream's {limit} is {value}").into()
            }
            Refusal::TooOld { max_age_ms } => format!("ERR the ID is already older than the stream's MAXAGE of {max_age_ms} ms").into(),
            Refusal::Full { limit, value, slowest } => Error::quoting(
                &format!("FULL the stream is at its {limit} of {value} and its entries are still needed; the slowest group is '{{}}'"),
                &[&slowest],
            ),
            Refusal::FullOfCopies { max_bytes } => {
                format!("FULL dead letters and scheduled entries leave no room under the stream's MAXBYTES of {max_bytes}").into()
            }
        }
    }
}
