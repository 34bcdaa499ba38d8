//! The compiler's result: plain data.

use crate::request::VariantKey;
use crate::signature::Signature;
use neep_hw::Stage;
use neep_hw::stage::{Footprint, Interface, Location, RegisterNumber};
use serde::{Deserialize, Serialize};

/// A value that the driver knows when it draws or dispatches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Parameter {
    /// The index of the draw within a multi-draw.
    DrawId,
    /// The first vertex, or the vertex offset of an indexed draw.
    BaseVertex,
    /// The first instance.
    BaseInstance,
    /// The number of workgroups along one axis.
    GroupCount(u8),
    /// The first workgroup along one axis.
    BaseGroup(u8),
    /// The control points of an input patch.
    PatchVertices,
    /// The bytes of an input patch in local memory, if each of its control points takes so many dwords.
    PatchBytes(u8),
    /// The low (0) or high (1) word of the address of the TCS's output buffer.
    TessParameterAddress(u8),
    /// The low (0) or high (1) word of the address of the tessellation factors.
    TessFactorAddress(u8),
    /// The rays of a launch along one axis.
    LaunchSize(u8),
    /// A workgroup traces a tile of 64 rays. This is the base-2 logarithm of its width.
    TileWidthLog2,
    /// The ray flags that the pipeline adds to every trace.
    RayFlags,
    /// Where the stack starts in private memory: after all that the footprint counts.
    StackBase,
    /// The low (0) or high (1) word of the address of a binding table.
    TableAddress(ShaderTable, u8),
    /// The bytes from one of its records to the next.
    TableStride(ShaderTable),
    /// The low (0) or high (1) word of the address at which the driver has put [`Shader::data`].
    DataAddress(u8),
}

/// A shader binding table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ShaderTable {
    /// Has the one ray generation shader of a launch.
    Generation,
    /// Of miss shaders.
    Miss,
    /// Of hit groups.
    Hit,
    /// Of callable shaders.
    Callable,
}

/// What the driver puts in one dword of the const file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ConstWord {
    /// Nothing: the preamble writes it, or it is padding.
    Unset,
    /// These bits.
    Literal(u32),
    /// This dword of the push constants.
    PushConstant(u16),
    /// A value of the draw or dispatch.
    Parameter(Parameter),
}

/// One scalar that passes from the last geometry stage to the rasteriser or the fragment shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Varying {
    /// 4·location + component.
    Generic(u8),
    /// A component of the position.
    Position(u8),
    /// The size of a point.
    PointSize,
    /// One of the clip distances.
    ClipDistance(u8),
    /// One of the cull distances.
    CullDistance(u8),
    /// The framebuffer layer.
    Layer,
    /// The viewport's index.
    Viewport,
    /// The primitive id.
    PrimitiveId,
    /// The view that is drawn.
    ViewIndex,
    /// s (0) or t (1) within a point.
    PointCoord(u8),
}

impl Varying {
    /// The component that lies `count` after this one.
    pub(crate) fn advanced(self, count: u8) -> Self {
        match self {
            Varying::Generic(index) => Varying::Generic(index + count),
            Varying::Position(axis) => Varying::Position(axis + count),
            Varying::ClipDistance(index) => Varying::ClipDistance(index + count),
            Varying::CullDistance(index) => Varying::CullDistance(index + count),
            scalar => scalar,
        }
    }
}

/// A varying that a fragment shader reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VaryingInput {
    /// What it is.
    pub varying: Varying,
    /// Where the code reads it.
    pub location: Location,
    /// It is not interpolated.
    pub flat: bool,
}

/// A varying that a shader leaves in a register at `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VaryingOutput {
    /// What it is.
    pub varying: Varying,
    /// The full register that holds it.
    pub register: RegisterNumber,
}

/// Consecutive components of one output that transform feedback captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FeedbackOutput {
    /// The first component.
    pub varying: Varying,
    /// The register of the first component. The others follow it.
    pub register: RegisterNumber,
    /// The first component's place in its vec4.
    pub first_component: u8,
    /// 1 to 4.
    pub component_count: u8,
    /// The buffer that it goes to.
    pub buffer: u8,
    /// In dwords, from the start of the vertex's record.
    pub offset: u16,
    /// The vertex stream.
    pub stream: u8,
}

