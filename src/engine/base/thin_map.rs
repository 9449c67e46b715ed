//! A sorted map that mostly holds one item, for which a B-tree would allocate room for eleven.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use super::memory;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ThinMap<K, V> {
    #[default]
    Empty,
    One(K, V),
    /// At least two.
    Many(BTreeMap<K, V>),
}

pub type ThinSet<K> = ThinMap<K, ()>;

impl<K: Ord, V> ThinMap<K, V> {
    pub fn len(&self) -> usize {
        match self {
            ThinMap::Empty => 0,
            ThinMap::One(..) => 1,
            ThinMap::Many(tree) => tree.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, ThinMap::Empty)
    }

    pub fn heap_size(&self) -> usize {
        if let ThinMap::Many(tree) = self { memory::tree::<(K, V)>(tree.len()) } else { 0 }
    }

    #[inline]
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        match self {
            ThinMap::Empty => None,
            ThinMap::One(only, value) => (only.borrow() == key).then_some(value),
            ThinMap::Many(tree) => tree.get(key),
        }
    }

    pub fn first_key(&self) -> Option<&K> {
        match self {
            ThinMap::Empty => None,
            ThinMap::One(only, _) => Some(only),
            ThinMap::Many(tree) => tree.first_key_value().map(|first| first.0),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        let (only, many) = match self {
            ThinMap::Empty => Default::default(),
            ThinMap::One(key, value) => (Some((key, value)), Default::default()),
            ThinMap::Many(tree) => (None, tree.iter()),
        };
        only.into_iter().chain(many)
    }

    pub fn insert(&mut self, key: K, value: V) {
        if let ThinMap::Many(tree) = self {
            tree.insert(key, value);
            return;
        }
        *self = match std::mem::take(self) {
            ThinMap::One(other, its_value) if other != key => {
                ThinMap::Many([(other, its_value), (key, value)].into())
            }
            _ => ThinMap::One(key, value),
        };
    }

    pub fn remove(&mut self, key: &K) {
        match self {
            ThinMap::One(only, _) if only == key => *self = ThinMap::Empty,
            ThinMap::Many(tree) => {
                tree.remove(key);
                if tree.len() == 1 {
                    *self = std::mem::take(tree).into();
                }
            }
            _ => {}
        }
    }
}

impl<K: Ord, V> From<BTreeMap<K, V>> for ThinMap<K, V> {
    fn from(mut tree: BTreeMap<K, V>) -> Self {
        match tree.len() {
            ..=1 => tree.pop_first().map_or(ThinMap::Empty, |(key, value)| ThinMap::One(key, value)),
            _ => ThinMap::Many(tree),
        }
    }
}

impl<K: Ord> FromIterator<K> for ThinSet<K> {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        BTreeMap::from_iter(keys.into_iter().map(|key| (key, ()))).into()
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_matches_a_tree_and_allocates_only_for_two() {
        let (mut rng, mut map, mut tree) = (StdRng::seed_from_u64(1), ThinMap::Empty, BTreeMap::new());
        for step in 0..2000 {
            let (key, asked) = (rng.random_range(0..4), rng.random_range(0..4));
            if rng.random_bool(0.4) {
                map.insert(key, step);
                tree.insert(key, step);
            } else {
                map.remove(&key);
                tree.remove(&key);
            }
            assert!(map.iter().eq(&tree));
            assert_eq!((map.get(&asked), map.first_key()), (tree.get(&asked), tree.keys().next()));
            assert_eq!((map.len(), map.heap_size() > 0), (tree.len(), tree.len() > 1));
        }
    }
}
