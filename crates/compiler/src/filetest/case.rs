//! One case of a file test: a function, the passes to run on it, and what must hold afterwards.

use super::interpret::interpret;
use super::matcher::Matcher;
use crate::analysis::{Divergence, Liveness, Runs};
use crate::debug::Pass;
use crate::ir::{self, Function, Listing, Op, Parsed, Program};
use crate::opt;
use crate::pipeline;
use crate::request::Options;
use neep_hw::gpu::GPUS;
use neep_hw::stage::{ComputeInterface, Interface};
use neep_hw::{Gpu, Stage};
use neep_isa::listing::disassemble_words;
use std::error::Error;
use std::fmt;

type Fallible<T> = Result<T, Box<dyn Error>>;

/// The dwords of constant tables that the const file takes in a test: few, so that a short table can pass the limit.
const TABLE_BUDGET: usize = 16;
const REGISTER_BUDGET: u32 = 64;

pub enum Failure {
    /// A `check` or `check-not` line does not hold.
    Mismatch(String),
    /// The case is malformed, a pass fails, or a `run` line does not hold.
    Fault(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Failure::Mismatch(why) | Failure::Fault(why)) = self;
        out.write_str(why)
    }
}

#[derive(Clone, Default)]
pub struct Case {
    /// The file and the line.
    pub location: String,
    text: String,
    /// Each `; key: value` line: those at the head of the file, then the case's own.
    directives: Vec<(String, String)>,
}

/// A comment whose first word is in lower case and ends in a colon.
fn directive(line: &str) -> Option<(String, String)> {
    let (key, value) = line.trim_start().strip_prefix("; ")?.split_once(':')?;
    let is_key = key.chars().all(|character| character.is_ascii_lowercase() || character == '-');
    is_key.then(|| (key.to_owned(), value.trim().to_owned()))
}

impl Case {
    /// Each case of a file runs from one `func` to the next.
    pub fn read_all(path: &str, text: &str) -> Vec<Self> {
        let mut head = Self::default();
        let mut cases = Vec::new();
        for (line, number) in text.lines().zip(1..) {
            if line.starts_with("func ") {
                cases.push(Self { location: format!("{path}:{number}"), ..head.clone() });
            }
            let case = cases.last_mut().unwrap_or(&mut head);
            case.directives.extend(directive(line));
            case.text += line;
            case.text += "\n";
        }
        cases
    }

    pub fn skipping(&self, pass: Pass) -> Self {
        let mut case = self.clone();
        case.directives.push(("debug".to_owned(), format!("skip={pass}")));
        case
    }

    fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.directives.iter().filter(move |(found, _)| found == key).map(|(_, value)| value.as_str())
    }

    /// A case's own setting overrides the file's.
    fn setting(&self, key: &str) -> Option<&str> {
        self.all(key).last()
    }

    pub fn run(&self) -> Result<(), Failure> {
        let fault = |why: Box<dyn Error>| Failure::Fault(why.to_string());
        self.check_directives().map_err(fault)?;
        let Parsed { function, inputs } = ir::parse(&self.text).map_err(Failure::Fault)?;
        let listing = self.run_passes(function, &inputs).map_err(fault)?;

        let mut matcher = Matcher::new(&listing, inputs.iter().map(|(name, _)| name.as_str()));
        if let Some(pattern) = self.all("check").find(|pattern| !matcher.advance_to(pattern)) {
            return Err(Failure::Mismatch(format!("`{pattern}` is missing from\n{listing}")));
        }
        if let Some(pattern) = self.all("check-not").find(|pattern| matcher.occurs(pattern)) {
            return Err(Failure::Mismatch(format!("`{pattern}` must not be in\n{listing}")));
        }
        Ok(())
    }

    fn check_directives(&self) -> Fallible<()> {
        const ASSERTIONS: [&str; 3] = ["check", "check-not", "run"];
        const SETTINGS: [&str; 6] = ["relaxed-colors", "passes", "gpu", "stage", "debug", "producer"];
        let mut keys = self.directives.iter().map(|(key, _)| key.as_str());
        if let Some(key) = keys.clone().find(|key| !ASSERTIONS.contains(key) && !SETTINGS.contains(key)) {
            return Err(format!("`{key}` is none of {ASSERTIONS:?} and {SETTINGS:?}").into());
        }
        if keys.any(|key| ASSERTIONS.contains(&key)) { Ok(()) } else { Err("the case asserts nothing".into()) }
    }

    fn options(&self) -> Fallible<Options> {
        let gpu = self.setting("gpu").map_or(Some(GPUS[0]), Gpu::named).ok_or("there is no such GPU")?;
        let mut options = Options::new(gpu);
        options.debug = self.all("debug").collect::<Vec<_>>().join(",").parse()?;
        options.validate = true;
        // There is no next stage, and yet the outputs must stay.
        options.partial = true;
        Ok(options)
    }

    /// Gives the text that the checks look at.
    fn run_passes(&self, mut function: Function, inputs: &[(String, Op)]) -> Fallible<String> {
        let options = self.options()?;
        let settings = opt::Settings {
            shader: "the test",
            optimizes: true,
            debug: &options.debug,
            table_budget: TABLE_BUDGET,
            register_budget: REGISTER_BUDGET,
            replacements: &[],
        };
        self.check_runs(&function, inputs).map_err(|why| format!("before the passes, {why}"))?;
        for pass in self.setting("passes").ok_or("the case has no `passes` line")?.split(',').map(str::trim) {
            function = match pass {
                "simplify" => opt::simplify(function, settings)?,
                "optimize" => opt::optimize(function, settings, &mut Default::default())?.function,
                "refine" => self.refine(function, settings)?,
                "varyings" => self.link_with_producer(function, &options)?.1,
                "producer" => return Ok(live_text(&self.link_with_producer(function, &options)?.0, &[])),
                "dead-code" => function,
                "divergence" => return Ok(describe_divergence(&function)),
                "runs" => return Ok(describe_runs(&function)),
                "codegen" => return self.assembly(function, &options),
                _ => return Err(format!("there is no pass `{pass}`").into()),
            };
            ir::validate(&function)?;
            let outcome = self.check_runs(&function, inputs);
            outcome.map_err(|why| format!("after {pass}, {why} in\n{}", live_text(&function, inputs)))?;
        }
        Ok(live_text(&function, inputs))
    }

    /// Evaluates each line of the form `; run: 2, 3.0 == 5, 6`.
    fn check_runs(&self, function: &Function, inputs: &[(String, Op)]) -> Fallible<()> {
        for line in self.all("run") {
            let (arguments, results) = line.split_once("==").ok_or("a `run` line needs `==`")?;
            let arguments = numbers(arguments)?;
            if arguments.len() != inputs.len() {
                return Err(format!("`{line}` does not have an argument for each input").into());
            }
            let expected = if results.trim() == "discard" { None } else { Some(numbers(results)?) };
            let given: Vec<_> = inputs.iter().map(|&(_, op)| op).zip(arguments).collect();
            let found = interpret(function, &given)?;
            if found != expected {
                return Err(format!("`{line}` gives {found:#x?}").into());
            }
        }
        Ok(())
    }

    fn assembly(&self, function: Function, options: &Options) -> Fallible<String> {
        let compute = ComputeInterface { local_size: [64, 1, 1], ..Default::default() };
        let name = self.setting("stage").unwrap_or("vertex");
        let (stage, interface) = match name {
            "vertex" | "binning" => (Stage::Vertex, Interface::Vertex(Default::default())),
            "fragment" => (Stage::Fragment, Interface::Fragment(Default::default())),
            "compute" => (Stage::Compute, Interface::Compute(compute)),
            _ => return Err("the stages are vertex, binning, fragment and compute".into()),
        };
        let shaders = pipeline::generate_alone(stage, program(function, interface), options)?;
        let shader = &shaders[usize::from(name == "binning")];
        Ok(disassemble_words(&shader.code, options.gpu.generation)?)
    }

    fn refine(&self, function: Function, settings: opt::Settings<'_>) -> Fallible<Function> {
        let relaxed_colors = self.setting("relaxed-colors").unwrap_or("0").parse()?;
        let mut optimized = opt::Optimized { function, liveness: None };
        optimized.refine(opt::Refinement { stage: Stage::Fragment, relaxed_colors, producer: None }, settings);
        Ok(optimized.function)
    }

    /// Gives the producer and the fragment shader.
    fn link_with_producer(&self, function: Function, options: &Options) -> Fallible<(Function, Function)> {
        let producer = ir::parse(self.setting("producer").ok_or("the case has no `producer` line")?)?.function;
        let producer = program(producer, Interface::Vertex(Default::default()));
        let fragment = program(function, Interface::Fragment(Default::default()));
        let [producer, fragment] = pipeline::optimize_after(producer, fragment, options)?;
        Ok((producer.function, fragment.function))
    }
}

fn program(function: Function, interface: Interface) -> Program {
    Program {
        function,
        interface,
        signature: Default::default(),
        feedback: Default::default(),
        subgroup_size: None,
        relaxed_colors: 0,
        indexed_uniforms: Default::default(),
        source: Default::default(),
    }
}

fn numbers(list: &str) -> Fallible<Vec<u32>> {
    let words = list.split(',').map(str::trim).filter(|word| !word.is_empty());
    words.map(|word| Ok(ir::parse_constant(word).ok_or_else(|| format!("`{word}` is not a number"))?.1)).collect()
}

/// What the back end would be given, with the names that the case gave its inputs.
fn live_text(function: &Function, inputs: &[(String, Op)]) -> String {
    let liveness = Liveness::new(function, &function.outputs);
    let mut listing = Listing::new(function, |value| liveness.is_live(value));
    for (inst, shown) in function.insts.iter().zip(&mut listing.names) {
        if let (Some(shown), Some((name, _))) = (shown, inputs.iter().find(|&&(_, op)| op == inst.op)) {
            shown.clone_from(name);
        }
    }
    listing.to_string()
}

/// A line for each branch, such as `block0: divergent`.
fn describe_divergence(function: &Function) -> String {
    let divergence = Divergence::new(function, &Liveness::new(function, &function.outputs));
    let branches = function.block_ids().filter(|&block| function[block].terminator.successors().len() > 1);
    let kind = |block| if divergence.splits(block) { "divergent" } else { "uniform" };
    branches.map(|block| format!("{block}: {}\n", kind(block))).collect()
}

/// A line for each block with how often it runs, such as `block1: 8`, and one for the loops that were not counted.
fn describe_runs(function: &Function) -> String {
    let runs = Runs::new(function, &Liveness::new(function, &function.outputs));
    let lines: String =
        function.block_ids().map(|block| format!("{block}: {}\n", runs.blocks[block.index()])).collect();
    format!("{lines}uncounted: {}\n", runs.uncounted_loops)
}
