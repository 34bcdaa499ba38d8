//! A context keeps its buffers. This test counts the whole process's memory, so it has a program to itself.

use neep_compiler::{Context, Options, Source, Stage, gpu, infer_layout};
use peakmem_alloc::{PeakMemAlloc, PeakMemAllocTrait};
use std::alloc::System;

#[global_allocator]
static HEAP: PeakMemAlloc<System> = PeakMemAlloc::new(System);

#[test]
fn a_second_compile_needs_less_new_memory() {
    let words: Vec<u32> = bytemuck::pod_collect_to_vec(include_bytes!("../../../shaders/collatz.comp.spv"));
    let layout = infer_layout(&[&words]).unwrap();
    let sources = [Source::new(Stage::Compute, &words, "main")];
    let new_memory = |context: &mut Context| {
        HEAP.reset_peak_memory();
        context.compile(&sources, &layout, &Options::new(&gpu::A660)).unwrap();
        HEAP.get_peak_memory()
    };
    // Whatever the process allocates only once must not count for the context.
    new_memory(&mut Context::new());

    let mut context = Context::new();
    let first = new_memory(&mut context);
    let second = new_memory(&mut context);
    assert!(second < first, "{first} bytes, then {second}");
}
