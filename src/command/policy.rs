//! A group's policy: its options, `GROUP CFGSET` and `GROUP CFGGET`.

use super::args::{self, Args};
use super::call::Call;
use super::error::{Error, Outcome};
use crate::engine::group::{Change, Policy};

const OPTIONS: &str = "LEASE ms, BACKOFF min max, MAXDELIVER n, MAXPENDING n, ORDERBY field, NOORDERBY, MAXHELD n, CONSUMERTTL ms or PAUSE YES|NO";

/// Says whether the next argument was a policy option.
pub(super) fn take_option(policy: &mut Policy, args: &mut Args) -> Outcome<bool> {
    let amounts = [
        ("LEASE", &mut policy.lease_ms),
        ("MAXDELIVER", &mut policy.max_deliver),
        ("MAXPENDING", &mut policy.max_pending),
        ("MAXHELD", &mut policy.max_held),
        ("CONSUMERTTL", &mut policy.consumer_ttl_ms),
    ];
    if args.amount_among(amounts)? {
        return Ok(true);
    } else if args.flag("BACKOFF", 2) {
        policy.backoff_min_ms = args::amount(args.word(), "BACKOFF min")?;
        policy.backoff_max_ms = args::amount(args.word(), "BACKOFF max")?;
    } else if let Some(field) = args.option("ORDERBY") {
        policy.order_by = Some(field.into());
    } else if args.flag("NOORDERBY", 0) {
        policy.order_by = None;
    } else if let Some(word) = args.option("PAUSE") {
        policy.is_paused = args::switch(word, "PAUSE", ["NO", "YES"])?;
    } else {
        return Ok(false);
    }
    Ok(true)
}

pub fn cfgset(call: &Call) -> Outcome {
    call.write_group(2, Error::no_key_or_group, |txn, name| {
        let (mut policy, mut args) = (txn.group(name).policy().clone(), Args(&call.args[4..]));
        while !args.is_empty() {
            if !take_option(&mut policy, &mut args)? {
                return Err(args.unknown(OPTIONS));
            }
        }
        txn.group(name).check_policy(&policy)?;
        if policy != *txn.group(name).policy() {
            txn.change(name, Change::SetPolicy { policy, at: txn.now() });
        }
        Ok(())
    })?;
    call.reply.ok();
    Ok(())
}

pub fn cfgget(call: &Call) -> Outcome {
    call.read_group(2, Error::no_key_or_group, |_, group| {
        let (reply, policy) = (call.reply, group.policy());
        reply.map(8);
        reply.named_count("lease", policy.lease_ms);
        reply.text("backoff");
        reply.array(2);
        reply.count(policy.backoff_min_ms);
        reply.count(policy.backoff_max_ms);
        reply.named_count("maxdeliver", policy.max_deliver);
        reply.named_count("maxpending", policy.max_pending);
        reply.text("orderby");
        match &policy.order_by {
            Some(field) => reply.bulk(field),
            None => reply.null(),
        }
        reply.named_count("maxheld", policy.max_held);
        reply.named_count("consumerttl", policy.consumer_ttl_ms);
        reply.text("pause");
        reply.text(if policy.is_paused { "yes" } else { "no" });
        Ok(())
    })
}
