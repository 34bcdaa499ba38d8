//! Reports as text for a terminal.

use crate::analysis::Analysis;
use crate::listing::HEADING;
use crate::report::{Execution, Metric, Pipeline, Report, Specialization, Summary};
use crate::text::{count, printable, printable_lines, table};
use serde_json::Value;
use std::cmp::Reverse;

/// The shaders that the summary of a profile shows.
const RANKED: usize = 10;

/// A shader's figures in words, each with its label.
pub fn facts(shader: &Summary) -> Vec<(&'static str, String)> {
    let Summary { private_bytes, shared_bytes, consts, code_bytes, stalls, .. } = shader;
    let memory =
        format!("{code_bytes} B code, {consts} vec4 consts, {private_bytes} B private, {shared_bytes} B shared");
    let facts = [
        ("key", Some(key(shader))),
        ("constants", constants(shader)),
        ("occupancy", Some(occupancy(shader))),
        ("registers", Some(registers(shader))),
        ("spills", Some(shader.spills.to_string())),
        ("slots", Some(slots(shader))),
        ("work", work(shader)),
        ("textures", textures(shader)),
        ("preamble", Some(count(shader.preamble_slots, "slot"))),
        ("paths", Some(paths(shader))),
        ("stalls", Some(format!("about {} slots at (sy), {} at (ss)", stalls.sy, stalls.ss))),
        ("memory", Some(memory)),
        ("executed", shader.executed.map(|executed| execution(executed, shader.wave_size))),
    ];
    facts.into_iter().filter_map(|(label, fact)| Some((label, fact?))).collect()
}

fn key(shader: &Summary) -> String {
    let field = |(name, value): (&String, &Value)| match value {
        Value::Bool(true) => name.clone(),
        Value::String(text) => format!("{name}={text}"),
        other => format!("{name}={other}"),
    };
    let fields: Vec<String> = shader.key.iter().map(field).collect();
    if fields.is_empty() { "default".into() } else { fields.join(", ") }
}

fn occupancy(shader: &Summary) -> String {
    let limit = shader.waves_limited_by.map(|limit| format!(", limited by {}", limit.name())).unwrap_or_default();
    format!("{} of {} waves of {} fibers{limit}", shader.waves, shader.core_waves, shader.wave_size)
}

fn registers(shader: &Summary) -> String {
    let when = if shader.spills > 0 { " before spilling" } else { "" };
    format!("{} vec4, with at most {} live{when}", shader.registers, count(shader.peak_live, "scalar"))
}

fn slots(shader: &Summary) -> String {
    let kinds = shader.slots.kinds().into_iter().filter(|&(_, slots)| slots > 0);
    let kinds: Vec<String> = kinds.map(|(kind, slots)| format!("{slots} {kind}")).collect();
    format!("{}: {}", shader.slots.total, kinds.join(", "))
}

fn paths(shader: &Summary) -> String {
    let mut text = format!("{} slots at the shortest, {} at the longest", shader.shortest_path, shader.longest_path);
    if shader.loops > 0 {
        text += &format!(", with {} taken once", count(shader.loops, "loop"));
    }
    text
}

/// The values of a shader's specialisation constants, if it has any.
pub fn constants(shader: &Summary) -> Option<String> {
    let describe = |constant: &Specialization| {
        let origin = if constant.set { "" } else { " by default" };
        let purpose = if constant.sizes_workgroup { " for the workgroup size" } else { "" };
        format!("{} = {}{origin}{purpose}", constant.label(), constant.value)
    };
    let described: Vec<String> = shader.specialization.iter().map(describe).collect();
    (!described.is_empty()).then(|| described.join(", "))
}

/// To go under a table: a line for each of its shaders that has specialisation constants.
fn constants_of_all<'a>(shaders: impl Iterator<Item = (&'a Pipeline, &'a Summary)>) -> String {
    let line = |(pipeline, shader): (&Pipeline, &Summary)| {
        Some(printable(&format!("constants of {} {}: {}", pipeline.name, shader.stage, constants(shader)?)) + "\n")
    };
    shaders.filter_map(line).collect()
}

/// Without a loop or a call, this would only repeat the slots.
fn work(shader: &Summary) -> Option<String> {
    let weighted = shader.weighted.filter(|weighted| shader.loops > 0 || weighted.ray_calls > 0)?;
    let mut text = count(weighted.slots, "slot");
    if weighted.ray_calls > 0 {
        text += &format!(" and {}", count(weighted.ray_calls, "call"));
    }
    text += " over all known trips";
    if weighted.uncounted_loops > 0 {
        text += &format!(", with {} of unknown length taken once", count(weighted.uncounted_loops, "loop"));
    }
    Some(text)
}

