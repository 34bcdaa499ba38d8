//! What a shader is made of: its widths, its varyings, and what it does to the depth test.

use super::flow::Graph;
use crate::report::{DepthTest, Precision, Timing, Varyings};
use neep_compiler::Shader;
use neep_hw::stage::Interface;
use neep_isa::{AliasTable, Instruction, Opcode};

/// An operation that converts to or from 32 bits does not count.
pub fn is_half(instruction: &Instruction) -> bool {
    instruction.dst.half && instruction.src[0].half
}

pub fn precision(program: &[Instruction], graph: &Graph) -> Precision {
    let mut precision = Precision::default();
    let mut aliases = AliasTable::default();
    for (index, instruction) in program.iter().enumerate() {
        let computes = matches!(instruction.opcode.category(), 2..=4)
            && !matches!(instruction.opcode, Opcode::BaryF | Opcode::FlatB);
        if computes && !graph.preamble.contains(&index) {
            precision.operations += instruction.issues();
            precision.half_operations += if is_half(instruction) { instruction.issues() } else { 0 };
        }
        aliases.accesses(instruction, |access| {
            if access.operand.is_per_fiber() {
                let highest = match access.operand.half {
                    true => &mut precision.half_registers,
                    false => &mut precision.full_registers,
                };
                *highest = (access.operand.number() + access.count).div_ceil(4).max(*highest);
            }
        });
        aliases.advance(instruction);
    }
    precision
}

pub fn varyings(shader: &Shader) -> Varyings {
    let attributes = match &shader.interface {
        Interface::Vertex(vertex) => vertex.attributes.iter().map(|attribute| attribute.mask.count_ones()).sum(),
        _ => 0,
    };
    Varyings {
        attributes,
        inputs: shader.inputs.len() as u32,
        flat_inputs: shader.inputs.iter().filter(|input| input.flat).count() as u32,
        outputs: shader.outputs.len() as u32,
    }
}

/// The causes are those for which Turnip leaves its early mode.
pub fn depth_test(shader: &Shader) -> Option<DepthTest> {
    let Interface::Fragment(fragment) = &shader.interface else { return None };
    let causes = [
        (fragment.depth.is_some(), Timing::Late, "writes depth"),
        (fragment.stencil_reference.is_some(), Timing::Late, "writes the stencil reference"),
        (fragment.writes_memory, Timing::Late, "writes memory"),
        (fragment.has_kill, Timing::EarlyUnlessWritten, "discards"),
        (fragment.sample_mask_out.is_some(), Timing::EarlyUnlessWritten, "writes the sample mask"),
    ];
    let mut holding = causes.into_iter().filter(|&(holds, ..)| holds && !fragment.early_tests).peekable();
    let timing = holding.peek().map_or(Timing::Early, |&(_, timing, _)| timing);
    Some(DepthTest { timing, causes: holding.map(|(.., cause)| cause.into()).collect() })
}
