//! GPU memory: a 64-bit address space of allocations that the host can map.
//!
//! Shaders on several threads, and the application through its mappings, may touch the same bytes at once. So no Rust
//! reference to the bytes is ever made: single values go through relaxed atomics, and bulk copies through raw
//! pointers. A race then gives stale values, as it does on the GPU.

mod span;

pub use span::{Scalar, Span};

use std::alloc::{self, Layout};
use std::collections::VecDeque;
use std::fs::File;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use memmap2::{MmapOptions, MmapRaw};

use crate::Fault;
use crate::touches::Touches;

/// The alignment of every allocation's host pointer.
pub const HOST_ALIGNMENT: usize = 64;

/// Each allocation starts its own 4 GiB window, so that an address finds it with a shift.
const WINDOW_BITS: u32 = 32;
/// Descriptors hold 49-bit addresses.
const WINDOWS: usize = 1 << (49 - WINDOW_BITS);
/// An allocation starts this far into its window, so that those over 1 MiB cross a 4 GiB boundary and code that
/// drops the carry of a 64-bit address faults.
const START: u64 = (1 << WINDOW_BITS) - (1 << 20);
/// The largest allocation, in bytes.
pub const MAX_ALLOCATION: u64 = 1 << WINDOW_BITS;

/// A freed window is used again only when more than this many are free, so that a use after free faults.
const QUARANTINED_WINDOWS: usize = 64;

/// The host memory of an allocation.
struct Block {
    start: *mut u8,
    size: usize,
    owner: Owner,
}

/// What keeps a block's bytes alive.
enum Owner {
    Heap { base: NonNull<u8>, layout: Layout },
    File { _mapping: MmapRaw },
}

// SAFETY: a block owns its bytes, which are only reached as the module's comment says.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    fn zeroed(size: usize) -> Option<Block> {
        // Aligning by hand keeps to `calloc`, which leaves the pages of a large block untouched.
        let layout = Layout::from_size_align(size + HOST_ALIGNMENT, 8).ok()?;
        // SAFETY: the layout's size is not zero.
        let base = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        let start = base.as_ptr().map_addr(|address| address.next_multiple_of(HOST_ALIGNMENT));
        Some(Block { start, size, owner: Owner::Heap { base, layout } })
    }

    fn of_file(file: &File, offset: u64, size: usize) -> Option<Block> {
        let mapping = MmapOptions::new().offset(offset).len(size).map_raw(file).ok()?;
        Some(Block { start: mapping.as_mut_ptr(), size, owner: Owner::File { _mapping: mapping } })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Owner::Heap { base, layout } = self.owner {
            // SAFETY: `zeroed` allocated it with this layout, and no span outlives its block.
            unsafe { alloc::dealloc(base.as_ptr(), layout) }
        }
    }
}

#[derive(Default)]
struct Windows {
    view: Memory,
    /// The longest freed comes first.
    free: VecDeque<usize>,
}

impl Windows {
    /// Puts a block in a window, if there is one left, and gives the window.
    fn map(&mut self, block: Arc<Block>) -> Option<usize> {
        let window =
            if self.free.len() > QUARANTINED_WINDOWS { self.free.pop_front()? } else { self.view.blocks.len() };
        // Starting near the end of its window, an allocation may reach nearly through the next.
        if window + 2 >= WINDOWS {
            return None;
        }
        // Views that exist keep the table as it was. Only the first change after a view is taken copies it.
        let blocks = Arc::make_mut(&mut self.view.blocks);
        if window == blocks.len() {
            blocks.push(None);
        }
        debug_assert!(blocks[window].is_none());
        blocks[window] = Some(block);
        Some(window)
    }

    fn unmap(&mut self, window: usize) {
        Arc::make_mut(&mut self.view.blocks)[window] = None;
        self.free.push_back(window);
    }
}

/// The GPU's address space. Clones share it.
#[derive(Clone, Default)]
pub struct AddressSpace(Arc<Mutex<Windows>>);

impl AddressSpace {
    pub fn new() -> Self {
        Self::default()
    }

    /// Zeroed memory at an address that is a multiple of 4096; `None` when the host or the address space has none.
    pub fn allocate(&self, size: u64) -> Option<Allocation> {
        self.place(Block::zeroed(block_size(size)?)?)
    }

    /// Like [`allocate`](Self::allocate), but the bytes are a range of a file, and are shared with its other mappings.
    /// The range must start on a page, and stay within the file.
    pub fn map_file(&self, file: &File, offset: u64, size: u64) -> Option<Allocation> {
        self.place(Block::of_file(file, offset, block_size(size)?)?)
    }

    fn place(&self, block: Block) -> Option<Allocation> {
        let block = Arc::new(block);
        let window = self.lock().map(block.clone())?;
        Some(Allocation { space: self.clone(), block, window })
    }

    /// The allocations that exist now. They stay alive for as long as the view does.
    pub fn view(&self) -> Memory {
        self.lock().view.clone()
    }

