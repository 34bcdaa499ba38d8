//! Constructs that have broken shipping drivers.
//!
//! Two more are with their kin: an empty set between two used ones in `descriptors`, and discard with stencil writes in
//! `variants`.

use crate::harness::*;
use ash::vk;

/// A compute shader whose storage buffer at binding 0 is an array of words. Each of four fibers has its `%index`,
/// a pointer `%mine` to its word, and that word as `%given`.
pub fn compute_module(interface: &str, decorations: &str, declarations: &str, body: &str, functions: &str) -> Shader {
    let source = format!(
        r#"OpCapability Shader
        OpCapability ShaderNonUniform
        OpCapability SampledImageArrayNonUniformIndexing
        OpCapability StorageBufferArrayNonUniformIndexing
        OpCapability VariablePointers
        %glsl = OpExtInstImport "GLSL.std.450"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %data %own {interface}
        OpExecutionMode %main LocalSize 4 1 1
        OpDecorate %own BuiltIn LocalInvocationIndex
        OpDecorate %words ArrayStride 4
        OpDecorate %Data Block
        OpMemberDecorate %Data 0 Offset 0
        OpDecorate %data DescriptorSet 0
        OpDecorate %data Binding 0
        {decorations}
        %void = OpTypeVoid
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %int = OpTypeInt 32 1
        %float = OpTypeFloat 32
        %vec2 = OpTypeVector %float 2
        %vec3 = OpTypeVector %float 3
        %vec4 = OpTypeVector %float 4
        %procedure = OpTypeFunction %void
        %u0 = OpConstant %uint 0
        %u1 = OpConstant %uint 1
        %u2 = OpConstant %uint 2
        %u3 = OpConstant %uint 3
        %u10 = OpConstant %uint 10
        %words = OpTypeRuntimeArray %uint
        %Data = OpTypeStruct %words
        %to_data = OpTypePointer StorageBuffer %Data
        %to_word = OpTypePointer StorageBuffer %uint
        %to_input = OpTypePointer Input %uint
        %data = OpVariable %to_data StorageBuffer
        %own = OpVariable %to_input Input
        {declarations}
        %main = OpFunction %void None %procedure
        %entry = OpLabel
        %index = OpLoad %uint %own
        %mine = OpAccessChain %to_word %data %u0 %index
        %given = OpLoad %uint %mine
        {body}
        OpReturn
        OpFunctionEnd
        {functions}"#
    );
    assemble("comp", &source)
}

/// The words that the shader leaves, which must be the same with and without optimisation.
#[track_caller]
pub fn run(gpu: &Gpu, shader: &Shader, words: [u32; 4], others: &[(u32, u32, Resource)]) -> Vec<u32> {
    let [optimized, plain] =
        [vk::PipelineCreateFlags::empty(), vk::PipelineCreateFlags::DISABLE_OPTIMIZATION].map(|flags| {
            let data = gpu.buffer(&words);
            let bindings = gpu.bind_at(&[&[(0, 0, Resource::Storage(data))], others].concat());
            Compute { flags, ..Compute::new(shader, &bindings) }.run(gpu, [1; 3]);
            data.read::<u32>()
        });
    assert_eq!(optimized, plain);
    optimized
}

