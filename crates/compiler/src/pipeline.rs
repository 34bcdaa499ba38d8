//! A pipeline's way from SPIR-V to binaries.

use crate::analysis::{Liveness, Runs};
use crate::back::{self, Generated, Job};
use crate::colors::{self, Twins};
use crate::debug::Pass;
use crate::error::{Error, ErrorKind, Result};
use crate::ir::{self, Buffers, Output, Program, Value};
use crate::layout::Layout;
use crate::opt::{self, Producer, Refinement, Replacement};
use crate::request::{Options, RayStage, Source, VariantKey};
use crate::shader::{Shader, Varying, VaryingInput};
use crate::{const_shares, front, matching, ray, varyings};
use neep_hw::{Gpu, Stage};
use std::cell::LazyCell;

/// A stage between the front end and the back end.
struct Unit<'a> {
    stage: Stage,
    key: VariantKey,
    program: Program,
    options: &'a Options,
    /// For all the function's outputs, if the optimiser has left it.
    liveness: Option<Liveness>,
    /// In dwords.
    table_budget: usize,
    register_budget: u32,
    /// The vec4 of the graphics const file that the other stages leave it.
    const_share: u32,
}

/// What linking has decided for a stage.
struct Linked {
    outputs: Vec<(Output, Value)>,
    liveness: Liveness,
    varyings: Vec<VaryingInput>,
    groups_outputs: bool,
    twin_colors: Twins,
}

/// Compiles and links the stages of one pipeline, given in any order.
///
/// The shaders come back in pipeline order, followed by the binning vertex shader if the pipeline has one.
/// The stages of a ray-tracing pipeline, of which there may be any number, give one compute shader.
///
/// To compile many pipelines, a [`Context`] saves some allocation.
pub fn compile(sources: &[Source<'_>], layout: &Layout, options: &Options) -> Result<Vec<Shader>> {
    Context { is_one_shot: true, ..Context::new() }.compile(sources, layout, options)
}

/// Compiles one pipeline after another, and keeps the IR's buffers from each for the next.
///
/// Nothing else is kept, so the code is the same as from [`compile`], whatever came before. A context holds about as
/// much memory as the IR of the largest pipeline that it has seen, until it is dropped. Use one for each thread.
#[derive(Default)]
pub struct Context {
    buffers: Buffers,
    /// No pipeline follows, so the buffers need only last from one round of the optimiser to the next.
    is_one_shot: bool,
}

impl std::fmt::Debug for Context {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Context").finish_non_exhaustive()
    }
}

