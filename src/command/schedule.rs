//! `SCHEDULE ADD`, `CANCEL` and `LIST`.

use super::add::with_entry;
use super::args::{self, Args};
use super::call::Call;
use super::error::{Outcome, require};
use crate::engine::base::time;
use crate::engine::stream::effect::Effect;
use crate::engine::stream::schedule::Booking;

const KEY: usize = 2;

pub fn add(call: &Call) -> Outcome {
    let mut args = Args(&call.args[3..]);
    let due = if let Some(delay) = args.option("IN") {
        time::after(call.server.now(), args::amount(delay, "IN")?)
    } else {
        args::amount(args.option("AT").ok_or_else(|| args.unknown("IN ms or AT unix-ms"))?, "AT")?
    };
    require(args.len() % 2 == 0, "ERR every field needs a value")?;
    let ticket = with_entry(call, args.0, |fields| {
        call.write_with_room(KEY, |txn, is_missing, budget| {
            if is_missing {
                txn.commit(Effect::Create);
            }
            txn.schedule(due, fields, budget)
        })
    })?;
    ticket.into_iter().for_each(|ticket| call.reply.count(ticket));
    Ok(())
}

pub fn cancel(call: &Call) -> Outcome {
    let tickets = call.args[3..].iter().map(|word| args::amount(word, "a ticket")).collect::<Outcome<_>>()?;
    call.reply.count(call.write(KEY, |txn, _| Ok(txn.commit(Effect::Unschedule { tickets })))?);
    Ok(())
}

pub fn list(call: &Call) -> Outcome {
    let (mut args, mut after, mut most) = (Args(&call.args[3..]), None, u64::MAX);
    while !args.is_empty() {
        if args.flag("AFTER", 2) {
            after = Some(Booking {
                due: args::amount(args.word(), "the due time")?,
                ticket: args::amount(args.word(), "a ticket")?,
            });
        } else if !args.amount_among([("COUNT", &mut most)])? {
            return Err(args.unknown("AFTER due ticket or COUNT n"));
        }
    }
    call.read(KEY, |stream| {
        let entries =
            || stream.into_iter().flat_map(|stream| stream.schedule().after(after)).take(most as usize);
        call.reply.array(entries().count());
        for (booking, fields) in entries() {
            call.reply.array(3);
            call.reply.count(booking.ticket);
            call.reply.count(booking.due);
            call.reply.fields(fields);
        }
        Ok(())
    })
}
