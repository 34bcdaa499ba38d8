//! The shader core: runs encoded ir3 in waves. `docs/model.md` describes it.
//!
//! `program` decodes a shader once, `wave` holds the state of one wave, and `run` issues the one's instructions on the
//! other. A register is a row of lanes or one value for all, so an instruction is at most one vectorised loop.

mod alu;
mod control;
mod convert;
mod elementary;
mod kernels;
mod loops;
mod operands;
mod private;
mod program;
mod ray;
mod register;
mod registers;
mod run;
mod wave;

pub use program::{Activity, Executed, Program, Work};
pub(crate) use wave::{Stop, Surroundings, Varyings, Wave};

use std::sync::OnceLock;

use neep_hw::Gpu;
use neep_hw::descriptor::{SLOT_BYTES, UNIFORM_TABLE_STRIDE};
use neep_hw::draw::MAX_COLOR_TARGETS;
use neep_hw::registers::a7xx::SP_SHARED_CONSTANT_GFX;
use neep_isa::Operand;

use crate::texel::Gmem;
use crate::texture;
use crate::{Fault, Memory};

/// The most bindless descriptor sets of any GPU.
const MAX_SETS: usize = 8;
/// The components of all colour outputs.
const COLOR_COMPONENTS: usize = 4 * MAX_COLOR_TARGETS;

/// How closely the model watches shaders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Faults on a broken hazard rule. Without it, such code runs as if the hardware had interlocks.
    pub check_hazards: bool,
    /// The most instructions that one workgroup, or one wave of a draw, may execute. Those that the model is slow at
    /// count for more, so that any endless loop ends within seconds.
    pub budget: u64,
    /// The packets, vertices, fibers and texels that one submit may take. It stands in for the kernel's watchdog.
    pub submit_budget: u64,
    /// Counts what each instruction executes, for [`Program::take_executed`].
    pub profile: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Settings { check_hazards: true, budget: 1 << 28, submit_budget: 1 << 32, profile: false }
    }
}

/// The tables that shaders index, most of them by their addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bindings {
    /// The bindless descriptor sets.
    pub sets: [u64; MAX_SETS],
    pub border_colors: u64,
    /// The descriptors of cat5 instructions that are not bindless.
    pub textures: u64,
    /// Their samplers, 16 bytes each.
    pub samplers: u64,
    /// While a bin is drawn.
    pub gmem: Option<Gmem>,
    /// The descriptors of an `ldc` that is not bindless.
    pub uniform_buffers: u64,
    /// What `stsc` copies, if the stage may.
    pub push_constants: Option<[u32; SP_SHARED_CONSTANT_GFX.count as usize]>,
}

/// What `alias.rt` has given one component of a colour output.
#[derive(Clone, Copy)]
pub(crate) struct AliasedOutput {
    pub bits: u32,
    pub half: bool,
}

/// What the waves of one stage of a draw or dispatch have in common.
pub(crate) struct Launch<'a> {
    program: &'a Program,
    memory: &'a Memory,
    bindings: Bindings,
    settings: Settings,
    private_bytes: usize,
    /// The only registers that are read after the end, if they are known.
    outputs: Option<Vec<Operand>>,
    loaded_consts: Vec<u32>,
    /// The const file as the first preamble to finish has left it.
    prepared_consts: OnceLock<Vec<u32>>,
    aliased_outputs: [OnceLock<AliasedOutput>; COLOR_COMPONENTS],
}

impl<'a> Launch<'a> {
    /// `consts` is the start of the const file. The rest is undefined.
    pub fn new(
        program: &'a Program,
        memory: &'a Memory,
        bindings: Bindings,
        consts: &[u32],
        settings: Settings,
    ) -> Self {
        assert!(program.gpu().limits.descriptor_sets as usize <= MAX_SETS, "the GPU has more sets than the model");
        let const_count = 4 * program.footprint().const_len as usize;
        let loaded = |number: usize| consts.get(number).copied().unwrap_or(garbage(number));
        let loaded_consts = (0..const_count).map(loaded).collect();
        let private_bytes = program.footprint().private_bytes as usize;
        Launch {
            program,
            memory,
            bindings,
            settings,
            private_bytes,
            outputs: None,
            loaded_consts,
            prepared_consts: OnceLock::new(),
            aliased_outputs: Default::default(),
        }
    }

    /// Promises that no other register is read after the end.
    pub fn with_outputs(self, outputs: Vec<Operand>) -> Self {
        Launch { outputs: Some(outputs), ..self }
    }

    pub fn gpu(&self) -> &'static Gpu {
        self.program.gpu()
    }

    /// A component of a colour output, 4 · output + channel, that the state says is aliased.
    pub fn aliased_output(&self, component: usize) -> Result<AliasedOutput, Fault> {
        let missing = || Fault::bad_state("SP_PS_OUTPUT_CONST_MASK names a component for which no alias.rt has run");
        self.aliased_outputs[component].get().copied().ok_or_else(missing)
    }

    fn texture_unit(&self) -> texture::Unit<'a> {
        let Bindings { border_colors, gmem, .. } = self.bindings;
        texture::Unit { gpu: self.gpu(), memory: self.memory, border_colors, gmem }
    }

    /// The address of a descriptor in the stage's own table of uniform buffers.
    fn uniform_descriptor(&self, index: u32) -> u64 {
        self.bindings.uniform_buffers + u64::from(index) * UNIFORM_TABLE_STRIDE
    }

    /// The address of a bindless descriptor.
    fn descriptor(&self, set: u32, index: u32) -> Result<u64, Fault> {
        let sets = &self.bindings.sets[..self.gpu().limits.descriptor_sets as usize];
        match sets.get(set as usize) {
            Some(&base) if base != 0 => Ok(base + u64::from(index) * u64::from(SLOT_BYTES)),
            _ => Err(Fault::new("descriptor", format!("set {set} is not bound"))),
        }
    }
}

/// What an undefined place holds: wild as a float, as an index and in either half, and unlike its neighbours.
#[inline]
pub(crate) fn garbage(place: usize) -> u32 {
    const WILD: u32 = 0xde00_d000;
    const VARYING_BITS: u32 = 0x00ff_0fff;
    let hash = (place as u32 + 1).wrapping_mul(0x9e37_79b9) >> 8;
    WILD | hash & VARYING_BITS
}
