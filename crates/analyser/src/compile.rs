//! `neep compile`.

use crate::input::{self, InputOptions, recipe};
use crate::job::{self, Compiled, Job, Part};
use crate::report::{Failure, Metric, Texts};
use crate::state::StateOptions;
use crate::{GpuChoice, html, output, print, text};
use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use neep_compiler::DebugOptions;
use neep_hw::Stage;
use rayon::prelude::*;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use walkdir::WalkDir;

#[derive(clap::Args)]
pub struct Compile {
    /// The files of one pipeline (SPIR-V, .spvasm, GLSL or HLSL), a captured pipeline, or a folder
    #[arg(required = true)]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    texts: Texts,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the report as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Sort a folder's table, worst first [default: by name]
    #[arg(long, value_name = "METRIC")]
    sort: Option<Metric>,
    #[command(flatten)]
    settings: Settings,
}

/// All that decides the code of a set of files.
#[derive(clap::Args, Default)]
pub struct Settings {
    #[command(flatten)]
    gpu: GpuChoice,
    /// Switches for finding a fault in the compiler, such as spill-all or dump=flatten
    #[arg(long, env = "NEEP_DEBUG", value_name = "SWITCHES")]
    debug: Option<DebugOptions>,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    state: StateOptions,
}

/// What compiled, and what did not.
#[derive(Default)]
pub struct Outcome {
    pub pipelines: Vec<Compiled>,
    pub failures: Vec<Failure>,
}

impl Compile {
    pub fn run(self) -> Result<ExitCode> {
        let is_folder = self.inputs.iter().any(|input| input.is_dir());
        ensure!(!is_folder || self.inputs.len() == 1, "give one folder, or the files of one pipeline");
        let Outcome { pipelines, failures } = self.settings.compile(&self.inputs)?;
        let report = job::report(&pipelines, &failures, self.texts);
        if let Some(page) = &self.html {
            let names: Vec<String> = self.inputs.iter().map(|input| text::name(input)).collect();
            output::write(page, html::page(&names.join(", "), &pipelines, &failures))?;
        }
        let text = if self.json {
            report.to_json()?
        } else if is_folder && !self.texts.asm && !self.texts.ir {
            print::overview(&report, self.sort)
        } else {
            print::shaders(&report)
        };
        io::stdout().write_all(text.as_bytes())?;
        print::failures(&report);
        Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

impl Settings {
    /// Compiles a folder, or the files of one pipeline.
    pub fn compile(&self, inputs: &[PathBuf]) -> Result<Outcome> {
        match inputs {
            [folder] if folder.is_dir() => self.compile_folder(folder),
            files => Ok(self.compile_files(files, None)),
        }
    }

    fn compile_folder(&self, folder: &Path) -> Result<Outcome> {
        let mut files = Vec::new();
        let mut outcome = Outcome::default();
        for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
                Ok(_) => {}
                Err(error) => {
                    let name = text::name(error.path().unwrap_or(folder));
                    outcome.failures.push(Failure { name, message: error.to_string() });
                }
            }
        }
        let files = self.input.shaders_among(files);
        ensure!(!files.is_empty(), "{}: the folder has no shaders", folder.display());
        let groups = input::folder::pipelines(files);
        let bar = ProgressBar::new(groups.len() as u64);
        let compiled = groups.par_iter().with_max_len(1).map(|files| self.compile_files(files, Some(folder)));
        for more in compiled.inspect(|_| bar.inc(1)).collect::<Vec<_>>() {
            outcome.pipelines.extend(more.pipelines);
            outcome.failures.extend(more.failures);
        }
        bar.finish_and_clear();
        Ok(outcome)
    }

    /// Within a folder, names are relative to it, and a pipeline goes on without its unreadable files.
    fn compile_files(&self, files: &[PathBuf], folder: Option<&Path>) -> Outcome {
        let name_of = |path: &Path| text::name(folder.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path));
        let mut outcome = Outcome::default();
        let mut parts = Vec::new();
        // A pipeline has the name of its last stage's file.
        let mut last: Option<(Stage, String)> = None;
        for path in files {
            let name = name_of(path);
            if recipe::is_recipe(path) {
                match Job::from_capture(path, name.clone(), self.gpu.gpu) {
                    Ok(job) => self.compile_job(job, folder.is_some(), &mut outcome),
                    Err(error) => outcome.failures.push(Failure::new(name, &error)),
                }
                continue;
            }
            match self.parts_in(path) {
                Ok(found) => {
                    let last_here = found.iter().map(|part| part.stage).max();
                    last = last.max(last_here.map(|stage| (stage, name)));
                    parts.extend(found);
                }
                Err(error) => outcome.failures.push(Failure::new(name, &error)),
            }
        }
        let goes_on = folder.is_some() || outcome.failures.is_empty();
        if goes_on && let Some((_, name)) = last {
            match Job::from_parts(name.clone(), parts, self.gpu.get()) {
                Ok(jobs) => jobs.into_iter().for_each(|job| self.compile_job(job, folder.is_some(), &mut outcome)),
                Err(error) => outcome.failures.push(Failure::new(name, &error)),
            }
        }
        outcome
    }

    /// The entry points that the options select from one file.
    fn parts_in(&self, path: &Path) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        for module in self.input.load(path)? {
            parts.extend(job::parts(&module, &self.input)?);
        }
        Ok(parts)
    }

    fn compile_job(&self, mut job: Job, one_of_many: bool, outcome: &mut Outcome) {
        job.debug = self.debug.unwrap_or_default();
        match self.state.apply(&mut job, one_of_many).and_then(|()| job.compile()) {
            Ok(compiled) => outcome.pipelines.push(compiled),
            Err(error) => outcome.failures.push(Failure::new(job.name, &error)),
        }
    }
}
