//! The driver's heap, and the reserve that stands in when the host has no more memory.
//!
//! Rust aborts when an ordinary allocation fails. So what the heap refuses comes from a reserve, which lets the work in
//! hand finish, and [`super::host_memory`] turns the use of that reserve into an error at the next safe place.
//!
//! While a thread has an arena of [`scratch`] memory, that comes first.

use super::scratch;
use libmimalloc_sys::{mi_malloc, mi_zalloc};
use linked_list_allocator::Heap;
use mimalloc::MiMalloc;
use std::alloc::{GlobalAlloc, Layout};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// It takes only address space until it is used.
pub const RESERVE_BYTES: usize = 64 << 20;
/// No request gets more than one part in this many of what is left, so large ones cannot starve small ones.
const SHARES: usize = 16;

static mut RESERVE_SPACE: MaybeUninit<[u8; RESERVE_BYTES]> = MaybeUninit::uninit();
/// The standard lock never allocates.
static RESERVE: Mutex<Heap> = Mutex::new(Heap::empty());
/// A copy of the reserve's own count, which can be read without the lock.
static RESERVE_USED: AtomicUsize = AtomicUsize::new(0);

/// The fuzzer's sanitiser needs to see all allocations.
#[cfg_attr(not(fuzzing), global_allocator)]
static ALLOCATOR: HeapThenReserve = HeapThenReserve;

struct HeapThenReserve;

/// The bytes that live in the reserve, because the heap had no room for them.
pub fn reserve_used() -> usize {
    RESERVE_USED.load(Relaxed)
}

/// Whether the heap itself could give this many bytes now.
pub fn heap_has_room(bytes: usize) -> bool {
    let Ok(layout) = Layout::array::<u8>(bytes.max(1)) else { return false };
    // SAFETY: the size is not zero.
    let block = NonNull::new(unsafe { MiMalloc.alloc(layout) });
    // SAFETY: it was just allocated with this layout.
    block.map(|block| unsafe { MiMalloc.dealloc(block.as_ptr(), layout) }).is_some()
}

/// Every block of mimalloc's is aligned to a word. Asking for an alignment takes several times as long.
fn is_plain(layout: Layout) -> bool {
    layout.align() <= align_of::<usize>()
}

fn reserve_start() -> *mut u8 {
    (&raw mut RESERVE_SPACE).cast()
}

fn is_in_reserve(block: *mut u8) -> bool {
    block.addr().wrapping_sub(reserve_start().addr()) < RESERVE_BYTES
}

fn lock_reserve() -> MutexGuard<'static, Heap> {
    let mut reserve = RESERVE.lock().unwrap_or_else(PoisonError::into_inner);
    if reserve.size() == 0 {
        // SAFETY: this happens once, and nothing else uses the space.
        unsafe { reserve.init(reserve_start(), RESERVE_BYTES) };
    }
    reserve
}

#[cold]
fn take_from_reserve(layout: Layout) -> Option<NonNull<u8>> {
    let mut reserve = lock_reserve();
    if layout.size() > reserve.free() / SHARES {
        return None;
    }
    let block = reserve.allocate_first_fit(layout).ok();
    RESERVE_USED.store(reserve.used(), Relaxed);
    block
}

/// # Safety
///
/// The block must have come from [`take_from_reserve`] with this layout.
#[cold]
unsafe fn return_to_reserve(block: *mut u8, layout: Layout) {
    let mut reserve = lock_reserve();
    // SAFETY: the caller's promise.
    unsafe { reserve.deallocate(NonNull::new_unchecked(block), layout) };
    RESERVE_USED.store(reserve.used(), Relaxed);
}

/// # Safety
///
/// The size must not be zero.
#[inline(never)]
unsafe fn take_from_heap(layout: Layout) -> *mut u8 {
    // SAFETY: the caller's promise, and `mi_malloc` aligns enough for what it is given.
    let block = unsafe { if is_plain(layout) { mi_malloc(layout.size()).cast() } else { MiMalloc.alloc(layout) } };
    NonNull::new(block).or_else(|| take_from_reserve(layout)).map_or(ptr::null_mut(), NonNull::as_ptr)
}

// SAFETY: all sources give blocks of the layout asked for, and a block's address tells which one it goes back to.
unsafe impl GlobalAlloc for HeapThenReserve {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller promises a size above zero.
        scratch::allocate(layout).map_or_else(|| unsafe { take_from_heap(layout) }, NonNull::as_ptr)
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the new block is as long as the layout says.
        let zero = |block: &NonNull<u8>| unsafe { block.write_bytes(0, layout.size()) };
        if let Some(block) = scratch::allocate(layout).inspect(zero) {
            return block.as_ptr();
        }
        // SAFETY: as in `take_from_heap`.
        let block = NonNull::new(unsafe {
            if is_plain(layout) { mi_zalloc(layout.size()).cast() } else { MiMalloc.alloc_zeroed(layout) }
        });
        block.or_else(|| take_from_reserve(layout).inspect(zero)).map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block goes back to where it came from.
        unsafe {
            if scratch::holds(block) {
                scratch::free(block, layout.size())
            } else if is_in_reserve(block) {
                return_to_reserve(block, layout)
            } else {
                MiMalloc.dealloc(block, layout)
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        if scratch::holds(block) {
            if scratch::can_resize(layout.size(), new_size) {
                return block;
            }
        } else if !is_in_reserve(block) {
            // SAFETY: the block is mimalloc's, and stays valid if this fails.
            let resized = unsafe { MiMalloc.realloc(block, layout, new_size) };
            if !resized.is_null() {
                return resized;
            }
        }
        // SAFETY: the caller promises a size that is valid with this alignment, and the two blocks are distinct.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size().min(new_size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
