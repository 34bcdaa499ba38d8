//! How each form is written in assembly, in Turnip's syntax. The one description serves both directions.
//!
//! A description passes every field of an instruction through a [`Text`]. The printer writes the field and leaves it;
//! the parser replaces it with what it reads.

use crate::instruction::{Flags, IndexMode, Instruction, Named, Type};
use crate::opcode::{Form, Opcode};
use crate::operand::{FLOAT_TABLE, Operand, OperandKind};

/// How a number is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Decimal,
    /// With its sign, and left out when it is 0.
    Offset,
    /// The bits of a value of this type.
    Bits(Type),
    /// A branch's distance, or the label there.
    Target,
}

pub(crate) trait Text {
    /// Text that must be there.
    fn literal(&mut self, text: &str);
    /// Text that is there when `present`.
    fn optional(&mut self, text: &str, present: bool) -> bool;
    /// One of `options`; the parser takes the longest that matches.
    fn choice<'a>(&mut self, options: impl Iterator<Item = &'a str>, chosen: usize) -> usize;
    fn number(&mut self, style: Style, value: i32) -> i32;
    /// Whether a number comes next.
    fn at_number(&mut self, present: bool) -> bool;
}

const COMPONENTS: [&str; 4] = ["x", "y", "z", "w"];
const FLOAT_NAMES: [&str; FLOAT_TABLE.len()] = [
    "(0.0)",
    "(0.5)",
    "(1.0)",
    "(2.0)",
    "(e)",
    "(pi)",
    "(1/pi)",
    "(1/log2(e))",
    "(log2(e))",
    "(1/log2(10))",
    "(log2(10))",
    "(4.0)",
];

/// Passes the flags that stand before the mnemonic through `text`.
pub(crate) fn describe_prefix(text: &mut impl Text, instruction: &mut Instruction) {
    let mut pass = Pass { text, i: instruction };
    pass.flags(&[("(sy)", Flags::SY), ("(ss)", Flags::SS), ("(eq)", Flags::EQ), ("(jp)", Flags::JP)]);
    for (open, close, count) in [("(rpt", ")", &mut pass.i.repeat), ("(nop", ") ", &mut pass.i.nops)] {
        // The repeat of `movmsk` is written as its width.
        if pass.text.optional(open, *count > 0 && pass.i.opcode != Opcode::Movmsk) {
            *count = narrow(pass.text.number(Style::Decimal, (*count).into()));
            pass.text.literal(close);
        }
    }
    pass.flags(&[("(ul)", Flags::UL)]);
}

/// Passes the mnemonic and all that follows it through `text`.
pub(crate) fn describe_body(text: &mut impl Text, instruction: &mut Instruction) {
    let mut pass = Pass { text, i: instruction };
    if pass.i.opcode == Opcode::Mov {
        return pass.conversion();
    }
    pass.text.literal(pass.i.opcode.mnemonic());
    match pass.i.opcode.category() {
        0 => pass.flow(),
        1 => pass.moves(),
        2..=4 => pass.arithmetic(),
        5 => pass.texture(),
        6 => pass.memory(),
        _ => pass.flags(&[(".g", Flags::GLOBAL), (".l", Flags::LOCAL), (".r", Flags::READ), (".w", Flags::WRITE)]),
    }
}

/// Passes one operand, without modifiers, through `text`.
pub(crate) fn describe_operand(text: &mut impl Text, operand: Operand) -> Operand {
    Pass { text, i: &mut Instruction::nop(1) }.operand("", operand)
}

/// A byte. What is out of range becomes 255, for the encoder to refuse.
fn narrow(value: i32) -> u8 {
    u8::try_from(value).unwrap_or(u8::MAX)
}

struct Pass<'a, T> {
    text: &'a mut T,
    i: &'a mut Instruction,
}