fn textures(shader: &Summary) -> Option<String> {
    let reads = Some(shader.texture_reads).filter(|&reads| reads > 0)?;
    let mut text = count(reads, "read");
    if shader.prefetched_samples > 0 {
        text += &format!(", {} prefetched", shader.prefetched_samples);
    }
    if let Some(weighted) = shader.weighted.filter(|weighted| weighted.texture_reads != u64::from(reads)) {
        text += &format!(", {} over all known trips", weighted.texture_reads);
    }
    Some(text)
}

fn execution(executed: Execution, wave_size: u32) -> String {
    format!("{}, with {} of the lanes in use", count(executed.slots, "slot"), executed.lane_use(wave_size))
}

/// One shader in full. With its assembly, all else is a comment, so that `neep check` reads the output.
fn shader(shader: &Summary, gpu: &str) -> String {
    let comment = if shader.assembly.is_some() { "; " } else { "" };
    let heading = if shader.assembly.is_some() { HEADING } else { "== " };
    let title = printable(&format!("{}  {} ({}) for {gpu}", shader.stage, shader.file, shader.entry_point));
    let mut text = format!("{heading}{title}\n");
    text.extend(shader.ir.iter().flat_map(|ir| ir.lines()).map(|line| format!("{comment}{}\n", printable(line))));
    text.extend(shader.assembly.as_deref());
    let advice = shader.advice.iter().map(|advice| ("advice", advice.text.clone()));
    for (label, fact) in facts(shader).into_iter().chain(advice) {
        text += &format!("{comment}{label:<10} {}\n", printable(&fact));
    }
    text
}

pub fn shaders(report: &Report) -> String {
    report.shaders().map(|(pipeline, summary)| shader(summary, &pipeline.gpu)).collect::<Vec<_>>().join("\n")
}

/// A row for each shader: the worst by a metric first, or else by name.
pub fn overview(report: &Report, order: Option<Metric>) -> String {
    let mut shaders: Vec<_> = report.shaders().collect();
    match order {
        Some(metric) if metric.more_is_better() => shaders.sort_by_key(|(_, shader)| metric.of(shader)),
        Some(metric) => shaders.sort_by_key(|(_, shader)| Reverse(metric.of(shader))),
        None => {}
    }
    let metrics = Metric::columns(shaders.iter().map(|&(_, shader)| shader));
    let names = ["pipeline", "stage"].into_iter().chain(metrics.iter().map(|metric| metric.name()));
    let mut rows = vec![names.map(String::from).collect()];
    for (pipeline, shader) in &shaders {
        let figures = metrics.iter().map(|metric| metric.of(shader).to_string());
        rows.push([pipeline.name.clone(), shader.stage.clone()].into_iter().chain(figures).collect());
    }
    let constants = constants_of_all(shaders.iter().copied());
    let [shaders, pipelines] = [shaders.len(), report.pipelines.len()].map(|number| number as u64);
    let totals = format!("{} in {}", count(shaders, "shader"), count(pipelines, "pipeline"));
    format!("{}{constants}\n{totals}, {}\n", table(&rows, 2), count(report.failures.len() as u64, "failure"))
}

/// The shaders of a profile that executed the most slots.
pub fn ranking(report: &Report) -> String {
    let mut shaders: Vec<_> =
        report.shaders().filter_map(|(pipeline, it)| Some((pipeline, it, it.executed?))).collect();
    if shaders.is_empty() {
        return "neep: the program created no pipeline\n".into();
    }
    shaders.sort_by_key(|(_, _, executed)| Reverse(executed.slots));
    let mut rows = vec![["pipeline", "stage", "executed slots", "lane use"].map(String::from).to_vec()];
    shaders.truncate(RANKED);
    for &(pipeline, shader, executed) in &shaders {
        let slots = executed.slots.to_string();
        let lanes = executed.lane_use(shader.wave_size);
        rows.push(vec![pipeline.name.clone(), shader.stage.clone(), slots, lanes]);
    }
    table(&rows, 2) + &constants_of_all(shaders.iter().map(|&(pipeline, shader, _)| (pipeline, shader)))
}

/// What each source line of a shader executed, and the sum.
pub fn executed_lines(shader: &Analysis) -> String {
    let wave_size = shader.summary.wave_size;
    let total = shader.summary.executed.unwrap_or_default();
    let mut rows = vec![["line", "source", "executed slots", "lane use"].map(String::from).to_vec()];
    for (position, cost) in shader.line_costs() {
        let slots = cost.executed.slots.to_string();
        let lanes = cost.executed.lane_use(wave_size);
        rows.push(vec![position.1.to_string(), shader.source.text(position).trim().into(), slots, lanes]);
    }
    format!("{}\nIn all it executed {}.\n", table(&rows, 2), execution(total, wave_size))
}

pub fn failures(report: &Report) {
    report.failures.iter().for_each(|failure| eprintln!("neep: {}", printable_lines(&failure.message)));
}
