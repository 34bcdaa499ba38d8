//! Render passes, clears and blits.

use super::*;
use vk::{AttachmentLoadOp as Load, Format, ImageAspectFlags as Aspects, ImageLayout};

const GENERAL: ImageLayout = ImageLayout::GENERAL;

fn floats(value: f32) -> vk::ClearValue {
    vk::ClearValue { color: vk::ClearColorValue { float32: [value; 4] } }
}

fn area(x: i32, y: i32, width: u32, height: u32) -> vk::Rect2D {
    vk::Rect2D { offset: vk::Offset2D { x, y }, extent: vk::Extent2D { width, height } }
}

#[test]
fn a_subpass_reads_what_the_one_before_resolved() {
    let gpu = Gpu::new();
    let spec = ImageSpec::new(Format::R32G32B32A32_SFLOAT, 4, 4);
    let images = [4, 1, 1].map(|samples| gpu.image(ImageSpec { samples, ..spec }));
    let mut attachments = images.map(|image| {
        let samples = vk::SampleCountFlags::from_raw(image.spec.samples);
        let described = vk::AttachmentDescription::default().format(spec.format).samples(samples);
        described.load_op(Load::CLEAR).initial_layout(GENERAL).final_layout(GENERAL)
    });
    attachments[1].load_op = Load::DONT_CARE;
    let [many, resolved, last] = [0, 1, 2].map(|attachment| [vk::AttachmentReference { attachment, layout: GENERAL }]);
    let subpasses = [
        vk::SubpassDescription::default().color_attachments(&many).resolve_attachments(&resolved),
        vk::SubpassDescription::default().input_attachments(&resolved).color_attachments(&last),
    ];
    let dependencies = [vk::SubpassDependency::default()
        .dst_subpass(1)
        .src_stage_mask(vk::PipelineStageFlags::COLOR_ATTACHMENT_OUTPUT)
        .src_access_mask(vk::AccessFlags::COLOR_ATTACHMENT_WRITE)
        .dst_stage_mask(vk::PipelineStageFlags::FRAGMENT_SHADER)
        .dst_access_mask(vk::AccessFlags::INPUT_ATTACHMENT_READ)];
    let info =
        vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses).dependencies(&dependencies);
    let pass = gpu.own(unsafe { gpu.device.create_render_pass(&info, None) }, ash::Device::destroy_render_pass);
    let views = images.map(|image| image.view);
    let info = vk::FramebufferCreateInfo::default().render_pass(pass).attachments(&views).width(4).height(4).layers(1);
    let framebuffer = gpu.own(unsafe { gpu.device.create_framebuffer(&info, None) }, ash::Device::destroy_framebuffer);

    let reader = fragment(
        "layout(input_attachment_index = 0, binding = 0) uniform subpassInput before;",
        "color = subpassLoad(before) + floor(gl_FragCoord.y);",
    );
    let bindings = gpu.bind(&[Resource::InputAttachment(images[1])]);
    let pipelines = [(0, glsl("frag", SHADED), images[0]), (1, reader, images[2])].map(|(subpass, shader, image)| {
        let graphics = scene_in(&gpu, &[glsl("vert", PLACED), shader], Target::new(image));
        gpu.check(Graphics { bindings: bindings.clone(), ..graphics }.with_info(&gpu, |info| {
            let infos = [info.render_pass(pass).subpass(subpass)];
            gpu.own_pipeline(unsafe { gpu.device.create_graphics_pipelines(vk::PipelineCache::null(), &infos, None) })
        }))
    });
    let vertices = gpu.buffer(&[rectangle([0.0, 0.0, 1.5, 4.0], 0.5, 5.0), rectangle([0.0, 0.0, 3.0, 4.0], 0.5, 0.0)]);
    let clears = [1.0, 0.0, 9.0].map(floats);
    let point = vk::PipelineBindPoint::GRAPHICS;
    let begin = vk::RenderPassBeginInfo::default().render_pass(pass).framebuffer(framebuffer).clear_values(&clears);
    gpu.submit(|commands| unsafe {
        gpu.device.cmd_begin_render_pass(commands, &begin.render_area(area(0, 0, 4, 4)), vk::SubpassContents::INLINE);
        gpu.device.cmd_bind_vertex_buffers(commands, 0, &[vertices.handle], &[0]);
        bindings.record(&gpu, commands, point);
        gpu.device.cmd_bind_pipeline(commands, point, pipelines[0]);
        gpu.device.cmd_draw(commands, 6, 1, 0, 0);
        gpu.device.cmd_next_subpass(commands, vk::SubpassContents::INLINE);
        gpu.device.cmd_bind_pipeline(commands, point, pipelines[1]);
        gpu.device.cmd_draw(commands, 6, 1, 6, 0);
        gpu.device.cmd_end_render_pass(commands);
    });
    assert_eq!(picture(&gpu, images[2]), "5319 6429 7539 8649");
}

