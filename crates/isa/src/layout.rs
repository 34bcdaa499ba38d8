//! Where each field of each form lies in the 64-bit word. The one description serves both directions.
//!
//! A description passes every field of a given instruction through a [`Wire`] and builds a second instruction from
//! what comes back. The encoder's wire stores the value and returns what fitted; the decoder's returns the word's bits.
//!
//! Calls give a field's lowest bit and then its width. Whatever decides the layout of later fields must be taken from
//! what came back, never from the given instruction, which is blank when decoding.

use crate::instruction::{Binding, Flags, IndexMode, Instruction, Named, Type};
use crate::opcode::{Form, Opcode};
use crate::operand::{A0, FLOAT_TABLE, Marks, Operand, OperandKind};
use neep_hw::Generation;

/// The lowest bit of the category, which ends the word.
pub(crate) const CATEGORY_BIT: u32 = 61;

/// What the opcode field holds in forms whose own opcode lies elsewhere.
const CONDITIONAL_BRANCH: u32 = 1;
const VARYING: u32 = 57;
const DOT_PRODUCT: u32 = 13;
const BROADCAST: u32 = 62;
const QUAD_SHUFFLE: u32 = 63;
const ALIAS: u32 = 8;

/// One direction of the conversion between fields and bits.
pub(crate) trait Wire {
    /// `width` bits from bit `low`.
    fn field(&mut self, low: u32, width: u32, value: u32) -> u32;
    /// Bits that every instruction of the opcode has.
    fn fixed(&mut self, low: u32, width: u32, value: u32);
    /// The fields have no meaning.
    fn reject(&mut self);

    /// Rejects unless the fields so far agree with each other.
    #[inline]
    fn require(&mut self, agree: bool) {
        if !agree {
            self.reject();
        }
    }

    #[inline]
    fn bit(&mut self, at: u32, value: bool) -> bool {
        self.field(at, 1, value.into()) != 0
    }

    #[inline]
    fn signed(&mut self, low: u32, width: u32, value: i32) -> i32 {
        let unused = 32 - width;
        let bits = self.field(low, width, value as u32);
        (bits << unused) as i32 >> unused
    }

    /// A number from 1, stored less one.
    #[inline]
    fn ordinal(&mut self, low: u32, width: u32, value: u32) -> u32 {
        self.field(low, width, value.wrapping_sub(1)) + 1
    }

    #[inline]
    fn named<T: Named>(&mut self, low: u32, width: u32, value: T) -> T {
        let number = self.field(low, width, value.number());
        let found = T::VALUES.iter().map(|&(value, _)| value).find(|value| value.number() == number);
        self.require(found.is_some());
        found.unwrap_or(value)
    }

    /// A register of the given width. Address registers and predicates keep their own.
    #[inline]
    fn register(&mut self, low: u32, operand: Operand, half: bool) -> Operand {
        let register = Operand::full(self.field(low, 8, operand.number()));
        register.with_half(register.is_address() || (half && !register.is_predicate()))
    }

    /// A full register, or an 8-bit immediate if the bit `switch` is set.
    #[inline]
    fn register_or_immediate(&mut self, low: u32, switch: u32, operand: Operand) -> Operand {
        if self.bit(switch, operand.is_immediate()) {
            Operand::immediate(self.field(low, 8, operand.number()) as i32)
        } else {
            self.register(low, operand, false)
        }
    }
}

/// Passes `given` through `wire`.
pub(crate) fn describe(wire: &mut impl Wire, given: &Instruction, generation: Generation) -> Instruction {
    let mut pass = Pass::start(wire, given, generation);
    match given.opcode.category() {
        0 => pass.flow(),
        1 => pass.moves(),
        2 | 4 => pass.two_sources(),
        3 => pass.three_sources(),
        5 => pass.texture(),
        6 => pass.memory(),
        _ if pass.form == Form::Alias => pass.alias(),
        _ => pass.barrier(),
    }
    pass.out
}

/// The same for cat2 and cat4. Most instructions are these or cat3, and the encoder is several times as fast where
/// one function holds all that it does for them.
#[inline(always)]
pub(crate) fn describe_two_sources(wire: &mut impl Wire, given: &Instruction, generation: Generation) -> Instruction {
    let mut pass = Pass::start(wire, given, generation);
    pass.two_sources();
    pass.out
}

