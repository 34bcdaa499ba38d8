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
        let got = rigs[0].run(&pipelines[0], case.work)?;
        let expected = rigs[1].run(&pipelines[1], case.work)?;
        if let Some(problem) = difference(&got, &expected, TOLERANCE) {
            bail!("{}: {problem}", case.name);
        }
        let mut best = [f64::INFINITY; 2];
        for _ in 0..rounds {
            for driver in 0..2 {
                let start = Instant::now();
                rigs[driver].execute(&pipelines[driver], case.work)?;
                let milliseconds = start.elapsed().as_secs_f64() * 1e3;
                best[driver] = best[driver].min(milliseconds);
            }
        }
        let [ours, theirs] = best;
        let ratio = ours / theirs;
        println!("{:<20}{ours:>9.1} ms{theirs:>9.1} ms{ratio:>8.2}", case.name);
        ratios.push(ratio);
    }
    println!("{:<44}{:>8.2}", "geometric mean", geometric_mean(&ratios));
    Ok(())
}
