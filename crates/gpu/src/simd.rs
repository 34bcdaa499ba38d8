//! Loops over the lanes of a wave, compiled for each vector width and chosen at run time.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use crate::mask::MAX_LANES;

/// One value for each fiber of the widest wave.
pub type Row<T = u32> = [T; MAX_LANES];

/// The fibers of a narrow wave, which are the first half of a row.
pub const NARROW_LANES: usize = 64;

pub static ZEROS: Row = [0; MAX_LANES];

#[derive(Clone)]
#[repr(align(64))]
struct Aligned(Row);

/// A row of 32-bit values on the heap, so that a result can take a register's place without a copy.
#[derive(Clone)]
pub struct Buffer<T = u32>(Box<Aligned>, PhantomData<T>);

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Buffer(Box::new(Aligned(ZEROS)), PhantomData)
    }
}

impl Buffer {
    pub fn filled(bits: u32) -> Self {
        Buffer(Box::new(Aligned([bits; MAX_LANES])), PhantomData)
    }
}

impl<T> Buffer<T> {
    #[inline(always)]
    pub fn swap_bits<U>(&mut self, other: &mut Buffer<U>) {
        std::mem::swap(&mut self.0, &mut other.0);
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = Row<T>;

    #[inline(always)]
    fn deref(&self) -> &Row<T> {
        bytemuck::cast_ref(&self.0.0)
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Row<T> {
        bytemuck::cast_mut(&mut self.0.0)
    }
}

/// The same bits as floats.
#[inline(always)]
pub fn floats(row: &Row) -> &Row<f32> {
    bytemuck::cast_ref(row)
}

/// Whether any of `lanes` lies beyond those of a narrow wave.
#[inline(always)]
pub fn is_wide(lanes: u128) -> bool {
    lanes >> NARROW_LANES != 0
}

/// A `for` over the lanes of a wide or a narrow wave. Its fixed inner length leaves no scalar remainder.
macro_rules! for_lanes {
    ($lane:ident in $wide:expr => $body:block) => {
        for half in 0..1 + usize::from($wide) {
            for lane in 0..$crate::simd::NARROW_LANES {
                let $lane = $crate::simd::NARROW_LANES * half + lane;
                $body
            }
        }
    };
}
pub(crate) use for_lanes;

/// Sets each lane of a row to an expression. In it, each of the named rows stands for its value in that lane, and a
/// name before a semicolon stands for the old value. Keep old bits with a mask and not with `if`, which becomes a
/// masked store, and that is very slow on some processors.
macro_rules! lanewise {
    ($out:expr, $wide:expr, |$($row:ident),*| $value:expr) => {
        $crate::simd::lanewise!($out, $wide, |_old; $($row),*| $value)
    };
    ($out:expr, $wide:expr, |$old:ident; $($row:ident),*| $value:expr) => {{
        $(let $row: &$crate::simd::Row<_> = &$row;)*
        $crate::simd::set($out, $wide, #[inline(always)] move |lane, $old| {
            $(let $row = $row[lane];)*
            $value
        })
    }};
}
pub(crate) use lanewise;

macro_rules! vectorised {
    ($($function:item)*) => {$(
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx512cd+avx2+fma+f16c+bmi1+bmi2+lzcnt+popcnt",
            "x86_64+avx2+fma+f16c+bmi1+bmi2+lzcnt+popcnt",
        ))]
        $function
    )*};
}

pub(crate) use vectorised;

