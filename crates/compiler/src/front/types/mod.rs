//! The module's types, with the sizes that splitting values into scalars needs.

mod declare;
mod leaves;

pub use leaves::Leaves;

use super::reader::Id;
use super::usage::Usage;
use crate::emit::Scalar;
use crate::error::Result;
use spirv::{Dim, StorageClass};
use std::ops::Index;

/// The IR values that stand for an image or a sampler: its set, its index, and its flags.
pub const HANDLE_SCALARS: u32 = 3;
/// The IR values that stand for a pointer that is not an address: its origin, then a buffer's set and index, then an
/// offset.
pub const POINTER_SCALARS: u32 = 4;

/// The `Sampled` operand of an image type that is used without a sampler.
pub const STORAGE_IMAGE: u32 = 2;

/// An index into [`Types`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TypeId(u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ImageType {
    pub texel: Scalar,
    pub signed: bool,
    pub dim: Dim,
    pub arrayed: bool,
    pub multisampled: bool,
    pub storage: bool,
    /// The channels of its declared format, or 4.
    pub channels: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Void,
    Scalar,
    Vector {
        element: TypeId,
        count: u32,
    },
    Matrix {
        column: TypeId,
        count: u32,
    },
    /// A run-time array has a length of 0.
    Array {
        element: TypeId,
        length: u32,
        stride: u32,
    },
    /// Its members are a range of [`Types::members`].
    Struct {
        first: u32,
        count: u32,
    },
    /// `pointee` is `None` between an `OpTypeForwardPointer` and its `OpTypePointer`.
    Pointer {
        class: StorageClass,
        pointee: Option<TypeId>,
        stride: u32,
    },
    Image(ImageType),
    Sampler,
    SampledImage(ImageType),
    /// Held as its address.
    AccelerationStructure,
    RayQuery,
    /// A type that has no values, or none that Neep can hold.
    Other,
}

#[derive(Clone, Copy)]
pub struct Type {
    pub id: Id,
    pub kind: Kind,
    /// What a scalar, vector or matrix is made of.
    pub scalar: Option<Scalar>,
    pub signed: bool,
    /// The IR values that hold one. This and the other sizes saturate.
    pub scalars: u32,
    /// The locations that it takes as an input or output.
    pub locations: u32,
    /// Its size and alignment where the module gives no layout.
    pub bytes: u32,
    pub alignment: u32,
    /// It is decorated `Block` or `BufferBlock`.
    pub is_block: bool,
    pub is_buffer_block: bool,
    /// The types that a walk of it visits, which bounds the work even where there are no scalars.
    pub weight: u32,
    /// It holds 16-bit IR values, and 32-bit ones.
    pub has_half: bool,
    pub has_full: bool,
    /// It holds a boolean or a byte, whose register has bits that must stay clear.
    has_spare_bits: bool,
    depth: u32,
}

/// How the matrices within a member lie in memory.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct MatrixLayout {
    /// 0 where the module gives none.
    pub stride: u32,
    pub row_major: bool,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub ty: TypeId,
    /// The scalars of the members before it.
    pub first_scalar: u32,
    /// Its `Offset`, or else its place in the plain layout.
    pub offset: u32,
    /// Its place in the plain layout, which ignores decorations.
    pub plain_offset: u32,
    pub matrix: MatrixLayout,
    pub usage: Usage,
}

pub struct Types {
    types: Vec<Type>,
    members: Vec<Member>,
}

impl Index<TypeId> for Types {
    type Output = Type;

    #[inline]
    fn index(&self, id: TypeId) -> &Type {
        &self.types[id.0 as usize]
    }
}

impl Type {
    fn empty(id: Id, kind: Kind) -> Self {
        Self {
            id,
            kind,
            scalar: None,
            signed: false,
            scalars: 0,
            locations: 0,
            bytes: 0,
            alignment: 1,
            is_block: false,
            is_buffer_block: false,
            weight: 1,
            has_half: false,
            has_full: false,
            has_spare_bits: false,
            depth: 0,
        }
    }

    pub fn is_array(&self) -> bool {
        matches!(self.kind, Kind::Array { .. })
    }

    /// Whether it is a pointer that is held as a 64-bit address.
    pub fn is_address(&self) -> bool {
        matches!(self.kind, Kind::Pointer { class: StorageClass::PhysicalStorageBuffer, .. })
    }

    /// The components of a scalar, vector or matrix.
    #[inline]
    pub fn components(&self) -> u32 {
        if self.scalar == Some(Scalar::Int64) { self.scalars / 2 } else { self.scalars }
    }
}

impl Types {
    /// A table that holds only void, as the default [`TypeId`].
    pub fn new() -> Self {
        let mut types = Vec::with_capacity(48);
        types.push(Type::empty(0, Kind::Void));
        Self { types, members: Vec::with_capacity(16) }
    }

    pub fn members(&self, ty: TypeId) -> &[Member] {
        match self[ty].kind {
            Kind::Struct { first, count } => &self.members[first as usize..][..count as usize],
            _ => &[],
        }
    }

