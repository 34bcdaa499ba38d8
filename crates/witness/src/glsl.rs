//! GLSL to SPIR-V, through `glslc`. Modules are kept in a folder under the hash of their source.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

const BINDINGS: &str = include_str!("../shaders/bindings.glsl");

/// A shader without the declarations that all have in common.
#[derive(Clone)]
pub struct Source {
    /// `comp`, `vert` or `frag`.
    pub stage: &'static str,
    pub text: String,
    /// It passes through SPIRV-Tools' optimiser, which turns variables into phis.
    pub optimized: bool,
}

impl Source {
    pub fn whole_text(&self) -> String {
        format!("{BINDINGS}\n{}", self.text)
    }

    pub fn file_name(&self) -> String {
        let hash = xxhash_rust::xxh3::xxh3_64_with_seed(self.whole_text().as_bytes(), self.optimized.into());
        format!("{hash:016x}.{}", self.stage)
    }

    pub fn module_path(&self, folder: &Path) -> PathBuf {
        folder.join(self.file_name() + ".spv")
    }

    pub fn module(&self, folder: &Path) -> Result<Vec<u32>> {
        compile(folder, [self])?;
        Ok(ash::util::read_spv(&mut File::open(self.module_path(folder))?)?)
    }
}

/// Compiles those that the folder lacks. Starting the compiler costs more than a shader does, so give it many.
pub fn compile<'a>(folder: &Path, sources: impl IntoIterator<Item = &'a Source>) -> Result<()> {
    let mut missing = [Vec::new(), Vec::new()];
    for source in sources.into_iter().filter(|source| !source.module_path(folder).exists()) {
        fs::write(folder.join(source.file_name()), source.whole_text())?;
        missing[usize::from(source.optimized)].push(source.file_name());
    }
    for (files, level) in missing.iter().zip(["-O0", "-O"]).filter(|(files, _)| !files.is_empty()) {
        let mut glslc = Command::new("glslc");
        let output = glslc.current_dir(folder).args(["-c", "--target-env=vulkan1.2", level]).args(files).output();
        let output = output.context("cannot run glslc")?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(())
}
