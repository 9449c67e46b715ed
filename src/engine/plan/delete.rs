//! Deleting entries by ID, with regard to the groups that refer to them.

use smallvec::SmallVec;

use super::{References, Txn};
use crate::engine::entry::id::Id;
use crate::engine::group::{Change, Group};
use crate::engine::stream::effect::Effect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    NotFound,
    Deleted,
    StillNeeded,
}

pub type Deletions = SmallVec<[Deletion; 8]>;
type Few = SmallVec<[Id; 4]>;

impl Txn<'_> {
    /// Takes distinct IDs in order, and says what became of each.
    pub fn delete(&mut self, ids: &[Id], references: References) -> Deletions {
        let mut entries = self.stream.log.cursor();
        let deletion = |&id: &Id| match references {
            References::Acked if self.stream.needs(id) => Deletion::StillNeeded,
            _ if entries.find(id) => Deletion::Deleted,
            _ => Deletion::NotFound,
        };
        let deletions: Deletions = ids.iter().map(deletion).collect();
        drop(entries);
        self.delete_where(ids, &deletions, |deletion| deletion != Deletion::StillNeeded, references);
        deletions
    }

    /// The same for those of the IDs that a group has pending, which it acknowledges first.
    pub fn ack_and_delete(&mut self, name: &[u8], ids: &[Id], references: References) -> Deletions {
        let pending = self.group(name).pending();
        let acked: Few = ids.iter().copied().filter(|&id| pending.contains(id)).collect();
        self.change(name, Change::Ack { ids: acked[..].into() });
        let mut acked = acked.into_iter().peekable();
        let deletion = |id: &Id| match acked.next_if_eq(id) {
            None => Deletion::NotFound,
            Some(_) if references == References::Acked && self.stream.needs(*id) => Deletion::StillNeeded,
            Some(_) => Deletion::Deleted,
        };
        let deletions: Deletions = ids.iter().map(deletion).collect();
        self.delete_where(ids, &deletions, |deletion| deletion == Deletion::Deleted, references);
        deletions
    }

    fn delete_where(
        &mut self,
        ids: &[Id],
        deletions: &[Deletion],
        goes: fn(Deletion) -> bool,
        references: References,
    ) {
        let ids: Few = ids.iter().zip(deletions).filter(|pair| goes(*pair.1)).map(|pair| *pair.0).collect();
        if let Some(&last) = ids.last().filter(|_| references == References::Delete) {
            let referred = |group: &Group| {
                let own: Vec<Id> = ids.iter().copied().filter(|&id| group.pending().contains(id)).collect();
                (!own.is_empty()).then(|| (group.name().to_vec(), own))
            };
            let holders = self.stream.groups.each(|bounds| bounds.settled_through < last);
            for (name, own) in holders.filter_map(referred).collect::<Vec<_>>() {
                self.change(&name, Change::Forget { ids: own.into() });
            }
        }
        self.commit(Effect::Delete { ids: ids[..].into() });
    }
}
