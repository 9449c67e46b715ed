//! A sorted map that mostly holds an item or two, for which a B-tree would allocate room for eleven.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::memory;

/// A list of more becomes a tree, and a tree of half as many a list again.
const FEW: usize = 8;

#[derive(Clone, Debug)]
pub enum ThinMap<K, V> {
    /// In order of key.
    List(SmallVec<[(K, V); 1]>),
    Tree(BTreeMap<K, V>),
}

pub type ThinSet<K> = ThinMap<K, ()>;

#[inline]
fn place<K: Borrow<Q>, V, Q: Ord + ?Sized>(list: &[(K, V)], key: &Q) -> Result<usize, usize> {
    list.binary_search_by(|item| item.0.borrow().cmp(key))
}

impl<K: Ord, V> ThinMap<K, V> {
    pub const EMPTY: Self = ThinMap::List(SmallVec::new_const());

    pub fn len(&self) -> usize {
        match self {
            ThinMap::List(list) => list.len(),
            ThinMap::Tree(tree) => tree.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn heap_size(&self) -> usize {
        match self {
            ThinMap::List(list) if list.spilled() => memory::allocated(list.capacity() * size_of::<(K, V)>()),
            ThinMap::List(_) => 0,
            ThinMap::Tree(tree) => memory::tree::<(K, V)>(tree.len()),
        }
    }

    #[inline]
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        match self {
            ThinMap::List(list) => place(list, key).ok().map(|place| &list[place].1),
            ThinMap::Tree(tree) => tree.get(key),
        }
    }

    pub fn first_key(&self) -> Option<&K> {
        match self {
            ThinMap::List(list) => list.first().map(|first| &first.0),
            ThinMap::Tree(tree) => tree.first_key_value().map(|first| first.0),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        let (list, tree) = match self {
            ThinMap::List(list) => (&list[..], Default::default()),
            ThinMap::Tree(tree) => (&[][..], tree.iter()),
        };
        list.iter().map(|(key, value)| (key, value)).chain(tree)
    }

    pub fn insert(&mut self, key: K, value: V) {
        match self {
            ThinMap::List(list) => match place(list, &key) {
                Ok(place) => list[place].1 = value,
                Err(place) if list.len() < FEW => list.insert(place, (key, value)),
                Err(_) => *self = ThinMap::Tree(list.drain(..).chain([(key, value)]).collect()),
            },
            ThinMap::Tree(tree) => _ = tree.insert(key, value),
        }
    }

    pub fn remove(&mut self, key: &K) {
        match self {
            ThinMap::List(list) => _ = place(list, key).map(|place| list.remove(place)),
            ThinMap::Tree(tree) => {
                tree.remove(key);
                if tree.len() <= FEW / 2 {
                    *self = ThinMap::List(std::mem::take(tree).into_iter().collect());
                }
            }
        }
    }
}

impl<K: Ord> FromIterator<K> for ThinSet<K> {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        let tree = BTreeMap::from_iter(keys.into_iter().map(|key| (key, ())));
        if tree.len() > FEW { ThinMap::Tree(tree) } else { ThinMap::List(tree.into_iter().collect()) }
    }
}

impl<K: Ord, V: PartialEq> PartialEq for ThinMap<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_matches_a_tree_and_is_small_while_it_has_few() {
        let (mut rng, mut map, mut tree) = (StdRng::seed_from_u64(1), ThinMap::EMPTY, BTreeMap::new());
        for step in 0..20_000_u32 {
            let (key, asked) = (rng.random_range(0..2 * FEW), rng.random_range(0..2 * FEW));
            if rng.random_bool(if step / 100 % 2 == 0 { 0.8 } else { 0.05 }) {
                map.insert(key, step);
                tree.insert(key, step);
            } else {
                map.remove(&key);
                tree.remove(&key);
            }
            assert!(map.iter().eq(&tree));
            assert_eq!((map.get(&asked), map.first_key()), (tree.get(&asked), tree.keys().next()));
            assert_eq!(map.len(), tree.len());
            assert!(map.len() > FEW / 2 || map.heap_size() < memory::tree::<(usize, u32)>(1));
        }
    }
}
