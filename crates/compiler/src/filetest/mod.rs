//! Runs the file tests in `tests/files`. `docs/architecture.md` describes their format.

mod case;
mod interpret;
mod matcher;
mod random_choices;
mod random_flow;
mod whole_shaders;

use crate::debug::{DebugOptions, Pass};
use crate::opt::Settings;
use crate::rules::{rules_used_by, without_rule};
use case::{Case, Failure};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The files with this extension in a folder of the crate, and in the folders within it.
fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).sort_by_file_name();
    let paths = walk.into_iter().map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

fn all_cases() -> Vec<Case> {
    let read = |path: PathBuf| Case::read_all(&path.display().to_string(), &fs::read_to_string(&path).unwrap());
    let cases: Vec<Case> = files("tests/files", "ir").into_iter().flat_map(read).collect();
    assert!(!cases.is_empty());
    cases
}

/// The name in each call of [`rule`](crate::rules::rule) in the compiler's source.
fn all_rules() -> Vec<String> {
    let mut names = Vec::new();
    for path in files("src", "rs") {
        let source = fs::read_to_string(path).unwrap();
        let calls = source.split("rule(\"").skip(1);
        names.extend(calls.filter_map(|rest| rest.split_once('"')).map(|(name, _)| name.to_owned()));
    }
    names
}

/// For a function with no stage before it, and with no room for arrays.
fn plain_settings(debug: &DebugOptions) -> Settings<'_> {
    Settings { shader: "the test", optimizes: true, debug, table_budget: 0, register_budget: 0, replacements: &[] }
}

/// Without a rewrite the code is worse, but still right. So only a missed check shows that a case needs it.
fn misses_a_check(outcome: Result<(), Failure>) -> bool {
    matches!(outcome, Err(Failure::Mismatch(_)))
}

#[test]
fn every_case_passes() {
    let report = |case: &Case| case.run().err().map(|failure| format!("{}: {failure}", case.location));
    let failures: Vec<String> = all_cases().iter().filter_map(report).collect();
    assert!(failures.is_empty(), "{} cases fail:\n\n{}", failures.len(), failures.join("\n\n"));
}

#[test]
fn every_rule_has_a_case_that_fails_without_it() {
    let mut untested = BTreeSet::new();
    for name in all_rules() {
        assert!(untested.insert(name.clone()), "two rules are called `{name}`");
    }
    let known = untested.clone();
    for case in all_cases().iter().filter(|case| case.run().is_ok()) {
        for name in rules_used_by(|| _ = case.run()) {
            assert!(known.contains(name), "the search of the source has missed the rule `{name}`");
            if untested.contains(name) && misses_a_check(without_rule(name, || case.run())) {
                untested.remove(name);
            }
        }
    }
    assert!(untested.is_empty(), "no case in tests/files fails without these rules: {untested:?}");
}

#[test]
fn every_optional_pass_has_a_case_that_fails_without_it() {
    let cases = all_cases();
    for &pass in Pass::ALL.iter().filter(|&&pass| pass.is_optional()) {
        let needs_it = |case: &Case| misses_a_check(case.skipping(pass).run()) && case.run().is_ok();
        assert!(cases.iter().any(needs_it), "no case in tests/files fails without `{pass}`");
    }
}

#[test]
fn a_wrong_case_fails() {
    let outcome = |directives: &str| {
        let text = format!("; passes: simplify\nfunc @f(%x) {{ ret (not (add.i %x, 1)) }}\n{directives}");
        Case::read_all("example", &text)[0].run()
    };
    assert!(outcome("; check: %sum = add.i %x, 1\n; check: not %sum\n; check-not: mul.i\n; run: 1 == -3").is_ok());
    let mismatches = [
        "; check: add.i %x, 2",
        "; check: add",
        "; check: not\n; check: add.i",
        "; check: %sum = add.i\n; check: ret %sum",
        "; check-not: add.i",
    ];
    for directives in mismatches {
        assert!(misses_a_check(outcome(directives)), "{directives}");
    }
    for directives in ["; run: 1 == 3", "; run: 1, 2 == -3", "", "; chek: add.i\n; check: not"] {
        assert!(matches!(outcome(directives), Err(Failure::Fault(_))), "{directives}");
    }
}
