//! The report as one self-contained page. `maud` escapes all that is spliced in.

mod code;
mod graph;
mod plot;

use crate::analysis::Analysis;
use crate::job::Compiled;
use crate::print;
use crate::report::{Failure, Metric};
use maud::{DOCTYPE, Markup, PreEscaped, html};

/// With more shaders than this, only the first starts open.
const OPEN_SHADERS: usize = 6;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub fn page(title: &str, pipelines: &[Compiled], failures: &[Failure]) -> String {
    let shaders: Vec<(&Compiled, &Analysis)> =
        pipelines.iter().flat_map(|pipeline| pipeline.shaders.iter().map(move |shader| (pipeline, shader))).collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (title) " - Neep" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (title) }
                p.note {
                    "Neep " (env!("CARGO_PKG_VERSION"))
                    @if let Some(first) = pipelines.first() { ", for the " (first.gpu.name) }
                    ". The figures come from a model, and none was measured on hardware."
                }
                @if shaders.is_empty() { p { "There are no pipelines to show." } } @else { (overview(&shaders)) }
                @if !failures.is_empty() {
                    h2 { "Failures" }
                    @for failure in failures { pre.failure { (failure.message) } }
                }
                @for (index, (pipeline, shader)) in shaders.iter().enumerate() {
                    details id={ "s" (index) } open[index == 0 || shaders.len() <= OPEN_SHADERS] {
                        summary { b { (shader.summary.stage) } " " span.name { (pipeline.name) } }
                        (details(&format!("s{index}"), shader))
                    }
                }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string()
}

/// A cell whose background shows a part of a whole.
fn bar(part: u64, whole: u64) -> Markup {
    html! { td.bar style={ "--part:" (100 * part / whole.max(1)) "%" } { (part) } }
}

fn overview(shaders: &[(&Compiled, &Analysis)]) -> Markup {
    let profiled = shaders.iter().any(|(_, shader)| shader.summary.executed.is_some());
    let executed: u64 = shaders.iter().filter_map(|(_, shader)| shader.summary.executed).map(|it| it.slots).sum();
    let profile_columns = ["pipeline executed", "stage executed", "lane use"].into_iter().filter(|_| profiled);
    let metrics = Metric::columns(shaders.iter().map(|(_, shader)| &shader.summary));
    html! {
        table #overview {
            thead { tr {
                th.text { button { "pipeline" } }
                th.text { button { "stage" } }
                @for name in profile_columns.chain(metrics.iter().map(|metric| metric.name())) { th { button { (name) } } }
            } }
            tbody { @for (index, (pipeline, shader)) in shaders.iter().enumerate() { tr {
                td.text { a href={ "#s" (index) } { (pipeline.name) } }
                td.text { (shader.summary.stage) }
                @if let Some(own) = shader.summary.executed {
                    (bar(pipeline.executed_slots(), executed))
                    (bar(own.slots, executed))
                    td { (own.lane_use(shader.summary.wave_size)) }
                }
                @for metric in &metrics { td { (metric.of(&shader.summary)) } }
            } } }
        }
    }
}

/// `id` starts the id of each instruction's row.
fn details(id: &str, shader: &Analysis) -> Markup {
    let summary = &shader.summary;
    html! {
        dl {
            @if !summary.file.is_empty() { dt { "file" } dd.file { (summary.file) " (" (summary.entry_point) ")" } }
            @for (label, fact) in print::facts(summary) { dt { (label) } dd { (fact) } }
            @for advice in &summary.advice { dt { "advice" } dd.advice { (advice.text) } }
        }
        h3 { "Live registers, in vec4, by instruction" }
        (plot::live_registers(id, shader))
        div.panes {
            @if let Some(source) = code::source(shader) { div { h3 { "Source" } div.pane { (source) } } }
            div { h3 { "Assembly" } div.pane { (code::assembly(id, shader)) } }
            div.flow { h3 { "Control flow" } div.pane { (graph::control_flow(id, shader)) } }
        }
    }
}
