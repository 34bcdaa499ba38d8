//! Random branches on flags, in and around loops, give the same results after the optimiser as before.

use super::interpret::interpret;
use crate::debug::DebugOptions;
use crate::ir::{self, Buffers, Function, Parsed};
use crate::opt;
use crate::rules::rules_used_by;
use fastrand::Rng;

/// The slots of the total and of the flags. Each loop has a counter after those.
const TOTAL: u32 = 0;
const FLAGS: std::ops::Range<u32> = 1..3;
const DEPTH: u32 = 3;

struct Writer {
    random: Rng,
    text: String,
    labels: u32,
}

impl Writer {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text += "\n";
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("label{}", self.labels)
    }

    fn condition(&mut self) -> String {
        let flag = format!("(load_slot #{})", self.random.u32(FLAGS));
        match self.random.u8(..4) {
            0 => format!("(cmp.u.ne (and (load_slot #{TOTAL}), {}), 0)", 1 << self.random.u32(..4)),
            1 => format!("(cmp.u.eq {flag}, 0)"),
            _ => flag,
        }
    }

    /// The store keeps a branch around this from being flattened.
    fn work(&mut self) {
        let term = self.random.u32(1..100);
        self.line(format!("store_slot (add.i (mul.i (load_slot #{TOTAL}), 3), {term}) #{TOTAL}"));
        if self.random.bool() {
            self.line(format!("store.shared 0, (xor (load.shared 0), (load_slot #{TOTAL}))"));
        }
    }

    fn set_flag(&mut self, flag: u32) {
        let value = if self.random.bool() { self.condition() } else { self.random.u32(..2).to_string() };
        self.line(format!("store_slot {value} #{flag}"));
    }

    /// Two arms that each end by setting a flag, and often a test of that flag.
    fn decision(&mut self, depth: u32, exit: &str) {
        let (flag, condition) = (self.random.u32(FLAGS), self.condition());
        let [first, second, join] = [(); 3].map(|()| self.label());
        self.line(format!("br {condition}, {first}, {second}"));
        for arm in [first, second] {
            self.line(format!("{arm}:"));
            self.statements(depth - 1, exit);
            self.set_flag(flag);
            self.line(format!("jump {join}"));
        }
        self.line(format!("{join}:"));
        if self.random.bool() {
            self.guarded(&format!("(load_slot #{flag})"), depth, exit);
        }
    }

    fn guarded(&mut self, condition: &str, depth: u32, exit: &str) {
        let [arm, join] = [(); 2].map(|()| self.label());
        self.line(format!("br {condition}, {arm}, {join}\n{arm}:"));
        self.work();
        self.statements(depth - 1, exit);
        let target = if self.random.u8(..3) == 0 { exit } else { &join };
        self.line(format!("jump {target}\n{join}:"));
    }

    fn repetition(&mut self, depth: u32) {
        let counter = FLAGS.end + depth;
        let end = if self.random.bool() { "(and %input, 3)" } else { "2" };
        let [head, body, done] = [(); 3].map(|()| self.label());
        self.line(format!("store_slot 0 #{counter}\njump {head}\n{head}:"));
        self.line(format!("br (cmp.u.lt (load_slot #{counter}), {end}), {body}, {done}\n{body}:"));
        self.statements(depth - 1, &done);
        self.line(format!("store_slot (add.i (load_slot #{counter}), 1) #{counter}\njump {head}\n{done}:"));
    }

    /// `exit` is where a break goes.
    fn statements(&mut self, depth: u32, exit: &str) {
        for _ in 0..self.random.u8(..3) {
            match self.random.u8(..if depth == 0 { 1 } else { 5 }) {
                0 => self.work(),
                1 | 2 => self.decision(depth, exit),
                3 => self.repetition(depth),
                _ => {
                    let condition = self.condition();
                    self.guarded(&condition, depth, exit);
                }
            }
        }
    }
}

fn random_function(seed: u64) -> String {
    let mut writer = Writer { random: Rng::with_seed(seed), text: "func @f(%input) {\n".to_owned(), labels: 0 };
    (0..=FLAGS.end + DEPTH).for_each(|_| writer.line("local 1"));
    writer.line(format!("store_slot %input #{TOTAL}"));
    FLAGS.for_each(|flag| writer.line(format!("store_slot (and (shr %input, {flag}), 1) #{flag}")));
    writer.decision(DEPTH, "end");
    writer.statements(DEPTH, "end");
    writer.text + &format!("jump end\nend:\nret (load_slot #{TOTAL}), (load.shared 0)\n}}")
}

fn optimized(function: Function) -> Function {
    let debug = DebugOptions::default();
    opt::optimize(function, super::plain_settings(&debug), &mut Buffers::default()).unwrap().function
}

#[test]
fn threading_keeps_every_result() {
    const CASES: u64 = 1000;
    let mut threaded = 0;
    for seed in 0..CASES {
        let text = random_function(seed);
        let Parsed { function: before, inputs } = ir::parse(&text).unwrap_or_else(|why| panic!("{why} in\n{text}"));
        let mut after = Function::default();
        let rules = rules_used_by(|| after = optimized(before.clone()));
        threaded += u64::from(rules.contains(&"thread-decided-flag"));
        ir::validate(&after).unwrap_or_else(|why| panic!("{why} in\n{text}"));

        for input in 0..32 {
            let given = [(inputs[0].1, input)];
            assert_eq!(interpret(&after, &given).unwrap(), interpret(&before, &given).unwrap(), "{input} in\n{text}");
        }
    }
    assert!(threaded > CASES / 10, "only {threaded} functions were threaded");
}
