//! The hashes by which layouts, modules and pipelines are known.

use std::hash::Hash;
use xxhash_rust::xxh3::Xxh3Default;

/// A hash that is long enough to stand for what it was made from.
pub type Digest = u128;

pub fn digest(value: &impl Hash) -> Digest {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest128()
}
