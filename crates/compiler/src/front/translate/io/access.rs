//! Loads and stores of inputs and outputs.

use super::fragment::Weights;
use super::{Port, Slot};
use crate::emit::{Num, Scalar, Values};
use crate::error::Result;
use crate::front::pointer::{Pointer, SlotRange};
use crate::front::translate::Translator;
use crate::front::values::Operand;
use crate::ir::{Input, Local, Number, Value, Width};
use neep_hw::Stage;
use spirv::BuiltIn;
use std::ops::Range;

impl Translator<'_> {
    /// A slot's value in the 32 bits of its port.
    pub(super) fn widen_for_port(&mut self, slot: Slot, value: Value) -> Value {
        let number = if slot.is_signed { Number::Signed } else { Number::Unsigned };
        match slot.scalar {
            Scalar::Float16 => self.b.resize(value, Number::Float, Width::Full),
            Scalar::Int8 | Scalar::Int16 => self.b.word_of(Num::new(slot.scalar, value), number),
            _ => value,
        }
    }

    fn narrow_from_port(&mut self, slot: Slot, value: Value) -> Value {
        match slot.scalar {
            Scalar::Float16 => self.b.resize(value, Number::Float, Width::Half),
            Scalar::Int8 | Scalar::Int16 => self.b.extend(Num::word(value), Number::Unsigned, slot.scalar).low,
            _ => value,
        }
    }

    /// Adds what the pointer points to to the pool. `weights` replaces the interpolation that the variable declares.
    pub fn load_ports(&mut self, range: SlotRange, pointer: Pointer, weights: Option<Weights>) -> Result<()> {
        let first = self.values.mark();
        let is_dynamic = pointer.offset != Value::ZERO;
        // The piece that was last copied to a local, for a dynamic index.
        let mut copy = None;
        for scalar in 0..self.types[pointer.ty].scalars {
            let Some(index) = range.slot(pointer, scalar) else {
                // A constant index is past the end of its array.
                self.values.roll_back(first);
                return self.push_filler(pointer.ty, true);
            };
            self.io.slots[index as usize].is_read = true;
            let slot = self.io.slot(index);
            let piece = self.io.piece(&slot).clone();
            let within = index - piece.slots.start;
            let width = slot.scalar.width();
            let value = if let Some(local) = piece.local {
                ir!(self.b, load_indexed(local, iadd_imm(pointer.offset, within), width))
            } else if self.is_in_memory(slot) && !(is_dynamic && slot.port.is_level()) {
                let word = self.load_chained(index, pointer.base[0], pointer.offset);
                self.narrow_from_port(slot, word)
            } else if !is_dynamic {
                self.read_input(index, weights)?
            } else {
                let local = match copy {
                    Some((copied, local)) if copied == slot.piece => local,
                    _ => self.copy_inputs(piece.slots, weights)?,
                };
                copy = Some((slot.piece, local));
                ir!(self.b, load_indexed(local, iadd_imm(pointer.offset, within), width))
            };
            self.values.push(value);
        }
        Ok(())
    }

    /// Reads a run of inputs into a local, which unlike them can be indexed.
    fn copy_inputs(&mut self, slots: Range<u32>, weights: Option<Weights>) -> Result<Local> {
        self.spend(slots.len() as u32)?;
        let mut values = Values::new();
        for index in slots {
            values.push(self.read_input(index, weights)?);
        }
        let local = self.b.new_local(values.len() as u32);
        for (at, value) in (0..).zip(values) {
            self.b.store_local(local, at, value);
        }
        Ok(local)
    }

    fn read_input(&mut self, index: u32, weights: Option<Weights>) -> Result<Value> {
        let slot = self.io.slot(index);
        let word = match (slot.port, self.info.stage()) {
            _ if self.is_in_memory(slot) => self.load_chained(index, Value::ZERO, Value::ZERO),
            (Port::Generic(index), Stage::Vertex) => self.b.input(Input::Attribute(index)),
            (Port::Generic(_), _) | (Port::BuiltIn(BuiltIn::ClipDistance | BuiltIn::CullDistance, _), _) => {
                self.read_varying(slot, weights)?
            }
            (Port::BuiltIn(built_in, index), _) => self.built_in(built_in, index)?,
        };
        Ok(self.narrow_from_port(slot, word))
    }

    pub fn store_ports(&mut self, range: SlotRange, pointer: Pointer, operand: Operand) -> Result<()> {
        for scalar in 0..operand.len {
            let Some(index) = range.slot(pointer, scalar) else { break };
            let slot = self.io.slot(index);
            let value = self.values.get(operand.first + scalar);
            let piece = self.io.piece(&slot).clone();
            ensure!(piece.is_output, "an input is stored to");
            // A dynamic index may reach any slot of the piece.
            let reached = if pointer.offset == Value::ZERO { index..index + 1 } else { piece.slots.clone() };
            self.budget.charge(reached.len() / 8);
            for index in reached {
                self.io.slots[index as usize].is_written = true;
            }
            match piece.local {
                Some(local) => {
                    let offset = self.b.iadd_imm(pointer.offset, index - piece.slots.start);
                    self.b.store_indexed(local, offset, value);
                }
                None => {
                    let word = self.widen_for_port(slot, value);
                    self.store_chained(index, pointer.base[0], pointer.offset, word);
                }
            }
        }
        Ok(())
    }
}
