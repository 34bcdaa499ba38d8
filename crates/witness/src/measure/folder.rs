//! Finds the pipelines that a folder's modules form.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use neep_compiler::{Source, entry_points, infer_pipeline_layout};
use neep_hw::Stage;
use walkdir::WalkDir;

use crate::vulkan::{Sketch, SketchStage};

/// Each pipeline, by name. What forms none is reported and left out.
pub fn pipelines(folder: &Path) -> Result<Vec<(String, Sketch)>> {
    let mut groups: BTreeMap<String, Vec<SketchStage>> = BTreeMap::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension() != Some("spv".as_ref()) {
            continue;
        }
        let file = path.strip_prefix(folder)?;
        match stages_in(&path) {
            Ok(stages) => {
                for stage in stages {
                    groups.entry(pipeline_name(file, &stage)).or_default().push(stage);
                }
            }
            Err(error) => eprintln!("{}: left out: {error:#}", file.display()),
        }
    }
    let mut pipelines = Vec::new();
    for (name, stages) in groups {
        match sketch(stages) {
            Ok(sketch) => pipelines.push((name, sketch)),
            Err(error) => eprintln!("{name}: left out: {error:#}"),
        }
    }
    Ok(pipelines)
}

fn stages_in(path: &Path) -> Result<Vec<SketchStage>> {
    let words = ash::util::read_spv(&mut File::open(path)?)?;
    let entries = entry_points(&words)?;
    ensure!(entries.iter().all(|entry| entry.ray_stage.is_none()), "Turnip traces no rays on these GPUs");
    let stages = entries.into_iter();
    Ok(stages.map(|entry| SketchStage { stage: entry.stage, entry_point: entry.name, words: words.clone() }).collect())
}

/// A compute shader is alone. Other stages share a name with those whose files agree up to the first dot.
fn pipeline_name(file: &Path, stage: &SketchStage) -> String {
    if stage.stage == Stage::Compute {
        return format!("{}#{}", file.display(), stage.entry_point);
    }
    let stem: PathBuf = file.with_file_name(file.file_prefix().unwrap_or_default());
    stem.display().to_string()
}

fn sketch(mut stages: Vec<SketchStage>) -> Result<Sketch> {
    stages.sort_by_key(|stage| stage.stage);
    let has = |wanted: Stage| stages.iter().any(|stage| stage.stage == wanted);
    ensure!(has(Stage::Compute) || has(Stage::Vertex), "there is no vertex shader of that name");
    ensure!(has(Stage::TessControl) == has(Stage::TessEval), "it has only one of the tessellation stages");
    ensure!(stages.windows(2).all(|pair| pair[0].stage != pair[1].stage), "it has a stage twice");
    let sources: Vec<Source> = stages.iter().map(|it| Source::new(it.stage, &it.words, &it.entry_point)).collect();
    let layout = infer_pipeline_layout(&sources).context("no layout fits it")?;
    Ok(Sketch { bindings: layout.bindings().to_vec(), stages })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stages_of_one_name_are_a_pipeline_and_a_compute_shader_is_alone() {
        let found = pipelines(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shaders")).unwrap();
        let stages = |name: &str| -> Vec<Stage> {
            let (_, sketch) = found.iter().find(|(other, _)| other == name).unwrap();
            sketch.stages.iter().map(|stage| stage.stage).collect()
        };
        assert_eq!(stages("lit"), [Stage::Vertex, Stage::Fragment]);
        assert_eq!(stages("collatz.comp.spv#main"), [Stage::Compute]);
    }
}
