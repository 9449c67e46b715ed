//! IDs that no new entry may take, because a group would mistake it for one that is dead, pending or being retried.
//!
//! `SETID` does not go below them. The last ID can be lower all the same, if a `LEASE` was set afterwards or the
//! stream was stored that way, and appends then step over them.

use super::{IdChoice, Refusal};
use crate::engine::entry::id::Id;
use crate::engine::stream::Stream;

/// The highest reserved ID, and a group that reserves it.
#[derive(Debug, PartialEq, Eq)]
pub struct Reservation {
    pub id: Id,
    pub group: Box<[u8]>,
}

impl Stream {
    /// Whether some reserved ID may be above the last generated one.
    pub fn may_reserve_ahead(&self) -> bool {
        self.groups.known_through() > self.marks.last_id
    }

    /// The highest reserved ID, if it is above `id`.
    #[cold]
    pub fn reservation_above(&self, id: Id) -> Option<Reservation> {
        let group = self.groups().max_by_key(|group| group.reserved_through())?;
        (group.reserved_through() > id)
            .then(|| Reservation { id: group.reserved_through(), group: group.name().into() })
    }

    /// The ID for a new entry, which is above the last one and above every reserved one.
    #[inline]
    pub(super) fn next_id(&self, choice: IdChoice, now: u64) -> Result<Id, Refusal> {
        let id = self.id_after(self.marks.last_id, choice, now)?;
        if self.may_reserve_ahead() { self.id_past_reserved(id, choice, now) } else { Ok(id) }
    }

    #[cold]
    fn id_past_reserved(&self, id: Id, choice: IdChoice, now: u64) -> Result<Id, Refusal> {
        let Some(reservation) = self.reservation_above(self.marks.last_id) else { return Ok(id) };
        self.id_after(reservation.id, choice, now).map_err(|_| Refusal::IdReserved(reservation))
    }
}
