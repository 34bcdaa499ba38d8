//! The builder's memory accesses, with addresses in the form that the hardware takes.

use super::Builder;
use crate::ir::function::{Inst, Value};
use crate::ir::op::{Access, Atomic, Memory, Op, Space, Width};
use crate::rules::rule;

/// Two words of address, an index, and the data of a 64-bit compare-and-swap.
const MOST_ARGS: usize = 7;
/// How far [`Builder::split_constant`] looks into an expression.
const SPLIT_DEPTH: u32 = 6;
/// A term leaves a 24-bit product only below this size, so that what is left of the factor still fits.
const LARGEST_MUL24_TERM: u32 = 1 << 16;
const DWORD_SHIFT: u8 = 2;
/// The largest constant that an address keeps apart from its index, in bytes. With no buffer as large, the index that
/// is left is a small signed number.
const LARGEST_CONSTANT: u64 = 1 << 30;

/// The byte address base + (`offset` << `memory.shift`) + `constant`. It is aligned to the size of the access.
///
/// A shader's arithmetic may wrap on the way to an index that is in range. So `offset` counts in the largest unit that
/// its strides allow, where sums and products are exact modulo 2³². Scaling it to bytes and back would lose its top bits.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub memory: Memory,
    /// The descriptor index and anything, or a global address's low and high word. Other spaces ignore it.
    pub base: [Value; 2],
    /// Full. In global memory, `offset` and `constant` are each zero-extended before they are added.
    pub offset: Value,
    pub constant: u32,
}

impl Address {
    /// An address in a space that has no base.
    pub fn within(space: Space, offset: Value, constant: u32) -> Self {
        Self { memory: Memory::new(space, 0, Access::NONE), base: [Value::ZERO; 2], offset, constant }
    }
}

/// What is left of an offset after a constant was split off may be negative.
fn shift_right(memory: Memory) -> Op {
    if memory.space == Space::Global { Op::Shr } else { Op::Ashr }
}

impl Builder {
    /// `index` · `stride`. It is `bounded` if the array is under 8 MiB and an index outside it may give any address.
    pub fn scale_index(&mut self, index: Value, stride: u32, bounded: bool) -> Value {
        let stride = self.int(stride);
        self.binary(if bounded { Op::IMul24 } else { Op::IMul }, index, stride)
    }

    pub fn load(&mut self, address: Address, width: Width) -> Value {
        self.access(address, width, &[], Op::Load)
    }

    pub fn store(&mut self, address: Address, value: Value) {
        self.access(address, self.width(value), &[value], Op::Store);
    }

    /// Gives the old value.
    pub fn atomic(&mut self, address: Address, atomic: Atomic, data: &[Value]) -> Value {
        self.access(address, Width::Full, data, |memory| Op::Atomic(memory, atomic))
    }

    /// Does again, with other arguments, what an instruction of another function does.
    #[inline]
    pub fn repeat(&mut self, inst: &Inst, args: &[Value]) -> Value {
        let (Op::Load(memory) | Op::Store(memory) | Op::Atomic(memory, _)) = inst.op else {
            return self.apply(inst.op, inst.width, inst.imm, args);
        };
        let (base, rest) = args.split_at(memory.base_len());
        // After the base come the offset and any data.
        let base = [0, 1].map(|index| base.get(index).copied().unwrap_or(Value::ZERO));
        let address = Address { memory, base, offset: rest[0], constant: inst.imm };
        match inst.op {
            Op::Load(_) => self.load(address, inst.width),
            Op::Atomic(_, atomic) => self.atomic(address, atomic, &rest[1..]),
            _ => {
                self.store(address, rest[1]);
                Value::ZERO
            }
        }
    }

    /// The variable part of an address, in bytes.
    pub fn byte_offset(&mut self, address: Address) -> Value {
        self.shl_imm(address.offset, address.memory.shift.into())
    }

    fn access(&mut self, address: Address, width: Width, data: &[Value], make: impl Fn(Memory) -> Op) -> Value {
        let base_len = address.memory.base_len();
        let mut room = [Value::ZERO; MOST_ARGS];
        room[..2].copy_from_slice(&address.base);
        let args = &mut room[..base_len + 1 + data.len()];
        args[base_len] = address.offset;
        if !data.is_empty() {
            args[base_len + 1..].copy_from_slice(data);
        }
        if !self.lowers && !self.check(make(address.memory), width, address.constant, args) {
            return Value::ZERO;
        }
        let address = self.gather_constant(address);
        let address = self.rescale(address, address.memory.size(width));
        args[base_len] = address.offset;
        self.emit(make(address.memory), width, address.constant, args)
    }

    /// Moves the constant terms of the offset to the address's constant, where the instruction's immediate takes them.
    fn gather_constant(&mut self, address: Address) -> Address {
        let is_global = address.memory.space == Space::Global;
        // A global offset does not wrap, so a constant term may leave it only if nothing is left.
        if address.offset == Value::ZERO || (is_global && self.as_constant(address.offset).is_none()) {
            return address;
        }
        let (rest, term) = self.split_constant(address.offset);
        let extend = |bits: u32| if is_global { i64::from(bits) } else { i64::from(bits as i32) };
        let constant = extend(address.constant) + (extend(term) << address.memory.shift);
        if constant.unsigned_abs() > LARGEST_CONSTANT || !rule("address-constant") {
            return address;
        }
        Address { offset: rest, constant: constant as u32, ..address }
    }

