//! A shader's code, decoded and checked once.

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use neep_hw::gpu::SHARED_CONSTS;
use neep_hw::stage::Route;
use neep_hw::stage::{Footprint, Interface};
use neep_hw::{Gpu, Stage};
use neep_isa::check::{Target, Violation, analyze};
use neep_isa::statistics::{global_bytes, reads_texture};
use neep_isa::{Access, Flags, Instruction, Marks, Opcode, Operand, OperandKind, preamble};

use super::alu::Operation;
use super::registers::locate;
use crate::{Fault, FaultSite, Memory};

/// Where a program may start, in bytes.
const CODE_ALIGNMENT: u64 = 128;

/// The part of the core that runs an instruction.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    /// Nothing happens, apart from what its flags do.
    Idle,
    Alu,
    Flow,
    Exchange,
    Varying,
    Texture,
    Memory,
    Atomic,
    Ray,
    /// `alias.tex`.
    Alias,
}

/// What the core needs to know to issue an instruction.
pub(super) struct Step {
    pub unit: Unit,
    /// It leaves some registers undefined.
    pub gives_up: bool,
    /// The registers in s1 and s2 of a texture instruction.
    pub source_counts: [u8; 2],
    /// Its own, among those of the program.
    pub operations: Range<u32>,
    /// The first instruction from here on that does more than its operations.
    pub stretch_end: u32,
    /// Where the operations of the instructions before that end.
    pub stretch_operations_end: u32,
}

/// What waves have executed of one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Executed {
    /// How often a wave issued it.
    pub times: u64,
    /// The issue slots that this took, with repetitions and nops.
    pub slots: u64,
    /// The active fibers, summed over those times.
    pub lanes: u64,
}

impl Executed {
    /// Adds the counts of each instruction to its totals.
    pub fn add_all(totals: &mut Vec<Executed>, counts: &[Executed]) {
        totals.resize(totals.len().max(counts.len()), Executed::default());
        for (total, more) in totals.iter_mut().zip(counts) {
            total.times += more.times;
            total.slots += more.slots;
            total.lanes += more.lanes;
        }
    }
}

/// What the shaders of a draw or a dispatch did.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub slots: u64,
    /// For each fiber.
    pub texture_reads: u64,
    /// In buffers, storage images and private memory.
    pub bytes_read: u64,
    pub bytes_written: u64,
}

impl Work {
    fn add(&mut self, instruction: &Instruction, executed: Executed) {
        let [read, written] = global_bytes(instruction).map(u64::from);
        let accesses = if instruction.dst.is_shared() { executed.times } else { executed.lanes };
        self.slots += executed.slots;
        self.bytes_read += accesses * read;
        self.bytes_written += accesses * written;
        if read == 0 && reads_texture(instruction) {
            self.texture_reads += executed.lanes;
        }
    }
}

/// What has run of a program, with all that a reader needs who has only the machine code.
pub struct Activity {
    pub stage: Stage,
    pub code: Vec<u64>,
    pub footprint: Footprint,
    pub interface: Interface,
    /// Its varyings, if it is the last stage before rasterisation.
    pub routes: Vec<Route>,
    /// For each instruction.
    pub executed: Vec<Executed>,
}

/// Whether a program is free of hazards, given the registers that its prefetches write and that are its outputs.
struct Proof {
    prefetched: Vec<Operand>,
    outputs: Option<Vec<Operand>>,
    holds: bool,
}

/// A shader that is ready to run.
pub struct Program {
    gpu: &'static Gpu,
    pub(super) stage: Stage,
    address: u64,
    footprint: Footprint,
    pub(super) instructions: Vec<Instruction>,
    /// One for each instruction.
    pub(super) steps: Vec<Step>,
    /// One for each repetition of each move and arithmetic instruction.
    pub(super) operations: Vec<Operation>,
    /// From this instruction on, no fiber can reach one that reads the registers of a fiber that is not running.
    pub(super) end_of_quad_reads: usize,
    /// For each instruction, the registers that are undefined after it.
    pub(super) given_up: Vec<Box<[Operand]>>,
    pub(super) has_early_preamble: bool,
    /// No path has a hazard, so waves need no scoreboard.
    proven: bool,
    /// The same, in the surroundings in which it first ran.
    proven_in_context: OnceLock<Proof>,
    /// By the draw or the dispatch that is running, and by those before it.
    executing: Mutex<Vec<Executed>>,
    executed: Mutex<Vec<Executed>>,
    /// How it was first run while profiling.
    first_use: OnceLock<(Interface, Vec<Route>)>,
}

