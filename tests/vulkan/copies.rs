//! `OpCopyObject` and `OpCopyLogical`: the same value under another id, at no cost.

use crate::constructs::{compute_module, run};
use crate::harness::*;
use ash::vk;

const RESOURCES: &str = "OpDecorate %images DescriptorSet 0
    OpDecorate %images Binding 1
    OpDecorate %samplers DescriptorSet 1
    OpDecorate %samplers Binding 0";

const RESOURCE_TYPES: &str = "%Image = OpTypeImage %float 2D 0 0 0 1 Unknown
    %Sampler = OpTypeSampler
    %Sampled = OpTypeSampledImage %Image
    %Images = OpTypeArray %Image %u2
    %Samplers = OpTypeArray %Sampler %u2
    %to_images = OpTypePointer UniformConstant %Images
    %to_samplers = OpTypePointer UniformConstant %Samplers
    %to_image = OpTypePointer UniformConstant %Image
    %to_sampler = OpTypePointer UniformConstant %Sampler
    %images = OpVariable %to_images UniformConstant
    %samplers = OpVariable %to_samplers UniformConstant
    %zero = OpConstant %float 0
    %beyond = OpConstant %float 1.25
    %place = OpConstantComposite %vec2 %beyond %zero";

/// Samples `%sampled` past the image's right edge, where each sampler reads another texel.
fn sampling(decorations: &str, making: &str) -> Shader {
    let body = format!(
        "{making}
        %texel = OpImageSampleExplicitLod %vec4 %sampled %place Lod %zero
        %red = OpCompositeExtract %float %texel 0
        %whole = OpConvertFToU %uint %red
        OpStore %mine %whole"
    );
    compute_module("%images %samplers", &format!("{RESOURCES}\n{decorations}"), RESOURCE_TYPES, &body, "")
}

/// Images of 10, 11 and of 20, 21; a sampler that repeats and one that clamps.
fn resources(gpu: &Gpu) -> Vec<(u32, u32, Resource)> {
    let images = [10.0f32, 20.0].map(|first| {
        let image = gpu.image(ImageSpec::new(vk::Format::R32_SFLOAT, 2, 1));
        gpu.upload(image, 0, &[first, first + 1.0]);
        (0, 1, Resource::Texture(image))
    });
    let samplers = [vk::SamplerAddressMode::REPEAT, vk::SamplerAddressMode::CLAMP_TO_EDGE]
        .map(|mode| (1, 0, Resource::Sampler(gpu.sampler(vk::SamplerCreateInfo::default().address_mode_u(mode)))));
    [images, samplers].concat()
}

fn assembly(gpu: &Gpu, shader: &Shader, others: &[(u32, u32, Resource)]) -> String {
    let bindings = gpu.bind_at(&[&[(0, 0, Resource::Storage(gpu.buffer(&[0u32; 4])))], others].concat());
    gpu.executables(Compute::new(shader, &bindings).inspectable().create(gpu)).remove(0).assembly
}

#[test]
fn copies_of_a_sampler_an_image_a_sampled_image_and_a_pointer_cost_nothing() {
    let gpu = Gpu::new();
    let resources = resources(&gpu);
    let plain = sampling(
        "",
        "%1 = OpAccessChain %to_image %images %u1
        %2 = OpAccessChain %to_sampler %samplers %u1
        %3 = OpLoad %Image %1
        %4 = OpLoad %Sampler %2
        %sampled = OpSampledImage %Sampled %3 %4",
    );
    let copied = sampling(
        "",
        "%all = OpCopyObject %to_images %images
        %1 = OpAccessChain %to_image %all %u1
        %2 = OpAccessChain %to_sampler %samplers %u1
        %3 = OpCopyObject %to_sampler %2
        %4 = OpLoad %Image %1
        %5 = OpLoad %Sampler %3
        %6 = OpCopyObject %Image %4
        %7 = OpCopyObject %Sampler %5
        %8 = OpSampledImage %Sampled %6 %7
        %sampled = OpCopyObject %Sampled %8",
    );
    assert_eq!(run(&gpu, &copied, [0; 4], &resources), [21; 4]);
    assert_eq!(assembly(&gpu, &copied, &resources), assembly(&gpu, &plain, &resources));
}

#[test]
fn a_copy_of_an_array_of_images_keeps_each_element() {
    let gpu = Gpu::unvalidated();
    let shader = sampling(
        "",
        "%1 = OpLoad %Images %images
        %2 = OpLoad %Samplers %samplers
        %3 = OpCopyObject %Images %1
        %4 = OpCopyObject %Samplers %2
        %5 = OpCompositeExtract %Image %3 1
        %6 = OpCompositeExtract %Sampler %4 0
        %sampled = OpSampledImage %Sampled %5 %6",
    );
    assert_eq!(run(&gpu, &shader, [0; 4], &resources(&gpu)), [20; 4]);
}

