//! Where a bin's texels lie in GMEM.
//!
//! The hardware's order is unknown. Ours is rows as wide as the bin, and layers as high as it.

use crate::Fault;
use neep_hw::draw::Rect;
use neep_hw::format::Encoding;
use neep_hw::gpu::GMEM_BASE;
use neep_hw::image::{Surface, Tiling};

/// GMEM, and the bin that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gmem {
    /// Where offset 0 lies in the model's memory.
    pub address: u64,
    /// The framebuffer coordinates of the bin's first pixel.
    pub origin: [u32; 2],
    /// The bin's width and height.
    pub bin: [u32; 2],
}

impl Gmem {
    /// The pixels of the framebuffer that the bin has.
    pub(crate) fn area(&self) -> Rect {
        Rect { min: self.origin, max: [0, 1].map(|axis| self.origin[axis] + self.bin[axis]) }
    }

    /// The attachment at an offset. Its extent ends where the bin does.
    pub(crate) fn surface(&self, offset: u64, encoding: Encoding, samples: u32, layers: u32) -> Surface {
        let pitch = self.bin[0] * samples * encoding.format.bytes();
        let [right, bottom] = self.area().max;
        Surface {
            address: self.address + offset,
            encoding,
            extent: [right, bottom, layers],
            samples,
            pitch,
            layer_stride: u64::from(pitch) * u64::from(self.bin[1]),
            tiling: Tiling::Bin { origin: self.origin },
        }
    }

    /// What the texture unit reads for a `TILE6_2` surface that is described with an address from [`GMEM_BASE`].
    pub(crate) fn locate(gmem: Option<Gmem>, described: &Surface) -> Result<Surface, Fault> {
        let gmem = gmem.ok_or_else(|| Fault::new("surface", "GMEM is read outside a bin"))?;
        let Some(offset) = described.address.checked_sub(GMEM_BASE).filter(|&offset| offset <= u32::MAX.into()) else {
            return Err(Fault::new("surface", format!("{:#x} is not in GMEM", described.address)));
        };
        let stored = gmem.surface(offset, described.encoding, described.samples, described.extent[2]);
        if stored.pitch != described.pitch {
            let message = format!("a pitch of {} bytes reads a bin whose rows have {}", described.pitch, stored.pitch);
            return Err(Fault::new("surface", message));
        }
        Ok(Surface { extent: described.extent, ..stored })
    }
}
