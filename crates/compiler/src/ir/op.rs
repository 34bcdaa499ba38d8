//! The IR's operations. Most are one ir3 instruction.

use crate::shader::{Parameter, Varying};
use neep_hw::stage::Barycentric;

/// Values are untyped bits of one of two widths. A boolean is a full 0 or 1, and a condition is any full value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    Half,
    Full,
}

impl Width {
    pub fn bits(self) -> u32 {
        if self == Width::Half { 16 } else { 32 }
    }

    pub fn mask(self) -> u32 {
        u32::MAX >> (32 - self.bits())
    }
}

/// How an operation reads bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    Float,
    Signed,
    Unsigned,
}

/// With a NaN, only `Ne` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Lt,
    Le,
    Gt,
    Ge,
    Eq,
    Ne,
}

impl Relation {
    /// The relation with its operands exchanged.
    pub fn mirrored(self) -> Self {
        use Relation::*;
        match self {
            Lt => Gt,
            Le => Ge,
            Gt => Lt,
            Ge => Le,
            Eq | Ne => self,
        }
    }

    /// The relation that holds otherwise, NaN aside.
    pub fn inverse(self) -> Self {
        use Relation::*;
        match self {
            Lt => Ge,
            Le => Gt,
            Gt => Le,
            Ge => Lt,
            Eq => Ne,
            Ne => Eq,
        }
    }
}

/// Matters only for conversions to float. Those to integers truncate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// The hardware's default, and the only one that folds into the instruction that makes the operand.
    Zero,
    NearestEven,
    Up,
    Down,
}

/// A value that the hardware leaves in a register before the shader starts. All are full unless they say otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// 4·location + component.
    Attribute(u8),
    VertexId,
    InstanceId,
    ViewIndex,
    /// r0.x + n of a TCS or GS, in that stage or in the one that feeds it.
    Chained(u8),
    TessCoord(u8),
    /// In a TES.
    RelativePatchId,
    /// In a TES.
    PrimitiveId,
    /// i (0) or j (1).
    Barycentric(Barycentric, u8),
    /// As the hardware gives it: x and y in 1/16 pixel, z, and 1 / w.
    FragCoord(u8),
    /// Half: 0 for the front, -1 for the back.
    Face,
    /// Half.
    SampleId,
    SampleMask,
    CenterRhw,
    LocalId(u8),
    /// Without the base group.
    WorkgroupId(u8),
    /// One of the words that a ray-tracing shader is given. The dispatch loop replaces it.
    Ray(u8),
}

/// A value that the hardware takes from a register when the shader ends. Only colours may be half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Output {
    Varying(Varying),
    Color {
        target: u8,
        component: u8,
    },
    Depth,
    SampleMask,
    StencilReference,
    /// The geometry shader's stream and strip flags.
    VertexFlags,
    /// r0.x + n for the next stage. A shader with these ends in `chmask` and `chsh`.
    Chained(u8),
    /// What an any-hit shader says of its hit.
    Verdict,
}

/// What a ray-tracing shader calls. Every argument is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    /// Takes the ray's words, the three that select its shaders, and the payload's place in private memory.
    Trace,
    /// Takes the record's index and the data's place in private memory.
    Callable,
    /// Takes a hit's distance, kind and attributes, and gives whether the hit was accepted.
    Report,
}

/// An address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// A uniform buffer. Full loads only.
    Uniform,
    /// Push constants. Full loads only.
    Push,
    /// A storage buffer. Half accesses need `Gpu::has_16bit_buffers`.
    Buffer,
    /// A 64-bit address.
    Global,
    /// `ldl` and `stl`.
    Shared,
    /// `ldlw` and `stlw`.
    InterStage,
    /// `ldp` and `stp`.
    Private,
    /// Arrays that a fiber keeps in registers of their own. Every access is of one dword, and none can fault.
    Registers,
}

/// The number of values of [`Space::class`].
pub const MEMORY_CLASSES: usize = 3;

impl Space {
    /// The log2 of the bytes that the hardware's index counts in, for an access of `size` bytes.
    pub fn index_shift(self, size: u32) -> u8 {
        match self {
            Space::Uniform => 4,
            Space::Push | Space::Buffer | Space::Global | Space::Registers => size.trailing_zeros() as u8,
            Space::Shared | Space::InterStage | Space::Private => 0,
        }
    }

