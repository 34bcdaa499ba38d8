//! Settles what the stages before rasterisation leave in memory for one another.

use super::Io;
use super::record::{Chain, PATCH_VERTICES, RecordLayout};
use crate::error::Result;
use crate::front::entry::{Modes, TessellationModes};
use crate::front::info::ShaderInfo;
use crate::front::translate::Translator;
use neep_hw::Stage;
use spirv::BuiltIn;

const MOST_VERTICES: u32 = 256;

const MOST_INVOCATIONS: u32 = 32;

/// Gives each stage its [`Chain`]. A stage whose neighbour is missing goes by its own declarations and its key.
pub fn connect(stages: &mut [Translator<'_>]) -> Result<()> {
    if !stages.iter().any(|it| is_in_chained_pipeline(&it.info)) {
        return Ok(());
    }
    let find = |stage: Stage| stages.iter().find(|it| it.info.stage() == stage);
    let vertex = find(Stage::Vertex);
    let control = find(Stage::TessControl);
    let evaluation = find(Stage::TessEval);
    let geometry = find(Stage::Geometry);

    let control_modes = control.map(|it| it.info.modes().tessellation);
    let evaluation_modes = evaluation.map(|it| it.info.modes().tessellation);
    let mut tessellation = evaluation_modes.unwrap_or_default().or(control_modes.unwrap_or_default());
    tessellation.domain = tessellation.domain.or(stages.iter().find_map(|it| it.info.key().tessellation));
    let has_both = control.is_some() && evaluation.is_some();
    let patch_vertices = patch_size(tessellation, has_both).map_err(|error| error.in_stage(Stage::TessControl))?;
    if let Some(geometry) = geometry {
        check_geometry_modes(geometry.info.modes()).map_err(|error| error.in_stage(Stage::Geometry))?;
    }
    let tessellates = control.is_some() || evaluation.is_some() || tessellation.domain.is_some();
    let has_gs = geometry.is_some() || stages.iter().any(|it| it.info.key().has_gs);

    let to_control = record_between(vertex, control);
    let to_geometry = record_between(if tessellates { evaluation } else { vertex }, geometry);
    // A TCS may read its own outputs, so it keeps them all.
    let (patch, to_evaluation) = match (control, evaluation) {
        (Some(control), _) => (control.io.outputs(false), control.io.outputs(true)),
        (None, Some(evaluation)) => (evaluation.io.inputs(false), evaluation.io.inputs(true)),
        (None, None) => Default::default(),
    };
    let is_id_asked_for = control.is_some_and(|it| it.info.key().tcs_stores_primitive_id);
    let reads_id =
        |it: &Translator<'_>| it.info.stage() > Stage::TessControl && it.module.mentions_built_in(BuiltIn::PrimitiveId);
    let common = Chain {
        patch,
        primitive_vertices: geometry.map_or(3, |it| it.info.modes().input_vertices),
        patch_vertices,
        tessellation,
        stores_primitive_id: is_id_asked_for || stages.iter().any(reads_id),
        ..Chain::default()
    };

    let to_next = if has_gs { Chain { feeds: Some(Stage::Geometry), output: to_geometry, ..common } } else { common };
    for it in stages {
        it.io.chain = match it.info.stage() {
            Stage::Vertex if tessellates => Chain { feeds: Some(Stage::TessControl), output: to_control, ..common },
            Stage::Vertex => to_next,
            Stage::TessControl => Chain { input: to_control, output: to_evaluation, ..common },
            Stage::TessEval => Chain { input: to_evaluation, ..to_next },
            Stage::Geometry => Chain { input: to_geometry, ..common },
            Stage::Fragment | Stage::Compute => continue,
        };
    }
    Ok(())
}

fn is_in_chained_pipeline(info: &ShaderInfo<'_>) -> bool {
    let is_chained = matches!(info.stage(), Stage::TessControl | Stage::TessEval | Stage::Geometry);
    is_chained || info.key().has_gs || info.key().tessellation.is_some()
}

/// The control points of an output patch. The stages have been checked to agree on them, if both give them.
fn patch_size(modes: TessellationModes, has_both_stages: bool) -> Result<u32> {
    let is_complete = modes.output_vertices.is_some() && modes.domain.is_some();
    ensure!(is_complete || !has_both_stages, "the tessellation stages do not give both a domain and a patch size");
    let vertices = modes.output_vertices.unwrap_or(PATCH_VERTICES);
    if !(1..=PATCH_VERTICES).contains(&vertices) {
        return Err(over_limit!("a patch has {vertices} vertices, and 1 to {PATCH_VERTICES} fit"));
    }
    Ok(vertices)
}

fn check_geometry_modes(modes: &Modes) -> Result<()> {
    ensure!(modes.input_vertices > 0, "the entry point names no input primitive");
    if modes.output_vertices > MOST_VERTICES || modes.invocations > MOST_INVOCATIONS {
        return Err(over_limit!(
            "a geometry shader has at most {MOST_INVOCATIONS} invocations of {MOST_VERTICES} vertices"
        ));
    }
    Ok(())
}

/// The ports that both stages declare, or that the one which is there does.
fn record_between(producer: Option<&Translator<'_>>, consumer: Option<&Translator<'_>>) -> RecordLayout {
    let written = producer.map(|it| it.io.outputs(false));
    let read = consumer.map(|it| it.io.inputs(true));
    match (written, read) {
        (Some(written), Some(read)) => written.intersection(read),
        _ => written.or(read).unwrap_or_default(),
    }
}

impl Io {
    /// The inputs that are in arrays over vertices, or those that are not.
    fn inputs(&self, is_per_vertex: bool) -> RecordLayout {
        let slots = self.slots.iter().filter(|slot| !self.is_output(slot) && slot.is_per_vertex == is_per_vertex);
        RecordLayout::of(slots.map(|slot| slot.port))
    }

    /// The same of the outputs.
    fn outputs(&self, is_per_vertex: bool) -> RecordLayout {
        let slots = self.slots.iter().filter(|slot| self.is_output(slot) && slot.is_per_vertex == is_per_vertex);
        RecordLayout::of(slots.map(|slot| slot.port))
    }
}
