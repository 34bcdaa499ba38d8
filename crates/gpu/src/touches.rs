//! A record of the memory that one action reaches through UCHE, for the check of caches.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Write,
    /// A read and a write. Atomics of different actions need no order among themselves.
    Atomic,
}

/// What is reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Touch {
    Bytes(Range<u64>),
    /// All that the descriptor at this address describes.
    View(u64),
}

/// Keeps one touch for each source and kind of access: from the first byte that was reached to the last.
#[derive(Default)]
pub struct Touches {
    known: Mutex<BTreeMap<(Access, u64), Touch>>,
    wants_reads: AtomicBool,
}

impl Touches {
    /// Reads matter only while some write is not yet visible. Mostly none is, which saves recording them.
    pub fn want_reads(&self, wanted: bool) {
        self.wants_reads.store(wanted, Relaxed);
    }

    #[inline]
    pub fn wants(&self, access: Access) -> bool {
        access != Access::Read || self.wants_reads.load(Relaxed)
    }

    /// `source` tells buffers apart. It is the address of a descriptor or of the buffer.
    pub fn add(&self, access: Access, source: u64, touch: Touch) {
        if !self.wants(access) || matches!(&touch, Touch::Bytes(bytes) if bytes.is_empty()) {
            return;
        }
        let mut touches = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let known = touches.entry((access, source)).or_insert(touch.clone());
        if let (Touch::Bytes(known), Touch::Bytes(more)) = (known, touch) {
            *known = known.start.min(more.start)..known.end.max(more.end);
        }
    }

    /// Empties the record. Reads come first.
    pub fn take(&self) -> impl Iterator<Item = (Access, Touch)> + use<> {
        let touches = std::mem::take(&mut *self.known.lock().unwrap_or_else(PoisonError::into_inner));
        touches.into_iter().map(|((access, _), touch)| (access, touch))
    }
}
