//! How running out of host memory becomes an error, and not an abort.
//!
//! - An allocation whose size the application chooses is fallible: [`try_collect`], [`try_push`] or `try_reserve`.
//! - Small ones are ordinary, because the allocator has a reserve. A command that keeps some first calls [`check`],
//!   so that their number cannot use the reserve up.
//! - Code that allocates much and cannot fail, such as a library's, is preceded by [`require`].

use super::allocator::{RESERVE_BYTES, heap_has_room, reserve_used};
use super::error::{Error, Result};
use ash::vk;
use std::collections::TryReserveError;

/// A heap that can give this much has recovered.
const HEADROOM_BYTES: usize = 1 << 20;
/// The most of the reserve that may be kept. The rest is for work in progress.
const MAX_KEPT_BYTES: usize = RESERVE_BYTES / 4;

fn exhausted() -> Error {
    Error::new(vk::Result::ERROR_OUT_OF_HOST_MEMORY, "out of host memory")
}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        exhausted()
    }
}

/// Fails while the host is out of memory.
pub fn check() -> Result {
    match reserve_used() {
        0 => Ok(()),
        1..=MAX_KEPT_BYTES => require(HEADROOM_BYTES),
        _ => Err(exhausted()),
    }
}

/// Fails unless the host has this many bytes to spare now.
pub fn require(bytes: usize) -> Result {
    // To ask the heap takes time, and an untouched reserve covers this much.
    let is_covered = bytes <= HEADROOM_BYTES && reserve_used() == 0;
    if is_covered || heap_has_room(bytes) { Ok(()) } else { Err(exhausted()) }
}

/// Adds an item, which may own small allocations.
pub fn try_push<T>(items: &mut Vec<T>, item: T) -> Result {
    items.try_reserve(1)?;
    check()?;
    items.push(item);
    Ok(())
}

/// Collects items, which may own small allocations.
pub fn try_collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut items = items.into_iter();
    let mut all = Vec::new();
    all.try_reserve_exact(items.size_hint().0)?;
    items.try_for_each(|item| try_push(&mut all, item))?;
    Ok(all)
}
