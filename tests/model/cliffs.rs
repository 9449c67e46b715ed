//! Workloads on which compressed blocks could cost many times what plain entries do: the bytes decoded, and the memory held.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use xstreams::engine::base::work;
use xstreams::engine::codec::Packer;
use xstreams::engine::log::{Trust, Urgency, Visit, cache};

use crate::deployment::empty_cache;
use crate::sandbox::Sandbox;

const DOCUMENT_BYTES: u64 = 750;

struct Streams {
    sandbox: Sandbox,
    rng: StdRng,
}

impl Streams {
    fn new() -> Streams {
        Streams { sandbox: Sandbox::new(1000), rng: StdRng::seed_from_u64(1) }
    }

    fn ok(&self, line: &str) {
        let reply = self.sandbox.line(line);
        assert!(!reply.is_error(), "{line:.99} gave {reply}");
        self.sandbox.take_shipments();
    }

    /// `start` is all that comes before the fields.
    fn add_document(&mut self, start: &str) {
        let filler = "the-same-in-every-document,".repeat(27);
        let line = format!("XS.ADD {start} body {filler}{:017x}", self.rng.random::<u64>());
        self.ok(&line);
    }

    /// Two visits with nothing in between, as an idle stream gets.
    fn cool(&self) {
        let mut packer = Packer::new();
        for stream in self.sandbox.keys().iter().filter_map(|key| self.sandbox.stream(key)) {
            for _ in 0..2 {
                let jobs = stream.edit().log_layout().jobs(Urgency::Visit, true, usize::MAX);
                jobs.into_iter().for_each(|job| stream.edit().log_layout().install(job.run(&mut packer)));
            }
        }
        drop(packer);
        empty_cache(usize::MAX);
        work::take();
    }

    fn memory(&self) -> u64 {
        self.sandbox.stream(b"s").unwrap().get().log().heap_size() as u64
    }

    fn next_visit(&self) -> Option<Visit> {
        self.sandbox.stream(b"s").unwrap().get().log().next_visit()
    }
}

#[test]
fn many_readers_decode_each_document_about_once() {
    const READERS: u64 = 200;
    const APART: u64 = 200;
    let mut streams = Streams::new();
    (1..=READERS * APART).for_each(|id| streams.add_document(&format!("s {id}")));
    streams.cool();
    for (offset, reader) in (0..100).flat_map(|offset| (0..READERS).map(move |reader| (offset, reader))) {
        streams.ok(&format!("XS.READ COUNT 1 STREAMS s {}", reader * APART + offset));
    }
    let per_read = work::take().bytes / (100 * READERS);
    assert!((DOCUMENT_BYTES..2 * DOCUMENT_BYTES).contains(&per_read), "{per_read} bytes");
}

const READERS: u64 = 700;
/// About a block of [`Streams::of_readings`].
const APART: u64 = 560;

impl Streams {
    fn of_readings() -> Streams {
        let mut streams = Streams::new();
        for id in 1..=(READERS + 1) * APART {
            let [a, b, c, d] = streams.rng.random::<[u8; 4]>();
            streams.ok(&format!("XS.ADD s {id} a {a}.{b} b {b}.{c} c {c}.{d} d {d}"));
        }
        streams.cool();
        streams
    }

    /// The mean bytes decoded for each read of one entry. `place` is given the reader's start and the round.
    fn take_turns(&mut self, spare_bytes: usize, mut place: impl FnMut(u64, u64) -> u64) -> u64 {
        const ROUNDS: u64 = 60;
        empty_cache(spare_bytes);
        work::take();
        for (round, reader) in (0..ROUNDS).flat_map(|round| (0..READERS).map(move |reader| (round, reader))) {
            self.ok(&format!("XS.READ COUNT 1 STREAMS s {}", place(reader * APART + ROUNDS, round)));
        }
        work::take().bytes / (ROUNDS * READERS)
    }
}