impl<T: Text> Pass<'_, T> {
    fn flags(&mut self, flags: &[(&str, Flags)]) {
        for &(name, flag) in flags {
            let present = self.text.optional(name, self.i.has(flag));
            self.i.flags.set(flag, present);
        }
    }

    fn either(&mut self, names: [&str; 2], flag: Flags) {
        let chosen = self.text.choice(names.into_iter(), self.i.has(flag).into());
        self.i.flags.set(flag, chosen == 1);
    }

    fn named<N: Named>(&mut self, before: &str, value: N) -> N {
        self.text.literal(before);
        let chosen = N::VALUES.iter().position(|&(other, _)| other == value).unwrap_or(0);
        N::VALUES[self.text.choice(N::VALUES.iter().map(|&(_, name)| name), chosen)].0
    }

    fn decimal(&mut self, before: &str, value: i32) -> i32 {
        self.text.literal(before);
        self.text.number(Style::Decimal, value)
    }

    fn byte(&mut self, before: &str, value: u8) -> u8 {
        let value = self.decimal(before, value.into());
        u8::try_from(value).unwrap_or_else(|_| {
            self.text.literal("a number below 256");
            0
        })
    }

    fn count(&mut self, before: &str) {
        self.i.count = u16::try_from(self.decimal(before, self.i.count.into())).unwrap_or(u16::MAX);
    }

    fn offset(&mut self) {
        self.i.offset = self.text.number(Style::Offset, self.i.offset);
    }

    /// A register or a const, direct or relative, without modifiers or width.
    fn place(&mut self, operand: Operand) -> Operand {
        use OperandKind::{Const, Register, RelativeConst, RelativeRegister};
        let chosen = match operand.kind {
            Const => 1,
            RelativeRegister => 2,
            RelativeConst => 3,
            _ if operand.is_predicate() => 4,
            _ if operand.is_address() => 5 + operand.number() as usize % 2,
            _ => 0,
        };
        let component = operand.number() as usize % 4;
        match self.text.choice(["r", "c", "r<a0.x", "c<a0.x", "p0.", "a0.x", "a1.x"].into_iter(), chosen) {
            file @ (0 | 1) => {
                let vector = self.text.number(Style::Decimal, operand.value >> 2);
                self.text.literal(".");
                let number = vector.saturating_mul(4) | self.text.choice(COMPONENTS.into_iter(), component) as i32;
                Operand::new([Register, Const][file], number)
            }
            file @ (2 | 3) => {
                let displaced = self.text.optional(" + ", operand.value != 0 || self.i.opcode.category() == 3);
                let offset = if displaced { self.decimal("", operand.value) } else { 0 };
                self.text.literal(">");
                Operand::new([RelativeRegister, RelativeConst][file - 2], offset)
            }
            4 => Operand::predicate(self.text.choice(COMPONENTS.into_iter(), component) as u32),
            5 => Operand::A0,
            _ => Operand::A1,
        }
    }

    /// A place with its width, or a plain immediate.
    fn operand(&mut self, before: &str, operand: Operand) -> Operand {
        self.text.literal(before);
        if self.text.at_number(operand.kind == OperandKind::Immediate) {
            return Operand::immediate(self.text.number(Style::Decimal, operand.value));
        }
        let half = self.text.optional("h", operand.half && !operand.is_address() && !operand.is_predicate());
        let place = self.place(operand);
        place.with_half(half || place.half)
    }

    fn destination(&mut self, before: &str) {
        self.i.dst = self.operand(before, self.i.dst);
    }

    fn source(&mut self, before: &str, index: usize) {
        self.i.src[index] = self.operand(before, self.i.src[index]);
    }

    /// Data whose width the type gives. Turnip prints its `h` only on a global store.
    fn data(&mut self, before: &str, operand: Operand) -> Operand {
        let marked = operand.half && matches!(self.i.opcode, Opcode::Stg | Opcode::StgA);
        self.operand(before, operand.with_half(marked)).with_half(self.i.ty.is_half())
    }

    fn flow(&mut self) {
        let form = self.i.opcode.form();
        if form == Form::GetLast {
            self.count(".w");
        }
        let predicates = match form {
            Form::Kill | Form::Branch => 1,
            Form::BranchOnTwo => 2,
            _ => 0,
        };
        for (index, before) in [" ", ", "].into_iter().enumerate().take(predicates) {
            self.text.literal(before);
            let inverted = self.text.optional("!", self.i.src[index].neg);
            self.i.src[index] = self.place(self.i.src[index]).with_neg(inverted);
        }
        if self.i.opcode.is_branch() {
            self.text.literal(if predicates == 0 { " #" } else { ", #" });
            self.i.offset = self.text.number(Style::Target, self.i.offset);
        }
    }

    fn types(&mut self, before: &str) {
        self.i.source_type = self.named(before, self.i.source_type);
        self.i.ty = self.named("", self.i.ty);
    }

    fn conversion(&mut self) {
        let (from, to, dst) = (self.i.source_type, self.i.ty, self.i.dst.with_half(true));
        let chosen = match (from, to) {
            (Type::S16, Type::S16) if dst == Operand::A0 => 2,
            (Type::U16, Type::U16) if dst == Operand::A1 => 3,
            _ => usize::from(from != to),
        };
        match self.text.choice(["mov.", "cov.", "mova", "mova1"].into_iter(), chosen) {
            2 => (self.i.source_type, self.i.ty) = (Type::S16, Type::S16),
            3 => (self.i.source_type, self.i.ty) = (Type::U16, Type::U16),
            _ => self.types(""),
        }
        self.i.rounding = self.named(" ", self.i.rounding);
        self.destination("");
        self.text.literal(", ");
        let (source, ty) = (self.i.src[0], self.i.source_type);
        let advances = self.text.optional("(r)", source.advances);
        let immediate = source.kind == OperandKind::Immediate;
        let is_number = match ty {
            Type::F32 => self.text.optional("(", immediate),
            Type::F16 => self.text.optional("h(", immediate),
            _ => self.text.at_number(immediate),
        };
        if is_number {
            self.i.src[0] = Operand::immediate(self.text.number(Style::Bits(ty), source.value)).with_half(ty.is_half());
            self.text.literal(if ty.is_float() { ")" } else { "" });
        } else {
            self.source("", 0);
        }
        self.i.src[0].advances = advances;
    }

    fn moves(&mut self) {
        let form = self.i.opcode.form();
        if form == Form::MoveMask {
            let fibers = self.decimal(".w", 32 * (i32::from(self.i.repeat) + 1));
            self.i.repeat = narrow(if fibers % 32 == 0 { fibers / 32 - 1 } else { -1 });
            return self.destination(" ");
        }
        self.types(".");
        self.i.rounding = self.named(" ", self.i.rounding);
        self.destination("");
        let order: &[usize] = match form {
            Form::MoveFiber => &[0, 1],
            Form::Swap => &[2, 0, 1],
            Form::Gather => &[0, 1, 2, 3],
            _ => &[1, 2, 3, 0],
        };
        for &index in order {
            self.source(", ", index);
        }
    }

    fn arithmetic(&mut self) {
        let form = self.i.opcode.form();
        if form == Form::Compare {
            self.i.condition = self.named(".", self.i.condition);
        }
        if form == Form::Dot {
            self.either([".unsigned", ".mixed"], Flags::MIXED);
            self.either([".low", ".high"], Flags::HIGH);
        }
        self.text.literal(" ");
        self.flags(&[("(sat)", Flags::SAT), ("(ei)", Flags::EI)]);
        self.destination("");
        for index in 0..self.i.opcode.arity() {
            let source = self.i.src[index];
            self.text.literal(", ");
            let modifiers = usize::from(source.neg) | usize::from(source.abs) << 1;
            let modifiers = self.text.choice(["", "(neg)", "(abs)", "(absneg)"].into_iter(), modifiers);
            let advances = self.text.optional("(r)", source.advances);
            let value = if form == Form::Shift { self.operand("", source) } else { self.arithmetic_value(source) };
            self.i.src[index] = Operand { neg: modifiers & 1 != 0, abs: modifiers & 2 != 0, advances, ..value };
        }
    }

    fn arithmetic_value(&mut self, source: Operand) -> Operand {
        let half = self.text.optional("h", source.half);
        let entry = if source.kind == OperandKind::FloatTable { source.number() as usize + 1 } else { 0 };
        let entry = self.text.choice([""].into_iter().chain(FLOAT_NAMES), entry);
        let value = if entry > 0 {
            Operand::float_table(entry as u32 - 1)
        } else if half && self.text.optional("(", source.is_immediate()) {
            let value = self.text.number(Style::Decimal, source.value);
            self.text.literal(")");
            Operand::immediate(value)
        } else {
            self.operand("", source.with_half(false))
        };
        value.with_half(half)
    }

    fn set(&mut self) {
        let set = self.i.binding.set;
        self.i.binding.set = self.text.optional(".base", set.is_some()).then(|| self.byte("", set.unwrap_or(0)));
    }

    fn texture(&mut self) {
        let opcode = self.i.opcode;
        if opcode == Opcode::BrcstActive {
            self.count(".w");
        }
        self.flags(&[(".3d", Flags::THREE_D), (".a", Flags::ARRAY), (".o", Flags::OFFSET), (".p", Flags::PROJECT)]);
        let shadow = if self.i.has(Flags::SHADOW) { 3 } else { 0 };
        let suffixes = ["", ".s2en.uniform", ".s2en.nonuniform", ".s", ".s.s2en.uniform", ".s.s2en.nonuniform"];
        self.flags(&[(".v", Flags::VECTOR)]);
        let chosen = self.text.choice(suffixes.into_iter(), shadow + self.i.binding.mode as usize);
        self.i.flags.set(Flags::SHADOW, chosen >= 3);
        self.i.binding.mode = IndexMode::VALUES[chosen % 3].0;
        self.set();
        self.flags(&[(".1d", Flags::ONE_D)]);
        let typed = !matches!(opcode, Opcode::Dsxpp | Opcode::Dsypp);
        if typed {
            self.i.ty = self.named(" (", self.i.ty);
        }
        self.text.literal(if typed { ")(" } else { " (" });
        for (component, name) in COMPONENTS.into_iter().enumerate() {
            self.i.mask |= u8::from(self.text.optional(name, self.i.mask >> component & 1 != 0)) << component;
        }
        self.destination(")");
        if !typed {
            self.i.ty = if self.i.dst.half { Type::F16 } else { Type::F32 };
        }
        for index in 0..self.i.texture_sources() {
            self.source(", ", index);
        }
        self.offset();
        let binding = self.i.binding;
        if binding.mode != IndexMode::Immediate {
            self.source(", ", Instruction::INDEX);
        } else if opcode.takes_sampler() {
            self.i.binding.sampler = self.byte(", s#", binding.sampler);
        }
        self.i.binding.uses_a1 = self.text.optional(", a1.x", binding.uses_a1);
        if binding.mode == IndexMode::Immediate && opcode.takes_texture() && !self.i.binding.uses_a1 {
            self.i.binding.index = self.byte(", t#", binding.index);
        }
    }

    fn memory(&mut self) {
        let form = self.i.opcode.form();
        match form {
            Form::LoadUniform | Form::CopyUniform => return self.uniform(),
            Form::Resource => return self.resource(),
            Form::Atomic => return self.atomic(),
            Form::Shuffle => self.i.shuffle = self.named(".", self.i.shuffle),
            _ => {}
        }
        self.i.ty = self.named(".", self.i.ty);
        match form {
            Form::Identity => self.i.dst = self.data(" ", self.i.dst),
            Form::Shuffle => {
                self.destination(" ");
                self.source(", ", 0);
                self.source(", ", 1);
            }
            Form::LoadGlobal | Form::LoadGlobalIndexed | Form::Load | Form::LoadVarying => {
                self.i.dst = self.data(" ", self.i.dst);
                self.address(", ");
                self.count(", ");
            }
            _ => {
                self.address(" ");
                self.i.src[Instruction::DATA] = self.data(", ", self.i.src[Instruction::DATA]);
                self.count(", ");
            }
        }
    }

    fn address(&mut self, before: &str) {
        use Opcode::*;
        self.text.literal(before);
        self.text.literal(match self.i.opcode {
            Ldg | LdgA | Stg | StgA => "g[",
            Ldp | Stp => "p[",
            Stc => "c[",
            _ => "l[",
        });
        match self.i.opcode {
            Stc if self.text.optional("a1.x", self.i.src[0].is_some()) => {
                self.i.src[0] = Operand::A1;
                self.offset();
            }
            Stc | Ldlv => self.i.offset = self.decimal("", self.i.offset),
            LdgA | StgA => {
                self.source("", 0);
                self.scaled_index();
            }
            _ => {
                self.source("", 0);
                self.offset();
            }
        }
        self.text.literal("]");
    }

    /// `+r`, `+(r<<n)` or `+(((r<<k)+offset)<<size)`.
    fn scaled_index(&mut self) {
        let size = self.i.ty.bytes().ilog2() as u8;
        let whole_shift = self.i.shift.saturating_add(size);
        let chosen = if self.i.offset != 0 { 2 } else { usize::from(whole_shift != 0) };
        let form = self.text.choice(["+", "+(", "+((("].into_iter(), chosen);
        self.source("", 1);
        if form == 2 {
            self.i.shift = self.byte("<<", self.i.shift);
            self.text.literal(")");
            self.offset();
            self.text.literal([")<<0)", ")<<1)", ")<<2)"][usize::from(size)]);
        } else {
            let whole_shift = if form == 1 { self.byte("<<", whole_shift) } else { 0 };
            self.i.shift = narrow(i32::from(whole_shift) - i32::from(size));
            self.text.literal(if form == 1 { ")" } else { "" });
        }
    }

    fn atomic(&mut self) {
        self.i.atomic = self.named(".", self.i.atomic);
        self.i.ty = self.named(".untyped.1d.", self.i.ty);
        let local = self.i.opcode == Opcode::AtomicL;
        self.i.dst = self.data(if local { ".1.l " } else { ".1.g " }, self.i.dst);
        self.source(if local { ", l[" } else { ", " }, 0);
        self.i.src[Instruction::DATA] = self.data(if local { "], " } else { ", " }, self.i.src[Instruction::DATA]);
    }

    fn index_mode(&mut self) {
        self.i.binding.mode = self.named(".", self.i.binding.mode);
        self.set();
    }

    fn index(&mut self) {
        if self.i.binding.mode == IndexMode::Immediate {
            self.i.binding.index = self.byte(", ", self.i.binding.index);
        } else {
            self.source(", ", Instruction::INDEX);
        }
    }

    fn uniform(&mut self) {
        if self.i.opcode == Opcode::LdcK {
            self.count(".");
            self.text.literal(".k");
            self.index_mode();
            self.text.literal(" c[a1.x]");
        } else {
            let uniform = self.text.optional(".u", self.i.dst.is_shared());
            self.i.offset = self.decimal(".offset", self.i.offset);
            self.count(".");
            self.index_mode();
            self.destination(" ");
            if uniform != self.i.dst.is_shared() {
                self.text.literal("`.u` exactly when the destination is shared");
            }
        }
        self.source(", ", 0);
        self.index();
    }

    fn resource(&mut self) {
        let opcode = self.i.opcode;
        if opcode == Opcode::AtomicB {
            self.i.atomic = self.named(".", self.i.atomic);
        }
        self.either([".untyped", ".typed"], Flags::TYPED);
        self.i.dimensions = self.byte(".", self.i.dimensions);
        self.i.ty = self.named("d.", self.i.ty);
        self.count(".");
        self.index_mode();
        if opcode == Opcode::Stib {
            self.source(" ", Instruction::DATA);
        } else {
            self.destination(" ");
        }
        if opcode != Opcode::Resinfo {
            self.source(", ", 0);
            self.offset();
        }
        self.index();
    }
}
