//! What the last few instructions show of a float: its range, and whether it is a whole number.
//!
//! Few rules ask, so nothing is stored, and each question looks back a bounded way. The answers leave NaNs aside.

use super::Builder;
use crate::ir::function::{Inst, Value};
use crate::ir::op::{Number, Op, Width};
use half::f16;

/// How many instructions back a question looks.
const DEPTH: u32 = 4;
/// The hardware's sine and cosine are not exact, even at their peaks.
const SINUSOID_PEAK: f32 = 1.001;

/// Both bounds are included.
#[derive(Clone, Copy)]
pub struct FloatRange {
    pub low: f32,
    pub high: f32,
}

impl FloatRange {
    const ANY: Self = Self::new(f32::NEG_INFINITY, f32::INFINITY);
    const NON_NEGATIVE: Self = Self::new(0.0, f32::INFINITY);
    pub const UNIT: Self = Self::new(0.0, 1.0);

    pub const fn new(low: f32, high: f32) -> Self {
        Self { low, high }
    }

    pub fn is_within(self, outer: Self) -> bool {
        outer.low <= self.low && self.high <= outer.high
    }

    fn is_any(self) -> bool {
        Self::ANY.is_within(self)
    }

    /// For a function that never falls.
    fn map(self, rising: impl Fn(f32) -> f32) -> Self {
        Self::new(rising(self.low), rising(self.high))
    }

    /// For a function that falls with neither operand.
    fn zip(self, other: Self, rising: impl Fn(f32, f32) -> f32) -> Self {
        Self::new(rising(self.low, other.low), rising(self.high, other.high))
    }

    fn magnitude(self) -> Self {
        Self::new(self.low.max(-self.high).max(0.0), self.high.max(-self.low))
    }

    fn times(self, other: Self) -> Self {
        let product = |x: f32, y: f32| if x == 0.0 || y == 0.0 { 0.0 } else { x * y };
        let at_low = other.map(|y| product(self.low, y));
        let at_high = other.map(|y| product(self.high, y));
        let corners = [at_low.low, at_low.high, at_high.low, at_high.high].into_iter();
        Self::new(corners.clone().fold(f32::INFINITY, f32::min), corners.fold(f32::NEG_INFINITY, f32::max))
    }
}

impl Builder {
    pub fn float_range(&self, value: Value) -> FloatRange {
        self.range_within(value, DEPTH)
    }

    fn range_within(&self, value: Value, depth: u32) -> FloatRange {
        let inst = &self.function[value];
        let range = match self.as_float(value) {
            Some(number) => FloatRange::new(number, number),
            None => self.range_of_operation(inst, depth),
        };
        if range.low.is_nan() || range.high.is_nan() {
            return FloatRange::ANY;
        }
        // The bounds round, and flush, as the results do.
        match inst.width {
            Width::Full => range.map(|bound| if bound.is_subnormal() { 0.0 } else { bound }),
            Width::Half => {
                let rounded = range.map(|bound| f16::from_f32(bound).to_f32());
                rounded.map(|bound| if bound.abs() < f16::MIN_POSITIVE.to_f32() { 0.0 } else { bound })
            }
        }
    }

    fn range_of_operation(&self, inst: &Inst, depth: u32) -> FloatRange {
        let arg =
            |index: usize| if depth == 0 { FloatRange::ANY } else { self.range_within(inst.arg(index), depth - 1) };
        let with_second = |combine: fn(FloatRange, FloatRange) -> FloatRange| match arg(0) {
            first if first.is_any() => first,
            first => combine(first, arg(1)),
        };
        match inst.op {
            Op::FAdd if self.is_fraction(inst) => FloatRange::UNIT,
            Op::FAdd => with_second(|x, y| x.zip(y, |x, y| x + y)),
            Op::FMul if inst.arg(0) == inst.arg(1) => arg(0).magnitude().map(|size| size * size),
            Op::FMul => with_second(FloatRange::times),
            Op::FMin => arg(0).zip(arg(1), f32::min),
            Op::FMax => arg(0).zip(arg(1), f32::max),
            Op::FNeg => arg(0).times(FloatRange::new(-1.0, -1.0)),
            Op::FAbs => arg(0).magnitude(),
            Op::FSat => FloatRange::UNIT,
            Op::FFloor | Op::FCeil | Op::FTrunc | Op::FRoundEven => {
                let unrounded = arg(0);
                FloatRange::new(unrounded.low.floor(), unrounded.high.ceil())
            }
            Op::FSign => FloatRange::new(-1.0, 1.0),
            Op::Sin | Op::Cos => FloatRange::new(-SINUSOID_PEAK, SINUSOID_PEAK),
            Op::Exp2 => FloatRange::NON_NEGATIVE,
            Op::Sqrt | Op::Rsq if arg(0).low >= 0.0 => FloatRange::NON_NEGATIVE,
            Op::Select => {
                let [first, second] = [arg(1), arg(2)];
                FloatRange::new(first.low.min(second.low), first.high.max(second.high))
            }
            Op::Convert { from: from @ (Number::Signed | Number::Unsigned), to: Number::Float, .. } => {
                let integer = &self.function[inst.arg(0)];
                let is_unsigned = from == Number::Unsigned || integer.is_non_negative();
                if is_unsigned { FloatRange::new(0.0, integer.bits as f32) } else { FloatRange::ANY }
            }
            _ => FloatRange::ANY,
        }
    }

    /// Whether a sum is a − ⌊a⌋.
    fn is_fraction(&self, sum: &Inst) -> bool {
        let negation = &self.function[sum.arg(0)];
        let floor = &self.function[negation.arg(0)];
        matches!((negation.op, floor.op), (Op::FNeg, Op::FFloor)) && floor.arg(0) == sum.arg(1)
    }

    pub(super) fn is_whole_number(&self, value: Value) -> bool {
        self.is_whole_within(value, DEPTH)
    }

    fn is_whole_within(&self, value: Value, depth: u32) -> bool {
        let inst = &self.function[value];
        let arg = |index: usize| depth > 0 && self.is_whole_within(inst.arg(index), depth - 1);
        match inst.op {
            Op::Const => self.as_float(value).is_some_and(|number| number.fract() == 0.0),
            Op::FFloor | Op::FCeil | Op::FTrunc | Op::FRoundEven | Op::FSign => true,
            op if op.is_float_of_integer() => true,
            // A whole number that needs rounding is so large that its neighbours are whole too.
            Op::FAdd | Op::FMul | Op::FMin | Op::FMax => arg(1) && arg(0),
            Op::FNeg | Op::FAbs | Op::FSat => arg(0),
            Op::Select => arg(1) && arg(2),
            _ => false,
        }
    }
}
