//! Holds Neep against its witnesses: lavapipe for results and for speed, and Turnip's code for the model's semantics.

mod campaign;
mod generator;
mod glsl;
mod random;
mod vulkan;

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, Parser, Subcommand};

use campaign::Campaign;
use generator::Program;
use vulkan::Driver;

/// Holds Neep against lavapipe and Turnip.
#[derive(Parser)]
struct Options {
    #[command(subcommand)]
    command: Command,
    /// Neep's driver library [default: the one beside this program]
    #[arg(long, global = true)]
    driver: Option<PathBuf>,
    /// Lavapipe's manifest
    #[arg(long, global = true, default_value = "/usr/share/vulkan/icd.d/lvp_icd.x86_64.json")]
    lavapipe: PathBuf,
    /// The GPUs that Neep models
    #[arg(long, global = true, value_delimiter = ',', num_args = 0.., default_value = "a660,a630")]
    gpus: Vec<String>,
    /// Where modules and lavapipe's results are kept [default: `witness` beside this program]
    #[arg(long, global = true)]
    folder: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Compares generated compute programs with lavapipe, with optimisation on and off
    Compute(Seeds),
    /// The same for vertex and fragment programs
    Graphics(Seeds),
}

#[derive(Args)]
struct Seeds {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many programs to run
    #[arg(long, default_value_t = 100)]
    count: u64,
    /// How many failing programs to reduce and print
    #[arg(long, default_value_t = 1)]
    reduce: usize,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let beside = |name: &str| std::env::current_exe().map(|program| program.with_file_name(name));
    let folder = std::path::absolute(options.folder.map_or_else(|| beside("witness"), Ok)?)?;
    let library = std::path::absolute(options.driver.map_or_else(|| beside("libvulkan_neep.so"), Ok)?)?;
    ensure!(options.gpus.is_empty() || library.exists(), "there is no {}: run `cargo build` first", library.display());
    fs::create_dir_all(&folder)?;
    let manifest = folder.join(format!("neep-{}.json", std::process::id()));
    let icd = serde_json::json!({"library_path": library, "api_version": "1.3.0"});
    fs::write(&manifest, serde_json::json!({"file_format_version": "1.0.0", "ICD": icd}).to_string())?;
    let neeps = options.gpus.iter().map(|gpu| Driver::open(gpu, &manifest)).collect::<Result<Vec<_>>>();
    fs::remove_file(manifest)?;
    let (neeps, lavapipe) = (neeps?, Driver::open("lavapipe", &options.lavapipe)?);
    let campaign = |generate, Seeds { seed, count, reduce }| {
        Campaign::new(&folder, &lavapipe, &neeps)?.run(generate, seed..seed.saturating_add(count), reduce)
    };
    match options.command {
        Command::Compute(seeds) => campaign(Program::compute, seeds),
        Command::Graphics(seeds) => campaign(Program::graphics, seeds),
    }
}
