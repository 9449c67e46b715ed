//! The rules that keep retention from dropping an entry that nobody has read.

use crate::engine::entry::id::Id;
use crate::engine::group::Group;
use crate::engine::stream::Stream;
use crate::engine::stream::retention::Settings;

/// Why a setting, a cursor or a last ID is refused.
#[derive(Debug, PartialEq, Eq)]
pub enum Hazard {
    /// New entries would count as finished for this group.
    CursorAhead(Box<[u8]>),
    /// This many entries would go, though no group was given them.
    Undelivered(u64),
}

fn check_delivered(undelivered: u64) -> Result<(), Hazard> {
    if undelivered == 0 { Ok(()) } else { Err(Hazard::Undelivered(undelivered)) }
}

impl Stream {
    /// `force` accepts the loss of entries that are there now.
    pub fn check_settings(&self, settings: &Settings, force: bool) -> Result<(), Hazard> {
        self.check_cursors(settings, self.marks.last_id)?;
        if !settings.drops_finished || self.settings().drops_finished || force {
            return Ok(());
        }
        check_delivered(self.lowest_cursor_except(None).map_or(0, |lowest| self.undelivered(lowest)))
    }

    pub fn check_last_id(&self, last_id: Id) -> Result<(), Hazard> {
        self.check_cursors(self.settings(), last_id)
    }

    /// Checks that a group, new or not, may have its cursor at `cursor`.
    pub fn check_cursor(&self, name: &[u8], cursor: Id, force: bool) -> Result<(), Hazard> {
        if self.settings().follows_groups() && cursor > self.marks.last_id {
            return Err(Hazard::CursorAhead(name.into()));
        }
        if !self.settings().drops_finished || force {
            return Ok(());
        }
        let lowest = self.lowest_cursor_except(Some(name)).map_or(cursor, |others| others.min(cursor));
        let held = self.group(name).into_iter().flat_map(Group::held_ids).take_while(|&id| id <= lowest);
        let is_needed_elsewhere = |id| self.groups().any(|group| group.name() != name && group.needs(id));
        check_delivered(self.undelivered(lowest) + held.filter(|&id| !is_needed_elsewhere(id)).count() as u64)
    }

    fn check_cursors(&self, settings: &Settings, last_id: Id) -> Result<(), Hazard> {
        let groups = settings.follows_groups().then(|| self.groups());
        let ahead = groups.into_iter().flatten().find(|group| group.cursor() > last_id);
        ahead.map_or(Ok(()), |group| Err(Hazard::CursorAhead(group.name().into())))
    }

    /// The ID above which every entry is needed, leaving out one group.
    fn lowest_cursor_except(&self, name: Option<&[u8]>) -> Option<Id> {
        self.groups().filter(|group| Some(group.name()) != name).map(Group::cursor).min()
    }

    fn undelivered(&self, through: Id) -> u64 {
        self.groups.undelivered(through, &self.log)
    }
}