    /// The same address, with an offset in the unit that the instruction for an access of `size` bytes counts in.
    /// A uniform whose place in its vec4 is not constant counts dwords.
    fn rescale(&mut self, address: Address, size: u32) -> Address {
        let space = address.memory.space;
        let usual_shift = space.index_shift(size);
        if let Some(rescaled) = self.in_unit(address, usual_shift, size) {
            return rescaled;
        }
        let shift = if space == Space::Uniform { DWORD_SHIFT } else { usual_shift };
        self.in_unit(address, shift, size).unwrap_or_else(|| self.aligned_as_a_sum(address, shift, size))
    }

    /// The same address, with an offset that counts 2^`shift` bytes, if it is sure to be a whole number of those.
    #[inline]
    fn in_unit(&mut self, address: Address, shift: u8, size: u32) -> Option<Address> {
        let Address { memory, offset, constant, .. } = address;
        let rescaled = Address { memory: Memory { shift, ..memory }, ..address };
        if shift == memory.shift || offset == Value::ZERO {
            return Some(rescaled);
        }
        if shift < memory.shift && rule("address-in-smaller-unit") {
            let offset = self.shl_imm(offset, (memory.shift - shift).into());
            return Some(Address { offset, ..rescaled });
        }
        let count = u32::from(shift.checked_sub(memory.shift)?);
        let is_whole = self.possible_bits(offset).trailing_zeros() >= count && constant.is_multiple_of(size);
        (is_whole && rule("address-in-larger-unit"))
            .then(|| Address { offset: self.binary_imm(shift_right(memory), offset, count), ..rescaled })
    }

    /// Only the sum is aligned, so the offset takes over the constant's low bits.
    fn aligned_as_a_sum(&mut self, address: Address, shift: u8, size: u32) -> Address {
        if !rule("address-aligned-as-a-sum") {
            return address;
        }
        let low_bits = address.constant % size;
        let bytes = self.byte_offset(address);
        let aligned = self.iadd_imm(bytes, low_bits);
        let offset = self.binary_imm(shift_right(address.memory), aligned, shift.into());
        Address { memory: Memory { shift, ..address.memory }, offset, constant: address.constant - low_bits, ..address }
    }

    /// Writes a full `value` as another value plus a constant, modulo 2³².
    pub fn split_constant(&mut self, value: Value) -> (Value, u32) {
        self.split_within(value, SPLIT_DEPTH)
    }

    fn split_within(&mut self, value: Value, depth: u32) -> (Value, u32) {
        let inst = self.function[value];
        let split = match inst.op {
            Op::Const => Some((Value::ZERO, inst.imm)),
            Op::IAdd if depth > 0 => self.split_sum(&inst, depth - 1),
            Op::Shl | Op::IMul | Op::IMul24 if depth > 0 => self.split_product(&inst, depth - 1),
            Op::And if depth > 0 => self.split_alignment(&inst, depth - 1),
            _ => None,
        };
        split.unwrap_or((value, 0))
    }

    /// (a + j) + (b + k) = (a + b) + (j + k)
    fn split_sum(&mut self, sum: &Inst, depth: u32) -> Option<(Value, u32)> {
        let (left, left_term) = self.split_within(sum.arg(0), depth);
        let (right, right_term) = self.split_within(sum.arg(1), depth);
        let has_term = left_term != 0 || right_term != 0;
        (has_term && rule("split-sum")).then(|| (self.iadd(left, right), left_term.wrapping_add(right_term)))
    }

    /// (a + j) & k = (a & k) + j, if k only clears low bits that j lacks.
    fn split_alignment(&mut self, masked: &Inst, depth: u32) -> Option<(Value, u32)> {
        let mask = self.as_constant(masked.arg(1)).filter(|mask| mask.wrapping_neg().is_power_of_two())?;
        let (rest, term) = self.split_within(masked.arg(0), depth);
        (term != 0 && term & !mask == 0 && rule("split-alignment")).then(|| (self.and_imm(rest, mask), term))
    }

    /// (a + j) · k = a · k + j · k, where the product may be a shift.
    fn split_product(&mut self, product: &Inst, depth: u32) -> Option<(Value, u32)> {
        let scale = self.as_constant(product.arg(1))?;
        let (rest, term) = self.split_within(product.arg(0), depth);
        let overflows_factor = product.op == Op::IMul24 && (term as i32).unsigned_abs() >= LARGEST_MUL24_TERM;
        if term == 0 || overflows_factor || !rule("split-product") {
            return None;
        }
        let scaled_term = if product.op == Op::Shl { term.wrapping_shl(scale) } else { term.wrapping_mul(scale) };
        Some((self.binary(product.op, rest, product.arg(1)), scaled_term))
    }
}