/// The same for cat3.
#[inline(always)]
pub(crate) fn describe_three_sources(wire: &mut impl Wire, given: &Instruction, generation: Generation) -> Instruction {
    let mut pass = Pass::start(wire, given, generation);
    pass.three_sources();
    pass.out
}

/// One instruction on its way through a wire.
struct Pass<'a, W> {
    wire: &'a mut W,
    given: &'a Instruction,
    /// What has come back so far.
    out: Instruction,
    form: Form,
    code: u32,
    generation: Generation,
}

impl<'a, W: Wire> Pass<'a, W> {
    /// Passes the fields that every instruction has.
    #[inline(always)]
    fn start(wire: &'a mut W, given: &'a Instruction, generation: Generation) -> Self {
        // Fields that only some forms have start blank, so that the encoder notices one that this form has no room for.
        let blank = Instruction::new(given.opcode);
        let Instruction { flags, repeat, nops, dst, src, offset, first_const, binding, .. } = blank;
        let out = Instruction { flags, repeat, nops, dst, src, offset, first_const, binding, ..*given };
        let mut pass =
            Pass { wire, given, out, code: given.opcode.code().into(), form: given.opcode.form(), generation };
        pass.wire.fixed(CATEGORY_BIT, 3, given.opcode.category().into());
        pass.flag(59, Flags::JP);
        pass.flag(60, Flags::SY);
        pass
    }

    /// Whether the forms that the a7xx brought are there.
    #[inline]
    fn is_from_a7xx(&self) -> bool {
        self.generation >= Generation::A7xx
    }

    #[inline(always)]
    fn flag(&mut self, at: u32, flag: Flags) {
        let set = self.wire.bit(at, self.given.has(flag));
        self.out.flags.set(flag, set);
    }

    /// Passes a mark of the source `index`, which has come back already.
    #[inline(always)]
    fn mark(&mut self, index: usize, at: u32, mark: Marks) {
        let set = self.wire.bit(at, self.given.src[index].has(mark));
        self.out.src[index].marks.set(mark, set);
    }

    #[inline(always)]
    fn repeat(&mut self, width: u32) {
        self.out.repeat = self.wire.field(40, width, self.given.repeat.into()) as u8;
    }

    #[inline(always)]
    fn destination(&mut self, half: bool) {
        self.out.dst = self.wire.register(32, self.given.dst, half);
    }

    #[inline(always)]
    fn source(&mut self, index: usize, low: u32, half: bool) {
        self.out.src[index] = self.wire.register(low, self.given.src[index], half);
    }

    /// A power of two from 2.
    fn cluster(&mut self, low: u32, width: u32) {
        self.out.count = 1 << self.wire.ordinal(low, width, self.given.count.trailing_zeros());
    }

    fn flow(&mut self) {
        self.flag(44, Flags::SS);
        self.flag(48, Flags::EQ);
        let conditional = matches!(self.form, Form::Branch | Form::BranchOnTwo);
        let (opcode, kind) = if conditional { (CONDITIONAL_BRANCH, self.code) } else { (self.code, 0) };
        self.wire.fixed(37, 3, kind);
        self.wire.fixed(49, 1, opcode >> 4);
        self.wire.fixed(55, 4, opcode & 15);
        if self.given.opcode.is_branch() {
            self.out.offset = self.wire.signed(0, 32, self.given.offset);
        }
        match self.form {
            Form::Plain => {
                self.repeat(3);
                if self.is_from_a7xx() {
                    self.flag(32, Flags::EOLM);
                    self.flag(33, Flags::EOGM);
                }
            }
            Form::GetLast => self.cluster(52, 3),
            Form::Kill | Form::Branch => self.predicate(0, 52),
            Form::BranchOnTwo => {
                self.predicate(0, 52);
                self.predicate(1, 45);
            }
            _ => {}
        }
    }

    fn predicate(&mut self, index: usize, low: u32) {
        let given = self.given.src[index];
        self.out.src[index] = Operand::predicate(self.wire.field(low + 1, 2, given.number()));
        self.mark(index, low, Marks::NEG);
    }