#[test]
fn a_uniform_struct_is_loaded_whole_and_passed_by_value() {
    let gpu = Gpu::new();
    let shader = compute_module(
        "%lights",
        "OpMemberDecorate %Light 0 Offset 0
        OpMemberDecorate %Light 1 Offset 12
        OpDecorate %Lights Block
        OpMemberDecorate %Lights 0 Offset 16
        OpDecorate %lights DescriptorSet 0
        OpDecorate %lights Binding 1",
        "%Light = OpTypeStruct %vec3 %float
        %Lights = OpTypeStruct %Light
        %to_lights = OpTypePointer Uniform %Lights
        %to_light = OpTypePointer Uniform %Light
        %lights = OpVariable %to_lights Uniform
        %of_light = OpTypeFunction %float %Light",
        "%place = OpAccessChain %to_light %lights %u0
        %light = OpLoad %Light %place
        %found = OpFunctionCall %float %radius %light
        %whole = OpConvertFToU %uint %found
        OpStore %mine %whole",
        "%radius = OpFunction %float None %of_light
        %argument = OpFunctionParameter %Light
        %start = OpLabel
        %member = OpCompositeExtract %float %argument 1
        OpReturnValue %member
        OpFunctionEnd",
    );
    let lights = gpu.buffer(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
    assert_eq!(run(&gpu, &shader, [0; 4], &[(0, 1, Resource::Uniform(lights))]), [8; 4]);
}

#[test]
fn a_store_to_xyz_of_one_element_of_a_large_private_array_keeps_the_rest() {
    let gpu = Gpu::new();
    let fragment = glsl(
        "frag",
        "layout(location = 0) flat in vec4 found; layout(location = 0) out vec4 color; void main() { color = found; }",
    );
    for length in [19, 20, 70] {
        for stored in ["18", "written"] {
            let vertex = glsl(
                "vert",
                &format!(
                    "layout(push_constant) uniform Indices {{ int written, first, second; }};
                    layout(location = 0) flat out vec4 found;
                    vec4 table[{length}];
                    void main() {{
                        for (int i = 0; i < {length}; i++) table[i] = vec4(i, i + 0.25, i + 0.5, i + 0.75);
                        table[{stored}].xyz = vec3(100, 200, 300);
                        found = table[first] + 1000.0 * table[second];
                        gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0, 0, 1);
                    }}"
                ),
            );
            let graphics =
                Graphics::new(&[vertex, fragment.clone()], &gpu.bind(&[]).push(&[18, 18, 17]), gpu.target(1));
            assert_eq!(
                graphics.draw::<[f32; 4]>(&gpu, 3),
                [[17_100.0, 17_450.0, 17_800.0, 17_768.75]],
                "{length} {stored}"
            );
        }
    }
}

#[test]
fn each_fragment_entry_point_of_one_module_makes_its_own_pipeline() {
    let gpu = Gpu::new();
    let module = assemble(
        "frag",
        r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint Fragment %plain "plain" %color
        OpEntryPoint Fragment %varied "varied" %other %uv
        OpExecutionMode %plain OriginUpperLeft
        OpExecutionMode %varied OriginUpperLeft
        OpDecorate %color Location 0
        OpDecorate %other Location 0
        OpDecorate %uv Location 0
        %void = OpTypeVoid
        %float = OpTypeFloat 32
        %vec2 = OpTypeVector %float 2
        %vec4 = OpTypeVector %float 4
        %procedure = OpTypeFunction %void
        %to_output = OpTypePointer Output %vec4
        %to_input = OpTypePointer Input %vec2
        %seven = OpConstant %float 7
        %sevens = OpConstantComposite %vec4 %seven %seven %seven %seven
        %color = OpVariable %to_output Output %sevens
        %other = OpVariable %to_output Output
        %uv = OpVariable %to_input Input
        %plain = OpFunction %void None %procedure
        %1 = OpLabel
        OpReturn
        OpFunctionEnd
        %varied = OpFunction %void None %procedure
        %2 = OpLabel
        %3 = OpLoad %vec2 %uv
        %4 = OpCompositeConstruct %vec4 %3 %3
        OpStore %other %4
        OpReturn
        OpFunctionEnd"#,
    );
    for (name, expected) in [("plain", 7.0), ("varied", 0.5)] {
        let graphics =
            Graphics::new(&[glsl("vert", FULL_SCREEN), module.clone().entry(name)], &gpu.bind(&[]), gpu.target(1));
        assert_eq!(graphics.draw::<[f32; 4]>(&gpu, 3), [[expected; 4]], "{name}");
    }
}

#[test]
fn a_uniform_index_chooses_a_component() {
    let gpu = Gpu::new();
    let shader = glsl(
        "comp",
        "layout(binding = 0) buffer Data { uvec4 data; };
        layout(binding = 1) uniform Choice { uvec4 vector; int index; };
        void main() {
            uvec4 local = data;
            local[index] += 100;
            data = uvec4(vector[index], (vector + data)[index], data[index], local.x + 2 * local.y + 3 * local.z + 4 * local.w);
        }",
    );
    for index in 0..4 {
        let choice = Resource::Uniform(gpu.buffer(&[10, 20, 30, 40, index, 0, 0, 0]));
        let n = index + 1;
        assert_eq!(run(&gpu, &shader, [1, 2, 3, 4], &[(0, 1, choice)]), [10 * n, 11 * n, n, 30 + 100 * n]);
    }
}

