//! One pipeline to compile: its modules, their entry points and its state.

use crate::analysis::Analysis;
use crate::input::{InputOptions, Module, STAGES, opengl, recipe};
use crate::layout::fit;
use crate::report::{self, Bound, Failure, Report, Summary, Texts};
use crate::text;
use anyhow::{Context, Result, anyhow, bail, ensure};
use neep_capture::RecipeStage;
use neep_compiler::{DebugOptions, KeyState, Layout, Options, RayStage, Shader, Source, assign_keys};
use neep_hw::stage::Domain;
use neep_hw::{Gpu, Stage};
use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

/// One entry point of a module.
#[derive(Clone)]
pub struct Part {
    pub module: Arc<Module>,
    pub stage: Stage,
    pub ray_stage: Option<RayStage>,
    pub entry_point: String,
    pub specialization: Vec<(u32, u64)>,
}

#[derive(Clone)]
pub struct Job {
    pub name: String,
    pub parts: Vec<Part>,
    pub state: KeyState,
    /// Inferred from the modules, unless a capture gives it.
    pub layout: Option<Layout>,
    pub gpu: &'static Gpu,
    pub debug: DebugOptions,
    pub keeps_ir: bool,
}

/// A pipeline's shaders.
pub struct Compiled {
    pub name: String,
    /// What people know a captured pipeline by.
    pub label: Option<String>,
    pub gpu: &'static Gpu,
    pub shaders: Vec<Analysis>,
    pub budget: Vec<Bound>,
}

impl Compiled {
    pub fn new(name: String, gpu: &'static Gpu, shaders: Vec<Analysis>) -> Self {
        Self { name, label: None, gpu, shaders, budget: Vec::new() }
    }

    /// What a table calls it.
    pub fn title(&self) -> &str {
        self.label.as_ref().unwrap_or(&self.name)
    }

    /// The fragment or compute shader, or else the last stage before the rasteriser.
    pub fn last_shader(&self) -> Option<&Analysis> {
        self.shaders.iter().rfind(|analysis| !analysis.shader.binning)
    }

    /// A label for a pipeline that the application did not name: its entry point, its source file and its size.
    pub fn description(&self) -> Option<String> {
        let last = self.last_shader()?;
        let entry_point = Some(&last.summary.entry_point).filter(|name| !name.is_empty());
        let mut description = entry_point.unwrap_or(&last.summary.stage).clone();
        let file = last.source.files.first().and_then(|file| file.name.rsplit(['/', '\\']).next());
        let file = file.filter(|name| !name.is_empty());
        description.extend(file.map(|file| format!(" in {file}")));
        description.extend(last.workgroup().map(|it| format!(", {}", text::extent(&it.local_size))));
        // The size of the code changes with every edit, so it serves only where there is nothing better.
        if file.is_none() {
            description += &format!(", {}", text::count(last.summary.slots.total, "slot"));
        }
        Some(description)
    }

    pub fn executed_slots(&self) -> u64 {
        self.shaders.iter().filter_map(|shader| shader.summary.executed).map(|executed| executed.slots).sum()
    }

    pub fn summary(&self, texts: Texts) -> report::Pipeline {
        let summarise = |analysis: &Analysis| Summary {
            assembly: texts.asm.then(|| analysis.assembly()),
            ir: analysis.shader.ir.clone().filter(|_| texts.ir),
            ..analysis.summary.clone()
        };
        let shaders: Vec<Summary> = self.shaders.iter().map(summarise).collect();
        let over_budget = report::breaches(&self.budget, &shaders);
        let (name, label) = (self.name.clone(), self.label.clone());
        report::Pipeline { name, label, gpu: self.gpu.name.into(), shaders, over_budget }
    }
}

/// The report on what compiled, and on what did not.
pub fn report(pipelines: &[Compiled], failures: &[Failure], texts: Texts) -> Report {
    Report::new(pipelines.iter().map(|pipeline| pipeline.summary(texts)).collect(), failures.to_vec())
}

/// An entry point's stage as file names and options give it. In [`STAGES`], those for rays follow compute.
fn stage_suffix(entry: &neep_compiler::EntryPoint) -> &'static str {
    let past_compute = entry.ray_stage.map_or(0, |ray_stage| 1 + ray_stage as usize);
    STAGES[entry.stage as usize + past_compute]
}