impl Program {
    /// Decodes the `words` instructions at `address`, and checks their operands.
    pub(crate) fn load(
        memory: &Memory,
        gpu: &'static Gpu,
        stage: Stage,
        address: u64,
        words: usize,
        footprint: Footprint,
    ) -> Result<Program, Fault> {
        check_state(gpu, stage, address, &footprint)?;
        Program::decode(memory, gpu, stage, address, words, footprint)
    }

    /// The same for a shader that also sees the shared push constants, at the far end of the const file.
    pub(crate) fn load_sharing_consts(
        memory: &Memory,
        gpu: &'static Gpu,
        stage: Stage,
        address: u64,
        words: usize,
        footprint: Footprint,
    ) -> Result<Program, Fault> {
        check_state(gpu, stage, address, &footprint)?;
        let whole_file = Footprint { const_len: SHARED_CONSTS.end, ..footprint };
        let program = Program::decode(memory, gpu, stage, address, words, whole_file)?;
        let gap = 4 * footprint.const_len..4 * SHARED_CONSTS.start;
        let is_in_gap = |operand: &Operand| operand.kind == OperandKind::Const && gap.contains(&operand.number());
        match program.instructions.iter().position(|instruction| instruction.src.iter().any(is_in_gap)) {
            Some(index) => Err(Fault::new("operand", "a const is beyond the const length").at(program.site(index))),
            None => Ok(program),
        }
    }

    fn decode(
        memory: &Memory,
        gpu: &'static Gpu,
        stage: Stage,
        address: u64,
        words: usize,
        footprint: Footprint,
    ) -> Result<Program, Fault> {
        let site = |index: usize, text: String| FaultSite { stage, code: address, index, text };
        let mut instructions = Vec::new();
        for index in 0..words {
            let [low, high] = memory.load_dwords(address + 8 * index as u64)?;
            let word = u64::from(high) << 32 | u64::from(low);
            let unknown = |_| Fault::new("encoding", "unknown instruction").at(site(index, format!("{word:016x}")));
            instructions.push(Instruction::decode(word, gpu.generation).map_err(unknown)?);
        }
        // The padding after the end.
        while instructions.pop_if(|last| *last == Instruction::nop(1)).is_some() {}
        let locate = |fault: Fault, index: usize| {
            fault.at(site(index, instructions.get(index).map(Instruction::to_string).unwrap_or_default()))
        };
        let target = Target { stage: Some(stage), footprint: Some(footprint), ..Target::new(gpu) };
        let report = analyze(&instructions, &target)
            .map_err(|Violation { rule, index, message }| locate(Fault::new(rule, message), index))?;

        let given_up: Vec<_> = instructions.iter().map(given_up).collect();
        let mut steps = Vec::new();
        let mut operations = Vec::new();
        for (index, instruction) in instructions.iter().enumerate() {
            let unconfirmed = || locate(Fault::new("operand", "its meaning is unconfirmed"), index);
            let unit = unit(instruction).ok_or_else(unconfirmed)?;
            let first_operation = operations.len() as u32;
            if unit == Unit::Alu {
                Operation::decode(instruction, index, gpu, &mut operations).ok_or_else(unconfirmed)?;
            }
            let source_counts = if unit == Unit::Texture { instruction.texture_source_lengths() } else { [0; 2] };
            steps.push(Step {
                unit,
                gives_up: !given_up[index].is_empty(),
                source_counts: source_counts.map(|count| count as u8),
                operations: first_operation..operations.len() as u32,
                stretch_end: 0,
                stretch_operations_end: 0,
            });
        }
        find_stretches(&mut steps);
        Ok(Program {
            gpu,
            stage,
            address,
            footprint,
            steps,
            operations,
            end_of_quad_reads: end_of_quad_reads(&instructions),
            given_up,
            has_early_preamble: false,
            proven: report.proven,
            proven_in_context: OnceLock::new(),
            executing: Mutex::default(),
            executed: Mutex::default(),
            first_use: OnceLock::new(),
            instructions,
        })
    }

    /// Says whether its preamble runs before its waves, and checks that the code was made for that.
    pub(crate) fn with_early_preamble(self, is_early: bool) -> Result<Program, Fault> {
        let is_only_early =
            |instruction: &Instruction| instruction.opcode == Opcode::Mov && instruction.has(Flags::UNIFORM);
        let problem = if is_early && !preamble::can_run_early(&self.instructions, self.gpu) {
            "is set to run its preamble early, but has none that can"
        } else if !is_early && self.instructions.iter().any(is_only_early) {
            "has mova1.u, but is not set to run its preamble early"
        } else {
            return Ok(Program { has_early_preamble: is_early, ..self });
        };
        Err(Fault::bad_state(format!("the {} at {:#x} {problem}", self.stage.name(), self.address)))
    }

