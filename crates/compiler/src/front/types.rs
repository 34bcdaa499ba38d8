//! The module's types, with the sizes that splitting values into scalars needs.

use super::limits;
use super::module::{Module, WHOLE};
use super::reader::{Id, Instruction};
use super::usage::Usage;
use crate::error::Result;
use crate::ir::Width;
use spirv::{Decoration, Dim, Op, StorageClass};
use std::ops::Index;

/// The IR values that stand for an image or a sampler: its set, its index, and its flags.
pub const HANDLE_SCALARS: u32 = 3;
/// The IR values that stand for a pointer that is not an address: its origin, then a buffer's set and index, then an
/// offset.
pub const POINTER_SCALARS: u32 = 4;

/// An index into [`Types`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TypeId(u32);

/// A type with no parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    /// Held in 16 bits, with the upper 8 zero.
    Int8,
    Int16,
    Int32,
    /// Held as two values, the low word first.
    Int64,
    Float16,
    Float32,
}

impl Scalar {
    /// Its width in memory.
    pub fn bits(self) -> u32 {
        match self {
            Scalar::Int8 => 8,
            Scalar::Int16 | Scalar::Float16 => 16,
            Scalar::Bool | Scalar::Int32 | Scalar::Float32 => 32,
            Scalar::Int64 => 64,
        }
    }

    /// All of its bits set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The width of the IR values that hold it.
    pub fn width(self) -> Width {
        if self.bits() < 32 { Width::Half } else { Width::Full }
    }