/// The entry points of a module that the options select.
pub fn parts(module: &Arc<Module>, options: &InputOptions) -> Result<Vec<Part>> {
    let entries = neep_compiler::entry_points(&module.words).with_context(|| module.file.clone())?;
    let chosen = entries.iter().filter(|entry| options.selects(module, stage_suffix(entry), &entry.name));
    let parts: Vec<Part> = chosen
        .map(|entry| Part {
            module: module.clone(),
            stage: entry.stage,
            ray_stage: entry.ray_stage,
            entry_point: entry.name.clone(),
            specialization: Vec::new(),
        })
        .collect();
    let names: Vec<&str> = entries.iter().map(|entry| entry.name.as_str()).collect();
    ensure!(!parts.is_empty(), "{}: it has no such entry point, only {}", module.file, names.join(", "));
    Ok(parts)
}

/// Two parts that cannot be in one pipeline.
fn clash(parts: &[Part]) -> Option<[&Part; 2]> {
    let mut pairs = (0..parts.len()).flat_map(|at| parts[..at].iter().map(move |earlier| [earlier, &parts[at]]));
    pairs.find(|[a, b]| {
        let both_trace_rays = a.ray_stage.is_some() && b.ray_stage.is_some();
        let either_computes = a.stage == Stage::Compute || b.stage == Stage::Compute;
        !both_trace_rays && (a.stage == b.stage || either_computes)
    })
}

/// Does for shaders that were written for OpenGL what its linker would.
fn link_opengl(job: &mut Job) -> Result<()> {
    for at in 1..job.parts.len() {
        job.parts[at].module = opengl::match_by_name(&job.parts[at - 1].module, &job.parts[at].module)?;
    }
    let masks = job.parts.iter().filter_map(|part| Some(part.module.opengl.as_ref()?.view_mask));
    job.state.view_mask = masks.max().unwrap_or(0);
    Ok(())
}

impl Job {
    fn new(name: String, parts: Vec<Part>, gpu: &'static Gpu) -> Self {
        Self {
            name,
            parts,
            state: KeyState::default(),
            layout: None,
            gpu,
            debug: DebugOptions::default(),
            keeps_ir: false,
        }
    }

    /// The parts as one pipeline. The entry points of a single file that cannot be one are a pipeline each.
    pub fn from_parts(name: String, parts: Vec<Part>, gpu: &'static Gpu) -> Result<Vec<Job>> {
        let job = |name: String, mut parts: Vec<Part>| {
            parts.sort_by_key(|part| part.stage);
            let mut job = Job::new(name, parts, gpu);
            link_opengl(&mut job).map(|()| job)
        };
        let Some([first, second]) = clash(&parts) else { return Ok(vec![job(name, parts)?]) };
        let is_repeated = first.stage == second.stage && first.entry_point == second.entry_point;
        if parts.iter().all(|part| part.module.file == first.module.file) && !is_repeated {
            let alone = |part: &Part| job(format!("{name}#{}", part.entry_point), vec![part.clone()]);
            return parts.iter().map(alone).collect();
        }
        let [first, second] = [first, second].map(|part| format!("{} ({})", part.module.file, part.stage.name()));
        bail!("{first} and {second} cannot be in one pipeline; compile them one by one, or give their folder")
    }

    /// A captured pipeline as the application created it, for another GPU if one is given.
    pub fn from_capture(path: &Path, name: String, gpu: Option<&'static Gpu>) -> Result<Job> {
        let recipe = recipe::read(path)?;
        let unknown = || format!("{}: there is no GPU called {}", path.display(), recipe.gpu);
        let gpu = gpu.or(Gpu::named(&recipe.gpu)).with_context(unknown)?;
        let parts = recipe.stages.into_iter().map(|stage| Part::from_capture(path, stage));
        let parts = parts.collect::<Result<_>>().with_context(|| text::name(path))?;
        let layout = Some(Layout::new(recipe.bindings).with_conversions(recipe.conversions));
        Ok(Job { state: recipe.state, layout, ..Job::new(name, parts, gpu) })
    }

    pub fn compile(&self) -> Result<Compiled> {
        // A library's stages are apart at the rasteriser. So is a lone TCS, which has no varyings to link.
        let is_apart = |last: &Part| self.state.partial || (last.stage == Stage::TessControl && self.parts.len() == 2);
        let together = |a: &Part, b: &Part| b.stage != Stage::Fragment || !is_apart(a);
        let mut shaders = Vec::new();
        for parts in self.parts.chunk_by(together) {
            let compiled = catch_unwind(AssertUnwindSafe(|| self.compile_together(parts)));
            shaders.extend(compiled.map_err(|_| anyhow!("{}: the compiler crashed", self.name))??);
        }
        Ok(Compiled::new(self.name.clone(), self.gpu, shaders))
    }

