//! Loops over the lanes of a wave, compiled for each vector width and chosen at run time.

use crate::mask::MAX_LANES;

/// One value for each fiber of the widest wave.
pub type Row = [u32; MAX_LANES];

/// The fibers of a narrow wave, which are the first half of a row.
pub const NARROW_LANES: usize = 64;

macro_rules! vectorised {
    ($($function:item)*) => {$(
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx512cd+avx2+fma+f16c+bmi1+bmi2+lzcnt+popcnt",
            "x86_64+avx2+fma+f16c+bmi1+bmi2+lzcnt+popcnt",
        ))]
        $function
    )*};
}

/// The halves of a row that a wave uses.
#[inline(always)]
fn halves(wide: bool) -> usize {
    1 + usize::from(wide)
}

// In all of these, lanes 64 to 127 take part only if `wide`. The inner loops have a fixed length, which leaves no
// scalar remainder.
vectorised! {
    /// Runs `work` with the widest vectors. It and what it calls must be `#[inline(always)]` to gain from them.
    pub fn widest<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    /// Sets each lane of `out` from the same lane of three rows.
    pub fn map(out: &mut Row, a: &Row, b: &Row, c: &Row, wide: bool, f: impl Fn(u32, u32, u32) -> u32) {
        for block in 0..halves(wide) {
            for lane in 0..NARROW_LANES {
                let lane = NARROW_LANES * block + lane;
                out[lane] = f(a[lane], b[lane], c[lane]);
            }
        }
    }

    /// As `map`, with the old value first.
    pub fn merge(out: &mut Row, a: &Row, b: &Row, wide: bool, f: impl Fn(u32, u32, u32) -> u32) {
        for block in 0..halves(wide) {
            for lane in 0..NARROW_LANES {
                let lane = NARROW_LANES * block + lane;
                out[lane] = f(out[lane], a[lane], b[lane]);
            }
        }
    }

    /// Changes each lane in place.
    pub fn update(row: &mut Row, wide: bool, f: impl Fn(u32) -> u32) {
        for block in 0..halves(wide) {
            for lane in 0..NARROW_LANES {
                let lane = NARROW_LANES * block + lane;
                row[lane] = f(row[lane]);
            }
        }
    }

    /// A bit for each lane whose value passes `test`.
    pub fn select(row: &Row, wide: bool, test: impl Fn(u32) -> bool) -> u128 {
        // Masks are built 32 bits at a time, the width of a lane, since wider shifts do not vectorise.
        let mut words = [0u32; 4];
        for (word, values) in words.iter_mut().zip(row.as_chunks::<32>().0).take(2 * halves(wide)) {
            for (lane, &value) in values.iter().enumerate() {
                *word |= u32::from(test(value)) << lane;
            }
        }
        words.iter().rev().fold(0, |lanes, &word| lanes << 32 | u128::from(word))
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

pub fn fill(row: &mut Row, wide: bool, value: u32) {
    update(row, wide, move |_| value);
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