    /// Spaces of different classes never overlap. Images are in the class of buffers.
    pub fn class(self) -> usize {
        match self {
            Space::Shared | Space::InterStage => 1,
            Space::Private | Space::Registers => 2,
            _ => 0,
        }
    }

    /// Each fiber has its own.
    pub fn is_per_fiber(self) -> bool {
        matches!(self, Space::Private | Space::Registers)
    }
}

/// Promises and demands of an access through a descriptor or to memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access(u8);

impl Access {
    pub const NONE: Self = Self(0);
    /// The descriptor index may differ between fibers.
    pub const NON_UNIFORM: Self = Self(1);
    /// Nothing writes this memory during the draw or dispatch.
    pub const READ_ONLY: Self = Self(2);
    /// Volatile, coherent or atomic: it happens as written, and is not merged with another.
    pub const VOLATILE: Self = Self(4);
    /// The descriptor is valid even where control flow does not reach the access.
    pub const SPECULATABLE: Self = Self(8);
    /// A half value stands for one byte of memory. Bits 15:8 of a load are undefined. Not for descriptors.
    pub const BYTE: Self = Self(16);
    /// Each component is checked against the buffer's end alone, so neighbours are not merged.
    pub const ROBUST: Self = Self(32);
    /// It is declared read-only, but another name may reach the same memory. It becomes `READ_ONLY` in a shader that
    /// writes no buffer.
    pub const ALIASED_READ: Self = Self(64);
    /// A variable with another descriptor may reach the same memory.
    pub const ALIASED: Self = Self(128);

    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// These flags, and `other` if `condition` holds.
    pub fn with(self, other: Self, condition: bool) -> Self {
        if condition { Self(self.0 | other.0) } else { self }
    }
}

impl std::ops::BitOr for Access {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Where a load, store or atomic goes. The byte address is base + (index << `shift`) + the instruction's immediate.
///
/// The arguments are the base (a descriptor index, two address words, or nothing), the index, and then any data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub space: Space,
    /// The bindless set, for `Uniform` and `Buffer`.
    pub set: u8,
    pub access: Access,
    /// The builder changes it to suit the instruction that will make the access.
    pub shift: u8,
    /// It is a load that fibers also make whose branch had ruled it out. For them its address may be anything.
    pub unguarded: bool,
}

impl Memory {
    pub fn new(space: Space, set: u8, access: Access) -> Self {
        let access = access.with(Access::READ_ONLY, matches!(space, Space::Uniform | Space::Push));
        Self { space, set, access, shift: 0, unguarded: false }
    }

    /// Whether a load is read-only in a shader that does not write what it reads.
    pub fn may_become_read_only(self) -> bool {
        let is_in_buffer = matches!(self.space, Space::Buffer | Space::Global);
        let is_writable = !self.access.has(Access::READ_ONLY | Access::VOLATILE);
        self.access.has(Access::ALIASED_READ) || (is_in_buffer && is_writable)
    }

    /// Whether it is a uniform whose index counts dwords, since its place in its vec4 is not constant.
    pub fn has_dynamic_component(self) -> bool {
        self.space == Space::Uniform && self.shift != Space::Uniform.index_shift(4)
    }

    /// The number of arguments that come before the index.
    pub fn base_len(self) -> usize {
        match self.space {
            Space::Uniform | Space::Buffer => 1,
            Space::Global => 2,
            _ => 0,
        }
    }

    /// The bytes that a value of `width` takes.
    pub fn size(self, width: Width) -> u32 {
        if self.access.has(Access::BYTE) { 1 } else { width.bits() / 8 }
    }
}

/// A full read-modify-write. The data of `CompareExchange` is the new value, then the comparand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    Add,
    SMin,
    SMax,
    UMin,
    UMax,
    And,
    Or,
    Xor,
    Exchange,
    CompareExchange,
    /// The same two on 64 bits, where each value is two words. They need `Gpu::has_64bit_atomics`.
    LongExchange,
    LongCompareExchange,
}

