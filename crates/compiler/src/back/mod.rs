//! The back end: from optimised IR to encoded ir3. docs/back-end.md has a tour.
//!
//! [`Backend::build`] and [`Backend::finish`] list the phases. A comment such as (H4) names a rule of docs/hazards.md.

mod binning;
mod check;
mod consts;
mod emit;
mod fit;
mod interface;
mod layout;
mod liveness;
mod mir;
mod occupancy;
mod regalloc;
mod scalar;
mod schedule;
mod search;
mod select;
mod settings;
#[cfg(test)]
mod stack_check;
mod tradeoff;
mod workload;

pub use occupancy::array_register_budget;

use crate::analysis::{Liveness, Runs};
use crate::debug::Pass;
use crate::error::{Error, ErrorKind, Result};
use crate::ir::{Output, Program, Value};
use crate::request::{Options, VariantKey};
use crate::shader::{Shader, VaryingInput};
use consts::Consts;
use emit::{Code, EmitTask};
use layout::Layout;
use mir::Mir;
use mir::print::Listing;
use neep_hw::Stage;
use neep_hw::stage::{Footprint, Interface};
use neep_isa::{Generation, Statistics};
use occupancy::{NARROW_WAVE, Occupancy, WIDE_WAVE};
use regalloc::{Allocation, Spiller};
use select::{Ports, SelectTask};
use settings::Settings;

/// What a binning shader leaves out may have filled delay slots. With more nops in its place, it is scheduled anew.
const MOST_ADDED_NOPS: u32 = 3;

/// One stage, with what linking has decided for it.
pub struct Job<'a> {
    pub program: &'a Program,
    pub stage: Stage,
    pub key: VariantKey,
    pub options: &'a Options,
    /// The vec4 of the graphics const file that the other stages leave it.
    pub const_share: u32,
    /// The outputs that are kept, and what they make live.
    pub outputs: &'a [(Output, Value)],
    pub liveness: &'a Liveness,
    /// Sorted by varying.
    pub varyings: &'a [VaryingInput],
    /// Outputs get consecutive registers for each vec4.
    pub groups_outputs: bool,
    /// Further colour targets will read the registers of those that are here.
    pub shares_colors: bool,
}

/// A shader, and what it was made from.
pub struct Generated {
    pub shader: Shader,
    machine: Box<Machine>,
}

/// A shader in the machine IR, in its final order and with its registers.
struct Machine {
    mir: Mir,
    ports: Ports,
    consts: Consts,
    allocation: Allocation,
    spiller: Spiller,
}

pub fn generate(job: &Job<'_>) -> Result<Generated> {
    let subgroup_size = job.program.subgroup_size;
    let outcome = Backend::new(job, subgroup_size).run();
    // A fragment shader's subgroups need not be full, so narrow waves can stand for their lower halves.
    let may_narrow = job.stage == Stage::Fragment && subgroup_size == Some(WIDE_WAVE);
    if may_narrow && outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Limit) {
        log::debug!("{}: it does not fit wide waves, and is compiled again for narrow ones", job.stage.name());
        return Backend::new(job, Some(NARROW_WAVE)).run();
    }
    outcome
}

impl Generated {
    /// Makes the binning shader out of this vertex shader, which leaves only [`Self::shader`] of any use. `job` has
    /// the binning shader's outputs. Gives `None` where to [`generate`] it would give clearly better code.
    pub fn derive_binning(&mut self, job: &Job<'_>) -> Result<Option<Shader>> {
        let backend = Backend::new(job, job.program.subgroup_size);
        let Machine { mir, ports, consts, allocation, spiller } = &mut *self.machine;
        if !backend.settings.runs(Pass::Prune) || spiller.has_run() || !binning::can_prune(mir) {
            return Ok(None);
        }
        backend.settings.timed(Pass::Prune, || binning::prune(mir, ports, consts.copied.clone(), consts.words.len()));
        backend.settings.dump(Pass::Prune, || mir.listing());
        allocation.registers = (0..=Mir::MAIN).map(|block| allocation.registers_of_block(mir, block)).fold(1, u32::max);
        if backend.occupancy.fibers(allocation.registers) < backend.occupancy.fibers(1) {
            return Ok(None);
        }
        let derived = backend.finish(&self.machine)?;
        let added_nops = derived.statistics.nops.saturating_sub(self.shader.statistics.nops);
        Ok((added_nops <= MOST_ADDED_NOPS).then_some(derived))
    }
}

fn internal(message: impl ToString) -> Error {
    Error::new(ErrorKind::Internal, message.to_string())
}

/// What the code may use if allocation then finds the registers for it. Otherwise it is built again without.
#[derive(Clone, Copy)]
struct Means {
    scalar_alu: bool,
    /// Reads of one half of a full register.
    packed_halves: bool,
}

/// One run of the back end over a job.
struct Backend<'a> {
    job: &'a Job<'a>,
    settings: Settings<'a>,
    occupancy: Occupancy,
}

