//! The keys of a set's entries.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};

use crate::sys::contract::Slot;

/// A key's `Hash` and `Eq` are the caller's code. So they run only in `find`, which changes nothing:
/// a `HashMap` of the keys themselves would lose entries if one panicked while it was rehashing.
pub(crate) struct Keys<K> {
    hasher: RandomState,
    by_hash: HashMap<u64, Vec<Slot>>,
    by_slot: Vec<Option<K>>,
}

/// Where a key is, or would go.
#[derive(Clone, Copy)]
pub(crate) struct Lookup {
    hash: u64,
    pub(crate) slot: Option<Slot>,
}

impl<K> Keys<K> {
    pub(crate) fn new() -> Self {
        Self { hasher: RandomState::new(), by_hash: HashMap::new(), by_slot: Vec::new() }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &K> {
        self.by_slot.iter().flatten()
    }

    pub(crate) fn get(&self, slot: Slot) -> &K {
        self.by_slot[slot].as_ref().expect("the engine names only slots that are in the set")
    }

    pub(crate) fn find<Q>(&self, key: &Q) -> Lookup
    where
        K: Borrow<Q>,
        Q: Eq + Hash + ?Sized,
    {
        let hash = self.hasher.hash_one(key);
        let mut slots = self.by_hash.get(&hash).into_iter().flatten().copied();
        Lookup { hash, slot: slots.find(|&slot| self.get(slot).borrow() == key) }
    }

    pub(crate) fn insert(&mut self, vacant: Lookup, slot: Slot, key: K) {
        self.by_hash.entry(vacant.hash).or_insert_with(|| Vec::with_capacity(1)).push(slot);
        self.by_slot.resize_with(self.by_slot.len().max(slot + 1), || None);
        self.by_slot[slot] = Some(key);
    }

    pub(crate) fn remove(&mut self, found: Lookup) -> Option<(Slot, K)> {
        let (slot, slots) = found.slot.zip(self.by_hash.get_mut(&found.hash))?;
        slots.retain(|&other| other != slot);
        if slots.is_empty() {
            self.by_hash.remove(&found.hash);
        }
        Some((slot, self.by_slot[slot].take()?))
    }
}
