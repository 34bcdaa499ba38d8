//! What a shader costs, worked out from its code in the way that Turnip does.

use crate::encoding::padded_length;
use crate::instruction::{Flags, Instruction};
use crate::opcode::Opcode;
use crate::preamble;
use neep_hw::gpu::Gpu;
use neep_hw::stage::{ComputeInterface, Footprint, Interface, Stage};

/// A shader's figures. The preamble counts only towards `preamble`, `code_dwords`, `registers`, `ldp` and `stp`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Statistics {
    pub max_waves: u32,
    /// Issue slots, nops included.
    pub instructions: u32,
    pub code_dwords: u32,
    pub nops: u32,
    pub movs: u32,
    pub covs: u32,
    /// In vec4.
    pub registers: u32,
    pub last_interpolation: u32,
    pub last_helper: u32,
    pub ss: u32,
    pub sy: u32,
    pub ss_stall: u32,
    pub sy_stall: u32,
    /// Slots, by category.
    pub categories: [u32; 8],
    pub stp: u32,
    pub ldp: u32,
    pub preamble: u32,
    /// The preamble needs no fiber, so it can run before the waves.
    #[serde(default)]
    pub early_preamble: bool,
    pub loops: u32,
    /// In vec4.
    pub const_len: u32,
    /// Samples, fetches and gathers, the prefetched ones included.
    pub texture_reads: u32,
    /// The samples that the hardware makes before a fragment shader starts. They have no instruction.
    pub prefetches: u32,
}

/// Whether an instruction starts a read of texels. The four of a `samgp` group make one read.
pub fn reads_texture(instruction: &Instruction) -> bool {
    use Opcode::*;
    matches!(instruction.opcode, Isam | Isaml | Isamm | Sam | Samb | Saml | Samgq | Samgp0)
        || matches!(instruction.opcode, Gather4r | Gather4g | Gather4b | Gather4a)
}

/// The bytes that an instruction reads and writes for each fiber, in buffers, storage images and private memory.
pub fn global_bytes(instruction: &Instruction) -> [u32; 2] {
    use Opcode::*;
    const RAY_NODE_BYTES: u32 = 64;
    let scalar = instruction.ty.bytes();
    let vector = u32::from(instruction.count) * scalar;
    match instruction.opcode {
        Isam if instruction.has(Flags::VECTOR) => [instruction.mask.count_ones() * scalar, 0],
        Ldg | LdgA | LdgBytes | Ldp | Ldc | Ldib => [vector, 0],
        Stg | StgA | StgBytes | Stp | Stib => [0, vector],
        AtomicG | AtomicB => [scalar, scalar],
        LdcK | LdgK => [16 * u32::from(instruction.count), 0],
        RayIntersection => [RAY_NODE_BYTES, 0],
        _ => [0, 0],
    }
}

/// The waves of one workgroup, which launch in pairs.
pub fn waves_per_workgroup(compute: &ComputeInterface, wave_size: u32) -> u32 {
    2 * compute.local_size.iter().product::<u32>().div_ceil(2 * wave_size)
}

/// The most waves of a shader that one core holds.
pub fn waves_per_core(gpu: &Gpu, footprint: &Footprint, compute: Option<&ComputeInterface>) -> u32 {
    let limits = &gpu.limits;
    let mut waves = gpu.waves_by_registers(footprint.registers, footprint.wave_size);
    if footprint.branch_stack > 0 {
        let entries = footprint.branch_stack.min(limits.branch_stack).next_multiple_of(2);
        waves = waves.min(limits.core_branch_stack / entries);
    }
    if let Some(compute) = compute.filter(|compute| compute.shared_bytes > 0) {
        let groups = limits.shared_bytes / compute.shared_bytes.next_multiple_of(limits.shared_step);
        waves = waves.min(groups * waves_per_workgroup(compute, footprint.wave_size));
    }
    waves
}