    fn moves(&mut self) {
        self.flag(44, Flags::SS);
        self.flag(45, Flags::UL);
        self.out.ty = self.wire.named(46, 3, self.given.ty);
        self.out.source_type = self.wire.named(50, 3, self.given.source_type);
        self.out.rounding = self.wire.named(55, 2, self.given.rounding);
        let to_half = self.out.ty.is_half();
        let from_half = self.out.source_type.is_half();
        self.destination(to_half);
        match self.form {
            Form::Move => {
                self.wire.fixed(57, 2, 0);
                self.repeat(2);
                if self.wire.bit(49, self.given.dst.is_relative()) {
                    self.out.dst = Operand::new(OperandKind::RelativeRegister, self.out.dst.value).with_half(to_half);
                }
                self.move_source(from_half);
            }
            Form::MoveFiber => {
                self.wire.fixed(57, 2, 0);
                self.wire.fixed(31, 1, 1);
                self.source(0, 0, from_half);
                if self.is_from_a7xx() {
                    self.mark(0, 10, Marks::LAST);
                }
                let fiber = self.given.src[1];
                self.out.src[1] = if self.wire.bit(30, fiber.is_address()) {
                    Operand::A0
                } else {
                    Operand::immediate(self.wire.field(23, 7, fiber.number()) as i32)
                };
            }
            Form::MoveMask => {
                self.wire.fixed(57, 2, 3);
                self.repeat(2);
            }
            form => {
                self.wire.fixed(57, 2, 2);
                self.wire.fixed(40, 2, self.code);
                let halves: &[bool] = match form {
                    Form::Swap => &[from_half, from_half, to_half],
                    Form::Gather => &[from_half; 4],
                    _ => &[from_half, to_half, to_half, to_half],
                };
                for (index, &half) in halves.iter().enumerate() {
                    self.source(index, 8 * index as u32, half);
                }
            }
        }
    }

    fn move_source(&mut self, half: bool) {
        let given = self.given.src[0];
        let immediate = self.wire.bit(54, given.is_immediate());
        self.out.src[0] = if immediate {
            Operand::immediate(self.wire.signed(0, 32, given.value)).with_half(half)
        } else if self.wire.bit(53, given.kind == OperandKind::Const) {
            Operand::constant(self.wire.field(0, 11, given.number())).with_half(half)
        } else {
            self.direct_or_relative(0, given, half)
        };
        if self.is_from_a7xx() && self.out.dst == Operand::A1 {
            self.flag(43, Flags::UNIFORM);
        } else {
            self.mark(0, 43, Marks::ADVANCES);
        }
    }

    /// The 12 bits that name a register, or a register or const relative to a0.x.
    #[inline(always)]
    fn direct_or_relative(&mut self, low: u32, given: Operand, half: bool) -> Operand {
        if !self.wire.bit(low + 11, given.is_relative()) {
            let last = self.is_from_a7xx() && self.wire.bit(low + 10, given.has(Marks::LAST));
            return self.wire.register(low, given, half).with(Marks::LAST, last);
        }
        let is_const = self.wire.bit(low + 10, given.is_const());
        let kind = if is_const { OperandKind::RelativeConst } else { OperandKind::RelativeRegister };
        Operand::new(kind, self.wire.signed(low, 10, given.value)).with_half(half)
    }

    /// The 16 bits of a cat2 or cat4 source.
    #[inline(always)]
    fn wide_source(&mut self, index: usize, half: bool) {
        let given = self.given.src[index];
        let low = 16 * index as u32;
        self.out.src[index] = if self.wire.bit(low + 13, given.is_immediate()) {
            if self.wire.bit(low + 11, given.kind == OperandKind::FloatTable) {
                let entry = self.wire.field(low, 10, given.number());
                let from_half_table = self.wire.bit(low + 10, half);
                self.wire.require(from_half_table == half && (entry as usize) < FLOAT_TABLE.len());
                Operand::float_table(entry).with_half(half)
            } else {
                Operand::immediate(self.wire.signed(low, 11, given.value)).with_half(half)
            }
        } else if self.wire.bit(low + 12, given.kind == OperandKind::Const) {
            Operand::constant(self.wire.field(low, 11, given.number())).with_half(half)
        } else {
            self.direct_or_relative(low, given, half)
        };
        self.mark(index, low + 14, Marks::NEG);
        self.mark(index, low + 15, Marks::ABS);
    }

