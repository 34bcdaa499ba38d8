//! Runs whole programs on Neep and on Turnip, with the model as the GPU of both, and compares the executed slots.
//!
//! Unlike a count of the slots in a listing, this weighs each instruction by how often it runs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use neep_capture::{CAPTURE_VARIABLE, COUNTS_VARIABLE, Recording};

use crate::case::Case;
use crate::packages::Packages;
use crate::ratios::geometric_mean;
use crate::turnip::{Turnip, suite};
use crate::vulkan::{Driver, Recipe, Rig, Sizes};

const WINDOW: &str = "160x120";

/// The share by which two runs of a scene may differ. vkmark turns its models by the time that has passed.
const MOST_DRIFT: f64 = 0.01;
const MOST_RUNS: usize = 4;

const VKMARK_SCENES: [&str; 10] = [
    "vertex",
    "texture",
    "shading:shading=gouraud",
    "shading:shading=blinn-phong-inf",
    "shading:shading=phong",
    "shading:shading=cel",
    "effect2d:kernel=edge",
    "effect2d:kernel=blur",
    "desktop",
    "cube",
];

const GLMARK2_SCENES: [&str; 14] = [
    "build",
    "texture:texture-filter=mipmap",
    "shading:shading=blinn-phong-inf",
    "shading:shading=phong",
    "shading:shading=cel",
    "bump:bump-render=normals",
    "bump:bump-render=height",
    "effect2d:kernel=1,1,1,1,1;1,1,1,1,1;1,1,1,1,1;",
    "desktop:effect=blur",
    "shadow",
    "refract:model=horse",
    "conditionals:fragment-steps=5:vertex-steps=0",
    "function:fragment-complexity=medium:fragment-steps=5",
    "loop:fragment-steps=5:fragment-uniform=true:vertex-steps=5",
];

#[derive(Args)]
pub struct Programs {
    /// A command that runs its arguments on Turnip, with the library in TURNIP_SHIM preloaded
    pub runner: PathBuf,
    /// A folder from `scripts/unpack-debian` that has vkmark, glmark2-es2, Zink and Turnip
    #[arg(long)]
    packages: PathBuf,
    /// The built examples/wgpu-scene
    #[arg(long)]
    wgpu_scene: PathBuf,
    /// Takes only the programs with this in their name
    #[arg(long, default_value = "")]
    only: String,
}

/// What the programs run on.
pub struct Drivers<'a> {
    pub neep: &'a Driver,
    pub neep_manifest: &'a Path,
    pub turnip: &'a Turnip,
    pub shim: &'a Path,
    pub lavapipe: &'a Driver,
}

/// One start of a program, which draws the same whenever it runs.
struct Scene {
    name: String,
    program: PathBuf,
    arguments: Vec<OsString>,
    /// Its last argument is the driver's manifest.
    takes_manifest: bool,
}

impl Programs {
    pub fn run(&self, drivers: &Drivers<'_>, folder: &Path) -> Result<()> {
        println!("{:<72}{:>10}{:>10}  executed slots", drivers.neep.name, "Neep", "Turnip");
        let mut ratios = Vec::new();
        for (program, scenes) in [("wgpu", self.wgpu()), ("vkmark", self.vkmark()), ("glmark2", self.glmark2())] {
            let mut scene_ratios = Vec::new();
            for scene in scenes.iter().filter(|scene| scene.name.contains(&self.only)) {
                let slots = self.compare(scene, drivers).with_context(|| scene.name.clone())?;
                scene_ratios.push(report(&scene.name, slots));
            }
            if !scene_ratios.is_empty() {
                ratios.push(geometric_mean(&scene_ratios));
                println!("{program:<94}{:.3}", geometric_mean(&scene_ratios));
            }
        }
        for case in Case::all("programs", "", folder)?.iter().filter(|case| case.name.contains(&self.only)) {
            let slots = compare_kernel(case, drivers, folder).with_context(|| case.name.clone())?;
            ratios.push(report(&case.name, slots));
        }
        ensure!(!ratios.is_empty(), "no program has `{}` in its name", self.only);
        println!("{:<94}{:.3}", "geometric mean of the programs", geometric_mean(&ratios));
        Ok(())
    }

    fn wgpu(&self) -> Vec<Scene> {
        let program = self.wgpu_scene.clone();
        vec![Scene { name: "wgpu scene".into(), program, arguments: Vec::new(), takes_manifest: true }]
    }

    /// A scene of no duration has one frame.
    fn vkmark(&self) -> Vec<Scene> {
        let scene = |scene: &str| Scene {
            name: format!("vkmark {scene}"),
            program: self.packages.join("usr/bin/vkmark"),
            arguments: [
                Packages(&self.packages).vkmark_arguments(),
                vec![format!("--size={WINDOW}").into(), format!("--benchmark={scene}:duration=0").into()],
            ]
            .concat(),
            takes_manifest: false,
        };
        VKMARK_SCENES.map(scene).into()
    }

