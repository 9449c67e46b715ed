//! What must hold for any bytes at all, given to each of the module's parsers. Each function panics at a fault, and
//! otherwise says whether the input was accepted.

use std::sync::Arc;

use xstreams::engine::base::work::Budget;
use xstreams::engine::codec::{Packed, Unpacked, Volume};
use xstreams::engine::entry::id::Id;
use xstreams::engine::log::Trust;
use xstreams::engine::record::snapshot::Loader;
use xstreams::engine::stream::Stream;

use crate::sandbox::{Sandbox, reloaded};
use crate::seeds::{self, KEY, NOW, RECORD_BREAK, TOUR};

/// Records between breaks, as they are once their checksums have passed.
pub fn snapshot(input: &[u8]) -> bool {
    let mut loader = Loader::new(Trust::None);
    let loaded = pieces(input).into_iter().try_for_each(|record| loader.load(record));
    loaded.and_then(|()| loader.finish()).map(tour).is_ok()
}

fn pieces(mut rest: &[u8]) -> Vec<&[u8]> {
    let mut pieces = Vec::new();
    while let Some(at) = rest.windows(RECORD_BREAK.len()).position(|bytes| bytes == RECORD_BREAK) {
        pieces.push(&rest[..at]);
        rest = &rest[at + RECORD_BREAK.len()..];
    }
    pieces.push(rest);
    pieces
}

fn packed(input: &[u8]) -> Option<Packed> {
    let (pieces, mut lasts) = (pieces(input), Vec::new());
    for piece in &pieces[1..] {
        let (&goes_on, bytes) = piece.split_first()?;
        let volume = Volume::new(lasts.pop_if(|_| goes_on > 0), bytes).ok()?;
        volume.check().ok()?;
        lasts.push(Arc::new(volume));
    }
    Packed::new(pieces[0], lasts.into()).ok()
}

/// A block, then its volumes between breaks. Each has a byte in front, which is 0 if it starts a series.
pub fn block(input: &[u8]) -> bool {
    let Some(packed) = packed(input).map(Arc::new) else { return false };
    let open = || Unpacked::open(packed.clone());
    let (Ok(block), Ok(unchecked)) = (open(), open()) else { return false };
    let (is_sound, mut scratch) = (block.check().is_ok(), Vec::new());
    let mut name = b"v".to_vec();
    for index in (0..block.len()).rev() {
        assert_eq!(block.lower_bound(block.id(index)), index, "the IDs ascend");
        match unchecked.fields(index, &mut scratch) {
            Ok(fields) if is_sound => {
                assert!(fields.fits() && fields.pairs().count() == fields.names.len(), "an entry is whole");
                assert_eq!(block.size(index, &mut Vec::new()), Ok(fields.size()));
                fields.names.last().unwrap_or_default().clone_into(&mut name);
            }
            fields => assert!(!is_sound, "a checked block failed later: {fields:?}"),
        }
    }
    let test = |value: &[u8]| value.len().is_multiple_of(2);
    let mut kept = vec![true; block.len()];
    let filtered = unchecked.retain(&name, &mut |value| test(value), &mut kept);
    if is_sound {
        let passes = |index| block.fields(index, &mut scratch).unwrap().value(&name).is_some_and(test);
        assert_eq!(filtered.map(|()| kept), Ok((0..block.len()).map(passes).collect()));
    }
    is_sound
}

/// A byte that picks the stream to start from, then a record from a client.
pub fn apply(input: &[u8]) -> bool {
    let [start, record @ ..] = input else { return false };
    let pair = Pair::new(seeds::stream(*start));
    let before = pair.primary.digests();
    if pair.primary.call(&[b"XS.APPLY", KEY, record]).is_error() {
        assert_eq!(pair.primary.digests(), before, "a refused record changes nothing");
        return false;
    }
    pair.assert_agree();
    tour(pair.primary.stream(KEY).expect("the key exists").get().clone());
    true
}

/// A byte that picks the stream to start from, then lines for [`seeds::step`].
pub fn commands(input: &[u8]) -> bool {
    let [start, script @ ..] = input else { return false };
    let (mut pair, mut is_accepted) = (Pair::new(seeds::stream(*start)), true);
    for line in script.split(|&byte| byte == b'\n') {
        let before = pair.primary.digests();
        if !pair.step(&seeds::words(line)) {
            let line = line.escape_ascii();
            assert_eq!(pair.primary.digests(), before, "{line} failed, but changed something");
            is_accepted = false;
        }
    }
    pair.assert_agree();
    is_accepted
}

/// Runs every kind of command on a stream of unknown origin, with the names and IDs that it holds.
fn tour(stream: Stream) {
    const MOST_GROUPS: usize = 3;
    let (log, last_id) = (stream.log(), stream.marks().last_id);
    let places = stream.groups().take(MOST_GROUPS).map(|group| {
        let consumer = group.consumers().iter().next().map_or(b"c".to_vec(), |it| it.1.name.to_vec());
        let ids = [group.pending().first_id(), group.pending().last_id().or(log.last_id())];
        (group.name().to_vec(), consumer, ids)
    });
    let mut places: Vec<_> = places.collect();
    if places.is_empty() {
        places.push((b"g".to_vec(), b"c".to_vec(), [log.first_id(), log.last_id()]));
    }
    let mut pair = Pair::new(Some(stream));
    for (number, line) in TOUR.lines().enumerate() {
        let words = seeds::words(line.as_bytes());
        let runs = if words.contains(&&b"g"[..]) { places.len() } else { 1 };
        for (group, consumer, ids) in &places[..runs] {
            let [first, last] = ids.map(|id: Option<Id>| id.unwrap_or(last_id).to_string());
            let fill = |&word: &&'static [u8]| match word {
                b"g" => &group[..],
                b"c" => consumer,
                b"1-0" => first.as_bytes(),
                b"2-0" => last.as_bytes(),
                _ => word,
            };
            pair.step(&words.iter().map(fill).collect::<Vec<_>>());
        }
        if number % 24 == 23 {
            pair.assert_agree();
        }
    }
    pair.assert_agree();
}

/// A primary, and a replica that began with its snapshot.
struct Pair {
    primary: Sandbox,
    replica: Sandbox,
}

impl Pair {
    fn new(stream: Option<Stream>) -> Pair {
        let mut pair = Pair { primary: Sandbox::new(NOW), replica: Sandbox::new(NOW) };
        if let Some(stream) = stream {
            pair.replica.put(KEY, reloaded(&stream, Trust::Checksummed));
            pair.primary.put(KEY, stream);
        }
        pair.primary.step = Some(Budget::new(3, 300));
        pair.primary.assert_sound();
        pair
    }

    fn step(&mut self, words: &[&[u8]]) -> bool {
        let is_accepted = seeds::step(&mut self.primary, words);
        self.primary.assert_sound();
        is_accepted
    }

    fn assert_agree(&self) {
        self.primary.take_shipments().iter().for_each(|shipment| self.replica.receive(shipment, true));
        self.primary.assert_sound();
        self.replica.assert_sound();
        let digests = self.primary.digests();
        assert_eq!(self.replica.digests(), digests, "the replica agrees");
        self.replica.reload(Trust::None);
        assert_eq!(self.replica.digests(), digests, "a stream loads as it was saved");
    }
}
