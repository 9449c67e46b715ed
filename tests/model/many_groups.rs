//! Trims and deletions on a stream with many groups: they visit few of them, and miss none that they concern.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use xstreams::engine::base::work;
use xstreams::engine::log::Trust;

use crate::sandbox::Sandbox;

const POLICIES: [&str; 4] = ["", "LEASE 9000", "LEASE 9000 MAXPENDING 50", "LEASE 9000 ORDERBY k"];

fn ok(sandbox: &Sandbox, line: &str) {
    let reply = sandbox.line(line);
    assert!(!reply.is_error(), "{line} gave {reply}");
}

/// A third of the groups never read, a third gave up with an entry pending, and a third keep up but for one entry.
#[test]
fn groups_that_lag_or_are_stuck_cost_a_trim_and_a_deletion_nothing() {
    const GROUPS: usize = 1200;
    let sandbox = Sandbox::new(1000);
    (1..=300).for_each(|id| ok(&sandbox, &format!("XS.ADD s {id} k {id}")));
    for group in 0..GROUPS {
        ok(&sandbox, &format!("XS.GROUP CREATE s g{group} 0 {}", POLICIES[group % 4]));
        if group % 3 > 0 {
            ok(&sandbox, &format!("XS.READGROUP GROUP g{group} c COUNT 1 STREAMS s >"));
        }
        if group % 3 == 2 {
            ok(&sandbox, &format!("XS.GROUP SETID s g{group} $"));
        }
    }
    ok(&sandbox, "XS.TRIM s MAXLEN 298");
    work::take();
    for id in 301..=400 {
        ok(&sandbox, &format!("XS.ADD s MINID {} {id} k v", id - 297));
        ok(&sandbox, &format!("XS.DEL s {}", id - 100));
    }
    let done = work::take();
    assert!(done.items < 100 * GROUPS as u64 / 10, "{done:?}");
    let lost = |name: &[u8]| sandbox.stream(b"s").unwrap().get().group(name).unwrap().counters().lost;
    assert_eq!([lost(b"g0"), lost(b"g1"), lost(b"g2")], [102, 102, 1]);
    sandbox.assert_sound();
}

/// The reference for each group is a stream that has no other, and that is loaded afresh before each command.
#[test]
fn each_of_many_groups_fares_as_it_would_alone() {
    const GROUPS: usize = 12;
    for seed in 0..20 {
        let (mut rng, together) = (StdRng::seed_from_u64(seed), Sandbox::new(1000));
        let mut alone: Vec<_> = (0..GROUPS).map(|_| Sandbox::new(1000)).collect();
        for (group, own) in alone.iter().enumerate() {
            let create = format!("XS.GROUP CREATE s g{group} 0 MKSTREAM {}", POLICIES[group % 4]);
            [&together, own].into_iter().for_each(|sandbox| ok(sandbox, &create));
        }
        let mut top = 1;
        for _ in 0..600 {
            let id_of = |number: u64| format!("{}-{}", number / 3, number % 3);
            let (group, id) =
                (rng.random_range(0..GROUPS), id_of(rng.random_range(top.max(20) - 20..top + 2)));
            let (line, is_for_all) = match rng.random_range(0..20) {
                0..8 => {
                    top += 1;
                    (
                        format!("XS.ADD s MAXLEN {} {} k {}", rng.random_range(8..16), id_of(top), top % 4),
                        true,
                    )
                }
                8 | 9 => (format!("XS.DEL s {id}"), true),
                10 if rng.random_bool(0.2) => (format!("XS.TRIM s MINID {id}"), true),
                10..15 => (
                    format!("XS.READGROUP GROUP g{group} c COUNT {} STREAMS s >", rng.random_range(1..9)),
                    false,
                ),
                15 => (format!("XS.ACK s g{group} {id}"), false),
                16 | 17 => (format!("XS.NACK s g{group} FAIL IDS 1 {id} FORCE"), false),
                18 => (format!("XS.CLAIM s g{group} other 0 {id} FORCE"), false),
                _ => (format!("XS.GROUP SETID s g{group} {id}"), false),
            };
            let reply = together.line(&line);
            for (_, own) in alone.iter_mut().enumerate().filter(|own| is_for_all || own.0 == group) {
                own.reload(Trust::Checksummed);
                assert_eq!(own.line(&line), reply, "seed {seed}: {line}");
            }
            together.assert_sound();
        }
        for figures in together.line("XS.STATS s")["groups"].items() {
            let group: usize = figures["name"].text()[1..].parse().expect("a number");
            assert_eq!(*figures, alone[group].line("XS.STATS s")["groups"][0], "seed {seed}");
        }
    }
}

#[test]
fn an_entry_below_a_cursor_that_was_overrun_is_not_lost() {
    let sandbox = Sandbox::new(1000);
    let lines = "XS.GROUP CREATE s g 5 MKSTREAM; XS.ADD s 6 k v; XS.TRIM s MAXLEN 0; \
        XS.SETID s 1 MAXDELETEDID 0; XS.ADD s 2 k v; XS.TRIM s MAXLEN 0";
    lines.split("; ").for_each(|line| ok(&sandbox, line));
    assert_eq!(sandbox.line("XS.STATS s")["groups"][0]["lost"].int(), 1);
}

/// Each group is stuck on the first entry, so no bound rules any of them out.
#[test]
fn finding_a_group_that_still_needs_an_entry_does_not_start_over() {
    const GROUPS: u64 = 1000;
    let sandbox = Sandbox::new(1000);
    ok(&sandbox, "XS.CFGSET s MKSTREAM RETAIN UNACKED");
    (1..=2).for_each(|id| ok(&sandbox, &format!("XS.ADD s {id} k v")));
    for group in 0..GROUPS {
        ok(&sandbox, &format!("XS.GROUP CREATE s g{group:03} 0"));
        ok(&sandbox, &format!("XS.READGROUP GROUP g{group:03} c STREAMS s >"));
    }
    work::take();
    for group in (GROUPS / 2..GROUPS).chain(0..GROUPS / 2) {
        assert_eq!(sandbox.line("XS.LEN s").int(), 2);
        ok(&sandbox, &format!("XS.ACK s g{group:03} 2"));
    }
    let done = work::take();
    assert!(done.items < 20 * GROUPS, "{done:?}");
    assert_eq!(sandbox.line("XS.LEN s").int(), 1);
}

#[test]
fn a_leased_group_is_small_before_and_after_its_first_delivery() {
    const GROUPS: i64 = 500;
    let sandbox = Sandbox::new(1000);
    let bytes_per_group_after = |lines: &str| {
        for group in 0..GROUPS {
            lines.replace('#', &format!("g{group}")).split("; ").for_each(|line| ok(&sandbox, line));
        }
        sandbox.line("XS.STATS s")["memory"].int() / GROUPS
    };
    ok(&sandbox, "XS.ADD s 1 k v");
    let unused = bytes_per_group_after("XS.GROUP CREATE s # 0 LEASE 9000 MAXPENDING 5 CONSUMERTTL 9000");
    let used = bytes_per_group_after("XS.READGROUP GROUP # c STREAMS s >; XS.ACK s # 1");
    assert!(unused < 500 && used < 1000, "{unused} and {used} bytes");
}
