//! `neep diff`.

use crate::compile::Settings;
use crate::input::is_json;
use crate::input::recipe::is_recipe;
use crate::print;
use crate::report::{Metric, Report, Summary, Texts};
use crate::text::{self, count, printable};
use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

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
    #[arg(long, value_delimiter = ',', default_value = "slots,registers,spills,fibers", requires = "threshold")]
    metric: Vec<Metric>,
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

/// A report's shaders, by pipeline and stage. All pipelines get the one name, if it is given.
fn by_name<'a>(report: &'a Report, name: Option<&'a str>) -> BTreeMap<(&'a str, &'a str), &'a Summary> {
    report.shaders().map(|(pipeline, shader)| ((name.unwrap_or(&pipeline.name), &shader.stage[..]), shader)).collect()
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
        Ok(Report::new(&outcome.pipelines, &outcome.failures, Texts::default()))
    }

    fn is_past_threshold(&self, metric: Metric, old: u64, new: u64) -> bool {
        let worsening = if metric.more_is_better() { -change(old, new) } else { change(old, new) };
        self.metric.contains(&metric) && self.threshold.is_some_and(|threshold| worsening > threshold)
    }

    pub fn run(self) -> Result<ExitCode> {
        let (old, new) = (self.report(&self.old)?, self.report(&self.new)?);
        // Two lone pipelines are compared whatever their names.
        let name = new.pipelines.first().filter(|_| old.pipelines.len() == 1 && new.pipelines.len() == 1);
        let name = name.map(|pipeline| &pipeline.name[..]);
        let (before, after) = (by_name(&old, name), by_name(&new, name));
        let pairs: Vec<_> = before.iter().filter_map(|(key, old)| Some((*key, *old, *after.get(key)?))).collect();
        if pairs.is_empty() {
            print::failures(&old);
            print::failures(&new);
            bail!("{} and {} have no pipeline and stage in common", self.old.display(), self.new.display());
        }

        let mut rows = vec![["pipeline", "stage", "metric", "old", "new", "change"].map(String::from).to_vec()];
        let (mut changed, mut regressions) = (0u64, Vec::new());
        for &((pipeline, stage), old, new) in &pairs {
            let figures = Metric::value_variants().iter().map(|&metric| (metric, metric.of(old), metric.of(new)));
            let different: Vec<_> = figures.filter(|(_, old, new)| old != new).collect();
            changed += u64::from(!different.is_empty());
            for (metric, old, new) in different {
                rows.push(row(pipeline, stage, metric, old, new));
                if self.is_past_threshold(metric, old, new) {
                    regressions.push(format!("{pipeline} {stage}: {} went from {old} to {new}", metric.name()));
                }
            }
        }
        for &metric in Metric::value_variants().iter().filter(|_| pairs.len() > 1) {
            let sums =
                pairs.iter().fold((0, 0), |sums, (_, old, new)| (sums.0 + metric.of(old), sums.1 + metric.of(new)));
            rows.push(row("total", "", metric, sums.0, sums.1));
        }

        let mut out = if changed > 0 { text::table(&rows, 3) + "\n" } else { String::new() };
        for (label, these, others) in [("removed", &before, &after), ("added", &after, &before)] {
            for (pipeline, stage) in these.keys().filter(|key| !others.contains_key(key)) {
                out += &format!("{label}: {} {}\n", printable(pipeline), printable(stage));
            }
        }
        writeln!(io::stdout(), "{out}{} compared, {changed} changed", count(pairs.len() as u64, "shader"))?;
        print::failures(&new);
        regressions.iter().for_each(|regression| eprintln!("neep: past the threshold: {}", printable(regression)));
        let newly_broken = new.failures.iter().any(|now| old.failures.iter().all(|then| then.name != now.name));
        Ok(if newly_broken || !regressions.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