impl Atomic {
    /// The words of its result.
    pub fn words(self) -> usize {
        if matches!(self, Atomic::LongExchange | Atomic::LongCompareExchange) { 2 } else { 1 }
    }

    pub fn data_words(self) -> usize {
        let compares = matches!(self, Atomic::CompareExchange | Atomic::LongCompareExchange);
        self.words() * if compares { 2 } else { 1 }
    }
}

/// A cat5 instruction that uses the texture unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextureKind {
    /// `sam`
    Sample,
    /// `samb`
    SampleBias,
    /// `saml`
    SampleLod,
    /// `samgq`, or `samgp0` to `samgp3` in a geometry stage.
    SampleGradient,
    /// `isam`
    Fetch,
    /// `isaml`
    FetchLod,
    /// `isamm`
    FetchSample,
    GatherR,
    GatherG,
    GatherB,
    GatherA,
    /// `getsize`
    Size,
    /// `getbuf`
    BufferSize,
    /// `getinfo`
    Info,
    /// `getlod`
    Lod,
    /// `rgetpos`, which has no descriptor.
    SamplePosition,
}

impl TextureKind {
    /// It reads the descriptor alone.
    pub fn is_query(self) -> bool {
        matches!(self, TextureKind::Size | TextureKind::BufferSize | TextureKind::Info)
    }
}

/// The arguments are the texture's index, the sampler's index, the hardware's s1 vector and its s2 vector.
/// The immediate is the length of s1. There are four results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Texture {
    pub kind: TextureKind,
    /// The type of the results.
    pub number: Number,
    pub texture_set: u8,
    /// The same as `texture_set`, with index 0, where there is no sampler.
    pub sampler_set: u8,
    pub access: Access,
    pub form: TextureForm,
}

bitflags::bitflags! {
    /// What the s1 and s2 vectors of a texture operation hold beside two coordinates.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct TextureForm: u8 {
        /// `.3d`: a volume or a cube.
        const THREE_D = 1 << 0;
        const ARRAY = 1 << 1;
        const SHADOW = 1 << 2;
        const OFFSET = 1 << 3;
    }
}

/// A storage image or storage texel buffer.
///
/// The arguments are the descriptor index, the level of detail, the coordinates, and then any data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    pub set: u8,
    pub access: Access,
    /// 1 to 3, counting an array layer or cube face.
    pub coordinates: u8,
    pub number: Number,
}

impl Image {
    pub fn first_data_arg(self) -> usize {
        2 + usize::from(self.coordinates)
    }
}

/// How `Op::Shuffle` finds the source fiber from its own id and the operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    Xor,
    Up,
    Down,
}

/// The other fiber of a quad that `Op::QuadSwap` reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum QuadDirection {
    Horizontal,
    Vertical,
    Diagonal,
}

/// The memory that a fence orders. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Fence {
    Shared,
    Global,
    Buffers,
}

/// Unless an operation says otherwise, its arguments and its result have one width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
// A plain tag is quicker to match on than one that hides in a payload. The alignment pads it to one word.
#[repr(u8, align(4))]
pub enum Op {
    /// The immediate. Constants, like inputs, belong to no block.
    Const,
    /// A variable that was never written. An instruction reads it as 0, and a selection or a phi may give any value in
    /// its place that the result's known bits allow.
    Undefined,
    Input(Input),
    Parameter(Parameter),
    /// Result number "immediate" of the instruction that is its argument, which it follows directly.
    Part,
    /// One argument for each predecessor.
    Phi,

    FAdd,
    FMul,
    FMin,
    FMax,
    FNeg,
    FAbs,
    /// Clamps to [0, 1]; NaN gives 0.
    FSat,
    FFloor,
    FCeil,
    FTrunc,
    FRoundEven,
    FSign,
    Rcp,
    Rsq,
    Sqrt,
    Log2,
    Exp2,
    /// The bare instruction, with no range reduction.
    Sin,
    Cos,

