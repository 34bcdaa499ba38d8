//! Scratch memory, for work that frees all that it allocates.
//!
//! A compile makes hundreds of small blocks. The heap spreads those over a page for each size, and walks lists whose
//! links have long left the processor's cache. An *arena* hands out the block that was freed last, or else the next
//! bytes, and starts from its beginning for each piece of work.
//!
//! A block may outlive the work, as a panic's message does. The arena then gives up all that it has handed out.

use std::alloc::Layout;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Further threads use the heap.
const ARENAS: usize = 32;
const ARENA_BYTES: usize = 1 << 20;
/// Every size of block is a multiple of this, and so is every block's address.
const SMALLEST_BLOCK: usize = 32;
/// Larger blocks come from the heap, which can give their memory to other sizes again.
const LARGEST_BLOCK: usize = 64 << 10;
const SIZES: usize = Size::of(LARGEST_BLOCK).index + 1;

/// It takes only address space until it is used.
#[repr(C, align(64))]
struct Space(MaybeUninit<[[u8; ARENA_BYTES]; ARENAS]>);

static mut SPACE: Space = Space(MaybeUninit::uninit());
/// For each arena that no thread has, the bytes at its start that it has given up. The standard lock never allocates.
static IDLE: Mutex<[Option<usize>; ARENAS]> = Mutex::new([Some(0); ARENAS]);

thread_local! {
    static ARENA: Arena = const { Arena::new() };
}

/// Runs `work` with its small blocks in an arena, and gives a copy of its result on the heap.
pub fn with_scratch<T: Clone>(work: impl FnOnce() -> T) -> T {
    let Some(lease) = Lease::take() else { return work() };
    let result = work();
    lease.stop_allocating();
    // The original is dropped before the lease is.
    result.clone()
}

/// A block from this thread's arena, if it has one with room.
#[inline]
pub(super) fn allocate(layout: Layout) -> Option<NonNull<u8>> {
    if layout.size() > LARGEST_BLOCK || layout.align() > SMALLEST_BLOCK {
        return None;
    }
    ARENA.with(|arena| arena.allocate(Size::of(layout.size())))
}

/// Whether a block has come from [`allocate`].
#[inline]
pub(super) fn holds(block: *mut u8) -> bool {
    offset_of(block) < size_of::<Space>()
}

/// Whether a block from [`allocate`] can serve for another size as it is.
#[inline]
pub(super) fn can_resize(old_bytes: usize, new_bytes: usize) -> bool {
    Size::of(old_bytes).index == Size::of(new_bytes).index
}

/// # Safety
///
/// The block must have come from [`allocate`] for this size, and must not be used again.
#[inline]
pub(super) unsafe fn free(block: *mut u8, bytes: usize) {
    // SAFETY: the caller's promise.
    ARENA.with(|arena| unsafe { arena.free(block, Size::of(bytes)) });
}

fn space_start() -> *mut u8 {
    (&raw mut SPACE).cast()
}

fn offset_of(block: *mut u8) -> usize {
    block.addr().wrapping_sub(space_start().addr())
}

fn lock_idle() -> MutexGuard<'static, [Option<usize>; ARENAS]> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A size of block: a power of two, or one and a half times one.
#[derive(Clone, Copy)]
struct Size {
    index: usize,
    bytes: usize,
}

impl Size {
    /// The smallest that holds so many bytes, of which there is at least one.
    const fn of(bytes: usize) -> Self {
        let last_byte = (bytes - 1) | (SMALLEST_BLOCK - 1);
        let step_log2 = last_byte.ilog2() as usize - 1;
        let steps = (last_byte >> step_log2) + 1;
        Self { index: 2 * step_log2 + steps, bytes: steps << step_log2 }
    }
}

/// What a thread knows of the arena that it has. Places are offsets into [`SPACE`].
struct Arena {
    is_allocating: Cell<bool>,
    /// The blocks of this piece of work lie from `start` to `next`. Without an arena the two are equal.
    start: Cell<usize>,
    next: Cell<usize>,
    end: Cell<usize>,
    live_blocks: Cell<usize>,
    /// For each size, the block that was freed last. Each free block starts with the address of the one before it.
    freed: [Cell<*mut u8>; SIZES],
}

impl Arena {
    const fn new() -> Self {
        Self {
            is_allocating: Cell::new(false),
            start: Cell::new(0),
            next: Cell::new(0),
            end: Cell::new(0),
            live_blocks: Cell::new(0),
            freed: [const { Cell::new(ptr::null_mut()) }; SIZES],
        }
    }

    fn is_open(&self) -> bool {
        self.end.get() != 0
    }

    fn open(&self, room: Range<usize>) {
        self.freed.iter().for_each(|list| list.set(ptr::null_mut()));
        self.start.set(room.start);
        self.next.set(room.start);
        self.end.set(room.end);
        self.is_allocating.set(true);
    }

    /// Gives the place from which the arena may be used again.
    fn close(&self) -> usize {
        self.is_allocating.set(false);
        self.end.take();
        let (start, next) = (self.start.take(), self.next.take());
        if self.live_blocks.take() == 0 { start } else { next }
    }

