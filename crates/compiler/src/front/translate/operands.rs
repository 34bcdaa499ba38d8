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

    /// What the result is made of.
    #[inline]
    pub fn result_scalar(&self, inst: Instruction<'_>) -> Result<Scalar> {
        let ty = &self.types[self.result_type(inst)?];
        ty.scalar.ok_or_else(|| invalid!("the result is not a scalar, vector or matrix"))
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
        let scalars = self.values.mark() - first;
        ensure!(scalars == self.types[ty].scalars as usize, "the result type does not suit the operands");
        self.values.define(inst.word(2)?, ty, Meaning::Values(first as u32))
    }

    #[inline]
    pub fn define(&mut self, inst: Instruction<'_>, values: &[Value]) -> Result<()> {
        let first = self.values.mark();
        self.values.extend(values);
        self.define_from(inst, first)
    }

    pub fn define_num(&mut self, inst: Instruction<'_>, x: Num) -> Result<()> {
        let first = self.values.mark();
        self.values.push_num(x);
        self.define_from(inst, first)
    }

    /// Any value. A pointer is materialised.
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
            let found_id = self.types[found].id;
            let wanted_id = self.types[wanted].id;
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
        let wants_floats = number == Number::Float;
        let wanted = if wants_floats { "floats" } else { "integers" };
        ensure!(numbers.scalar.is_float() == wants_floats, "%{id} is not made of {wanted}");
        let mut words = Values::new();
        for index in 0..numbers.count {
            let x = self.values.component(numbers, index);
            words.push(match x.scalar {
                Scalar::Float32 | Scalar::Int32 | Scalar::Bool => x.low,
                Scalar::Float16 => self.b.resize(x.low, number, Width::Full),
                _ => self.b.word_of(x, number),
            });
        }
        Ok(words)
    }

    /// The first `count` of those.
    pub fn leading(&mut self, id: Id, number: Number, count: usize) -> Result<Values> {
        let mut words = self.words(id, number)?;
        ensure!(words.len() >= count, "%{id} has fewer than {count} components");
        words.truncate(count);
        Ok(words)
    }

    /// The first component of an operand, as a 32-bit float.
    pub fn float(&mut self, id: Id) -> Result<Value> {
        Ok(self.leading(id, Number::Float, 1)?[0])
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
        let bits = bits.ok_or_else(|| invalid!("%{id} is not a constant integer"))?;
        Ok(u32::try_from(bits).unwrap_or(u32::MAX))
    }
}
