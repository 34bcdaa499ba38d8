//! The written pipelines in `shaders/`: one file each, with comments that say how to run it.
//!
//! `// groups: X [Y Z]` dispatches and `// vertices: N` draws. `// stage: NAME` starts a graphics stage, and
//! `// gpus: NAME...` names the only GPUs on which both drivers have what the case needs. `LAVAPIPE` is defined for
//! that driver, so that a case can spell out for it what its older releases get wrong.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::glsl::{self, GlslShader, Module, STAGES};
use crate::vulkan::Work;

const HELPERS: &str = include_str!("../shaders/cases.glsl");

pub struct Case {
    pub name: String,
    pub work: Work,
    gpus: Option<String>,
    sources: Vec<GlslShader>,
}

impl Case {
    /// The cases in one folder of `shaders/` whose names contain `filter`.
    pub fn all(set: &str, filter: &str, folder: &Path) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("shaders").join(set))? {
            let path = entry?.path();
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            if name.contains(filter) {
                cases.push(Case::parse(&name, &fs::read_to_string(&path)?).context(name.to_string())?);
            }
        }
        ensure!(!cases.is_empty(), "no case has `{filter}` in its name");
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        glsl::compile(folder, cases.iter().flat_map(|case| &case.sources))?;
        Ok(cases)
    }

    fn parse(name: &str, text: &str) -> Result<Case> {
        let setting =
            |key: &str| text.lines().find_map(|line| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(": "));
        let source =
            |stage, text: &str| GlslShader { stage, text: format!("{HELPERS}#line 1\n{text}"), optimized: false };
        let graphics = |part: &str| {
            let (stage, _) = STAGES.iter().find(|(stage, _)| part.starts_with(stage)).context("an unknown stage")?;
            Ok(source(stage, &part[stage.len()..]))
        };
        let (work, sources) = match (setting("groups"), setting("vertices")) {
            (Some(numbers), None) => {
                let mut groups = [1; 3];
                for (count, number) in groups.iter_mut().zip(numbers.split(' ')) {
                    *count = number.parse()?;
                }
                (Work::Dispatch(groups), vec![source("comp", text)])
            }
            (None, Some(count)) => {
                let work = Work::Draw(count.parse()?);
                let stages = text.split("// stage: ").skip(1);
                (work, stages.map(graphics).collect::<Result<_>>()?)
            }
            _ => bail!("a case has either groups or vertices"),
        };
        Ok(Case { name: name.into(), work, gpus: setting("gpus").map(String::from), sources })
    }

    pub fn suits(&self, gpu: &str) -> bool {
        self.gpus.as_ref().is_none_or(|gpus| gpus.split(' ').any(|name| name == gpu))
    }

    pub fn modules(&self, folder: &Path) -> Result<Vec<Module>> {
        self.sources.iter().map(|source| source.module(folder)).collect()
    }

    pub fn modules_for_lavapipe(&self, folder: &Path) -> Result<Vec<Module>> {
        let module = |source: &GlslShader| {
            // Most cases do not ask, and share their modules with the other driver.
            if !source.text.contains("LAVAPIPE") {
                return source.module(folder);
            }
            let text = format!("#define LAVAPIPE\n{}", source.text);
            GlslShader { text, ..*source }.module(folder)
        };
        self.sources.iter().map(module).collect()
    }
}
