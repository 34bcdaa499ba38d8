//! Calls the installed Khronos tools, which turn text into SPIR-V.

use super::{InputOptions, Language, binary};
use crate::text;
use anyhow::{Context, Result, bail, ensure};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// What the tools call the decoded copy of the user's file, in their messages and in line information.
pub const SOURCE_COPY: &str = "neep-input";

/// Runs a tool on a copy of the text, in a folder of its own, so that no name of the user's is read as an option.
fn run(mut tool: Command, package: &str, path: &Path, source: &str) -> Result<Vec<u32>> {
    let program = tool.get_program().display().to_string();
    let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
    fs::write(folder.path().join(SOURCE_COPY), source)?;
    let output = match tool.current_dir(&folder).args(["-o", "out.spv", SOURCE_COPY]).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("this needs {program}, which is not on PATH; on Debian or Ubuntu, run `apt install {package}`")
        }
        output => output.with_context(|| format!("cannot run {program}"))?,
    };
    let messages = [output.stdout, output.stderr].concat();
    let messages = String::from_utf8_lossy(&messages);
    let lines: Vec<&str> = messages.lines().filter(|line| !["", SOURCE_COPY].contains(&line.trim())).collect();
    let messages = lines.join("\n").replace(SOURCE_COPY, &text::name(path));
    // glslang only warns of this, and writes a shader that does nothing.
    let succeeded = output.status.success() && !messages.contains("Entry point not found");
    ensure!(succeeded, "{program} failed:\n{messages}");
    binary(&fs::read(folder.path().join("out.spv"))?)?.with_context(|| format!("{program} wrote no SPIR-V"))
}

pub fn assemble(path: &Path, source: &str) -> Result<Vec<u32>> {
    run(Command::new("spirv-as"), "spirv-tools", path, source)
}

pub fn compile(
    path: &Path,
    source: &str,
    language: Language,
    stage: &str,
    entry: &str,
    options: &InputOptions,
) -> Result<Vec<u32>> {
    let mut tool = Command::new("glslangValidator");
    tool.args(["--target-env", "vulkan1.3", "--quiet", "-g", "--auto-map-bindings", "-S", stage, "-e", entry]);
    match language {
        Language::Hlsl => tool.args(["-D", "--hlsl-iomap", "--auto-map-locations"]),
        _ => tool.args(["--source-entrypoint", "main"]),
    };
    for define in &options.defines {
        ensure!(!define.is_empty(), "a define needs a name");
        tool.arg(format!("-D{define}"));
    }
    let here = env::current_dir().context("cannot find the current folder")?;
    // glslang searches the last folder first.
    for folder in options.includes.iter().rev().map(AsRef::as_ref).chain(path.parent()) {
        let mut argument = OsString::from("-I");
        argument.push(here.join(folder));
        tool.arg(argument);
    }
    run(tool, "glslang-tools", path, source)
}
