//! Seeded GLSL programs whose results every correct driver must agree on, bit for bit.
//!
//! A seed names one program only while the random choices are made in the same order.

mod body;
mod templates;
mod tree;

use body::{Body, Rules};
use templates::{COMPUTE_EFFECTS, DERIVATIVES, EXCHANGE, FRAGMENT_EFFECTS};
use tree::{Edit, Node, Piece};

use crate::glsl::GlslShader;
use crate::random::Random;
use crate::vulkan::Work;

const HELPERS: &str = include_str!("../../shaders/generated.glsl");

/// Eight cells of 4 by 8 pixels, each of two triangles whose edges miss the pixels' centres.
const VERTEX_START: &str = "
    uint cell = gl_VertexIndex / 6, corner = gl_VertexIndex % 6, seed = fetched.x;
    vec2 position = vec2(cell % 4u + (0x32u >> corner & 1u), cell / 4u + (0x2cu >> corner & 1u)) * vec2(0.25, 0.5);
    gl_Position = vec4(position * 2.0 - 1.0, 0.5, 1.0);
    place = position + 1.0 / 64.0;";
const FRAGMENT_START: &str = "
    uvec2 pixel = uvec2(gl_FragCoord.xy);
    uint seed = (pixel.x * 2654435761u ^ pixel.y * 40503u) * 2246822519u;";

#[derive(Clone)]
pub struct Program {
    stages: Vec<(&'static str, Node)>,
    optimized: bool,
    pub work: Work,
}

/// Functions that `main` can call, and the rules for it with their count.
fn functions<'a>(random: &mut Random, rules: Rules<'a>, pieces: &mut Vec<Piece>) -> Rules<'a> {
    let count = random.pick(&[0, 0, 1, 1, 2]);
    for index in 0..count {
        let exits = &["if ($b) return $u;"];
        let rules = Rules {
            pressure: 3,
            crowded: &[],
            callees: index,
            inputs: &["seed", "shared_value"],
            exits,
            collective: &[],
            ..rules
        };
        let size = 1 + random.below(4);
        let header = format!("\nuint function{index}(uint seed, float scale, inout uint shared_value) {{ ");
        pieces.push(Piece::Text(header));
        let ending = ["shared_value += sum.x + uint(int(scale));".into(), "return sum.y ^ sum.z + sum.w;".into()];
        pieces.push(Body::new(random, rules).generate(size, &ending));
        pieces.push(Piece::Text(" return seed; }\n".into()));
    }
    Rules { callees: count, ..rules }
}

/// A shader of `declarations`, functions, and a `main` of `start`, random statements and `ending`.
fn shader(random: &mut Random, rules: Rules, [declarations, start]: [&str; 2], size: usize, ending: &[String]) -> Node {
    let mut pieces = vec![Piece::Text(format!("{HELPERS}{declarations}\n"))];
    let rules = functions(random, rules, &mut pieces);
    pieces.push(Piece::Text(format!("\nvoid main() {{{start}\n")));
    pieces.push(Body::new(random, rules).generate(size, ending));
    pieces.push(Piece::Text("}\n".into()));
    Node(pieces)
}

/// The variables of `main`. The largest counts exceed the register file.
fn pressure(random: &mut Random) -> Rules<'static> {
    let (pressure, crowded): (usize, &[char]) = match random.below(100) {
        0 => (190 + random.below(60), &[]),
        1..4 => (55 + random.below(20), random.pick(&[&['l', 'w'], &['l', 'h'], &['q', 'c'], &['l', 'm']])),
        4..9 => (40 + random.below(60), &[]),
        _ => (3 + random.below(10), &[]),
    };
    Rules { pressure, crowded, is_relaxed: random.percent(25), ..Rules::default() }
}

impl Program {
    pub fn compute(seed: u64) -> Program {
        let random = &mut Random::new(seed);
        let [width, height] =
            random.pick(&[[1, 1], [7, 3], [32, 1], [64, 1], [8, 8], [100, 1], [16, 8], [16, 15], [500, 1]]);
        let fibers = width * height;
        let uses_barriers = random.percent(30);
        let declarations = format!(
            "layout(local_size_x = {width}, local_size_y = {height}) in;\nshared uint cells[{}];\nuint id;",
            2 * fibers
        );
        let start = format!(
            "\n    id = gl_WorkGroupID.x * {fibers}u + gl_LocalInvocationIndex;\n    uint seed = words[id];\n    \
             cells[2u * gl_LocalInvocationIndex] = id;\n    cells[2u * gl_LocalInvocationIndex + 1u] = seed;"
        );
        let rules = Rules {
            inputs: &["seed", "id", "gl_LocalInvocationID.x", "gl_GlobalInvocationID.y", "gl_WorkGroupID.x"],
            loads: true,
            effects: COMPUTE_EFFECTS,
            exits: if uses_barriers { &[] } else { &["if ($b) { results[16u * id] = $u; return; }"] },
            collective: if uses_barriers { &[EXCHANGE] } else { &[] },
            ..pressure(random)
        };
        let values = ["sum.x", "sum.y", "sum.z", "sum.w", "global0", "global1"];
        let ending: Vec<_> =
            (0..).zip(values).map(|(index, value)| format!("results[16u * id + {index}u] = {value};")).collect();
        let size = 4 + random.below(20);
        let stages = vec![("comp", shader(random, rules, [&declarations, &start], size, &ending))];
        Program { stages, optimized: false, work: Work::Dispatch([(500 / fibers).min(3), 1, 1]) }
    }

