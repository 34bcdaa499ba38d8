//! GLSL to SPIR-V, through `glslc` and `spirv-opt`. Modules are kept in a folder under the hash of their source.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ash::vk::ShaderStageFlags as Stage;

const BINDINGS: &str = include_str!("../shaders/bindings.glsl");
const TARGET: &str = "--target-env=vulkan1.2";

pub const STAGES: [(&str, Stage); 6] = [
    ("vert", Stage::VERTEX),
    ("tesc", Stage::TESSELLATION_CONTROL),
    ("tese", Stage::TESSELLATION_EVALUATION),
    ("geom", Stage::GEOMETRY),
    ("frag", Stage::FRAGMENT),
    ("comp", Stage::COMPUTE),
];

/// A shader without the declarations that all have in common.
#[derive(Clone)]
pub struct GlslShader {
    /// As a file's extension: `comp`, `vert` and so on.
    pub stage: &'static str,
    pub text: String,
    /// It passes through SPIRV-Tools' optimiser, which turns variables into phis.
    pub optimized: bool,
}

impl GlslShader {
    fn as_written(&self) -> GlslShader {
        GlslShader { optimized: false, ..self.clone() }
    }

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

    pub fn module(&self, folder: &Path) -> Result<Module> {
        compile(folder, [self])?;
        Module::read(&self.module_path(folder))
    }
}

pub struct Module {
    pub stage: Stage,
    pub words: Vec<u32>,
    pub path: PathBuf,
}

impl Module {
    /// The file's name tells the stage, as in `name.frag.spv`.
    pub fn read(path: &Path) -> Result<Module> {
        let name = path.display().to_string();
        let stage = STAGES.iter().find(|(extension, _)| name.ends_with(&format!(".{extension}.spv")));
        let words = File::open(path).and_then(|mut file| ash::util::read_spv(&mut file)).context(name.clone())?;
        let &(_, stage) = stage.with_context(|| format!("{name} names no stage"))?;
        Ok(Module { stage, words, path: path.into() })
    }
}

/// Compiles those that the folder lacks. Starting the compiler costs more than a shader does, so give it many.
pub fn compile<'a>(folder: &Path, sources: impl IntoIterator<Item = &'a GlslShader>) -> Result<()> {
    let sources: Vec<&GlslShader> = sources.into_iter().collect();
    let mut missing = BTreeSet::new();
    for source in sources.iter().map(|source| source.as_written()) {
        if !source.module_path(folder).exists() {
            fs::write(folder.join(source.file_name()), source.whole_text())?;
            missing.insert(source.file_name());
        }
    }
    if !missing.is_empty() {
        let outcome = run(Command::new("glslc").current_dir(folder).args(["-c", TARGET]).args(&missing));
        for file in &missing {
            fs::remove_file(folder.join(file))?;
        }
        outcome?;
    }
    // What is still missing is to be optimised.
    for source in sources.iter().filter(|source| !source.module_path(folder).exists()) {
        let mut optimizer = Command::new("spirv-opt");
        optimizer.args(["-O", "--skip-validation", TARGET]).arg(source.as_written().module_path(folder));
        run(optimizer.arg("-o").arg(source.module_path(folder)))?;
    }
    Ok(())
}

fn run(tool: &mut Command) -> Result<()> {
    let name = tool.get_program().display().to_string();
    let output = tool.output().with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name}: {} {}", output.status, String::from_utf8_lossy(&output.stderr));
    Ok(())
}