impl<'a> Backend<'a> {
    /// `subgroup_size` is the wave size that the code must have, because it can tell.
    fn new(job: &'a Job<'a>, subgroup_size: Option<u32>) -> Self {
        let Job { program, stage, key, options, .. } = *job;
        let compute = match program.interface {
            Interface::Compute(compute) => Some(compute),
            _ => None,
        };
        Self {
            job,
            settings: Settings {
                stage,
                optimizes: !key.unoptimized,
                validates: options.validate,
                debug: &options.debug,
            },
            occupancy: Occupancy::new(
                options.gpu,
                stage,
                compute,
                key.wave_size,
                subgroup_size,
                program.function.register_dwords,
            ),
        }
    }

    fn run(&self) -> Result<Generated> {
        let machine = self.build(Means {
            scalar_alu: self.job.options.gpu.has_scalar_alu && self.settings.runs(Pass::Scalar),
            packed_halves: self.settings.runs(Pass::Fold),
        })?;
        Ok(Generated { shader: self.finish(&machine)?, machine })
    }

    fn build(&self, means: Means) -> Result<Box<Machine>> {
        let Job { program, stage, options, .. } = *self.job;
        let function = &program.function;
        self.check_private_bytes(function.private_bytes)?;

        let mut consts = self.plan_consts();
        let (mut mir, ports) = self.select(&mut consts, means);
        if means.scalar_alu {
            self.settings.timed(Pass::Scalar, || scalar::scalarize(&mut mir, options.debug.scalar_all));
            self.settings.dump(Pass::Scalar, || mir.listing());
        }
        let mut spiller = Spiller::new(function.private_bytes);
        let mut allocation = fit::fit(&mut mir, &mut spiller, &self.occupancy, &self.settings)?;
        if !allocation.place_scalars(&mir) {
            log::debug!("{}: the shared registers are too few, so it does without the scalar ALU", stage.name());
            return self.build(Means { scalar_alu: false, ..means });
        }
        if !allocation.names_packed_halves(&mir) {
            log::debug!("{}: a packed word lies beyond the half registers, so all are unpacked", stage.name());
            return self.build(Means { packed_halves: false, ..means });
        }
        self.check_private_bytes(spiller.bytes)?;
        if self.settings.runs(Pass::FillSlots) {
            self.move_tests(&mut mir, &allocation)?;
        }
        Ok(Box::new(Machine { mir, ports, consts, allocation, spiller }))
    }

    fn move_tests(&self, mir: &mut Mir, allocation: &Allocation) -> Result<()> {
        let check = self.settings.validates.then(|| check::PredicateCheck::new(mir));
        self.settings.timed(Pass::FillSlots, || schedule::move_tests_up(mir, allocation));
        check.map_or(Ok(()), |check| check.verify(mir).map_err(internal))
    }

    fn finish(&self, machine: &Machine) -> Result<Shader> {
        let Job { program, stage, key, options, liveness, varyings, .. } = *self.job;
        let Machine { mir, ports, consts, allocation, spiller } = machine;
        let function = &program.function;
        let layout = self.lay_out(mir, allocation);
        let mut interface = program.interface.clone();
        let code = self.emit(mir, allocation, &layout, &mut interface);
        let footprint = self.footprint(mir, allocation, &layout, consts, spiller)?;

        if options.validate {
            let spill_area = function.private_bytes..spiller.bytes;
            check::check_allocation(mir, allocation, &layout, &spiller.log, spill_area).map_err(internal)?;
            check::check_hazards(&code.instructions, mir, allocation, stage, footprint).map_err(internal)?;
        }

        let _timer = options.debug.timer(Pass::Encode);
        let mut shader = Shader {
            stage,
            binning: false,
            key,
            code: neep_isa::encode_program(&code.instructions, options.gpu.generation).map_err(internal)?,
            footprint,
            statistics: Statistics::of(&code.instructions, options.gpu, stage, &footprint, &interface),
            interface,
            consts: consts.words.clone(),
            data: function.data.clone(),
            inputs: varyings.to_vec(),
            outputs: Vec::new(),
            signature: program.signature,
            feedback: program.feedback.clone(),
            ir: options.capture_ir.then(|| function.to_text(|value| liveness.is_live(value))),
            workload: options.keeps_lines().then(|| workload::workload(&Runs::new(function, liveness), &layout, &code)),
            lines: code.lines,
            source: program.source.clone(),
            spills: spiller.count,
            array_scalars: function.register_dwords,
            overflow: spiller.overflow.filter(|_| spiller.count > 0),
            frames: Vec::new(),
        };
        interface::describe_registers(&mut shader, mir, ports, allocation);
        shader.statistics.add_prefetches(&shader.interface);
        self.settings.dump(Pass::Encode, || format!("{:?}\n{:?}", shader.footprint, shader.statistics));
        Ok(shader)
    }

    /// `total` counts the shader's variables, and any spill slots after them.
    fn check_private_bytes(&self, total: u32) -> Result<()> {
        let limit = self.job.options.gpu.limits.private_bytes;
        if total <= limit {
            return Ok(());
        }
        let spills = if total > self.job.program.function.private_bytes { " and spills" } else { "" };
        let message =
            format!("its local arrays{spills} need {total} bytes of private memory, and a fiber has at most {limit}");
        Err(Error::new(ErrorKind::Limit, message))
    }