    IAdd,
    ISub,
    IMul,
    /// A full product of operands that are promised to fit 24 signed bits.
    IMul24,
    IAbs,
    SMin,
    SMax,
    UMin,
    UMax,
    SAddSat,
    UAddSat,
    USubSat,
    /// Full only. Division by zero gives the dividend, so that a quotient never exceeds it.
    UDiv,
    /// Full only.
    UMulHigh,
    And,
    Or,
    Xor,
    Not,
    /// The count is taken modulo the width.
    Shl,
    Shr,
    Ashr,
    /// Full only. Leading zeros, but -1 for 0.
    Clz,
    /// Full only. Leading bits equal to the sign, itself included, but -1 for 0 and -1.
    ClzSigned,
    /// Full only.
    BitReverse,
    /// Half only.
    BitCount,
    /// The third argument plus the dot product of four bytes; the first argument's are signed if `mixed`.
    /// Needs `Gpu::has_extended_cat3`.
    Dot4 {
        mixed: bool,
    },

    /// A boolean, from two arguments of one width.
    Compare(Number, Relation),
    /// The second argument if the first, which is full, is not zero, and else the third.
    Select,
    /// From the argument's width to the result's. Integers truncate, or extend by the sign of `from`.
    Convert {
        from: Number,
        to: Number,
        rounding: Rounding,
    },

    /// The slot "immediate", counted over all locals.
    LoadLocal,
    StoreLocal,
    /// The slot of local "immediate" that the first argument picks.
    LoadIndexed,
    StoreIndexed,
    /// A full entry, picked by the argument, of the constant table "immediate".
    LoadTable,

    Load(Memory),
    Store(Memory),
    Atomic(Memory, Atomic),
    /// `resinfo` of the storage buffer with this descriptor index: its size in the descriptor's elements.
    BufferSize {
        set: u8,
        access: Access,
    },
    Texture(Texture),
    /// Four results.
    ImageLoad(Image),
    ImageStore(Image),
    ImageAtomic(Image, Atomic),
    /// `resinfo`. It has no coordinate arguments, and three results.
    ImageSize(Image),
    /// `ray_intersection`, of a tree's address, a node's number, the eight words of a ray, and its flags. Five results.
    Intersect,

    /// Interpolates with the arguments i and j.
    Interpolate(Varying),
    /// The provoking vertex's bits.
    Flat(Varying),
    Derivative {
        vertical: bool,
        fine: bool,
    },
    /// Makes the fiber a helper invocation if the argument is not zero.
    Demote,

    /// Needs `Gpu::has_fiber_ops`, as all from here to `QuadBroadcast` do.
    FiberId,
    /// The value (first argument) of the fiber that the second, which is full and uniform, names.
    ReadFiber,
    /// `shfl`: the value, a full uniform operand, and the result where the source fiber is inactive.
    Shuffle(Shuffle),
    /// `brcst.active.wN` of the first argument. Fibers that it leaves alone get the second.
    BroadcastActive(u8),
    QuadSwap(QuadDirection),
    /// The value of the quad's fiber that the second argument names.
    QuadBroadcast,
    /// The lowest active fiber's value.
    ReadFirst,
    /// Four words of the active mask.
    ActiveMask,
    /// The optimiser replaces it: by 1 if it can prove that every fiber that began the shader is active here, or by 0.
    AllActive,

    /// `bar.g` if `global`, else plain `bar`.
    Barrier {
        global: bool,
    },
    Fence(Fence),

    /// The dispatch loop replaces it.
    Call(Call),
}

const _: () = assert!(size_of::<Op>() == 8);

impl Op {
    /// It is available everywhere, wherever it stands.
    pub fn is_floating(self) -> bool {
        matches!(self, Op::Const | Op::Undefined | Op::Input(_) | Op::Parameter(_))
    }

    pub fn writes_memory(self) -> bool {
        matches!(self, Op::Store(_) | Op::Atomic(..) | Op::ImageStore(_) | Op::ImageAtomic(..))
    }

    /// It must happen even if nothing uses its result. A loop that only waits on a volatile load therefore stays.
    pub fn has_effect(self) -> bool {
        match self {
            Op::Load(Memory { access, .. }) | Op::ImageLoad(Image { access, .. }) => access.has(Access::VOLATILE),
            Op::Demote | Op::Barrier { .. } | Op::Fence(_) | Op::Call(_) => true,
            _ => self.writes_memory(),
        }
    }

