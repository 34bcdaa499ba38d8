//! The back end: from optimised IR to encoded ir3.

mod allocate;
mod bundles;
mod consts;
mod copies;
mod emit;
mod graph;
mod layout;
mod legalize;
mod live;
mod mir;
mod occupancy;
mod order;
mod ports;
mod pressure;
mod ranges;
mod registers;
mod release;
mod runs;
mod schedule;
mod select;
mod spill;
mod vectors;
mod verify;

use crate::analysis::{Liveness, Runs};
use crate::error::{Error, ErrorKind, Result};
use crate::ir::{Function, Op, Output, Program, Space, Terminator, Value};
use crate::request::{Options, VariantKey};
use crate::shader::{Shader, VaryingInput};
use allocate::Allocation;
use consts::Consts;
use layout::Layout;
use mir::{Class, Mir, Reg};
use neep_hw::Stage;
use neep_hw::gpu::{MAX_PRIVATE_BYTES, PRIVATE_STEP, SAFE_CONSTS};
use neep_hw::stage::{Footprint, FragmentInterface, Interface};
use neep_isa::{Instruction, Operand, Statistics, check};
use occupancy::Occupancy;
use spill::Spiller;

/// One stage, with what linking has decided for it.
pub struct Job<'a> {
    pub program: &'a Program,
    pub stage: Stage,
    pub key: VariantKey,
    pub options: &'a Options,
    /// The outputs that are kept, and what they make live.
    pub outputs: &'a [(Output, Value)],
    pub liveness: &'a Liveness,
    /// Sorted by varying.
    pub varyings: &'a [VaryingInput],
    /// Outputs get consecutive registers for each vec4.
    pub groups_outputs: bool,
}

fn internal(message: impl ToString) -> Error {
    Error::new(ErrorKind::Internal, message.to_string())
}

pub fn generate(job: &Job<'_>) -> Result<Shader> {
    let visible = job.program.subgroup_size;
    match generate_for_subgroup(job, visible) {
        // A fragment shader's subgroups need not be full, so narrow waves can stand for their lower halves.
        Err(error) if error.kind() == ErrorKind::Limit && job.stage == Stage::Fragment && visible == Some(128) => {
            generate_for_subgroup(job, Some(64))
        }
        outcome => outcome,
    }
}

fn check_private_bytes(variables: u32, total: u32) -> Result<()> {
    if total <= MAX_PRIVATE_BYTES {
        return Ok(());
    }
    let spills = if total > variables { " and spills" } else { "" };
    let message = format!(
        "its local arrays{spills} need {total} bytes of private memory, and a fiber has at most {MAX_PRIVATE_BYTES}"
    );
    Err(Error::new(ErrorKind::Limit, message))
}

