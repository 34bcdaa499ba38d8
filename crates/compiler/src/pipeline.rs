//! A pipeline's way from SPIR-V to binaries.

use crate::analysis::{Liveness, Runs};
use crate::back::{self, Job};
use crate::debug::Pass;
use crate::error::{Error, ErrorKind, Result};
use crate::ir::{self, Output, Program, Value};
use crate::layout::Layout;
use crate::opt::{self, Replacement};
use crate::request::{Options, Source, VariantKey};
use crate::shader::{Shader, Varying, VaryingInput};
use crate::{front, matching, ray, varyings};
use neep_hw::Stage;
use neep_hw::gpu::{GRAPHICS_CONSTS, MAX_PRIVATE_BYTES, SAFE_CONSTS};

/// The dwords of constant tables that fit the safe const length and a compute shader's, beside all else.
const GRAPHICS_TABLES: usize = 256;
const COMPUTE_TABLES: usize = 704;

/// A stage between the front end and the back end.
struct Unit<'a> {
    stage: Stage,
    key: VariantKey,
    program: Program,
    options: &'a Options,
}

/// What linking has decided for a stage.
struct Linked {
    outputs: Vec<(Output, Value)>,
    liveness: Liveness,
    varyings: Vec<VaryingInput>,
    groups_outputs: bool,
}