    /// The `(r)` bits of the first two sources, which hold `(nopN)` when there is no repeat.
    #[inline(always)]
    fn advances_or_nops(&mut self, bits: [u32; 2]) {
        for (index, at) in bits.into_iter().enumerate() {
            if self.out.repeat == 0 {
                let nop_bit = self.wire.field(at, 1, u32::from(self.given.nops >> index));
                self.out.nops |= (nop_bit as u8) << index;
            } else if self.out.src[index].is_some() {
                self.mark(index, at, Marks::ADVANCES);
            }
        }
    }

    /// Bit 46 says that the destination's width is not the sources'.
    #[inline(always)]
    fn converting_destination(&mut self, half: bool) {
        // A predicate has no width to convert to.
        let needs_conversion = |dst: Operand| dst.half != half && !dst.is_predicate();
        let converts = self.wire.bit(46, needs_conversion(self.given.dst));
        if self.is_from_a7xx() && self.given.opcode.category() == 2 {
            self.destination_or_scalar_predicate(half != converts);
        } else {
            self.destination(half != converts);
        }
        self.wire.require(converts == needs_conversion(self.out.dst));
    }

    /// The four numbers from that of a0.x stand for up0.x to up0.w.
    #[inline(always)]
    fn destination_or_scalar_predicate(&mut self, half: bool) {
        let given = self.given.dst;
        let is_scalar_predicate = given.is_predicate() && self.given.has(Flags::UNIFORM);
        let named = if is_scalar_predicate { Operand::full(A0 + given.number() % 4) } else { given };
        self.out.dst = self.wire.register(32, named, half);
        if self.out.dst.number() & !3 == A0 {
            self.out.dst = Operand::predicate(self.out.dst.number() % 4);
            self.out.flags |= Flags::UNIFORM;
        }
    }

    /// The bit that is set when sources are full. Gives whether they are half.
    #[inline(always)]
    fn source_width(&mut self, at: u32, half: bool) -> bool {
        !self.wire.bit(at, !half)
    }

    #[inline(always)]
    fn alu_options(&mut self) {
        self.repeat(2);
        self.flag(44, Flags::SS);
        self.flag(45, Flags::UL);
    }

    #[inline(always)]
    fn two_sources(&mut self) {
        self.alu_options();
        self.flag(42, Flags::SAT);
        if self.form == Form::Varying {
            self.wire.fixed(53, 6, VARYING);
            self.wire.fixed(50, 1, self.code);
        } else {
            self.wire.fixed(53, 6, self.code);
        }
        let has_half_source = |instruction: &Instruction| instruction.src[0].half || instruction.src[1].half;
        let half = self.source_width(52, has_half_source(self.given));
        self.converting_destination(half);
        self.wide_source(0, half);
        if !matches!(self.form, Form::Unary | Form::Special) {
            self.wide_source(1, half);
        }
        // An address register or a predicate has one width, which the bit can contradict.
        self.wire.require(half == has_half_source(&self.out));
        if self.form == Form::Special {
            self.mark(0, 43, Marks::ADVANCES);
            return;
        }
        if self.form == Form::Compare {
            self.out.condition = self.wire.named(48, 3, self.given.condition);
        }
        self.flag(47, Flags::EI);
        self.advances_or_nops([43, 51]);
    }

    /// The 13 bits of s1 or s3 of cat3. The shifts have an immediate where the others have a const.
    #[inline(always)]
    fn outer_source(&mut self, index: usize, low: u32, half: bool) {
        let given = self.given.src[index];
        let is_constant = self.wire.bit(low + 12, !given.is_register() && !given.is_relative());
        self.out.src[index] = if !is_constant {
            self.direct_or_relative(low, given, half)
        } else if self.form == Form::Shift {
            Operand::immediate(self.wire.field(low, 12, given.number()) as i32).with_half(half)
        } else {
            Operand::constant(self.wire.field(low, 11, given.number())).with_half(half)
        };
    }

