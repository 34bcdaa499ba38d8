//! What the environment sets. It is read when an instance is created.

use crate::icd::error::{Error, Result};
use ash::vk;
use neep_capture::COUNTS_VARIABLE;
use neep_compiler::DebugOptions;
use neep_hw::Gpu;
use neep_hw::gpu::GPUS;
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

/// The value of a variable, unless it is unset or empty.
fn variable<T>(name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
    let Some(text) = env::var_os(name).filter(|text| !text.is_empty()) else { return Ok(None) };
    let wrong = || Error::new(vk::Result::ERROR_INITIALIZATION_FAILED, format!("{name} is {text:?}, not {expected}"));
    text.to_str().and_then(parse).map(Some).ok_or_else(wrong)
}

fn switch(name: &str) -> Result<Option<bool>> {
    variable(name, "0 or 1", |text| matches!(text, "0" | "1").then_some(text == "1"))
}

fn debug_options() -> Result<DebugOptions> {
    let list = env::var_os("NEEP_DEBUG").unwrap_or_default();
    let wrong = |cause| Error::new(vk::Result::ERROR_INITIALIZATION_FAILED, format!("NEEP_DEBUG: {cause}"));
    list.to_string_lossy().parse::<DebugOptions>().map_err(wrong)
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        // A second instance finds the logger already there.
        let _ = env_logger::try_init_from_env(env_logger::Env::new().filter_or("NEEP_LOG", "warn"));
        let mut model = neep_gpu::Settings::default();
        model.check_hazards = switch("NEEP_HAZARDS")?.unwrap_or(model.check_hazards);
        model.budget = variable("NEEP_BUDGET", "a whole number", |text| text.parse().ok())?.unwrap_or(model.budget);
        model.profile = env::var_os(COUNTS_VARIABLE).is_some();
        Ok(Self {
            gpu: variable("NEEP_GPU", &GPUS.map(|gpu| gpu.name).join(" or "), Gpu::named)?.unwrap_or(GPUS[0]),
            validate: switch("NEEP_VALIDATE")?.unwrap_or(cfg!(debug_assertions)),
            debug: debug_options()?,
            model,
        })
    }
}
