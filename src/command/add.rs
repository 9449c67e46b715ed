//! `ADD`, `MADD` and `TRIM`, which share their options.

use super::args::{self, Args, is};
use super::call::{Call, recycle};
use super::error::{Error, Outcome, require};
use super::server::Origin;
use crate::engine::entry::fields::{Batch, Fields, List};
use crate::engine::entry::id::Id;
use crate::engine::plan::{Append, IdChoice, References, Steps, Threshold, Trim};
use crate::engine::stream::dedup::content_token;
use crate::engine::stream::effect::Effect;

/// A `~` trim without `LIMIT` drops at most this many steps, and no more than `MOST_TRIMMED` entries.
const DEFAULT_STEPS: u64 = 100;
const MOST_TRIMMED: u64 = 1_000_000;

pub(super) const REFERENCES: [(&str, References); 3] =
    [("KEEPREF", References::Keep), ("DELREF", References::Delete), ("ACKED", References::Acked)];

#[derive(Default)]
struct TrimOptions {
    threshold: Option<Threshold>,
    is_approximate: bool,
    limit: Option<u64>,
    references: Option<References>,
}

impl TrimOptions {
    /// Says whether the next argument was a trim option.
    fn take(&mut self, args: &mut Args) -> Outcome<bool> {
        let is_max_len = args.flag("MAXLEN", 1);
        if is_max_len || args.flag("MINID", 1) {
            require(
                self.threshold.is_none(),
                "ERR syntax error, MAXLEN and MINID options at the same time are not compatible",
            )?;
            self.is_approximate = args.flag("~", 1);
            if !self.is_approximate {
                args.flag("=", 1);
            }
            self.threshold = Some(match is_max_len {
                true => {
                    Threshold::MaxLen(args::unsigned(args.word(), "ERR The MAXLEN argument must be >= 0.")?)
                }
                false => Threshold::MinId(args::id(args.word())?),
            });
        } else if let Some(limit) = args.option("LIMIT") {
            self.limit = Some(args::unsigned(limit, "ERR The LIMIT argument must be >= 0.")?);
        } else if let Some(references) =
            args::choice(args.0[0], &REFERENCES).filter(|_| self.references.is_none())
        {
            args.word();
            self.references = Some(references);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn finish(&self, call: &Call, is_required: bool) -> Outcome<Option<Trim>> {
        let is_named = self.threshold.is_some();
        let is_limited = self.limit.is_some_and(|limit| limit > 0);
        require(
            is_named || !is_limited,
            "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy",
        )?;
        require(is_named || !is_required, "ERR syntax error, XTRIM must be called with a trimming strategy")?;
        require(
            self.is_approximate || self.limit.is_none(),
            "ERR syntax error, LIMIT cannot be used without the special ~ option",
        )?;
        let steps = self.is_approximate.then(|| {
            let size = call.server.trim_step();
            let limit = self.limit.unwrap_or(size.saturating_mul(DEFAULT_STEPS).min(MOST_TRIMMED));
            Steps { size, limit: if limit == 0 { u64::MAX } else { limit } }
        });
        Ok(self.threshold.map(|threshold| Trim {
            threshold,
            steps,
            references: self.references.unwrap_or_default(),
        }))
    }
}

#[derive(Default)]
struct AddOptions<'a> {
    trim: TrimOptions,
    no_mkstream: bool,
    if_last: Option<Id>,
    /// With no token for `IDMPAUTO`.
    identity: Option<(&'a [u8], Option<&'a [u8]>)>,
}

impl<'a> AddOptions<'a> {
    /// Says whether the next argument was an option.
    fn take(&mut self, args: &mut Args<'a>) -> Outcome<bool> {
        let has_token = args.flag("IDMP", 2);
        if has_token || args.flag("IDMPAUTO", 1) {
            require(self.identity.is_none(), "ERR syntax error, IDMP/IDMPAUTO specified multiple times")?;
            let (producer, token) = (args.word(), has_token.then(|| args.word()));
            require(
                !producer.is_empty() || !has_token,
                "ERR syntax error, IDMP requires a non-empty producer ID",
            )?;
            require(!producer.is_empty(), "ERR syntax error, IDMPAUTO requires a non-empty producer ID")?;
            require(token != Some(b""), "ERR syntax error, IDMP requires a non-empty idempotent ID")?;
            self.identity = Some((producer, token));
        } else if args.flag("NOMKSTREAM", 0) {
            self.no_mkstream = true;
        } else if let Some(id) = args.option("IFLAST") {
            self.if_last = Some(args::id(id)?);
        } else {
            return self.trim.take(args);
        }
        Ok(true)
    }
}

fn id_choice(text: &[u8]) -> Outcome<IdChoice> {
    match text.strip_suffix(b"-*") {
        _ if text == b"*" => Ok(IdChoice::Automatic),
        Some(ms) => args::id_part(ms).map(IdChoice::Within).ok_or(args::INVALID_ID),
        None => args::id(text).map(IdChoice::Exact),
    }
}

/// Encodes names and values for the length of `use_them`.
fn with_batch<'w, T>(
    call: &Call,
    names: impl Iterator<Item = &'w &'w [u8]>,
    values: impl Iterator<Item = &'w &'w [u8]>,
    use_them: impl FnOnce(Batch) -> Outcome<T>,
) -> Outcome<T> {
    let sent: usize = call.args.iter().map(|word| word.len()).sum();
    if sent > Fields::MAX_BYTES {
        return Err(Error::TOO_LARGE);
    }
    let lists = &mut *call.buffers.lists.borrow_mut();
    lists.reserve(sent + call.args.len() + 16);
    let name_count = List::write(lists, names.copied());
    let values_at = lists.len();
    let value_count = List::write(lists, values.copied());
    let batch =
        Batch::new(List::new(name_count, &lists[..values_at]), List::new(value_count, &lists[values_at..]));
    let outcome = batch.ok_or(Error::TOO_LARGE).and_then(use_them);
    recycle(lists);
    outcome
}

