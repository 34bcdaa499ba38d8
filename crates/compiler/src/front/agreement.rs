//! Checks that the execution modes of tessellation and geometry stages are all there, and do not contradict each other.

use super::entry::TessellationModes;
use super::info::ShaderInfo;
use super::module::Module;
use super::reader::Instruction;
use crate::error::Result;
use neep_hw::Stage;
use neep_hw::stage::Spacing;
use spirv::{ExecutionMode as Mode, Op};
use std::fmt::Debug;

/// Modes of which an entry point has at most one.
struct Choice {
    subject: &'static str,
    modes: &'static [Mode],
}

const TESSELLATION_CHOICES: [Choice; 4] = [
    Choice { subject: "domain", modes: &[Mode::Triangles, Mode::Quads, Mode::Isolines] },
    Choice {
        subject: "spacing",
        modes: &[Mode::SpacingEqual, Mode::SpacingFractionalEven, Mode::SpacingFractionalOdd],
    },
    Choice { subject: "winding", modes: &[Mode::VertexOrderCw, Mode::VertexOrderCcw] },
    Choice { subject: "patch size", modes: &[Mode::OutputVertices] },
];

/// A geometry shader must make each of these.
const GEOMETRY_CHOICES: [Choice; 3] = [
    Choice {
        subject: "input primitive",
        modes: &[
            Mode::InputPoints,
            Mode::InputLines,
            Mode::InputLinesAdjacency,
            Mode::Triangles,
            Mode::InputTrianglesAdjacency,
        ],
    },
    Choice {
        subject: "output primitive",
        modes: &[Mode::OutputPoints, Mode::OutputLineStrip, Mode::OutputTriangleStrip],
    },
    Choice { subject: "number of output vertices", modes: &[Mode::OutputVertices] },
];

/// Checks the modes of one entry point.
pub fn check_own_modes(module: &Module<'_>, info: &ShaderInfo<'_>) -> Result<()> {
    let choices: &[Choice] = match info.stage() {
        Stage::TessControl | Stage::TessEval => &TESSELLATION_CHOICES,
        Stage::Geometry => &GEOMETRY_CHOICES,
        _ => &[],
    };
    let is_own = |inst: &&Instruction<'_>| inst.is(Op::ExecutionMode) && inst.optional(1) == Some(info.function());
    for Choice { subject, modes } in choices {
        let own = module.entry_instructions.iter().filter(is_own);
        let declared = own.filter_map(|inst| Some((Mode::from_u32(inst.optional(2)?)?, inst.optional(3))));
        let mut chosen = declared.filter(|(mode, _)| modes.contains(mode));
        let Some(first) = chosen.next() else {
            ensure!(info.stage() != Stage::Geometry, "the entry point names no {subject}");
            continue;
        };
        if let Some(second) = chosen.find(|&other| other != first) {
            let [first, second] = [first, second].map(describe);
            return Err(invalid!("the entry point gives its {subject} as both {first} and {second}"));
        }
    }
    Ok(())
}

fn describe((mode, operand): (Mode, Option<u32>)) -> String {
    operand.map_or_else(|| format!("{mode:?}"), |operand| operand.to_string())
}

/// Checks that the two tessellation stages agree on each mode that both give.
pub fn check_tessellation(control: TessellationModes, evaluation: TessellationModes) -> Result<()> {
    let winding = |clockwise: bool| if clockwise { Mode::VertexOrderCw } else { Mode::VertexOrderCcw };
    agree("domain", control.domain, evaluation.domain)?;
    // Slang gives every evaluation shader equal spacing, whatever its control shader says.
    agree("spacing", control.spacing, evaluation.spacing.filter(|&spacing| spacing != Spacing::Equal))?;
    agree("winding", control.clockwise.map(winding), evaluation.clockwise.map(winding))?;
    agree("patch size", control.output_vertices, evaluation.output_vertices)
}

fn agree<T: PartialEq + Debug>(subject: &str, control: Option<T>, evaluation: Option<T>) -> Result<()> {
    match control.zip(evaluation) {
        Some((control, evaluation)) if control != evaluation => {
            let error = invalid!("the {subject} is {control:?} in the TCS but {evaluation:?} in the TES");
            Err(error.in_stage(Stage::TessEval))
        }
        _ => Ok(()),
    }
}
