//! The types that a stage reads and writes at each location.

use serde::{Deserialize, Serialize};

/// Each mask has a bit for 4·location + component.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Components {
    pub declared: u128,
    /// Read, if they are inputs, or else written.
    pub used: u128,
    pub floats: u128,
    /// Of fewer than 32 bits.
    pub narrow: u128,
    /// They belong to a patch, and not to one of its vertices.
    pub per_patch: u128,
}

/// A stage's inputs and outputs, apart from built-ins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    pub inputs: Components,
    pub outputs: Components,
}

impl Components {
    /// All four components of each location of which one is declared.
    pub fn whole_locations(&self) -> u128 {
        const FIRST_COMPONENTS: u128 = u128::MAX / 0xf;
        let any = self.declared | self.declared >> 1 | self.declared >> 2 | self.declared >> 3;
        (any & FIRST_COMPONENTS) * 0xf
    }

    /// The type of one component, in words for an error message.
    pub fn describe(&self, index: u32) -> String {
        let has = |mask: u128| mask >> index & 1 != 0;
        let kind = match (has(self.floats), has(self.narrow)) {
            (true, false) => "a 32-bit float",
            (true, true) => "a 16-bit float",
            (false, false) => "an integer",
            (false, true) => "an 8- or 16-bit integer",
        };
        if has(self.per_patch) { format!("{kind} for each patch") } else { kind.into() }
    }
}
