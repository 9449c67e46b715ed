//! `CLAIM` and `AUTOCLAIM`.

use xstreams::engine::entry::id::Id;

use super::{Outcome, Scene, array, bulk, entry};
use crate::sandbox::Reply;

#[derive(Default)]
pub struct Claim {
    pub consumer: String,
    pub min_idle: u64,
    pub idle: Option<u64>,
    pub count: Option<u64>,
    pub just_id: bool,
    pub force: bool,
}

/// What a claim would do about one ID.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Leave,
    Forget,
    Bury,
    Take,
    TakeAlone,
}

impl Scene<'_> {
    fn step(&self, id: Id, claim: &Claim) -> Step {
        let (delivery, most) = (self.group.pending.get(&id), self.group.policy.max_deliver);
        let count = delivery.map_or(0, |it| it.count);
        let renews = delivery.is_some_and(|it| {
            let may_go_on =
                !it.has_failed() || (self.group.holds(&claim.consumer, id) && !self.group.is_spent(id));
            claim.just_id && may_go_on && claim.count.is_none_or(|new| new <= count)
        });
        let number = claim.count.unwrap_or(count + 1);
        match delivery {
            _ if self.group.is_frozen() && !renews => Step::Leave,
            _ if self.body(id).is_none() => Step::Forget,
            None if !claim.force => Step::Leave,
            Some(it) if !it.has_idled(claim.min_idle, self.now) || it.is_in_backoff(self.now) => Step::Leave,
            Some(it)
                if claim.count.is_none()
                    && (!claim.just_id || it.has_failed())
                    && self.group.is_spent(id) =>
            {
                Step::Bury
            }
            _ if !claim.just_id && most > 0 && number >= most.max(2) => Step::TakeAlone,
            _ => Step::Take,
        }
    }

    /// What the reply shows for the entry, if it is taken.
    fn carry_out(&mut self, step: Step, id: Id, claim: &Claim) -> Option<Reply> {
        match step {
            Step::Leave => {}
            Step::Forget => self.settle(id),
            Step::Bury => self.give_up(id, "max-deliveries"),
            Step::Take | Step::TakeAlone => {
                let forced_count = u64::from(claim.just_id || !self.group.is_leased());
                if self.group.pending.contains_key(&id) || self.force(id, forced_count) {
                    self.hand_over(id, claim);
                    return Some(if claim.just_id { bulk(id) } else { entry((&id, &self.body(id)?)) });
                }
            }
        }
        None
    }

    pub fn claim(&mut self, ids: &[Id], claim: &Claim) -> Outcome {
        let (mut claimed, mut has_lone) = (Vec::new(), false);
        for (at, &id) in ids.iter().enumerate() {
            let step = match self.step(id, claim) {
                _ if self.group.policy.max_deliver > 0 && ids[..at].contains(&id) => Step::Leave,
                Step::Take if has_lone => Step::Leave,
                Step::TakeAlone if !claimed.is_empty() => Step::Leave,
                step => step,
            };
            let shown = self.carry_out(step, id, claim);
            has_lone |= shown.is_some() && step == Step::TakeAlone;
            claimed.extend(shown);
        }
        self.see(&claim.consumer);
        Ok(array(claimed))
    }

    pub fn autoclaim(&mut self, start: Id, most: usize, claim: &Claim) -> Outcome {
        let is_stopped = self.group.is_frozen() && !claim.just_id;
        let ids: Vec<Id> =
            self.group.pending.range(start..).map(|it| *it.0).filter(|_| !is_stopped).collect();
        let (mut claimed, mut gone, mut left, mut examined) = (Vec::new(), Vec::new(), most, 0);
        while let Some(&id) = ids.get(examined).filter(|_| left > 0 && examined < 10 * most) {
            let step = self.step(id, claim);
            left = match step {
                Step::Leave => left,
                Step::TakeAlone if !claimed.is_empty() => break,
                Step::TakeAlone => 0,
                _ => left - 1,
            };
            gone.extend((step == Step::Forget).then(|| bulk(id)));
            claimed.extend(self.carry_out(step, id, claim));
            examined += 1;
        }
        self.see(&claim.consumer);
        Ok(array([bulk(ids.get(examined).unwrap_or(&Id::MIN)), array(claimed), array(gone)]))
    }
}