#[test]
fn the_cache_grows_only_for_readers_who_come_back_and_only_if_the_server_has_room() {
    let (mut streams, rng) = (Streams::of_readings(), &mut StdRng::seed_from_u64(2));
    let at_random = streams.take_turns(usize::MAX, |start, _| start + rng.random_range(0..APART));
    assert!(cache::stats().bytes < 9 << 20, "{} bytes are cached", cache::stats().bytes);
    for _ in 0..20_000 {
        let id = rng.random_range(1..READERS * APART);
        streams.ok(&format!("XS.READ COUNT 1 STREAMS s {id}"));
        streams.ok(&format!("XS.COUNT s - {}", rng.random_range(1..READERS * APART)));
    }
    assert!(cache::stats().bytes < 9 << 20, "{} bytes are cached", cache::stats().bytes);
    for place in [|start, round| start + round, |start, round| start - round, |start, _| start] {
        let in_order = streams.take_turns(usize::MAX, place);
        assert!(in_order < at_random / 10, "{in_order} bytes in order, {at_random} at random");
    }
    let mut held = cache::stats().bytes;
    assert!(held > 9 << 20, "the cache holds only {held} bytes");
    while held > 0 {
        cache::age(usize::MAX);
        let freed = std::mem::replace(&mut held, cache::stats().bytes) - held;
        assert!(freed < 5 << 20, "{freed} bytes went in one step");
    }
    streams.take_turns(0, |start, round| start + round);
    assert!(cache::stats().bytes < 9 << 20, "{} bytes are cached", cache::stats().bytes);
}

#[test]
fn one_pass_does_not_grow_the_cache() {
    let mut streams = Streams::new();
    (1..=30_000).for_each(|id| streams.add_document(&format!("s {id}")));
    streams.cool();
    (0..300).for_each(|step| streams.ok(&format!("XS.READ COUNT 100 STREAMS s {}", step * 100)));
    assert!((4 << 20..9 << 20).contains(&cache::stats().bytes));
}

#[test]
fn a_wide_entry_goes_without_its_columns_being_decoded() {
    let mut streams = Streams::new();
    for id in 1..=200 {
        let fields: String =
            (0..50).map(|field| format!(" f{field} {}", streams.rng.random::<u32>())).collect();
        streams.ok(&format!("XS.ADD s {id}{fields}"));
    }
    streams.cool();
    streams.ok("XS.DEL s 77");
    let decoded = work::take().bytes;
    assert!(decoded < 200 * 50 * 5, "{decoded} bytes");
    streams.sandbox.assert_sound();
}

#[test]
fn an_append_at_maxbytes_decodes_no_document() {
    const STREAMS: u64 = 300;
    let mut streams = Streams::new();
    let add_round =
        |streams: &mut Streams| (0..STREAMS).for_each(|key| streams.add_document(&format!("s{key} *")));
    for key in 0..STREAMS {
        streams.ok(&format!("XS.CFGSET s{key} MKSTREAM MAXBYTES {}", 150 * DOCUMENT_BYTES));
    }
    (0..150).for_each(|_| add_round(&mut streams));
    streams.cool();
    (0..40).for_each(|_| add_round(&mut streams));
    let per_append = work::take().bytes / (40 * STREAMS) - DOCUMENT_BYTES;
    assert!(per_append < DOCUMENT_BYTES / 2, "{per_append} bytes beside its own");
    streams.sandbox.line("XS.LEN s0").is(":150");
}

#[test]
fn a_large_entry_goes_without_being_decoded() {
    let streams = Streams::new();
    streams.ok("XS.GROUP CREATE s g 0 MKSTREAM");
    streams.ok("XS.CFGSET s RETAIN UNACKED");
    for (id, bytes) in (1..).zip([1 << 20, 1 << 20, 30_000, 30_001, 30_002, 30_003]) {
        streams.ok(&format!("XS.ADD s {id} body {}", id.to_string().repeat(bytes)));
    }
    streams.ok("XS.READGROUP GROUP g c STREAMS s >");
    streams.cool();
    for line in ["XS.ACK s g 1", "XS.DEL s 2", "XS.ACK s g 3", "XS.DEL s 5"] {
        streams.ok(line);
    }
    let decoded = work::take().bytes;
    assert!(decoded < 30_000, "{decoded} bytes");
    streams.sandbox.line("XS.LEN s").is(":2");
}

