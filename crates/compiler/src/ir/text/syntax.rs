//! The mnemonics. One table for each type serves both printing and parsing.
//!
//! A mnemonic is words with dots between them: the variant's name, then its fields in order. A named field that is
//! `false` or 0 is left out. No name may be another name followed by a dot, because parsing never goes back.

use crate::ir::op::*;
use crate::shader::{Parameter, ShaderTable, Varying};
use neep_hw::stage::Barycentric;

/// Something that is spelt as part of a mnemonic. `label` is the name of the field that holds it, or empty.
pub trait Spelling: Sized {
    fn write(self, label: &str, out: &mut String);

    /// Takes its words off the front of `rest`.
    #[cfg(test)]
    fn read(label: &str, rest: &mut &str) -> Option<Self>;
}

pub fn spell(item: impl Spelling) -> String {
    let mut text = String::new();
    item.write("", &mut text);
    text
}

/// The item that the whole of `text` spells.
#[cfg(test)]
pub fn read_all<T: Spelling>(mut text: &str) -> Option<T> {
    T::read("", &mut text).filter(|_| text.is_empty())
}

fn put(word: &str, out: &mut String) {
    if !out.is_empty() {
        out.push('.');
    }
    out.push_str(word);
}

/// Takes `word` off the front of `rest`, if it stands there whole.
#[cfg(test)]
fn take(word: &str, rest: &mut &str) -> bool {
    let after = rest.strip_prefix(word).and_then(|it| if it.is_empty() { Some(it) } else { it.strip_prefix('.') });
    after.map(|after| *rest = after).is_some()
}

impl Spelling for bool {
    fn write(self, label: &str, out: &mut String) {
        if self {
            put(label, out);
        }
    }

    #[cfg(test)]
    fn read(label: &str, rest: &mut &str) -> Option<Self> {
        Some(take(label, rest))
    }
}

impl Spelling for u8 {
    fn write(self, label: &str, out: &mut String) {
        if self != 0 || label.is_empty() {
            put(&format!("{label}{self}"), out);
        }
    }

    #[cfg(test)]
    fn read(label: &str, rest: &mut &str) -> Option<Self> {
        let word = rest.split('.').next()?;
        match word.strip_prefix(label).and_then(|digits| digits.parse().ok()) {
            Some(number) => take(word, rest).then_some(number),
            None => (!label.is_empty()).then_some(0),
        }
    }
}

const ACCESS_FLAGS: [(Access, &str); 8] = [
    (Access::NON_UNIFORM, "non_uniform"),
    (Access::READ_ONLY, "read_only"),
    (Access::VOLATILE, "volatile"),
    (Access::SPECULATABLE, "speculatable"),
    (Access::BYTE, "byte"),
    (Access::ROBUST, "robust"),
    (Access::ALIASED_READ, "aliased_read"),
    (Access::ALIASED, "aliased"),
];

const TEXTURE_FORMS: [(TextureForm, &str); 4] = [
    (TextureForm::THREE_D, "three_d"),
    (TextureForm::ARRAY, "array"),
    (TextureForm::SHADOW, "shadow"),
    (TextureForm::OFFSET, "offset"),
];

/// Spells each set of flags by its table of names.
macro_rules! spell_flags {
    ($($type:ident: $table:ident),*) => {$(
        impl Spelling for $type {
            fn write(self, _: &str, out: &mut String) {
                for (flag, name) in $table {
                    (self | flag == self).write(name, out);
                }
            }

            #[cfg(test)]
            fn read(_: &str, rest: &mut &str) -> Option<Self> {
                let named = $table.into_iter().filter(|(_, name)| take(name, rest));
                Some(named.fold(Self::default(), |flags, (flag, _)| flags | flag))
            }
        }
    )*};
}

spell_flags!(Access: ACCESS_FLAGS, TextureForm: TEXTURE_FORMS);