impl Context {
    /// A context that holds no memory yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Does what [`compile`] does.
    pub fn compile(&mut self, sources: &[Source<'_>], layout: &Layout, options: &Options) -> Result<Vec<Shader>> {
        let shaders = if sources.iter().any(|source| source.ray_stage.is_some()) {
            self.compile_rays(sources, layout, options).map(|shader| vec![shader])
        } else {
            self.compile_stages(sources, layout, options)
        };
        options.debug.report_times();
        shaders
    }

    fn compile_stages(&mut self, sources: &[Source<'_>], layout: &Layout, options: &Options) -> Result<Vec<Shader>> {
        let mut sources = sources.to_vec();
        sources.sort_by_key(|source| source.stage);
        check_stages(&sources)?;
        let programs = self.translate(&sources, layout, options)?;

        // Forwards, because a fragment shader can use what is known of the stage before it.
        let mut units: Vec<Unit<'_>> = Vec::with_capacity(sources.len());
        for (source, program) in sources.iter().zip(programs) {
            let key = VariantKey { safe_const_len: source.key.safe_const_len || options.partial, ..source.key };
            let mut unit = Unit::new(source.stage, key, program, options, sources.len());
            unit.optimize(units.last_mut(), &mut self.buffers).map_err(|error| error.in_stage(source.stage))?;
            units.push(unit);
        }

        self.end_optimizing();
        let linked = link_stages(&mut units)?;
        let shaders = generate_stages(&mut units, &linked)?;
        // The last that is left is the first that is taken, so each stage meets the buffer of its own kind again.
        for unit in units.into_iter().rev() {
            self.buffers.recycle(unit.program.function);
        }
        Ok(shaders)
    }

    fn translate(&mut self, sources: &[Source<'_>], layout: &Layout, options: &Options) -> Result<Vec<Program>> {
        let programs = options
            .debug
            .timed(Pass::Translate, || front::translate_pipeline(sources, layout, options, &mut self.buffers))?;
        for (source, program) in sources.iter().zip(&programs) {
            options.debug.dump(Pass::Translate, source.stage.name(), || program.function.to_text(|_| true));
        }
        Ok(programs)
    }

    /// Lets the back end have the memory that nothing will use again.
    fn end_optimizing(&mut self) {
        if self.is_one_shot {
            self.buffers = Buffers::default();
        }
    }

    /// Optimises each shader alone, joins them into one dispatch loop, and compiles that as a compute shader.
    fn compile_rays(&mut self, sources: &[Source<'_>], layout: &Layout, options: &Options) -> Result<Shader> {
        let mut stages = Vec::with_capacity(sources.len());
        for (index, source) in sources.iter().enumerate() {
            stages.push(self.prepare_ray_stage(source, layout, options).map_err(|error| error.in_source(index))?);
        }
        let (program, frames) = ray::join(options.gpu, &stages)?;
        let mut unit = Unit::new(Stage::Compute, sources[0].key, program, options, 1);
        unit.optimize(None, &mut self.buffers)?;
        self.end_optimizing();
        let linked = link_stages(std::slice::from_mut(&mut unit))?;
        let mut shader = Shader { frames, ..unit.generate(&linked[0])?.shader };
        check_stack_fits(options.gpu, &shader)?;
        if let Some(workload) = &mut shader.workload {
            workload.ray_calls = stages.iter().map(|(_, program)| ray_calls(program)).fold(0, u64::saturating_add);
        }
        self.buffers.recycle(unit.program.function);
        Ok(shader)
    }

    fn prepare_ray_stage(
        &mut self,
        source: &Source<'_>,
        layout: &Layout,
        options: &Options,
    ) -> Result<(RayStage, Program)> {
        let (Some(ray_stage), Stage::Compute) = (source.ray_stage, source.stage) else {
            return Err(Error::new(ErrorKind::Invalid, "a ray-tracing pipeline has no other stages"));
        };
        let program = self.translate(std::slice::from_ref(source), layout, options)?.remove(0);
        let mut unit = Unit::new(Stage::Compute, source.key, program, options, 1);
        // Which tables fit the const file is decided once the shaders are joined, and no register outlasts a call.
        unit.table_budget = usize::MAX;
        unit.register_budget = 0;
        unit.optimize(None, &mut self.buffers)?;
        Ok((ray_stage, unit.program))
    }
}

/// The stack's depth is known only at a launch, but it must hold at least the largest frame.
fn check_stack_fits(gpu: &Gpu, shader: &Shader) -> Result<()> {
    let largest_frame = shader.frames.iter().copied().max().unwrap_or(0);
    let needed = shader.footprint.private_bytes.saturating_add(largest_frame);
    let limit = gpu.limits.private_bytes;
    if needed <= limit {
        return Ok(());
    }
    let message = format!(
        "a shader's stack frame and the spills need {needed} bytes of private memory, and a fiber has at most {limit}"
    );
    Err(Error::new(ErrorKind::Limit, message))
}

/// Generates code for a stage that is already in the IR, with no neighbours. Any binning shader follows.
#[cfg(test)]
pub(crate) fn generate_alone(stage: Stage, program: Program, options: &Options) -> Result<Vec<Shader>> {
    let mut units = [Unit::new(stage, VariantKey::default(), program, options, 1)];
    let linked = link_stages(&mut units)?;
    generate_stages(&mut units, &linked)
}

/// Optimises a fragment shader that is already in the IR, with what is known of the stage before it.
#[cfg(test)]
pub(crate) fn optimize_after(producer: Program, fragment: Program, options: &Options) -> Result<[Program; 2]> {
    let key = VariantKey::default();
    let mut producer = Unit::new(Stage::Vertex, key, producer, options, 2);
    let mut unit = Unit::new(Stage::Fragment, key, fragment, options, 2);
    unit.optimize(Some(&mut producer), &mut Buffers::default())?;
    Ok([producer.program, unit.program])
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
fn link_stages(units: &mut [Unit<'_>]) -> Result<Vec<Linked>> {
    let captures = units.iter().any(|unit| !unit.program.feedback.outputs.is_empty());
    let mut linked: Vec<Linked> = Vec::with_capacity(units.len());
    for unit in units.iter_mut().rev() {
        let debug = &unit.options.debug;
        let own = debug.timed(Pass::Link, || unit.link(linked.first(), captures))?;
        debug.dump(Pass::Link, unit.stage.name(), || unit.program.function.to_text(|it| own.liveness.is_live(it)));
        linked.push(own);
    }
    linked.reverse();
    Ok(linked)
}

/// Gives each stage's shader, and then any binning shader.
fn generate_stages(units: &mut [Unit<'_>], linked: &[Linked]) -> Result<Vec<Shader>> {
    let limits = &units[0].options.gpu.limits;
    let promised = |unit: &Unit<'_>| const_shares::promised(limits, unit.program.function.table_dwords());
    let mut spare_consts = limits.graphics_consts - units.iter().map(promised).sum::<u32>();
    let mut stages: Vec<Generated> = Vec::with_capacity(units.len());
    for (unit, linked) in units.iter_mut().zip(linked).rev() {
        unit.const_share = promised(unit) + spare_consts;
        let generated = unit.generate(linked)?;
        spare_consts = unit.const_share.saturating_sub(generated.shader.footprint.const_len);
        stages.push(generated);
    }
    stages.reverse();
    stages.windows(2).try_for_each(|pair| matching::check_fit(&pair[0].shader, &pair[1].shader))?;
    let binning = has_binning_pass(units).then(|| units[0].binning_shader(&linked[0], &mut stages[0])).transpose()?;
    let mut shaders = Vec::with_capacity(stages.len() + 1);
    shaders.extend(stages.into_iter().map(|stage| stage.shader));
    shaders.extend(binning);
    Ok(shaders)
}

/// Only a vertex shader that feeds the rasteriser itself, and captures nothing, can do less while binning.
fn has_binning_pass(units: &[Unit<'_>]) -> bool {
    let vertex = &units[0];
    vertex.stage == Stage::Vertex
        && vertex.program.feedback.outputs.is_empty()
        && !vertex.program.function.outputs.iter().any(|(output, _)| matches!(output, Output::Chained(_)))
}

impl<'a> Unit<'a> {
    /// `stages` counts those of its pipeline.
    fn new(stage: Stage, key: VariantKey, program: Program, options: &'a Options, stages: usize) -> Self {
        let limits = &options.gpu.limits;
        let table_budget = const_shares::table_budget(limits, stage, (!key.safe_const_len).then_some(stages));
        let register_budget = back::array_register_budget(options.gpu, &program.interface);
        let const_share = limits.graphics_consts;
        Self { stage, key, program, options, liveness: None, table_budget, register_budget, const_share }
    }

    fn validate(&self) -> Result<()> {
        let outcome = if self.options.validate { ir::validate(&self.program.function) } else { Ok(()) };
        outcome.map_err(|message| Error::new(ErrorKind::Internal, message))
    }

    /// The varyings that a fragment shader can do without, given the stage before it.
    fn replaceable_varyings<'p>(&self, producer: &'p Self) -> Vec<(Varying, Replacement<'p>)> {
        let debug = &self.options.debug;
        if self.stage != Stage::Fragment || self.key.unoptimized || !debug.runs(Pass::Varyings) {
            return Vec::new();
        }
        let _timer = debug.timer(Pass::Varyings);
        let replacements = varyings::replacements(&producer.program.function, &self.program.function);
        for (varying, replacement) in &replacements {
            match replacement {
                Replacement::Uniform(..) => log::debug!("FS: the varying {varying:?} is uniform, and is computed here"),
                Replacement::Varying(twin) => log::debug!("FS: the varying {varying:?} is replaced by {twin:?}"),
            }
        }
        replacements
    }

    /// `before` is the stage before this one, which is optimised already.
    fn optimize(&mut self, before: Option<&mut Self>, buffers: &mut Buffers) -> Result<()> {
        let mut producer = before.filter(|_| self.stage == Stage::Fragment);
        let replacements = producer.as_ref().map(|producer| self.replaceable_varyings(producer)).unwrap_or_default();
        let settings = opt::Settings {
            shader: self.stage.name(),
            optimizes: !self.key.unoptimized,
            debug: &self.options.debug,
            table_budget: self.table_budget,
            register_budget: self.register_budget,
            replacements: &[],
        };
        self.validate()?;
        let function = std::mem::take(&mut self.program.function);
        let mut optimized =
            opt::optimize(function, opt::Settings { replacements: &replacements, ..settings }, buffers)?;
        let refinement = Refinement {
            stage: self.stage,
            relaxed_colors: self.program.relaxed_colors,
            producer: producer.as_mut().and_then(|producer| producer.as_producer(&self.program)),
        };
        optimized.refine(refinement, settings);
        self.program.function = optimized.function;
        self.liveness = optimized.liveness;
        producer.map_or(Ok(()), |producer| producer.validate())?;
        self.validate()
    }

    /// This stage, if it may take over work from the fragment shader. Captured outputs need the free varyings.
    fn as_producer(&mut self, fragment: &Program) -> Option<Producer<'_>> {
        if !self.program.feedback.outputs.is_empty() {
            return None;
        }
        self.liveness = None;
        let declared = self.program.signature.outputs.declared | fragment.signature.inputs.declared;
        Some(Producer {
            first_free: varyings::first_free(declared, &self.program.function),
            function: &mut self.program.function,
            prefetches: self.options.gpu.limits.prefetches as usize,
        })
    }

    /// `reader` is the last stage, unless this is. `captures` says whether any stage has transform feedback.
    fn link(&mut self, reader: Option<&Linked>, captures: bool) -> Result<Linked> {
        let known_liveness = self.liveness.take();
        let function = &self.program.function;
        let is_kept = |&(output, value): &(Output, Value)| self.keeps_output(output, value, reader);
        let mut outputs: Vec<_> = function.outputs.iter().copied().filter(is_kept).collect();
        if outputs.len() < function.outputs.len() {
            let removed = function.outputs.len() - outputs.len();
            log::debug!(
                "{}: {removed} of {} outputs have no reader, and are removed",
                self.stage.name(),
                function.outputs.len()
            );
        }
        let twin_colors = colors::remove_twins(&mut outputs);
        let keeps_all = outputs.len() == function.outputs.len();
        let liveness = known_liveness.filter(|_| keeps_all).unwrap_or_else(|| Liveness::new(function, &outputs));

        // A library's partner and the feedback table both find a vector's components side by side.
        let keeps_vectors = self.options.partial || captures;
        let varyings = match self.stage {
            Stage::Fragment => {
                varyings::locate(function, &liveness, keeps_vectors).map_err(|it| it.in_stage(self.stage))?
            }
            _ => Vec::new(),
        };
        let groups_outputs = keeps_vectors || varyings::needs_vectors(&outputs);
        Ok(Linked { outputs, liveness, varyings, groups_outputs, twin_colors })
    }

    fn keeps_output(&self, output: Output, value: Value, reader: Option<&Linked>) -> bool {
        let Output::Varying(varying) = output else { return true };
        let is_read = || match reader {
            Some(reader) => reader.varyings.binary_search_by_key(&varying, |input| input.varying).is_ok(),
            None => self.is_read_elsewhere(varying, value),
        };
        self.options.partial || varyings::places_primitive(output) || is_read() || self.captures(varying)
    }

    /// Whether an output of the last stage has a reader that is not among the sources.
    fn is_read_elsewhere(&self, varying: Varying, value: Value) -> bool {
        // These are what lone ray-tracing shaders hand back.
        if self.stage == Stage::Compute {
            return true;
        }
        let replaces = !self.key.unoptimized && self.options.debug.runs(Pass::Varyings);
        let is_replaced = || replaces && varyings::is_replaceable(&self.program.function, varying, value);
        self.options.assumes_fragment_shader && !is_replaced()
    }

    fn captures(&self, varying: Varying) -> bool {
        let mut captured = self.program.feedback.outputs.iter();
        captured.any(|it| (0..it.component_count).any(|component| it.varying.advanced(component) == varying))
    }

    fn job<'j>(&'j self, linked: &'j Linked) -> Job<'j> {
        let Self { stage, key, ref program, options, const_share, .. } = *self;
        let Linked { ref outputs, ref liveness, ref varyings, groups_outputs, .. } = *linked;
        let shares_colors = !linked.twin_colors.is_empty();
        Job { program, stage, key, options, const_share, outputs, liveness, varyings, groups_outputs, shares_colors }
    }

    fn generate(&self, linked: &Linked) -> Result<Generated> {
        let mut generated = back::generate(&self.job(linked)).map_err(|error| error.in_stage(self.stage))?;
        colors::restore_twins(&linked.twin_colors, &mut generated.shader.interface);
        Ok(generated)
    }

    /// The vertex shader with only the outputs that place a primitive.
    fn binning_shader(&self, linked: &Linked, vertex: &mut Generated) -> Result<Shader> {
        let outputs: Vec<_> =
            linked.outputs.iter().copied().filter(|&(it, _)| varyings::places_primitive(it)).collect();
        if outputs.len() == linked.outputs.len() {
            return Ok(Shader { binning: true, ..vertex.shader.clone() });
        }
        let liveness = LazyCell::new(|| Liveness::new(&self.program.function, &outputs));
        let mut job = Job { outputs: &outputs, groups_outputs: false, ..self.job(linked) };
        // A derived shader needs a liveness of its own only to show its IR and its lines.
        if self.options.keeps_lines() {
            job.liveness = &liveness;
        }
        let in_stage = |error: Error| error.in_stage(self.stage);
        let shader = match vertex.derive_binning(&job).map_err(in_stage)? {
            Some(derived) => derived,
            None => back::generate(&Job { liveness: &liveness, ..job }).map_err(in_stage)?.shader,
        };
        Ok(Shader { binning: true, ..shader })
    }
}