    #[inline(always)]
    fn three_sources(&mut self) {
        self.alu_options();
        self.wire.fixed(13, 1, (self.form != Form::Ternary).into());
        self.wire.fixed(55, 4, if self.form == Form::Dot { DOT_PRODUCT } else { self.code });
        let half = if self.form == Form::Shift {
            self.source_width(42, self.given.src[1].half)
        } else {
            self.flag(42, Flags::SAT);
            self.given.opcode.has_half_sources()
        };
        self.source(1, 47, half);
        if self.form == Form::Shift {
            self.wire.require(half == self.out.src[1].half);
        }
        self.outer_source(0, 0, half);
        self.outer_source(2, 16, half);
        if self.form == Form::Dot {
            self.wire.fixed(46, 1, self.code);
            self.destination(false);
            self.flag(14, Flags::MIXED);
            self.flag(30, Flags::HIGH);
        } else {
            self.converting_destination(half);
            self.mark(0, 14, Marks::NEG);
            self.mark(1, 30, Marks::NEG);
        }
        self.mark(2, 31, Marks::NEG);
        self.mark(2, 29, Marks::ADVANCES);
        self.advances_or_nops([43, 15]);
    }

    fn texture(&mut self) {
        self.out.ty = self.wire.named(44, 3, self.given.ty);
        self.out.mask = self.wire.field(40, 4, self.given.mask.into()) as u8;
        self.destination(self.out.ty.is_half());
        match self.form {
            Form::Broadcast => {
                self.wire.fixed(53, 6, BROADCAST);
                self.cluster(19, 2);
            }
            Form::QuadShuffle => {
                self.wire.fixed(53, 6, QUAD_SHUFFLE);
                self.wire.fixed(19, 2, self.code);
            }
            _ => self.texture_options(),
        }
        let sources = self.out.texture_sources();
        let half = self.source_width(0, sources == 0 || self.given.src[0].half);
        if sources > 0 {
            self.source(0, 1, half);
            self.wire.require(half == self.out.src[0].half);
        }
        if sources > 1 {
            self.source(1, 9, half);
        }
    }

    fn texture_options(&mut self) {
        self.wire.fixed(54, 5, self.code);
        self.flag(48, Flags::THREE_D);
        self.flag(49, Flags::ARRAY);
        self.flag(52, Flags::OFFSET);
        if self.given.opcode == Opcode::Isam {
            self.flag(50, Flags::VECTOR);
            let not_one_d = self.wire.bit(18, !self.given.has(Flags::ONE_D));
            self.out.flags.set(Flags::ONE_D, !not_one_d);
            if self.wire.bit(53, self.given.offset != 0) {
                self.out.offset = self.wire.field(9, 8, self.given.offset as u32) as i32;
            }
        } else {
            self.flag(50, Flags::SHADOW);
            self.flag(53, Flags::PROJECT);
            if self.given.opcode.takes_sampler() {
                self.flag(18, Flags::CLAMP);
            }
        }
        self.texture_binding();
    }

    fn texture_binding(&mut self) {
        use IndexMode::{Immediate, NonUniform, Uniform};
        /// By descriptor mode: bindless, where the indices are, and whether a1.x takes part.
        const MODES: [(bool, IndexMode, bool); 8] = [
            (false, Uniform, false),
            (true, Uniform, true),
            (true, NonUniform, false),
            (true, NonUniform, true),
            (false, NonUniform, false),
            (true, Uniform, false),
            (true, Immediate, false),
            (true, Immediate, true),
        ];
        let given = self.given.binding;
        let mut out = Binding::default();
        if !self.wire.bit(51, given.set.is_some() || given.mode != Immediate) {
            out.sampler = self.wire.field(21, 4, given.sampler.into()) as u8;
            out.index = self.wire.field(25, 7, given.index.into()) as u8;
            self.out.binding = out;
            return;
        }
        let wanted = (given.set.is_some(), given.mode, given.uses_a1);
        // A combination that has no number comes back as another, which the encoder then refuses.
        let number = MODES.iter().position(|&mode| mode == wanted).unwrap_or(0);
        let (bindless, mode, uses_a1) = MODES[self.wire.field(29, 3, number as u32) as usize];
        out.mode = mode;
        out.uses_a1 = uses_a1;
        if bindless {
            let set = u32::from(given.set.unwrap_or(0));
            let low = self.wire.field(47, 1, set);
            let high = self.wire.field(19, 2, set >> 1);
            out.set = Some((high << 1 | low) as u8);
        }
        if out.mode != Immediate {
            self.source(Instruction::INDEX, 21, !bindless);
        } else if out.uses_a1 && self.is_from_a7xx() {
            out.a1_has_sampler = true;
            out.index = self.wire.field(21, 8, given.index.into()) as u8;
        } else if out.uses_a1 {
            out.sampler = self.wire.field(21, 8, given.sampler.into()) as u8;
        } else {
            out.sampler = self.wire.field(21, 4, given.sampler.into()) as u8;
            out.index = self.wire.field(25, 4, given.index.into()) as u8;
        }
        self.out.binding = out;
    }

