//! The GPUs that Neep knows, and what sets them apart.

use crate::stage::Stage;

/// One Adreno model.
#[derive(Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Gpu {
    /// The name that `NEEP_GPU` and `--gpu` take.
    pub name: &'static str,
    pub chip: Chip,
    pub limits: Limits,
    pub latencies: Latencies,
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
    /// Multiview can skip views. Without this, it draws each view up to the last.
    pub has_view_mask: bool,
}

/// What the kernel tells a driver about the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Chip {
    /// The model's number, such as 660.
    pub id: u32,
    pub chip_id: u64,
    pub gmem_bytes: u32,
    /// These three order the blocks of a tiled image.
    pub highest_bank_bit: u32,
    pub ubwc_swizzle: u32,
    pub macrotile_mode: u32,
}

/// The vec4 of the const file in which all stages can see the same push constants.
pub const SHARED_CONSTS: std::ops::Range<u32> = 504..512;
/// The address at which textures and blits find GMEM.
pub const GMEM_BASE: u64 = 0x10_0000;

/// How much a GPU has of each thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Limits {
    /// The size of the register file, in vec4 per lane of a wave pair.
    pub register_file: u32,
    /// The registers of one fiber, in vec4.
    pub registers: u32,
    /// The waves that one core holds.
    pub waves: u32,
    /// The shared memory of one core, in bytes.
    pub shared_bytes: u32,
    /// Shared memory is allotted in steps of this many bytes.
    pub shared_step: u32,
    /// The branch-stack entries of one wave.
    pub branch_stack: u32,
    /// The branch-stack entries of one core, which its waves divide.
    pub core_branch_stack: u32,
    /// The private memory of one fiber, in bytes.
    pub private_bytes: u32,
    /// Private memory is allotted in steps of this many bytes.
    pub private_step: u32,
    /// The const file, in vec4, that all graphics stages divide among them.
    pub graphics_consts: u32,
    /// The const file of a compute shader, in vec4.
    pub compute_consts: u32,
    /// The const length, in vec4, that fits whatever the other graphics stages take.
    pub safe_consts: u32,
    /// Bindless descriptor sets. The last holds dynamic buffers.
    pub descriptor_sets: u32,
    /// The samples that can run before a fragment shader starts.
    pub prefetches: u32,
    /// The highest register number that such a sample can write.
    pub last_prefetch_register: u32,
}

/// How long results take, in issue slots. All figures are Turnip's; none was measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Latencies {
    /// Needed between an arithmetic result and arithmetic that reads it at the same width (H1).
    pub alu_to_alu: u8,
    /// Needed before any other reader, and after a write of `a0.x`, `a1.x` or `p0` (H2, H4).
    pub alu_to_other: u8,
    /// How much later than its factors a `mad` reads its addend (H3).
    pub late_addend: u8,
    /// The nops after the second of `predt` and `predf`, and after `prede` (H15).
    pub predication_padding: [u8; 2],
    /// An estimate for special functions and local memory, which `(ss)` guards.
    pub special: u32,
    /// An estimate for shared registers and shuffles, which `(ss)` guards.
    pub shared_register: u32,
    /// Estimates for what `(sy)` guards, in fragment and compute shaders.
    pub wide_stage_loads: LoadLatencies,
    /// The same in the stages before rasterisation, whose waves are narrow.
    pub narrow_stage_loads: LoadLatencies,
}

/// Estimated slots, for loads of one to four components.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct LoadLatencies {
    pub texture: [u32; 4],
    pub uniform: [u32; 4],
    /// Other loads, and all atomics.
    pub memory: [u32; 4],
}

const A6XX_LIMITS: Limits = Limits {
    register_file: 96,
    registers: 48,
    waves: 16,
    shared_bytes: 32 * 1024,
    shared_step: 1024,
    branch_stack: 64,
    core_branch_stack: 256,
    private_bytes: 255 * 512,
    private_step: 512,
    graphics_consts: 512,
    compute_consts: 256,
    safe_consts: 100,
    descriptor_sets: 5,
    prefetches: 4,
    last_prefetch_register: 63,
};

const A6XX_LATENCIES: Latencies = Latencies {
    alu_to_alu: 3,
    alu_to_other: 6,
    late_addend: 2,
    predication_padding: [0, 0],
    special: 10,
    shared_register: 6,
    wide_stage_loads: LoadLatencies { texture: [29, 30, 38, 39], uniform: [14, 18, 22, 26], memory: [86, 87, 87, 88] },
    narrow_stage_loads: LoadLatencies {
        texture: [51, 53, 62, 64],
        uniform: [22, 26, 30, 34],
        memory: [110, 111, 112, 113],
    },
};

/// The Adreno 660, the default.
pub static A660: Gpu = Gpu {
    name: "a660",
    chip: Chip {
        id: 660,
        chip_id: 0x0606_00ff,
        gmem_bytes: 1536 * 1024,
        highest_bank_bit: 16,
        ubwc_swizzle: 6,
        macrotile_mode: 1,
    },
    limits: Limits { register_file: 64, ..A6XX_LIMITS },
    latencies: Latencies { predication_padding: [4, 6], ..A6XX_LATENCIES },
    has_scalar_alu: true,
    has_fiber_ops: true,
    has_extended_cat3: true,
    has_16bit_buffers: true,
    tessellates_through_shared: true,
    has_view_mask: true,
};

/// The Adreno 630.
pub static A630: Gpu = Gpu {
    name: "a630",
    chip: Chip {
        id: 630,
        chip_id: 0x0603_00ff,
        gmem_bytes: 1024 * 1024,
        highest_bank_bit: 15,
        ubwc_swizzle: 6,
        macrotile_mode: 0,
    },
    limits: A6XX_LIMITS,
    latencies: A6XX_LATENCIES,
    has_scalar_alu: false,
    has_fiber_ops: false,
    has_extended_cat3: false,
    has_16bit_buffers: false,
    tessellates_through_shared: false,
    has_view_mask: false,
};

/// Every GPU, the default first.
pub static GPUS: [&Gpu; 2] = [&A660, &A630];

impl Gpu {
    /// The GPU with this name.
    pub fn named(name: &str) -> Option<&'static Gpu> {
        GPUS.into_iter().find(|gpu| gpu.name == name)
    }

    /// The longest const file that `stage` may have, in vec4.
    pub fn const_limit(&self, stage: Stage) -> u32 {
        if stage == Stage::Compute { self.limits.compute_consts } else { self.limits.graphics_consts }
    }

    /// The waves per core that a footprint of `registers` vec4 allows.
    pub fn waves_by_registers(&self, registers: u32, wave_size: u32) -> u32 {
        self.limits.waves.min(2 * (self.limits.register_file / (registers.max(1) * (wave_size / 64))))
    }
}
