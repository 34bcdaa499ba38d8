//! Objects that a driver names by number.

use rustix::io::{Errno, Result};
use std::collections::HashMap;

/// Handles start at 1. The lowest free one is not preferred, so that a stale handle is refused for a while.
pub struct Handles<T> {
    objects: HashMap<u32, T>,
    last: u32,
}

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Handles { objects: HashMap::new(), last: 0 }
    }
}

/// Turnip keeps a record for every handle up to the highest, so handles come round again after this many.
const HANDLES_BEFORE_REUSE: u32 = 1 << 12;

impl<T> Handles<T> {
    pub fn insert(&mut self, object: T) -> u32 {
        // At least half of the range is free, so the search is short on average.
        let range = HANDLES_BEFORE_REUSE.max(2 * self.objects.len() as u32);
        loop {
            self.last = self.last % range + 1;
            if !self.objects.contains_key(&self.last) {
                self.objects.insert(self.last, object);
                return self.last;
            }
        }
    }

    pub fn get(&self, handle: u32) -> Result<&T> {
        self.objects.get(&handle).ok_or(Errno::NOENT)
    }

    pub fn get_mut(&mut self, handle: u32) -> Result<&mut T> {
        self.objects.get_mut(&handle).ok_or(Errno::NOENT)
    }

    pub fn remove(&mut self, handle: u32) -> Result<T> {
        self.objects.remove(&handle).ok_or(Errno::NOENT)
    }
}
