//! How each form is written in assembly, in Turnip's syntax. The one description serves both directions.
//!
//! A description passes every field of an instruction through a [`Text`]. The printer writes the field and leaves it;
//! the parser replaces it with what it reads.

use crate::instruction::{Flags, IndexMode, Instruction, Named, Type};
use crate::opcode::{Form, Opcode};
use crate::operand::{FLOAT_TABLE, Marks, Operand, OperandKind};

/// How a number is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Decimal,
    /// With its sign, and left out when it is 0.
    Offset,
    /// The bits of a value of this type.
    Bits(Type),
    /// Bits in hex.
    Hex,
    /// A branch's distance, or the label there.
    Target,
}

/// One direction of the conversion between fields and text.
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

    /// One of `options`, each a value with its text.
    fn one_of<V: Copy + PartialEq>(&mut self, options: &[(V, &str)], value: V) -> V {
        let chosen = options.iter().position(|&(option, _)| option == value).unwrap_or(0);
        let read = self.choice(options.iter().map(|&(_, text)| text), chosen);
        options[read].0
    }
}

/// How the name of a register or a const starts.
#[derive(Clone, Copy, PartialEq)]
enum File {
    Direct(OperandKind),
    Relative(OperandKind),
    Predicate,
    Address(Operand),
}

const FILES: [(File, &str); 7] = [
    (File::Direct(OperandKind::Register), "r"),
    (File::Direct(OperandKind::Const), "c"),
    (File::Relative(OperandKind::RelativeRegister), "r<a0.x"),
    (File::Relative(OperandKind::RelativeConst), "c<a0.x"),
    (File::Predicate, "p0."),
    (File::Address(Operand::A0), "a0.x"),
    (File::Address(Operand::A1), "a1.x"),
];

/// The names that [`Opcode::Mov`] goes by.
#[derive(Clone, Copy, PartialEq)]
enum MoveName {
    Mov,
    Cov,
    Mova,
    Mova1,
}

const MOVE_NAMES: [(MoveName, &str); 4] =
    [(MoveName::Mov, "mov."), (MoveName::Cov, "cov."), (MoveName::Mova, "mova"), (MoveName::Mova1, "mova1")];

/// How much is written of the index of `ldg.a` and `stg.a`.
#[derive(Clone, Copy, PartialEq)]
enum Scaling {
    /// `+r`.
    None,
    /// `+(r<<n)`.
    Shift,
    /// `+(((r<<k)+offset)<<size)`.
    ShiftAndOffset,
}

const SCALINGS: [(Scaling, &str); 3] =
    [(Scaling::None, "+"), (Scaling::Shift, "+("), (Scaling::ShiftAndOffset, "+(((")];

/// By `neg` and `abs`.
const MODIFIERS: [((bool, bool), &str); 4] =
    [((false, false), ""), ((true, false), "(neg)"), ((false, true), "(abs)"), ((true, true), "(absneg)")];

/// By [`Flags::SHADOW`] and the mode. They are read together, because `.s` is the start of `.s2en`.
const TEXTURE_SUFFIXES: [((bool, IndexMode), &str); 6] = [
    ((false, IndexMode::Immediate), ""),
    ((false, IndexMode::Uniform), ".s2en.uniform"),
    ((false, IndexMode::NonUniform), ".s2en.nonuniform"),
    ((true, IndexMode::Immediate), ".s"),
    ((true, IndexMode::Uniform), ".s.s2en.uniform"),
    ((true, IndexMode::NonUniform), ".s.s2en.nonuniform"),
];

const ALIAS_TYPES: [(Type, &str); 4] =
    [(Type::U16, ".b16"), (Type::U32, ".b32"), (Type::F16, ".f16"), (Type::F32, ".f32")];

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
    let mut pass = Pass { text, instruction };
    pass.flags(&[("(sy)", Flags::SY), ("(ss)", Flags::SS), ("(eq)", Flags::EQ), ("(jp)", Flags::JP)]);
    pass.flags(&[("(eolm)", Flags::EOLM), ("(eogm)", Flags::EOGM)]);
    // The repeat of `movmsk` is written as its width.
    if pass.instruction.opcode != Opcode::Movmsk {
        pass.instruction.repeat = pass.prefix_count("(rpt", pass.instruction.repeat, ")");
        pass.instruction.nops = pass.prefix_count("(nop", pass.instruction.nops, ") ");
    }
    pass.flags(&[("(ul)", Flags::UL)]);
}