#[test]
fn a_busy_capped_stream_holds_little_more_than_its_entries() {
    for length in [1, 10, 100, 1000] {
        let (mut streams, mut total) = (Streams::new(), 0);
        for _ in 0..5000 {
            streams.add_document(&format!("s MAXLEN {length} *"));
            total += streams.memory();
        }
        let (mean, entries) = (total / 5000, length * DOCUMENT_BYTES);
        assert!(
            mean < entries * 5 / 4 + (8 << 10).min(2 * entries + 1000),
            "{mean} bytes at MAXLEN {length}"
        );
    }
}

#[test]
fn a_trickle_is_not_compressed_entry_by_entry() {
    let mut streams = Streams::new();
    streams.add_document("s *");
    assert_eq!(streams.next_visit(), Some(Visit::Eventually));
    streams.add_document("s *");
    assert_eq!(streams.next_visit(), Some(Visit::Soon), "a stream that is written once is not kept waiting");
    streams.cool();
    assert_eq!(streams.next_visit(), None);
    (0..10).for_each(|_| streams.add_document("s *"));
    assert_eq!(streams.next_visit(), Some(Visit::Eventually));
    (0..10).for_each(|_| streams.add_document("s *"));
    assert_eq!(streams.next_visit(), Some(Visit::Soon));
}

#[test]
fn a_tail_has_little_room_to_spare() {
    let mut streams = Streams::new();
    for length in 1..160 {
        streams.add_document("s *");
        assert!(
            streams.memory() < length * DOCUMENT_BYTES * 4 / 3 + 2000,
            "{} bytes for {length}",
            streams.memory()
        );
    }
}

#[test]
fn what_is_added_to_a_stream_never_reaches_its_copy() {
    let mut streams = Streams::new();
    let add_orders = |streams: &mut Streams, key: &str, also: &str| {
        for _ in 0..2000 {
            let (product, is_own) = (streams.rng.random_range(0..200u64), streams.rng.random_ratio(1, 3));
            let name = product.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(is_own.into());
            streams.ok(&format!("XS.ADD {key} * product p{name:x}{}", if is_own { also } else { "" }));
        }
        streams.cool();
    };
    add_orders(&mut streams, "original", "");
    let original = streams.sandbox.stream(b"original").unwrap();
    streams.sandbox.put(b"s", original.get().clone());
    add_orders(&mut streams, "original", "-secret");
    add_orders(&mut streams, "s", "");
    let holds_secret = |key: &[u8]| {
        let mut found = false;
        let look = |record: &[u8]| found |= record.windows(6).any(|bytes| bytes == b"secret");
        streams.sandbox.stream(key).unwrap().get().save(look);
        found
    };
    assert!(holds_secret(b"original") && !holds_secret(b"s"));
}

#[test]
fn shared_text_is_saved_once_and_goes_with_its_entries() {
    let mut streams = Streams::new();
    (1..=30_000).for_each(|id| streams.add_document(&format!("s {id}")));
    streams.cool();
    let (memory, digests) = (streams.memory(), streams.sandbox.digests());
    for trust in [Trust::Checksummed, Trust::None] {
        streams.sandbox.reload(trust);
        streams.sandbox.assert_sound();
        assert_eq!(streams.sandbox.digests(), digests);
        assert!(streams.memory().abs_diff(memory) < memory / 20, "{} bytes, from {memory}", streams.memory());
    }
    streams.ok("XS.TRIM s MAXLEN 3");
    streams.cool();
    streams.sandbox.assert_sound();
    assert!(streams.memory() < 4 << 10, "{} bytes", streams.memory());
}