    /// A capture has just the stages that ran. Files may be any part of a pipeline.
    pub fn is_captured(&self) -> bool {
        self.layout.is_some()
    }

    /// Compiles `parts`, which are all of the job's or those on one side of the rasteriser.
    fn compile_together(&self, parts: &[Part]) -> Result<Vec<Analysis>> {
        let shaders = self.run_compiler(parts).map_err(|error| self.blame(parts, &error))?;
        shaders.into_iter().map(|shader| self.analyse(parts, shader)).collect()
    }

    fn run_compiler(&self, parts: &[Part]) -> Result<Vec<Shader>, neep_compiler::Error> {
        let layout = match &self.layout {
            Some(captured) => captured.clone(),
            None => neep_compiler::infer_pipeline_layout(&Vec::from_iter(self.parts.iter().map(Part::source)))?,
        };
        let mut state = self.state;
        state.wave_size = state.wave_size.filter(|_| parts[0].stage == Stage::Compute);
        let mut sources: Vec<Source> = parts.iter().map(Part::source).collect();
        assign_keys(&mut sources, state)?;
        assume_domain(&mut sources);

        let mut options = Options::new(self.gpu);
        options.assumes_fragment_shader = !self.is_captured() && parts.iter().all(|part| part.stage < Stage::Fragment);
        options.partial = state.partial;
        options.capture_ir = self.keeps_ir;
        options.capture_lines = true;
        options.validate |= env::var_os("NEEP_VALIDATE").is_some_and(|value| value == "1");
        options.debug = self.debug;
        neep_compiler::compile(&sources, &fit(layout, self.gpu), &options)
    }

    /// Puts the name of the file at fault before an error.
    fn blame(&self, parts: &[Part], error: &neep_compiler::Error) -> anyhow::Error {
        let by_index = error.source_index().map(|index| &parts[index]);
        let part = by_index.or(error.stage().map(|stage| part_of(parts, stage)));
        let file = part.map_or(&self.name, |part| &part.module.file);
        anyhow!("{file}: {error}")
    }

    fn analyse(&self, parts: &[Part], mut shader: Shader) -> Result<Analysis> {
        // All the shaders of a ray-tracing pipeline are in one compute shader.
        let own_parts: Vec<&Part> = parts.iter().filter(|part| part.stage == shader.stage).collect();
        for part in &own_parts {
            part.module.restore_sources(&mut shader.source);
        }
        let first = part_of(parts, shader.stage);
        let mut analysis = Analysis::new(shader, self.gpu, &first.module.file, &first.entry_point)?;
        for part in own_parts {
            analysis.add_constants(&part.module.words, &part.entry_point, &part.specialization);
            analysis.summary.specialization.extend_from_slice(&part.module.overrides);
        }
        Ok(analysis)
    }
}

/// The first part of a stage, or else the first of all.
fn part_of(parts: &[Part], stage: Stage) -> &Part {
    parts.iter().find(|part| part.stage == stage).unwrap_or(&parts[0])
}

/// A TCS that has neither a TES nor a domain of its own gets the domain that keeps every level that it writes.
fn assume_domain(sources: &mut [Source]) {
    let has = |stage: Stage| sources.iter().any(|source| source.stage == stage);
    if has(Stage::TessControl) && !has(Stage::TessEval) {
        for source in sources.iter_mut().filter(|source| source.stage <= Stage::Geometry) {
            source.key.tessellation.get_or_insert(Domain::Quads);
        }
    }
}

impl Part {
    fn from_capture(recipe: &Path, captured: RecipeStage) -> Result<Self> {
        let module = InputOptions::default().load(&recipe::module_path(recipe, &captured))?.swap_remove(0);
        let RecipeStage { stage, ray_stage, entry_point, specialization, .. } = captured;
        Ok(Self { module, stage, ray_stage, entry_point, specialization })
    }

    fn source(&self) -> Source<'_> {
        let mut source = Source::new(self.stage, &self.module.words, &self.entry_point);
        source.ray_stage = self.ray_stage;
        source.specialization = &self.specialization;
        source
    }
}
