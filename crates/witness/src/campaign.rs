//! Runs generated programs on Neep and on lavapipe, and reduces those on which they differ.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use ash::vk::PipelineCreateFlags as Flags;

use crate::generator::Program;
use crate::glsl::{self, Source};
use crate::vulkan::{Driver, Output, Recipe, Rig, Sizes};

/// Programs that go to `glslc` at once.
const BATCH: usize = 100;

/// Each program with and without optimisation.
const MODES: [(&str, Flags); 2] = [("optimised", Flags::empty()), ("unoptimised", Flags::DISABLE_OPTIMIZATION)];

pub struct Campaign<'a> {
    folder: &'a Path,
    reference: Rig,
    subjects: Vec<(&'a Driver, Rig)>,
}

/// A subject, and an entry of [`MODES`].
type Setup = (usize, usize);

/// How one output differs from another, if it does.
pub fn difference(got: &Output, expected: &Output, agree: impl Fn(u32, u32) -> bool) -> Option<String> {
    [("results", &got.results, &expected.results), ("images", &got.images, &expected.images)].into_iter().find_map(
        |(name, got, expected)| {
            let mut wrong = (0..got.len()).filter(|&index| !agree(got[index], expected[index]));
            let (index, more) = (wrong.next()?, wrong.count());
            Some(format!("{name}[{index}] is {:#x}, not {:#x}, and {more} more differ", got[index], expected[index]))
        },
    )
}

impl<'a> Campaign<'a> {
    pub fn new(folder: &'a Path, lavapipe: &Driver, neeps: &'a [Driver]) -> Result<Self> {
        let subjects = neeps.iter().map(|driver| Ok((driver, Rig::new(driver, Sizes::SMALL)?))).collect::<Result<_>>()?;
        Ok(Campaign { folder, reference: Rig::new(lavapipe, Sizes::SMALL)?, subjects })
    }

    /// Reduces the first `reductions` programs that fail.
    pub fn run(&mut self, generate: fn(u64) -> Program, seeds: Range<u64>, reductions: usize) -> Result<()> {
        let (seeds, mut failures): (Vec<u64>, _) = (seeds.collect(), 0);
        for batch in seeds.chunks(BATCH) {
            let programs: Vec<Program> = batch.iter().copied().map(generate).collect();
            glsl::compile(self.folder, &programs.iter().flat_map(Program::sources).collect::<Vec<_>>())?;
            for (seed, program) in batch.iter().zip(programs) {
                let setups = (0..self.subjects.len()).flat_map(|subject| [(subject, 0), (subject, 1)]);
                let Some((setup, problem)) = self.first_failure(&program, setups)? else { continue };
                println!("seed {seed}, {}, {}: {problem}", self.subjects[setup.0].0.name, MODES[setup.1].0);
                failures += 1;
                if failures <= reductions {
                    self.print_reduced(program, setup, &problem);
                }
            }
        }
        println!("{} of {} programs agree with lavapipe", seeds.len() - failures, seeds.len());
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

    fn first_failure(&mut self, program: &Program, setups: impl IntoIterator<Item = Setup>) -> Result<Option<(Setup, String)>> {
        let sources = program.sources();
        let modules = sources.iter().map(|source| source.module(self.folder)).collect::<Result<Vec<_>>>()?;
        let expected = self.expected(program, &sources, &modules)?;
        for setup @ (subject, mode) in setups {
            let (driver, rig) = &mut self.subjects[subject];
            let recipe = Recipe { flags: MODES[mode].1, ..Recipe::new(&modules) };
            let problem = match rig.pipeline(recipe).and_then(|pipeline| rig.run(&pipeline, program.work)) {
                Ok(got) => difference(&got, &expected, |got, expected| got == expected),
                Err(error) => {
                    // The device may be lost.
                    *rig = Rig::new(driver, Sizes::SMALL)?;
                    Some(error.to_string())
                }
            };
            if let Some(problem) = problem {
                return Ok(Some((setup, problem)));
            }
        }
        Ok(None)
    }

    /// Lavapipe's compiler takes most of a run's time, so its results are kept beside the modules.
    fn expected(&self, program: &Program, sources: &[Source], modules: &[Vec<u32>]) -> Result<Output> {
        let path = self.folder.join(sources.iter().map(Source::file_name).collect::<String>() + ".expected");
        if let Some(output) = fs::read(&path).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok()) {
            return Ok(output);
        }
        let output = self.reference.run(&self.reference.pipeline(Recipe::new(modules))?, program.work)?;
        fs::write(path, postcard::to_stdvec(&output)?)?;
        Ok(output)
    }
}
