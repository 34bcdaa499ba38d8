//! Modules at and past the limits of docs/architecture.md.

use crate::builder::*;
use neep_compiler::ErrorKind::Limit;
use spirv::{LoopControl, Op, StorageClass};

#[track_caller]
fn assert_compiles(words: &[u32]) {
    assert_eq!(try_compile(words).map(|shaders| shaders.len()), Ok(1));
}

#[test]
fn the_id_bound_and_the_module_have_a_size() {
    let mut words = Module::new().main(|_| {});
    words[3] = 1 << 22;
    assert_compiles(&words);
    words[3] += 1;
    assert_refused(&words, Limit, &["id bound"]);
    words[3] = 100;
    words.resize((1 << 24) + 1, 1 << 16 | Op::Nop as u32);
    assert_refused(&words, Limit, &["16777216 words"]);
}

#[test]
fn types_nest_255_deep() {
    let nested = |depth: u32| {
        let mut module = Module::new();
        let ty = (0..depth).fold(UINT, |inner, _| module.ty(Op::TypeStruct, &[inner]));
        let variable = module.variable(StorageClass::Workgroup, ty);
        module.main(|module| module.add(Op::CopyMemory, &[variable, variable]))
    };
    assert_compiles(&nested(255));
    assert_refused(&nested(256), Limit, &["255 deep", "OpTypeStruct"]);
}

#[test]
fn a_value_has_at_most_65536_scalars() {
    let copying = |class: StorageClass, lengths: &[u32]| {
        let mut module = Module::new();
        let ty = lengths.iter().fold(UINT, |element, &length| module.array(element, length));
        let variable = module.variable(class, ty);
        module.main(|module| module.add(Op::CopyMemory, &[variable, variable]))
    };
    assert_compiles(&copying(StorageClass::Private, &[1 << 16]));
    assert_refused(&copying(StorageClass::Private, &[(1 << 16) + 1]), Limit, &["65536 scalars", "OpCopyMemory"]);
    assert_refused(&copying(StorageClass::Private, &[u32::MAX; 9]), Limit, &["65536 scalars"]);
    assert_refused(&copying(StorageClass::Workgroup, &[8193]), Limit, &["32768 bytes"]);
}

#[test]
fn a_type_with_no_scalars_may_still_be_too_large_to_walk() {
    let mut module = Module::new();
    let empty = module.ty(Op::TypeStruct, &[]);
    let ty = (0..100).fold(empty, |inner, _| module.ty(Op::TypeStruct, &[inner, inner]));
    let variable = module.variable(StorageClass::Workgroup, ty);
    assert_refused(&module.main(|module| _ = module.value(Op::Load, ty, &[variable])), Limit, &["steps", "OpLoad"]);
}

/// Each function calls the next `calls` times.
fn call_tree(depth: u32, calls: u32, leaf: fn(&mut Module)) -> Vec<u32> {
    let mut module = Module::new();
    let mut callee = module.id();
    module.function(callee, leaf);
    for _ in 1..depth {
        let caller = module.id();
        module.function(caller, |module| (0..calls).for_each(|_| _ = module.value(Op::FunctionCall, VOID, &[callee])));
        callee = caller;
    }
    module.main(|module| _ = module.value(Op::FunctionCall, VOID, &[callee]))
}

#[test]
fn calls_nest_128_deep_with_the_entry_point() {
    assert_compiles(&call_tree(127, 1, |module| _ = module.work()));
    assert_refused(&call_tree(128, 1, |_| {}), Limit, &["128 deep", "OpFunctionCall"]);
}

#[test]
fn inlining_that_doubles_at_each_level_is_stopped() {
    assert_compiles(&call_tree(11, 2, |module| _ = module.work()));
    assert_refused(&call_tree(60, 2, |module| _ = module.work()), Limit, &["after inlining"]);
    assert_refused(&call_tree(60, 2, |_| {}), Limit, &["after inlining"]);
}

#[test]
fn selections_nest_1023_deep() {
    let nested = |depth: u32| {
        let mut module = Module::new();
        let holds = module.value(Op::ConstantTrue, BOOL, &[]);
        module.main(|module| {
            let merges: Vec<u32> = (0..depth).map(|_| module.id()).collect();
            for &merge in &merges {
                let inside = module.id();
                module.add(Op::SelectionMerge, &[merge, 0]);
                module.add(Op::BranchConditional, &[holds, inside, merge]);
                module.add(Op::Label, &[inside]);
            }
            for &merge in merges.iter().rev() {
                module.work();
                module.add(Op::Branch, &[merge]);
                module.add(Op::Label, &[merge]);
            }
        })
    };
    assert_compiles(&nested(1023));
    assert_refused(&nested(1024), Limit, &["1023 deep", "OpSelectionMerge"]);
}

#[test]
fn a_switch_of_many_cases_needs_few_entries_of_the_branch_stack() {
    let words = Module::new().main(|module| {
        let (selector, merge) = (module.work(), module.id());
        let cases: Vec<[u32; 2]> = (0..2000).map(|literal| [3 * literal, module.id()]).collect();
        module.add(Op::SelectionMerge, &[merge, 0]);
        module.add(Op::Switch, &[&[selector, merge], cases.as_flattened()].concat());
        for [_, label] in cases {
            module.add(Op::Label, &[label]);
            module.work();
            module.add(Op::Branch, &[merge]);
        }
        module.add(Op::Label, &[merge]);
    });
    let depth = try_compile(&words).unwrap()[0].footprint.branch_stack;
    assert!(depth <= 4, "{depth}");
}

/// Loops of `trips` turns within each other, each of which asks to be unrolled.
fn counted_loops(module: &mut Module, depth: u32, [one, trips]: [u32; 2]) {
    if depth == 0 {
        module.work();
        return;
    }
    let [before, header, body, latch, after, next] = [(); 6].map(|()| module.id());
    module.add(Op::Branch, &[before]);
    module.add(Op::Label, &[before]);
    module.add(Op::Branch, &[header]);
    module.add(Op::Label, &[header]);
    let counter = module.value(Op::Phi, UINT, &[ZERO, before, next, latch]);
    let goes_on = module.value(Op::ULessThan, BOOL, &[counter, trips]);
    module.add(Op::LoopMerge, &[after, latch, LoopControl::UNROLL.bits()]);
    module.add(Op::BranchConditional, &[goes_on, body, after]);
    module.add(Op::Label, &[body]);
    counted_loops(module, depth - 1, [one, trips]);
    module.add(Op::Branch, &[latch]);
    module.add(Op::Label, &[latch]);
    module.add(Op::IAdd, &[UINT, next, counter, one]);
    module.add(Op::Branch, &[header]);
    module.add(Op::Label, &[after]);
}

#[test]
fn loops_stay_rolled_where_unrolling_would_be_huge() {
    for (depth, trips) in [(1, u32::MAX), (8, 16), (40, 2)] {
        let mut module = Module::new();
        let constants = [1, trips].map(|number| module.value(Op::Constant, UINT, &[number]));
        let shaders = try_compile(&module.main(|module| counted_loops(module, depth, constants))).unwrap();
        assert!(shaders[0].code.len() < 200_000, "{depth} loops of {trips} take {}", shaders[0].code.len());
    }
}

#[test]
fn many_variables_under_branches_of_their_own_compile_or_are_refused() {
    let words = conditional_variables(3000);
    let shader = &try_compile(&words).unwrap()[0];
    assert!(shader.spills > 2500 && shader.code.len() < 3000 * 60, "{} {}", shader.spills, shader.code.len());
    assert_refused(&conditional_variables(33_000), Limit, &["private memory", "130560"]);
}
