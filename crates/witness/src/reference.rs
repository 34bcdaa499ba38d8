//! Lavapipe's results for generated programs.
//!
//! Its code crashes on a few of them, so it runs in a child process. Its compiler takes most of a run's time, so the
//! results are kept beside the modules.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::generator::Program;
use crate::glsl::{GlslShader, Module};
use crate::vulkan::{Driver, Output, Recipe, Rig, Sizes, Work};

pub struct Reference<'a> {
    pub folder: &'a Path,
    pub manifest: &'a Path,
    pub version: u32,
}

#[derive(Serialize, Deserialize)]
struct Job {
    modules: Vec<PathBuf>,
    work: Work,
    output: PathBuf,
}

impl Reference<'_> {
    /// Runs the programs that have not run yet. Their modules are in the folder.
    pub fn prepare<'p>(&self, programs: impl IntoIterator<Item = &'p Program>) -> Result<()> {
        let mut jobs: Vec<Job> = programs.into_iter().map(|program| self.job(program)).collect();
        loop {
            jobs.retain(|job| !job.output.exists());
            if jobs.is_empty() {
                return Ok(());
            }
            let mut child = Command::new(std::env::current_exe()?);
            child.arg("--lavapipe").arg(self.manifest).arg("reference").stdin(Stdio::piped());
            let mut child = child.spawn()?;
            if let Some(input) = child.stdin.take() {
                postcard::to_io(&jobs, input)?;
            }
            let status = child.wait()?;
            // A crash has no exit code.
            let crashed_in_a_job = status.code().is_none() && jobs[0].output.exists();
            ensure!(status.success() || crashed_in_a_job, "lavapipe does not run the programs: {status}");
        }
    }

    /// What a prepared program gave.
    pub fn output(&self, program: &Program) -> Result<Output> {
        let bytes = fs::read(self.job(program).output)?;
        ensure!(!bytes.is_empty(), "lavapipe crashes on it");
        Ok(postcard::from_bytes(&bytes)?)
    }

    fn job(&self, program: &Program) -> Job {
        let sources = program.sources();
        let names: String = sources.iter().map(GlslShader::file_name).collect();
        Job {
            modules: sources.iter().map(|source| source.module_path(self.folder)).collect(),
            work: program.work,
            output: self.folder.join(format!("{names}.{:x}.expected", self.version)),
        }
    }
}

/// The child's part: runs the jobs that come on standard input.
pub fn serve(lavapipe: &Driver) -> Result<()> {
    let mut input = Vec::new();
    std::io::copy(&mut std::io::stdin(), &mut input)?;
    let rig = Rig::new(lavapipe, Sizes::SMALL)?;
    for Job { modules, work, output } in postcard::from_bytes::<Vec<Job>>(&input)? {
        let modules = modules.iter().map(|path| Module::read(path)).collect::<Result<Vec<_>>>()?;
        // A crash leaves the file empty, and the next child goes on after it.
        fs::write(&output, [])?;
        match rig.pipeline(Recipe::new(&modules)).and_then(|pipeline| rig.run(&pipeline, work)) {
            Ok(result) => fs::write(output, postcard::to_stdvec(&result)?)?,
            Err(error) => {
                // This is no crash, so it must not be remembered as one.
                fs::remove_file(output)?;
                return Err(error);
            }
        }
    }
    Ok(())
}
