//! The passes that follow the last rebuild. They need to know how often each value is used, and keep the control flow.
//!
//! Each looks at the function once, and changes it in place through an [`Editor`]. One that finds nothing to do leaves
//! the liveness valid for the next.

mod angles;
mod factor;
mod hoist;
mod invariance;
mod migrate;
mod narrow;
mod powers;
mod regroup;
mod share;
mod trees;

pub use migrate::Producer;

use super::settings::Settings;
use crate::analysis::Liveness;
use crate::debug::Pass;
use crate::ir::{Editor, Function, Op};
use neep_hw::Stage;

/// What the passes may do to one shader.
pub struct Refinement<'a> {
    pub stage: Stage,
    /// A bit for each colour target whose output has relaxed precision.
    pub relaxed_colors: u8,
    /// The stage before a fragment shader, if it can take over work.
    pub producer: Option<Producer<'a>>,
}

/// A function, with the liveness for all its outputs if that is at hand.
pub struct Optimized {
    pub function: Function,
    pub liveness: Option<Liveness>,
}

impl Optimized {
    pub fn refine(&mut self, refinement: Refinement<'_>, settings: Settings<'_>) {
        let Refinement { stage, relaxed_colors, producer } = refinement;
        if let Some(producer) = producer {
            self.edit(Pass::Migrate, settings, |editor, liveness| migrate::run(editor, liveness, producer));
        }
        if self.function.insts.iter().any(|inst| matches!(inst.op, Op::Select)) {
            self.edit(Pass::Factor, settings, factor::run);
        }
        // Two shaders that write one position alike must get the same bits, whatever else they compute.
        let may_change_bits = stage >= Stage::Fragment;
        if may_change_bits && self.function.insts.iter().any(angles::is_relaxed_sinusoid) {
            self.edit(Pass::Narrow, settings, angles::run);
        }
        if may_change_bits && powers::has_product_of_powers(&self.function) {
            self.edit(Pass::Regroup, settings, powers::run);
        }
        if may_change_bits {
            self.edit(Pass::Regroup, settings, regroup::run);
        }
        if self.function.blocks.iter().any(|data| data.latch.is_some()) {
            self.edit(Pass::Hoist, settings, hoist::run);
        }
        if may_change_bits && self.function.values().any(|value| narrow::invites_halves(&self.function, value)) {
            self.edit(Pass::Narrow, settings, |editor, liveness| narrow::run(editor, liveness, relaxed_colors));
        }
        if self.function.blocks.len() > 1 && self.function.values().any(|it| share::may_repeat(&self.function, it)) {
            self.edit(Pass::Share, settings, share::run);
        }
    }

    fn edit(&mut self, pass: Pass, settings: Settings<'_>, work: impl FnOnce(&mut Editor<'_>, &Liveness)) {
        if !settings.runs(pass) {
            return;
        }
        let Self { function, liveness: known } = self;
        let timer = settings.debug.timer(pass);
        let liveness = known.get_or_insert_with(|| Liveness::new(function, &function.outputs));
        let mut editor = Editor::new(function);
        work(&mut editor, liveness);
        if editor.finish(|value| liveness.is_live(value)) {
            *known = None;
        }
        drop(timer);
        settings.debug.dump(pass, settings.shader, || function.to_text(|_| true));
    }
}
