//! Looks up an instruction's operands, checks their types, and defines its result.

use super::Translator;
use crate::emit::{Num, Scalar, Values};
use crate::error::Result;
use crate::front::reader::{Id, Instruction};
use crate::front::types::TypeId;
use crate::front::values::{Definition, Meaning, Numbers, Operand};
use crate::ir::{Number, Value, Width};

impl Translator<'_> {
    #[inline]
    pub fn result_type(&self, inst: Instruction<'_>) -> Result<TypeId> {
        self.values.type_named(inst.word(1)?)
    }

    /// What the result is made of, and how many components it has.
    #[inline]
    pub fn result_shape(&self, inst: Instruction<'_>) -> Result<(Scalar, u32)> {
        let ty = &self.types[self.result_type(inst)?];
        Ok((ty.scalar.ok_or_else(|| invalid!("the result is not a scalar, vector or matrix"))?, ty.components()))
    }

    /// The definition of a value or a pointer. Global variables get theirs when they are first used.
    #[inline]
    pub fn definition(&mut self, id: Id) -> Result<Definition> {
        match self.values.definition(id) {
            found @ Definition { meaning: Meaning::Values(_) | Meaning::Pointer(_), .. } => Ok(found),
            _ => self.define_global(id),
        }
    }

    /// Defines the result as everything in the pool from `first` on.
    #[inline]
    pub fn define_from(&mut self, inst: Instruction<'_>, first: usize) -> Result<()> {
        let ty = self.result_type(inst)?;
        ensure!(
            self.values.mark() - first == self.types[ty].scalars as usize,
            "the result type does not suit the operands"
        );
        self.values.define(inst.word(2)?, ty, Meaning::Values(first as u32))
    }

    #[inline]
    pub fn define(&mut self, inst: Instruction<'_>, values: &[Value]) -> Result<()> {
        let first = self.values.mark();
        self.values.extend(values);
        self.define_from(inst, first)
    }

    #[inline]
    pub fn operand(&mut self, id: Id) -> Result<Operand> {
        let Definition { ty, meaning } = self.definition(id)?;
        let first = if let Meaning::Values(first) = meaning { first } else { self.materialize_pointer(id, ty)? };
        Ok(Operand { ty, first, len: self.types[ty].scalars })
    }

    /// An operand that must have the type `ty`, give or take decorations.
    #[inline]
    pub fn operand_of(&mut self, id: Id, ty: TypeId) -> Result<Operand> {
        let operand = self.operand(id)?;
        self.require_type(id, operand.ty, ty)?;
        Ok(operand)
    }

    #[inline]
    pub fn require_type(&mut self, id: Id, found: TypeId, wanted: TypeId) -> Result<()> {
        if found != wanted {
            self.spend(self.types[wanted].weight.min(self.types[found].weight))?;
            let (found_id, wanted_id) = (self.types[found].id, self.types[wanted].id);
            ensure!(self.types.match_logically(found, wanted), "%{id} has type %{found_id}, and not %{wanted_id}");
        }
        Ok(())
    }

    #[inline]
    pub fn numbers(&mut self, id: Id) -> Result<Numbers> {
        let operand = self.operand(id)?;
        let ty = &self.types[operand.ty];
        let scalar = ty.scalar.ok_or_else(|| invalid!("%{id} is not a scalar, vector or matrix"))?;
        Ok(Numbers { scalar, first: operand.first, count: ty.components() })
    }

    /// The components of an operand that must be made of floats.
    pub fn floats(&mut self, id: Id) -> Result<Values> {
        let numbers = self.numbers(id)?;
        ensure!(numbers.scalar.is_float(), "%{id} is not made of floats");
        Ok(Values::from_slice(self.values.run(numbers.first, numbers.count)))
    }

    /// The components of an operand as 32-bit floats or integers.
    pub fn words(&mut self, id: Id, number: Number) -> Result<Values> {
        let numbers = self.numbers(id)?;
        let is_float = number == Number::Float;
        ensure!(
            numbers.scalar.is_float() == is_float,
            "%{id} is not made of {}",
            if is_float { "floats" } else { "integers" }
        );
        let widen = |index: u32| {
            let x = self.values.component(numbers, index);
            match x.scalar {
                Scalar::Float32 | Scalar::Int32 | Scalar::Bool => x.low,
                Scalar::Float16 => self.b.resize(x.low, number, Width::Full),
                _ => self.b.word_of(x, number),
            }
        };
        Ok((0..numbers.count).map(widen).collect())
    }

    #[inline]
    pub fn scalar(&mut self, id: Id) -> Result<Num> {
        let numbers = self.numbers(id)?;
        ensure!(numbers.count == 1, "%{id} is not a scalar");
        Ok(self.values.component(numbers, 0))
    }

    /// An integer scalar as 32 bits.
    #[inline]
    pub fn integer(&mut self, id: Id, number: Number) -> Result<Value> {
        let x = self.scalar(id)?;
        ensure!(x.scalar.is_integer(), "%{id} is not an integer");
        Ok(self.b.word_of(x, number))
    }

    #[inline]
    pub fn boolean(&mut self, id: Id) -> Result<Value> {
        let x = self.scalar(id)?;
        ensure!(x.scalar == Scalar::Bool, "%{id} is not a boolean");
        Ok(x.low)
    }

    /// An integer that is known after specialisation. It saturates at 32 bits.
    pub fn known(&mut self, id: Id) -> Result<u32> {
        let x = self.scalar(id)?;
        let bits = self.b.as_bits(x).filter(|_| x.scalar.is_integer());
        Ok(bits.ok_or_else(|| invalid!("%{id} is not a constant integer"))?.min(u32::MAX.into()) as u32)
    }
}
