//! The files that the driver writes under `neep run --profile`, and that the command reads.

mod complaints;

pub use complaints::{Complaints, complain};

use neep_compiler::{Binding, KeyState, Shader};
use neep_hw::Stage;
use serde::{Deserialize, Serialize};

/// Names the folder that receives recipes and their modules.
pub const CAPTURE_VARIABLE: &str = "NEEP_CAPTURE";
/// Names the folder that receives [`Code`] and [`Counts`].
pub const COUNTS_VARIABLE: &str = "NEEP_COUNTS";

/// All that decides a pipeline's code. It is stored as JSON, which later releases must still read.
#[derive(Serialize, Deserialize)]
pub struct Recipe {
    pub version: u32,
    pub gpu: String,
    pub state: KeyState,
    pub stages: Vec<RecipeStage>,
    pub bindings: Vec<Binding>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RecipeStage {
    pub stage: Stage,
    #[serde(default)]
    pub ray_stage: Option<neep_compiler::RayStage>,
    /// A path from the recipe's folder.
    pub module: String,
    pub entry_point: String,
    pub specialization: Vec<(u32, u64)>,
}

impl Recipe {
    pub const VERSION: u32 = 1;
    /// The end of a recipe's file name.
    pub const SUFFIX: &str = ".pipeline.json";
}

/// Shaders that were compiled together. Like [`Counts`], it is in `postcard` form and lasts only for one run.
#[derive(Serialize, Deserialize)]
pub struct Code {
    /// Its recipe's file name, if it has one.
    pub recipe: Option<String>,
    pub stages: Vec<RecipeStage>,
    pub shaders: Vec<Shader>,
}

/// What has run of the [`Code`] with the same file stem.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    /// What the application calls the pipeline.
    pub name: Option<String>,
    /// For each shader and instruction: issues, slots and lanes.
    pub executed: Vec<Vec<[u64; 3]>>,
}

impl Code {
    pub const EXTENSION: &str = "code";
}

impl Counts {
    pub const EXTENSION: &str = "counts";
}
