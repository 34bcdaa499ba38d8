//! Reads the pipelines that `neep run --profile` captured.

use crate::text;
use anyhow::{Context, Result, ensure};
use neep_capture::{Recipe, RecipeStage};
use serde_json::Value;
use std::path::{Path, PathBuf};

pub fn is_recipe(path: &Path) -> bool {
    path.to_string_lossy().to_lowercase().ends_with(Recipe::SUFFIX)
}

pub fn read(path: &Path) -> Result<Recipe> {
    let parse = |text: &str| {
        let value: Value = serde_json::from_str(text).context("this is not JSON")?;
        let found = &value["version"];
        let known = Recipe::VERSION;
        ensure!(*found == known, "the capture has version {found}; this neep reads {known}");
        let recipe: Recipe = serde_json::from_value(value).context("the capture is damaged")?;
        ensure!(!recipe.stages.is_empty(), "the capture has no stages");
        Ok(recipe)
    };
    parse(&text::read(path)?).with_context(|| text::name(path))
}

pub fn module_path(recipe: &Path, stage: &RecipeStage) -> PathBuf {
    recipe.with_file_name("").join(&stage.module)
}

/// The modules that a capture uses, if it can be read.
pub fn modules(path: &Path) -> Vec<PathBuf> {
    read(path).iter().flat_map(|recipe| &recipe.stages).map(|stage| module_path(path, stage)).collect()
}
