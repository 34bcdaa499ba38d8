//! One machine instruction, unpacked.

use crate::opcode::Opcode;
use crate::operand::Operand;

bitflags::bitflags! {
    /// The one-bit options of an instruction.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const SY = 1 << 0;
        const SS = 1 << 1;
        const JP = 1 << 2;
        const UL = 1 << 3;
        const EI = 1 << 4;
        const EQ = 1 << 5;
        const SAT = 1 << 6;
        /// cat5 `.3d`.
        const THREE_D = 1 << 7;
        /// cat5 `.a`.
        const ARRAY = 1 << 8;
        /// cat5 `.o`.
        const OFFSET = 1 << 9;
        /// cat5 `.p`: a projector, or the second of a pair of `dsxpp.1` or `dsypp.1`.
        const PROJECT = 1 << 10;
        /// cat5 `.s`.
        const SHADOW = 1 << 11;
        /// `isam.v`.
        const VECTOR = 1 << 12;
        /// `isam.1d`. Turnip has it on every `isam` but `isam.v`.
        const ONE_D = 1 << 13;
        /// cat6 `.typed`.
        const TYPED = 1 << 14;
        /// `dp2acc` and `dp4acc`: `.mixed`, not `.unsigned`.
        const MIXED = 1 << 15;
        /// `dp2acc` and `dp4acc`: `.high`, not `.low`.
        const HIGH = 1 << 16;
        /// cat7 `.g`.
        const GLOBAL = 1 << 17;
        /// cat7 `.l`.
        const LOCAL = 1 << 18;
        /// cat7 `.r`.
        const READ = 1 << 19;
        /// cat7 `.w`.
        const WRITE = 1 << 20;
        /// cat5 `.clp`: s2 ends with the least level of detail.
        const CLAMP = 1 << 21;
        /// The scalar unit writes the destination: `up0` on cat2, `mova1.u`, and an `ldc.u` into r63.x.
        const UNIFORM = 1 << 22;
        /// `(eolm)`: no access of shared or inter-stage memory follows.
        const EOLM = 1 << 23;
        /// `(eogm)`: no cat5 or cat6 follows.
        const EOGM = 1 << 24;
    }
}

/// An enumeration whose values have a number in the encoding and a name in assembly.
pub(crate) trait Named: Copy + PartialEq + 'static {
    const VALUES: &[(Self, &str)];
    fn number(self) -> u32;
}

macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $variant:ident = $number:literal $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum $name { $($(#[$meta])* $variant = $number,)* }

        impl Named for $name {
            const VALUES: &[(Self, &str)] = &[$(($name::$variant, $text),)*];

            #[inline]
            fn number(self) -> u32 {
                self as u32
            }
        }
    };
}

named! {
    /// The type of a move, a texture result or a memory access.
    Type {
        F16 = 0 "f16", F32 = 1 "f32", U16 = 2 "u16", #[default] U32 = 3 "u32", S16 = 4 "s16", S32 = 5 "s32",
        /// A byte in a half register.
        U8 = 6 "u8",
        /// A pair of registers. Only atomics have it, under the number of `U8`.
        U64 = 8 "u64",
    }
}

named! {
    /// What `cmps` tests.
    Condition { #[default] Lt = 0 "lt", Le = 1 "le", Gt = 2 "gt", Ge = 3 "ge", Eq = 4 "eq", Ne = 5 "ne", }
}

named! {
    /// How `cov` rounds to a float.
    Rounding {
        #[default] Zero = 0 "", Even = 1 "(even)", Up = 2 "(pos_infinity)", Down = 3 "(neg_infinity)",
    }
}

named! {
    /// What an atomic does. The instruction's type gives `Min` and `Max` their sign.
    AtomicOp {
        #[default] Add = 0 "add", Sub = 1 "sub", Exchange = 2 "xchg", CompareExchange = 5 "cmpxchg", Min = 6 "min",
        Max = 7 "max", And = 8 "and", Or = 9 "or", Xor = 10 "xor",
    }
}

named! {
    /// Which fiber `shfl` reads. The last two wrap around the wave.
    Shuffle { #[default] Xor = 1 "xor", Up = 2 "up", Down = 3 "down", RotateUp = 6 "rup", RotateDown = 7 "rdown", }
}

named! {
    /// Where a descriptor's index comes from.
    IndexMode {
        #[default] Immediate = 0 "imm",
        /// A register that holds one value in all active fibers.
        Uniform = 1 "uniform",
        NonUniform = 2 "nonuniform",
    }
}

impl Type {
    /// Lives in a half register.
    #[inline]
    pub const fn is_half(self) -> bool {
        !matches!(self, Type::F32 | Type::U32 | Type::S32 | Type::U64)
    }

    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Type::F16 | Type::F32)
    }

    #[inline]
    pub const fn is_signed(self) -> bool {
        matches!(self, Type::S16 | Type::S32)
    }

    /// The size in memory.
    #[inline]
    pub const fn bytes(self) -> u32 {
        match self {
            Type::U8 => 1,
            Type::F16 | Type::U16 | Type::S16 => 2,
            Type::F32 | Type::U32 | Type::S32 => 4,
            Type::U64 => 8,
        }
    }
}

/// How cat5 and cat6 name their descriptors. The default is slot 0, not bindless.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Binding {
    /// `.baseN`; `None` is not bindless.
    pub set: Option<u8>,
    /// Unless it is `Immediate`, `src[2]` holds the index (cat6), or the pair texture, sampler (cat5).
    pub mode: IndexMode,
    /// The immediate index of the texture, image or buffer: 4 bits on bindless cat5, or 8 with `a1_has_sampler`;
    /// 8 on cat6.
    pub index: u8,
    /// cat5: the immediate index of the sampler: 4 bits, or 8 with `uses_a1`.
    pub sampler: u8,
    /// cat5: the sampler's set is a1.x & 7, and in `Immediate` mode the texture's index is a1.x >> 3.
    pub uses_a1: bool,
    /// cat5 from the a7xx: a1.x >> 3 is the index of the sampler instead, and the texture's is immediate.
    pub a1_has_sampler: bool,
}