macro_rules! spell_structs {
    ($($type:ident { $($field:ident),* })*) => {$(
        impl Spelling for $type {
            fn write(self, _: &str, out: &mut String) {
                $(self.$field.write(stringify!($field), out);)*
            }

            #[cfg(test)]
            fn read(_: &str, rest: &mut &str) -> Option<Self> {
                Some(Self { $($field: Spelling::read(stringify!($field), rest)?),* })
            }
        }
    )*};
}

macro_rules! spell_enums {
    ($($type:ident {
        $($variant:ident $(($($item:ident),*))? $({ $($field:ident),* })? = $name:literal),* $(,)?
    })*) => {$(
        impl Spelling for $type {
            fn write(self, _: &str, out: &mut String) {
                match self {$(
                    Self::$variant $(($($item),*))? $({ $($field),* })? => {
                        put($name, out);
                        $($($item.write("", out);)*)?
                        $($($field.write(stringify!($field), out);)*)?
                    }
                )*}
            }

            #[cfg(test)]
            fn read(_: &str, rest: &mut &str) -> Option<Self> {
                $(if take($name, rest) {
                    $($(let $item = Spelling::read("", rest)?;)*)?
                    $($(let $field = Spelling::read(stringify!($field), rest)?;)*)?
                    return Some(Self::$variant $(($($item),*))? $({ $($field),* })?);
                })*
                None
            }
        }
    )*};
}

spell_structs! {
    Memory { space, set, access, shift, unguarded }
    Texture { kind, number, texture_set, sampler_set, access, form }
    Image { number, set, access, coordinates }
}