    pub fn graphics(seed: u64) -> Program {
        let random = &mut Random::new(!seed);
        // The locations of two varyings, which leave gaps for the linker to close.
        let first = 1 + random.below(6);
        let second = 7 + random.below(8);
        let varyings = |way: &str| {
            format!(
                "layout(location = 0) {way} vec2 place;\nlayout(location = {first}) flat {way} uvec4 passed;\n\
                 layout(location = {second}, component = 1) flat {way} uint extra;\n\
                 layout(location = 15) {way} float level;\n\
                 layout(location = 15, component = 1) {way} mediump float shade;\n"
            )
        };
        let rules = Rules {
            inputs: &["seed", "fetched.y", "fetched.w", "uint(gl_VertexIndex)"],
            loads: true,
            ..pressure(random)
        };
        let start = format!("{VERTEX_START}\n    passed = fetched; extra = cell; level = shade = float(cell);");
        let ending = ["passed = sum;".into(), "extra = global0 + $u;".into()];
        let declarations = varyings("out") + "layout(location = 0) in uvec4 fetched;";
        let size = 2 + random.below(8);
        let vertex = shader(random, rules, [&declarations, &start], size, &ending);

        let rules = Rules {
            inputs: &[
                "seed",
                "passed.x",
                "passed.z",
                "extra",
                "uint(place.x * 16.0)",
                "uint(level + 0.5)",
                "pixel.y",
                "uint(gl_FrontFacing)",
            ],
            effects: if random.percent(50) { FRAGMENT_EFFECTS } else { &[] },
            exits: &["if (($u & 3u) == 0u) discard;", "if ($b) { color.y = $u; return; }"],
            collective: DERIVATIVES,
            ..pressure(random)
        };
        let start = format!("{FRAGMENT_START}\n    color = uvec4(1);");
        let ending =
            ["color = sum + global1;".into(), random.pick(&["color += passed;", "color.x += passed.y;"]).into()];
        let declarations = varyings("in") + "layout(location = 0) out uvec4 color;";
        let size = 3 + random.below(12);
        let fragment = shader(random, rules, [&declarations, &start], size, &ending);
        Program { stages: vec![("vert", vertex), ("frag", fragment)], optimized: false, work: Work::Draw(48) }
    }

    /// The same program, after `spirv-opt -O`.
    pub fn optimized(&self) -> Program {
        Program { optimized: true, ..self.clone() }
    }

    pub fn sources(&self) -> Vec<GlslShader> {
        let source = |(stage, node): &(&'static str, Node)| {
            let mut text = String::new();
            node.print(&mut text, 0);
            GlslShader { stage, text, optimized: self.optimized }
        };
        self.stages.iter().map(source).collect()
    }

    /// A smaller program that still `fails`. It makes each edit that keeps the failure, the larger kinds first.
    pub fn reduce(mut self, mut fails: impl FnMut(&Program) -> bool) -> Program {
        use Edit::*;
        for edit in [DropStatement, Unwrap, DropStatement, MakeConstant, Lift(0), Lift(1), Unwrap, DropStatement] {
            // The places where the edit has lost the failure. One where it has not is gone.
            let mut needed = 0;
            while let Some(smaller) = self.edited(edit, needed) {
                if fails(&smaller) {
                    self = smaller;
                } else {
                    needed += 1;
                }
            }
        }
        self
    }

    /// The program with an edit made after passing over `skip` places for it, if it has that many.
    fn edited(&self, edit: Edit, mut skip: usize) -> Option<Program> {
        let mut program = self.clone();
        for (_, node) in &mut program.stages {
            if node.edit(edit, &mut skip) {
                return Some(program);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(program: &Program) -> String {
        program.sources().into_iter().map(|source| source.text).collect()
    }

    #[test]
    fn a_seed_names_one_program() {
        assert_eq!(text(&Program::graphics(5)), text(&Program::graphics(5)));
        assert_ne!(text(&Program::compute(5)), text(&Program::compute(6)));
    }

    #[test]
    fn reduction_keeps_the_failure_and_little_else() {
        let fails = |program: &Program| text(program).contains("findMSB");
        let program = (0..).map(Program::compute).find(fails).unwrap();
        let reduced = text(&program.reduce(fails));
        assert_eq!(reduced.matches("findMSB").count(), 1);
        assert!(!reduced.contains("sum["), "{reduced}");
    }
}