/// An instruction. Fields that its opcode does not use keep the values of [`Instruction::new`].
///
/// A vector operand names its first register. Every operand carries its own `half`, which must agree with the types.
///
/// | Opcodes | `dst` | `src` | Other fields |
/// |---|---|---|---|
/// | `nop` | | | `repeat` |
/// | `end chmask chsh shpe predt predf prede` | | | |
/// | `kill` | | predicate (`NEG` inverts) | |
/// | `jump getone shps getlast` | | | `offset`: target − own index; `count`: the 8 of `getlast.w8` |
/// | `br bany ball`; `braa brao` | | one; two predicates | `offset` |
/// | `mov` (also prints as `cov`, `mova`, `mova1`) | result | value | `source_type`, `ty`, `rounding`, `repeat` |
/// | `movs` | shared | value, fiber (immediate or a0.x) | `source_type`, `ty` |
/// | `swz` | first result | first value, second value, **second result** | `source_type`, `ty` |
/// | `gat` | vector | four values | `source_type`, `ty` |
/// | `sct` | first result | vector, **three more results** | `source_type`, `ty` |
/// | `movmsk` | shared vector | | `repeat`: wave size / 32 − 1 |
/// | cat2, cat3, cat4 | result | s1, s2, s3 | `repeat` or `nops`; `condition` of `cmps` |
/// | `bary.f`; `flat.b` | result | immediate location, then (i, j); the location twice | `repeat` or `nops` |
/// | cat5 | vector | s1, s2, index pair | `ty`, `mask`, `binding`; `offset` of `isam.v`; `count`: N of `brcst.active.wN` |
/// | `ldg`; `ldg.a` | vector | address pair; and the index | `ty`, `count`, `offset`; `shift` of the `.a` form |
/// | `stg`; `stg.a` | | address pair; and the index; data in `src[3]` | as `ldg` |
/// | `ldg.a`, `stg.a` from the a7xx (`LdgBytes`, `StgBytes`) | the same | the same; the pair may be consts | no `shift` |
/// | `ldg.k` | | address pair; a1.x or none | `count`: vec4s, `offset`, `first_const` |
/// | `stsc` | | | `count`, `offset`: the first push constant, `first_const` |
/// | `ray_intersection` | five registers | address pair, node, ray of eight, flags | |
/// | `ldl ldlw ldp` | vector | byte address | `ty`, `count`, `offset` |
/// | `stl stlw stp` | | byte address; data in `src[3]` | `ty`, `count`, `offset` |
/// | `ldlv` | vector | | `ty`, `count`, `offset`: the location |
/// | `stc` | | a1.x or none; data in `src[3]` | `ty`, `count`, `offset`: the const's number |
/// | `atomic` (`AtomicL`), `atomic.g` | old value | address; value in `src[3]` | `ty`, `atomic`, `count` = 1 |
/// | `shfl` | result | value, distance (immediate or register) | `ty`, `shuffle` |
/// | `ldc` (`.u` iff `dst` is shared) | vector | vec4 (immediate or register); index in `src[2]` | `count`, `offset`: first component, `binding` |
/// | `ldc.k` | | as `ldc`; reads a1.x | `count`: vec4s, `binding` |
/// | `getfiberid getwid getspid` | result | | `ty` |
/// | `ldib` | vector | coordinates; index in `src[2]` | `ty`, `count`, `dimensions`, `TYPED`, `offset`, `binding` |
/// | `stib` | | as `ldib`; data in `src[3]` | as `ldib` |
/// | `atomic.b` | (old value, operand[, comparand]), read and written | as `ldib` | as `ldib`, without `offset`; `atomic` |
/// | `resinfo` | three registers | index in `src[2]` | `ty`, `count`, `dimensions`, `TYPED`, `binding` |
/// | `bar fence` | | | `GLOBAL`, `LOCAL`, `READ`, `WRITE` |
/// | `ccinv` | | | |
/// | `alias.tex` | the name | what it stands for | `ty`, `count`: the entries of the table that it starts |
/// | `alias.rt` | | const or immediate | `ty`, `offset`: 4 · output + component |
///
/// `offset` counts bytes on `ldg`, `ldl` and their kin, and elements on `ldib`, `stib`, `isam.v` and the a6xx's
/// `ldg.a` and `stg.a`.
#[derive(Clone, Copy, Debug, Eq, Hash)]
#[allow(clippy::derived_hash_with_manual_eq, reason = "that comparison is of all fields too")]
pub struct Instruction {
    pub opcode: Opcode,
    pub flags: Flags,
    /// N of `(rptN)`.
    pub repeat: u8,
    /// N of `(nopN)`.
    pub nops: u8,
    pub dst: Operand,
    pub src: [Operand; 4],
    /// The type of cat1's destination, cat5's result or cat6's data.
    pub ty: Type,
    pub source_type: Type,
    pub rounding: Rounding,
    pub condition: Condition,
    pub atomic: AtomicOp,
    pub shuffle: Shuffle,
    /// cat5's write mask: component c goes to `dst` + c.
    pub mask: u8,
    /// Components, 1 at first.
    pub count: u16,
    /// The coordinates of a cat6 image access, 1 at first.
    pub dimensions: u8,
    /// k of address + ((index << k) + offset) · size.
    pub shift: u8,
    pub offset: i32,
    /// The const that `ldg.k` and `stsc` write first.
    pub first_const: u16,
    pub binding: Binding,
}

const _: () = assert!(size_of::<Instruction>() <= 72);