spell_enums! {
    Op {
        Const = "const", Undefined = "undef", Input(input) = "input", Parameter(parameter) = "parameter",
        Part = "part", Phi = "phi",

        FAdd = "add.f", FMul = "mul.f", FMin = "min.f", FMax = "max.f", FNeg = "neg.f", FAbs = "abs.f", FSat = "sat.f",
        FFloor = "floor.f", FCeil = "ceil.f", FTrunc = "trunc.f", FRoundEven = "round.f", FSign = "sign.f",
        Rcp = "rcp", Rsq = "rsq", Sqrt = "sqrt", Log2 = "log2", Exp2 = "exp2", Sin = "sin", Cos = "cos",

        IAdd = "add.i", ISub = "sub.i", IMul = "mul.i", IMul24 = "mul.s24", IAbs = "abs.s",
        SMin = "min.s", SMax = "max.s", UMin = "min.u", UMax = "max.u",
        SAddSat = "add_sat.s", UAddSat = "add_sat.u", USubSat = "sub_sat.u", UDiv = "div.u", UMulHigh = "mul_high.u",
        And = "and", Or = "or", Xor = "xor", Not = "not", Shl = "shl", Shr = "shr", Ashr = "ashr",
        Clz = "clz.u", ClzSigned = "clz.s", BitReverse = "bit_reverse", BitCount = "bit_count", Dot4 { mixed } = "dot4",

        Compare(number, relation) = "cmp", Select = "sel", Convert { from, to, rounding } = "cvt",

        LoadLocal = "load_slot", StoreLocal = "store_slot",
        LoadIndexed = "load_indexed", StoreIndexed = "store_indexed", LoadTable = "load_table",

        Load(memory) = "load", Store(memory) = "store", Atomic(memory, atomic) = "atomic",
        BufferSize { set, access } = "buffer_size", Texture(texture) = "tex",
        ImageLoad(image) = "image_load", ImageStore(image) = "image_store",
        ImageAtomic(image, atomic) = "image_atomic", ImageSize(image) = "image_size", Intersect = "intersect",

        Interpolate(varying) = "interpolate", Flat(varying) = "flat",
        Derivative { vertical, fine } = "derivative", Demote = "demote",

        FiberId = "fiber_id", ReadFiber = "read_fiber", Shuffle(shuffle) = "shuffle",
        BroadcastActive(cluster) = "broadcast_active", QuadSwap(direction) = "quad_swap",
        QuadBroadcast = "quad_broadcast", ReadFirst = "read_first", ActiveMask = "active_mask",
        AllActive = "all_active",

        Barrier { global } = "barrier", Fence(fence) = "fence", Call(call) = "call",
    }
    Number { Float = "f", Signed = "s", Unsigned = "u" }
    Relation { Lt = "lt", Le = "le", Gt = "gt", Ge = "ge", Eq = "eq", Ne = "ne" }
    Rounding { Zero = "rz", NearestEven = "rne", Up = "ru", Down = "rd" }
    Space {
        Uniform = "uniform", Push = "push", Buffer = "buffer", Global = "global", Shared = "shared",
        InterStage = "inter_stage", Private = "private", Registers = "registers",
    }
    Atomic {
        Add = "add", SMin = "min.s", SMax = "max.s", UMin = "min.u", UMax = "max.u", And = "and", Or = "or",
        Xor = "xor", Exchange = "exchange", CompareExchange = "compare_exchange",
        LongExchange = "long_exchange", LongCompareExchange = "long_compare_exchange",
    }
    TextureKind {
        Sample = "sample", SampleBias = "sample_bias", SampleLod = "sample_lod", SampleGradient = "sample_gradient",
        Fetch = "fetch", FetchLod = "fetch_lod", FetchSample = "fetch_sample",
        GatherR = "gather_r", GatherG = "gather_g", GatherB = "gather_b", GatherA = "gather_a",
        Size = "size", BufferSize = "buffer_size", Info = "info", Lod = "lod", SamplePosition = "sample_position",
    }
    Shuffle { Xor = "xor", Up = "up", Down = "down" }
    QuadDirection { Horizontal = "horizontal", Vertical = "vertical", Diagonal = "diagonal" }
    Fence { Shared = "shared", Global = "global", Buffers = "buffers" }
    Call { Trace = "trace", Callable = "callable", Report = "report" }

    Input {
        Attribute(index) = "attribute", VertexId = "vertex_id", InstanceId = "instance_id", ViewIndex = "view_index",
        Chained(index) = "chained", TessCoord(axis) = "tess_coord", RelativePatchId = "relative_patch_id",
        PrimitiveId = "primitive_id", Barycentric(kind, axis) = "barycentric", FragCoord(axis) = "frag_coord",
        Face = "face", SampleId = "sample_id", SampleMask = "sample_mask", CenterRhw = "center_rhw",
        LocalId(axis) = "local_id", WorkgroupId(axis) = "workgroup_id", Ray(word) = "ray",
    }
    Barycentric {
        PerspectivePixel = "perspective_pixel",
        PerspectiveCentroid = "perspective_centroid",
        PerspectiveSample = "perspective_sample",
        LinearPixel = "linear_pixel",
        LinearCentroid = "linear_centroid",
        LinearSample = "linear_sample",
    }
    Parameter {
        DrawId = "draw_id", BaseVertex = "base_vertex", BaseInstance = "base_instance",
        GroupCount(axis) = "group_count", BaseGroup(axis) = "base_group", PatchVertices = "patch_vertices",
        PatchBytes(dwords) = "patch_bytes", DataAddress(word) = "data_address",
        TessParameterAddress(word) = "tess_parameter_address", TessFactorAddress(word) = "tess_factor_address",
        LaunchSize(axis) = "launch_size", TileWidthLog2 = "tile_width_log2", RayFlags = "ray_flags",
        StackBase = "stack_base", TableAddress(table, word) = "table_address", TableStride(table) = "table_stride",
    }
    ShaderTable { Generation = "generation", Miss = "miss", Hit = "hit", Callable = "callable" }
    Output {
        Varying(varying) = "varying", Color { target, component } = "color", Depth = "depth",
        SampleMask = "sample_mask", StencilReference = "stencil_reference", VertexFlags = "vertex_flags",
        Chained(index) = "chained", Verdict = "verdict",
    }
    Varying {
        Generic(index) = "generic", Position(axis) = "position", PointSize = "point_size",
        ClipDistance(index) = "clip_distance", CullDistance(index) = "cull_distance", Layer = "layer",
        Viewport = "viewport", PrimitiveId = "primitive_id", ViewIndex = "view_index", PointCoord(axis) = "point_coord",
    }
}
