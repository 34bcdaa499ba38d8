//! The render node: one sparse file in memory, in which each buffer has a range.

use rustix::fs::{self, FallocateFlags, MemfdFlags};
use rustix::io::{Errno, Result};
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// So large that no range is ever used twice. Only pages that are touched take memory.
const FILE_BYTES: u64 = 1 << 62;

/// Tells a file from all others, whichever descriptor it is open as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileIdentity {
    device: u64,
    inode: u64,
}

impl FileIdentity {
    pub fn of(file: impl AsFd) -> Result<Self> {
        fs::fstat(file).map(|status| FileIdentity { device: status.st_dev, inode: status.st_ino })
    }
}

pub struct Node {
    file: File,
    identity: FileIdentity,
    next_offset: AtomicU64,
}

pub fn page_size() -> u64 {
    rustix::param::page_size() as u64
}

impl Node {
    pub fn new() -> Result<Node> {
        let file = File::from(fs::memfd_create("neep-adreno", MemfdFlags::CLOEXEC)?);
        fs::ftruncate(&file, FILE_BYTES)?;
        // Drivers take an offset of 0 for an error.
        Ok(Node { identity: FileIdentity::of(&file)?, file, next_offset: AtomicU64::new(page_size()) })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Short enough for Turnip, which has room for 19 characters.
    pub fn path(&self) -> String {
        format!("/proc/self/fd/{}", self.file.as_raw_fd())
    }

    pub fn is_open_as(&self, file: BorrowedFd) -> bool {
        FileIdentity::of(file) == Ok(self.identity)
    }

    /// The offset of a new range of zeroes. `size` is a whole number of pages.
    pub fn reserve(&self, size: u64) -> Result<u64> {
        let advance = |offset: u64| offset.checked_add(size).filter(|&end| end <= FILE_BYTES);
        self.next_offset.fetch_update(Relaxed, Relaxed, advance).map_err(|_| Errno::NOMEM)
    }

    /// Gives a range's pages back to the host.
    pub fn release(&self, offset: u64, size: u64) -> Result<()> {
        fs::fallocate(&self.file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, size)
    }
}
