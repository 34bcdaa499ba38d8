//! The descriptor of a uniform buffer (`A6XX_UBO`).

use super::fields::address_of;
use crate::bits::{Bits, bitfields};

bitfields! {
    struct SizeWord { address_high: u32 = 0..=16, vec4s: u32 = 17..=31 }
}

/// A uniform buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UboDescriptor {
    pub address: u64,
    /// The size in vec4, below 2^15.
    pub vec4s: u32,
}

impl UboDescriptor {
    /// The buffer that covers `bytes` bytes at `address`, or as many of them as the size field can.
    pub fn new(address: u64, bytes: u64) -> UboDescriptor {
        UboDescriptor { address, vec4s: bytes.div_ceil(16).min(0x7fff) as u32 }
    }

    /// The first two dwords of the slot.
    pub fn pack(&self) -> [u32; 2] {
        [self.address as u32, SizeWord { address_high: (self.address >> 32) as u32, vec4s: self.vec4s }.pack()]
    }

    /// Reads the first two dwords of a slot.
    pub fn unpack(words: &[u32; 2]) -> UboDescriptor {
        let SizeWord { address_high, vec4s } = SizeWord::unpack(words[1]).expect("integers have no reserved values");
        UboDescriptor { address: address_of(words[0], address_high), vec4s }
    }
}
