//! What the environment sets. It is read when an instance is created.

use crate::icd::error::{Error, Result};
use ash::vk;
use neep_capture::COUNTS_VARIABLE;
use neep_compiler::DebugOptions;
use neep_gpu::environment;
use neep_hw::Gpu;
use std::env;

#[derive(Clone, Copy)]
pub struct Settings {
    /// `NEEP_GPU`.
    pub gpu: &'static Gpu,
    /// `NEEP_VALIDATE`: the compiler runs its own checkers.
    pub validate: bool,
    /// `NEEP_DEBUG`: switches for finding a fault in the compiler.
    pub debug: DebugOptions,
    /// `NEEP_HAZARDS` and `NEEP_BUDGET`.
    pub model: neep_gpu::Settings,
}

fn bad_setting(message: String) -> Error {
    Error::new(vk::Result::ERROR_INITIALIZATION_FAILED, message)
}

fn debug_options() -> Result<DebugOptions> {
    let list = env::var_os("NEEP_DEBUG").unwrap_or_default();
    list.to_string_lossy().parse::<DebugOptions>().map_err(|cause| bad_setting(format!("NEEP_DEBUG: {cause}")))
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        // A second instance finds the logger already there.
        let _ = env_logger::try_init_from_env(env_logger::Env::new().filter_or("NEEP_LOG", "warn"));
        let mut model = environment::settings().map_err(bad_setting)?;
        model.profile = env::var_os(COUNTS_VARIABLE).is_some();
        Ok(Self {
            gpu: environment::gpu().map_err(bad_setting)?,
            validate: environment::switch("NEEP_VALIDATE").map_err(bad_setting)?.unwrap_or(cfg!(debug_assertions)),
            debug: debug_options()?,
            model,
        })
    }
}