    fn memory(&mut self) {
        if self.form == Form::Ray {
            return self.ray();
        }
        self.memory_type();
        let half = self.out.ty.is_half();
        match self.form {
            Form::LoadGlobal | Form::LoadGlobalIndexed | Form::Load | Form::LoadVarying => self.load(half),
            Form::StoreGlobal | Form::StoreGlobalIndexed | Form::Store | Form::StoreConst => self.store(half),
            Form::LoadGlobalBytes => {
                self.load_options(half);
                self.byte_address([14, 1, 41]);
            }
            Form::StoreGlobalBytes => {
                self.store_options(half);
                self.wire.fixed(40, 1, 1);
                self.byte_address([41, 32, 14]);
            }
            Form::CopyGlobal => self.copy_global(),
            Form::CopyShared => self.copy_shared(),
            Form::Atomic => {
                self.wire.fixed(0, 1, 1);
                self.wire.fixed(52, 2, self.code);
                self.wire.fixed(58, 1, 1);
                self.out.atomic = self.wire.named(54, 4, self.given.atomic);
                self.destination(half);
                self.out.src[0] = self.wire.register_or_immediate(14, 22, self.given.src[0]);
                self.source(Instruction::DATA, 24, half);
            }
            Form::Shuffle => {
                self.wire.fixed(52, 7, self.code << 2 | 2);
                self.out.shuffle = self.wire.named(45, 3, self.given.shuffle);
                self.destination(half);
                self.source(0, 1, half);
                self.out.src[1] = self.wire.register_or_immediate(24, 23, self.given.src[1]);
            }
            Form::Identity => {
                self.wire.fixed(14, 10, 0x300 | self.code);
                self.wire.fixed(52, 7, 2);
                self.destination(half);
            }
            Form::Resource => self.resource(half),
            _ => self.uniform(),
        }
    }

    fn memory_type(&mut self) {
        let has_pairs = self.is_from_a7xx() && matches!(self.given.opcode, Opcode::AtomicB | Opcode::AtomicG);
        let given = if has_pairs && self.given.ty == Type::U64 { Type::U8 } else { self.given.ty };
        let ty = self.wire.named(49, 3, given);
        self.out.ty = if has_pairs && ty == Type::U8 { Type::U64 } else { ty };
    }

    /// An address in a pair of registers, or in a pair of consts if bit 13 is set.
    fn address_pair(&mut self, low: u32) {
        let given = self.given.src[0];
        if self.wire.bit(13, given.is_const()) {
            self.out.src[0] = Operand::constant(self.wire.field(low, 8, given.number()));
        } else {
            self.source(0, low, false);
        }
    }

    /// The three terms of `ldg.a` and `stg.a` from the a7xx.
    fn byte_address(&mut self, [base, index, offset]: [u32; 3]) {
        self.wire.require(self.is_from_a7xx());
        self.address_pair(base);
        self.source(1, index, false);
        self.out.offset = self.wire.field(offset, 8, self.given.offset as u32) as i32;
    }

    fn copy_global(&mut self) {
        self.wire.fixed(52, 7, 1);
        self.wire.fixed(0, 1, 1);
        self.wire.fixed(22, 2, 2);
        self.source(0, 14, false);
        self.out.offset = self.wire.signed(1, 13, self.given.offset);
        self.out.count = self.wire.ordinal(24, 8, self.given.count.into()) as u16;
        self.out.first_const = self.wire.field(32, 8, self.given.first_const.into()) as u16;
        if self.wire.bit(40, self.given.src[1].is_some()) {
            self.out.src[1] = Operand::A1;
        }
    }

