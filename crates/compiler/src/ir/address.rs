//! The builder's memory accesses, with addresses in the form that the hardware takes.

use super::builder::Builder;
use super::function::{Inst, Value};
use super::op::{Access, Atomic, Memory, Op, Space, Width};
use smallvec::SmallVec;

/// How far the helpers here look into an expression.
const DEPTH: u32 = 6;

/// The byte address base + `offset` + `constant`. It is aligned to the size of the access.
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
    pub fn repeat(&mut self, inst: &Inst, args: &[Value]) -> Value {
        let (Op::Load(memory) | Op::Store(memory) | Op::Atomic(memory, _)) = inst.op else {
            return self.apply(inst.op, inst.width, inst.imm, args);
        };
        let (base, rest) = args.split_at(memory.base_len());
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

    /// The optimiser passes an address that has been through here before, whose offset counts in `memory.shift`.
    fn access(&mut self, address: Address, width: Width, data: &[Value], make: impl Fn(Memory) -> Op) -> Value {
        let Address { mut memory, base, mut offset, mut constant } = address;
        let mut args: SmallVec<[Value; 5]> = SmallVec::from_slice(&base[..memory.base_len()]);
        args.push(offset);
        args.extend_from_slice(data);
        if !self.lowers && !self.check(make(memory), width, constant, &args) {
            return Value::ZERO;
        }
        // A global offset does not wrap, so a constant term may leave it only if nothing is left.
        if memory.space != Space::Global || self.as_constant(offset).is_some() {
            let (rest, term) = self.split_constant(offset);
            let term = term << memory.shift;
            if memory.space != Space::Global || constant.checked_add(term).is_some() {
                (offset, constant) = (rest, constant.wrapping_add(term));
            }
        }
        let size = memory.size(width);
        let wanted = match memory.space {
            Space::Uniform => 4,
            Space::Push | Space::Buffer | Space::Global => size.trailing_zeros(),
            Space::Shared | Space::InterStage | Space::Private => 0,
        };
        let missing = wanted.saturating_sub(memory.shift.into());
        if missing > 0 {
            if memory.space != Space::Global && self.possible_bits(offset).trailing_zeros() >= missing {
                offset = self.divide_exactly(offset, missing, DEPTH);
            } else if memory.space == Space::Uniform {
                return self.load_unaligned_uniform(Address { memory, base, offset, constant });
            } else if constant.is_multiple_of(size) && self.possible_bits(offset).trailing_zeros() >= missing {
                offset = self.divide_exactly(offset, missing, DEPTH);
            } else {
                let whole = self.iadd_imm(offset, constant % size);
                (offset, constant) = (self.shr_imm(whole, missing), constant - constant % size);
            }
            memory.shift = wanted as u8;
        }
        args[memory.base_len()] = offset;
        self.emit(make(memory), width, constant, &args)
    }

    /// `ldc` takes a constant component, so a dynamic one is picked from the whole vec4.
    fn load_unaligned_uniform(&mut self, address: Address) -> Value {
        if !self.lowers {
            self.function.needs_lowering = true;
            return self.emit(
                Op::Load(address.memory),
                Width::Full,
                address.constant,
                &[address.base[0], address.offset],
            );
        }
        let bytes = self.iadd_imm(address.offset, address.constant);
        let vector =
            Address { memory: Memory { shift: 4, ..address.memory }, offset: self.shr_imm(bytes, 4), ..address };
        let [x, y, z, w] = [0, 4, 8, 12].map(|constant| self.load(Address { constant, ..vector }, Width::Full));
        let (is_odd, is_upper) = (self.and_imm(bytes, 4), self.and_imm(bytes, 8));
        let (lower, upper) = (self.select(is_odd, y, x), self.select(is_odd, w, z));
        self.select(is_upper, upper, lower)
    }

    /// Writes a full `value` as another value plus a constant.
    pub fn split_constant(&mut self, value: Value) -> (Value, u32) {
        self.split_within(value, DEPTH)
    }

    fn split_within(&mut self, value: Value, depth: u32) -> (Value, u32) {
        let inst = self.function[value];
        let (x, y) = (inst.arg(0), inst.arg(1));
        match inst.op {
            Op::Const => (Value::ZERO, inst.imm),
            Op::IAdd if depth > 0 => {
                let ((x, first), (y, second)) = (self.split_within(x, depth - 1), self.split_within(y, depth - 1));
                if (first, second) == (0, 0) { (value, 0) } else { (self.iadd(x, y), first.wrapping_add(second)) }
            }
            Op::Shl | Op::IMul | Op::IMul24 if depth > 0 && self.as_constant(y).is_some() => {
                let (rest, term) = self.split_within(x, depth - 1);
                let by = self.function[y].imm;
                if term == 0 || (inst.op == Op::IMul24 && (term as i32).unsigned_abs() >= 1 << 16) {
                    return (value, 0);
                }
                let term = if inst.op == Op::Shl { term << (by & 31) } else { term.wrapping_mul(by) };
                (self.binary(inst.op, rest, y), term)
            }
            _ => (value, 0),
        }
    }

    /// `value` >> `count`, for a multiple of 2^`count` whose parts did not overflow.
    fn divide_exactly(&mut self, value: Value, count: u32, depth: u32) -> Value {
        let inst = self.function[value];
        let (x, y) = (inst.arg(0), inst.arg(1));
        let divides = |builder: &Self, value: Value| builder.possible_bits(value).trailing_zeros() >= count;
        match (inst.op, self.as_constant(y)) {
            (Op::Shl, Some(by)) if by >= count => self.shl_imm(x, by - count),
            (Op::Shl, Some(by)) if depth > 0 => self.divide_exactly(x, count - by, depth - 1),
            (Op::IMul | Op::IMul24, Some(by)) if by.trailing_zeros() >= count => {
                let by = self.int((by as i32 >> count) as u32);
                self.binary(inst.op, x, by)
            }
            (Op::IAdd, _) if depth > 0 && divides(self, x) && divides(self, y) => {
                let (x, y) = (self.divide_exactly(x, count, depth - 1), self.divide_exactly(y, count, depth - 1));
                self.iadd(x, y)
            }
            // What is left after a constant was split off may be negative.
            _ if self.possible_bits(value) >> 31 != 0 => {
                let count = self.int(count);
                self.binary(Op::Ashr, value, count)
            }
            _ => self.shr_imm(value, count),
        }
    }
}
