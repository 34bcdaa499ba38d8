//! One shader as two reports have it, and what of it can be compared.

use crate::print;
use crate::report::{Metric, Summary};
use crate::text::count;
use serde_json::Value;

/// The fields of a variant key that an option sets. The others follow from the pipeline's stages.
const OPTIONS: [(&str, &str); 6] = [
    ("unoptimized", "--no-optimize"),
    ("robust", "--robust"),
    ("per_sample", "--per-sample"),
    ("view_mask", "--view-mask"),
    ("wave_size", "--wave-size"),
    ("dispatch_base", "--dispatch-base"),
];

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub gpu: &'a str,
    pub shader: &'a Summary,
}

pub struct Pair<'a> {
    pub pipeline: &'a str,
    pub stage: &'a str,
    pub old: Side<'a>,
    pub new: Side<'a>,
}

impl Side<'_> {
    /// The GPU and the state, as a command line gives them.
    fn options(self) -> String {
        let option = |(field, flag): (&str, &str)| match self.shader.key.get(field)? {
            Value::Bool(_) => Some(format!(" {flag}")),
            value => Some(format!(" {flag} {value}")),
        };
        format!("--gpu {}{}", self.gpu, OPTIONS.into_iter().filter_map(option).collect::<String>())
    }

    /// A report need not have weighted figures. Without a loop, its slots are the same thing.
    fn knows_work(self) -> bool {
        self.shader.weighted.is_some() || self.shader.loops == 0
    }
}

impl Pair<'_> {
    pub fn name(&self) -> String {
        format!("{} {}", self.pipeline, self.stage)
    }

    /// How the two sides' GPUs or options differ, if they do.
    pub fn mismatch(&self) -> Option<String> {
        let old = self.old.options();
        let new = self.new.options();
        (old != new).then(|| format!("the old side was compiled with `{old}`, and the new with `{new}`"))
    }

    fn knows_work(&self) -> bool {
        self.old.knows_work() && self.new.knows_work()
    }

    /// The old and the new figure, measured alike, unless a side lacks it.
    pub fn figures(&self, metric: Metric) -> Option<(u64, u64)> {
        let old = self.old.shader;
        let new = self.new.shader;
        let measured = match metric {
            Metric::Work if !self.knows_work() => Metric::Slots,
            Metric::Textures | Metric::Calls if old.weighted.is_none() || new.weighted.is_none() => return None,
            _ => metric,
        };
        Some((measured.of(old), measured.of(new)))
    }

    /// What a reader must know to judge the figures.
    pub fn notes(&self) -> Vec<String> {
        let old = self.old.shader;
        let new = self.new.shader;
        let mut notes = Vec::from_iter(self.mismatch());
        if !self.knows_work() {
            notes.push("a saved report has no trip counts, so each loop counts once; save it again".into());
        }
        if let (Some(before), Some(after)) = (old.weighted, new.weighted) {
            if before.uncounted_loops != after.uncounted_loops {
                let before = count(before.uncounted_loops, "loop");
                let after = after.uncounted_loops;
                notes.push(format!("it had {before} of unknown length and has {after}; work counts each once"));
            }
            if old.specialization != new.specialization {
                let [before, after] = [old, new].map(|it| print::constants(it).unwrap_or("none".into()));
                notes.push(format!("constants were {before}; they are {after}"));
            }
        }
        notes
    }
}
