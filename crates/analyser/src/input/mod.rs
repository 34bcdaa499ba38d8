//! Turns the files that users have into SPIR-V modules.

pub mod constants;
mod copies;
pub mod folder;
mod khronos;
mod names;
pub mod recipe;

pub use names::{STAGES, is_json};

use crate::text;
use anyhow::{Context, Result, ensure};
use copies::{Copies, included_names};
use names::Language;
use neep_compiler::SourceMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MAGIC: u32 = 0x0723_0203;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Input")]
pub struct InputOptions {
    /// Define a macro in GLSL and HLSL
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Look for included files here
    #[arg(short = 'I', long = "include", value_name = "FOLDER")]
    includes: Vec<PathBuf>,
    /// The entry point, for every file or for one stage, such as frag=PSMain
    #[arg(short, long = "entry", value_name = "[STAGE=]NAME", value_parser = Entry::parse)]
    entries: Vec<Entry>,
    /// The stage of a source file whose name does not give it
    #[arg(short = 'S', long, value_parser = STAGES)]
    stage: Option<String>,
    /// The language of text files, if their names do not give it
    #[arg(short = 'x', long)]
    language: Option<Language>,
}

#[derive(Clone)]
struct Entry {
    stage: Option<String>,
    name: String,
}

/// A SPIR-V module, and the file that it was made from.
pub struct Module {
    pub file: String,
    pub words: Vec<u32>,
    /// The one entry point of a module that was compiled from source.
    only_entry: Option<String>,
    copies: Option<Copies>,
}

impl Entry {
    fn parse(text: &str) -> Result<Self> {
        let Some((stage, name)) = text.split_once('=') else { return Ok(Self { stage: None, name: text.into() }) };
        ensure!(STAGES.contains(&stage), "the stage must be one of {}", STAGES.join(", "));
        Ok(Self { stage: Some(stage.into()), name: name.into() })
    }
}

/// Why a file that is not SPIR-V cannot be read as text.
fn why_no_language(path: &Path) -> String {
    match names::foreign_language(path) {
        Some(language) => format!("Neep does not read {language}; compile it to SPIR-V first"),
        None if is_json(path) => {
            "this is neither a shader nor a captured pipeline (NAME.pipeline.json); `neep diff` reads reports".into()
        }
        None => "this is not SPIR-V, and its name gives no language; for text, give --language".into(),
    }
}

/// The words of a module in either byte order, or `None` if the bytes are not SPIR-V.
pub fn binary(bytes: &[u8]) -> Result<Option<Vec<u32>>> {
    let (words, rest) = bytes.as_chunks();
    let orders: [fn([u8; 4]) -> u32; 2] = [u32::from_le_bytes, u32::from_be_bytes];
    let Some(order) = orders.into_iter().find(|order| words.first().is_some_and(|&first| order(first) == MAGIC)) else {
        return Ok(None);
    };
    ensure!(rest.is_empty(), "{} bytes are not whole 32-bit words; the file may be cut short", bytes.len());
    Ok(Some(words.iter().copied().map(order).collect()))
}

impl Module {
    pub fn new(file: String, words: Vec<u32>) -> Self {
        Self { file, words, only_entry: None, copies: None }
    }

    /// Makes line information name the user's own files.
    pub fn restore_sources(&self, source: &mut SourceMap) {
        if let Some(copies) = &self.copies {
            copies.restore(&mut source.files);
        }
    }
}

impl InputOptions {
    /// The stages that a source file is compiled for.
    fn stages_of(&self, path: &Path) -> Vec<&str> {
        match names::stage(path).or(self.stage.as_deref()) {
            Some(stage) => vec![stage],
            None => self.entries.iter().filter_map(|entry| entry.stage.as_deref()).collect(),
        }
    }

    fn entry_for(&self, stage: &str) -> Option<&str> {
        let with = |stage: Option<&str>| self.entries.iter().rfind(|entry| entry.stage.as_deref() == stage);
        with(Some(stage)).or(with(None)).map(|entry| entry.name.as_str())
    }

    /// Whether an entry point of a module is one that the user wants.
    pub fn selects(&self, module: &Module, stage: &str, name: &str) -> bool {
        let named = |entry: &Entry| entry.name == name && entry.stage.as_deref().is_none_or(|wanted| wanted == stage);
        match &module.only_entry {
            Some(only) => only == name,
            None => self.entries.iter().any(named) || self.entry_for(stage).is_none(),
        }
    }

    /// A file's modules: one, or one for each stage that a source file holds.
    pub fn load(&self, path: &Path) -> Result<Vec<Arc<Module>>> {
        let mut bytes = Vec::new();
        text::open(path)?.read_to_end(&mut bytes).with_context(|| text::name(path))?;
        Ok(self.translate(path, &bytes).with_context(|| text::name(path))?.into_iter().map(Arc::new).collect())
    }

    fn translate(&self, path: &Path, bytes: &[u8]) -> Result<Vec<Module>> {
        ensure!(!bytes.is_empty(), "the file is empty");
        if let Some(words) = binary(bytes)? {
            return Ok(vec![Module::new(text::name(path), words)]);
        }
        ensure!(!names::is_binary(path), "this is not SPIR-V: it does not start with the magic number");
        let language = self.language.or(names::language(path)).with_context(|| why_no_language(path))?;
        let text = khronos::Text { path, source: &text::decode_all(bytes)?, language, options: self };
        if language == Language::Spvasm {
            return Ok(vec![text.assemble()?]);
        }
        let stages = self.stages_of(path);
        ensure!(!stages.is_empty(), "its name gives no stage, such as .frag; give --stage, or --entry STAGE=NAME");
        stages.into_iter().map(|stage| text.compile(stage, self.entry_for(stage).unwrap_or("main"))).collect()
    }
}