// In all of these, lanes 64 to 127 take part only if `wide`.
vectorised! {
    /// Runs `work` with the widest vectors. It and what it calls must be `#[inline(always)]` to gain from them.
    pub fn widest<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    /// Sets each lane from its number and its old value.
    pub fn set<T: Copy>(out: &mut Row<T>, wide: bool, f: impl Fn(usize, T) -> T) {
        for_lanes!(lane in wide => {
            out[lane] = f(lane, out[lane]);
        });
    }

    /// The bits that any lane has.
    pub fn union(wide: bool, bits: impl Fn(usize) -> u32) -> u32 {
        let mut all = 0;
        for_lanes!(lane in wide => {
            all |= bits(lane);
        });
        all
    }

    /// Sets each lane of `out` from the same lane of three rows.
    pub fn map(out: &mut Row, a: &Row, b: &Row, c: &Row, wide: bool, f: impl Fn(u32, u32, u32) -> u32) {
        for_lanes!(lane in wide => {
            out[lane] = f(a[lane], b[lane], c[lane]);
        });
    }

    /// As `map`, with the old value first.
    pub fn merge(out: &mut Row, a: &Row, b: &Row, wide: bool, f: impl Fn(u32, u32, u32) -> u32) {
        for_lanes!(lane in wide => {
            out[lane] = f(out[lane], a[lane], b[lane]);
        });
    }

    /// Changes each lane in place.
    pub fn update(row: &mut Row, wide: bool, f: impl Fn(u32) -> u32) {
        for_lanes!(lane in wide => {
            row[lane] = f(row[lane]);
        });
    }

    /// A bit for each lane whose number passes `test`.
    pub fn select_by(wide: bool, test: impl Fn(usize) -> bool) -> u128 {
        // Masks are built 32 bits at a time, the width of a lane, since wider shifts do not vectorise.
        let mut words = [0u32; 4];
        for (block, word) in words.iter_mut().enumerate().take(2 << usize::from(wide)) {
            for lane in 0..32 {
                *word |= u32::from(test(32 * block + lane)) << lane;
            }
        }
        let [a, b, c, d] = words;
        u128::from(a) | u128::from(b) << 32 | u128::from(c) << 64 | u128::from(d) << 96
    }

    /// The least and the greatest of some values.
    pub fn extremes(values: &[u32]) -> [u32; 2] {
        let (mut least, mut most) = (u32::MAX, 0);
        for &value in values {
            least = least.min(value);
            most = most.max(value);
        }
        [least, most]
    }

    /// All ones in each of `lanes`, and zero elsewhere.
    pub fn spread(out: &mut Row, lanes: u128) {
        for (block, values) in out.as_chunks_mut::<32>().0.iter_mut().enumerate() {
            let word = (lanes >> (32 * block)) as u32;
            for (lane, value) in values.iter_mut().enumerate() {
                *value = (word >> lane & 1).wrapping_neg();
            }
        }
    }
}

/// A bit for each lane whose value passes `test`.
#[inline(always)]
pub fn select(row: &Row, wide: bool, test: impl Fn(u32) -> bool) -> u128 {
    select_by(
        wide,
        #[inline(always)]
        move |lane| test(row[lane]),
    )
}

/// As `map`, from one row.
#[inline(always)]
pub fn map_one(out: &mut Row, row: &Row, wide: bool, f: impl Fn(u32) -> u32) {
    map(
        out,
        row,
        row,
        row,
        wide,
        #[inline(always)]
        move |value, _, _| f(value),
    );
}

#[inline]
pub fn fill<T: Copy>(row: &mut Row<T>, wide: bool, value: T) {
    set(row, wide, move |_, _| value);
}

/// The value that all of `lanes` have, if they agree. If they do not, the first and the last mostly differ.
#[inline(always)]
pub fn common(row: &Row, lanes: u128) -> Option<u32> {
    let value = row[lowest(lanes)];
    let last = row[(MAX_LANES - 1).saturating_sub(lanes.leading_zeros() as usize)];
    (last == value && all_have(row, lanes, value)).then_some(value)
}

/// Whether each of `lanes` has `value`.
#[inline(never)]
pub fn all_have(row: &Row, lanes: u128, value: u32) -> bool {
    let wide = is_wide(lanes);
    let is_whole_row = lanes.trailing_ones() as usize == NARROW_LANES << usize::from(wide);
    if is_whole_row {
        union(wide, move |lane| row[lane] ^ value) == 0
    } else {
        select(row, wide, move |other| other != value) & lanes == 0
    }
}

/// Compares two descriptors. It is quicker than `==`, which calls the C library.
#[inline(always)]
pub fn are_equal(first: &[u32; 16], second: &[u32; 16]) -> bool {
    first.iter().zip(second).fold(0, |differing, (first, second)| differing | (first ^ second)) == 0
}

/// Calls `visit` for each of `lanes` in order, until one fails.
#[inline(always)]
pub fn try_each<E>(lanes: u128, mut visit: impl FnMut(usize) -> Result<(), E>) -> Result<(), E> {
    // Halves fit in a machine register. The remainder spares `visit` its checks of the index.
    for (first, mut left) in [(0, lanes as u64), (NARROW_LANES, (lanes >> NARROW_LANES) as u64)] {
        while left != 0 {
            visit(first + left.trailing_zeros() as usize % NARROW_LANES)?;
            left &= left - 1;
        }
    }
    Ok(())
}

/// Calls `visit` for each of `lanes` in order.
#[inline(always)]
pub fn each(lanes: u128, mut visit: impl FnMut(usize)) {
    let Ok(()) = try_each::<std::convert::Infallible>(lanes, |lane| {
        visit(lane);
        Ok(())
    });
}

/// The lowest of `lanes`, or lane 0 if there are none.
#[inline]
pub fn lowest(lanes: u128) -> usize {
    lanes.trailing_zeros() as usize % MAX_LANES
}