/// Passes the mnemonic and all that follows it through `text`.
pub(crate) fn describe_body(text: &mut impl Text, instruction: &mut Instruction) {
    let mut pass = Pass { text, instruction };
    if pass.instruction.opcode == Opcode::Mov {
        return pass.conversion();
    }
    pass.text.literal(pass.instruction.opcode.mnemonic());
    match pass.instruction.opcode.category() {
        0 => pass.flow(),
        1 => pass.moves(),
        2..=4 => pass.arithmetic(),
        5 => pass.texture(),
        6 => pass.memory(),
        _ if pass.instruction.opcode.form() == Form::Alias => pass.alias(),
        _ => pass.flags(&[(".g", Flags::GLOBAL), (".l", Flags::LOCAL), (".r", Flags::READ), (".w", Flags::WRITE)]),
    }
}

/// Passes one operand, without modifiers, through `text`.
pub(crate) fn describe_operand(text: &mut impl Text, operand: Operand) -> Operand {
    Pass { text, instruction: &mut Instruction::nop(1) }.operand("", operand)
}

/// A byte. What is out of range becomes 255, for the encoder to refuse.
fn narrow(value: i32) -> u8 {
    u8::try_from(value).unwrap_or(u8::MAX)
}

struct Pass<'a, T> {
    text: &'a mut T,
    instruction: &'a mut Instruction,
}