#[test]
fn eight_attachments_each_get_their_output() {
    let gpu = Gpu::new();
    let images = [(); 8].map(|()| gpu.image(ImageSpec::new(Format::R16_SINT, 1, 1)));
    let shader =
        "layout(location = 0) out int values[8]; void main() { for (int i = 0; i < 8; i++) values[i] = 3 - i; }";
    let graphics =
        Graphics::new(&[glsl("vert", FULL_SCREEN), glsl("frag", shader)], &gpu.bind(&[]), Target::new(images[0]));
    let pipeline = gpu.check(graphics.with_info(&gpu, |info| {
        let blends = [graphics.blend; 8];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);
        let mut formats = vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&[Format::R16_SINT; 8]);
        let alone = vk::GraphicsPipelineCreateInfo { p_next: std::ptr::null(), ..info };
        let infos = [alone.color_blend_state(&blend).push_next(&mut formats)];
        gpu.own_pipeline(unsafe { gpu.device.create_graphics_pipelines(vk::PipelineCache::null(), &infos, None) })
    }));
    let colors = images.map(|it| vk::RenderingAttachmentInfo::default().image_view(it.view).image_layout(GENERAL));
    let info = vk::RenderingInfo::default().render_area(area(0, 0, 1, 1)).layer_count(1).color_attachments(&colors);
    gpu.submit(|commands| unsafe {
        gpu.device.cmd_begin_rendering(commands, &info);
        gpu.device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline);
        gpu.device.cmd_draw(commands, 3, 1, 0, 0);
        gpu.device.cmd_end_rendering(commands);
    });
    assert_eq!(images.map(|image| gpu.download::<i16>(image, 0)[0]), [3, 2, 1, 0, -1, -2, -3, -4]);
}

#[test]
fn multiview_clears_and_draws_only_its_views() {
    let gpu = Gpu::new();
    let target = Target { view_mask: 0b101, ..layered(&gpu, 3) };
    gpu.upload(target.color, 0, &[[7f32; 4]; 48]);
    let extension = "#extension GL_EXT_multiview : require\n";
    let vertex = format!("{extension}{}", PLACED.replace("vertex.xy", "(vertex.xy + gl_ViewIndex)"));
    let graphics =
        scene_in(&gpu, &[glsl("vert", &vertex), fragment(extension, "color = vec4(1 + gl_ViewIndex);")], target);
    let layers = ["1... .... .... ....", "7777 7777 7777 7777", ".... .... ..3. ...."];
    assert_eq!(draw(&gpu, &graphics, &rectangle([0.0, 0.0, 1.0, 1.0], 0.5, 0.0)), layers.join(" "));
}

#[test]
fn clears_within_a_pass_keep_to_their_rectangle_layers_and_aspect() {
    let gpu = Gpu::new();
    let mut target = layered(&gpu, 2);
    let depth = gpu.image(ImageSpec { format: Format::D24_UNORM_S8_UINT, ..target.color.spec });
    target.depth_stencil = Some(depth);
    let stencil = vk::ClearValue { depth_stencil: vk::ClearDepthStencilValue { depth: 0.0, stencil: 5 } };
    let clears = [(Aspects::COLOR, floats(2.0)), (Aspects::STENCIL, stencil)]
        .map(|(aspect_mask, clear_value)| vk::ClearAttachment { aspect_mask, color_attachment: 0, clear_value });
    let rect = vk::ClearRect { rect: area(1, 2, 3, 1), base_array_layer: 1, layer_count: 1 };
    gpu.submit(|commands| {
        target.render(&gpu, commands, || unsafe { gpu.device.cmd_clear_attachments(commands, &clears, &[rect]) })
    });
    assert_eq!(picture(&gpu, target.color), ".... .... .... .... .... .... .222 ....");
    let stencils = gpu.download_aspect::<u8>(depth, Aspects::STENCIL, 0);
    assert_eq!(digits(stencils.into_iter().map(f32::from)), ".... .... .... .... .... .... .555 ....");
    assert!(gpu.download_aspect::<u32>(depth, Aspects::DEPTH, 0).iter().all(|bits| bits << 8 == !0xff));
}

#[test]
fn a_blit_converts_scales_and_mirrors() {
    let gpu = Gpu::new();
    let source = gpu.image(ImageSpec::new(Format::R32_SFLOAT, 2, 1));
    let target = gpu.target(4).color;
    gpu.upload(source, 0, &[1f32, 9.0]);
    let layers = vk::ImageSubresourceLayers::default().aspect_mask(Aspects::COLOR).layer_count(1);
    let corners = |[a, b]: [[i32; 2]; 2]| [(a, 0), (b, 1)].map(|([x, y], z)| vk::Offset3D { x, y, z });
    let region =
        vk::ImageBlit::default().src_subresource(layers).dst_subresource(layers).src_offsets(corners([[0, 0], [2, 1]]));
    gpu.submit(|commands| unsafe {
        gpu.device.cmd_clear_color_image(commands, target.handle, GENERAL, &floats(2.0).color, &[target.spec.whole()]);
        gpu.barrier(commands);
        for (to, filter) in [([[0, 0], [4, 1]], vk::Filter::NEAREST), ([[4, 2], [0, 4]], vk::Filter::LINEAR)] {
            let regions = [region.dst_offsets(corners(to))];
            gpu.device.cmd_blit_image(commands, source.handle, GENERAL, target.handle, GENERAL, &regions, filter);
        }
    });
    assert_eq!(picture(&gpu, target), "1199 2222 9731 9731");
}