/// Compiles and links the stages of one pipeline, given in any order.
///
/// The shaders come back in pipeline order, followed by the binning vertex shader if the pipeline has one.
/// The stages of a ray-tracing pipeline, of which there may be any number, give one compute shader.
pub fn compile(sources: &[Source<'_>], layout: &Layout, options: &Options) -> Result<Vec<Shader>> {
    let shaders = compile_stages(sources, layout, options);
    options.debug.report_times();
    shaders
}

fn compile_stages(sources: &[Source<'_>], layout: &Layout, options: &Options) -> Result<Vec<Shader>> {
    if sources.iter().any(|source| source.ray_stage.is_some()) {
        return compile_rays(sources, layout, options).map(|shader| vec![shader]);
    }
    let mut sources = sources.to_vec();
    sources.sort_by_key(|source| source.stage);
    check_stages(&sources)?;
    let programs = options.debug.timed(Pass::Translate, || front::translate_pipeline(&sources, layout, options))?;

    let mut units: Vec<Unit<'_>> = Vec::with_capacity(sources.len());
    for (source, program) in sources.iter().zip(programs) {
        let key = VariantKey { safe_const_len: source.key.safe_const_len || options.partial, ..source.key };
        let mut unit = Unit { stage: source.stage, key, program, options };
        options.debug.dump(Pass::Translate, unit.stage.name(), || unit.program.function.to_text(|_| true));
        let replaces_varyings = unit.stage == Stage::Fragment && !key.unoptimized && options.debug.runs(Pass::Varyings);
        let producer = units.last().filter(|_| replaces_varyings);
        let replacements = producer.map(|it| varyings::replacements(&it.program.function, &unit.program.function));
        unit.optimize(&replacements.unwrap_or_default()).map_err(|error| error.in_stage(source.stage))?;
        units.push(unit);
    }

    let linked = options.debug.timed(Pass::Link, || link_stages(&units))?;
    let generated = units.iter().zip(&linked).map(|(unit, linked)| unit.generate(linked));
    let mut shaders = generated.collect::<Result<Vec<_>>>()?;
    shaders.windows(2).try_for_each(|pair| matching::check_fit(&pair[0], &pair[1]))?;
    while let Some(index) = over_const_limit(&shaders) {
        units[index].key.safe_const_len = true;
        shaders[index] = units[index].generate(&linked[index])?;
    }
    if has_binning_pass(&units) {
        shaders.push(units[0].binning_shader(&linked[0], &shaders[0])?);
    }
    Ok(shaders)
}

fn compile_rays(sources: &[Source<'_>], layout: &Layout, options: &Options) -> Result<Shader> {
    let prepare = |source: &Source<'_>| {
        let mixed = || Error::new(ErrorKind::Invalid, "a ray-tracing pipeline has no other stages");
        let stage = source.ray_stage.filter(|_| source.stage == Stage::Compute).ok_or_else(mixed)?;
        let program = front::translate_pipeline(std::slice::from_ref(source), layout, options)?.remove(0);
        let mut unit = Unit { stage: Stage::Compute, key: source.key, program, options };
        unit.optimize(&[]).map(|()| (stage, unit.program))
    };
    let shaders =
        sources.iter().enumerate().map(|(index, source)| prepare(source).map_err(|error| error.in_source(index)));
    let shaders = shaders.collect::<Result<Vec<_>>>()?;
    let (program, frames) = ray::join(options.gpu, &shaders)?;
    let mut unit = Unit { stage: Stage::Compute, key: sources[0].key, program, options };
    unit.optimize(&[])?;
    let linked = link_stages(std::slice::from_ref(&unit))?;
    let mut shader = Shader { frames, ..unit.generate(&linked[0])? };
    let least_private = shader.footprint.private_bytes.saturating_add(shader.frames.iter().copied().max().unwrap_or(0));
    if least_private > MAX_PRIVATE_BYTES {
        let message = format!(
            "a shader's stack frame and the spills need {least_private} bytes of private memory, and a fiber has at most \
             {MAX_PRIVATE_BYTES}"
        );
        return Err(Error::new(ErrorKind::Limit, message));
    }
    if let Some(workload) = &mut shader.workload {
        workload.ray_calls = shaders.iter().map(|(_, program)| ray_calls(program)).fold(0, u64::saturating_add);
    }
    Ok(shader)
}

/// Generates code for a stage that is already in the IR, with no neighbours.
#[cfg(test)]
pub(crate) fn generate_alone(stage: Stage, program: Program, options: &Options) -> Result<Shader> {
    let unit = Unit { stage, key: VariantKey::default(), program, options };
    unit.generate(&link_stages(std::slice::from_ref(&unit))?[0])
}

/// Counted before the shaders are joined, which cuts up every loop that has a call.
fn ray_calls(program: &Program) -> u64 {
    let function = &program.function;
    Runs::new(function, &Liveness::new(function, &function.outputs)).calls(function)
}

fn check_stages(sources: &[Source<'_>]) -> Result<()> {
    let has = |stage: Stage| sources.iter().any(|source| source.stage == stage);
    let is_whole = has(Stage::Vertex) && has(Stage::Fragment);
    let message = match sources {
        [] => "a pipeline needs a stage".to_owned(),
        [_, .., last] if last.stage == Stage::Compute => "a compute shader is a pipeline of its own".to_owned(),
        _ if is_whole && has(Stage::TessControl) && !has(Stage::TessEval) => {
            "the pipeline has a tessellation control shader but no evaluation shader".to_owned()
        }
        _ if is_whole && has(Stage::TessEval) && !has(Stage::TessControl) => {
            "the pipeline has a tessellation evaluation shader but no control shader".to_owned()
        }
        _ => match sources.windows(2).find(|pair| pair[0].stage == pair[1].stage) {
            Some(pair) => format!("the pipeline has two {} stages", pair[0].stage.name()),
            None => return Ok(()),
        },
    };
    Err(Error::new(ErrorKind::Invalid, message))
}

/// Decides the outputs of each stage from the inputs of the next, so from the last to the first.
fn link_stages(units: &[Unit<'_>]) -> Result<Vec<Linked>> {
    let captures = units.iter().any(|unit| !unit.program.feedback.outputs.is_empty());
    let mut linked: Vec<Linked> = Vec::with_capacity(units.len());
    for unit in units.iter().rev() {
        let (function, is_partial) = (&unit.program.function, unit.options.partial);
        let is_read = |varying: Varying, value: Value| match linked.first() {
            Some(next) => next.varyings.binary_search_by_key(&varying, |it| it.varying).is_ok(),
            None => unit.is_read_elsewhere(varying, value),
        };
        let is_kept = |&(output, value): &(Output, Value)| match output {
            Output::Varying(varying) => {
                is_partial || varyings::places_primitive(output) || is_read(varying, value) || unit.captures(varying)
            }
            _ => true,
        };
        let outputs: Vec<_> = function.outputs.iter().copied().filter(is_kept).collect();
        let liveness = Liveness::new(function, &outputs);
        let varyings = match unit.stage {
            Stage::Fragment => varyings::locate(function, &liveness, is_partial || captures),
            _ => Ok(Vec::new()),
        };
        let varyings = varyings.map_err(|error| error.in_stage(unit.stage))?;
        let groups_outputs = is_partial || captures || varyings::needs_vectors(&outputs);
        linked.push(Linked { outputs, liveness, varyings, groups_outputs });
    }
    linked.reverse();
    Ok(linked)
}

/// The stage with the most consts, if all together have too many.
fn over_const_limit(shaders: &[Shader]) -> Option<usize> {
    let lengths = shaders.iter().map(|shader| shader.footprint.const_len);
    let longest = lengths.clone().enumerate().max_by_key(|&(_, length)| length);
    longest
        .filter(|&(_, length)| length > SAFE_CONSTS && lengths.sum::<u32>() > GRAPHICS_CONSTS)
        .map(|(index, _)| index)
}

fn has_binning_pass(units: &[Unit<'_>]) -> bool {
    let vertex = &units[0];
    vertex.stage == Stage::Vertex
        && vertex.program.feedback.outputs.is_empty()
        && !vertex.program.function.outputs.iter().any(|(output, _)| matches!(output, Output::Chained(_)))
}

impl Unit<'_> {
    fn validate(&self) -> Result<()> {
        let outcome = if self.options.validate { ir::validate(&self.program.function) } else { Ok(()) };
        outcome.map_err(|message| Error::new(ErrorKind::Internal, message))
    }

    fn optimize(&mut self, replacements: &[(Varying, Replacement)]) -> Result<()> {
        let table_budget = if self.stage == Stage::Compute { COMPUTE_TABLES } else { GRAPHICS_TABLES };
        let settings = opt::Settings {
            shader: self.stage.name(),
            optimizes: !self.key.unoptimized,
            debug: &self.options.debug,
            table_budget,
            replacements,
        };
        self.validate()?;
        self.program.function =
            opt::optimize(std::mem::take(&mut self.program.function), settings, &mut Default::default())?;
        self.validate()
    }

    /// Whether an output of the last stage has a reader that is not among the sources.
    fn is_read_elsewhere(&self, varying: Varying, value: Value) -> bool {
        // These are what lone ray-tracing shaders hand back.
        if self.stage == Stage::Compute {
            return true;
        }
        let is_replaced = || !self.key.unoptimized && varyings::is_replaceable(&self.program.function, varying, value);
        self.options.assumes_fragment_shader && !is_replaced()
    }

    fn captures(&self, varying: Varying) -> bool {
        let mut captured = self.program.feedback.outputs.iter();
        captured.any(|it| (0..it.component_count).any(|component| it.varying.advanced(component) == varying))
    }

    fn generate(&self, linked: &Linked) -> Result<Shader> {
        let Self { stage, key, ref program, options } = *self;
        let Linked { ref outputs, ref liveness, ref varyings, groups_outputs } = *linked;
        back::generate(&Job { program, stage, key, options, outputs, liveness, varyings, groups_outputs })
            .map_err(|error| error.in_stage(stage))
    }

    fn binning_shader(&self, linked: &Linked, vertex: &Shader) -> Result<Shader> {
        let outputs: Vec<_> =
            linked.outputs.iter().copied().filter(|&(it, _)| varyings::places_primitive(it)).collect();
        let shader = if outputs.len() == linked.outputs.len() {
            vertex.clone()
        } else {
            let liveness = Liveness::new(&self.program.function, &outputs);
            self.generate(&Linked { outputs, liveness, varyings: Vec::new(), groups_outputs: false })?
        };
        Ok(Shader { binning: true, ..shader })
    }
}
