//! `GROUP CREATE`, `SETID`, `DESTROY`, `CREATECONSUMER` and `DELCONSUMER`.

use super::args::{self, Args};
use super::call::Call;
use super::error::{Error, Outcome, require};
use super::policy;
use crate::engine::group::{Change, Policy};
use crate::engine::plan::Txn;
use crate::engine::stream::Stream;
use crate::engine::stream::effect::Effect;

const NEEDS_KEY: Error = Error::new(
    "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use the MKSTREAM option to \
     create an empty stream automatically.",
);

struct Options {
    mkstream: bool,
    force: bool,
    entries_read: Option<u64>,
    policy: Policy,
}

impl Options {
    fn parse(call: &Call, is_create: bool) -> Outcome<Options> {
        let mut options = Options { mkstream: false, force: false, entries_read: None, policy: Policy::NONE };
        let mut args = Args(&call.args[5..]);
        while !args.is_empty() {
            if is_create && args.flag("MKSTREAM", 0) {
                options.mkstream = true;
            } else if let Some(read) = args.option("ENTRIESREAD") {
                let read = args::number(read)?;
                require(read >= -1, "ERR value for ENTRIESREAD must be positive or -1")?;
                options.entries_read = read.try_into().ok();
            } else if args.flag("FORCE", 0) {
                options.force = true;
            } else if !is_create || !policy::take_option(&mut options.policy, &mut args)? {
                return Err(Error::subcommand_syntax("XGROUP", call.args[1]));
            }
        }
        options.policy.check()?;
        Ok(options)
    }

    fn entries_read(&self, stream: &Stream) -> Option<u64> {
        self.entries_read.map(|read| read.min(stream.marks().added))
    }
}

pub fn create(call: &Call) -> Outcome {
    let (name, options) = (call.args[3], Options::parse(call, true)?);
    call.write(2, |txn, is_missing| {
        if is_missing && !options.mkstream {
            return Err(NEEDS_KEY);
        }
        let stream = txn.stream();
        let cursor = if call.args[4] == b"$" { stream.marks().last_id } else { args::id(call.args[4])? };
        require(stream.group(name).is_none(), "BUSYGROUP Consumer Group name already exists")?;
        stream.check_cursor(name, cursor, options.force)?;
        let entries_read = options.entries_read(stream);
        call.allow_verbatim();
        if is_missing {
            txn.commit(Effect::Create);
        }
        txn.commit(Effect::CreateGroup { name, cursor, entries_read });
        if options.policy != Policy::NONE {
            txn.change(name, Change::SetPolicy { policy: options.policy, at: txn.now() });
        }
        Ok(())
    })?;
    call.reply.ok();
    Ok(())
}

fn in_group<T>(call: &Call, plan: impl FnOnce(&mut Txn, &[u8]) -> Outcome<T>) -> Outcome<T> {
    let (key, name) = (call.args[2], call.args[3]);
    call.write(2, |txn, is_missing| match txn.stream().group(name) {
        _ if is_missing => Err(NEEDS_KEY),
        None => Err(Error::no_group(key, name)),
        Some(_) => plan(txn, name),
    })
}

pub fn setid(call: &Call) -> Outcome {
    let options = Options::parse(call, false)?;
    in_group(call, |txn, name| {
        let stream = txn.stream();
        let cursor =
            if call.args[4] == b"$" { stream.marks().last_id } else { args::bound(call.args[4], 0)? };
        stream.check_cursor(name, cursor, options.force)?;
        call.allow_verbatim();
        Ok(txn.change(name, Change::SetCursor { cursor, entries_read: options.entries_read(stream) }))
    })?;
    call.reply.ok();
    Ok(())
}

pub fn destroy(call: &Call) -> Outcome {
    let name = call.args[3];
    let destroyed = call.write(2, |txn, is_missing| match txn.stream().group(name) {
        _ if is_missing => Err(NEEDS_KEY),
        None => Ok(0),
        Some(_) => {
            call.allow_verbatim();
            Ok(txn.commit(Effect::DestroyGroup { name }))
        }
    })?;
    call.reply.count(destroyed);
    Ok(())
}

pub fn create_consumer(call: &Call) -> Outcome {
    let consumer = call.args[4];
    let created = in_group(call, |txn, name| match txn.group(name).consumers().find(consumer) {
        Some(_) => Ok(0),
        None => Ok(txn.change(name, Change::Seen { consumer, at: txn.now() })),
    })?;
    call.reply.count(created);
    Ok(())
}

pub fn delete_consumer(call: &Call) -> Outcome {
    let consumer = call.args[4];
    let held = in_group(call, |txn, name| {
        if !txn.group(name).policy().has_lease() {
            call.allow_verbatim();
        }
        Ok(txn.delete_consumer(name, consumer))
    })?;
    call.reply.count(held);
    Ok(())
}
