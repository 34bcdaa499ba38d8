//! Creates a folder's pipelines on Neep and on Turnip, and compares their time, their memory and their code.
//!
//! Each driver has a process of its own, since Turnip needs its own C library and either driver may crash. They take
//! turns for each pipeline, so that a change in the machine's speed falls on both.

mod folder;
mod summary;
mod worker;

pub use worker::serve;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;

use summary::Row;
use worker::Worker;

#[derive(Args)]
pub struct Measure {
    /// A command that runs its arguments on Turnip, for the GPU in FD_GPU_ID
    runner: PathBuf,
    /// Its .spv files are read, at any depth. Graphics stages whose names agree up to the first dot are one pipeline
    shaders: PathBuf,
    /// How often each driver creates each pipeline. The least time counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Also write each pipeline's times and statistics here, as JSON
    #[arg(long, value_name = "FILE")]
    rows: Option<PathBuf>,
}

impl Measure {
    /// `library` is Neep's driver.
    pub fn run(&self, library: &Path, gpu: &str) -> Result<()> {
        let pipelines = folder::pipelines(&self.shaders)?;
        ensure!(!pipelines.is_empty(), "{}: the folder has no pipeline to measure", self.shaders.display());

        let this_program = std::env::current_exe()?;
        let mut on_neep = Command::new(&this_program);
        on_neep.args(["create", "--neep", "--gpus", gpu, "--driver"]).arg(library);
        let mut on_turnip = Command::new(&self.runner);
        on_turnip.env("FD_GPU_ID", gpu.trim_start_matches('a')).arg(&this_program).arg("create");
        let mut neep = Worker::start(on_neep).context("Neep does not start")?;
        let mut turnip = Worker::start(on_turnip).context("Turnip does not start")?;

        let mut rows = Vec::new();
        let mut neep_failures = 0;
        'pipelines: for (name, sketch) in pipelines {
            let mut rounds = Vec::new();
            for _ in 0..self.rounds {
                match (neep.create(&sketch)?, turnip.create(&sketch)?) {
                    (Ok(neep), Ok(turnip)) => rounds.push(Row { name: name.clone(), neep, turnip }),
                    (Err(cause), Ok(_)) => {
                        eprintln!("{name}: Neep failed: {cause}");
                        neep_failures += 1;
                        continue 'pipelines;
                    }
                    (_, Err(cause)) => {
                        eprintln!("{name}: left out, because Turnip failed: {cause}");
                        continue 'pipelines;
                    }
                }
            }
            rows.extend(rounds.into_iter().reduce(Row::with_least_times));
        }

        if let Some(path) = &self.rows {
            fs::write(path, serde_json::to_vec_pretty(&rows)?).with_context(|| path.display().to_string())?;
        }
        ensure!(!rows.is_empty(), "no pipeline was created on both drivers");
        print!("{}", summary::text(&rows, gpu)?);
        ensure!(neep_failures == 0, "Neep failed on {neep_failures} of the pipelines that Turnip created");
        Ok(())
    }
}
