//! Modules that break SPIR-V's rules.

use crate::builder::*;
use crate::mutate::{compile_any, mutate};
use neep_compiler::ErrorKind::{Invalid, Unsupported};
use spirv::{Op, StorageClass};
use std::path::Path;
use std::process::Command;

fn seeds() -> Vec<(String, Vec<u32>)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/bad_input/seeds");
    let translate = |entry: std::io::Result<std::fs::DirEntry>| {
        let (path, output) = (entry.unwrap().path(), tempfile::NamedTempFile::new().unwrap());
        let mut command = Command::new("glslangValidator");
        let run = command.args(["--target-env", "vulkan1.3", "-o"]).args([output.path(), &path]).output();
        let run = run.expect("glslangValidator is missing; install glslang-tools");
        assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stdout));
        let words = std::fs::read(output).unwrap().as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect();
        (path.file_name().unwrap().to_string_lossy().into_owned(), words)
    };
    std::fs::read_dir(folder).unwrap().map(translate).collect()
}

#[test]
fn damaged_shaders_end_in_code_or_an_error() {
    let rounds = std::env::var("NEEP_MUTATIONS").map_or(400, |count| count.parse().unwrap());
    for (name, words) in seeds() {
        assert_eq!(compile_any(&words), 1, "{name} itself");
        let mut compiled = 0;
        for seed in 0..rounds {
            let mut random = fastrand::Rng::with_seed(seed);
            let damaged = (0..=random.u8(..3)).fold(words.clone(), |words, _| mutate(&words, &mut random));
            let outcome = std::panic::catch_unwind(|| compile_any(&damaged));
            compiled += outcome.unwrap_or_else(|_| panic!("{name} with seed {seed}")) as u64;
        }
        assert!(0 < compiled && compiled < rounds, "{compiled} of {name} compiled");
    }
}

#[test]
fn a_module_that_is_cut_short_anywhere_is_refused() {
    let words = Module::new().main(|module| _ = module.work());
    assert!(try_compile(&words).is_ok());
    for length in 0..words.len() {
        assert_refused(&words[..length], Invalid, &[]);
    }
}

#[test]
fn a_bad_header_says_what_is_wrong() {
    let changed = |index: usize, word: u32| {
        let mut words = Module::new().main(|_| {});
        words[index] = word;
        words
    };
    assert_refused(&changed(0, 0x464c_457f), Invalid, &["not SPIR-V"]);
    assert_refused(&changed(1, 0x1_0700), Unsupported, &["version 1.7"]);
    assert_refused(&changed(3, 4), Invalid, &["outside the id bound", "OpDecorate"]);
    assert_refused(&changed(5, 17), Invalid, &["word 5 has 0 words"]);
}

#[test]
fn an_error_names_the_instruction_and_its_place() {
    let mut at = 0;
    let words = Module::new().main(|module| {
        at = module.words.len();
        module.add(Op::FAdd, &[UINT, 15, ZERO, ZERO]);
    });
    assert_refused(&words, Invalid, &["not made of floats", &format!("in `%15 = OpFAdd %4 %5 %5` at word {at}")]);
    let refused = |op: Op, operands: &[u32], phrase: &str| {
        let words = Module::new().main(|module| module.add(op, operands));
        assert_refused(&words, Invalid, &[phrase, &format!("Op{op:?}")]);
    };
    refused(Op::IAdd, &[UINT, 15, ZERO], "an operand is missing");
    refused(Op::IAdd, &[UINT, 15, ZERO, 14], "%14 is not defined");
    refused(Op::IAdd, &[UINT, 15, ZERO, UINT], "%4 is not a value");
    refused(Op::IAdd, &[ZERO, 15, ZERO, ZERO], "%5 is not a type");
    refused(Op::Load, &[UINT, 15, ZERO], "%5 is not a pointer");
    refused(Op::Store, &[INDEX, ZERO], "an input is stored to");
    refused(Op::CompositeExtract, &[UINT, 15, ZERO, 0], "has no part 0");
    refused(Op::FunctionCall, &[VOID, 15, ZERO], "%5 is not a function");
    refused(Op::EmitVertex, &[], "only a GS");
}

#[test]
fn recursion_is_refused_however_long_its_cycle() {
    for length in [1, 2, 20] {
        let mut module = Module::new();
        let functions: Vec<u32> = (0..length).map(|_| module.id()).collect();
        for (index, &id) in functions.iter().enumerate() {
            module.function(id, |module| _ = module.value(Op::FunctionCall, VOID, &[functions[(index + 1) % length]]));
        }
        let words = module.main(|module| _ = module.value(Op::FunctionCall, VOID, &[functions[0]]));
        assert_refused(&words, Invalid, &["recursion", "OpFunctionCall"]);
    }
}

#[test]
fn a_value_must_dominate_its_use() {
    let words = Module::new().main(|module| {
        let (condition, inside, after) = (module.condition(), module.id(), module.id());
        module.add(Op::SelectionMerge, &[after, 0]);
        module.add(Op::BranchConditional, &[condition, inside, after]);
        module.add(Op::Label, &[inside]);
        let sum = module.work();
        module.add(Op::Branch, &[after]);
        module.add(Op::Label, &[after]);
        module.add(Op::Store, &[SHARED, sum]);
    });
    assert_refused(&words, Invalid, &["does not dominate", "OpStore"]);
}

#[test]
fn a_loop_with_two_ways_in_is_refused() {
    let words = Module::new().main(|module| {
        let (condition, [first, second, after]) = (module.condition(), [(); 3].map(|()| module.id()));
        module.add(Op::BranchConditional, &[condition, first, second]);
        for (label, other) in [(first, second), (second, first)] {
            module.add(Op::Label, &[label]);
            let condition = module.condition();
            module.add(Op::BranchConditional, &[condition, other, after]);
        }
        module.add(Op::Label, &[after]);
    });
    assert_refused(&words, Invalid, &["goes backwards", "OpBranchConditional"]);
}

#[test]
fn a_type_cannot_contain_itself() {
    let mut module = Module::new();
    let id = module.id();
    module.add(Op::TypeStruct, &[id, UINT, id]);
    assert_refused(&module.main(|_| {}), Invalid, &["is not a type", "OpTypeStruct"]);
}

#[test]
fn an_array_is_empty_only_by_specialisation() {
    let with_length = |op: Op| {
        let mut module = Module::new();
        let length = module.value(op, UINT, &[0]);
        let array = module.ty(Op::TypeArray, &[UINT, length]);
        module.variable(StorageClass::Private, array);
        module.main(|_| {})
    };
    assert_refused(&with_length(Op::Constant), Invalid, &["no elements", "OpTypeArray"]);
    assert!(try_compile(&with_length(Op::SpecConstant)).is_ok());
}

#[test]
fn doubles_are_not_supported() {
    let mut module = Module::new();
    module.ty(Op::TypeFloat, &[64]);
    assert_refused(&module.main(|_| {}), Unsupported, &["64-bit", "OpTypeFloat"]);
}
