//! What can be learnt from a shader's machine code.

mod advice;
pub mod cycles;
pub mod flow;
mod live;
mod loops;
mod makeup;
pub mod rates;
mod source;
mod specialization;

pub use source::{Position, SourceLines};

use crate::input::InputOptions;
use crate::report::{Execution, HotLine, Limit, Slots, Stalls, Summary, Weighted};
use anyhow::Result;
use flow::Graph;
use neep_capture::{MachineCode, RecipeStage};
use neep_compiler::{Shader, VariantKey, Workload};
use neep_hw::Gpu;
use neep_hw::stage::{ComputeInterface, Footprint, Interface, Prefetch};
use neep_isa::statistics::{reads_texture, waves_per_core};
use neep_isa::{Instruction, Opcode, Operand, Statistics, decode_program, listing};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::path::Path;

pub struct Analysis {
    pub shader: Shader,
    pub gpu: &'static Gpu,
    /// The registers that the hardware reads when the shader ends.
    outputs: Vec<Operand>,
    pub instructions: Vec<Instruction>,
    pub graph: Graph,
    /// The 16-bit pieces of per-fiber registers that are live before each instruction.
    pub live: Vec<u32>,
    pub source: SourceLines,
    pub summary: Summary,
    /// For each instruction, after a run on the model.
    pub executed: Vec<Execution>,
    /// Another driver compiled it, so only its machine code is known.
    pub is_foreign: bool,
}

/// What the instructions of one source line add up to.
#[derive(Default)]
pub struct LineCost {
    pub slots: u32,
    pub executed: Execution,
    /// What lines are ranked by: the executed slots of a profile, and else the slots over all known trips.
    pub heat: u64,
}

impl Analysis {
    pub fn new(shader: Shader, gpu: &'static Gpu, file: &str, entry_point: &str) -> Result<Self> {
        let outputs = outputs(&shader);
        Self::with_outputs(shader, outputs, gpu, file, entry_point)
    }

    pub fn of_foreign(foreign: MachineCode, gpu: &'static Gpu) -> Result<Self> {
        let MachineCode { stage, code, footprint, interface, routes } = foreign;
        let mut statistics =
            Statistics::of(&decode_program(&code, gpu.generation)?, gpu, stage, &footprint, &interface);
        statistics.add_prefetches(&interface);
        let shader = Shader::from_machine_code(stage, code, footprint, interface, statistics);
        let mut outputs = outputs(&shader);
        for route in routes {
            let routed = (0..4).filter(|component| route.mask >> component & 1 != 0);
            outputs.extend(routed.map(|component| Operand::full(u32::from(route.register) + component)));
        }
        Ok(Self { is_foreign: true, ..Self::with_outputs(shader, outputs, gpu, "", "")? })
    }

    fn with_outputs(
        shader: Shader,
        outputs: Vec<Operand>,
        gpu: &'static Gpu,
        file: &str,
        entry_point: &str,
    ) -> Result<Self> {
        let instructions = decode_program(&shader.code, gpu.generation)?;
        let graph = Graph::new(&instructions);
        let footprint = shader.footprint;
        let first_array = 4 * footprint.registers.saturating_sub(shader.array_scalars.div_ceil(4));
        let live = live::pieces(&instructions, &outputs, first_array..first_array.saturating_add(shader.array_scalars));
        let statistics = shader.statistics;
        let (shortest_path, longest_path) = graph.paths();
        let main = instructions.iter().enumerate().filter(|(index, _)| !graph.preamble.contains(index));
        let in_registers = live.iter().max().unwrap_or(&0).div_ceil(2);
        let summary = Summary {
            stage: shader.name().into(),
            file: file.into(),
            entry_point: entry_point.into(),
            key: key_fields(&shader.key)?,
            registers: footprint.registers,
            peak_live: shader.overflow.map_or(in_registers, |overflow| overflow.live),
            excess_live: shader.overflow.map_or(0, |overflow| overflow.live - overflow.room),
            wave_size: footprint.wave_size,
            waves: statistics.max_waves,
            core_waves: gpu.limits.waves,
            waves_limited_by: limit(gpu, &footprint, compute(&shader)),
            spills: shader.spills,
            private_bytes: footprint.private_bytes,
            shared_bytes: compute(&shader).map_or(0, |compute| compute.shared_bytes),
            branch_stack: footprint.branch_stack,
            consts: footprint.const_len,
            code_bytes: 4 * statistics.code_dwords,
            slots: slots(main.clone().map(|(_, instruction)| instruction)),
            texture_reads: statistics.texture_reads,
            prefetched_samples: statistics.prefetches,
            weighted: shader.workload.as_ref().map(|workload| weigh(main, workload, statistics.prefetches)),
            preamble_slots: statistics.preamble,
            stalls: Stalls { ss: statistics.ss_stall, sy: statistics.sy_stall },
            shortest_path,
            longest_path,
            loops: statistics.loops,
            precision: makeup::precision(&instructions, &graph),
            varyings: makeup::varyings(&shader),
            depth_test: makeup::depth_test(&shader),
            ..Summary::default()
        };
        let source = SourceLines::new(&shader);
        let mut analysis = Self {
            shader,
            gpu,
            outputs,
            instructions,
            graph,
            live,
            source,
            summary,
            executed: Vec::new(),
            is_foreign: false,
        };
        let loads = cycles::loads(&analysis);
        analysis.summary.cycles = Some(cycles::estimate(&analysis, &loads, &analysis.runs(1)));
        analysis.summary.loop_costs = loops::costs(&analysis, &loads);
        analysis.conclude();
        Ok(analysis)
    }

