//! Typed access to storage images and texel buffers: `ldib`, `stib`, atomics and `resinfo`.

use super::view::Unit;
use crate::Fault;
use crate::texel::Texels;
use neep_hw::descriptor::{TextureDescriptor, TextureKind};

/// A descriptor's first level. Reads outside it give zero and writes are dropped, as with a null descriptor.
pub struct StorageImage<'a>(Option<(TextureDescriptor, Texels<'a>)>);

impl<'a> StorageImage<'a> {
    /// The image whose descriptor is at `address`.
    pub fn load(unit: &Unit<'a>, address: u64) -> Result<StorageImage<'a>, Fault> {
        let Some(descriptor) = TextureDescriptor::unpack(&unit.memory.load_dwords(address)?) else {
            return Ok(StorageImage(None));
        };
        if descriptor.encoding.format.is_compressed() {
            return Err(Fault::new("descriptor", "a compressed texture is accessed as a storage image"));
        }
        let texels = unit.first_level(&descriptor)?;
        Ok(StorageImage(Some((descriptor, texels))))
    }

    /// The texel that an instruction's one to three coordinates name.
    pub fn coordinates(&self, operands: &[u32]) -> [u32; 3] {
        let one_d = self.0.as_ref().is_some_and(|(descriptor, _)| descriptor.kind == TextureKind::D1);
        match *operands {
            [x, layer] if one_d => [x, 0, layer],
            _ => std::array::from_fn(|axis| operands.get(axis).copied().unwrap_or(0)),
        }
    }

    fn holding(&self, texel: [u32; 3]) -> Option<&(TextureDescriptor, Texels<'a>)> {
        self.0.as_ref().filter(|(_, texels)| texels.contains(texel))
    }

    /// The bits of four floats or integers, whichever the format holds.
    pub fn read(&self, texel: [u32; 3]) -> [u32; 4] {
        let color = match &self.0 {
            Some((_, texels)) if texels.contains(texel) => texels.color(texel, 0),
            Some((_, texels)) => texels.codec.complete([0.0; 4]),
            None => [0.0; 4],
        };
        color.map(f32::to_bits)
    }

    /// Converts four floats or integers to the format, and stores them.
    pub fn write(&self, texel: [u32; 3], value: [u32; 4]) {
        if let Some((_, texels)) = self.holding(texel) {
            texels.store(texels.offset(texel, 0), texels.codec.pack(value.map(f32::from_bits)));
        }
    }

    /// Where a texel is, if it exists.
    pub fn address(&self, texel: [u32; 3]) -> Option<u64> {
        self.holding(texel).map(|(descriptor, texels)| descriptor.start() + texels.offset(texel, 0) as u64)
    }

    /// What `resinfo` gives: the extent, with a 1D array's layers in place of its height too.
    pub fn size(&self) -> [u32; 3] {
        match &self.0 {
            Some((TextureDescriptor { kind: TextureKind::D1, extent: [width, _, layers], .. }, _)) => {
                [*width, *layers, *layers]
            }
            Some((_, texels)) => texels.extent,
            None => [0; 3],
        }
    }
}