/// The estimated slots until a result that `(ss)` guards is there.
pub fn ss_latency(instruction: &Instruction, gpu: &Gpu) -> Option<u32> {
    use Opcode::*;
    match instruction.opcode {
        Getfiberid | Ldl | Ldlw | Ldlv => Some(gpu.latencies.special),
        opcode if opcode.category() == 4 => Some(gpu.latencies.special),
        opcode => {
            let is_for_the_wave = instruction.dst.is_shared() || instruction.has(Flags::UNIFORM);
            (opcode == Shfl || is_for_the_wave).then_some(gpu.latencies.shared_register)
        }
    }
}

/// The estimated slots until a result that `(sy)` guards is there.
pub fn sy_latency(instruction: &Instruction, gpu: &Gpu, stage: Stage) -> Option<u32> {
    use Opcode::*;
    let loads = match stage {
        Stage::Fragment | Stage::Compute => &gpu.latencies.wide_stage_loads,
        _ => &gpu.latencies.narrow_stage_loads,
    };
    let last_component = usize::from(instruction.count.clamp(1, 4)) - 1;
    match instruction.opcode {
        Ldc => Some(loads.uniform[last_component]),
        RayIntersection => Some(loads.memory[3]),
        Ldg | LdgA | LdgBytes | Ldp | Ldib | AtomicL | AtomicG | AtomicB => Some(loads.memory[last_component]),
        opcode if opcode.category() == 5 => Some(loads.texture[instruction.mask.max(1).ilog2() as usize % 4]),
        _ => None,
    }
}

/// The estimated slots that each flag would still have to wait.
#[derive(Clone, Copy, Default)]
struct Waits {
    ss: u32,
    sy: u32,
}

impl Waits {
    fn max(self, other: Waits) -> Waits {
        Waits { ss: self.ss.max(other.ss), sy: self.sy.max(other.sy) }
    }
}

impl Statistics {
    /// The figures of a program without its padding.
    pub fn of(program: &[Instruction], gpu: &Gpu, stage: Stage, footprint: &Footprint, interface: &Interface) -> Self {
        let compute = if let Interface::Compute(compute) = interface { Some(compute) } else { None };
        let mut statistics = Statistics {
            max_waves: waves_per_core(gpu, footprint, compute),
            code_dwords: 2 * padded_length(program.len()) as u32,
            registers: footprint.registers,
            const_len: footprint.const_len,
            early_preamble: preamble::can_run_early(program, gpu),
            ..Statistics::default()
        };
        // What forward branches carry to each instruction. Like Turnip, this ignores what comes around a loop.
        let mut carried = vec![Waits::default(); program.len()];
        let mut waits = Waits::default();
        let mut loop_starts = Vec::new();
        let mut in_preamble = false;
        for (index, instruction) in program.iter().enumerate() {
            match instruction.opcode {
                Opcode::Ldp => statistics.ldp += u32::from(instruction.count),
                Opcode::Stp => statistics.stp += u32::from(instruction.count),
                Opcode::Shps => in_preamble = true,
                _ => {}
            }
            if in_preamble {
                statistics.preamble += instruction.slots();
                in_preamble = instruction.opcode != Opcode::Shpe;
                continue;
            }
            statistics.count(instruction);
            waits = waits.max(carried[index]);
            statistics.stall(instruction, gpu, stage, &mut waits);
            let Some(target) = instruction.target(index) else { continue };
            match carried.get_mut(target) {
                Some(there) if target > index => *there = there.max(waits),
                _ => loop_starts.push(target),
            }
            // Nothing falls through a jump.
            if instruction.opcode == Opcode::Jump {
                waits = Waits::default();
            }
        }
        loop_starts.sort_unstable();
        loop_starts.dedup();
        statistics.loops = loop_starts.len() as u32;
        statistics
    }

    /// Adds the samples that a fragment shader's state prefetches.
    pub fn add_prefetches(&mut self, interface: &Interface) {
        if let Interface::Fragment(fragment) = interface {
            self.prefetches = fragment.prefetches.len() as u32;
            self.texture_reads += self.prefetches;
        }
    }