/// Unlike a derived comparison it is always inlined, so that the fields which a caller has copied cost nothing.
impl PartialEq for Instruction {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let Instruction {
            opcode,
            flags,
            repeat,
            nops,
            dst,
            src,
            ty,
            source_type,
            rounding,
            condition,
            atomic,
            shuffle,
            mask,
            count,
            dimensions,
            shift,
            offset,
            first_const,
            binding,
        } = *self;
        (opcode, flags, repeat, nops) == (other.opcode, other.flags, other.repeat, other.nops)
            && dst == other.dst
            && src[0] == other.src[0]
            && src[1] == other.src[1]
            && src[2] == other.src[2]
            && src[3] == other.src[3]
            && (ty, source_type, rounding) == (other.ty, other.source_type, other.rounding)
            && (condition, atomic, shuffle) == (other.condition, other.atomic, other.shuffle)
            && (mask, count, dimensions, shift) == (other.mask, other.count, other.dimensions, other.shift)
            && (offset, first_const, binding) == (other.offset, other.first_const, other.binding)
    }
}

impl Instruction {
    /// The place in `src` of a descriptor's index register.
    pub const INDEX: usize = 2;
    /// The place in `src` of the data that cat6 stores.
    pub const DATA: usize = 3;

    /// An instruction without operands, of type `u32`.
    #[inline]
    pub const fn new(opcode: Opcode) -> Self {
        Instruction {
            opcode,
            flags: Flags::empty(),
            repeat: 0,
            nops: 0,
            dst: Operand::NONE,
            src: [Operand::NONE; 4],
            ty: Type::U32,
            source_type: Type::U32,
            rounding: Rounding::Zero,
            condition: Condition::Lt,
            atomic: AtomicOp::Add,
            shuffle: Shuffle::Xor,
            mask: 0,
            count: 1,
            dimensions: 1,
            shift: 0,
            offset: 0,
            first_const: 0,
            binding: Binding {
                set: None,
                mode: IndexMode::Immediate,
                index: 0,
                sampler: 0,
                uses_a1: false,
                a1_has_sampler: false,
            },
        }
    }

    /// An instruction with a destination and its first sources.
    #[inline]
    pub fn with_operands(opcode: Opcode, dst: Operand, sources: &[Operand]) -> Self {
        let mut instruction = Instruction { dst, ..Instruction::new(opcode) };
        instruction.src[..sources.len()].copy_from_slice(sources);
        instruction
    }

    /// `mov` or `cov`. The types set the operands' widths.
    #[inline]
    pub fn convert(ty: Type, dst: Operand, source_type: Type, source: Operand) -> Self {
        let dst = dst.with_half(ty.is_half());
        let source = source.with_half(source_type.is_half());
        Instruction { ty, source_type, ..Instruction::with_operands(Opcode::Mov, dst, &[source]) }
    }

    /// A `nop` of 1 to 8 slots.
    #[inline]
    pub const fn nop(slots: u8) -> Self {
        Instruction { repeat: slots - 1, ..Instruction::new(Opcode::Nop) }
    }

    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.contains(flags)
    }

    /// The index that it branches to, if it is a branch at `index`. That may be outside the program.
    #[inline]
    pub(crate) fn target(&self, index: usize) -> Option<usize> {
        self.opcode.is_branch().then(|| index.wrapping_add_signed(self.offset as isize))
    }

    /// How often it issues: its repetitions, or the moves of `swz`, `gat` and `sct`.
    #[inline]
    pub fn issues(&self) -> u32 {
        match self.opcode {
            Opcode::Swz => 2,
            Opcode::Gat | Opcode::Sct => 4,
            _ => 1 + u32::from(self.repeat),
        }
    }

    /// What it adds to the instruction count, nops included.
    #[inline]
    pub fn slots(&self) -> u32 {
        self.issues() + u32::from(self.nops)
    }
}

/// Whether parked fibers can resume at the start of `code` (H16). Turnip lets a nop that ends something, such as
/// `(eq)nop`, stand before the `(jp)`.
pub fn can_resume(code: &[Instruction]) -> bool {
    let only_ends = |one: &&Instruction| {
        !one.has(Flags::JP) && one.flags.intersects(Flags::EQ | Flags::EOLM | Flags::EOGM) && one.opcode == Opcode::Nop
    };
    code.iter().find(|one| !only_ends(one)).is_some_and(|first| first.has(Flags::JP))
}
