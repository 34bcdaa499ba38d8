//! Calls the installed Khronos tools, which turn text into SPIR-V.

use super::copies::{Copies, copy_name};
use super::{InputOptions, Language, Module, binary};
use crate::text;
use anyhow::{Context, Result, bail, ensure};
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

/// HLSL numbers its b, t, s and u registers separately, and Vulkan has one series of bindings.
const HLSL_BINDINGS: [&str; 8] = [
    "--hlsl-iomap",
    "--auto-map-bindings",
    "--shift-texture-binding",
    "1000",
    "--shift-sampler-binding",
    "2000",
    "--shift-uav-binding",
    "3000",
];

pub struct Text<'a> {
    pub path: &'a Path,
    pub source: &'a str,
    pub language: Language,
    pub options: &'a InputOptions,
}

/// The SPIR-V version in a disassembler's header. The assembler ignores it, though the rules differ between versions.
fn stated_version(listing: &str) -> Option<&str> {
    let lines = listing.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut header = lines.map_while(|line| line.strip_prefix(';'));
    let version = header.find_map(|comment| comment.trim().strip_prefix("Version:"))?.trim();
    matches!(version.as_bytes(), [b'1', b'.', b'0'..=b'6']).then_some(version)
}

impl Text<'_> {
    pub fn assemble(&self) -> Result<Module> {
        let mut tool = Command::new("spirv-as");
        if let Some(version) = stated_version(self.source) {
            tool.args(["--target-env", &format!("spv{version}")]);
        }
        self.run(tool, "spirv-tools")
    }

    pub fn compile(&self, stage: &str, entry: &str) -> Result<Module> {
        let mut tool = Command::new("glslangValidator");
        tool.args(["--target-env", "vulkan1.3", "--quiet", "-g", "-S", stage, "-e", entry]);
        if self.language == Language::Hlsl {
            tool.args(["-D", "--auto-map-locations"]).args(HLSL_BINDINGS);
        }
        for define in &self.options.defines {
            ensure!(!define.is_empty(), "a define needs a name");
            tool.arg(format!("-D{define}"));
        }
        Ok(Module { only_entry: Some(entry.into()), ..self.run(tool, "glslang-tools")? })
    }

    fn run(&self, mut tool: Command, package: &str) -> Result<Module> {
        let program = tool.get_program().display().to_string();
        let input = copy_name(0);
        let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
        let is_glsl = self.language == Language::Glsl;
        let copies = Copies::write(folder.path(), self.path, self.source, &self.options.includes, is_glsl)?;
        let output = match tool.current_dir(&folder).args(["-o", "out.spv", &input]).output() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!("this needs {program}, which is not on PATH; on Debian or Ubuntu, run `apt install {package}`")
            }
            output => output.with_context(|| format!("cannot run {program}"))?,
        };
        let messages = [output.stdout, output.stderr].concat();
        let messages = String::from_utf8_lossy(&messages);
        let lines: Vec<&str> =
            messages.lines().map(str::trim_end).filter(|line| !["", &input].contains(line)).collect();
        // For HLSL, glslang only warns of this, and writes a shader that does nothing.
        let lacks_entry = messages.contains("Entry point not found");
        if lacks_entry || !output.status.success() {
            // At a stray character, glslang stops reading HLSL without a word.
            let stray = copies.stray_character().filter(|_| self.language != Language::Spvasm);
            if lacks_entry {
                bail!(stray.unwrap_or("it has no such entry point; name one with --entry".into()));
            }
            let hint = stray.map(|stray| format!("\n{stray}")).unwrap_or_default();
            bail!("{program} failed:\n{}{hint}", copies.restore_names(&lines.join("\n")));
        }
        let words = binary(&fs::read(folder.path().join("out.spv"))?)?;
        let words = words.with_context(|| format!("{program} wrote no SPIR-V"))?;
        Ok(Module { copies: Some(copies), ..Module::new(text::name(self.path), words) })
    }
}
