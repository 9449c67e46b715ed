//! Which of a stream's many groups are furthest behind or first due, in O(log n): a tree of minima.

use crate::engine::base::memory::allocated;
use crate::engine::base::time::NEVER;
use crate::engine::entry::id::Id;
use crate::engine::group::Group;

/// Where one group stands or, member by member, the least of several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub cursor: Id,
    /// Nothing up to it is pending or held.
    pub settled_through: Id,
    pub deadline: u64,
    /// A trim that ends before it need not visit the group.
    spared_before_ms: u64,
    /// Nor need the deletion of an entry after it. Of several, the latest counts as the least.
    minds_deletion_through_ms: u64,
}

impl Bounds {
    pub const NOBODY: Bounds = Bounds {
        cursor: Id::MAX,
        settled_through: Id::MAX,
        deadline: NEVER,
        spared_before_ms: u64::MAX,
        minds_deletion_through_ms: 0,
    };

    #[inline]
    pub fn of(group: &Group) -> Bounds {
        let settled_through = group.first_unsettled().map_or(Id::MAX, |id| id.previous().unwrap_or(Id::MIN));
        Bounds {
            cursor: group.cursor(),
            settled_through,
            deadline: group.deadline(),
            spared_before_ms: group.spared_before_ms().max(group.cursor().ms.min(settled_through.ms)),
            minds_deletion_through_ms: group.minds_deletion_through_ms(),
        }
    }

    pub fn minds_trim(&self, through: Id) -> bool {
        self.finished_through() < through && self.spared_before_ms <= through.ms
    }

    pub fn minds_deletion(&self, id: Id) -> bool {
        self.settled_through < id && id.ms <= self.minds_deletion_through_ms
    }

    /// Those of the IDs, which ascend, for which [`Bounds::minds_deletion`] holds.
    pub fn minded_among<'a>(&self, ids: &'a [Id]) -> &'a [Id] {
        let later = &ids[ids.partition_point(|&id| id <= self.settled_through)..];
        &later[..later.partition_point(|&id| self.minds_deletion(id))]
    }

    /// Nothing up to it is needed.
    pub fn finished_through(&self) -> Id {
        self.cursor.min(self.settled_through)
    }

    pub fn least(self, other: Bounds) -> Bounds {
        Bounds {
            cursor: self.cursor.min(other.cursor),
            settled_through: self.settled_through.min(other.settled_through),
            deadline: self.deadline.min(other.deadline),
            spared_before_ms: self.spared_before_ms.min(other.spared_before_ms),
            minds_deletion_through_ms: self.minds_deletion_through_ms.max(other.minds_deletion_through_ms),
        }
    }
}

/// Node `n` holds the least of nodes `2n` and `2n + 1`. The second half holds the groups, by position.
#[derive(Clone, Debug)]
pub struct BoundsTree(Box<[Bounds]>);

impl BoundsTree {
    pub fn new(groups: impl ExactSizeIterator<Item = Bounds>) -> BoundsTree {
        let leaves = groups.len().next_power_of_two();
        let mut nodes = vec![Bounds::NOBODY; 2 * leaves];
        nodes[leaves..].iter_mut().zip(groups).for_each(|(leaf, bounds)| *leaf = bounds);
        for node in (1..leaves).rev() {
            nodes[node] = nodes[2 * node].least(nodes[2 * node + 1]);
        }
        BoundsTree(nodes.into())
    }

    pub fn least(&self) -> Bounds {
        self.0[1]
    }

    pub fn set(&mut self, position: usize, mut bounds: Bounds) {
        let mut node = self.0.len() / 2 + position;
        while node > 0 && std::mem::replace(&mut self.0[node], bounds) != bounds {
            bounds = bounds.least(self.0[node ^ 1]);
            node /= 2;
        }
    }

    /// The first position from `from` on that passes `test`, which must hold for the least of any two if it holds for
    /// either.
    pub fn find(&self, from: usize, test: impl Fn(&Bounds) -> bool) -> Option<usize> {
        let leaves = self.0.len() / 2;
        let mut node = Some(leaves + from).filter(|_| from < leaves)?;
        loop {
            if !test(&self.0[node]) {
                // On to the largest subtree that starts where this one ends.
                node = Some((node + 1) >> node.trailing_ones()).filter(|&next| next > 1)?;
            } else if node < leaves {
                node *= 2;
            } else {
                return Some(node - leaves);
            }
        }
    }

    /// Whether it is the tree of these groups. A deadline may be too early.
    pub fn holds(&self, groups: impl ExactSizeIterator<Item = Bounds>) -> bool {
        let exact = BoundsTree::new(groups);
        let agrees = |(kept, exact): (&Bounds, &Bounds)| {
            *kept == Bounds { deadline: kept.deadline.min(exact.deadline), ..*exact }
        };
        self.0.len() == exact.0.len() && self.0.iter().zip(&exact.0).all(agrees)
    }

    pub fn heap_size(&self) -> usize {
        allocated(size_of_val(&*self.0))
    }
}
