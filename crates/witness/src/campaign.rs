//! Runs generated programs on Neep and on lavapipe, and reduces those on which they differ.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use ash::vk::PipelineCreateFlags as Flags;

use crate::compare::{Tolerance, difference};
use crate::generator::Program;
use crate::glsl;
use crate::reference::Reference;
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
    reference: Reference<'a>,
    subjects: Vec<(&'a Driver, Rig)>,
}

/// A subject, and the code that it runs.
type Setup<'a> = (usize, Code<'a>);

impl<'a> Campaign<'a> {
    pub fn new(folder: &'a Path, reference: Reference<'a>, neeps: &'a [Driver]) -> Result<Self> {
        let subjects =
            neeps.iter().map(|driver| Ok((driver, Rig::new(driver, Sizes::SMALL)?))).collect::<Result<_>>()?;
        Ok(Campaign { folder, reference, subjects })
    }

    /// Reduces the first `reductions` programs that fail.
    pub fn run(
        &mut self,
        generate: fn(u64) -> Program,
        codes: &[Code],
        seeds: Range<u64>,
        reductions: usize,
    ) -> Result<()> {
        let (seeds, mut failures, mut compared): (Vec<u64>, usize, usize) = (seeds.collect(), 0, 0);
        for batch in seeds.chunks(BATCH) {
            for (seed, program) in self.prepare(generate, batch)? {
                compared += 1;
                let Some((program, setup, problem)) = self.compare(seed, program, codes)? else { continue };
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
        println!("{} of {compared} programs agree with lavapipe", compared - failures);
        ensure!(10 * compared >= 9 * seeds.len(), "too few programs could be compared");
        ensure!(failures == 0, "{failures} programs fail");
        Ok(())
    }

    /// Runs a program as it is written and after `spirv-opt -O`, and gives the first form that fails.
    fn compare<'b>(
        &mut self,
        seed: u64,
        program: Program,
        codes: &[Code<'b>],
    ) -> Result<Option<(Program, Setup<'b>, String)>> {
        let subjects = 0..self.subjects.len();
        let setups: Vec<Setup> = subjects.flat_map(|subject| codes.iter().map(move |&code| (subject, code))).collect();
        let expected = self.reference.output(&program)?;
        if let Some((setup, problem)) = self.first_difference(&program, &expected, &setups)? {
            return Ok(Some((program, setup, problem)));
        }
        let optimized = program.optimized();
        if let Err(error) = glsl::compile(self.folder, &optimized.sources()) {
            println!("seed {seed} counts only as it is written: {error:#}");
            return Ok(None);
        }
        let Some((setup, problem)) = self.first_difference(&optimized, &expected, &setups)? else { return Ok(None) };
        // The optimiser has faults of its own, and lavapipe then shows them too.
        if let Ok(None) = self.first_failure(&optimized, &setups) {
            println!("seed {seed}: spirv-opt changes the result, on lavapipe as on Neep");
            return Ok(None);
        }
        Ok(Some((optimized, setup, format!("after spirv-opt, {problem}"))))
    }

    /// The programs of these seeds, but for the few on which `glslc` or lavapipe crashes.
    fn prepare(&self, generate: fn(u64) -> Program, seeds: &[u64]) -> Result<Vec<(u64, Program)>> {
        let mut programs: Vec<(u64, Program)> = seeds.iter().map(|&seed| (seed, generate(seed))).collect();
        let sources: Vec<_> = programs.iter().flat_map(|(_, program)| program.sources()).collect();
        if glsl::compile(self.folder, &sources).is_err() {
            programs.retain(|(seed, program)| {
                let outcome = glsl::compile(self.folder, &program.sources());
                outcome.inspect_err(|error| println!("seed {seed} does not count: {error:#}")).is_ok()
            });
        }
        self.reference.prepare(programs.iter().map(|(_, program)| program))?;
        programs.retain(|(seed, program)| {
            let outcome = self.reference.output(program);
            outcome.inspect_err(|error| println!("seed {seed} does not count: {error:#}")).is_ok()
        });
        Ok(programs)
    }

    fn print_reduced(&mut self, program: Program, setup: Setup, problem: &str) {
        let is_wrong_result = |problem: &str| problem.ends_with("differ");
        // A smaller program that is not valid GLSL is no failure.
        let reduced = program.reduce(|smaller| {
            matches!(self.first_failure(smaller, &[setup]), Ok(Some((_, now))) if is_wrong_result(&now) == is_wrong_result(problem))
        });
        for source in reduced.sources() {
            println!("// {}\n{}", source.module_path(self.folder).display(), source.text);
        }
    }

    /// Compares with what lavapipe gives for this very program.
    fn first_failure<'b>(&mut self, program: &Program, setups: &[Setup<'b>]) -> Result<Option<(Setup<'b>, String)>> {
        glsl::compile(self.folder, &program.sources())?;
        self.reference.prepare([program])?;
        self.first_difference(program, &self.reference.output(program)?, setups)
    }

    fn first_difference<'b>(
        &mut self,
        program: &Program,
        expected: &Output,
        setups: &[Setup<'b>],
    ) -> Result<Option<(Setup<'b>, String)>> {
        let sources = program.sources();
        let modules = sources.iter().map(|source| source.module(self.folder)).collect::<Result<Vec<_>>>()?;
        for setup @ (subject, code) in setups.iter().copied() {
            let (driver, rig) = &mut self.subjects[subject];
            let recipe = Recipe::new(&modules);
            let outcome = match code {
                Code::Optimized => rig.pipeline(recipe),
                Code::Unoptimized => rig.pipeline(Recipe { flags: Flags::DISABLE_OPTIMIZATION, ..recipe }),
                Code::Turnip(turnip) => turnip.pipeline(&driver.name, rig, recipe),
            }
            .and_then(|pipeline| rig.run(&pipeline, program.work));
            let problem = match outcome {
                Ok(got) => difference(&got, expected, Tolerance::Exact),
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
}
