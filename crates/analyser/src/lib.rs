//! The work of the `neep` command. It is no API, and may change in any release.

#![forbid(unsafe_code)]
// What only serves runs on the model has no use elsewhere.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_variables))]

mod analysis;
mod compile;
mod diff;
mod gpus;
mod html;
mod input;
mod job;
mod layout;
mod listing;
mod manifest;
#[cfg(target_os = "linux")]
mod model;
mod output;
mod print;
mod report;
mod settings;
mod state;
mod sweep;
mod text;
mod trial;
mod variants;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use neep_hw::Gpu;
use neep_hw::gpu::GPUS;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

/// Compiles shaders for Adreno GPUs, explains what they cost, and runs Vulkan programs on a model of the GPU
#[derive(Parser)]
#[command(name = "neep", version)]
enum Command {
    /// Compile a pipeline, a folder or a manifest, and report what each shader costs
    Compile(compile::Compile),
    /// Compare two shaders, folders, manifests or saved reports
    Diff(diff::Diff),
    /// Compile a shader with ranges of defines or constants, and rank the results
    Sweep(sweep::Sweep),
    /// List the GPUs, with their chips and devices, and the rates that cycles are estimated from
    Gpus,
    #[cfg(target_os = "linux")]
    #[command(flatten)]
    Model(model::Command),
    /// Assemble ir3
    Asm(listing::Assemble),
    /// Disassemble ir3
    Disasm(listing::Disassemble),
    /// Check a listing against the hardware's operand and hazard rules
    Check(listing::Check),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// The copy of the driver that a release build of the command carries.
#[derive(Clone, Copy)]
pub struct EmbeddedDriver {
    /// The bytes of the shared library.
    pub library: &'static [u8],
    /// The bytes of the shim, which Cargo links in the same place.
    pub shim: &'static [u8],
    /// The hash of the sources that the command was built from. A library from the same sources holds it too.
    pub build_id: [u8; 16],
}

#[derive(clap::Args, Default)]
struct GpuChoice {
    /// The GPU [default: a660]
    #[arg(long, env = "NEEP_GPU", ignore_case = true, value_parser = gpus::parser())]
    gpu: Option<&'static Gpu>,
}

impl GpuChoice {
    fn get(&self) -> &'static Gpu {
        self.gpu.unwrap_or(GPUS[0])
    }
}

fn run(command: Command, embedded: Option<EmbeddedDriver>) -> Result<ExitCode> {
    match command {
        Command::Compile(compile) => return compile.run(),
        Command::Diff(diff) => return diff.run(),
        Command::Sweep(sweep) => return sweep.run(),
        Command::Gpus => write!(io::stdout(), "{}", gpus::list())?,
        #[cfg(target_os = "linux")]
        Command::Model(command) => return command.run(embedded),
        Command::Asm(assemble) => assemble.run()?,
        Command::Disasm(disassemble) => disassemble.run()?,
        Command::Check(check) => check.run()?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "neep", &mut script);
            io::stdout().write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Does what the process's arguments ask for.
pub fn main(embedded: Option<EmbeddedDriver>) -> ExitCode {
    env_logger::init_from_env(env_logger::Env::new().filter_or("NEEP_LOG", "warn"));
    run(Command::parse(), embedded).unwrap_or_else(|error| {
        // A reader such as `head` has all that it wants.
        if error.downcast_ref::<io::Error>().is_none_or(|cause| cause.kind() != ErrorKind::BrokenPipe) {
            eprintln!("neep: {}", text::printable_lines(&format!("{error:#}")));
        }
        ExitCode::FAILURE
    })
}
