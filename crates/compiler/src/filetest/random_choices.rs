//! Selections among random, nearly like computations give the same results after refining as before.

use super::interpret::interpret;
use crate::analysis::Liveness;
use crate::debug::DebugOptions;
use crate::ir::{self, Function, Op, Parsed};
use crate::opt;
use fastrand::Rng;
use neep_hw::Stage;

const INPUTS: usize = 6;
const OPERATIONS: [&str; 7] = ["add.i", "sub.i", "xor", "and", "min.u", "shr", "mul.i"];

/// One step of the computation that all arms share. Operands count the inputs, and then the earlier steps.
enum Step {
    Load { offset: u32 },
    Binary { name: &'static str, operands: [usize; 2] },
}

fn random_steps(random: &mut Rng) -> Vec<Step> {
    let step = |earlier: usize| match random.u8(..5) {
        0 => Step::Load { offset: 4 * random.u32(..4) },
        _ => {
            let recent = (INPUTS + earlier).saturating_sub(random.usize(1..3));
            let operands = [recent, random.usize(..INPUTS + earlier)];
            Step::Binary { name: OPERATIONS[random.usize(..OPERATIONS.len())], operands }
        }
    };
    (0..12).map(step).collect()
}

/// Writes the steps for one arm, with now and then a difference or a store. Gives the names of its values.
fn write_arm(text: &mut String, arm: usize, steps: &[Step], random: &mut Rng) -> Vec<String> {
    // The last two inputs differ from arm to arm.
    let input = |index: usize| format!("%in{}", if index < INPUTS - 2 { index } else { (index + arm) % INPUTS });
    let mut names: Vec<String> = (0..INPUTS).map(input).collect();
    for step in steps {
        let name = format!("%arm{arm}_{}", names.len());
        let work = match *step {
            Step::Load { offset } => format!("load.shared %at #{}", offset + 16 * arm as u32),
            Step::Binary { name, mut operands } => {
                if random.u8(..16) == 0 {
                    operands.reverse();
                }
                format!("{name} {}, {}", names[operands[0]], names[operands[1]])
            }
        };
        *text += &format!("{name} = {work}\n");
        if random.u8(..64) == 0 {
            *text += &format!("store.shared %at, {name} #{}\n", 4 * random.u32(..16));
        }
        names.push(name);
    }
    names
}

/// A tree of selections among these, whose shape follows from the seed.
fn selection(candidates: &[&str], shape: &mut Rng) -> String {
    if let [only] = candidates {
        return only.to_string();
    }
    let (first, second) = candidates.split_at(shape.usize(1..candidates.len()));
    let condition = shape.usize(..3);
    format!("(sel %test{condition}, {}, {})", selection(first, shape), selection(second, shape))
}

fn random_function(random: &mut Rng) -> String {
    let inputs: String = (0..INPUTS).map(|index| format!(", %in{index}")).collect();
    let mut text = format!("func @f(%at, %test0, %test1, %test2{inputs}) {{\n");
    let steps = random_steps(random);
    let arms: Vec<Vec<String>> = (0..random.usize(2..5)).map(|arm| write_arm(&mut text, arm, &steps, random)).collect();
    let shapes = [random.u64(..), random.u64(..)];
    let result = |_| {
        let step = INPUTS + random.usize(steps.len() / 2..steps.len());
        let candidates: Vec<&str> = arms.iter().map(|names| names[step].as_str()).collect();
        match random.u8(..8) {
            0 => candidates[0].to_owned(),
            kind => selection(&candidates, &mut Rng::with_seed(shapes[usize::from(kind == 1)])),
        }
    };
    let results: Vec<String> = (0..4).map(result).collect();
    text + &format!("ret {}\n}}", results.join(", "))
}

fn refined(function: Function) -> Function {
    let debug = DebugOptions::default();
    let settings = super::plain_settings(&debug);
    let mut optimized = opt::Optimized { function, liveness: None };
    optimized.refine(opt::Refinement { stage: Stage::Vertex, relaxed_colors: 0, producer: None }, settings);
    optimized.function
}

fn live_instructions(function: &Function) -> usize {
    let liveness = Liveness::new(function, &function.outputs);
    function.values().filter(|&value| liveness.is_live(value) && !function[value].op.is_floating()).count()
}

#[test]
fn factoring_keeps_every_result() {
    const CASES: u64 = 1000;
    let mut shortened = 0;
    for seed in 0..CASES {
        let mut random = Rng::with_seed(seed);
        let text = random_function(&mut random);
        let Parsed { function: before, inputs } = ir::parse(&text).unwrap();
        let after = refined(before.clone());
        ir::validate(&after).unwrap_or_else(|why| panic!("{why} in\n{text}"));
        shortened += u64::from(live_instructions(&after) < live_instructions(&before));

        for outcomes in 0..8 {
            let bits = |(index, &(_, op)): (usize, &(String, Op))| match index {
                0 => (op, 4 * random.u32(..64)),
                1..=3 => (op, outcomes >> (index - 1) & 1),
                _ => (op, random.u32(..)),
            };
            let given: Vec<_> = inputs.iter().enumerate().map(bits).collect();
            assert_eq!(interpret(&after, &given).unwrap(), interpret(&before, &given).unwrap(), "{given:?} in\n{text}");
        }
    }
    assert!(shortened > CASES / 4, "only {shortened} functions became shorter");
}
