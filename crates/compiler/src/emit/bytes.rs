//! Loads and stores of scalars, including those smaller than an address space can access.

use super::Emitter;
use super::scalar::Scalar;
use crate::ir::{Access, Address, Atomic, Memory, Number, Space, Value, Width};

/// One scalar of an object in memory. A 64-bit integer or an address is two.
#[derive(Clone, Copy)]
pub struct Leaf {
    /// In bytes, from the start of the object.
    pub offset: u32,
    pub scalar: Scalar,
}

impl Leaf {
    fn bytes(self) -> u32 {
        self.scalar.bits() / 8
    }
}

fn advanced(address: Address, bytes: u32) -> Address {
    Address { constant: address.constant.wrapping_add(bytes), ..address }
}

/// The address, as an access of `bytes` bytes needs it.
fn sized(mut address: Address, bytes: u32) -> Address {
    address.memory.access = address.memory.access.with(Access::BYTE, bytes == 1);
    address
}

fn width_of(bytes: u32) -> Width {
    if bytes == 4 { Width::Full } else { Width::Half }
}

impl Emitter {
    /// The fewest bytes that one access to a space moves.
    fn smallest_access(&self, space: Space) -> u32 {
        match space {
            Space::Buffer if self.gpu.has_16bit_buffers => 2,
            Space::Buffer | Space::Uniform | Space::Push => 4,
            _ => 1,
        }
    }

    /// Whether the variable part of an address is a multiple of `unit`.
    fn keeps_alignment(&self, address: Address, unit: u32) -> bool {
        let possible_bytes = self.possible_bits(address.offset) << address.memory.shift;
        address.memory.space != Space::Global && possible_bytes & (unit - 1) == 0
    }

    /// The aligned `unit` bytes that hold the byte at `address`, and that byte's place among them in bits.
    fn container(&mut self, address: Address, unit: u32) -> (Address, Value) {
        let (constant, within) = (address.constant & !(unit - 1), address.constant & (unit - 1));
        if self.keeps_alignment(address, unit) {
            return (Address { constant, ..address }, self.int(8 * within));
        }
        let bytes = ir!(self, iadd_imm(byte_offset(address), within));
        let offset = self.and_imm(bytes, !(unit - 1));
        let memory = Memory { shift: 0, ..address.memory };
        (Address { memory, offset, constant, ..address }, ir!(self, shl_imm(and_imm(bytes, unit - 1), 3)))
    }

    pub fn load_leaf(&mut self, start: Address, leaf: Leaf) -> Value {
        let (address, smallest) = (advanced(start, leaf.offset), self.smallest_access(start.memory.space));
        let loaded = if leaf.bytes() >= smallest {
            self.load(sized(address, leaf.bytes()), leaf.scalar.width())
        } else {
            // Where it can, a byte comes from its whole word, so that its neighbours share the load.
            let unit = if self.keeps_alignment(address, 4) { 4 } else { smallest };
            let (container, shift) = self.container(address, unit);
            let width = width_of(unit);
            let shifted = ir!(self, shr(load(container, width), resize(shift, Number::Unsigned, width)));
            self.resize(shifted, Number::Unsigned, Width::Half)
        };
        self.clear_spare_bits(leaf.scalar, loaded)
    }

    pub fn store_leaves(&mut self, start: Address, leaves: &[Leaf], values: &[Value]) {
        let smallest = self.smallest_access(start.memory.space);
        let mut next = 0;
        while next < leaves.len().min(values.len()) {
            let (leaf, address) = (leaves[next], advanced(start, leaves[next].offset));
            if leaf.bytes() >= smallest {
                self.store(sized(address, leaf.bytes()), values[next]);
                next += 1;
                continue;
            }
            // Small neighbours that are known to share a word or a half are stored together.
            let alignment = [4, 2].into_iter().find(|&unit| self.keeps_alignment(address, unit)).unwrap_or(1);
            let room = ((alignment - address.constant % alignment) / leaf.bytes()).max(1);
            let follows = |&(index, other): &(u32, &Leaf)| {
                other.bytes() == leaf.bytes() && other.offset == leaf.offset.wrapping_add(index * leaf.bytes())
            };
            let count = (0..room).zip(&leaves[next..]).take_while(follows).count().min(values.len() - next);
            let (pieces, bytes) = (&values[next..next + count], count as u32 * leaf.bytes());
            if bytes >= smallest && bytes != 3 && address.constant.is_multiple_of(bytes) {
                let joined = self.join(pieces, 8 * leaf.bytes(), width_of(bytes));
                self.store(address, joined);
            } else {
                ir!(self, store_within_word(address, bytes, join(pieces, 8 * leaf.bytes(), Width::Full)));
            }
            next += count;
        }
    }

    /// Another fiber may be writing the rest of the word, so the old bits are cleared and the new ones set by atomics.
    fn store_within_word(&mut self, address: Address, bytes: u32, value: Value) {
        let (word, shift) = self.container(address, 4);
        let others = ir!(self, not(shl(int(u32::MAX >> (32 - 8 * bytes)), shift)));
        let bits = self.shl(value, shift);
        self.atomic(word, Atomic::And, &[others]);
        self.atomic(word, Atomic::Or, &[bits]);
    }
}