    #[inline]
    fn allocate(&self, size: Size) -> Option<NonNull<u8>> {
        if !self.is_allocating.get() {
            return None;
        }
        let block = self.reuse(size).or_else(|| self.extend(size))?;
        self.live_blocks.update(|count| count + 1);
        Some(block)
    }

    #[inline]
    fn reuse(&self, size: Size) -> Option<NonNull<u8>> {
        let list = &self.freed[size.index];
        let block = NonNull::new(list.get())?;
        // SAFETY: `free` has written an address there, and nothing has had the block since.
        list.set(unsafe { block.cast::<*mut u8>().read() });
        Some(block)
    }

    #[inline]
    fn extend(&self, size: Size) -> Option<NonNull<u8>> {
        let offset = self.next.get();
        if offset + size.bytes > self.end.get() {
            return None;
        }
        self.next.set(offset + size.bytes);
        NonNull::new(space_start().wrapping_add(offset))
    }

    /// # Safety
    ///
    /// As for [`free`].
    #[inline]
    unsafe fn free(&self, block: *mut u8, size: Size) {
        // Any other block has outlived its work or left its thread, and its arena gives it up.
        if !(self.start.get()..self.next.get()).contains(&offset_of(block)) {
            return;
        }
        let earlier = self.freed[size.index].replace(block);
        // SAFETY: the block is no longer used, and is large and aligned enough for an address.
        unsafe { block.cast::<*mut u8>().write(earlier) };
        self.live_blocks.update(|count| count - 1);
    }
}

/// This thread's hold on the arena with this index.
struct Lease(usize);

impl Lease {
    /// Takes the lowest idle arena, which is the likeliest to be in a cache. Work within work gets none of its own.
    fn take() -> Option<Self> {
        if ARENA.with(Arena::is_open) {
            return None;
        }
        let (index, given_up) = lock_idle().iter_mut().enumerate().find_map(|(index, it)| Some((index, it.take()?)))?;
        let start = index * ARENA_BYTES;
        ARENA.with(|arena| arena.open(start + given_up..start + ARENA_BYTES));
        Some(Self(index))
    }

    fn stop_allocating(&self) {
        ARENA.with(|arena| arena.is_allocating.set(false));
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let given_up = ARENA.with(Arena::close) - self.0 * ARENA_BYTES;
        // One that has lost most of its room stays taken, so that later work gets a better one.
        lock_idle()[self.0] = (given_up <= ARENA_BYTES / 2).then_some(given_up);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::hint::black_box;
    use std::panic::{catch_unwind, resume_unwind};

    fn is_scratch<T>(items: &[T]) -> bool {
        holds(items.as_ptr().cast_mut().cast())
    }

    fn overwrite_scratch() {
        with_scratch(|| drop(black_box(vec![vec![0xffu8; 100]; 1000])));
    }

    #[test]
    fn each_size_is_aligned_large_enough_and_has_its_own_index() {
        let mut previous = Size::of(1);
        for bytes in 1..=LARGEST_BLOCK {
            let size = Size::of(bytes);
            assert!(size.bytes >= bytes && size.bytes.is_multiple_of(SMALLEST_BLOCK) && size.index < SIZES, "{bytes}");
            assert_eq!(size.index.cmp(&previous.index), size.bytes.cmp(&previous.bytes), "{bytes}");
            previous = size;
        }
    }

    #[test]
    fn the_work_uses_the_arena_and_its_result_does_not() {
        let (was_scratch, result) = with_scratch(|| {
            let items = vec![7u8; 100];
            (is_scratch(&items), items)
        });
        assert!(was_scratch && !is_scratch(&result));
        overwrite_scratch();
        assert_eq!(result, [7; 100]);
    }

    #[test]
    fn a_block_that_outlives_its_work_keeps_its_contents() {
        let mut kept = Vec::new();
        with_scratch(|| kept.extend([7u8; 100]));
        assert!(is_scratch(&kept));
        overwrite_scratch();
        with_scratch(|| kept.extend([7; 100]));
        overwrite_scratch();
        assert_eq!(kept, [7; 200]);
    }

    #[test]
    fn a_panic_keeps_its_message_and_closes_the_arena() {
        let panic = catch_unwind(|| with_scratch::<()>(|| resume_unwind(Box::new(7.to_string())))).unwrap_err();
        assert!(!ARENA.with(Arena::is_open));
        overwrite_scratch();
        assert_eq!(panic.downcast_ref::<String>().unwrap(), "7");
    }

    #[test]
    fn blocks_grow_within_the_arena_and_then_on_the_heap() {
        let grow_lists = || {
            let mut lists = vec![Vec::new(); 64];
            for item in 0..64 * 20_000u32 {
                lists[item as usize % 64].push(item);
            }
            lists.into_iter().zip(0..).all(|(list, first)| list.into_iter().eq((first..64 * 20_000).step_by(64)))
        };
        assert!(with_scratch(|| grow_lists() && with_scratch(grow_lists)));
    }
}
