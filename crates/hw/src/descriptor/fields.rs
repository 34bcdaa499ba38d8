//! Kinds of field that several descriptors have.

use crate::bits::{Bits, Reserved};

/// The steps of a level of detail in one level.
const LOD_STEPS: f32 = 256.0;

/// A level of detail, as unsigned 4.8 fixed point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lod(pub f32);

impl Bits for Lod {
    fn pack(self) -> u32 {
        ((self.0 * LOD_STEPS) as u32).min(0xfff)
    }

    fn unpack(bits: u32) -> Result<Lod, Reserved> {
        Ok(Lod(bits as f32 / LOD_STEPS))
    }
}

/// A bias of the level of detail, as signed 5.8 fixed point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LodBias(pub f32);

impl Bits for LodBias {
    fn pack(self) -> u32 {
        ((self.0 * LOD_STEPS) as i32).clamp(-0x1000, 0xfff).cast_unsigned()
    }

    fn unpack(bits: u32) -> Result<LodBias, Reserved> {
        const UNUSED_BITS: u32 = 32 - 13;
        Ok(LodBias(((bits << UNUSED_BITS).cast_signed() >> UNUSED_BITS) as f32 / LOD_STEPS))
    }
}

pub fn address_of(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