    fn copy_shared(&mut self) {
        self.wire.require(self.is_from_a7xx());
        self.wire.fixed(52, 7, self.code << 2);
        self.wire.fixed(22, 2, 3);
        self.out.offset = self.wire.field(1, 8, self.given.offset as u32) as i32;
        self.out.count = self.wire.field(24, 8, self.given.count.into()) as u16;
        let first = u32::from(self.given.first_const);
        let low = self.wire.field(32, 8, first);
        let high = self.wire.field(9, 5, first >> 8);
        self.out.first_const = (high << 8 | low) as u16;
    }

    fn ray(&mut self) {
        self.wire.require(self.is_from_a7xx());
        self.wire.fixed(54, 5, self.code);
        self.wire.fixed(0, 1, 1);
        self.destination(false);
        self.address_pair(14);
        self.source(1, 1, false);
        self.source(2, 24, false);
        self.source(3, 41, false);
    }

    fn count(&mut self) {
        self.out.count = self.wire.field(24, 3, self.given.count.into()) as u16;
    }

    /// The index, shift and offset of the a6xx's `ldg.a` and `stg.a`.
    fn scaled_index(&mut self, low: u32) {
        self.wire.require(!self.is_from_a7xx());
        self.source(1, low, false);
        self.out.offset = self.wire.field(9, 2, self.given.offset as u32) as i32;
        self.out.shift = self.wire.field(12, 2, self.given.shift.into()) as u8;
    }

    fn load_options(&mut self, half: bool) {
        self.wire.fixed(52, 7, self.code << 2);
        self.wire.fixed(0, 1, (self.form != Form::LoadVarying).into());
        self.wire.fixed(22, 2, 2 | u32::from(!matches!(self.form, Form::LoadGlobal | Form::Load)));
        self.count();
        self.destination(half);
    }

    fn load(&mut self, half: bool) {
        self.load_options(half);
        if self.form != Form::LoadVarying {
            self.source(0, 14, false);
        }
        if self.form == Form::LoadGlobalIndexed {
            self.scaled_index(1);
        } else {
            self.out.offset = self.wire.signed(1, 13, self.given.offset);
        }
    }

    fn store_options(&mut self, half: bool) {
        let has_index = matches!(self.form, Form::StoreGlobalIndexed | Form::StoreGlobalBytes);
        self.wire.fixed(52, 7, self.code << 2 | u32::from(has_index));
        self.wire.fixed(23, 1, 1);
        self.count();
        self.source(Instruction::DATA, 1, half);
    }

    fn store(&mut self, half: bool) {
        self.store_options(half);
        let offset = self.given.offset;
        if self.form == Form::StoreConst {
            self.out.offset = self.wire.field(32, 8, offset as u32) as i32;
            if self.wire.bit(40, self.given.src[0].is_some()) {
                self.out.src[0] = Operand::A1;
            }
            return;
        }
        self.wire.fixed(40, 1, 1);
        self.source(0, 41, false);
        if self.form == Form::StoreGlobalIndexed {
            self.scaled_index(32);
        } else {
            let low = self.wire.field(32, 8, offset as u32) as i32;
            let high = self.wire.signed(9, 5, offset >> 8);
            self.out.offset = high << 8 | low;
        }
    }

    fn memory_binding(&mut self) {
        let given = self.given.binding;
        if self.wire.bit(8, given.set.is_some()) {
            self.out.binding.set = Some(self.wire.field(1, 3, given.set.unwrap_or(0).into()) as u8);
        }
        self.out.binding.mode = self.wire.named(6, 2, given.mode);
        if self.out.binding.mode == IndexMode::Immediate {
            self.out.binding.index = self.wire.field(41, 8, given.index.into()) as u8;
        } else {
            self.source(Instruction::INDEX, 41, false);
        }
    }

