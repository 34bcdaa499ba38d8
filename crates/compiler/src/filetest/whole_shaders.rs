//! Printing and parsing, on the IR of whole shaders.

use crate::ir::{self, Function, Op, Value};
use crate::request::{Options, Source};
use crate::{front, opt};
use neep_hw::gpu::A660;
use std::path::Path;
use std::process::Command;

/// Between them, these use most operations.
const FOLDERS: [&str; 2] = ["../../shaders", "tests/bad_input/seeds"];
const EXTENSIONS: [&str; 11] =
    ["vert", "tesc", "tese", "geom", "frag", "comp", "rgen", "rint", "rchit", "rmiss", "rcall"];

fn spirv_of(path: &Path) -> Vec<u32> {
    let output = tempfile::NamedTempFile::new().unwrap();
    let run =
        Command::new("glslangValidator").args(["--target-env", "vulkan1.3", "-o"]).args([output.path(), path]).output();
    let run = run.expect("glslangValidator is missing; install glslang-tools");
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stdout));
    bytemuck::pod_collect_to_vec(&std::fs::read(output).unwrap())
}

/// The IR of a module's entry point as the front end gives it, and as the optimiser leaves it.
fn functions_of(words: &[u32]) -> [Function; 2] {
    let entry = &front::entry_points(words).unwrap()[0];
    let source = Source { ray_stage: entry.ray_stage, ..Source::new(entry.stage, words, &entry.name) };
    let options = Options { partial: true, ..Options::new(&A660) };
    let layout = front::infer_layout(&[words]).unwrap();
    let translated =
        front::translate_pipeline(&[source], &layout, &options, &mut Default::default()).unwrap().remove(0).function;
    let settings = opt::Settings {
        shader: "",
        optimizes: true,
        debug: &options.debug,
        table_budget: 256,
        register_budget: 64,
        replacements: &[],
    };
    let optimized = opt::optimize(translated.clone(), settings, &mut Default::default()).unwrap();
    [translated, optimized.function]
}

/// All that a function means, written without the printer, and in a way that does not depend on value numbers.
fn meaning(function: &Function) -> Vec<String> {
    let placed: Vec<Value> = function.values().filter(|&value| !function[value].op.is_floating()).collect();
    let name = |value: Value| match placed.binary_search(&value) {
        Ok(position) => position.to_string(),
        Err(_) => {
            format!("{:?}", (function[value].op, function[value].width, function[value].imm, function[value].bits))
        }
    };
    let instruction = |&value: &Value| {
        let inst = function[value];
        let args: Vec<_> = function.args(value).iter().copied().map(name).collect();
        // A later user may mark the first result alone as exact, and only that mark is read.
        let exact = inst.exact && inst.op != Op::Part;
        let bits = inst.op.has_result().then_some(inst.bits);
        format!("{:?}", (inst.op, inst.width, inst.imm, args, exact, inst.scope, bits, inst.block))
    };
    let blocks = function.blocks.iter().map(|data| {
        let test = match data.terminator {
            ir::Terminator::Branch(test, _) => Some((std::mem::discriminant(&test), test.value().map(name))),
            _ => None,
        };
        format!(
            "{:?}",
            (test, data.terminator.successors(), &data.predecessors, data.dominator, data.latch, data.unroll)
        )
    });
    let outputs = function.outputs.iter().map(|&(output, value)| format!("{output:?} {}", name(value)));
    let rest = format!("{:?}", (&function.locals, &function.tables, function.private_bytes, function.needs_lowering));
    placed.iter().map(instruction).chain(blocks).chain(outputs).chain([rest]).collect()
}

#[test]
fn printed_shaders_parse_back_to_the_same_function() {
    let paths = FOLDERS.iter().flat_map(|folder| EXTENSIONS.iter().flat_map(move |it| super::files(folder, it)));
    let paths: Vec<_> = paths.collect();
    assert!(paths.len() >= EXTENSIONS.len());
    for path in paths {
        for function in functions_of(&spirv_of(&path)) {
            let text = function.to_text(|_| true);
            let parsed = ir::parse(&text).unwrap_or_else(|why| panic!("{}: {why}", path.display())).function;
            assert_eq!(parsed.to_text(|_| true), text, "{}", path.display());
            for (found, expected) in meaning(&parsed).into_iter().zip(meaning(&function)) {
                assert_eq!(found, expected, "{}", path.display());
            }

            // What `Shader::ir` shows leaves out dead values, and must parse too.
            let liveness = crate::analysis::Liveness::new(&function, &function.outputs);
            let live_text = function.to_text(|value| liveness.is_live(value));
            ir::parse(&live_text).unwrap_or_else(|why| panic!("{}: {why} in\n{live_text}", path.display()));
        }
    }
}
