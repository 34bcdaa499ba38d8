//! The GPUs that Neep knows, and what sets them apart.

use crate::stage::Stage;

/// One Adreno model.
#[derive(Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Gpu {
    /// The name that `NEEP_GPU` and `--gpu` take.
    pub name: &'static str,
    /// The size of the register file, in vec4 per lane of a wave pair.
    pub register_file: u32,
    /// cat2 and cat3 on shared registers, and `ldc.u`.
    pub has_scalar_alu: bool,
    /// `getfiberid`, `getlast`, `brcst.active`, `quad_shuffle` and `movs`.
    pub has_fiber_ops: bool,
    /// `dp2acc`, `dp4acc`, `sad`, and `(neg)` on `sel.b`.
    pub has_extended_cat3: bool,
    /// `isam.v`, immediate offsets on `ldib` and `stib`, and 16-bit access to buffers.
    pub has_16bit_buffers: bool,
    /// The vertex shader passes data to the TCS with `stl`, not `stlw`.
    pub tessellates_through_shared: bool,
    /// Predication needs trailing nops (H15).
    pub pads_predication: bool,
}

/// The Adreno 660, the default.
pub static A660: Gpu = Gpu {
    name: "a660",
    register_file: 64,
    has_scalar_alu: true,
    has_fiber_ops: true,
    has_extended_cat3: true,
    has_16bit_buffers: true,
    tessellates_through_shared: true,
    pads_predication: true,
};

/// The Adreno 630.
pub static A630: Gpu = Gpu {
    name: "a630",
    register_file: 96,
    has_scalar_alu: false,
    has_fiber_ops: false,
    has_extended_cat3: false,
    has_16bit_buffers: false,
    tessellates_through_shared: false,
    pads_predication: false,
};

/// Every GPU, the default first.
pub static GPUS: [&Gpu; 2] = [&A660, &A630];

/// Bindless descriptor sets. The last holds dynamic buffers.
pub const DESCRIPTOR_SETS: u32 = 5;
/// Per-fiber registers, in vec4.
pub const MAX_REGISTERS: u32 = 48;
/// Waves that one core holds.
pub const MAX_WAVES: u32 = 16;
/// Shared memory of one core, in bytes.
pub const SHARED_MEMORY: u32 = 32 * 1024;
/// Branch-stack entries of one wave.
pub const BRANCH_STACK: u32 = 64;
/// Private memory comes in steps of this many bytes for each fiber.
pub const PRIVATE_STEP: u32 = 512;
/// The most private memory of one fiber, in bytes.
pub const MAX_PRIVATE_BYTES: u32 = 255 * PRIVATE_STEP;
/// The const file, in vec4, that all graphics stages divide among them.
pub const GRAPHICS_CONSTS: u32 = 512;
/// The const file of a compute shader, in vec4.
pub const COMPUTE_CONSTS: u32 = 256;
/// The const length, in vec4, that fits whatever the other graphics stages take.
pub const SAFE_CONSTS: u32 = 100;

impl Gpu {
    /// The GPU with this name.
    pub fn named(name: &str) -> Option<&'static Gpu> {
        GPUS.into_iter().find(|gpu| gpu.name == name)
    }

    /// The longest const file that `stage` may have, in vec4.
    pub fn const_limit(&self, stage: Stage) -> u32 {
        if stage == Stage::Compute { COMPUTE_CONSTS } else { GRAPHICS_CONSTS }
    }

    /// The waves per core that a footprint of `registers` vec4 allows.
    pub fn waves_by_registers(&self, registers: u32, wave_size: u32) -> u32 {
        MAX_WAVES.min(2 * (self.register_file / (registers.max(1) * (wave_size / 64))))
    }
}