    /// The IR values that hold one.
    pub fn parts(self) -> u32 {
        if self == Scalar::Int64 { 2 } else { 1 }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Scalar::Float16 | Scalar::Float32)
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Scalar::Bool
    }
}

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

    fn of_scalar(id: Id, scalar: Scalar, signed: bool) -> Self {
        Self {
            scalar: Some(scalar),
            signed,
            scalars: scalar.parts(),
            locations: 1,
            bytes: scalar.bits() / 8,
            alignment: scalar.bits() / 8,
            has_half: scalar.bits() < 32,
            has_full: scalar.bits() >= 32,
            has_spare_bits: matches!(scalar, Scalar::Bool | Scalar::Int8),
            ..Self::empty(id, Kind::Scalar)
        }
    }

    fn opaque(id: Id, kind: Kind, scalars: u32) -> Self {
        Self { scalars, bytes: 4 * scalars, alignment: 4, has_full: true, ..Self::empty(id, kind) }
    }

    fn repeated(&self, id: Id, kind: Kind, count: u32) -> Self {
        Self {
            id,
            kind,
            scalars: self.scalars.saturating_mul(count),
            locations: self.locations.saturating_mul(count),
            bytes: self.bytes.saturating_mul(count),
            is_block: false,
            is_buffer_block: false,
            weight: self.weight.saturating_mul(count.max(1)).saturating_add(1),
            depth: self.depth + 1,
            ..*self
        }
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
            (ty, count) = (element, count.saturating_mul(length));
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
                let parts = (0..self.part_count(ty)).filter_map(|index| self.part(ty, index).ok());
                return parts.for_each(|(part, _)| self.visit_scalars(part, visit));
            }
            _ if whole.has_half => Scalar::Int16,
            _ => Scalar::Int32,
        };
        (0..whole.scalars).for_each(|_| visit(scalar));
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

    /// Adds the type that `inst` declares. `find` looks types up by id, and `length` is an `OpTypeArray`'s.
    pub fn declare(
        &mut self,
        module: &Module<'_>,
        inst: Instruction<'_>,
        op: Op,
        length: u32,
        find: impl Fn(Id) -> Result<TypeId>,
    ) -> Result<TypeId> {
        let id = inst.word(1)?;
        let stride = || module.decoration(id, Decoration::ArrayStride).unwrap_or(0);
        let ty = match op {
            Op::TypeVoid => Type::empty(id, Kind::Void),
            Op::TypeBool => Type::of_scalar(id, Scalar::Bool, false),
            Op::TypeInt | Op::TypeFloat => number_type(inst, op)?,
            Op::TypeVector => {
                let (element, count) = (find(inst.word(2)?)?, inst.word(3)?);
                ensure!(self[element].kind == Kind::Scalar && (2..=4).contains(&count), "a vector has 2 to 4 scalars");
                let vector = self[element].repeated(id, Kind::Vector { element, count }, count);
                Type { locations: vector.scalars.div_ceil(4), ..vector }
            }
            Op::TypeMatrix => {
                let (column, count) = (find(inst.word(2)?)?, inst.word(3)?);
                let is_vector = matches!(self[column].kind, Kind::Vector { .. });
                let holds_floats = self[column].scalar.is_some_and(Scalar::is_float);
                ensure!(is_vector && holds_floats && (2..=4).contains(&count), "a matrix has 2 to 4 float vectors");
                self[column].repeated(id, Kind::Matrix { column, count }, count)
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                let element = find(inst.word(2)?)?;
                let kind = Kind::Array { element, length, stride: stride() };
                Type { scalar: None, ..self[element].repeated(id, kind, length) }
            }
            Op::TypeStruct => self.struct_type(module, inst, &find)?,
            Op::TypePointer | Op::TypeForwardPointer => {
                let class = StorageClass::from_u32(inst.word(2)?).ok_or_else(|| invalid!("the class is unknown"))?;
                let pointee = if op == Op::TypePointer { Some(find(inst.word(3)?)?) } else { None };
                let ty = pointer_type(id, class, pointee, stride());
                if let Ok(forward) = find(id) {
                    let declared = self[forward].kind == Kind::Pointer { class, pointee: None, stride: stride() };
                    ensure!(declared, "it differs from its forward declaration");
                    self.types[forward.0 as usize] = ty;
                    return Ok(forward);
                }
                ty
            }
            Op::TypeImage => {
                Type::opaque(id, Kind::Image(image_type(inst, &self[find(inst.word(2)?)?])?), HANDLE_SCALARS)
            }
            Op::TypeSampler => Type::opaque(id, Kind::Sampler, HANDLE_SCALARS),
            Op::TypeSampledImage => match self[find(inst.word(2)?)?].kind {
                Kind::Image(image) => Type::opaque(id, Kind::SampledImage(image), 2 * HANDLE_SCALARS),
                _ => return Err(invalid!("the operand is not an image type")),
            },
            Op::TypeAccelerationStructureKHR => Type::opaque(id, Kind::AccelerationStructure, 2),
            Op::TypeRayQueryKHR => Type::opaque(id, Kind::RayQuery, crate::ray::words::query::WORDS),
            Op::TypeFunction => Type::empty(id, Kind::Other),
            _ => return Err(unsupported!("this type")),
        };
        if ty.depth > limits::TYPE_DEPTH {
            return Err(over_limit!("types nest more than {} deep", limits::TYPE_DEPTH));
        }
        self.types.push(ty);
        Ok(TypeId(self.types.len() as u32 - 1))
    }

    fn struct_type(
        &mut self,
        module: &Module<'_>,
        inst: Instruction<'_>,
        find: impl Fn(Id) -> Result<TypeId>,
    ) -> Result<Type> {
        let (id, first) = (inst.word(1)?, self.members.len());
        let mut whole = Type::empty(id, Kind::Struct { first: first as u32, count: inst.rest(2).len() as u32 });
        for &member in inst.rest(2) {
            let ty = find(member)?;
            let part = self[ty];
            let offset = whole.bytes.checked_next_multiple_of(part.alignment).unwrap_or(u32::MAX);
            let (matrix, usage) = Default::default();
            self.members.push(Member { ty, first_scalar: whole.scalars, offset, plain_offset: offset, matrix, usage });
            whole.scalars = whole.scalars.saturating_add(part.scalars);
            whole.locations = whole.locations.saturating_add(part.locations);
            whole.weight = whole.weight.saturating_add(part.weight);
            whole.bytes = offset.saturating_add(part.bytes);
            whole.alignment = whole.alignment.max(part.alignment);
            whole.has_half |= part.has_half;
            whole.has_spare_bits |= part.has_spare_bits;
            whole.has_full |= part.has_full;
            whole.depth = whole.depth.max(part.depth + 1);
        }
        whole.bytes = whole.bytes.checked_next_multiple_of(whole.alignment).unwrap_or(u32::MAX);
        for found in module.decorations(id) {
            if found.member == WHOLE {
                whole.is_block |= matches!(found.kind, Decoration::Block | Decoration::BufferBlock);
                whole.is_buffer_block |= found.kind == Decoration::BufferBlock;
                continue;
            }
            let member = self.members[first..].get_mut(found.member as usize);
            let member = member.ok_or_else(|| invalid!("member {} is decorated but missing", found.member))?;
            match found.kind {
                Decoration::Offset => member.offset = found.operand,
                Decoration::MatrixStride => member.matrix.stride = found.operand,
                Decoration::RowMajor => member.matrix.row_major = true,
                other => member.usage = member.usage | Usage::decorated(other),
            }
        }
        for index in first..self.members.len() {
            if !matches!(self[self.innermost(self.members[index].ty)].kind, Kind::Matrix { .. }) {
                self.members[index].matrix = MatrixLayout::default();
            }
        }
        Ok(whole)
    }
}

