//! Images and samplers as values, and the optional operands of the instructions that use them.

use super::reader::{Id, Instruction};
use super::types::ImageType;
use super::usage::Usage;
use crate::emit::Values;
use crate::error::Result;
use crate::ir::{Access, Number, Texture, TextureForm, TextureKind, Value};
use spirv::{Dim, ImageOperands as Mask};

/// The descriptors of a storage image whose levels a shader may choose among.
pub const IMAGE_LEVELS: u32 = 15;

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

impl Resource {
    /// The flags of a read through the texture unit, which uses both descriptors.
    pub fn texture_access(&self) -> Access {
        let image = self.image.usage;
        let sampler = self.sampler.map_or(image, |sampler| sampler.usage);
        Access::READ_ONLY
            .with(Access::NON_UNIFORM, (image | sampler).has(Usage::NON_UNIFORM))
            .with(Access::SPECULATABLE, image.has(Usage::BOUND) && sampler.has(Usage::BOUND))
    }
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
    pub fn starting_at(self, operand: Mask) -> Result<Option<&'a [Id]>> {
        if !self.mask.contains(operand) {
            return Ok(None);
        }
        // Operands come in the order of their bits. `Grad` has two ids, and the others have one.
        let id_count = |mask: u32| (mask.count_ones() + (mask & Mask::GRAD.bits()).count_ones()) as usize;
        let start = id_count(self.mask.bits() & (operand.bits() - 1));
        ensure!(start + id_count(operand.bits()) <= self.ids.len(), "an image operand is missing");
        Ok(Some(&self.ids[start..]))
    }

    pub fn get(self, operand: Mask) -> Result<Option<Id>> {
        Ok(self.starting_at(operand)?.map(|ids| ids[0]))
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

    /// How texels are read and written, given the instruction's operands.
    pub fn number(self, operands: Mask) -> Number {
        if self.texel.is_float() {
            Number::Float
        } else if operands.contains(Mask::SIGN_EXTEND) || (self.signed && !operands.contains(Mask::ZERO_EXTEND)) {
            Number::Signed
        } else {
            Number::Unsigned
        }
    }

    /// A texture operation with this image's shape, and no descriptors yet.
    pub fn operation(self, kind: TextureKind, number: Number) -> Texture {
        let mut form = TextureForm::empty();
        form.set(TextureForm::THREE_D, self.axes() == 3);
        form.set(TextureForm::ARRAY, self.arrayed);
        Texture { kind, number, texture_set: 0, sampler_set: 0, access: Access::NONE, form }
    }
}