/// Encodes `field value…` as one entry for the length of `use_it`.
pub(super) fn with_entry<T>(
    call: &Call,
    pairs: &[&[u8]],
    use_it: impl FnOnce(Fields) -> Outcome<T>,
) -> Outcome<T> {
    let pairs = pairs.as_chunks::<2>().0;
    with_batch(call, pairs.iter().map(|pair| &pair[0]), pairs.iter().map(|pair| &pair[1]), |batch| {
        let (names, values) = batch.lists();
        use_it(Fields { names, values })
    })
}

/// `reply` is given the first and last IDs. The reply is nil if there is no stream and none may be made.
fn append(call: &Call, options: &AddOptions, append: Append, reply: impl FnOnce(Id, Id)) -> Outcome {
    let appended = call.write_with_room(1, |txn, is_missing, budget| {
        if is_missing && options.no_mkstream {
            return Ok(None);
        } else if is_missing {
            txn.commit(Effect::Create);
        }
        let is_exact = matches!(append.id, IdChoice::Exact(_)) && !options.trim.is_approximate;
        if is_exact && !txn.stream().settings().has_limits() {
            call.allow_verbatim();
        }
        let may_take_reserved_id =
            txn.stream().may_reserve_ahead() && call.server.origin() == Origin::Replication;
        txn.append(&Append { if_last: options.if_last, may_take_reserved_id, ..append }, budget).map(Some)
    })?;
    match appended {
        Some(Some((first, last))) => reply(first, last),
        Some(None) => call.reply.null(),
        None => {}
    }
    Ok(())
}

pub fn add(call: &Call) -> Outcome {
    let (mut args, mut options) = (Args(&call.args[2..]), AddOptions::default());
    while args.0.first().is_some_and(|word| word.first().is_some_and(u8::is_ascii_alphabetic))
        && options.take(&mut args)?
    {}
    let id = args.words(1).map_or(Ok(IdChoice::Automatic), |word| id_choice(word[0]))?;
    let is_repeatable = options.identity.is_none() || id == IdChoice::Automatic;
    require(is_repeatable, "ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs")?;
    let trim = options.trim.finish(call, false)?;
    if args.is_empty() || args.len() % 2 == 1 {
        return Err(Error::arity("xadd"));
    }
    require(id != IdChoice::Exact(Id::MIN), "ERR The ID specified in XADD must be greater than 0-0")?;
    with_entry(call, args.0, |fields| {
        let by_content =
            matches!(options.identity, Some((_, None))).then(|| content_token(fields)).unwrap_or_default();
        let identity = options.identity.map(|(producer, token)| (producer, token.unwrap_or(&by_content)));
        let request = Append { id, batches: &[fields.into()], identity, trim, ..Append::default() };
        append(call, &options, request, |id, _| call.reply.id(id))
    })
}

pub fn madd(call: &Call) -> Outcome {
    const OPTIONS: &str = "NOMKSTREAM, IFLAST, IDMP, a trim option, FIELDS or VALUES";
    let (mut args, mut options, mut names) = (Args(&call.args[2..]), AddOptions::default(), None);
    while !args.flag("VALUES", 0) {
        require(!args.is_empty(), "ERR syntax error, MADD needs FIELDS n field... and then VALUES value...")?;
        if let Some(given) = args.field_names()? {
            names = Some(given);
        } else if is(args.0[0], "IDMPAUTO") || !options.take(&mut args)? {
            return Err(args.unknown(OPTIONS));
        }
    }
    let names = names.ok_or(Error::new("ERR syntax error, MADD needs FIELDS n field... before VALUES"))?;
    let trim = options.trim.finish(call, false)?;
    if args.is_empty() || args.len() % names.len() != 0 {
        let (values, fields) = (args.len(), names.len());
        return Err(format!("ERR the number of VALUES ({values}) must be a positive multiple of the number of FIELDS ({fields})").into());
    }
    let identity = options.identity.and_then(|(producer, token)| Some((producer, token?)));
    with_batch(call, names.iter(), args.0.iter(), |batch| {
        let request = Append { batches: &[batch], identity, trim, ..Append::default() };
        append(call, &options, request, |first, last| call.reply.ids(&[first, last]))
    })
}

pub fn trim(call: &Call) -> Outcome {
    let (mut args, mut options) = (Args(&call.args[2..]), TrimOptions::default());
    while !args.is_empty() {
        if !options.take(&mut args)? {
            return Err(Error::SYNTAX);
        }
    }
    let trim = options.finish(call, true)?.ok_or(Error::SYNTAX)?;
    let trimmed = call.write_with_room(1, |txn, _, budget| {
        txn.search_for_trim(&trim, 0, budget)?;
        if trim.steps.is_none() {
            call.allow_verbatim();
        }
        Ok(txn.trim(&trim))
    })?;
    trimmed.into_iter().for_each(|count| call.reply.count(count));
    Ok(())
}