    fn uniform(&mut self) {
        self.wire.fixed(14, 7, self.code);
        self.wire.fixed(22, 1, 1);
        // On the a8xx, the vec4 is in a half register unless this bit is set.
        if self.generation >= Generation::A8xx {
            let is_full = self.wire.bit(21, true);
            self.wire.require(is_full);
        }
        self.wire.fixed(52, 7, 2 | u32::from(self.form == Form::CopyUniform));
        self.memory_binding();
        self.out.src[0] = self.wire.register_or_immediate(24, 23, self.given.src[0]);
        if self.form == Form::CopyUniform {
            self.out.count = self.wire.ordinal(32, 8, self.given.count.into()) as u16;
            return;
        }
        self.destination(false);
        self.out.offset = self.wire.field(9, 2, self.given.offset as u32) as i32;
        self.out.count = self.wire.ordinal(12, 2, self.given.count.into()) as u16;
        let to_shared = self.out.dst.is_shared();
        if self.out.dst.is_discard() {
            self.flag(11, Flags::UNIFORM);
        } else {
            let dot_u = self.wire.bit(11, to_shared);
            self.wire.require(dot_u == to_shared);
        }
        self.wire.require(self.out.ty == Type::U32);
    }

    fn resource(&mut self, half: bool) {
        let opcode = self.given.opcode;
        self.wire.fixed(20, 3, 6);
        self.wire.fixed(52, 2, 2 | u32::from(opcode == Opcode::AtomicB));
        if opcode == Opcode::AtomicB {
            self.wire.fixed(18, 2, 1);
            self.out.atomic = self.wire.named(14, 4, self.given.atomic);
        } else {
            self.wire.fixed(14, 6, self.code);
        }
        self.memory_binding();
        self.flag(11, Flags::TYPED);
        self.out.dimensions = self.wire.ordinal(9, 2, self.given.dimensions.into()) as u8;
        self.out.count = self.wire.ordinal(12, 2, self.given.count.into()) as u16;
        if opcode == Opcode::Stib {
            self.source(Instruction::DATA, 32, half);
        } else {
            self.destination(half);
        }
        if opcode != Opcode::Resinfo {
            self.source(0, 24, false);
        }
        let offset = self.given.offset as u32;
        if matches!(opcode, Opcode::Ldib | Opcode::Stib) && self.wire.bit(23, offset != 0) {
            let low = self.wire.field(54, 5, offset);
            let high = self.wire.field(4, 2, offset >> 5);
            self.out.offset = (high << 5 | low) as i32;
        }
    }

    fn barrier(&mut self) {
        self.wire.fixed(49, 1, 1);
        self.wire.fixed(55, 4, self.code);
        self.flag(44, Flags::SS);
        if self.form == Form::Invalidate {
            self.wire.require(self.is_from_a7xx());
            return self.wire.fixed(51, 4, 0b1010);
        }
        self.flag(51, Flags::WRITE);
        self.flag(52, Flags::READ);
        self.flag(53, Flags::LOCAL);
        self.flag(54, Flags::GLOBAL);
    }

    fn alias(&mut self) {
        self.wire.require(self.is_from_a7xx());
        self.wire.fixed(55, 4, ALIAS);
        self.wire.fixed(47, 1, self.code);
        self.flag(44, Flags::SS);
        let half = self.source_width(50, self.given.ty.is_half());
        // This only says how an immediate is printed.
        let is_bits = self.wire.bit(48, !self.given.ty.is_float());
        let types = if is_bits { [Type::U32, Type::U16] } else { [Type::F32, Type::F16] };
        self.out.ty = types[usize::from(half)];
        self.out.count = self.wire.ordinal(40, 4, self.given.count.into()) as u16;
        if self.given.opcode == Opcode::AliasRt {
            self.out.offset = self.wire.field(32, 5, self.given.offset as u32) as i32;
        } else {
            self.destination(half);
        }
        let given = self.given.src[0];
        self.out.src[0] = if self.wire.bit(52, given.is_immediate()) {
            let bits = self.wire.field(0, if half { 16 } else { 32 }, given.number());
            Operand::immediate(bits as i32).with_half(half)
        } else if self.wire.bit(51, given.is_const()) {
            Operand::constant(self.wire.field(0, 11, given.number())).with_half(half)
        } else {
            self.wire.register(0, given, half)
        };
    }
}