    fn count(&mut self, instruction: &Instruction) {
        let issues = instruction.issues();
        let nops = u32::from(instruction.nops);
        if instruction.has(Flags::EI) && matches!(instruction.opcode, Opcode::BaryF | Opcode::FlatB) {
            self.last_interpolation = self.instructions;
        }
        if instruction.has(Flags::EQ) {
            self.last_helper = self.instructions;
        }
        match instruction.opcode {
            Opcode::Nop => self.nops += issues,
            Opcode::Mov if instruction.ty == instruction.source_type => self.movs += issues,
            Opcode::Mov => self.covs += issues,
            _ => {}
        }
        self.texture_reads += u32::from(reads_texture(instruction));
        self.instructions += issues + nops;
        self.nops += nops;
        self.categories[0] += nops;
        self.categories[usize::from(instruction.opcode.category())] += issues;
    }

    /// Counts what an instruction waits for, and then updates `waits` for the next.
    fn stall(&mut self, instruction: &Instruction, gpu: &Gpu, stage: Stage, waits: &mut Waits) {
        let Waits { ss, sy } = waits;
        if instruction.has(Flags::SS) {
            self.ss += 1;
            self.ss_stall += std::mem::take(ss);
        }
        if instruction.has(Flags::SY) {
            self.sy += 1;
            self.sy_stall += std::mem::take(sy);
        }
        // As in Turnip, a producer replaces the wait, even with a shorter one.
        *ss = ss_latency(instruction, gpu).unwrap_or(ss.saturating_sub(instruction.slots()));
        *sy = sy_latency(instruction, gpu, stage).unwrap_or(sy.saturating_sub(instruction.slots()));
    }

    /// Each figure's name, description and value. All but the last two have Turnip's names and meanings.
    pub fn list(&self) -> impl ExactSizeIterator<Item = (&'static str, &'static str, u64)> + use<> {
        [
            ("Max Waves Per Core", "The most waves that a core holds at once", self.max_waves),
            ("Instruction Count", "Issue slots, nops included", self.instructions),
            ("Code size", "Dwords of code, padding included", self.code_dwords),
            ("NOPs Count", "Slots that do nothing", self.nops),
            ("MOV Count", "Moves that do not convert", self.movs),
            ("COV Count", "Conversions", self.covs),
            ("Registers used", "Full vec4 registers of each fiber", self.registers),
            ("Half-registers used", "Always 0: half registers overlay full ones", 0),
            ("Last interpolation instruction", "Slots before varying storage is released", self.last_interpolation),
            ("Last helper instruction", "Slots before helper invocations stop", self.last_helper),
            ("Instructions with SS sync bit", "Instructions that wait with (ss)", self.ss),
            ("Instructions with SY sync bit", "Instructions that wait with (sy)", self.sy),
            ("Estimated cycles stalled on SS", "Estimated slots spent waiting at (ss)", self.ss_stall),
            ("Estimated cycles stalled on SY", "Estimated slots spent waiting at (sy)", self.sy_stall),
            ("cat0 instructions", "Slots of control flow and nops", self.categories[0]),
            ("cat1 instructions", "Slots of moves and conversions", self.categories[1]),
            ("cat2 instructions", "Slots of arithmetic on one or two sources", self.categories[2]),
            ("cat3 instructions", "Slots of arithmetic on three sources", self.categories[3]),
            ("cat4 instructions", "Slots of special functions", self.categories[4]),
            ("cat5 instructions", "Texture instructions; a prefetched sample has none", self.categories[5]),
            ("cat6 instructions", "Memory instructions", self.categories[6]),
            ("cat7 instructions", "Barriers, fences and aliases", self.categories[7]),
            ("Loops", "Addresses that a backward branch goes to", self.loops),
            ("STP Count", "Components stored to private memory", self.stp),
            ("LDP Count", "Components loaded from private memory", self.ldp),
            ("Preamble Instruction Count", "Issue slots of the preamble", self.preamble),
            ("Early preamble", "1 if the preamble runs before the waves start", self.early_preamble.into()),
            ("Const file size", "Consts, in vec4", self.const_len),
            ("Texture reads", "Samples, fetches and gathers, the prefetched ones included", self.texture_reads),
            ("Prefetched samples", "Samples that are made before the shader starts", self.prefetches),
        ]
        .into_iter()
        .map(|(name, description, value)| (name, description, value.into()))
    }
}
