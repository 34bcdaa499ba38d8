//! GEM objects: ranges of the render node that are mapped for the GPU.

use crate::handles::Handles;
use crate::node::{Node, page_size};
use crate::report::say;
use neep_gpu::memory::MAX_ALLOCATION;
use neep_gpu::{AddressSpace, Allocation, Span};
use parking_lot::Mutex;
use rustix::io::{Errno, Result};
use std::sync::Arc;

/// It lives until it is closed and the last submit that lists it has ended.
pub struct Buffer {
    node: Arc<Node>,
    offset: u64,
    allocation: Allocation,
}

impl Buffer {
    /// Where in the render node a driver maps it.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Where the GPU sees it.
    pub fn address(&self) -> u64 {
        self.allocation.address()
    }

    pub fn size(&self) -> u64 {
        self.allocation.size()
    }

    pub fn span(&self) -> Span<'_> {
        self.allocation.span()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Err(error) = self.node.release(self.offset, self.size()) {
            say(format_args!("cannot free a buffer's memory: {error}"));
        }
    }
}

pub struct Buffers {
    node: Arc<Node>,
    space: AddressSpace,
    open: Mutex<Handles<Arc<Buffer>>>,
}

impl Buffers {
    pub(crate) fn new(node: Arc<Node>, space: AddressSpace) -> Self {
        Buffers { node, space, open: Mutex::default() }
    }

    /// The handle of a new buffer of zeroes, rounded up to whole pages.
    pub fn create(&self, size: u64) -> Result<u32> {
        if size == 0 {
            return Err(Errno::INVAL);
        }
        if size > MAX_ALLOCATION {
            return Err(Errno::NOMEM);
        }
        let size = size.next_multiple_of(page_size());
        let offset = self.node.reserve(size)?;
        let allocation = self.space.map_file(self.node.file(), offset, size).ok_or(Errno::NOMEM)?;
        let buffer = Buffer { node: self.node.clone(), offset, allocation };
        Ok(self.open.lock().insert(Arc::new(buffer)))
    }

    pub fn get(&self, handle: u32) -> Result<Arc<Buffer>> {
        self.open.lock().get(handle).cloned()
    }

    pub fn close(&self, handle: u32) -> Result<()> {
        let closed = self.open.lock().remove(handle);
        closed.map(drop)
    }
}