    /// Sets what follows from all else that is known.
    fn conclude(&mut self) {
        self.summary.advice = advice::advise(self);
        self.summary.hottest_line = self.hottest_line().map(|(position, slots)| HotLine {
            file: self.source.files[position.0].name.clone(),
            line: position.1,
            text: self.source.text(position).trim().into(),
            slots,
        });
    }

    /// How often each instruction runs, if each loop of unknown length takes so many trips.
    pub fn runs(&self, unknown_trips: u64) -> Vec<u64> {
        let mut runs: Vec<u64> = (0..self.instructions.len()).map(|index| self.known_runs(index)).collect();
        if unknown_trips > 1 {
            for unknown in loops::find(self).into_iter().filter(|found| found.trips.is_none()) {
                runs[unknown.instructions].iter_mut().for_each(|runs| *runs = runs.saturating_mul(unknown_trips));
            }
        }
        runs
    }

    /// For one invocation. The preamble does not run for each.
    fn known_runs(&self, index: usize) -> u64 {
        let runs = self.shader.workload.as_ref().and_then(|workload| workload.runs.get(index));
        if self.graph.preamble.contains(&index) { 0 } else { runs.copied().unwrap_or(1) }
    }

    pub fn workgroup(&self) -> Option<&ComputeInterface> {
        compute(&self.shader)
    }

    /// Adds the specialisation constants of a module that the shader came from.
    pub fn add_constants(&mut self, words: &[u32], entry_point: &str, given: &[(u32, u64)]) {
        let constants = specialization::specialization(words, entry_point, given);
        let changes_advice = constants.iter().any(|constant| constant.sizes_workgroup);
        for constant in constants {
            if !self.summary.specialization.contains(&constant) {
                self.summary.specialization.push(constant);
            }
        }
        if changes_advice {
            self.conclude();
        }
    }

    /// The same for a pipeline that was captured in `folder`. A module that is not there costs the profile only its constants.
    pub fn add_captured_constants(&mut self, folder: &Path, sources: &[RecipeStage]) {
        let stage = self.shader.stage;
        for source in sources.iter().filter(|source| source.stage == stage) {
            for module in InputOptions::default().load(&folder.join(&source.module)).unwrap_or_default() {
                self.add_constants(&module.words, &source.entry_point, &source.specialization);
            }
        }
    }

    /// Adds a run's counts, which are in the order of the instructions.
    pub fn add_executed(&mut self, counts: impl IntoIterator<Item = Execution>) {
        self.executed.resize(self.instructions.len(), Execution::default());
        let total = self.summary.executed.get_or_insert_default();
        for (executed, more) in self.executed.iter_mut().zip(counts) {
            *executed += more;
            *total += more;
        }
        self.conclude();
    }

    pub fn line_costs(&self) -> BTreeMap<Position, LineCost> {
        let mut costs: BTreeMap<Position, LineCost> = BTreeMap::new();
        for (index, instruction) in self.instructions.iter().enumerate() {
            if let Some(position) = self.source.position(index) {
                let cost = costs.entry(position).or_default();
                cost.slots += instruction.slots();
                let executed = self.executed.get(index);
                cost.executed += executed.copied().unwrap_or_default();
                let work = self.known_runs(index).saturating_mul(instruction.slots().into());
                cost.heat = cost.heat.saturating_add(executed.map_or(work, |executed| executed.slots));
            }
        }
        costs
    }

    /// The first of the lines with the most heat, and that heat.
    pub fn hottest_line(&self) -> Option<(Position, u64)> {
        let heats = self.line_costs().into_iter().map(|(position, cost)| (position, cost.heat));
        heats.rev().max_by_key(|&(_, heat)| heat).filter(|&(_, heat)| heat > 0)
    }

    /// The listing, with what `neep check` needs to know of the interface.
    pub fn assembly(&self) -> String {
        let outputs: Vec<String> = self.outputs.iter().copied().map(register_name).collect();
        let heading = format!("; {}: outputs: {}", self.shader.name(), outputs.join(" "));
        let prefetches: String = self.prefetch_lines().into_iter().map(|line| line + "\n").collect();
        format!("{}\n{prefetches}{}", heading.trim_end(), listing::disassemble(&self.instructions))
    }