fn number_type(inst: Instruction<'_>, op: Op) -> Result<Type> {
    let scalar = match (op, inst.word(2)?) {
        (Op::TypeInt, 8) => Scalar::Int8,
        (Op::TypeInt, 16) => Scalar::Int16,
        (Op::TypeInt, 32) => Scalar::Int32,
        (Op::TypeInt, 64) => Scalar::Int64,
        (Op::TypeFloat, 16) if inst.optional(3).is_none() => Scalar::Float16,
        (Op::TypeFloat, 32) => Scalar::Float32,
        (_, bits) => return Err(unsupported!("the GPU has no such {bits}-bit numbers")),
    };
    Ok(Type::of_scalar(inst.word(1)?, scalar, inst.optional(3) == Some(1)))
}

fn pointer_type(id: Id, class: StorageClass, pointee: Option<TypeId>, stride: u32) -> Type {
    let kind = Kind::Pointer { class, pointee, stride };
    if class == StorageClass::PhysicalStorageBuffer {
        Type { alignment: 8, locations: 1, ..Type::opaque(id, kind, 2) }
    } else {
        Type::opaque(id, kind, POINTER_SCALARS)
    }
}

fn image_type(inst: Instruction<'_>, sampled: &Type) -> Result<ImageType> {
    use spirv::ImageFormat::*;
    let dim = Dim::from_u32(inst.word(3)?).ok_or_else(|| invalid!("the dimensionality is unknown"))?;
    let channels = match spirv::ImageFormat::from_u32(inst.word(8)?) {
        Some(R32f | R16f | R16 | R8 | R16Snorm | R8Snorm | R32i | R16i | R8i | R32ui | R16ui | R8ui) => 1,
        Some(Rg32f | Rg16f | Rg16 | Rg8 | Rg16Snorm | Rg8Snorm | Rg32i | Rg16i | Rg8i | Rg32ui | Rg16ui | Rg8ui) => 2,
        Some(R11fG11fB10f) => 3,
        _ => 4,
    };
    Ok(ImageType {
        texel: sampled.scalar.unwrap_or(Scalar::Float32),
        signed: sampled.signed,
        dim,
        arrayed: inst.word(5)? != 0,
        multisampled: inst.word(6)? != 0,
        storage: inst.word(7)? == 2 && dim != Dim::DimSubpassData,
        channels,
    })
}