    pub fn footprint(&self) -> Footprint {
        self.footprint
    }

    /// Where its code is.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// What has run of each instruction while [`Settings::profile`](crate::Settings::profile) was on. The counts start
    /// again from zero. There are none if nothing has run.
    pub fn take_executed(&self) -> Vec<Executed> {
        std::mem::take(&mut *self.executed.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The same, with the program. `None` if nothing has run.
    pub fn take_activity(&self) -> Option<Activity> {
        let executed = self.take_executed();
        if executed.is_empty() {
            return None;
        }
        let (interface, routes) = self.first_use.get()?.clone();
        let code = neep_isa::encode_program(&self.instructions, self.gpu.generation)
            .expect("what was decoded has an encoding");
        Some(Activity { stage: self.stage, code, footprint: self.footprint, interface, routes, executed })
    }

    pub(crate) fn note_use(&self, interface: &Interface, routes: &[Route]) {
        self.first_use.get_or_init(|| (interface.clone(), routes.to_vec()));
    }

    pub(crate) fn stage(&self) -> Stage {
        self.stage
    }

    pub(super) fn add_to_profile(&self, counts: &[Executed]) {
        let mut executed = self.executing.lock().unwrap_or_else(PoisonError::into_inner);
        executed.resize(counts.len(), Executed::default());
        for ((total, more), instruction) in executed.iter_mut().zip(counts).zip(&self.instructions) {
            total.times += more.times;
            total.slots += more.times * u64::from(instruction.slots());
            total.lanes += more.lanes;
        }
    }

    /// Adds what it has executed in a draw or a dispatch to that one's work, and to its own counts.
    pub(crate) fn settle(&self, work: &mut Work) {
        let counts = std::mem::take(&mut *self.executing.lock().unwrap_or_else(PoisonError::into_inner));
        self.instructions.iter().zip(&counts).for_each(|(instruction, &executed)| work.add(instruction, executed));
        if let (Some((Interface::Fragment(fragment), _)), Some(first)) = (self.first_use.get(), counts.first()) {
            work.texture_reads += fragment.prefetches.len() as u64 * first.lanes;
        }
        Executed::add_all(&mut self.executed.lock().unwrap_or_else(PoisonError::into_inner), &counts);
    }

    pub(crate) fn gpu(&self) -> &'static Gpu {
        self.gpu
    }

    pub(crate) fn has_barrier(&self) -> bool {
        self.instructions.iter().any(|instruction| instruction.opcode == Opcode::Bar)
    }

    /// Whether the static checker has shown that no run meets a hazard.
    /// Without `outputs`, any register may be one.
    pub(super) fn is_proven(&self, prefetched: &[Operand], outputs: Option<&[Operand]>) -> bool {
        if prefetched.is_empty() && self.proven {
            return true;
        }
        let proof = self.proven_in_context.get_or_init(|| Proof {
            prefetched: prefetched.to_vec(),
            outputs: outputs.map(<[Operand]>::to_vec),
            holds: self.prove(prefetched, outputs),
        });
        proof.holds && proof.prefetched == prefetched && proof.outputs.as_deref() == outputs
    }

    fn prove(&self, prefetched: &[Operand], outputs: Option<&[Operand]>) -> bool {
        let target = Target { stage: Some(self.stage), prefetched, ..Target::new(self.gpu) };
        let report = |outputs| analyze(&self.instructions, &Target { outputs, ..target }).unwrap_or_default();
        // Outputs are named only if need be, since the state may list components that the shader never writes.
        report(&[]).proven || outputs.is_some_and(|outputs| report(outputs).proven_for_outputs)
    }

    pub(super) fn site(&self, index: usize) -> FaultSite {
        let index = index.min(self.instructions.len() - 1);
        FaultSite { stage: self.stage, code: self.address, index, text: self.instructions[index].to_string() }
    }
}

fn check_state(gpu: &Gpu, stage: Stage, address: u64, footprint: &Footprint) -> Result<(), Fault> {
    let Footprint { registers, wave_size, const_len, private_bytes, branch_stack } = *footprint;
    let limits = &gpu.limits;
    let may_be_wide = matches!(stage, Stage::Fragment | Stage::Compute);
    let problem = if !gpu.runs() {
        format!("Neep compiles for the {} and checks its code, but has no model of it", gpu.name)
    } else if !address.is_multiple_of(CODE_ALIGNMENT) {
        format!("its code is not aligned to {CODE_ALIGNMENT} bytes")
    } else if !(wave_size == 64 || (wave_size == 128 && may_be_wide)) {
        "waves have 64 fibers, or 128 in FS and CS".to_owned()
    } else if registers > limits.registers || gpu.waves_by_registers(registers, wave_size) == 0 {
        "a pair of its waves does not fit in the register file".to_owned()
    } else if const_len > gpu.const_limit(stage) || !const_len.is_multiple_of(4) {
        "its const length is over the limit, or no multiple of 4".to_owned()
    } else if const_len < gpu.least_const_len(stage) {
        format!("its const length must be at least {}", gpu.least_const_len(stage))
    } else if !private_bytes.is_multiple_of(limits.private_step) || private_bytes > limits.private_bytes {
        let steps = limits.private_bytes / limits.private_step;
        format!("private memory comes in steps of {} bytes, and has {steps} of them at most", limits.private_step)
    } else if branch_stack.min(wave_size) > limits.branch_stack {
        // A wave cannot be parked at more addresses than it has fibers.
        format!("the branch stack has {} entries, so deeper branches need waves of 64 fibers", limits.branch_stack)
    } else {
        return Ok(());
    };
    Err(Fault::new("state", format!("the {} at {address:#x} cannot run: {problem}", stage.name())))
}

fn find_stretches(steps: &mut [Step]) {
    let (mut end, mut operations_end) = (steps.len(), steps.last().map_or(0, |last| last.operations.end));
    for (index, step) in steps.iter_mut().enumerate().rev() {
        if !matches!(step.unit, Unit::Idle | Unit::Alu) || step.gives_up {
            (end, operations_end) = (index, step.operations.start);
        }
        (step.stretch_end, step.stretch_operations_end) = (end as u32, operations_end);
    }
}

fn branch_target(instruction: &Instruction, index: usize) -> Option<usize> {
    (instruction.opcode.category() == 0 && instruction.offset != 0)
        .then(|| index.wrapping_add_signed(instruction.offset as isize))
}

fn end_of_quad_reads(instructions: &[Instruction]) -> usize {
    use Opcode::*;
    let mut end = 0;
    for (index, instruction) in instructions.iter().enumerate() {
        let has_implicit_level = matches!(instruction.opcode, Sam | Samb | Getlod);
        let crosses_lanes =
            matches!(instruction.opcode, Dsx | Dsy | Dsxpp | Dsypp | QuadBrcst | QuadHoriz | QuadVert | QuadDiag);
        let loops_to_one = branch_target(instruction, index).is_some_and(|target| target < end);
        if has_implicit_level || crosses_lanes || loops_to_one {
            end = index + 1;
        }
    }
    end
}

/// The registers that an instruction reads with `(last)`, and does not write.
fn given_up(instruction: &Instruction) -> Box<[Operand]> {
    let has_last = instruction.src.iter().any(|source| source.has(Marks::LAST));
    if !has_last || instruction.dst.is_relative() || instruction.only_warms_cache() {
        return Box::default();
    }
    let mut accesses: Vec<Access> = Vec::new();
    instruction.accesses(|access| accesses.push(access));
    let overlap = |first: Operand, second: Operand| {
        let [(first_full, first_shift), (second_full, second_shift)] =
            [first, second].map(|register| locate(register.number(), register.half));
        first_full == second_full && (first_shift == second_shift || first.half != second.half)
    };
    let written = || accesses.iter().filter(|access| access.writes && access.operand.is_per_fiber());
    let last_uses = accesses.iter().map(|access| access.operand).filter(|operand| operand.has(Marks::LAST));
    last_uses.filter(|&register| !written().any(|write| overlap(write.operand, register))).collect()
}

/// `None` if nobody knows for sure what the instruction does.
fn unit(instruction: &Instruction) -> Option<Unit> {
    use Opcode::*;
    Some(match instruction.opcode {
        Getwid | Getspid | Rgetinfo => return None,
        Nop if !instruction.has(Flags::EQ) => Unit::Idle,
        _ if instruction.only_warms_cache() || instruction.continues_group() => Unit::Idle,
        Swz | Gat | Sct | Movs | Movmsk | Shfl | Getfiberid | Dsx | Dsy | Dsxpp | Dsypp => Unit::Exchange,
        BrcstActive | QuadBrcst | QuadHoriz | QuadVert | QuadDiag => Unit::Exchange,
        BaryF | FlatB | Ldlv | Rgetpos => Unit::Varying,
        AtomicL | AtomicG | AtomicB => Unit::Atomic,
        RayIntersection => Unit::Ray,
        AliasTex => Unit::Alias,
        opcode => match opcode.category() {
            1..=4 => Unit::Alu,
            5 => Unit::Texture,
            6 => Unit::Memory,
            _ => Unit::Flow,
        },
    })
}
