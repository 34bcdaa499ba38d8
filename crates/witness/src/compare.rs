//! Says how two outputs differ.

use crate::vulkan::Output;

/// The results from here on are floats, in written cases.
const FIRST_FLOAT: usize = 4096;
/// Relative above 1, and absolute below it.
const FLOAT_ERROR: f32 = 1e-3;

#[derive(Clone, Copy)]
pub enum Tolerance {
    Exact,
    /// Float results may differ by a thousandth, and colours by `steps` in 255, or by more in `strays` pixels in 100.
    Near {
        steps: u8,
        strays: usize,
    },
}

/// Tells of the first dword that disagrees, if more than `allowed` do.
fn first_difference(
    name: &str,
    [got, expected]: [&[u32]; 2],
    allowed: usize,
    agree: impl Fn(usize, u32, u32) -> bool,
) -> Option<String> {
    let wrong: Vec<_> =
        (0..got.len()).filter(|&at| got[at] != expected[at] && !agree(at, got[at], expected[at])).collect();
    if wrong.len() <= allowed {
        return None;
    }
    let at = wrong[0];
    let more = wrong.len() - 1;
    Some(format!("{name}[{at}] is {:#x}, not {:#x}, and {more} more differ", got[at], expected[at]))
}

pub fn difference(got: &Output, expected: &Output, tolerance: Tolerance) -> Option<String> {
    let (floats_from, steps, strays) = match tolerance {
        Tolerance::Exact => (usize::MAX, 0, 0),
        Tolerance::Near { steps, strays } => (FIRST_FLOAT, steps, strays),
    };
    let floats = |at: usize, got: u32, expected: u32| {
        let got = f32::from_bits(got);
        let expected = f32::from_bits(expected);
        at >= floats_from && (got - expected).abs() <= FLOAT_ERROR * expected.abs().max(1.0)
    };
    let colors = |_, got: u32, expected: u32| {
        got.to_le_bytes().into_iter().zip(expected.to_le_bytes()).all(|(got, expected)| got.abs_diff(expected) <= steps)
    };
    first_difference("results", [&got.results, &expected.results], 0, floats)
        .or_else(|| first_difference("counts", [&got.counts, &expected.counts], 0, |_, _, _| false))
        .or_else(|| first_difference("picture", [&got.picture, &expected.picture], 0, colors))
        .or_else(|| {
            first_difference("target", [&got.target, &expected.target], got.target.len() * strays / 100, colors)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_floats_and_colours_have_a_tolerance() {
        let one = 1f32.to_bits();
        let expected =
            Output { results: vec![one; 8192], counts: vec![0; 100], picture: vec![0; 100], target: vec![0; 100] };
        let differs = |tolerance, change: fn(&mut Output)| {
            let mut got = expected.clone();
            change(&mut got);
            difference(&got, &expected, tolerance).is_some()
        };
        let near = Tolerance::Near { steps: 2, strays: 1 };
        assert!(!differs(near, |got| {
            got.results[5000] = 1.0005f32.to_bits();
            got.picture[0] = 0x0102;
            got.target[3] = 99;
        }));
        assert!(differs(Tolerance::Exact, |got| got.results[5000] += 1));
        assert!(differs(Tolerance::Exact, |got| got.target[0] += 1));
        assert!(differs(near, |got| got.results[5] += 1));
        assert!(differs(near, |got| got.results[5000] = f32::NAN.to_bits()));
        assert!(differs(near, |got| got.counts[0] = 1));
        assert!(differs(near, |got| got.picture[0] = 0x300));
        assert!(differs(near, |got| got.target[..2].fill(3)));
    }
}
