//! The writer's choice of what a block shares with the others of its stream. Any choice is correct; a good one is smaller.

pub(super) mod catalogue;
pub(super) mod primer;

use std::sync::{Arc, Mutex, Weak};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::volume::{MAX_SERIES, Volume};
use crate::engine::base::memory::allocated;

/// For how many blocks a field is left alone once sharing has not paid.
const REST_BLOCKS: u32 = 16;
const MOST_NOTES: usize = 4 * MAX_SERIES;

/// What a stream's blocks have shared lately. It keeps no volume alive, and is not saved.
#[derive(Debug, Default)]
pub struct History(Mutex<Vec<Note>>);

#[derive(Clone, Debug)]
struct Note {
    topic: Topic,
    /// None while the field rests.
    offer: Option<Offer<Weak<Volume>>>,
    blocks_left: u32,
}

#[derive(Clone, Debug)]
struct Offer<V> {
    volume: V,
    /// A catalogue's fields, after its key.
    followers: Vec<Topic>,
}

/// A field's name and a use for it, as a hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Topic(u64);

impl Topic {
    fn primer(name: &[u8]) -> Topic {
        Topic(xxh3_64_with_seed(name, 0))
    }

    fn catalogue(name: &[u8]) -> Topic {
        Topic(xxh3_64_with_seed(name, 1))
    }
}

enum Recalled {
    Nothing,
    Resting,
    Offered(Offer<Arc<Volume>>),
}

impl History {
    pub fn heap_size(&self) -> usize {
        let notes = self.0.try_lock().map_or(0, |notes| notes.capacity());
        allocated(2 * size_of::<usize>() + size_of::<History>()) + allocated(notes * size_of::<Note>())
    }
}

/// The sharing of one block. Nothing here waits for the history's lock, which a fork may have copied while it was held.
pub(super) struct Sharer<'a> {
    history: Option<&'a History>,
    notes: Vec<Note>,
    /// The last volume of each series that the block uses.
    used: Vec<Arc<Volume>>,
}

impl<'a> Sharer<'a> {
    pub fn new(history: Option<&'a History>) -> Self {
        let mut notes = history.and_then(|it| Some(it.0.try_lock().ok()?.clone())).unwrap_or_default();
        notes.iter_mut().for_each(|note| note.blocks_left -= 1);
        let is_alive = |offer: &Offer<Weak<Volume>>| offer.volume.strong_count() > 0;
        notes.retain(|note| note.blocks_left > 0 && note.offer.as_ref().is_none_or(is_alive));
        Sharer { history, notes, used: Vec::new() }
    }

    pub fn finish(mut self) -> Box<[Arc<Volume>]> {
        if let Some(mut notes) = self.history.and_then(|it| it.0.try_lock().ok()) {
            self.notes.shrink_to_fit();
            *notes = self.notes;
        }
        self.used.into()
    }

    fn recall(&self, topic: Topic) -> Recalled {
        if self.history.is_none() || self.used.len() == MAX_SERIES {
            return Recalled::Resting;
        }
        match self.notes.iter().find(|note| note.topic == topic).map(|note| &note.offer) {
            None if self.notes.len() < MOST_NOTES => Recalled::Nothing,
            None | Some(None) => Recalled::Resting,
            Some(Some(Offer { volume, followers })) => volume.upgrade().map_or(Recalled::Nothing, |volume| {
                Recalled::Offered(Offer { volume, followers: followers.clone() })
            }),
        }
    }

    /// A series is on offer for so many `blocks` from its first.
    fn offer(&mut self, topic: Topic, volume: &Arc<Volume>, followers: Vec<Topic>, blocks: u32) {
        let blocks_left =
            self.notes.iter().find(|note| note.topic == topic).map_or(blocks, |note| note.blocks_left);
        let offer = Some(Offer { volume: Arc::downgrade(volume), followers });
        self.note(Note { topic, offer, blocks_left });
    }

    fn rest(&mut self, topic: Topic) {
        self.note(Note { topic, offer: None, blocks_left: REST_BLOCKS });
    }

    fn note(&mut self, note: Note) {
        self.notes.retain(|other| other.topic != note.topic);
        self.notes.push(note);
    }

    /// What the block will call the next series that it uses.
    fn next_series(&self) -> usize {
        self.used.len()
    }
}
