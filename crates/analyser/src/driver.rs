//! Finds the driver that belongs to this command, and gives the Vulkan loader a manifest for it.

use crate::output;
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::{env, fs};
use xxhash_rust::xxh3::xxh3_64;

const LIBRARY: &str = "libvulkan_neep.so";
const MANIFEST: &str = "neep_icd.json";

/// The copy of the driver that a release build of the command carries.
#[derive(Clone, Copy)]
pub struct EmbeddedDriver {
    /// The bytes of the shared library.
    pub library: &'static [u8],
    /// The hash of the sources that the command was built from. A library from the same sources holds it too.
    pub build_id: [u8; 16],
}

impl EmbeddedDriver {
    /// The library, unless the build took one that an earlier build had left.
    fn checked(self) -> Result<&'static [u8]> {
        ensure!(
            memchr::memmem::find(self.library, &self.build_id).is_some(),
            "the driver inside this command was built from other sources; run `cargo clean` and build it again"
        );
        Ok(self.library)
    }
}

/// The path of the driver's manifest, which is written unless a package brought it.
pub fn manifest(embedded: Option<EmbeddedDriver>) -> Result<PathBuf> {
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
    let library = embedded.context("a debug build of neep has a driver only inside its target folder")?.checked()?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_from_other_sources_is_refused() {
        let driver = EmbeddedDriver { library: b"code, the right hash!!, data", build_id: *b"the right hash!!" };
        assert_eq!(driver.checked().unwrap(), driver.library);
        let stale = EmbeddedDriver { build_id: *b"a different hash", ..driver };
        assert!(stale.checked().unwrap_err().to_string().contains("other sources"));
    }
}
