//! Images and samplers as values, and the optional operands of the instructions that use them.

use super::reader::{Id, Instruction};
use super::types::ImageType;
use super::usage::Usage;
use crate::emit::Values;
use crate::error::Result;
use crate::ir::{Access, Number, Texture, TextureKind, Value};
use spirv::{Dim, ImageOperands as Mask};

/// One descriptor.
#[derive(Clone, Copy)]
pub struct Handle {
    pub set: Value,
    pub index: Value,
    pub usage: Usage,
}

/// An operand that is an image or a sampled image.
#[derive(Clone, Copy)]
pub struct Resource {
    pub ty: ImageType,
    pub image: Handle,
    pub sampler: Option<Handle>,
}

/// What `OpImageTexelPointer` points to.
#[derive(Clone)]
pub struct Texel {
    pub resource: Resource,
    pub coordinates: Values,
}

/// The optional operands of an image instruction.
#[derive(Clone, Copy)]
pub struct ImageOperands<'a> {
    pub mask: Mask,
    ids: &'a [Id],
}

impl<'a> ImageOperands<'a> {
    pub fn at(inst: Instruction<'a>, index: usize) -> Self {
        Self { mask: Mask::from_bits_retain(inst.optional(index).unwrap_or(0)), ids: inst.rest(index + 1) }
    }

    /// The ids from that of one operand on, if the operand is there. It is `MinLod` or comes before it.
    pub fn from(self, operand: Mask) -> Result<Option<&'a [Id]>> {
        if !self.mask.contains(operand) {
            return Ok(None);
        }
        let earlier = self.mask.bits() & (operand.bits() - 1);
        let start = (earlier.count_ones() + (earlier & Mask::GRAD.bits()).count_ones()) as usize;
        ensure!(start + usize::from(operand == Mask::GRAD) < self.ids.len(), "an image operand is missing");
        Ok(Some(&self.ids[start..]))
    }

    pub fn get(self, operand: Mask) -> Result<Option<Id>> {
        Ok(self.from(operand)?.map(|ids| ids[0]))
    }

    pub fn offset(self) -> Result<Option<Id>> {
        Ok(self.get(Mask::CONST_OFFSET)?.or(self.get(Mask::OFFSET)?))
    }

    pub fn usage(self) -> Usage {
        let ordered = Mask::MAKE_TEXEL_AVAILABLE | Mask::MAKE_TEXEL_VISIBLE | Mask::VOLATILE_TEXEL;
        Usage::default().with(Usage::VOLATILE, self.mask.intersects(ordered))
    }
}

impl ImageType {
    /// The components of a coordinate, without the layer.
    pub fn axes(self) -> usize {
        match self.dim {
            Dim::Dim1D | Dim::DimBuffer => 1,
            Dim::Dim3D | Dim::DimCube => 3,
            _ => 2,
        }
    }

    /// A storage cube is an array of faces.
    pub fn storage_coordinates(self) -> usize {
        (self.axes() + usize::from(self.arrayed)).min(3)
    }

    pub fn number(self, operands: Mask) -> Number {
        match self.texel.is_float() {
            true => Number::Float,
            false if operands.contains(Mask::SIGN_EXTEND) => Number::Signed,
            false if operands.contains(Mask::ZERO_EXTEND) || !self.signed => Number::Unsigned,
            false => Number::Signed,
        }
    }

    /// A texture operation with this image's shape, and no descriptors yet.
    pub fn operation(self, kind: TextureKind, number: Number) -> Texture {
        let (three_d, array) = (self.axes() == 3, self.arrayed);
        Texture {
            kind,
            number,
            texture_set: 0,
            sampler_set: 0,
            access: Access::NONE,
            three_d,
            array,
            shadow: false,
            offset: false,
        }
    }
}
