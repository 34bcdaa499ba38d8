//! Checks that the execution modes of tessellation and geometry stages are all there, and do not contradict each other.

use super::reader::Instruction;
use super::translator::Translator;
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

pub fn check_modes(stages: &[Translator<'_>]) -> Result<()> {
    for stage in stages {
        check_own_modes(stage).map_err(|error| error.in_stage(stage.stage))?;
    }
    let find = |wanted: Stage| stages.iter().find(|stage| stage.stage == wanted);
    match (find(Stage::TessControl), find(Stage::TessEval)) {
        (Some(control), Some(evaluation)) => check_tessellation(control, evaluation),
        _ => Ok(()),
    }
}

fn check_own_modes(stage: &Translator<'_>) -> Result<()> {
    let choices: &[Choice] = match stage.stage {
        Stage::TessControl | Stage::TessEval => &TESSELLATION_CHOICES,
        Stage::Geometry => &GEOMETRY_CHOICES,
        _ => &[],
    };
    for Choice { subject, modes } in choices {
        let is_own =
            |inst: &&Instruction<'_>| inst.is(Op::ExecutionMode) && inst.optional(1) == Some(stage.entry.function);
        let own = stage.module.entry_instructions.iter().filter(is_own);
        let mut given = own.filter_map(|inst| Some((Mode::from_u32(inst.optional(2)?)?, inst.optional(3))));
        let Some(first) = given.find(|(mode, _)| modes.contains(mode)) else {
            ensure!(stage.stage != Stage::Geometry, "the entry point names no {subject}");
            continue;
        };
        if let Some(second) = given.find(|other| modes.contains(&other.0) && *other != first) {
            let [first, second] = [first, second].map(describe);
            return Err(invalid!("the entry point gives its {subject} as both {first} and {second}"));
        }
    }
    Ok(())
}

fn describe((mode, operand): (Mode, Option<u32>)) -> String {
    operand.map_or_else(|| format!("{mode:?}"), |operand| operand.to_string())
}

fn check_tessellation(control: &Translator<'_>, evaluation: &Translator<'_>) -> Result<()> {
    let [control, evaluation] = [control, evaluation].map(|stage| stage.modes.tessellation);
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