#[test]
fn float_literals_may_outnumber_the_const_file() {
    let gpu = Gpu::new();
    // A compute shader's file has 1,024 dwords, a graphics stage's at most 2,048, and a library's 400.
    let literal = |index: u32| 1.0 + index as f32 / 8192.0;
    let chain =
        |count: u32| -> String { (1..=count).map(|index| format!("x = abs(x - {:?});\n", literal(index))).collect() };
    let expected = |count: u32, start: f32| (1..=count).fold(start, |x, index| (x - literal(index)).abs());
    for count in [900, 1008, 1020, 1023, 1024, 1025, 1028, 1200] {
        let source = format!(
            "layout(binding = 0) buffer Data {{ float data; }}; void main() {{ float x = data; {} data = x; }}",
            chain(count)
        );
        assert_eq!(gpu.compute(&glsl("comp", &source), &[1000.0f32], &[]), [expected(count, 1000.0)], "{count}");
    }
    for count in [396, 404, 2030, 2044, 2048, 2049, 2300] {
        let source = format!(
            "layout(location = 0) out vec4 color; void main() {{ float x = gl_FragCoord.x * 2000.0; {} color = vec4(x); }}",
            chain(count)
        );
        let graphics =
            Graphics::new(&[glsl("vert", FULL_SCREEN), glsl("frag", &source)], &gpu.bind(&[]), gpu.target(1));
        assert_eq!(graphics.draw::<[f32; 4]>(&gpu, 3), [[expected(count, 1000.0); 4]], "{count}");
    }
}

#[test]
fn a_specialisation_constant_is_the_length_of_a_uniform_array() {
    let gpu = Gpu::new();
    let shader = glsl(
        "comp",
        "layout(constant_id = 5) const int COUNT = 2;
        layout(binding = 0) buffer Data { uvec4 data; };
        layout(binding = 1) uniform Table { uint first; uvec4 entries[COUNT]; };
        void main() {
            uint sum = first;
            for (int i = 0; i < entries.length(); i++) sum += entries[i].y;
            data = uvec4(sum, entries[COUNT - 1].w, entries[data.x].z, COUNT);
        }",
    );
    let table = [(0, 1, Resource::Uniform(gpu.buffer(&Vec::from_iter(0..64u32))))];
    assert_eq!(run(&gpu, &shader, [1, 0, 0, 0], &table), [14, 11, 10, 2]);
    assert_eq!(run(&gpu, &shader.specialize(5, 9), [7, 0, 0, 0], &table), [189, 39, 34, 9]);
}