    /// The samples that come before the first instruction, as a listing has them.
    pub fn prefetch_lines(&self) -> Vec<String> {
        let Interface::Fragment(fragment) = &self.shader.interface else { return Vec::new() };
        let line = |&Prefetch { register, half, location, texture, sampler, mask, .. }: &Prefetch| {
            let register = register_name(Operand::register(register.into(), half));
            format!("@tex({register}) src={location}, samp={sampler}, tex={texture}, wrmask={mask:#x}")
        };
        fragment.prefetches.iter().map(line).collect()
    }
}

fn register_name(register: Operand) -> String {
    let number = register.number();
    let prefix = if register.half { "hr" } else { "r" };
    format!("{prefix}{}.{}", number / 4, ['x', 'y', 'z', 'w'][number as usize % 4])
}

fn compute(shader: &Shader) -> Option<&ComputeInterface> {
    if let Interface::Compute(compute) = &shader.interface { Some(compute) } else { None }
}

/// The registers that the hardware reads when the shader ends.
fn outputs(shader: &Shader) -> Vec<Operand> {
    let full = |register: u8| Operand::full(register.into());
    let mut registers: Vec<Operand> = shader.outputs.iter().map(|output| full(output.register)).collect();
    match &shader.interface {
        Interface::Geometry(geometry) => registers.push(full(geometry.vertex_flags)),
        Interface::Fragment(fragment) => {
            for color in fragment.colors.iter().flatten() {
                let written = (0..4).filter(|component| color.mask >> component & 1 != 0);
                registers.extend(written.map(|at| Operand::register(u32::from(color.register) + at, color.half)));
            }
            let scalars = [fragment.depth, fragment.sample_mask_out, fragment.stencil_reference];
            registers.extend(scalars.into_iter().flatten().map(full));
        }
        _ => {}
    }
    registers
}

fn key_fields(key: &VariantKey) -> Result<Map<String, Value>> {
    let default = serde_json::to_value(VariantKey::default())?;
    let mut fields: Map<String, Value> = serde_json::from_value(serde_json::to_value(key)?)?;
    fields.retain(|name, value| default[name] != *value);
    Ok(fields)
}

/// The resource that allows the fewest waves, unless the core is full.
fn limit(gpu: &Gpu, footprint: &Footprint, compute: Option<&ComputeInterface>) -> Option<Limit> {
    let nothing = Footprint { registers: 1, branch_stack: 0, ..*footprint };
    let alone = [
        (Limit::Registers, gpu.waves_by_registers(footprint.registers, footprint.wave_size)),
        (Limit::SharedMemory, waves_per_core(gpu, &nothing, compute)),
        (Limit::BranchStack, waves_per_core(gpu, &Footprint { registers: 1, ..*footprint }, None)),
    ];
    alone
        .into_iter()
        .filter(|&(_, waves)| waves < gpu.limits.waves)
        .min_by_key(|&(_, waves)| waves)
        .map(|(limit, _)| limit)
}

fn slots<'a>(instructions: impl Iterator<Item = &'a Instruction>) -> Slots {
    let mut slots = Slots::default();
    for instruction in instructions {
        slots.total += instruction.slots();
        slots.nops += u32::from(instruction.nops);
        let kind = match (instruction.opcode, instruction.opcode.category()) {
            (Opcode::Nop, _) => &mut slots.nops,
            (Opcode::BaryF | Opcode::FlatB | Opcode::Ldlv, _) => &mut slots.interpolation,
            (_, 1) if instruction.ty != instruction.source_type => &mut slots.conversions,
            (_, 1) => &mut slots.moves,
            (_, 2 | 3) => &mut slots.arithmetic,
            (_, 4) => &mut slots.special,
            (_, 5) => &mut slots.texture,
            (_, 6) => &mut slots.memory,
            _ => &mut slots.control,
        };
        *kind += instruction.issues();
    }
    slots
}

/// `instructions` are those outside the preamble, each with its index.
fn weigh<'a>(
    instructions: impl Iterator<Item = (usize, &'a Instruction)>,
    workload: &Workload,
    prefetches: u32,
) -> Weighted {
    let mut slots = 0u64;
    let mut texture_reads = u64::from(prefetches);
    for (index, instruction) in instructions {
        let runs = workload.runs.get(index).copied().unwrap_or(1);
        slots = slots.saturating_add(runs.saturating_mul(instruction.slots().into()));
        if reads_texture(instruction) {
            texture_reads = texture_reads.saturating_add(runs);
        }
    }
    Weighted { slots, texture_reads, ray_calls: workload.ray_calls, uncounted_loops: workload.uncounted_loops }
}
