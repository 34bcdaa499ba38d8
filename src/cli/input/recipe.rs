//! Reads the pipelines that `neep run --profile` captured.

use super::{InputOptions, Module};
use crate::job::{Job, Part};
use crate::text;
use anyhow::{Context, Result, ensure};
use neep_compiler::Layout;
use neep_hw::Gpu;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use vulkan_neep::tooling::{Recipe, RecipeStage};

pub fn is_recipe(path: &Path) -> bool {
    path.to_string_lossy().to_lowercase().ends_with(Recipe::SUFFIX)
}

fn read(path: &Path) -> Result<Recipe> {
    let parse = |text: &str| {
        let value: Value = serde_json::from_str(text).context("this is not JSON")?;
        let (found, known) = (&value["version"], Recipe::VERSION);
        ensure!(*found == known, "the capture has version {found}; this neep reads {known}");
        let recipe: Recipe = serde_json::from_value(value).context("the capture is damaged")?;
        ensure!(!recipe.stages.is_empty(), "the capture has no stages");
        Ok(recipe)
    };
    parse(&text::read(path)?).with_context(|| text::name(path))
}

fn module_path(recipe: &Path, stage: &RecipeStage) -> PathBuf {
    recipe.with_file_name("").join(&stage.module)
}

/// The modules that a capture uses, if it can be read.
pub fn modules(path: &Path) -> Vec<PathBuf> {
    read(path).iter().flat_map(|recipe| &recipe.stages).map(|stage| module_path(path, stage)).collect()
}

/// The pipeline as the application created it, for another GPU if one is given.
pub fn job(path: &Path, name: String, gpu: Option<&'static Gpu>) -> Result<Job> {
    let recipe = read(path)?;
    let part = |stage: RecipeStage| {
        let module: Arc<Module> = InputOptions::default().load(&module_path(path, &stage))?.swap_remove(0);
        Ok(Part {
            module,
            stage: stage.stage,
            ray_stage: stage.ray_stage,
            entry_point: stage.entry_point,
            specialization: stage.specialization,
        })
    };
    let unknown = || format!("{}: there is no GPU called {}", path.display(), recipe.gpu);
    Ok(Job {
        name,
        gpu: gpu.or(Gpu::named(&recipe.gpu)).with_context(unknown)?,
        parts: recipe.stages.into_iter().map(part).collect::<Result<_>>().with_context(|| text::name(path))?,
        state: recipe.state,
        layout: Some(Layout::new(recipe.bindings)),
    })
}
