//! The model's speed beside lavapipe's.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail};

use crate::case::Case;
use crate::compare::{Tolerance, difference};
use crate::vulkan::{Driver, Recipe, Rig, Sizes};

/// Lavapipe only estimates the level of detail, which shows in a texture of noise.
const TOLERANCE: Tolerance = Tolerance::Near { steps: 24, strays: 2 };

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

/// Times each case from recording to idle. The drivers take turns, and each one's best round counts.
pub fn run(folder: &Path, drivers: [&Driver; 2], filter: &str, rounds: u32) -> Result<()> {
    let rigs = [Rig::new(drivers[0], Sizes::LARGE)?, Rig::new(drivers[1], Sizes::LARGE)?];
    let mut ratios = Vec::new();
    println!("{:<20}{:>12}{:>12}{:>8}", "", drivers[0].name, drivers[1].name, "ratio");
    for case in Case::all("bench", filter, folder)? {
        let modules = case.modules(folder)?;
        let pipelines = [rigs[0].pipeline(Recipe::new(&modules))?, rigs[1].pipeline(Recipe::new(&modules))?];
        let (got, expected) = (rigs[0].run(&pipelines[0], case.work)?, rigs[1].run(&pipelines[1], case.work)?);
        if let Some(problem) = difference(&got, &expected, TOLERANCE) {
            bail!("{}: {problem}", case.name);
        }
        let mut best = [f64::INFINITY; 2];
        for _ in 0..rounds {
            for ((rig, pipeline), best) in rigs.iter().zip(&pipelines).zip(&mut best) {
                let start = Instant::now();
                rig.execute(pipeline, case.work)?;
                *best = best.min(start.elapsed().as_secs_f64() * 1e3);
            }
        }
        println!("{:<20}{:>9.1} ms{:>9.1} ms{:>8.2}", case.name, best[0], best[1], best[0] / best[1]);
        ratios.push(best[0] / best[1]);
    }
    println!("{:<44}{:>8.2}", "geometric mean", geometric_mean(&ratios));
    Ok(())
}