impl<T: Text> Pass<'_, T> {
    fn flags(&mut self, flags: &[(&str, Flags)]) {
        for &(name, flag) in flags {
            let present = self.text.optional(name, self.instruction.has(flag));
            self.instruction.flags.set(flag, present);
        }
    }

    /// A count that is left out when it is 0.
    fn prefix_count(&mut self, open: &str, count: u8, close: &str) -> u8 {
        if !self.text.optional(open, count > 0) {
            return count;
        }
        let count = narrow(self.text.number(Style::Decimal, count.into()));
        self.text.literal(close);
        count
    }

    /// The first name without the flag, and the second with it.
    fn either(&mut self, names: [&str; 2], flag: Flags) {
        let present = self.text.one_of(&[(false, names[0]), (true, names[1])], self.instruction.has(flag));
        self.instruction.flags.set(flag, present);
    }

    fn named<N: Named>(&mut self, before: &str, value: N) -> N {
        self.text.literal(before);
        self.text.one_of(N::VALUES, value)
    }

    fn decimal(&mut self, before: &str, value: i32) -> i32 {
        self.text.literal(before);
        self.text.number(Style::Decimal, value)
    }

    fn byte(&mut self, before: &str, value: u8) -> u8 {
        let value = self.decimal(before, value.into());
        u8::try_from(value).unwrap_or_else(|_| {
            // No line has this text, so the parser fails and names it as what it expected.
            self.text.literal("a number below 256");
            0
        })
    }

    fn count(&mut self, before: &str) {
        self.instruction.count = u16::try_from(self.decimal(before, self.instruction.count.into())).unwrap_or(u16::MAX);
    }

    fn offset(&mut self) {
        self.instruction.offset = self.text.number(Style::Offset, self.instruction.offset);
    }

    /// A register or a const, direct or relative, without modifiers or width.
    fn place(&mut self, operand: Operand) -> Operand {
        let file = match operand.kind {
            OperandKind::Const => File::Direct(operand.kind),
            _ if operand.is_relative() => File::Relative(operand.kind),
            _ if operand.is_predicate() => File::Predicate,
            _ if operand.is_address() => File::Address(Operand::half(operand.number())),
            _ => File::Direct(OperandKind::Register),
        };
        let component = operand.number() as usize % 4;
        match self.text.one_of(&FILES, file) {
            File::Direct(kind) => {
                let vector = self.text.number(Style::Decimal, operand.value >> 2);
                self.text.literal(".");
                let component = self.text.choice(COMPONENTS.into_iter(), component);
                Operand::new(kind, vector.saturating_mul(4) | component as i32)
            }
            File::Relative(kind) => {
                // On cat3, Turnip prints even a displacement of 0.
                let displaced =
                    self.text.optional(" + ", operand.value != 0 || self.instruction.opcode.category() == 3);
                let displacement = if displaced { self.decimal("", operand.value) } else { 0 };
                self.text.literal(">");
                Operand::new(kind, displacement)
            }
            File::Predicate => Operand::predicate(self.text.choice(COMPONENTS.into_iter(), component) as u32),
            File::Address(register) => register,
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
        self.instruction.dst = self.operand(before, self.instruction.dst);
    }

    fn source(&mut self, before: &str, index: usize) {
        self.instruction.src[index] = self.operand(before, self.instruction.src[index]);
    }

    /// Data whose width the type gives. Turnip prints its `h` only for global memory.
    fn data(&mut self, before: &str, operand: Operand) -> Operand {
        use Opcode::*;
        let marked = operand.half && matches!(self.instruction.opcode, Ldg | LdgA | LdgBytes | Stg | StgA | StgBytes);
        self.operand(before, operand.with_half(marked)).with_half(self.instruction.ty.is_half())
    }

    fn flow(&mut self) {
        let form = self.instruction.opcode.form();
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
            let inverted = self.text.optional("!", self.instruction.src[index].has(Marks::NEG));
            self.instruction.src[index] = self.place(self.instruction.src[index]).with(Marks::NEG, inverted);
        }
        if self.instruction.opcode.is_branch() {
            self.text.literal(if predicates == 0 { " #" } else { ", #" });
            self.instruction.offset = self.text.number(Style::Target, self.instruction.offset);
        }
    }

    fn types(&mut self, before: &str) {
        self.instruction.source_type = self.named(before, self.instruction.source_type);
        self.instruction.ty = self.named("", self.instruction.ty);
    }

    /// The name of a move, with its types.
    fn move_name(&mut self) {
        let dst = self.instruction.dst.with_half(true);
        let name = match (self.instruction.source_type, self.instruction.ty) {
            (Type::S16, Type::S16) if dst == Operand::A0 => MoveName::Mova,
            (Type::U16, Type::U16) if dst == Operand::A1 => MoveName::Mova1,
            (from, to) if from == to => MoveName::Mov,
            _ => MoveName::Cov,
        };
        let implied_type = match self.text.one_of(&MOVE_NAMES, name) {
            MoveName::Mova => Type::S16,
            MoveName::Mova1 => Type::U16,
            MoveName::Mov | MoveName::Cov => return self.types(""),
        };
        self.instruction.source_type = implied_type;
        self.instruction.ty = implied_type;
    }

    fn conversion(&mut self) {
        self.move_name();
        self.flags(&[(".u", Flags::UNIFORM)]);
        self.instruction.rounding = self.named(" ", self.instruction.rounding);
        self.destination("");
        self.text.literal(", ");
        let source = self.instruction.src[0];
        let ty = self.instruction.source_type;
        let last = self.text.optional("(last)", source.has(Marks::LAST));
        let advances = self.text.optional("(r)", source.has(Marks::ADVANCES));
        let immediate = source.kind == OperandKind::Immediate;
        let is_number = match ty {
            Type::F32 => self.text.optional("(", immediate),
            Type::F16 => self.text.optional("h(", immediate),
            _ => self.text.at_number(immediate),
        };
        if is_number {
            let bits = self.text.number(Style::Bits(ty), source.value);
            self.instruction.src[0] = Operand::immediate(bits).with_half(ty.is_half());
            self.text.literal(if ty.is_float() { ")" } else { "" });
        } else {
            self.source("", 0);
        }
        self.instruction.src[0] = self.instruction.src[0].with(Marks::LAST, last).with(Marks::ADVANCES, advances);
    }

    fn moves(&mut self) {
        let form = self.instruction.opcode.form();
        if form == Form::MoveMask {
            let fibers = self.decimal(".w", 32 * (i32::from(self.instruction.repeat) + 1));
            self.instruction.repeat = narrow(if fibers % 32 == 0 { fibers / 32 - 1 } else { -1 });
            return self.destination(" ");
        }
        self.types(".");
        self.instruction.rounding = self.named(" ", self.instruction.rounding);
        self.destination("");
        // Further results come before the values, though they are kept after them.
        let order: &[usize] = match form {
            Form::MoveFiber => &[0, 1],
            Form::Swap => &[2, 0, 1],
            Form::Gather => &[0, 1, 2, 3],
            _ => &[1, 2, 3, 0],
        };
        for &index in order {
            self.text.literal(", ");
            let last = self.text.optional("(last)", self.instruction.src[index].has(Marks::LAST));
            self.source("", index);
            self.instruction.src[index].marks.set(Marks::LAST, last);
        }
    }

    fn arithmetic(&mut self) {
        let form = self.instruction.opcode.form();
        if form == Form::Compare {
            self.instruction.condition = self.named(".", self.instruction.condition);
        }
        if form == Form::Dot {
            self.either([".unsigned", ".mixed"], Flags::MIXED);
            self.either([".low", ".high"], Flags::HIGH);
        }
        self.text.literal(" ");
        self.flags(&[("(sat)", Flags::SAT), ("(ei)", Flags::EI)]);
        self.arithmetic_destination();
        // `(last)` comes before the other marks of a source, but after them on cat3.
        let is_cat3 = self.instruction.opcode.category() == 3;
        for index in 0..self.instruction.opcode.arity() {
            let source = self.instruction.src[index];
            self.text.literal(", ");
            let last_before = !is_cat3 && self.text.optional("(last)", source.has(Marks::LAST));
            let (neg, abs) = self.text.one_of(&MODIFIERS, (source.has(Marks::NEG), source.has(Marks::ABS)));
            let advances = self.text.optional("(r)", source.has(Marks::ADVANCES));
            let last_after = is_cat3 && self.text.optional("(last)", source.has(Marks::LAST));
            let value = if form == Form::Shift { self.operand("", source) } else { self.arithmetic_value(source) };
            let modified = value.with(Marks::NEG, neg).with(Marks::ABS, abs);
            self.instruction.src[index] =
                modified.with(Marks::ADVANCES, advances).with(Marks::LAST, last_before || last_after);
        }
    }

    fn arithmetic_destination(&mut self) {
        let is_scalar_predicate = self.instruction.has(Flags::UNIFORM);
        // Turnip marks up0 with the width of the sources.
        let chosen = usize::from(is_scalar_predicate) * (1 + usize::from(self.instruction.src[0].half));
        let is_scalar_predicate = self.text.choice(["", "u", "hu"].into_iter(), chosen) > 0;
        self.instruction.flags.set(Flags::UNIFORM, is_scalar_predicate);
        self.destination("");
    }

    fn alias(&mut self) {
        let ty = self.text.one_of(&ALIAS_TYPES, self.instruction.ty);
        self.instruction.ty = ty;
        self.instruction.count = 1 + u16::from(self.byte(".", narrow(i32::from(self.instruction.count) - 1)));
        if self.instruction.opcode == Opcode::AliasRt {
            let output = self.byte(" rt", narrow(self.instruction.offset >> 2));
            self.text.literal(".");
            let component = self.text.choice(COMPONENTS.into_iter(), self.instruction.offset as usize % 4);
            self.instruction.offset = 4 * i32::from(output) + component as i32;
        } else {
            self.destination(" ");
        }
        self.text.literal(", ");
        let source = self.instruction.src[0];
        if self.text.optional(if ty.is_half() { "h(" } else { "(" }, source.is_immediate()) {
            let bits = self.text.number(if ty.is_float() { Style::Bits(ty) } else { Style::Hex }, source.value);
            self.instruction.src[0] = Operand::immediate(bits).with_half(ty.is_half());
            self.text.literal(")");
        } else {
            self.source("", 0);
        }
    }

    fn arithmetic_value(&mut self, source: Operand) -> Operand {
        let half = self.text.optional("h", source.half);
        // The empty name comes first, and stands for anything that is not in the table.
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
        let set = self.instruction.binding.set;
        self.instruction.binding.set =
            self.text.optional(".base", set.is_some()).then(|| self.byte("", set.unwrap_or(0)));
    }

    fn texture(&mut self) {
        let opcode = self.instruction.opcode;
        if opcode == Opcode::BrcstActive {
            self.count(".w");
        }
        self.flags(&[(".3d", Flags::THREE_D), (".a", Flags::ARRAY), (".o", Flags::OFFSET), (".p", Flags::PROJECT)]);
        self.flags(&[(".v", Flags::VECTOR)]);
        let (shadow, mode) =
            self.text.one_of(&TEXTURE_SUFFIXES, (self.instruction.has(Flags::SHADOW), self.instruction.binding.mode));
        self.instruction.flags.set(Flags::SHADOW, shadow);
        self.instruction.binding.mode = mode;
        self.set();
        self.flags(&[(".1d", Flags::ONE_D), (".clp", Flags::CLAMP)]);
        self.texture_result();
        for index in 0..self.instruction.texture_sources() {
            self.source(", ", index);
        }
        self.offset();
        self.texture_binding();
    }

    /// The type, the write mask and the destination.
    fn texture_result(&mut self) {
        // Fine derivatives are written without their type, which the width of the destination gives.
        let typed = !matches!(self.instruction.opcode, Opcode::Dsxpp | Opcode::Dsypp);
        if typed {
            self.instruction.ty = self.named(" (", self.instruction.ty);
        }
        self.text.literal(if typed { ")(" } else { " (" });
        for (component, name) in COMPONENTS.into_iter().enumerate() {
            let bit = 1 << component;
            if self.text.optional(name, self.instruction.mask & bit != 0) {
                self.instruction.mask |= bit;
            }
        }
        self.destination(")");
        if !typed {
            self.instruction.ty = if self.instruction.dst.half { Type::F16 } else { Type::F32 };
        }
    }

    fn texture_binding(&mut self) {
        let opcode = self.instruction.opcode;
        let binding = self.instruction.binding;
        if binding.mode != IndexMode::Immediate {
            self.source(", ", Instruction::INDEX);
            self.instruction.binding.uses_a1 = self.text.optional(", a1.x", binding.uses_a1);
            return;
        }
        // a1.x stands for one of the two indices, which is then left out.
        let has_sampler = opcode.takes_sampler() && self.text.optional(", s#", !binding.a1_has_sampler);
        if has_sampler {
            self.instruction.binding.sampler = self.byte("", binding.sampler);
        }
        let has_texture =
            opcode.takes_texture() && self.text.optional(", t#", !binding.uses_a1 || binding.a1_has_sampler);
        if has_texture {
            self.instruction.binding.index = self.byte("", binding.index);
        }
        let lacks_index = has_sampler != opcode.takes_sampler() || has_texture != opcode.takes_texture();
        let uses_a1 = self.text.optional(", a1.x", binding.uses_a1);
        if lacks_index && !uses_a1 {
            self.text.literal("`s#` and `t#`, or a1.x");
        }
        self.instruction.binding.uses_a1 = uses_a1;
        self.instruction.binding.a1_has_sampler = uses_a1 && has_texture;
    }

    fn memory(&mut self) {
        let form = self.instruction.opcode.form();
        match form {
            Form::LoadUniform | Form::CopyUniform => return self.uniform(),
            Form::Resource => return self.resource(),
            Form::Atomic => return self.atomic(),
            Form::Ray => return self.ray(),
            Form::Shuffle => self.instruction.shuffle = self.named(".", self.instruction.shuffle),
            _ => {}
        }
        self.instruction.ty = self.named(".", self.instruction.ty);
        match form {
            Form::Identity => self.instruction.dst = self.data(" ", self.instruction.dst),
            Form::Shuffle => {
                self.destination(" ");
                self.source(", ", 0);
                self.source(", ", 1);
            }
            Form::CopyShared => {
                self.first_const(" c[");
                self.instruction.offset = self.decimal("], ", self.instruction.offset);
                self.count(", ");
            }
            Form::CopyGlobal => {
                self.text.literal(" c[");
                if self.text.optional("a1.x", self.instruction.src[1].is_some()) {
                    self.instruction.src[1] = Operand::A1;
                    let added = self.text.number(Style::Offset, self.instruction.first_const.into());
                    self.instruction.first_const = u16::try_from(added).unwrap_or(u16::MAX);
                } else {
                    self.first_const("");
                }
                self.address("], ");
                self.count(", ");
            }
            Form::LoadGlobal | Form::LoadGlobalIndexed | Form::LoadGlobalBytes | Form::Load | Form::LoadVarying => {
                self.instruction.dst = self.data(" ", self.instruction.dst);
                self.address(", ");
                self.count(", ");
            }
            _ => {
                self.address(" ");
                self.instruction.src[Instruction::DATA] = self.data(", ", self.instruction.src[Instruction::DATA]);
                self.count(", ");
            }
        }
    }

    fn first_const(&mut self, before: &str) {
        let first = self.decimal(before, self.instruction.first_const.into());
        self.instruction.first_const = u16::try_from(first).unwrap_or(u16::MAX);
    }

    fn ray(&mut self) {
        self.destination(" ");
        for (index, before) in [", [", "], ", ", ", ", "].into_iter().enumerate() {
            self.source(before, index);
        }
    }

    fn address(&mut self, before: &str) {
        use Opcode::*;
        self.text.literal(before);
        self.text.literal(match self.instruction.opcode {
            Ldg | LdgA | LdgBytes | LdgK | Stg | StgA | StgBytes => "g[",
            Ldp | Stp => "p[",
            Stc => "c[",
            _ => "l[",
        });
        match self.instruction.opcode {
            Stc if self.text.optional("a1.x", self.instruction.src[0].is_some()) => {
                self.instruction.src[0] = Operand::A1;
                self.offset();
            }
            Stc | Ldlv => self.instruction.offset = self.decimal("", self.instruction.offset),
            LdgA | StgA => {
                self.source("", 0);
                self.scaled_index();
            }
            LdgBytes | StgBytes => {
                self.source("", 0);
                self.source("+", 1);
                self.instruction.offset = self.decimal("+", self.instruction.offset);
            }
            _ => {
                self.source("", 0);
                self.offset();
            }
        }
        self.text.literal("]");
    }

    fn scaled_index(&mut self) {
        // The text counts bytes, and the instruction elements.
        let size_shift = self.instruction.ty.bytes().ilog2() as u8;
        let byte_shift = self.instruction.shift.saturating_add(size_shift);
        let scaling = match (self.instruction.offset, byte_shift) {
            (0, 0) => Scaling::None,
            (0, _) => Scaling::Shift,
            _ => Scaling::ShiftAndOffset,
        };
        let scaling = self.text.one_of(&SCALINGS, scaling);
        self.source("", 1);
        let element_shift = |byte_shift: u8| narrow(i32::from(byte_shift) - i32::from(size_shift));
        match scaling {
            Scaling::None => self.instruction.shift = element_shift(0),
            Scaling::Shift => {
                self.instruction.shift = element_shift(self.byte("<<", byte_shift));
                self.text.literal(")");
            }
            Scaling::ShiftAndOffset => {
                self.instruction.shift = self.byte("<<", self.instruction.shift);
                self.text.literal(")");
                self.offset();
                self.text.literal([")<<0)", ")<<1)", ")<<2)", ")<<3)"][usize::from(size_shift)]);
            }
        }
    }

    fn atomic(&mut self) {
        self.instruction.atomic = self.named(".", self.instruction.atomic);
        self.instruction.ty = self.named(".untyped.1d.", self.instruction.ty);
        let local = self.instruction.opcode == Opcode::AtomicL;
        self.instruction.dst = self.data(if local { ".1.l " } else { ".1.g " }, self.instruction.dst);
        self.source(if local { ", l[" } else { ", " }, 0);
        self.instruction.src[Instruction::DATA] =
            self.data(if local { "], " } else { ", " }, self.instruction.src[Instruction::DATA]);
    }

    fn index_mode(&mut self) {
        self.instruction.binding.mode = self.named(".", self.instruction.binding.mode);
        self.set();
    }

    fn index(&mut self) {
        if self.instruction.binding.mode == IndexMode::Immediate {
            self.instruction.binding.index = self.byte(", ", self.instruction.binding.index);
        } else {
            self.source(", ", Instruction::INDEX);
        }
    }

    fn uniform(&mut self) {
        if self.instruction.opcode == Opcode::LdcK {
            self.count(".");
            self.text.literal(".k");
            self.index_mode();
            self.text.literal(" c[a1.x]");
        } else {
            let uniform =
                self.text.optional(".u", self.instruction.dst.is_shared() || self.instruction.has(Flags::UNIFORM));
            self.instruction.offset = self.decimal(".offset", self.instruction.offset);
            self.count(".");
            self.index_mode();
            self.destination(" ");
            if self.instruction.dst.is_discard() {
                self.instruction.flags.set(Flags::UNIFORM, uniform);
            } else if uniform != self.instruction.dst.is_shared() {
                self.text.literal("`.u` exactly when the destination is shared");
            }
        }
        self.source(", ", 0);
        self.index();
    }

    fn resource(&mut self) {
        let opcode = self.instruction.opcode;
        if opcode == Opcode::AtomicB {
            self.instruction.atomic = self.named(".", self.instruction.atomic);
        }
        self.either([".untyped", ".typed"], Flags::TYPED);
        self.instruction.dimensions = self.byte(".", self.instruction.dimensions);
        self.instruction.ty = self.named("d.", self.instruction.ty);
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
