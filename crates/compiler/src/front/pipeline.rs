//! Translates the stages of a pipeline, which must agree on what lies in memory between them.

use super::agreement::{check_own_modes, check_tessellation};
use super::module::Module;
use super::translate::Translator;
use super::translate::connect;
use crate::error::{Error, Result};
use crate::ir::{Buffers, Program};
use crate::layout::Layout;
use crate::request::{Options, Source};
use neep_hw::Stage;
use smallvec::SmallVec;

/// Translates the stages of one pipeline, which are in pipeline order.
pub fn translate_pipeline(
    sources: &[Source<'_>],
    layout: &Layout,
    options: &Options,
    buffers: &mut Buffers,
) -> Result<Vec<Program>> {
    let mut modules: SmallVec<[Module<'_>; 2]> = SmallVec::new();
    for source in sources {
        modules.push(Module::scan(source.words).map_err(|error| error.in_stage(source.stage))?);
    }
    let mut stages = Vec::with_capacity(sources.len());
    for (module, source) in modules.iter().zip(sources) {
        let in_stage = |error: Error| error.in_stage(source.stage);
        let mut stage = Translator::new(module, source, layout, options, buffers).map_err(in_stage)?;
        stage.declare().map_err(in_stage)?;
        stages.push(stage);
    }
    for (module, stage) in modules.iter().zip(&stages) {
        check_own_modes(module, stage.info()).map_err(|error| error.in_stage(stage.info().stage()))?;
    }
    let find = |wanted: Stage| stages.iter().map(Translator::info).find(|info| info.stage() == wanted);
    if let (Some(control), Some(evaluation)) = (find(Stage::TessControl), find(Stage::TessEval)) {
        check_tessellation(control.modes().tessellation, evaluation.modes().tessellation)?;
    }
    connect(&mut stages)?;
    let mut programs = Vec::with_capacity(sources.len());
    for (stage, source) in stages.into_iter().zip(sources) {
        programs.push(stage.run(buffers).map_err(|error| error.in_stage(source.stage))?);
    }
    Ok(programs)
}
