//! Runs Turnip's code on the model.
//!
//! Neep compiles the pipeline into a pipeline cache, the shaders there are replaced by Turnip's, and the pipeline is
//! made again from that cache. So Turnip's code meets Neep's own descriptors, commands and fixed function.

mod adopt;
mod chained;
mod header;
pub mod suite;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ash::vk::PipelineCreateFlags as Flags;
use neep_compiler::Shader;
use xxhash_rust::xxh3::xxh3_64;

use crate::glsl::Module;
use crate::vulkan::{Driver, Pipeline, Recipe, Rig, Sizes};

/// Each executable's name and assembly.
type Listings = Vec<(String, String)>;

/// Vulkan's header, and then the checksum and the length of the cache's one record.
const CACHE_HEADER: usize = 32;
const RECORD_HEADER: usize = 12;

/// A command that runs a Vulkan program on Turnip, for the GPU in `FD_GPU_ID`.
pub struct Turnip(pub PathBuf);

/// Prints one pipeline's listings as JSON. It runs under [`Turnip`]'s command.
pub fn print_listings(paths: &[PathBuf], picture: bool) -> Result<()> {
    let driver = Driver::from_environment("Turnip")?;
    let rig = Rig::new(&driver, if picture { Sizes::PICTURE } else { Sizes::SMALL })?;
    let modules = paths.iter().map(|path| Module::read(path)).collect::<Result<Vec<_>>>()?;
    let pipeline =
        rig.pipeline(Recipe { flags: Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR, ..Recipe::new(&modules) })?;
    println!("{}", serde_json::to_string(&rig.listings(&pipeline)?)?);
    Ok(())
}

/// The digest and the shaders in the cache of a pipeline that Neep made.
fn cached(data: &[u8]) -> Result<(u128, Vec<Shader>)> {
    Ok(postcard::from_bytes(data.get(CACHE_HEADER + RECORD_HEADER..).context("the pipeline cache is empty")?)?)
}

impl Turnip {
    fn listings(&self, gpu: &str, sizes: Sizes, modules: &[Module]) -> Result<Listings> {
        let mut command = Command::new(&self.0);
        command.env("FD_GPU_ID", gpu.trim_start_matches('a')).arg(std::env::current_exe()?).arg("listings");
        command.args((sizes == Sizes::PICTURE).then_some("--picture"));
        let output = command.args(modules.iter().map(|module| Path::new(&module.path))).output();
        let output = output.with_context(|| self.0.display().to_string())?;
        ensure!(output.status.success(), "Turnip: {} {}", output.status, String::from_utf8_lossy(&output.stderr));
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// A pipeline of Neep's `rig` that runs Turnip's code for `gpu`.
    pub fn pipeline<'a>(&self, gpu: &str, rig: &'a Rig, recipe: Recipe) -> Result<Pipeline<'a>> {
        let listings = self.listings(gpu, rig.sizes, recipe.modules)?;
        let data = rig.pipeline(recipe)?.cache_data()?;
        let (digest, mut shaders) = cached(&data)?;
        shaders.retain(|shader| !shader.binning);
        adopt::replace(&mut shaders, &listings, neep_hw::Gpu::named(gpu).context("an unknown GPU")?)?;
        let body = postcard::to_stdvec(&(digest, &shaders))?;
        let (checksum, length) = (xxh3_64(&body).to_le_bytes(), (body.len() as u32).to_le_bytes());
        let cache = &[&data[..CACHE_HEADER], &checksum, &length, &body].concat();
        let flags = recipe.flags | Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED;
        let pipeline = rig.pipeline(Recipe { cache, flags, ..recipe })?;
        ensure!(cached(&pipeline.cache_data()?)?.1 == shaders, "Neep has not taken Turnip's code from the cache");
        Ok(pipeline)
    }
}
