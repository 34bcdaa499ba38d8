//! `neep run`: a program with Neep as its only Vulkan driver.

use crate::{GpuChoice, driver};
use anyhow::{Context, Result};
use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    gpu: GpuChoice,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    program: Vec<OsString>,
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        let manifest = driver::manifest()?;
        let drivers =
            env::join_paths([&manifest]).with_context(|| format!("the loader cannot use {}", manifest.display()))?;
        let mut command = Command::new(&self.program[0]);
        command.args(&self.program[1..]).env("NEEP_GPU", self.gpu.get().name);
        // Loaders before 1.3.207 know only the second name.
        command.env("VK_DRIVER_FILES", &drivers).env("VK_ICD_FILENAMES", &drivers);
        Err(command.exec()).with_context(|| format!("cannot run {}", self.program[0].display()))
    }
}