#[test]
fn a_subpass_input_may_leave_its_depth_unknown() {
    let gpu = Gpu::new();
    let fragment = assemble(
        "frag",
        r#"OpCapability Shader
        OpCapability InputAttachment
        OpMemoryModel Logical GLSL450
        OpEntryPoint Fragment %main "main" %color %input
        OpExecutionMode %main OriginUpperLeft
        OpDecorate %color Location 0
        OpDecorate %input DescriptorSet 0
        OpDecorate %input Binding 0
        OpDecorate %input InputAttachmentIndex 0
        %void = OpTypeVoid
        %int = OpTypeInt 32 1
        %float = OpTypeFloat 32
        %ivec2 = OpTypeVector %int 2
        %vec4 = OpTypeVector %float 4
        %Input = OpTypeImage %float SubpassData 2 0 0 2 Unknown
        %procedure = OpTypeFunction %void
        %to_output = OpTypePointer Output %vec4
        %to_input = OpTypePointer UniformConstant %Input
        %here = OpConstantNull %ivec2
        %color = OpVariable %to_output Output
        %input = OpVariable %to_input UniformConstant
        %main = OpFunction %void None %procedure
        %1 = OpLabel
        %2 = OpLoad %Input %input
        %3 = OpImageRead %vec4 %2 %here
        %4 = OpFAdd %vec4 %3 %3
        OpStore %color %4
        OpReturn
        OpFunctionEnd"#,
    );
    let input = gpu.target(2).color;
    let target = gpu.target(2);
    gpu.upload(input, 0, &Vec::from_iter((0..16).map(|number| number as f32)));
    let graphics =
        Graphics::new(&[glsl("vert", FULL_SCREEN), fragment], &gpu.bind(&[Resource::InputAttachment(input)]), target);

    let device = &gpu.device;
    let general = vk::ImageLayout::GENERAL;
    let attachment =
        vk::AttachmentDescription::default().format(input.spec.format).samples(vk::SampleCountFlags::TYPE_1);
    let attachments = [attachment.initial_layout(general).final_layout(general); 2];
    let [inputs, colors] = [0, 1].map(|attachment| [vk::AttachmentReference { attachment, layout: general }]);
    let subpasses = [vk::SubpassDescription::default().input_attachments(&inputs).color_attachments(&colors)];
    let info = vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
    let pass = gpu.own(unsafe { device.create_render_pass(&info, None) }, ash::Device::destroy_render_pass);
    let views = [input.view, target.color.view];
    let info = vk::FramebufferCreateInfo::default().render_pass(pass).attachments(&views).width(2).height(2).layers(1);
    let framebuffer = gpu.own(unsafe { device.create_framebuffer(&info, None) }, ash::Device::destroy_framebuffer);
    let pipeline = gpu.check(graphics.with_info(&gpu, |info| {
        gpu.own_pipeline(unsafe {
            device.create_graphics_pipelines(vk::PipelineCache::null(), &[info.render_pass(pass)], None)
        })
    }));
    gpu.submit(|commands| unsafe {
        let info =
            vk::RenderPassBeginInfo::default().render_pass(pass).framebuffer(framebuffer).render_area(target.area());
        device.cmd_begin_render_pass(commands, &info, vk::SubpassContents::INLINE);
        graphics.bindings.record(&gpu, commands, vk::PipelineBindPoint::GRAPHICS);
        device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline);
        device.cmd_draw(commands, 3, 1, 0, 0);
        device.cmd_end_render_pass(commands);
    });
    let found = gpu.download::<[f32; 4]>(target.color, 0).concat();
    assert_eq!(found, Vec::from_iter((0..16).map(|number| 2.0 * number as f32)));
}

#[test]
fn a_case_that_only_branches_to_the_merge_gives_its_own_value_to_the_phi() {
    let body = "OpSelectionMerge %merge None
        OpSwitch %given %merge 7 %case
        %case = OpLabel
        OpBranch %merge
        %merge = OpLabel
        %chosen = OpPhi %uint %u10 %case %u3 %entry
        OpStore %mine %chosen";
    assert_eq!(run(&Gpu::new(), &compute_module("", "", "", body, ""), [7, 0, 8, 7], &[]), [10, 3, 3, 10]);
}

#[test]
fn both_targets_of_a_branch_may_be_one_block() {
    // SPIR-V 1.6 forbids it, so the module claims 1.5.
    let gpu = Gpu::new();
    for merge in ["OpSelectionMerge %next None", ""] {
        let body = format!(
            "%sum = OpIAdd %uint %given %u10
            %is_small = OpULessThan %bool %given %u2
            {merge}
            OpBranchConditional %is_small %next %next
            %next = OpLabel
            %same = OpPhi %uint %sum %entry
            OpStore %mine %same"
        );
        let mut shader = compute_module("", "", "", &body, "");
        shader.words[1] = 0x1_0500;
        assert_eq!(run(&gpu, &shader, [0, 1, 2, 3], &[]), [10, 11, 12, 13], "{merge}");
    }
}

#[test]
fn modf_and_frexp_store_one_component_and_keep_the_others() {
    let gpu = Gpu::new();
    let shader = compute_module(
        "%wholes %exponents",
        "",
        "%ivec4 = OpTypeVector %int 4
        %one = OpConstant %float 1
        %i1 = OpConstant %int 1
        %ones = OpConstantComposite %vec4 %one %one %one %one
        %integers = OpConstantComposite %ivec4 %i1 %i1 %i1 %i1
        %w0 = OpConstant %float 1000
        %w1 = OpConstant %float 100
        %w2 = OpConstant %float 10
        %weights = OpConstantComposite %vec4 %w0 %w1 %w2 %one
        %to_floats = OpTypePointer Private %vec4
        %to_float = OpTypePointer Private %float
        %to_ints = OpTypePointer Private %ivec4
        %to_int = OpTypePointer Private %int
        %wholes = OpVariable %to_floats Private %ones
        %exponents = OpVariable %to_ints Private %integers",
        "%x = OpBitcast %float %given
        %whole = OpAccessChain %to_float %wholes %index
        %fraction = OpExtInst %float %glsl Modf %x %whole
        %exponent = OpAccessChain %to_int %exponents %u2
        %significand = OpExtInst %float %glsl Frexp %x %exponent
        %1 = OpLoad %vec4 %wholes
        %2 = OpLoad %ivec4 %exponents
        %3 = OpConvertSToF %vec4 %2
        %4 = OpFAdd %vec4 %1 %3
        %5 = OpDot %float %4 %weights
        %6 = OpFMul %float %fraction %significand
        %7 = OpFAdd %float %5 %6
        %8 = OpBitcast %uint %7
        OpStore %mine %8",
        "",
    );
    // 5.5 is 5 + 0.5, and 0.6875 · 2³.
    let expected = [6242.0f32, 2642.0, 2282.0, 2246.0].map(|digits| (digits + 0.5 * 0.6875).to_bits());
    assert_eq!(run(&gpu, &shader, [5.5f32.to_bits(); 4], &[]), expected);
}

