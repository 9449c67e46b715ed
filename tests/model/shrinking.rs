//! A stream that once had very many of something, and now has one, is small again. It gets there in linear work.

use xstreams::engine::base::work;

use crate::sandbox::Sandbox;

const MANY: u64 = 20_000;
/// Less than three bytes for each thing that has gone, beside the one table that may stay.
const MOST_BYTES: i64 = 56 << 10;
const MOST_ITEMS_PER_REMOVAL: u64 = 200;
const MOST_BYTES_PER_REMOVAL: u64 = 400;

/// Lines are joined by `; `, and `#` stands for a thing's number.
struct Crowd {
    setup: &'static str,
    make: &'static str,
    remove: &'static str,
}

fn run(sandbox: &Sandbox, lines: &str, number: u64) {
    for line in lines.replace('#', &format!("{number}")).split("; ") {
        let reply = sandbox.line(line);
        assert!(!reply.is_error(), "{line} gave {reply}");
    }
    sandbox.take_shipments();
    sandbox.take_events();
}

fn memory(sandbox: &Sandbox) -> i64 {
    sandbox.line("XS.STATS s")["memory"].int()
}

impl Crowd {
    fn assert_shrinks(&self) {
        let in_order = Vec::from_iter(1..=MANY);
        let scattered = Vec::from_iter((0..MANY).map(|step| step * 7919 % MANY + 1));
        for (survivor, order) in
            [(1, &in_order), (MANY / 2, &scattered), (MANY, &in_order), (MANY, &scattered)]
        {
            let sandbox = Sandbox::new(1000);
            run(&sandbox, self.setup, 0);
            (1..=MANY).for_each(|number| run(&sandbox, self.make, number));
            let peak = memory(&sandbox);
            work::take();
            order.iter().filter(|&&number| number != survivor).for_each(|&it| run(&sandbox, self.remove, it));
            let (done, left) = (work::take(), memory(&sandbox));
            assert!(
                peak > 10 * MOST_BYTES && left < MOST_BYTES,
                "number {survivor} keeps {left} of {peak} bytes"
            );
            assert!(
                done.items < MOST_ITEMS_PER_REMOVAL * MANY && done.bytes < MOST_BYTES_PER_REMOVAL * MANY,
                "{done:?}"
            );
            sandbox.assert_sound();
            run(&sandbox, self.remove, survivor);
            sandbox.assert_sound();
        }
    }
}

/// The entries go as they are made, so that only the group's own memory counts.
#[test]
fn one_orderby_value_is_left() {
    let crowd = Crowd {
        setup: "XS.GROUP CREATE s g 0 MKSTREAM LEASE 1000 ORDERBY k",
        make: "XS.ADD s # k #; XS.READGROUP GROUP g c STREAMS s >; XS.TRIM s MAXLEN 0",
        remove: "XS.ACK s g #",
    };
    crowd.assert_shrinks();
}

#[test]
fn one_consumer_is_left() {
    let crowd = Crowd {
        setup: "XS.GROUP CREATE s g 0 MKSTREAM CONSUMERTTL 1000",
        make: "XS.ADD s # k v; XS.READGROUP GROUP g c# STREAMS s >; XS.TRIM s MAXLEN 0",
        remove: "XS.GROUP DELCONSUMER s g c#",
    };
    crowd.assert_shrinks();
}

#[test]
fn one_group_is_left() {
    let crowd = Crowd {
        setup: "XS.CFGSET s MKSTREAM MAXLEN 0",
        make: "XS.GROUP CREATE s g# 0",
        remove: "XS.GROUP DESTROY s g#",
    };
    crowd.assert_shrinks();
}

#[test]
fn one_dead_letter_is_left() {
    let crowd = Crowd {
        setup: "XS.GROUP CREATE s g 0 MKSTREAM LEASE 1000",
        make: "XS.ADD s # k v; XS.READGROUP GROUP g c STREAMS s >; XS.NACK s g FATAL IDS 1 #; XS.TRIM s MAXLEN 0",
        remove: "XS.DEAD DROP s g IDS 1 #",
    };
    crowd.assert_shrinks();
}

#[test]
fn one_scheduled_entry_is_left() {
    let crowd = Crowd {
        setup: "XS.CFGSET s MKSTREAM MAXLEN 0",
        make: "XS.SCHEDULE ADD s IN 1000 k v",
        remove: "XS.SCHEDULE CANCEL s #",
    };
    crowd.assert_shrinks();
}

#[test]
fn one_token_is_left() {
    for producer in ["p", "p#"] {
        let (mut sandbox, add) = (Sandbox::new(1000), format!("XS.ADD s IDMP {producer} t# MAXLEN 0 * k v"));
        run(&sandbox, "XS.CFGSET s MKSTREAM IDMP-MAXSIZE 1000000", 0);
        (1..MANY).for_each(|number| run(&sandbox, &add, number));
        sandbox.now += 50_000;
        run(&sandbox, &add, MANY);
        let peak = memory(&sandbox);
        sandbox.now += 60_000;
        while sandbox.tick(b"s") {}
        let left = memory(&sandbox);
        assert!(peak > 10 * MOST_BYTES && left < MOST_BYTES, "{left} of {peak} bytes are left");
        assert_eq!(sandbox.stream(b"s").expect("it exists").get().dedup().tracked(), 1);
        sandbox.assert_sound();
    }
}
