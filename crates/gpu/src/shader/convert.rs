//! Conversions between types, as filters that change a value, or a row in place.

use neep_isa::{Rounding, Type};

use crate::float;
use crate::simd::{self, Row};

pub type Filter = &'static Change;

pub struct Change {
    pub lane: fn(u32) -> u32,
    row: fn(&mut Row, bool),
}

impl Change {
    /// Changes each lane of a row.
    pub fn apply(&self, row: &mut Row, wide: bool) {
        (self.row)(row, wide)
    }
}

macro_rules! filter {
    (|$value:ident| $result:expr) => {{
        #[inline(always)]
        fn lane($value: u32) -> u32 {
            $result
        }
        const FILTER: Filter = &Change { lane, row: |row, wide| simd::update(row, wide, lane) };
        FILTER
    }};
}

/// A filter for each rounding, which is then a constant in its loop.
macro_rules! rounding_filter {
    ($chosen:expr, |$value:ident, $rounding:ident| $result:expr) => {
        rounding_filter!($chosen, $value, $rounding, $result, Zero Even Up Down)
    };
    ($chosen:expr, $value:ident, $rounding:ident, $result:expr, $($mode:ident)*) => {
        match $chosen {
            $(Rounding::$mode => filter!(|$value| {
                let $rounding = Rounding::$mode;
                $result
            }),)*
        }
    };
}

pub const ZERO_EXTEND: Filter = filter!(|value| value & 0xffff);
pub const SIGN_EXTEND: Filter = filter!(|value| value as i16 as u32);
pub const WIDEN: Filter = filter!(|value| float::widen(value));
pub const HALF_INPUT: Filter = filter!(|value| float::half_input(value));
pub const HALF_OUTPUT: Filter = filter!(|value| float::half_output(value));
pub const NARROW_TEXEL: Filter = filter!(|value| float::narrow(value, Rounding::Even));
pub const SATURATE: Filter = filter!(|value| float::saturate(value));

/// f32 to f16.
pub fn narrow(rounding: Rounding) -> Filter {
    rounding_filter!(rounding, |value, rounding| float::narrow(value, rounding))
}

/// From a zero-extended register of this type to the 32-bit type of its kind.
pub fn extend(ty: Type) -> Option<Filter> {
    match ty {
        Type::F16 => Some(WIDEN),
        Type::S16 => Some(SIGN_EXTEND),
        Type::U8 => Some(filter!(|value| value as i8 as u32)),
        _ => None,
    }
}

/// What `cov` does, in order. Bits above the result's width are left undefined.
pub fn conversion(from: Type, to: Type, rounding: Rounding) -> [Option<Filter>; 3] {
    if from == to {
        return [None; 3];
    }
    // An integer that an f32 cannot hold is far beyond the range of an f16, so rounding twice does no harm.
    let change = match (from.is_float(), to) {
        (true, Type::U32) => Some(filter!(|value| float::to_unsigned(value, u32::MAX))),
        (true, Type::U16) => Some(filter!(|value| float::to_unsigned(value, u16::MAX.into()))),
        (true, Type::S32) => Some(filter!(|value| float::to_signed(value, i32::MAX as u32))),
        (true, Type::S16) => Some(filter!(|value| float::to_signed(value, i16::MAX as u32))),
        (false, Type::F16 | Type::F32) if from.is_signed() => {
            Some(rounding_filter!(rounding, |value, rounding| float::from_integer((value as i32).into(), rounding)))
        }
        (false, Type::F16 | Type::F32) => {
            Some(rounding_filter!(rounding, |value, rounding| float::from_integer(value.into(), rounding)))
        }
        (false, Type::U8) => Some(filter!(|value| value & 0xff)),
        _ => None,
    };
    [extend(from), change, (to == Type::F16).then(|| narrow(rounding))]
}