/// The transform-feedback table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feedback {
    /// Each buffer's stride, in dwords.
    pub strides: [u16; 4],
    /// The stream that feeds each buffer. A buffer fills even if the shader writes none of its outputs.
    pub streams: [Option<u8>; 4],
    /// What is captured.
    pub outputs: Vec<FeedbackOutput>,
}

/// A file that a module names as its source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFile {
    /// Its name, as the module gives it.
    pub name: String,
    /// Its text, if the module holds it.
    pub text: Option<String>,
}

/// Where instructions came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceMap {
    /// The files that `positions` name.
    pub files: Vec<SourceFile>,
    /// An index into `files`, and a line number from 1.
    pub positions: Vec<(u32, u32)>,
}

/// How much of its code one invocation runs, as far as constants decide that.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Workload {
    /// For each instruction, the trips of the loops around it. Both arms of a branch count.
    pub runs: Vec<u64>,
    /// The loops whose trips are not known. Each counts as one trip.
    pub uncounted_loops: u32,
    /// The traces, callable calls and reported hits of all ray-tracing shaders, weighed in the same way.
    pub ray_calls: u64,
}

/// Why a shader spills, in 32-bit scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overflow {
    /// The most that are live at once before any is spilled.
    pub live: u32,
    /// How many of them the registers have room for.
    pub room: u32,
}

/// One compiled stage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shader {
    /// The stage that it runs as.
    pub stage: Stage,
    /// It is the vertex shader of the binning pass, which computes only what places a primitive.
    pub binning: bool,
    /// The key that it was compiled with, including what the compiler had to add.
    pub key: VariantKey,
    /// The encoded instructions, padded as the hardware needs.
    pub code: Vec<u64>,
    /// What it takes from the core.
    pub footprint: Footprint,
    /// What its code costs.
    pub statistics: neep_isa::Statistics,
    /// Its preloads, outputs and modes.
    pub interface: Interface,
    /// The start of the const file, a dword at a time.
    pub consts: Vec<ConstWord>,
    /// Constants that do not fit the const file. The code reads them from GPU memory, at [`Parameter::DataAddress`].
    #[serde(default)]
    pub data: Vec<u32>,
    /// The varyings that a fragment shader reads.
    pub inputs: Vec<VaryingInput>,
    /// The varyings that the last stage before rasterisation writes.
    pub outputs: Vec<VaryingOutput>,
    /// The types of its inputs and outputs, which must fit those of its neighbours.
    pub(crate) signature: Signature,
    /// What transform feedback captures from it.
    pub feedback: Feedback,
    /// The optimised IR, if [`Options::capture_ir`](crate::Options::capture_ir) was set.
    pub ir: Option<String>,
    /// For each instruction, its place in `source`, counted from 1, or 0. Empty if the module has no line information.
    pub lines: Vec<u32>,
    /// The module's source positions and texts.
    pub source: SourceMap,
    /// The scalars that did not fit the registers and live in private memory.
    pub spills: u32,
    /// The scalars of arrays that have the footprint's last vec4s to themselves, throughout the shader.
    #[serde(default)]
    pub array_scalars: u32,
    /// The pressure that made it spill, if it does.
    pub overflow: Option<Overflow>,
    /// How often its instructions run, if [`Options::capture_ir`](crate::Options::capture_ir) was set.
    pub workload: Option<Workload>,
    /// For each source of a ray-tracing pipeline, the bytes of stack that it takes while it runs or calls.
    pub frames: Vec<u32>,
}

impl Shader {
    /// Describes another compiler's code. What only that compiler knows, such as its spills, is left empty.
    pub fn from_machine_code(
        stage: Stage,
        code: Vec<u64>,
        footprint: Footprint,
        interface: Interface,
        statistics: neep_isa::Statistics,
    ) -> Shader {
        Shader {
            stage,
            binning: false,
            key: VariantKey::default(),
            code,
            footprint,
            statistics,
            interface,
            consts: Vec::new(),
            data: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            signature: Signature::default(),
            feedback: Feedback::default(),
            ir: None,
            lines: Vec::new(),
            source: SourceMap::default(),
            spills: 0,
            array_scalars: 0,
            overflow: None,
            workload: None,
            frames: Vec::new(),
        }
    }

    /// The executable's name, such as `FS` or `Binning VS`.
    pub fn name(&self) -> &'static str {
        if self.binning {
            "Binning VS"
        } else if !self.frames.is_empty() {
            "RT"
        } else {
            self.stage.name()
        }
    }
}
