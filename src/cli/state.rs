//! The options that stand for what an application would put in a pipeline's create-info.

use anyhow::{Context, Result, anyhow};
use vulkan_neep::tooling::KeyState;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Pipeline state")]
pub struct StateOptions {
    /// Set a specialisation constant to true, false, an integer, or a 32-bit float such as 1.5
    #[arg(long = "spec", value_name = "ID=VALUE", value_parser = specialization)]
    pub specialization: Vec<(u32, u64)>,
    /// Skip every optional pass
    #[arg(long)]
    no_optimize: bool,
    /// Robust buffer and image access
    #[arg(long)]
    robust: bool,
    /// Run the fragment shader for each sample
    #[arg(long)]
    per_sample: bool,
    /// The views that multiview draws, such as 0b11
    #[arg(long, value_name = "MASK", value_parser = word)]
    view_mask: Option<u32>,
    /// The subgroup size that a compute pipeline requires: 64 or 128
    #[arg(long, value_name = "FIBERS", value_parser = wave_size)]
    wave_size: Option<u32>,
}

impl StateOptions {
    /// Adds the options to a state.
    pub fn apply(&self, state: &mut KeyState) {
        state.unoptimized |= self.no_optimize;
        state.robust |= self.robust;
        state.per_sample |= self.per_sample;
        state.view_mask = self.view_mask.unwrap_or(state.view_mask);
        state.wave_size = self.wave_size.or(state.wave_size);
    }
}

fn integer(text: &str) -> Option<u64> {
    match text.split_at_checked(2) {
        Some(("0x", digits)) => u64::from_str_radix(digits, 16).ok(),
        Some(("0b", digits)) => u64::from_str_radix(digits, 2).ok(),
        _ => text.parse().or(text.parse().map(i64::cast_unsigned)).ok(),
    }
}

fn word(text: &str) -> Result<u32> {
    integer(text).and_then(|value| value.try_into().ok()).context("expected a 32-bit number")
}

fn wave_size(text: &str) -> Result<u32> {
    word(text).ok().filter(|size| [64, 128].contains(size)).context("expected 64 or 128")
}

fn specialization(text: &str) -> Result<(u32, u64)> {
    let (id, value) = text.split_once('=').context("expected ID=VALUE")?;
    let float = || value.parse::<f32>().ok().map(|float| float.to_bits().into());
    let bits = value.parse::<bool>().ok().map(u64::from).or_else(|| integer(value)).or_else(float);
    Ok((word(id)?, bits.ok_or_else(|| anyhow!("`{value}` is not true, false or a number"))?))
}