    fn glmark2(&self) -> Vec<Scene> {
        let scene = |scene: &str| Scene {
            name: format!("glmark2 {scene}"),
            program: self.packages.join("usr/bin/glmark2-es2"),
            arguments: vec![
                "--data-path".into(),
                self.packages.join("usr/share/glmark2").into(),
                format!("--size={WINDOW}").into(),
                format!("--benchmark={scene}:nframes=1").into(),
            ],
            takes_manifest: false,
        };
        GLMARK2_SCENES.map(scene).into()
    }

    /// Neep's slots and Turnip's.
    fn compare(&self, scene: &Scene, drivers: &Drivers<'_>) -> Result<[u64; 2]> {
        let gpu = &drivers.neep.name;
        let turnip_manifest = self.packages.join("usr/share/vulkan/icd.d/freedreno_icd.json");
        let ours = repeatable_count(|| self.count(scene, gpu, drivers.neep_manifest, None))?;
        let theirs = repeatable_count(|| self.count(scene, gpu, &turnip_manifest, Some(drivers.shim)))?;
        Ok([ours, theirs])
    }

    /// Runs a scene on the driver of `manifest`. That is Turnip if there is a shim.
    fn count(&self, scene: &Scene, gpu: &str, manifest: &Path, shim: Option<&Path>) -> Result<u64> {
        let counts = tempfile::tempdir()?;
        let recipes = tempfile::tempdir()?;
        let mut command = Packages(&self.packages).linker()?;
        match shim {
            // Neep draws straight to memory, so Turnip must not add a binning pass.
            Some(shim) => command.arg("--preload").arg(shim).env("TU_DEBUG", "sysmem"),
            // Zink takes a device of the CPU type only when asked to.
            None => command.env(CAPTURE_VARIABLE, recipes.path()).env("LIBGL_ALWAYS_SOFTWARE", "1"),
        };
        command.arg(&scene.program).args(&scene.arguments).args(scene.takes_manifest.then_some(manifest));
        command.env("VK_DRIVER_FILES", manifest).env("NEEP_GPU", gpu).env(COUNTS_VARIABLE, counts.path());
        command.env("__EGL_VENDOR_LIBRARY_DIRS", self.packages.join("usr/share/glvnd/egl_vendor.d"));
        command.envs([
            ("MESA_SHADER_CACHE_DISABLE", "true"),
            ("MESA_VK_WSI_DEBUG", "sw"),
            ("MESA_LOADER_DRIVER_OVERRIDE", "zink"),
            ("LIBGL_KOPPER_DRI2", "1"),
            // Zink would draw first with stages that are compiled alone, for as long as the linked ones take.
            ("ZINK_DEBUG", "nobgc,noshobj"),
        ]);

        let ended = command.output().with_context(|| scene.program.display().to_string())?;
        let messages = String::from_utf8_lossy(&ended.stderr);
        ensure!(ended.status.success() && !messages.contains("GPU fault"), "{}: {}", ended.status, messages.trim_end());
        let slots = Recording::read_all(counts.path())?.iter().map(Recording::slots).sum();
        ensure!(slots > 0, "it ran no shader: {}", String::from_utf8_lossy(&ended.stdout).trim_end());
        Ok(slots)
    }
}

/// The least count, once a second run has come close to it. On a busy machine, a program may draw a frame too many.
fn repeatable_count(run: impl Fn() -> Result<u64>) -> Result<u64> {
    let mut counts = vec![run()?];
    while counts.len() < MOST_RUNS {
        counts.push(run()?);
        counts.sort_unstable();
        if (counts[1] - counts[0]) as f64 / counts[0] as f64 <= MOST_DRIFT {
            return Ok(counts[0]);
        }
    }
    bail!("it does not draw the same each time: its runs took {counts:?} slots")
}

/// Neep's slots and Turnip's, if both give lavapipe's results.
fn compare_kernel(case: &Case, drivers: &Drivers<'_>, folder: &Path) -> Result<[u64; 2]> {
    let modules = case.modules(folder)?;
    let reference = Rig::new(drivers.lavapipe, Sizes::PICTURE)?;
    let expected = reference.run(&reference.pipeline(Recipe::new(&modules))?, case.work)?;
    Ok(suite::run_case(drivers.turnip, drivers.neep, &modules, case.work, &expected)?.map(|run| run.slots))
}

/// Prints a line of the table, and gives its ratio.
fn report(name: &str, [ours, theirs]: [u64; 2]) -> f64 {
    let ratio = ours as f64 / theirs as f64;
    println!("{name:<72}{ours:>10}{theirs:>10}  {ratio:.3}");
    ratio
}
