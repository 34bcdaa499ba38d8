//! What can be learnt from a shader's machine code.

mod advice;
pub mod flow;
mod live;
mod source;

pub use source::{Position, SourceLines};

use crate::report::{Execution, Limit, Slots, Stalls, Summary};
use anyhow::Result;
use flow::Graph;
use neep_compiler::{Shader, VariantKey};
use neep_isa::gpu::MAX_WAVES;
use neep_isa::stage::{ComputeInterface, Footprint, Interface};
use neep_isa::statistics::waves_per_core;
use neep_isa::{Gpu, Instruction, Opcode, Operand, decode_program, listing};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::fmt::Write;

pub struct Analysis {
    pub shader: Shader,
    pub gpu: &'static Gpu,
    pub instructions: Vec<Instruction>,
    pub graph: Graph,
    /// The 16-bit pieces of per-fiber registers that are live before each instruction.
    pub live: Vec<u32>,
    pub source: SourceLines,
    pub summary: Summary,
    /// For each instruction, after a run on the model.
    pub executed: Vec<Execution>,
}

/// What the instructions of one source line add up to.
#[derive(Default)]
pub struct LineCost {
    pub slots: u32,
    pub executed: Execution,
}

impl Analysis {
    pub fn new(shader: Shader, gpu: &'static Gpu, file: &str, entry_point: &str) -> Result<Self> {
        let instructions = decode_program(&shader.code)?;
        let graph = Graph::new(&instructions);
        let live = live::pieces(&instructions, &outputs(&shader));
        let footprint = shader.footprint;
        let statistics = shader.statistics;
        let (shortest_path, longest_path) = graph.paths();
        let main = instructions.iter().enumerate().filter(|(index, _)| !graph.preamble.contains(index));
        let summary = Summary {
            stage: shader.name().into(),
            file: file.into(),
            entry_point: entry_point.into(),
            key: key_fields(&shader.key)?,
            registers: footprint.registers,
            peak_live: live.iter().max().unwrap_or(&0).div_ceil(2),
            wave_size: footprint.wave_size,
            waves: statistics.max_waves,
            waves_limited_by: limit(gpu, &footprint, compute(&shader)),
            spills: shader.spills,
            private_bytes: footprint.private_bytes,
            shared_bytes: compute(&shader).map_or(0, |compute| compute.shared_bytes),
            branch_stack: footprint.branch_stack,
            consts: footprint.const_len,
            code_bytes: 4 * statistics.code_dwords,
            slots: slots(main.map(|(_, instruction)| instruction)),
            preamble_slots: statistics.preamble,
            stalls: Stalls { ss: statistics.ss_stall, sy: statistics.sy_stall },
            shortest_path,
            longest_path,
            loops: statistics.loops,
            ..Summary::default()
        };
        let source = SourceLines::new(&shader);
        let mut analysis = Self { shader, gpu, instructions, graph, live, source, summary, executed: Vec::new() };
        analysis.summary.advice = advice::advise(&analysis);
        Ok(analysis)
    }

    /// Adds a run's counts, which are in the order of the instructions.
    pub fn add_executed(&mut self, counts: impl IntoIterator<Item = Execution>) {
        self.executed.resize(self.instructions.len(), Execution::default());
        let total = self.summary.executed.get_or_insert_default();
        for (executed, more) in self.executed.iter_mut().zip(counts) {
            *executed += more;
            *total += more;
        }
        self.summary.advice = advice::advise(self);
    }

    pub fn line_costs(&self) -> BTreeMap<Position, LineCost> {
        let mut costs: BTreeMap<Position, LineCost> = BTreeMap::new();
        for (index, instruction) in self.instructions.iter().enumerate() {
            if let Some(position) = self.source.position(index) {
                let cost = costs.entry(position).or_default();
                cost.slots += instruction.slots();
                cost.executed += self.executed.get(index).copied().unwrap_or_default();
            }
        }
        costs
    }

    /// The listing, with what `neep check` needs to know of the interface.
    pub fn assembly(&self) -> String {
        let name = |register: Operand| {
            let (number, prefix) = (register.number(), if register.half { "hr" } else { "r" });
            format!("{prefix}{}.{}", number / 4, ['x', 'y', 'z', 'w'][number as usize % 4])
        };
        let outputs: Vec<String> = outputs(&self.shader).into_iter().map(name).collect();
        let mut text = format!("; {}: outputs: {}", self.shader.name(), outputs.join(" ")).trim_end().to_owned() + "\n";
        if let Interface::Fragment(fragment) = &self.shader.interface {
            for fetch in &fragment.prefetches {
                let register = name(Operand::register(fetch.register.into(), fetch.half));
                let (source, texture, sampler, mask) = (fetch.location, fetch.texture, fetch.sampler, fetch.mask);
                _ = writeln!(text, "@tex({register}) src={source}, samp={sampler}, tex={texture}, wrmask={mask:#x}");
            }
        }
        text + &listing::disassemble(&self.instructions)
    }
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
    alone.into_iter().filter(|&(_, waves)| waves < MAX_WAVES).min_by_key(|&(_, waves)| waves).map(|(limit, _)| limit)
}

fn slots<'a>(instructions: impl Iterator<Item = &'a Instruction>) -> Slots {
    let mut slots = Slots::default();
    for instruction in instructions {
        slots.total += instruction.slots();
        slots.nops += u32::from(instruction.nops);
        *match (instruction.opcode, instruction.opcode.category()) {
            (Opcode::Nop, _) => &mut slots.nops,
            (Opcode::BaryF | Opcode::FlatB | Opcode::Ldlv, _) => &mut slots.interpolation,
            (_, 1) if instruction.ty != instruction.source_type => &mut slots.conversions,
            (_, 1) => &mut slots.moves,
            (_, 2 | 3) => &mut slots.arithmetic,
            (_, 4) => &mut slots.special,
            (_, 5) => &mut slots.texture,
            (_, 6) => &mut slots.memory,
            _ => &mut slots.control,
        } += instruction.issues();
    }
    slots
}
