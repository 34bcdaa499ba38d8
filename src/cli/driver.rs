//! Finds the driver that belongs to this command, and gives the Vulkan loader a manifest for it.

use crate::output;
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::{env, fs};
use xxhash_rust::xxh3::xxh3_64;

const LIBRARY: &str = "libvulkan_neep.so";
const MANIFEST: &str = "neep_icd.json";

/// The path of the driver's manifest, which is written unless a package brought it.
pub fn manifest() -> Result<PathBuf> {
    let command = env::current_exe().context("cannot find the neep command's own path")?;
    let folder = command.parent().unwrap_or(&command);
    // Cargo always refreshes the library in `deps`, but the one beside the command only in a full build.
    if folder.join("deps").join(LIBRARY).exists() {
        return write_manifest(folder, &Path::new("deps").join(LIBRARY));
    }
    let packaged = folder.with_file_name("lib").join("neep").join(MANIFEST);
    if packaged.exists() {
        return Ok(packaged);
    }
    let library = embedded::library();
    ensure!(!library.is_empty(), "a debug build of neep has a driver only inside its target folder");
    let folder = cache()?.join(format!("neep/{:016x}", xxh3_64(library)));
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    replace(&folder.join(LIBRARY), library)?;
    write_manifest(&folder, &Path::new(".").join(LIBRARY))
}

fn cache() -> Result<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    chosen.or_else(|| Some(env::home_dir()?.join(".cache"))).context("set XDG_CACHE_HOME to a folder for the driver")
}

/// The loader takes `library` as relative to the manifest.
fn write_manifest(folder: &Path, library: &Path) -> Result<PathBuf> {
    let driver = serde_json::json!({"library_path": library, "api_version": "1.3.281"});
    let manifest = serde_json::json!({"file_format_version": "1.0.0", "ICD": driver});
    let path = folder.join(MANIFEST);
    replace(&path, format!("{manifest:#}\n").as_bytes())?;
    Ok(path)
}

/// Writes a file in one step, since running programs may be reading it.
fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == contents) {
        return Ok(());
    }
    output::write(path, contents)
}

/// `cargo install` copies only the command, so a release build carries the driver inside it.
#[cfg(not(debug_assertions))]
#[allow(unsafe_code)]
mod embedded {
    // Cargo links the library before it compiles the command. `include_bytes!` would also want the file in
    // `cargo check`, which links nothing; the assembler runs only in a real build.
    std::arch::global_asm!(
        ".pushsection .rodata.neep_driver, \"a\"",
        ".globl neep_driver_start, neep_driver_end",
        ".hidden neep_driver_start, neep_driver_end",
        "neep_driver_start:",
        concat!(".incbin ", env!("NEEP_QUOTED_LIBRARY")),
        "neep_driver_end:",
        ".popsection",
        options(raw),
    );

    unsafe extern "C" {
        static neep_driver_start: u8;
        static neep_driver_end: u8;
    }

    pub fn library() -> &'static [u8] {
        let (start, end) = (&raw const neep_driver_start, &raw const neep_driver_end);
        // SAFETY: the two symbols bound one run of read-only bytes in the executable.
        unsafe { std::slice::from_raw_parts(start, end.addr() - start.addr()) }
    }
}

#[cfg(debug_assertions)]
mod embedded {
    pub fn library() -> &'static [u8] {
        &[]
    }
}
