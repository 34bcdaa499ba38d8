//! Fits a layout that was inferred, or captured on another GPU, to a GPU with fewer descriptor sets.

use neep_compiler::{Binding, Conversion, Layout};
use neep_hw::Gpu;

/// The sets that the GPU lacks follow each other in its last one. The driver folds them there too, at other indices.
pub fn fit(layout: Layout, gpu: &Gpu) -> Layout {
    let last = gpu.limits.descriptor_sets as u8 - 1;
    let end = |binding: &Binding| binding.base.saturating_add(binding.count.saturating_mul(binding.stride));
    let slots_of = |set: u8| layout.bindings().iter().filter(|it| it.hardware_set == set).map(end).max().unwrap_or(0);
    let fold = |set: u8, slot: u32| (set.min(last), (last..set).map(slots_of).fold(slot, u32::saturating_add));

    let bindings = layout.bindings().iter().map(|&binding| {
        let (hardware_set, base) = fold(binding.hardware_set, binding.base);
        Binding { hardware_set, base, ..binding }
    });
    let conversions = layout.conversions().iter().map(|&conversion| {
        let (hardware_set, slot) = fold(conversion.hardware_set, conversion.slot);
        Conversion { hardware_set, slot, ..conversion }
    });
    Layout::new(bindings.collect()).with_conversions(conversions.collect())
}
