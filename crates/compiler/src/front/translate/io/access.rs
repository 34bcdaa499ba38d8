//! Loads and stores of inputs and outputs.

use super::fragment::Weights;
use super::{Port, Slot};
use crate::emit::{Num, Scalar, Values};
use crate::error::Result;
use crate::front::pointer::{Pointer, SlotRange};
use crate::front::translate::Translator;
use crate::front::values::Operand;
use crate::ir::{Input, Number, Value, Width};
use neep_hw::Stage;

impl Translator<'_> {
    /// A slot's value in the 32 bits of its port.
    pub(super) fn widened(&mut self, slot: Slot, value: Value) -> Value {
        match slot.scalar {
            Scalar::Float16 => self.b.resize(value, Number::Float, Width::Full),
            Scalar::Int8 | Scalar::Int16 => self
                .b
                .word_of(Num::new(slot.scalar, value), if slot.is_signed { Number::Signed } else { Number::Unsigned }),
            _ => value,
        }
    }

    fn narrowed(&mut self, slot: Slot, value: Value) -> Value {
        match slot.scalar {
            Scalar::Float16 => self.b.resize(value, Number::Float, Width::Half),
            Scalar::Int8 | Scalar::Int16 => self.b.extend(Num::word(value), Number::Unsigned, slot.scalar).low,
            _ => value,
        }
    }

    /// Adds what the pointer points to to the pool. `weights` replaces the interpolation that the variable declares.
    pub fn load_ports(&mut self, range: SlotRange, pointer: Pointer, weights: Option<Weights>) -> Result<()> {
        // The piece that was last copied to a local, for a dynamic index.
        let mut copy = None;
        for scalar in 0..self.types[pointer.ty].scalars {
            let Some(index) = range.slot(pointer, scalar) else {
                self.values.roll_back(self.values.mark() - scalar as usize);
                return self.push_filler(pointer.ty, true);
            };
            self.io.slots[index as usize].is_read = true;
            let slot = self.io.slots[index as usize];
            let piece = self.io.pieces[slot.piece as usize].clone();
            let (within, width) = (index - piece.slots.start, slot.scalar.width());
            let value = if let Some(local) = piece.local {
                ir!(self.b, load_indexed(local, iadd_imm(pointer.offset, within), width))
            } else if self.is_in_memory(slot) && (pointer.offset == Value::ZERO || !slot.port.is_level()) {
                let word = self.load_chained(index, pointer.base[0], pointer.offset);
                self.narrowed(slot, word)
            } else if pointer.offset == Value::ZERO {
                self.read_input(index, weights)?
            } else {
                let local = match copy {
                    Some((copied, local)) if copied == slot.piece => local,
                    _ => {
                        self.spend(piece.slots.len() as u32)?;
                        let values: Values =
                            piece.slots.map(|index| self.read_input(index, weights)).collect::<Result<_>>()?;
                        let local = self.b.new_local(values.len() as u32);
                        (0..).zip(values).for_each(|(at, value)| self.b.store_local(local, at, value));
                        copy.insert((slot.piece, local)).1
                    }
                };
                ir!(self.b, load_indexed(local, iadd_imm(pointer.offset, within), width))
            };
            self.values.push(value);
        }
        Ok(())
    }

    fn read_input(&mut self, index: u32, weights: Option<Weights>) -> Result<Value> {
        let slot = self.io.slots[index as usize];
        let word = match (slot.port, self.info.stage()) {
            _ if self.is_in_memory(slot) => self.load_chained(index, Value::ZERO, Value::ZERO),
            (Port::Generic(index), Stage::Vertex) => self.b.input(Input::Attribute(index)),
            (Port::Generic(_), _)
            | (Port::BuiltIn(spirv::BuiltIn::ClipDistance | spirv::BuiltIn::CullDistance, _), _) => {
                self.read_varying(slot, weights)?
            }
            (Port::BuiltIn(built_in, index), _) => self.built_in(built_in, index)?,
        };
        Ok(self.narrowed(slot, word))
    }

    pub fn store_ports(&mut self, range: SlotRange, pointer: Pointer, operand: Operand) -> Result<()> {
        for scalar in 0..operand.len {
            let Some(index) = range.slot(pointer, scalar) else { break };
            let (slot, value) = (self.io.slots[index as usize], self.values.get(operand.first + scalar));
            let piece = self.io.pieces[slot.piece as usize].clone();
            ensure!(piece.is_output, "an input is stored to");
            let reached = if pointer.offset == Value::ZERO { index..index + 1 } else { piece.slots.clone() };
            self.budget.charge(reached.len() / 8);
            reached.for_each(|index| self.io.slots[index as usize].is_written = true);
            match piece.local {
                Some(local) => {
                    ir!(self.b, store_indexed(local, iadd_imm(pointer.offset, index - piece.slots.start), value))
                }
                None => {
                    let word = self.widened(slot, value);
                    self.store_chained(index, pointer.base[0], pointer.offset, word);
                }
            }
        }
        Ok(())
    }
}
