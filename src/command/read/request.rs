//! The arguments of `READ` and `READGROUP`.

use std::ops::Range;

use crate::command::args::{self, Args};
use crate::command::error::{Error, Outcome, require};
use crate::command::server::Want;
use crate::engine::entry::id::Id;
use crate::engine::plan::Delivery;

#[derive(Default)]
pub struct Request<'a> {
    pub to: Option<Delivery<'a>>,
    /// Per stream.
    pub count: Option<u64>,
    pub max_count: Option<u64>,
    pub max_size: Option<u64>,
    pub block_ms: Option<u64>,
    pub noack: bool,
    pub claim_idle_ms: Option<u64>,
    pub with_meta: bool,
    pub ack: &'a [&'a [u8]],
    /// The keys' positions. Their IDs follow them.
    pub keys: Range<usize>,
}

/// Where one stream is to be read from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position {
    After(Id),
    /// `$`.
    End,
    /// `+`.
    Last,
    /// `>`.
    New,
}

fn positive(text: &[u8], otherwise: &'static str) -> Outcome<Option<u64>> {
    args::integer(text)
        .filter(|&number| number > 0)
        .map(|number| Some(number as u64))
        .ok_or(Error::new(otherwise))
}

#[inline(always)]
fn group_only(is_group: bool, option: &str) -> Outcome {
    match is_group {
        true => Ok(()),
        false => {
            Err(format!("ERR The {option} option is only supported by XREADGROUP. You called XREAD instead.")
                .into())
        }
    }
}

impl<'a> Request<'a> {
    pub fn parse(words: &'a [&'a [u8]], is_group: bool, now: u64) -> Outcome<Self> {
        let (mut args, mut request) = (Args(&words[1..]), Request::default());
        while !args.flag("STREAMS", 1) {
            request.take_option(&mut args, is_group, now)?;
        }
        if args.len() % 2 == 1 {
            return Err(Error::new(match is_group {
                true => {
                    "ERR Unbalanced 'xreadgroup' list of streams: for each stream key an ID or '>' must be specified."
                }
                false => {
                    "ERR Unbalanced 'xread' list of streams: for each stream key an ID, '+', or '$' must be specified."
                }
            }));
        }
        request.keys = words.len() - args.len()..words.len() - args.len() / 2;
        require(request.to.is_some() || !is_group, "ERR Missing GROUP option for XREADGROUP")?;
        require(
            request.max_count.is_none() || request.max_count >= request.count,
            "ERR MAXCOUNT must be greater than or equal to COUNT",
        )?;
        require(
            request.ack.is_empty() || request.keys.len() == 1,
            "ERR The ACK option works on one stream only",
        )?;
        Ok(request)
    }

    fn take_option(&mut self, args: &mut Args<'a>, is_group: bool, now: u64) -> Outcome {
        if args.flag("GROUP", 2) {
            group_only(is_group, "GROUP")?;
            self.to = Some(Delivery { group: args.word(), consumer: args.word() });
        } else if let Some(count) = args.option("COUNT") {
            self.count = Some(args::number(count)?.max(0) as u64).filter(|&count| count > 0);
        } else if let Some(timeout) = args.option("BLOCK") {
            let timeout = args::number_or(timeout, "ERR timeout is not an integer or out of range")?;
            require(timeout >= 0, "ERR timeout is negative")?;
            require(timeout.checked_add_unsigned(now).is_some(), "ERR timeout is out of range")?;
            self.block_ms = Some(timeout as u64);
        } else if args.flag("NOACK", 0) {
            group_only(is_group, "NOACK")?;
            self.noack = true;
        } else if let Some(idle) = args.option("CLAIM") {
            group_only(is_group, "CLAIM")?;
            let idle = args::number_or(idle, "ERR min-idle-time is not an integer or out of range")?;
            require(idle >= 0, "ERR min-idle-time must be a positive integer")?;
            self.claim_idle_ms = Some(idle as u64);
        } else if let Some(count) = args.option("MAXCOUNT") {
            self.max_count = positive(count, "ERR MAXCOUNT must be a positive integer")?;
        } else if let Some(size) = args.option("MAXSIZE") {
            self.max_size = positive(size, "ERR MAXSIZE must be a positive integer")?;
        } else if args.flag("WITHMETA", 0) {
            group_only(is_group, "WITHMETA")?;
            self.with_meta = true;
        } else if self.ack.is_empty() && args.flag("ACK", 1) {
            group_only(is_group, "ACK")?;
            // A worker's first round has nothing to acknowledge.
            let count = args::amount(args.word(), "the number of IDs after ACK")?;
            self.ack = args
                .words(count as usize)
                .ok_or(Error::new("ERR there are fewer IDs after ACK than their number says"))?;
        } else {
            return Err(Error::SYNTAX);
        }
        Ok(())
    }

    pub fn delivery_wanted(&self, to: Delivery<'a>) -> Want<'a> {
        Want::Delivery { group: to.group, consumer: to.consumer, claim_idle_ms: self.claim_idle_ms }
    }

    pub fn position(&self, words: &[&[u8]], key: usize) -> Outcome<Position> {
        match (words[key + self.keys.len()], self.to.is_some()) {
            (b">", true) => Ok(Position::New),
            (b"$", false) => Ok(Position::End),
            (b"+", false) => Ok(Position::Last),
            (b">", false) => Err(Error::new(
                "ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.",
            )),
            (symbol @ (b"$" | b"+"), true) => Err(Error::quoting(
                "ERR The {} ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer by \
                 specifying a proper ID, or use the > ID to get new messages. The {} ID would just return an empty result set.",
                &[symbol, symbol],
            )),
            (id, _) => args::id(id).map(Position::After),
        }
    }
}