    fn lock(&self) -> MutexGuard<'_, Windows> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn block_size(size: u64) -> Option<usize> {
    usize::try_from(size).ok().filter(|_| size <= MAX_ALLOCATION)
}

/// A range of GPU memory, unmapped when dropped.
pub struct Allocation {
    space: AddressSpace,
    block: Arc<Block>,
    window: usize,
}

impl Allocation {
    pub fn address(&self) -> u64 {
        START + ((self.window as u64) << WINDOW_BITS)
    }

    pub fn size(&self) -> u64 {
        self.block.size as u64
    }

    /// The mapping that an application gets.
    pub fn host_pointer(&self) -> *mut u8 {
        self.block.start
    }

    pub fn span(&self) -> Span<'_> {
        Span { start: self.block.start, len: self.block.size, block: PhantomData }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.space.lock().unmap(self.window);
    }
}

/// What work on the GPU sees of the address space. Lookups take no lock.
#[derive(Clone, Default)]
pub struct Memory {
    blocks: Arc<Vec<Option<Arc<Block>>>>,
    touches: Option<Arc<Touches>>,
}

impl Memory {
    /// The same memory, with a record in which its users note what they reach.
    pub(crate) fn recording(&self) -> Memory {
        Memory { blocks: self.blocks.clone(), touches: Some(Arc::default()) }
    }

    #[inline]
    pub(crate) fn touches(&self) -> Option<&Touches> {
        self.touches.as_deref()
    }

    /// The bytes from `address` to the end of its allocation.
    #[inline]
    pub fn span_from(&self, address: u64) -> Result<Span<'_>, Fault> {
        let relative = address.wrapping_sub(START);
        let block = self.blocks.get((relative >> WINDOW_BITS) as usize).and_then(Option::as_ref);
        let offset = relative as u32 as usize;
        match block {
            Some(block) if offset <= block.size => {
                Ok(Span { start: block.start.wrapping_add(offset), len: block.size - offset, block: PhantomData })
            }
            _ => Err(unmapped(address)),
        }
    }

    /// The address and the bytes of the allocation that holds `address`.
    pub(crate) fn allocation_at(&self, address: u64) -> Result<(u64, Span<'_>), Fault> {
        let offset = address.wrapping_sub(START) as u32;
        let start = address.saturating_sub(offset.into());
        Ok((start, self.span_from(start)?))
    }

    /// `len` bytes, which must lie in one allocation.
    #[inline]
    pub fn span(&self, address: u64, len: u64) -> Result<Span<'_>, Fault> {
        self.span_from(address)?.slice(0, len as usize).map_err(|_| outside(address, len))
    }

    #[inline]
    pub fn load<T: Scalar>(&self, address: u64) -> Result<T, Fault> {
        self.span(address, size_of::<T>() as u64)?.load(0)
    }

    #[inline]
    pub fn store<T: Scalar>(&self, address: u64, value: T) -> Result<(), Fault> {
        self.span(address, size_of::<T>() as u64)?.store(0, value)
    }

    /// Consecutive dwords, such as a descriptor.
    #[inline(always)]
    pub fn load_dwords<const N: usize>(&self, address: u64) -> Result<[u32; N], Fault> {
        let cells = self.span(address, 4 * N as u64)?.cells::<u32>()?;
        // SAFETY: there are `N` cells, which are live and aligned, and any bits are valid for them.
        Ok(unsafe { cells.as_ptr().cast::<[u32; N]>().read() })
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.span(address, bytes.len() as u64)?.read(0, bytes)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.span(address, bytes.len() as u64)?.write(0, bytes)
    }

    /// The ranges may overlap.
    pub fn copy(&self, to: u64, from: u64, len: u64) -> Result<(), Fault> {
        let to = self.span(to, len)?;
        let from = self.span(from, len)?;
        // SAFETY: both spans are live and `len` bytes long.
        unsafe { ptr::copy(from.start, to.start, to.len) };
        Ok(())
    }
}

#[cold]
fn unmapped(address: u64) -> Fault {
    Fault::new("memory", format!("an access at {address:#x} is outside GPU memory"))
}

#[cold]
fn outside(address: u64, len: u64) -> Fault {
    Fault::new("memory", format!("access of {len} bytes at {address:#x} is outside GPU memory"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accesses_stay_inside_live_allocations() {
        let space = AddressSpace::new();
        let allocation = space.allocate(3 << 20).unwrap();
        let (address, last) = (allocation.address(), allocation.address() + (3 << 20) - 4);
        let memory = space.view();
        memory.store(last, 7u32).unwrap();
        assert_eq!(allocation.span().load::<u32>((3 << 20) - 4), Ok(7));
        for bad in [0, address - 4, address + 1, last + 4] {
            assert_eq!(memory.load::<u32>(bad).unwrap_err().rule(), "memory");
        }
        drop(allocation);
        assert_eq!(memory.load::<u32>(last), Ok(7));
        assert!(space.view().load::<u32>(last).is_err());
    }
}
