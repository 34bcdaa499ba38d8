//! Runs generated programs on Neep and on lavapipe, and reduces those on which they differ.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use ash::vk::PipelineCreateFlags as Flags;

use crate::compare::{Tolerance, difference};
use crate::generator::Program;
use crate::glsl::{self, Module};
use crate::reference::Reference;
use crate::turnip::Turnip;
use crate::vulkan::{Driver, Output, Recipe, Rig, Sizes, Work};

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
    subjects: Vec<Subject<'a>>,
}

/// Neep, as one GPU.
struct Subject<'a> {
    driver: &'a Driver,
    rig: Rig,
}

/// One way to run a program.
#[derive(Clone, Copy)]
struct Setup<'a> {
    /// An index of [`Campaign::subjects`].
    subject: usize,
    code: Code<'a>,
}

/// Where a program does not give what lavapipe gives, and what happens there.
struct Failure<'a> {
    setup: Setup<'a>,
    problem: String,
    /// It ran to its end, and did not fail to compile or lose the device.
    is_wrong_result: bool,
}

impl Subject<'_> {
    fn run(&self, code: Code, modules: &[Module], work: Work) -> Result<Output> {
        let recipe = Recipe::new(modules);
        let pipeline = match code {
            Code::Optimized => self.rig.pipeline(recipe)?,
            Code::Unoptimized => self.rig.pipeline(Recipe { flags: Flags::DISABLE_OPTIMIZATION, ..recipe })?,
            Code::Turnip(turnip) => return Ok(turnip.run(&self.driver.name, self.rig.sizes, modules, work)?.output),
        };
        self.rig.run(&pipeline, work)
    }
}

/// Whether a seed's program got through a step that does not involve Neep. It says why not.
fn counts<T>(seed: u64, outcome: Result<T>) -> bool {
    if let Err(error) = &outcome {
        println!("seed {seed} does not count: {error:#}");
    }
    outcome.is_ok()
}

impl<'a> Campaign<'a> {
    pub fn new(folder: &'a Path, reference: Reference<'a>, neeps: &'a [Driver]) -> Result<Self> {
        let mut subjects = Vec::new();
        for driver in neeps {
            subjects.push(Subject { driver, rig: Rig::new(driver, Sizes::SMALL)? });
        }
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
        let mut setups = Vec::new();
        for subject in 0..self.subjects.len() {
            setups.extend(codes.iter().map(|&code| Setup { subject, code }));
        }
        let seeds: Vec<u64> = seeds.collect();
        let mut compared = 0;
        let mut failures = 0;
        for batch in seeds.chunks(BATCH) {
            for (seed, program) in self.prepare(generate, batch)? {
                compared += 1;
                let Some((program, failure)) = self.compare(seed, program, &setups)? else { continue };
                let gpu = &self.subjects[failure.setup.subject].driver.name;
                println!("seed {seed}, {gpu}, {}: {}", failure.setup.code.name(), failure.problem);
                failures += 1;
                if failures <= reductions {
                    self.print_reduced(program, &failure);
                }
            }
        }
        for Subject { driver, .. } in &self.subjects {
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
        setups: &[Setup<'b>],
    ) -> Result<Option<(Program, Failure<'b>)>> {
        let expected = self.reference.output(&program)?;
        if let Some(failure) = self.first_difference(&program, &expected, setups)? {
            return Ok(Some((program, failure)));
        }
        let optimized = program.optimized();
        if let Err(error) = glsl::compile(self.folder, &optimized.sources()) {
            println!("seed {seed} counts only as it is written: {error:#}");
            return Ok(None);
        }
        let Some(failure) = self.first_difference(&optimized, &expected, setups)? else { return Ok(None) };
        // The optimiser has faults of its own, and lavapipe then shows them too.
        if let Ok(None) = self.first_failure(&optimized, setups) {
            println!("seed {seed}: spirv-opt changes the result, on lavapipe as on Neep");
            return Ok(None);
        }
        let problem = format!("after spirv-opt, {}", failure.problem);
        Ok(Some((optimized, Failure { problem, ..failure })))
    }

    /// The programs of these seeds, but for the few on which `glslc` or lavapipe crashes.
    fn prepare(&self, generate: fn(u64) -> Program, seeds: &[u64]) -> Result<Vec<(u64, Program)>> {
        let mut programs: Vec<(u64, Program)> = seeds.iter().map(|&seed| (seed, generate(seed))).collect();
        let sources: Vec<_> = programs.iter().flat_map(|(_, program)| program.sources()).collect();
        if glsl::compile(self.folder, &sources).is_err() {
            // One at a time, to find those that are at fault.
            programs.retain(|(seed, program)| counts(*seed, glsl::compile(self.folder, &program.sources())));
        }
        self.reference.prepare(programs.iter().map(|(_, program)| program))?;
        programs.retain(|(seed, program)| counts(*seed, self.reference.output(program)));
        Ok(programs)
    }

    fn print_reduced(&mut self, program: Program, failure: &Failure) {
        let reduced = program.reduce(|smaller| match self.first_failure(smaller, &[failure.setup]) {
            Ok(Some(now)) => now.is_wrong_result == failure.is_wrong_result,
            // A smaller program that is not valid GLSL is no failure.
            Ok(None) | Err(_) => false,
        });
        for source in reduced.sources() {
            println!("// {}\n{}", source.module_path(self.folder).display(), source.text);
        }
    }

    /// Compares with what lavapipe gives for this very program.
    fn first_failure<'b>(&mut self, program: &Program, setups: &[Setup<'b>]) -> Result<Option<Failure<'b>>> {
        glsl::compile(self.folder, &program.sources())?;
        self.reference.prepare([program])?;
        self.first_difference(program, &self.reference.output(program)?, setups)
    }

    fn first_difference<'b>(
        &mut self,
        program: &Program,
        expected: &Output,
        setups: &[Setup<'b>],
    ) -> Result<Option<Failure<'b>>> {
        let sources = program.sources();
        let modules = sources.iter().map(|source| source.module(self.folder)).collect::<Result<Vec<_>>>()?;
        for &setup in setups {
            let subject = &mut self.subjects[setup.subject];
            match subject.run(setup.code, &modules, program.work) {
                Ok(got) => {
                    if let Some(problem) = difference(&got, expected, Tolerance::Exact) {
                        return Ok(Some(Failure { setup, problem, is_wrong_result: true }));
                    }
                }
                Err(error) => {
                    // The device may be lost.
                    subject.rig = Rig::new(subject.driver, Sizes::SMALL)?;
                    return Ok(Some(Failure { setup, problem: format!("{error:#}"), is_wrong_result: false }));
                }
            }
        }
        Ok(None)
    }
}