    fn plan_consts(&self) -> Consts {
        let Job { program, key, options, const_share, outputs, liveness, .. } = *self.job;
        let limit = match &program.interface {
            _ if key.safe_const_len => options.gpu.limits.safe_consts,
            Interface::Compute(compute) => options.gpu.compute_const_limit(compute.shared_bytes),
            _ => const_share,
        };
        let has_preamble = self.settings.runs(Pass::Preamble);
        self.settings.timed(Pass::Preamble, || Consts::plan(program, liveness, outputs, limit, has_preamble))
    }

    fn select(&self, consts: &mut Consts, means: Means) -> (Mir, Ports) {
        let Job { program, stage, options, outputs, liveness, varyings, groups_outputs, .. } = *self.job;
        let settings = &self.settings;
        // A prefetch interpolates its coordinates at the pixel's centre.
        let can_prefetch = matches!(&program.interface, Interface::Fragment(fragment) if !fragment.per_sample);
        let task = SelectTask {
            function: &program.function,
            liveness,
            outputs,
            varyings,
            gpu: options.gpu,
            stage,
            folds: settings.runs(Pass::Fold),
            reads_packed_halves: means.packed_halves,
            vectorizes: settings.runs(Pass::Vectorize),
            caches_loads: settings.runs(Pass::CacheLoads),
            prefetches: can_prefetch && settings.runs(Pass::Prefetch),
            groups_outputs,
            aliases_colors: options.gpu.has_output_aliases && !self.job.shares_colors && settings.runs(Pass::Fold),
            wave_size: self.occupancy.fixed_wave_size.unwrap_or(WIDE_WAVE),
        };
        let (mir, ports) = settings.timed(Pass::Select, || select::select(&task, consts));
        // These passes are all carried out by selection.
        for pass in [Pass::Preamble, Pass::Prefetch, Pass::Vectorize, Pass::CacheLoads, Pass::Fold, Pass::Select] {
            settings.dump(pass, || mir.listing());
        }
        (mir, ports)
    }

    fn lay_out(&self, mir: &Mir, allocation: &Allocation) -> Layout {
        let location = |reg| allocation.location(mir, reg);
        let listing = || Listing { mir, location: Some(&location) };
        self.settings.dump(Pass::Schedule, || mir.listing());
        self.settings.dump(Pass::Coalesce, listing);
        self.settings.dump(Pass::Allocate, listing);
        let layout = self.settings.timed(Pass::Layout, || Layout::new(mir, allocation));
        self.settings.dump(Pass::Layout, || layout.listing(listing()));
        layout
    }

    fn emit(&self, mir: &Mir, allocation: &Allocation, layout: &Layout, interface: &mut Interface) -> Code {
        let Job { program, stage, options, outputs, liveness, .. } = *self.job;
        let timer = options.debug.timer(Pass::Emit);
        let mut code = emit::emit(&EmitTask {
            mir,
            allocation,
            layout,
            stage,
            chains: outputs.iter().any(|(output, _)| matches!(output, Output::Chained(_))),
            has_dummy_output: matches!(stage, Stage::Vertex | Stage::TessEval | Stage::Geometry)
                && outputs.iter().all(|(output, _)| *output == Output::VertexFlags),
            keeps_lines: !program.source.positions.is_empty(),
            syncs_all: options.debug.sync_all,
            joins_repeats: self.settings.runs(Pass::Repeat),
            marks_last_uses: options.gpu.generation >= Generation::A7xx && self.settings.optimizes,
        });
        if let Interface::Fragment(fragment) = interface {
            interface::describe_fragment(fragment, program, liveness);
            emit::release_varyings(&mut code.instructions);
            if fragment.needs_helpers && self.settings.runs(Pass::ReleaseHelpers) {
                emit::release_helpers(&mut code.instructions);
            }
        }
        drop(timer);
        for pass in [Pass::Repeat, Pass::ReleaseHelpers, Pass::Emit] {
            self.settings.dump(pass, || code.listing());
        }
        code
    }

    fn footprint(
        &self,
        mir: &Mir,
        allocation: &Allocation,
        layout: &Layout,
        consts: &Consts,
        spiller: &Spiller,
    ) -> Result<Footprint> {
        let mut footprint = Footprint {
            registers: allocation.registers.max(1) + self.occupancy.array_registers,
            const_len: consts.length().max(mir.gpu.least_const_len(self.job.stage)),
            branch_stack: layout.branch_stack,
            private_bytes: spiller.bytes.next_multiple_of(mir.gpu.limits.private_step),
            ..Footprint::default()
        };
        footprint.wave_size = self.occupancy.final_wave_size(footprint, mir.has_barrier)?;
        log::debug!(
            "{}: {} registers allow {} waves of {} fibers; branch stack {}, const length {}, {} values spilled",
            self.job.stage.name(),
            footprint.registers,
            mir.gpu.waves_by_registers(footprint.registers, footprint.wave_size),
            footprint.wave_size,
            footprint.branch_stack,
            footprint.const_len,
            spiller.count,
        );
        Ok(footprint)
    }
}
