//! Where the scalars of an object lie in memory.

use super::{Kind, MatrixLayout, Type, TypeId, Types};
use crate::emit::{Leaf, Scalar};
use crate::front::usage::Usage;
use smallvec::SmallVec;

/// The scalars of an object in memory, in the order of its value's.
#[derive(Default)]
pub struct Leaves {
    pub leaves: SmallVec<[Leaf; 16]>,
    /// A member is volatile or coherent.
    pub is_volatile: bool,
}

impl Leaves {
    /// `layout` is `None` where decorations do not apply.
    #[inline]
    pub fn of(types: &Types, ty: TypeId, layout: Option<MatrixLayout>) -> Self {
        let mut found = Self::default();
        found.add(types, ty, 0, layout);
        found
    }

    fn add(&mut self, types: &Types, ty: TypeId, offset: u32, layout: Option<MatrixLayout>) {
        match types[ty].kind {
            Kind::Struct { .. } => {
                for member in types.members(ty) {
                    let within = if layout.is_some() { member.offset } else { member.plain_offset };
                    self.is_volatile |= member.usage.has(Usage::VOLATILE);
                    self.add(types, member.ty, offset.wrapping_add(within), layout.map(|_| member.matrix));
                }
            }
            Kind::Vector { element, count }
            | Kind::Matrix { column: element, count }
            | Kind::Array { element, length: count, .. } => {
                let stride = types.stride(ty, layout);
                let has_scalars = matches!(types[element].kind, Kind::Scalar);
                for index in 0..count {
                    let offset = offset.wrapping_add(index.wrapping_mul(stride));
                    if has_scalars {
                        self.add_words(&types[element], offset)
                    } else {
                        self.add(types, element, offset, layout)
                    }
                }
            }
            _ => self.add_words(&types[ty], offset),
        }
    }

    /// A 64-bit integer, a pointer or a handle is moved as its dwords.
    #[inline]
    fn add_words(&mut self, ty: &Type, offset: u32) {
        let scalar = ty.scalar.filter(|&scalar| scalar != Scalar::Int64).unwrap_or(Scalar::Int32);
        for word in 0..ty.scalars {
            self.leaves.push(Leaf { offset: offset.wrapping_add(4 * word), scalar });
        }
    }
}