    /// The type of a composite's part, and the scalars before that part.
    #[inline]
    pub fn part(&self, ty: TypeId, index: u32) -> Result<(TypeId, u32)> {
        match self[ty].kind {
            Kind::Vector { element, count }
            | Kind::Matrix { column: element, count }
            | Kind::Array { element, length: count, .. }
                if index < count =>
            {
                Ok((element, index.saturating_mul(self[element].scalars)))
            }
            Kind::Struct { first, count } if index < count => {
                let member = &self.members[(first + index) as usize];
                Ok((member.ty, member.first_scalar))
            }
            _ => Err(invalid!("type %{} has no part {index}", self[ty].id)),
        }
    }

    /// What is left of a type without its arrays.
    pub fn innermost(&self, mut ty: TypeId) -> TypeId {
        while let Kind::Array { element, .. } = self[ty].kind {
            ty = element;
        }
        ty
    }

    /// The number of the [innermost](Self::innermost) elements.
    pub fn element_count(&self, mut ty: TypeId) -> u32 {
        let mut count = 1u32;
        while let Kind::Array { element, length, .. } = self[ty].kind {
            ty = element;
            count = count.saturating_mul(length);
        }
        count
    }

    /// Whether a value of the type is nothing but images and samplers.
    pub fn holds_only_handles(&self, ty: TypeId) -> bool {
        matches!(self[self.innermost(ty)].kind, Kind::Image(_) | Kind::Sampler | Kind::SampledImage(_))
    }

    /// The bytes from one part of a vector, matrix or array to the next. `layout` is `None` where decorations do not
    /// apply.
    #[inline]
    pub fn stride(&self, ty: TypeId, layout: Option<MatrixLayout>) -> u32 {
        match (self[ty].kind, layout) {
            (Kind::Array { stride: stride @ 1.., .. }, Some(_)) => stride,
            // In a row-major matrix, a column's components are a row apart, and the columns one scalar.
            (Kind::Vector { .. }, Some(MatrixLayout { stride, row_major: true })) => stride,
            (Kind::Matrix { .. }, Some(MatrixLayout { row_major: true, .. })) => self[ty].alignment,
            (Kind::Matrix { .. }, Some(MatrixLayout { stride: stride @ 1.., .. })) => stride,
            (Kind::Vector { element, .. } | Kind::Matrix { column: element, .. } | Kind::Array { element, .. }, _) => {
                self[element].bytes
            }
            _ => 0,
        }
    }

    /// The bytes up to the end of a type's last scalar, as its decorations lay it out.
    pub fn extent(&self, ty: TypeId, matrix: MatrixLayout) -> u32 {
        match self[ty].kind {
            Kind::Struct { .. } => {
                let end = |member: &Member| member.offset.saturating_add(self.extent(member.ty, member.matrix));
                self.members(ty).iter().map(end).max().unwrap_or(0)
            }
            Kind::Vector { element, count }
            | Kind::Matrix { column: element, count }
            | Kind::Array { element, length: count, .. } => {
                let last = self.stride(ty, Some(matrix)).saturating_mul(count.saturating_sub(1));
                last.saturating_add(self.extent(element, matrix))
            }
            _ => self[ty].bytes,
        }
    }

    /// Visits each IR value that holds a value of the type. Only booleans and bytes are told from the other scalars
    /// of their width.
    pub fn visit_scalars(&self, ty: TypeId, visit: &mut impl FnMut(Scalar)) {
        let whole = &self[ty];
        let is_mixed = (whole.has_half && whole.has_full) || whole.has_spare_bits;
        let scalar = match whole.scalar {
            Some(scalar @ (Scalar::Bool | Scalar::Int8)) => scalar,
            _ if is_mixed => {
                for (part, _) in (0..self.part_count(ty)).filter_map(|index| self.part(ty, index).ok()) {
                    self.visit_scalars(part, visit);
                }
                return;
            }
            _ if whole.has_half => Scalar::Int16,
            _ => Scalar::Int32,
        };
        for _ in 0..whole.scalars {
            visit(scalar);
        }
    }

    /// The number of a composite's parts.
    pub fn part_count(&self, ty: TypeId) -> u32 {
        match self[ty].kind {
            Kind::Vector { count, .. } | Kind::Matrix { count, .. } | Kind::Struct { count, .. } => count,
            Kind::Array { length, .. } => length,
            _ => 0,
        }
    }

    /// Whether two types differ at most in their decorations.
    pub fn match_logically(&self, first: TypeId, second: TypeId) -> bool {
        match (self[first].kind, self[second].kind) {
            _ if first == second => true,
            (Kind::Array { element, length, .. }, Kind::Array { element: other, length: other_length, .. }) => {
                length == other_length && self.match_logically(element, other)
            }
            (Kind::Struct { count, .. }, Kind::Struct { count: other_count, .. }) => {
                let mut pairs = self.members(first).iter().zip(self.members(second));
                count == other_count && pairs.all(|(one, other)| self.match_logically(one.ty, other.ty))
            }
            (Kind::Pointer { class, pointee, .. }, Kind::Pointer { class: other_class, pointee: other, .. }) => {
                (class, pointee) == (other_class, other)
            }
            (one, other) => {
                one == other && (self[first].scalar, self[first].signed) == (self[second].scalar, self[second].signed)
            }
        }
    }
}
