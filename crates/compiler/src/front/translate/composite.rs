//! Instructions that only move scalars about. Most cost no IR at all.

use super::Translator;
use crate::emit::{Num, Scalar, Values};
use crate::error::Result;
use crate::front::reader::{Id, Instruction};
use crate::front::types::{HANDLE_SCALARS, Kind, TypeId};
use crate::front::usage::Usage;
use crate::front::values::{Definition, Meaning, Operand};
use crate::ir::{Number, Value, Width};
use spirv::{Op, StorageClass};

/// The component of an `OpVectorShuffle` that has no source.
const NO_COMPONENT: u32 = u32::MAX;

impl Translator<'_> {
    /// Adds a value of zeros, or of undefined scalars, to the pool.
    pub fn push_filler(&mut self, ty: TypeId, is_undefined: bool) -> Result<()> {
        self.spend_on(ty)?;
        let (b, pool) = (&mut self.b, &mut self.values);
        self.types.visit_scalars(ty, &mut |scalar| {
            pool.push(if is_undefined { b.undefined(scalar.width()) } else { b.constant(scalar.width(), 0) });
        });
        Ok(())
    }

    pub fn fill(&mut self, inst: Instruction<'_>, is_undefined: bool) -> Result<()> {
        let first = self.values.mark();
        self.push_filler(self.result_type(inst)?, is_undefined)?;
        self.define_from(inst, first)
    }

    pub fn construct(&mut self, inst: Instruction<'_>) -> Result<()> {
        let ty = self.result_type(inst)?;
        let scalars = self.spend_on(ty)? as usize;
        let mut values = Values::new();
        for (index, &id) in (0..).zip(inst.rest(3)) {
            let part = if let Kind::Vector { .. } = self.types[ty].kind {
                let part = self.operand(id)?;
                ensure!(
                    self.types[part.ty].scalar == self.types[ty].scalar,
                    "%{id} has other components than the result"
                );
                part
            } else {
                self.operand_of(id, self.types.part(ty, index)?.0)?
            };
            ensure!(values.len() + part.len as usize <= scalars, "there are too many constituents");
            values.extend_from_slice(self.values.scalars(part));
        }
        self.define(inst, &values)
    }

    /// The type of the part that `indices` name, and the scalars before it.
    #[inline]
    fn find_part(&self, whole: TypeId, indices: &[u32]) -> Result<(TypeId, u32)> {
        indices.iter().try_fold((whole, 0), |(ty, before), &index| {
            self.types.part(ty, index).map(|(part, offset)| (part, before + offset))
        })
    }

    pub fn extract(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (whole, ty) = (self.operand(inst.word(3)?)?, self.result_type(inst)?);
        let (part, before) = self.find_part(whole.ty, inst.rest(4))?;
        self.require_type(inst.word(2)?, ty, part)?;
        self.values.define(inst.word(2)?, ty, Meaning::Values(whole.first + before))
    }

    pub fn insert(&mut self, inst: Instruction<'_>) -> Result<()> {
        let whole = self.operand_of(inst.word(4)?, self.result_type(inst)?)?;
        let (ty, before) = self.find_part(whole.ty, inst.rest(5))?;
        let (part, first) = (self.operand_of(inst.word(3)?, ty)?, self.values.mark());
        self.values.push_with_part(whole, before, part);
        self.define_from(inst, first)
    }

    pub fn shuffle_vectors(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (left, right) = (self.numbers(inst.word(3)?)?, self.numbers(inst.word(4)?)?);
        let (scalar, first) = (self.result_shape(inst)?.0, self.values.mark());
        ensure!(left.scalar == scalar && right.scalar == scalar, "the vectors have other components than the result");
        for &index in inst.rest(5) {
            let component = match index.checked_sub(left.count) {
                None => self.values.component(left, index),
                Some(index) if index < right.count => self.values.component(right, index),
                _ if index == NO_COMPONENT => Num::new(scalar, self.b.undefined(scalar.width())),
                _ => return Err(invalid!("the vectors have no component {index}")),
            };
            self.values.push_num(component);
        }
        self.define_from(inst, first)
    }

    pub fn extract_dynamic(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (vector, index) = (self.numbers(inst.word(3)?)?, self.integer(inst.word(4)?, Number::Unsigned)?);
        let (mut chosen, first) = (self.values.component(vector, 0), self.values.mark());
        for at in 1..vector.count {
            chosen = ir!(self.b, choose(is(index, at), self.values.component(vector, at), chosen));
        }
        self.values.push_num(chosen);
        self.define_from(inst, first)
    }

    pub fn insert_dynamic(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (vector, new) = (self.numbers(inst.word(3)?)?, self.scalar(inst.word(4)?)?);
        let (index, first) = (self.integer(inst.word(5)?, Number::Unsigned)?, self.values.mark());
        for at in 0..vector.count {
            let chosen = ir!(self.b, choose(is(index, at), new, self.values.component(vector, at)));
            self.values.push_num(chosen);
        }
        self.define_from(inst, first)
    }

    /// What another id gets by copying `id`: its value, still non-uniform if it was.
    pub fn copy_of(&mut self, id: Id) -> Result<Definition> {
        let Definition { ty, meaning } = self.definition(id)?;
        if !self.module.is_non_uniform(id) {
            return Ok(Definition { ty, meaning });
        }
        let meaning = match meaning {
            Meaning::Pointer(_) => {
                let pointer = self.pointer(id)?;
                self.keep_pointer(pointer)
            }
            Meaning::Values(first) if self.types.holds_only_handles(ty) => {
                let start = self.values.mark();
                let copies = self.values.duplicate(Operand { ty, first, len: self.types[ty].scalars });
                for [_, _, usage] in copies.as_chunks_mut::<{ HANDLE_SCALARS as usize }>().0 {
                    *usage = ir!(self.b, or(*usage, int(Usage::NON_UNIFORM.0.into())));
                }
                Meaning::Values(start as u32)
            }
            other => other,
        };
        Ok(Definition { ty, meaning })
    }

    /// A copy is the same value under another id, whose own decorations are looked up where it is used.
    pub fn copy(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let (id, ty) = (inst.word(3)?, self.result_type(inst)?);
        let original = self.copy_of(id)?;
        let (found, wanted) = (self.types[original.ty].id, self.types[ty].id);
        ensure!(op == Op::CopyLogical || original.ty == ty, "%{id} has type %{found}, and not the result's %{wanted}");
        self.require_type(id, original.ty, ty)?;
        self.values.define(inst.word(2)?, ty, original.meaning)
    }

    pub fn select(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (ty, conditions) = (self.result_type(inst)?, self.numbers(inst.word(3)?)?);
        let (chosen, other) = (self.operand_of(inst.word(4)?, ty)?, self.operand_of(inst.word(5)?, ty)?);
        let suits = conditions.count == 1 || conditions.count == self.types[ty].components();
        ensure!(conditions.scalar == Scalar::Bool && suits, "the condition does not suit the result");
        let first = self.values.mark();
        for index in 0..chosen.len {
            let at = if conditions.count == 1 { 0 } else { index * conditions.count / chosen.len };
            let [condition, x, y] =
                [conditions.first + at, chosen.first + index, other.first + index].map(|at| self.values.get(at));
            self.values.push(self.b.select(condition, x, y));
        }
        self.define_from(inst, first)
    }

    /// The bits that each IR value holds of a type that may be cast.
    fn bits_per_scalar(&self, ty: TypeId) -> Result<u32> {
        match (self.types[ty].kind, self.types[ty].scalar) {
            (Kind::Pointer { class: StorageClass::PhysicalStorageBuffer, .. }, _) => Ok(32),
            (_, Some(scalar)) if scalar != Scalar::Bool => Ok(scalar.bits().min(32)),
            _ => Err(invalid!("type %{} has no bits to cast", self.types[ty].id)),
        }
    }

    pub fn bitcast(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (ty, operand) = (self.result_type(inst)?, self.operand(inst.word(3)?)?);
        let (from, to) = (self.bits_per_scalar(operand.ty)?, self.bits_per_scalar(ty)?);
        ensure!(from * operand.len == to * self.types[ty].scalars, "the result and the operand differ in size");
        if from == to {
            return self.values.define(inst.word(2)?, ty, Meaning::Values(operand.first));
        }
        let (b, given) = (&mut self.b, self.values.scalars(operand));
        let width = if to == 32 { Width::Full } else { Width::Half };
        let values: Values = if from < to {
            given.chunks((to / from) as usize).map(|pieces| b.join(pieces, from, width)).collect()
        } else {
            let pieces = given.iter().flat_map(|&whole| (0..from / to).map(move |index| (whole, index)));
            pieces.map(|(whole, index)| b.piece(whole, to, index)).collect()
        };
        self.define(inst, &values)
    }

    pub fn convert_address(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let first = self.values.mark();
        let (pointer_type, number) = if op == Op::ConvertUToPtr {
            (self.result_type(inst)?, ir!(self.b, extend(self.scalar(inst.word(3)?)?, Number::Unsigned, Scalar::Int64)))
        } else {
            let operand = self.operand(inst.word(3)?)?;
            let &[low, high]: &[Value] = self.values.scalars(operand) else {
                return Err(invalid!("the operand is not an address"));
            };
            (operand.ty, ir!(self.b, extend(Num::long(low, high), Number::Unsigned, self.result_shape(inst)?.0)))
        };
        let is_address =
            matches!(self.types[pointer_type].kind, Kind::Pointer { class: StorageClass::PhysicalStorageBuffer, .. });
        ensure!(is_address, "the pointer is not an address");
        self.values.roll_back(first);
        self.values.push_num(number);
        self.define_from(inst, first)
    }
}
