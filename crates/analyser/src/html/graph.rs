//! The control-flow graph. Blocks stand in address order, which is the order in which a divergent wave runs them;
//! forward branches pass on the right, and loops on the left.

use crate::analysis::Analysis;
use maud::{Markup, html};

const BOX_WIDTH: i32 = 150;
const BOX_HEIGHT: i32 = 26;
const ROW: i32 = 42;
const LANE: i32 = 9;

/// Gives each span of blocks the first lane that no shorter span crosses.
fn lanes(mut spans: Vec<(usize, usize)>) -> Vec<((usize, usize), i32)> {
    spans.sort_by_key(|(first, last)| last - first);
    let mut placed: Vec<((usize, usize), i32)> = Vec::new();
    for span in spans {
        let crossing = placed.iter().filter(|(other, _)| other.0 <= span.1 && span.0 <= other.1);
        let taken: Vec<i32> = crossing.map(|&(_, lane)| lane).collect();
        placed.push((span, (2..).find(|lane| !taken.contains(lane)).unwrap_or(2)));
    }
    placed
}

pub fn control_flow(id: &str, shader: &Analysis) -> Markup {
    let blocks = &shader.graph.blocks;
    let edges = blocks.iter().enumerate().flat_map(|(from, block)| block.successors.iter().map(move |&to| (from, to)));
    let forward = lanes(edges.clone().filter(|(from, to)| *to > from + 1).collect());
    let backward = lanes(edges.clone().filter(|(from, to)| to <= from).map(|(from, to)| (to, from)).collect());
    let margin = |lanes: &[(_, i32)]| LANE * (1 + lanes.iter().map(|&(_, lane)| lane).max().unwrap_or(0));
    let left = margin(&backward);
    let width = BOX_WIDTH + margin(&forward);
    let height = ROW * blocks.len() as i32;
    let top = |block: usize| ROW * block as i32 + 2;
    // An edge leaves low on a box's side and arrives high. Its arrowhead is part of its path.
    let arc = |side: i32, lane: i32, from: usize, to: usize| {
        let head = 5 * lane.signum();
        let start = top(from) + BOX_HEIGHT - 7;
        let end = top(to) + 7;
        format!("M{side} {start}h{}V{end}H{side}l{head} -3v6L{side} {end}", LANE * lane)
    };
    html! {
        svg.graph width=(left + width) height=(height) viewBox={ (-left) " 0 " (left + width) " " (height) } {
            @for (from, _) in edges.filter(|(from, to)| *to == from + 1) {
                path.edge d={ "M" (BOX_WIDTH / 2) " " (top(from) + BOX_HEIGHT) "V" (top(from + 1)) "l-3 -5h6l-3 5" } {}
            }
            @for ((from, to), lane) in forward { path.edge d=(arc(BOX_WIDTH, lane, from, to)) {} }
            @for ((to, from), lane) in backward { path.edge.back d=(arc(0, -lane, from, to)) {} }
            @for (index, block) in blocks.iter().enumerate() {
                @let start = block.instructions.start;
                a href={ "#" (id) "-" (start) } {
                    rect.block y=(top(index)) width=(BOX_WIDTH) height=(BOX_HEIGHT) rx="4" {}
                    text x="8" y=(top(index) + 17) {
                        "l" (start) ": "
                        @if shader.graph.preamble.contains(&(block.instructions.end - 1)) { "preamble" }
                        @else { (crate::text::count(block.slots, "slot")) }
                    }
                }
            }
        }
    }
}
