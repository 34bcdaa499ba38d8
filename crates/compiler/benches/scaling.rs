//! How the time and the memory of a compile grow when a shader is ten times the size.
//!
//! `cargo bench -p neep-compiler --bench scaling`. Each timed compile has a process of its own, so that both sizes
//! must get their memory from the kernel. In one process the allocator keeps a small compile's pages, and not a large one's.

#[allow(dead_code)]
#[path = "../tests/bad_input/builder.rs"]
mod builder;

use builder::{Module, SHARED, UINT, try_compile};
use mimalloc::MiMalloc;
use peakmem_alloc::{PeakMemAlloc, PeakMemAllocTrait};
use spirv::{Op, StorageClass};
use std::process::Command;
use std::time::Instant;

/// The driver's allocator.
#[global_allocator]
static HEAP: PeakMemAlloc<MiMalloc> = PeakMemAlloc::new(MiMalloc);

/// Each time is the least of this many.
const ROUNDS: u32 = 15;

/// A process first compiles a shader of this size, which brings the compiler's own code in.
const WARM_UP_SIZE: u32 = 8;
/// With this, a kind and a size, the program times one compile and prints its seconds.
const TIME_ONE: &str = "--time-one";

const KINDS: [(&str, Writer, u32); 5] = [
    ("straight", |size| shader(straight, size), 2000),
    ("branches", |size| shader(branches, size), 200),
    ("nesting", |size| shader(nesting, size), 80),
    ("spilling", |size| shader(spilling, size), 600),
    ("variables", builder::conditional_variables, 1000),
];

/// Writes a `main` of some size.
type Shape = fn(&mut Module, u32);

/// Writes a module of some size.
type Writer = fn(u32) -> Vec<u32>;

/// Arithmetic that depends on what came before, with a memory access now and then.
fn straight(module: &mut Module, size: u32) {
    let (mut older, mut newer) = (module.work(), module.work());
    for step in 0..size {
        let op = [Op::IAdd, Op::BitwiseXor, Op::IMul, Op::ISub][step as usize % 4];
        let other = if step % 16 == 0 { module.work() } else { older };
        (older, newer) = (newer, module.value(op, UINT, &[newer, other]));
        if step % 16 == 15 {
            module.add(Op::Store, &[SHARED, newer]);
        }
    }
}

/// Opens a selection whose arm changes a variable, and gives the label that closes it.
fn open_selection(module: &mut Module, variable: u32) -> u32 {
    let (condition, arm, merge) = (module.condition(), module.id(), module.id());
    module.add(Op::SelectionMerge, &[merge, 0]);
    module.add(Op::BranchConditional, &[condition, arm, merge]);
    module.add(Op::Label, &[arm]);
    accumulate(module, variable);
    merge
}

fn close_selection(module: &mut Module, merge: u32, variable: u32) {
    module.add(Op::Branch, &[merge]);
    module.add(Op::Label, &[merge]);
    accumulate(module, variable);
}

fn accumulate(module: &mut Module, variable: u32) {
    let (old, step) = (module.value(Op::Load, UINT, &[variable]), module.work());
    let new = module.value(Op::BitwiseXor, UINT, &[old, step]);
    module.add(Op::Store, &[variable, new]);
    module.add(Op::Store, &[SHARED, new]);
}

/// The module's one private variable.
const TOTAL: u32 = 9;

fn branches(module: &mut Module, size: u32) {
    for _ in 0..size {
        let merge = open_selection(module, TOTAL);
        close_selection(module, merge, TOTAL);
    }
}

fn nesting(module: &mut Module, size: u32) {
    let merges: Vec<u32> = (0..size).map(|_| open_selection(module, TOTAL)).collect();
    merges.into_iter().rev().for_each(|merge| close_selection(module, merge, TOTAL));
}

/// Every value is live at once, since the last is needed first.
fn spilling(module: &mut Module, size: u32) {
    let values: Vec<u32> = (0..size).map(|_| module.work()).collect();
    for value in values.into_iter().rev() {
        let step = module.work();
        let mixed = module.value(Op::BitwiseXor, UINT, &[value, step]);
        module.add(Op::Store, &[SHARED, mixed]);
    }
}

fn shader(shape: Shape, size: u32) -> Vec<u32> {
    let mut module = Module::new();
    let private = StorageClass::Private as u32;
    let pointer = module.ty(Op::TypePointer, &[private, UINT]);
    module.add(Op::Variable, &[pointer, TOTAL, private, builder::ZERO]);
    module.main(|module| shape(module, size))
}

fn seconds(words: &[u32]) -> f64 {
    let start = Instant::now();
    try_compile(words).expect("the shader is valid");
    start.elapsed().as_secs_f64()
}

fn time_one(kind: &str, size: &str) {
    let (_, write, _) = KINDS.into_iter().find(|&(name, ..)| name == kind).expect("the kind exists");
    seconds(&write(WARM_UP_SIZE));
    println!("{}", seconds(&write(size.parse().expect("the size is a number"))));
}

fn seconds_in_new_process(kind: &str, size: u32) -> f64 {
    let program = std::env::current_exe().expect("the benchmark has a path");
    let output = Command::new(program).args([TIME_ONE, kind, &size.to_string()]).output().expect("it starts");
    String::from_utf8_lossy(&output.stdout).trim().parse().expect("it prints a time")
}

fn peak_bytes(words: &[u32]) -> f64 {
    HEAP.reset_peak_memory();
    seconds(words);
    HEAP.get_peak_memory() as f64
}

fn main() {
    if let [_, switch, kind, size] = &std::env::args().collect::<Vec<_>>()[..]
        && switch == TIME_ONE
    {
        return time_one(kind, size);
    }
    println!("{:<10}{:>8}{:>10}{:>10}{:>14}{:>16}", "", "size", "ms", "KiB", "time at 10x", "memory at 10x");
    for (name, write, size) in KINDS {
        let (mut time, mut long) = (f64::INFINITY, f64::INFINITY);
        // They take turns, so that a change in the machine's speed falls on both alike.
        for _ in 0..ROUNDS {
            time = time.min(seconds_in_new_process(name, size));
            long = long.min(seconds_in_new_process(name, 10 * size));
        }
        let (bytes, many) = (peak_bytes(&write(size)), peak_bytes(&write(10 * size)));
        let (millis, kibibytes) = (1e3 * time, bytes / 1024.0);
        println!("{name:<10}{size:>8}{millis:>10.2}{kibibytes:>10.0}{:>14.1}{:>16.1}", long / time, many / bytes);
    }
}
