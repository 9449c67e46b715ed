//! A stream's own settings and marks: `CFGSET`, `CFGGET` and `SETID`.

use std::ops::RangeInclusive;

use super::args::{self, Args};
use super::call::Call;
use super::error::{Error, Outcome, require};
use super::server::Origin;
use crate::engine::entry::id::Id;
use crate::engine::stream::Marks;
use crate::engine::stream::dedup::DedupSettings;
use crate::engine::stream::effect::Effect;
use crate::engine::stream::retention::Settings;

const RETAIN: [&str; 2] = ["ALL", "UNACKED"];
const ONFULL: [&str; 2] = ["REJECT", "EVICT"];
const IDS: [&str; 2] = ["TIME", "COUNTER"];

#[derive(Clone, Copy)]
struct Configuration {
    settings: Settings,
    duration_s: Option<u64>,
    max_size: Option<u64>,
    force: bool,
}

fn set_once(
    value: &mut Option<u64>,
    text: &[u8],
    option: &str,
    range: RangeInclusive<u64>,
    unit: &str,
) -> Outcome {
    if value.is_some() {
        return Err(format!("ERR {option} specified multiple times").into());
    }
    *value = u64::try_from(args::number(text)?).ok().filter(|number| range.contains(number));
    value.map(drop).ok_or_else(|| {
        format!("ERR {option} must be between {} and {} {unit}", range.start(), range.end()).into()
    })
}

fn parse(mut args: Args, settings: Settings) -> Outcome<Configuration> {
    let mut it = Configuration { settings, duration_s: None, max_size: None, force: false };
    require(!args.is_empty(), "ERR At least one parameter must be specified")?;
    while !args.is_empty() {
        let Settings { max_len, max_bytes, max_age_ms, .. } = &mut it.settings;
        if args.amount_among([("MAXLEN", max_len), ("MAXBYTES", max_bytes), ("MAXAGE", max_age_ms)])?
            || args.flag("MKSTREAM", 0)
        {
            continue;
        } else if let Some(word) = args.option("RETAIN") {
            it.settings.drops_finished = args::switch(word, "RETAIN", RETAIN)?;
        } else if let Some(word) = args.option("ONFULL") {
            it.settings.evicts = args::switch(word, "ONFULL", ONFULL)?;
        } else if let Some(word) = args.option("IDS") {
            it.settings.counts_ids = args::switch(word, "IDS", IDS)?;
        } else if let Some(text) = args.option("IDMP-DURATION") {
            set_once(&mut it.duration_s, text, "IDMP-DURATION", DedupSettings::DURATIONS_S, "seconds")?;
        } else if let Some(text) = args.option("IDMP-MAXSIZE") {
            set_once(&mut it.max_size, text, "IDMP-MAXSIZE", DedupSettings::MAX_SIZES, "entries")?;
        } else if args.flag("FORCE", 0) {
            it.force = true;
        } else {
            return Err(Error::SYNTAX);
        }
    }
    let is_dated = !it.settings.counts_ids || it.settings.max_age_ms == 0;
    require(
        is_dated,
        "ERR MAXAGE cannot be used with IDS COUNTER, whose IDs are not times: set MAXAGE 0 or IDS TIME",
    )?;
    Ok(it)
}

pub fn cfgset(call: &Call) -> Outcome {
    call.write(1, |txn, is_missing| {
        let stream = txn.stream();
        if is_missing && !call.args[2..].iter().any(|word| args::is(word, "MKSTREAM")) {
            return Err(Error::NO_KEY);
        }
        let Configuration { settings, duration_s, max_size, force } =
            parse(Args(&call.args[2..]), *stream.settings())?;
        stream.check_settings(&settings, force)?;
        let (old, is_new) = (stream.dedup().settings(), settings != *stream.settings());
        let dedup = DedupSettings {
            duration_s: duration_s.unwrap_or(old.duration_s),
            max_size: max_size.unwrap_or(old.max_size),
        };
        if is_missing {
            txn.commit(Effect::Create);
        }
        txn.commit(Effect::ConfigureDedup { settings: dedup });
        if is_new {
            txn.commit(Effect::Configure { settings });
            txn.enforce_limits();
        }
        Ok(())
    })?;
    call.reply.ok();
    Ok(())
}

pub fn cfgget(call: &Call) -> Outcome {
    call.read(1, |stream| {
        let (reply, stream) = (call.reply, stream.ok_or(Error::NO_KEY)?);
        let (settings, dedup) = (stream.settings(), stream.dedup().settings());
        let switch = |name, words: [&str; 2], is_on| {
            reply.text(name);
            reply.text(&words[usize::from(is_on)].to_ascii_lowercase());
        };
        reply.map(8);
        switch("retain", RETAIN, settings.drops_finished);
        reply.named_count("maxlen", settings.max_len);
        reply.named_count("maxbytes", settings.max_bytes);
        reply.named_count("maxage", settings.max_age_ms);
        switch("onfull", ONFULL, settings.evicts);
        switch("ids", IDS, settings.counts_ids);
        reply.named_count("idmp-duration", dedup.duration_s);
        reply.named_count("idmp-maxsize", dedup.max_size);
        Ok(())
    })
}

pub fn setid(call: &Call) -> Outcome {
    let (last_id, mut args) = (args::id(call.args[2])?, Args(&call.args[3..]));
    let (mut added, mut max_deleted) = (None, Id::MIN);
    while !args.is_empty() {
        if let Some(text) = args.option("ENTRIESADDED") {
            added = Some(args::unsigned(text, "ERR entries_added must be positive")?);
        } else {
            max_deleted = args::id(args.option("MAXDELETEDID").ok_or(Error::SYNTAX)?)?;
            require(
                last_id >= max_deleted,
                "ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id",
            )?;
        }
    }
    call.write(1, |txn, is_missing| {
        if is_missing {
            return Err(Error::NO_KEY);
        }
        let (stream, old) = (txn.stream(), *txn.stream().marks());
        require(
            last_id >= old.max_deleted,
            "ERR The ID specified in XSETID is smaller than current max_deleted_entry_id",
        )?;
        require(
            !stream.log().goes_past(last_id),
            "ERR The ID specified in XSETID is smaller than the target stream top item",
        )?;
        let covers_length = added.is_none_or(|added| added >= stream.log().len());
        require(
            covers_length,
            "ERR The entries_added specified in XSETID is smaller than the target stream length",
        )?;
        stream.check_last_id(last_id)?;
        // An AOF or a primary of release 0.1.0 can hold such a command, and what follows it depends on it.
        if let Some(reservation) =
            stream.reservation_above(last_id).filter(|_| call.server.origin() == Origin::Client)
        {
            return Err(reservation.into());
        }
        let max_deleted = if max_deleted == Id::MIN { old.max_deleted } else { max_deleted };
        call.allow_verbatim();
        txn.commit(Effect::SetMarks {
            marks: Marks { last_id, max_deleted, added: added.unwrap_or(old.added) },
        });
        Ok(())
    })?;
    call.reply.ok();
    Ok(())
}
