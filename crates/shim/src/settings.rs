//! What the environment sets. It is read when the device is first listed.

use neep_hw::Gpu;
use neep_hw::gpu::GPUS;
use std::env;
use std::path::PathBuf;

#[derive(Clone)]
pub struct Settings {
    /// `NEEP_GPU`.
    pub gpu: &'static Gpu,
    /// `NEEP_HAZARDS` and `NEEP_BUDGET`.
    pub model: neep_gpu::Settings,
    /// `NEEP_RD`: the file that receives the submits.
    pub dump: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Settings { gpu: GPUS[0], model: neep_gpu::Settings::default(), dump: None }
    }
}

/// The value of a variable, unless it is unset or empty.
fn variable<T>(name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>, String> {
    let Some(text) = env::var_os(name).filter(|text| !text.is_empty()) else { return Ok(None) };
    text.to_str().and_then(parse).map(Some).ok_or_else(|| format!("{name} is {text:?}, not {expected}"))
}

fn path(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|text| !text.is_empty()).map(PathBuf::from)
}

impl Settings {
    pub fn from_environment() -> Result<Self, String> {
        let switch = |text: &str| matches!(text, "0" | "1").then_some(text == "1");
        let mut model = neep_gpu::Settings::default();
        model.check_hazards = variable("NEEP_HAZARDS", "0 or 1", switch)?.unwrap_or(model.check_hazards);
        model.budget = variable("NEEP_BUDGET", "a whole number", |text| text.parse().ok())?.unwrap_or(model.budget);
        let gpu = variable("NEEP_GPU", &GPUS.map(|gpu| gpu.name).join(" or "), Gpu::named)?.unwrap_or(GPUS[0]);
        Ok(Settings { gpu, model, dump: path("NEEP_RD") })
    }
}