#[test]
fn a_branch_from_an_inner_selection_to_the_outer_merge_gets_right_code() {
    let body = "%is_odd_word = OpBitwiseAnd %uint %given %u1
        %is_odd = OpIEqual %bool %is_odd_word %u1
        %is_large = OpUGreaterThan %bool %given %u1
        OpSelectionMerge %outer None
        OpBranchConditional %is_odd %header %outer
        %header = OpLabel
        OpSelectionMerge %inner None
        OpBranchConditional %is_large %leave %inner
        %leave = OpLabel
        OpBranch %outer
        %inner = OpLabel
        OpBranch %outer
        %outer = OpLabel
        %way = OpPhi %uint %u10 %entry %u2 %leave %u3 %inner
        OpStore %mine %way";
    assert_eq!(run(&Gpu::unvalidated(), &compute_module("", "", "", body, ""), [0, 1, 2, 3], &[]), [10, 3, 10, 2]);
}

#[test]
fn a_projected_sample_divides_its_coordinates() {
    let source = "layout(binding = 0) buffer Data { vec4 data[]; };
        layout(binding = 1) uniform sampler2D picture;
        void main() { data[0] = textureProjLod(picture, data[0].xyz, 0); data[1] = textureProjLod(picture, data[1], 0); }";
    for gpu in each_gpu() {
        let image = gpu.image(ImageSpec::new(vk::Format::R32_SFLOAT, 2, 2));
        gpu.upload(image, 0, &[1f32, 2.0, 3.0, 4.0]);
        let picture = Resource::Combined(image, gpu.sampler(Default::default()));
        let texels = gpu.compute(&glsl("comp", source), &[[6f32, 2.0, 8.0, 0.0], [-1.0, -3.0, 9.0, -4.0]], &[picture]);
        assert_eq!([texels[0][0], texels[1][0]], [2.0, 3.0]);
    }
}

/// Fibers 0 and 1 read binding 1 of set 0, and the others binding 0 of set 1: word 1 of the buffer that their word names.
pub fn choice_of_buffer_arrays() -> Shader {
    compute_module(
        "%left %right",
        "OpDecorate %left DescriptorSet 0
        OpDecorate %left Binding 1
        OpDecorate %right DescriptorSet 1
        OpDecorate %right Binding 0
        OpDecorate %word NonUniform",
        "%Pair = OpTypeArray %Data %u2
        %to_pair = OpTypePointer StorageBuffer %Pair
        %left = OpVariable %to_pair StorageBuffer
        %right = OpVariable %to_pair StorageBuffer",
        "%is_left = OpULessThan %bool %index %u2
        %pair = OpSelect %to_pair %is_left %left %right
        %word = OpAccessChain %to_word %pair %given %u0 %u1
        %value = OpLoad %uint %word
        OpStore %mine %value",
        "",
    )
}

#[test]
fn an_array_of_buffers_is_chosen_at_run_time() {
    let gpu = Gpu::new();
    let shader = choice_of_buffer_arrays();
    let storage = |word: u32| Resource::Storage(gpu.buffer(&[0, word]));
    let others = [(0, 1, storage(11)), (0, 1, storage(12)), (1, 0, storage(21)), (1, 0, storage(22))];
    assert_eq!(run(&gpu, &shader, [1, 0, 0, 1], &others), [12, 11, 21, 22]);
}
