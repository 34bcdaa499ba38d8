//! `neep diff`.

mod pair;

use crate::compile::Settings;
use crate::input::is_json;
use crate::input::recipe::is_recipe;
use crate::report::{Metric, Report, Texts};
use crate::text::{self, count, printable};
use crate::{job, print};
use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use pair::{Pair, Side};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Slots are not among them: they fall when a loop grows too long to unroll.
const GATED: &str = "work,registers,spills,fibers,private,shared,calls";

/// Shaders by pipeline and stage.
type Shaders<'a> = BTreeMap<(&'a str, &'a str), Side<'a>>;

#[derive(clap::Args)]
pub struct Diff {
    /// A shader, a folder, or a report from `neep compile --json`
    old: PathBuf,
    /// What to compare it with
    new: PathBuf,
    /// Exit with status 1 if any shader gets worse by more than this
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    threshold: Option<f64>,
    /// The figures that the threshold applies to
    #[arg(long, value_delimiter = ',', default_value = GATED, requires = "threshold")]
    metric: Vec<Metric>,
    /// Compare shaders that were compiled for different GPUs or with different pipeline state
    #[arg(long)]
    allow_mismatch: bool,
    #[command(flatten)]
    settings: Settings,
}

fn percent(text: &str) -> Result<f64> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number: &f64| number.is_finite() && *number >= 0.0).context("expected a percentage of 0 or more")
}

/// In percent of the old figure. Any rise from zero is infinite.
fn change(old: u64, new: u64) -> f64 {
    if old == new { 0.0 } else { 100.0 * (new as f64 - old as f64) / old as f64 }
}

fn row(pipeline: &str, stage: &str, metric: Metric, old: u64, new: u64) -> Vec<String> {
    let change = if old == 0 && new > 0 { "new".into() } else { format!("{:+.1}%", change(old, new)) };
    vec![pipeline.into(), stage.into(), metric.name().into(), old.to_string(), new.to_string(), change]
}

/// All pipelines get the one name, if it is given.
fn by_name<'a>(report: &'a Report, name: Option<&'a str>) -> Shaders<'a> {
    let mut shaders = Shaders::new();
    for (pipeline, shader) in report.shaders() {
        shaders.insert((name.unwrap_or(&pipeline.name), &shader.stage), Side { gpu: &pipeline.gpu, shader });
    }
    shaders
}

fn pairs<'a>(before: &Shaders<'a>, after: &Shaders<'a>) -> Vec<Pair<'a>> {
    let pair = |(&(pipeline, stage), &old)| Some(Pair { pipeline, stage, old, new: *after.get(&(pipeline, stage))? });
    before.iter().filter_map(pair).collect()
}

/// Each figure that differs, with its old and its new value.
fn changes(pair: &Pair) -> Vec<(Metric, u64, u64)> {
    let figures = |&metric: &Metric| pair.figures(metric).map(|(old, new)| (metric, old, new));
    Metric::value_variants().iter().filter_map(figures).filter(|(_, old, new)| old != new).collect()
}

/// A row for each change, and the totals of several shaders.
fn table(pairs: &[Pair]) -> String {
    let mut rows = vec![["pipeline", "stage", "metric", "old", "new", "change"].map(String::from).to_vec()];
    for pair in pairs {
        rows.extend(
            changes(pair).into_iter().map(|(metric, old, new)| row(pair.pipeline, pair.stage, metric, old, new)),
        );
    }
    if pairs.len() > 1 {
        for metric in Metric::columns(pairs.iter().flat_map(|pair| [pair.old.shader, pair.new.shader])) {
            let add = |sums: (u64, u64), (old, new)| (sums.0.saturating_add(old), sums.1.saturating_add(new));
            let totals = pairs.iter().filter_map(|pair| pair.figures(metric)).reduce(add);
            rows.extend(totals.map(|(old, new)| row("total", "", metric, old, new)));
        }
    }
    text::table(&rows, 3)
}

/// All that goes to standard output.
fn describe(pairs: &[Pair], before: &Shaders, after: &Shaders) -> String {
    let changed = pairs.iter().filter(|pair| !changes(pair).is_empty()).count();
    let mut out = if changed > 0 { table(pairs) + "\n" } else { String::new() };
    for pair in pairs {
        for note in pair.notes() {
            out += &format!("note: {}: {}\n", printable(&pair.name()), printable(&note));
        }
    }
    for (label, these, others) in [("removed", before, after), ("added", after, before)] {
        for (pipeline, stage) in these.keys().filter(|key| !others.contains_key(key)) {
            out += &format!("{label}: {} {}\n", printable(pipeline), printable(stage));
        }
    }
    format!("{out}{} compared, {changed} changed", count(pairs.len() as u64, "shader"))
}

impl Diff {
    fn report(&self, path: &Path) -> Result<Report> {
        if is_json(path) && !is_recipe(path) && !path.is_dir() {
            return Report::parse(&text::read(path)?).with_context(|| text::name(path));
        }
        let outcome = self.settings.compile(&[path.into()])?;
        if let Some(failure) = outcome.failures.first().filter(|_| !path.is_dir()) {
            bail!("{}", failure.message);
        }
        Ok(job::report(&outcome.pipelines, &outcome.failures, Texts::default()))
    }

    fn is_past_threshold(&self, metric: Metric, old: u64, new: u64) -> bool {
        let worsening = if metric.more_is_better() { -change(old, new) } else { change(old, new) };
        self.metric.contains(&metric) && self.threshold.is_some_and(|threshold| worsening > threshold)
    }

    fn regressions(&self, pair: &Pair) -> Vec<String> {
        let worse = changes(pair).into_iter().filter(|&(metric, old, new)| self.is_past_threshold(metric, old, new));
        worse.map(|(metric, old, new)| format!("{}: {} went from {old} to {new}", pair.name(), metric.name())).collect()
    }

    pub fn run(self) -> Result<ExitCode> {
        let old = self.report(&self.old)?;
        let new = self.report(&self.new)?;
        // Two lone pipelines are compared whatever their names.
        let name = new.pipelines.first().filter(|_| old.pipelines.len() == 1 && new.pipelines.len() == 1);
        let name = name.map(|pipeline| &pipeline.name[..]);
        let before = by_name(&old, name);
        let after = by_name(&new, name);
        let pairs = pairs(&before, &after);
        if pairs.is_empty() {
            print::failures(&old);
            print::failures(&new);
            bail!("{} and {} have no pipeline and stage in common", self.old.display(), self.new.display());
        }
        let mismatch = pairs.iter().find_map(|pair| Some((pair.name(), pair.mismatch()?)));
        if let Some((shader, mismatch)) = mismatch.filter(|_| !self.allow_mismatch) {
            bail!("{shader}: {mismatch}; compile both alike, or give --allow-mismatch to compare them as they are");
        }

        writeln!(io::stdout(), "{}", describe(&pairs, &before, &after))?;
        let regressions: Vec<String> = pairs.iter().flat_map(|pair| self.regressions(pair)).collect();
        print::failures(&new);
        regressions.iter().for_each(|regression| eprintln!("neep: past the threshold: {}", printable(regression)));
        let newly_broken = new.failures.iter().any(|now| old.failures.iter().all(|then| then.name != now.name));
        Ok(if newly_broken || !regressions.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
