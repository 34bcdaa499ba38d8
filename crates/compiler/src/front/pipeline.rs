//! Translates the stages of a pipeline, which must agree on what lies in memory between them.

use super::agreement::check_modes;
use super::io::connect;
use super::module::Module;
use super::translator::Translator;
use super::types::TypeId;
use crate::error::{Error, Result};
use crate::ir::Program;
use crate::layout::Layout;
use crate::request::{Options, Source};
use smallvec::SmallVec;

/// Translates the stages of one pipeline, which are in pipeline order.
pub fn translate_pipeline(
    sources: &[Source<'_>],
    layout: &Layout,
    options: &Options,
) -> std::result::Result<Vec<Program>, Error> {
    let mut modules: SmallVec<[Module<'_>; 2]> = SmallVec::new();
    for source in sources {
        modules.push(Module::scan(source.words).map_err(|error| error.in_stage(source.stage))?);
    }
    let mut stages = Vec::with_capacity(sources.len());
    for (module, source) in modules.iter().zip(sources) {
        let in_stage = |error: Error| error.in_stage(source.stage);
        let mut stage = Translator::new(module, source, layout, options).map_err(in_stage)?;
        stage.declare().map_err(in_stage)?;
        stages.push(stage);
    }
    check_modes(&stages)?;
    connect(&mut stages)?;
    let translate =
        |(stage, source): (Translator<'_>, &Source<'_>)| stage.run().map_err(|error| error.in_stage(source.stage));
    stages.into_iter().zip(sources).map(translate).collect()
}

impl Translator<'_> {
    fn run_entry_point(&mut self) -> Result<()> {
        self.initialize_globals()?;
        self.inline(self.module.function_index(self.entry.function)?, TypeId::default())?;
        self.b.exact = self.is_exact;
        self.b.line = 0;
        Ok(())
    }

    fn run(mut self) -> Result<Program> {
        let after = self.begin_stage()?;
        self.run_entry_point()?;
        if self.repeat_geometry() {
            self.run_entry_point()?;
        }
        self.end_stage(after)?;
        let (interface, feedback) = (self.interface(), self.feedback_table()?);
        let signature = self.signature();
        let subgroup_size = self.uses_subgroups.then(|| self.subgroup_size());
        let function = self.b.into_builder().finish().map_err(|why| invalid!("{why}"))?;
        let source = self.lines.map(|lines| lines.map).unwrap_or_default();
        Ok(Program { function, interface, signature, feedback, subgroup_size, source })
    }
}
