//! Runs generated programs on Neep and on lavapipe, and reduces those on which they differ.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use ash::vk::PipelineCreateFlags as Flags;

use crate::compare::{Tolerance, difference};
use crate::generator::Program;
use crate::glsl::{self, Module, Source};
use crate::turnip::Turnip;
use crate::vulkan::{Driver, Output, Recipe, Rig, Sizes};

/// Programs that go to `glslc` at once.
const BATCH: usize = 100;

/// Whose code runs on the model.
#[derive(Clone, Copy)]
pub enum Code<'a> {
    Optimized,
    Unoptimized,
    Turnip(&'a Turnip),
}

impl Code<'_> {
    fn name(self) -> &'static str {
        match self {
            Code::Optimized => "optimised",
            Code::Unoptimized => "unoptimised",
            Code::Turnip(_) => "Turnip's code",
        }
    }
}

pub struct Campaign<'a> {
    folder: &'a Path,
    reference: Rig,
    reference_version: u32,
    subjects: Vec<(&'a Driver, Rig)>,
}

/// A subject, and the code that it runs.
type Setup<'a> = (usize, Code<'a>);

impl<'a> Campaign<'a> {
    pub fn new(folder: &'a Path, lavapipe: &Driver, neeps: &'a [Driver]) -> Result<Self> {
        let subjects =
            neeps.iter().map(|driver| Ok((driver, Rig::new(driver, Sizes::SMALL)?))).collect::<Result<_>>()?;
        Ok(Campaign {
            folder,
            reference: Rig::new(lavapipe, Sizes::SMALL)?,
            reference_version: lavapipe.version(),
            subjects,
        })
    }

    /// Reduces the first `reductions` programs that fail.
    pub fn run(
        &mut self,
        generate: fn(u64) -> Program,
        codes: &[Code],
        seeds: Range<u64>,
        reductions: usize,
    ) -> Result<()> {
        let (seeds, mut failures): (Vec<u64>, _) = (seeds.collect(), 0);
        for batch in seeds.chunks(BATCH) {
            let programs: Vec<Program> = batch.iter().copied().map(generate).collect();
            glsl::compile(self.folder, &programs.iter().flat_map(Program::sources).collect::<Vec<_>>())?;
            for (seed, program) in batch.iter().zip(programs) {
                let setups =
                    (0..self.subjects.len()).flat_map(|subject| codes.iter().map(move |&code| (subject, code)));
                let Some((setup, problem)) = self.first_failure(&program, setups)? else { continue };
                println!("seed {seed}, {}, {}: {problem}", self.subjects[setup.0].0.name, setup.1.name());
                failures += 1;
                if failures <= reductions {
                    self.print_reduced(program, setup, &problem);
                }
            }
        }
        for (driver, _) in &self.subjects {
            let codes: Vec<_> = codes.iter().map(|code| code.name()).collect();
            println!("{}: {}", driver.name, codes.join(", "));
        }
        let verdict = if self.subjects.is_empty() { "are prepared" } else { "agree with lavapipe" };
        println!("{} of {} programs {verdict}", seeds.len() - failures, seeds.len());
        ensure!(failures == 0, "{failures} programs fail");
        Ok(())
    }

    fn print_reduced(&mut self, program: Program, setup: Setup, problem: &str) {
        let is_wrong_result = |problem: &str| problem.ends_with("differ");
        // A smaller program that is not valid GLSL is no failure.
        let reduced = program.reduce(|smaller| {
            matches!(self.first_failure(smaller, [setup]), Ok(Some((_, now))) if is_wrong_result(&now) == is_wrong_result(problem))
        });
        for source in reduced.sources() {
            println!("// {}\n{}", source.module_path(self.folder).display(), source.text);
        }
    }

    fn first_failure<'b>(
        &mut self,
        program: &Program,
        setups: impl IntoIterator<Item = Setup<'b>>,
    ) -> Result<Option<(Setup<'b>, String)>> {
        let sources = program.sources();
        let modules = sources.iter().map(|source| source.module(self.folder)).collect::<Result<Vec<_>>>()?;
        let expected = self.expected(program, &sources, &modules)?;
        for setup @ (subject, code) in setups {
            let (driver, rig) = &mut self.subjects[subject];
            let recipe = Recipe::new(&modules);
            let outcome = match code {
                Code::Optimized => rig.pipeline(recipe),
                Code::Unoptimized => rig.pipeline(Recipe { flags: Flags::DISABLE_OPTIMIZATION, ..recipe }),
                Code::Turnip(turnip) => turnip.pipeline(&driver.name, rig, recipe),
            }
            .and_then(|pipeline| rig.run(&pipeline, program.work));
            let problem = match outcome {
                Ok(got) => difference(&got, &expected, Tolerance::Exact),
                Err(error) => {
                    // The device may be lost.
                    *rig = Rig::new(driver, Sizes::SMALL)?;
                    Some(format!("{error:#}"))
                }
            };
            if let Some(problem) = problem {
                return Ok(Some((setup, problem)));
            }
        }
        Ok(None)
    }

    /// Lavapipe's compiler takes most of a run's time, so its results are kept beside the modules.
    fn expected(&self, program: &Program, sources: &[Source], modules: &[Module]) -> Result<Output> {
        let names: String = sources.iter().map(Source::file_name).collect();
        let path = self.folder.join(format!("{names}.{:x}.expected", self.reference_version));
        if let Some(output) = fs::read(&path).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok()) {
            return Ok(output);
        }
        let output = self.reference.run(&self.reference.pipeline(Recipe::new(modules))?, program.work)?;
        fs::write(path, postcard::to_stdvec(&output)?)?;
        Ok(output)
    }
}