#[test]
fn a_copy_is_non_uniform_if_it_alone_is_decorated_so() {
    let gpu = Gpu::new();
    let resources = resources(&gpu);
    let making = "%low = OpBitwiseAnd %uint %given %u1
        %high = OpShiftRightLogical %uint %given %u1
        %1 = OpAccessChain %to_image %images %high
        %2 = OpAccessChain %to_sampler %samplers %low
        %3 = OpLoad %Image %1
        %4 = OpLoad %Sampler %2
        %image = OpCopyObject %Image %3
        %sampler = OpCopyObject %Sampler %4
        %5 = OpSampledImage %Sampled %image %sampler
        %sampled = OpCopyObject %Sampled %5";
    for decorations in
        ["OpDecorate %sampled NonUniform", "OpDecorate %image NonUniform\nOpDecorate %sampler NonUniform"]
    {
        assert_eq!(
            run(&gpu, &sampling(decorations, making), [0, 1, 2, 3], &resources),
            [10, 11, 20, 21],
            "{decorations}"
        );
    }
    assert!(!assembly(&gpu, &sampling("", making), &resources).contains("nonuniform"));
}

fn twins(body: &str) -> Shader {
    compute_module(
        "%source %target %local",
        "OpDecorate %Spread ArrayStride 16
        OpMemberDecorate %Laid 0 Offset 4
        OpMemberDecorate %Laid 1 Offset 16
        OpMemberDecorate %Laid 2 Offset 48
        OpMemberDecorate %Laid 2 RowMajor
        OpMemberDecorate %Laid 2 MatrixStride 16
        OpDecorate %Laid Block
        OpDecorate %Tight ArrayStride 4
        OpMemberDecorate %Packed 0 Offset 0
        OpMemberDecorate %Packed 1 Offset 4
        OpMemberDecorate %Packed 2 Offset 16
        OpMemberDecorate %Packed 2 ColMajor
        OpMemberDecorate %Packed 2 MatrixStride 8
        OpDecorate %Packed Block
        OpDecorate %source DescriptorSet 0
        OpDecorate %source Binding 1
        OpDecorate %target DescriptorSet 0
        OpDecorate %target Binding 2",
        "%mat2 = OpTypeMatrix %vec2 2
        %Spread = OpTypeArray %uint %u2
        %Tight = OpTypeArray %uint %u2
        %Pair = OpTypeArray %uint %u2
        %Triple = OpTypeArray %uint %u3
        %Laid = OpTypeStruct %uint %Spread %mat2
        %Packed = OpTypeStruct %uint %Tight %mat2
        %Plain = OpTypeStruct %uint %Pair %mat2
        %Longer = OpTypeStruct %uint %Triple %mat2
        %to_laid = OpTypePointer Uniform %Laid
        %to_packed = OpTypePointer StorageBuffer %Packed
        %to_plain = OpTypePointer Private %Plain
        %to_private = OpTypePointer Private %uint
        %source = OpVariable %to_laid Uniform
        %target = OpVariable %to_packed StorageBuffer
        %local = OpVariable %to_plain Private",
        &format!("%laid = OpLoad %Laid %source\n{body}"),
        "",
    )
}

#[test]
fn a_logical_copy_goes_between_a_laid_out_struct_and_its_plain_twin() {
    let gpu = Gpu::new();
    let shader = twins(
        "%plain = OpCopyLogical %Plain %laid
        OpStore %local %plain
        %element = OpAccessChain %to_private %local %u1 %given
        %found = OpLoad %uint %element
        OpStore %mine %found
        %again = OpLoad %Plain %local
        %packed = OpCopyLogical %Packed %again
        OpStore %target %packed",
    );
    let source = gpu.buffer(&Vec::from_iter(100..120u32));
    let target = gpu.buffer(&[0u32; 8]);
    let others = [(0, 1, Resource::Uniform(source)), (0, 2, Resource::Storage(target))];
    assert_eq!(run(&gpu, &shader, [0, 1, 1, 0], &others), [104, 108, 108, 104]);
    assert_eq!(target.read::<u32>(), [101, 104, 108, 0, 112, 116, 113, 117]);
}

#[test]
fn a_copy_to_a_type_that_does_not_match_is_a_clear_error() {
    let gpu = Gpu::unvalidated();
    let buffer = gpu.buffer(&[0u32; 20]);
    let bindings = gpu.bind(&[Resource::Storage(buffer), Resource::Uniform(buffer), Resource::Storage(buffer)]);
    for (opcode, ty) in [("OpCopyObject", "%Plain"), ("OpCopyLogical", "%Longer"), ("OpCopyObject", "%float")] {
        assert!(Compute::new(&twins(&format!("%copy = {opcode} {ty} %laid")), &bindings).try_create(&gpu).is_err());
        let message = gpu.messages().concat();
        assert!(message.contains(opcode) && message.contains("has type"), "{message}");
    }
}