/// `subgroup_size` is the wave size that the code must have, because it can tell.
fn generate_for_subgroup(job: &Job<'_>, subgroup_size: Option<u32>) -> Result<Shader> {
    let Job { program, stage, key, options, outputs, liveness, varyings, groups_outputs } = *job;
    let (function, gpu, optimizes) = (&program.function, options.gpu, !key.unoptimized);
    let compute = if let Interface::Compute(compute) = program.interface { Some(compute) } else { None };
    let occupancy = Occupancy::new(gpu, stage, compute, key.wave_size, subgroup_size);
    check_private_bytes(function.private_bytes, function.private_bytes)?;

    let const_limit = if key.safe_const_len { SAFE_CONSTS } else { gpu.const_limit(stage) };
    let mut consts = Consts::plan(function, liveness, outputs, const_limit, optimizes);
    let prefetches = optimizes && matches!(&program.interface, Interface::Fragment(it) if !it.per_sample);
    let wave_size = occupancy.fixed_wave_size.unwrap_or(128);
    let task = select::Task {
        function,
        liveness,
        outputs,
        varyings,
        gpu,
        stage,
        optimizes,
        prefetches,
        groups_outputs,
        wave_size,
    };
    let (mut mir, ports) = select::select(&task, &mut consts);

    let mut spiller = Spiller::new(function.private_bytes);
    let assignment =
        registers::assign(&mut mir, &mut spiller, &registers::Task { stage, occupancy: &occupancy, optimizes })?;
    check_private_bytes(function.private_bytes, spiller.bytes)?;
    let (allocation, layout) = (&assignment.allocation, Layout::new(&mir, &assignment));

    let chains = outputs.iter().any(|(output, _)| matches!(output, Output::Chained(_)));
    let keeps_lines = !program.source.positions.is_empty();
    let mut code =
        emit::emit(&emit::Task { mir: &mir, assignment: &assignment, layout: &layout, stage, chains, keeps_lines });
    let mut interface = program.interface.clone();
    if let Interface::Fragment(fragment) = &mut interface {
        describe_fragment(fragment, function, liveness, program.subgroup_size.is_some());
        release::release_varyings(&mut code.instructions);
        if fragment.needs_helpers && optimizes {
            release::release_helpers(&mut code.instructions);
        }
    }

    let registers = allocation.registers.max(1);
    let mut footprint = Footprint {
        registers,
        wave_size,
        const_len: consts.length(),
        branch_stack: layout.branch_stack,
        private_bytes: spiller.bytes.next_multiple_of(PRIVATE_STEP),
    };
    footprint.wave_size = occupancy.final_wave_size(footprint, mir.has_barrier())?;
    if options.validate {
        let target = check::Target { stage: Some(stage), footprint: Some(footprint), ..check::Target::new(gpu) };
        validate(&code.instructions, target, &mir, &ports, allocation)?;
    }
    let workload = || runs::workload(&Runs::new(function, liveness), &layout, &code.addresses, code.instructions.len());
    let mut shader = Shader {
        stage,
        binning: false,
        key,
        code: neep_isa::encode_program(&code.instructions).map_err(internal)?,
        footprint,
        statistics: Statistics::of(&code.instructions, gpu, stage, &footprint, &interface),
        interface,
        consts: consts.words,
        inputs: varyings.to_vec(),
        outputs: Vec::new(),
        signature: program.signature,
        feedback: program.feedback.clone(),
        ir: options.capture_ir.then(|| function.to_text(|value| liveness.is_live(value))),
        workload: options.capture_ir.then(workload),
        lines: code.lines,
        source: program.source.clone(),
        spills: spiller.count,
        overflow: spiller.overflow.filter(|_| spiller.count > 0),
        frames: Vec::new(),
    };
    ports::describe(&mut shader, &mir, &ports, allocation);
    shader.statistics.add_prefetches(&shader.interface);
    Ok(shader)
}

fn describe_fragment(fragment: &mut FragmentInterface, function: &Function, liveness: &Liveness, has_subgroups: bool) {
    for op in function.values().filter(|&value| liveness.is_live(value)).map(|value| function[value].op) {
        fragment.needs_helpers |= op.needs_helpers() || (has_subgroups && op.is_convergent());
        fragment.has_kill |= op == Op::Demote;
        fragment.writes_memory |= match op {
            Op::Store(memory) => memory.space != Space::Private,
            _ => matches!(op, Op::Atomic(..) | Op::ImageStore(_) | Op::ImageAtomic(..)),
        };
    }
    fragment.has_kill |= function.blocks.iter().any(|block| block.terminator == Terminator::Discard);
}

fn validate(
    code: &[Instruction],
    target: check::Target<'_>,
    mir: &Mir,
    ports: &select::Ports,
    allocation: &Allocation,
) -> Result<()> {
    verify::verify(mir, allocation).map_err(internal)?;
    let operand = |reg: Reg| Operand::register(allocation.number(reg).into(), mir.class(reg) == Class::Half);
    let prefetched: Vec<_> = mir.prefetched.iter().map(|&reg| operand(reg)).collect();
    let outputs: Vec<_> =
        ports.outputs_inst.iter().flat_map(|&id| mir.uses(id)).map(|used| operand(used.reg)).collect();
    let report = check::analyze(code, &check::Target { prefetched: &prefetched, outputs: &outputs, ..target });
    // What the checker only warns of in Turnip's code is an error in ours.
    let violation = report.map_or_else(Some, |report| report.hazard.or(report.warnings.into_iter().next()));
    violation.map_or(Ok(()), |violation| Err(internal(format!("{violation}, in `{}`", code[violation.index]))))
}