    /// It may change a buffer or an image, itself or through the shader that it calls.
    pub fn writes_buffers(self) -> bool {
        match self {
            Op::Store(memory) | Op::Atomic(memory, _) => memory.space.class() == Space::Buffer.class(),
            Op::ImageStore(_) | Op::ImageAtomic(..) | Op::Call(_) => true,
            _ => false,
        }
    }

    /// Its result depends on which fibers are active.
    pub fn is_convergent(self) -> bool {
        matches!(
            self,
            Op::ReadFiber
                | Op::Shuffle(_)
                | Op::BroadcastActive(_)
                | Op::QuadSwap(_)
                | Op::QuadBroadcast
                | Op::ReadFirst
                | Op::ActiveMask
                | Op::AllActive
        )
    }

    /// It reads the other fibers of its quad, so helper invocations must have computed its arguments.
    pub fn needs_helpers(self) -> bool {
        match self {
            Op::Derivative { .. } | Op::QuadSwap(_) | Op::QuadBroadcast => true,
            Op::Texture(texture) => {
                matches!(texture.kind, TextureKind::Sample | TextureKind::SampleBias | TextureKind::Lod)
            }
            _ => false,
        }
    }

    /// The same arguments give the same result, wherever it runs.
    #[inline]
    pub fn is_pure(self) -> bool {
        match self {
            Op::Load(Memory { access, .. }) | Op::ImageLoad(Image { access, .. }) => {
                access.has(Access::READ_ONLY) && !access.has(Access::VOLATILE)
            }
            // The ray unit faults on a tree that is not there, so it stays where it is.
            Op::Phi | Op::Intersect => false,
            _ => !self.accesses_local() && !self.has_effect() && !self.is_convergent(),
        }
    }

    /// It is arithmetic on its arguments alone.
    pub fn is_alu(self) -> bool {
        use Op::*;
        self.is_special_function()
            || self.is_commutative()
            || matches!(self, FNeg | FAbs | FSat | FFloor | FCeil | FTrunc | FRoundEven | FSign)
            || matches!(self, ISub | IAbs | USubSat | UDiv | Not | Shl | Shr | Ashr)
            || matches!(self, Clz | ClzSigned | BitReverse | BitCount)
            || matches!(self, Dot4 { .. } | Compare(..) | Select | Convert { .. })
    }

    pub fn is_float_of_integer(self) -> bool {
        matches!(self, Op::Convert { from: Number::Signed | Number::Unsigned, to: Number::Float, .. })
    }

    /// It runs on the special-function unit.
    pub fn is_special_function(self) -> bool {
        matches!(self, Op::Rcp | Op::Rsq | Op::Sqrt | Op::Log2 | Op::Exp2 | Op::Sin | Op::Cos)
    }

    pub fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, FAdd | FMul | FMin | FMax | IAdd | IMul | IMul24 | UMulHigh | And | Or | Xor)
            || matches!(self, SMin | SMax | UMin | UMax | SAddSat | UAddSat)
    }

    /// The operation that gives the same result with its two operands exchanged, if there is one.
    pub fn with_operands_swapped(self) -> Option<Self> {
        match self {
            Op::Compare(number, relation) => Some(Op::Compare(number, relation.mirrored())),
            _ => self.is_commutative().then_some(self),
        }
    }

    /// It reads or writes a local.
    pub fn accesses_local(self) -> bool {
        matches!(self, Op::LoadLocal | Op::StoreLocal | Op::LoadIndexed | Op::StoreIndexed)
    }

    /// Other instructions can use its value.
    pub fn has_result(self) -> bool {
        let is_store = matches!(self, Op::StoreLocal | Op::StoreIndexed | Op::Store(_) | Op::ImageStore(_));
        !is_store && !matches!(self, Op::Demote | Op::Barrier { .. } | Op::Fence(_))
    }

    /// How many consecutive values it defines: itself, and a `Part` for each of the others.
    pub fn results(self) -> u32 {
        match self {
            Op::Texture(_) | Op::ImageLoad(_) | Op::ActiveMask => 4,
            Op::ImageSize(_) => 3,
            Op::Intersect => 5,
            Op::Atomic(_, atomic) => atomic.words() as u32,
            _ => 1,
        }
    }
}
