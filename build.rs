//! Derives the entry-point table and the build id from the sources.
//!
//! A Vulkan command is a safe function `pub fn vkName(...)` anywhere under `src`. For each one this script writes a
//! C function that catches panics and turns errors into result codes, and a check of its signature against `ash`'s.
//! Two kinds of parameter differ from C: a slice takes its length from the last `*count` or `*size` parameter before
//! it, and an `Enumeration` stands for a count pointer and an array pointer.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};
use xxhash_rust::xxh3::Xxh3;

struct Command {
    name: String,
    module: String,
    /// Names and types.
    parameters: Vec<(String, String)>,
    reply: String,
}

fn main() {
    // Pools of threads outlive an instance, so their code must stay when the loader closes the library.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let mut commands: Vec<Command> = sources(Path::new("src")).iter().flat_map(|path| commands_in(path)).collect();
    commands.sort_by(|a, b| a.name.cmp(&b.name));
    fs::write(out.join("commands.rs"), entry_points(&commands)).expect("OUT_DIR is writable");
    fs::write(out.join("build_id"), build_id()).expect("OUT_DIR is writable");
    // Where cargo links the library, for the command to embed it.
    let library = out.join("../../../deps/libvulkan_neep.so").display().to_string();
    println!("cargo::rustc-env=NEEP_QUOTED_LIBRARY=\"{}\"", library.replace('\\', "\\\\").replace('"', "\\\""));
}

/// A hash of all that decides what code a pipeline gets.
fn build_id() -> [u8; 16] {
    let mut hash = Xxh3::new();
    for folder in ["src", "crates/compiler/src", "crates/hw/src", "crates/isa/src"] {
        for path in sources(Path::new(folder)) {
            println!("cargo::rerun-if-changed={}", path.display());
            hash.update(&fs::read(path).expect("sources are readable"));
        }
    }
    hash.digest128().to_le_bytes()
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).expect("sources are readable").flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    let files = paths.into_iter().flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

fn commands_in(path: &Path) -> Vec<Command> {
    let stem = path.with_extension("");
    let parts = stem.iter().skip(1).map(|part| part.to_string_lossy()).filter(|part| part != "mod");
    let module = parts.collect::<Vec<_>>().join("::");
    let text = fs::read_to_string(path).expect("sources are text");
    let parse = |rest: &str| {
        let signature = &rest[..rest.find('{')?];
        let (name, rest) = signature.split_once('(')?;
        let (parameters, reply) = rest.rsplit_once(')')?;
        let parameters = parameters.split(',').filter_map(|parameter| parameter.split_once(": "));
        Some(Command {
            name: format!("vk{name}"),
            module: module.clone(),
            parameters: parameters.map(|(name, kind)| (name.trim().into(), kind.trim().into())).collect(),
            reply: reply.trim().strip_prefix("-> ").unwrap_or("()").into(),
        })
    };
    text.split("\npub fn vk").skip(1).map(|rest| parse(rest).expect("a command has a plain signature")).collect()
}

fn entry_points(commands: &[Command]) -> String {
    let mut text: String = commands.iter().map(entry_point).collect();
    writeln!(text, "static COMMANDS: [(&str, Address); {}] = [", commands.len()).unwrap();
    for Command { name, .. } in commands {
        writeln!(text, "    (\"{name}\", Address({name} as *const ())),").unwrap();
    }
    text + "];\n"
}

fn entry_point(Command { name, module, parameters, reply }: &Command) -> String {
    let (mut declared, mut passed, mut checked) = (Vec::new(), Vec::new(), Vec::new());
    let mut length = String::new();
    for (index, (parameter, kind)) in parameters.iter().enumerate() {
        let argument = format!("a{index}");
        let inner = |prefix: &str| kind.strip_prefix(prefix).map(|rest| &rest[..rest.len() - 1]);
        if let Some(element) = inner("&[") {
            declared.push(format!("{argument}: *const {element}"));
            passed.push(format!("slice({argument}, {length} as usize)"));
            checked.push(format!("c_array::<{element}>().cast_const()"));
        } else if let Some(element) = inner("&mut [") {
            declared.push(format!("{argument}: *mut {element}"));
            passed.push(format!("slice_mut({argument}, {length} as usize)"));
            checked.push(format!("c_array::<{element}>()"));
        } else if let Some(element) = inner("Enumeration<") {
            declared.push(format!("count: &mut u32, {argument}: *mut {element}"));
            passed.push(format!("Enumeration::new(count, {argument})"));
            checked.push(format!("c_array::<u32>(), c_array::<App<{element}>>()"));
        } else {
            declared.push(format!("{argument}: {kind}"));
            passed.push(argument.clone());
            checked.push(format!("c_value::<{kind}>()"));
            if parameter.ends_with("count") || parameter.ends_with("size") {
                length = argument;
            }
        }
        // Bytes are `void *` in C.
        if kind.ends_with("[u8]") || kind.ends_with("<u8>") {
            checked.last_mut().expect("just pushed").push_str(".cast()");
        }
    }
    let witness = if parameters[0].1.starts_with("&Obj<") { "a0" } else { "&()" };
    let [declared, passed, checked] = [declared, passed, checked].map(|list| list.join(", "));
    format!(
        "unsafe extern \"system\" fn {name}({declared}) -> <{reply} as Reply>::C {{
    // SAFETY: valid usage makes each array as long as its count.
    guard(\"{name}\", {witness}, || unsafe {{ crate::{module}::{name}({passed}) }})
}}
// SAFETY: never called; it only has to compile.
const _: fn(vk::PFN_{name}) -> <{reply} as Reply>::C = |function| unsafe {{ function({checked}) }};
"
    )
}
