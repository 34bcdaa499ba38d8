//! Graphics pipelines that draw into a [`Target`] by dynamic rendering.

use super::pipeline::CAPTURE;
use super::{Bindings, Gpu, Image, ImageSpec, Shader};
use ash::vk::{self, ImageAspectFlags as Aspects};

/// A vertex shader whose three vertices cover the target. `uv` runs from 0 to 1 across it.
pub const FULL_SCREEN: &str = "
    layout(location = 0) out vec2 uv;
    void main() {
        uv = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2.0;
        gl_Position = vec4(uv * 2.0 - 1.0, 0.5, 1.0);
    }";

/// Each rendering first clears the colour and the stencil to 0 and the depth to 1.
#[derive(Clone, Copy)]
pub struct Target {
    pub color: Image,
    pub depth_stencil: Option<Image>,
    pub view_mask: u32,
}

/// Its fields are the pipeline's state, for a test to change before it draws.
#[derive(Clone)]
pub struct Graphics {
    pub shaders: Vec<Shader>,
    pub bindings: Bindings,
    pub target: Target,
    pub flags: vk::PipelineCreateFlags,
    pub cache: vk::PipelineCache,
    /// The format and offset of each location in turn, all in vertex buffer 0.
    pub attributes: Vec<(vk::Format, u32)>,
    pub stride: u32,
    pub topology: vk::PrimitiveTopology,
    pub patch_points: u32,
    pub raster: vk::PipelineRasterizationStateCreateInfo<'static>,
    pub multisample: vk::PipelineMultisampleStateCreateInfo<'static>,
    pub depth_stencil: vk::PipelineDepthStencilStateCreateInfo<'static>,
    pub blend: vk::PipelineColorBlendAttachmentState,
    pub dynamic: Vec<vk::DynamicState>,
}

impl Target {
    pub fn new(color: Image) -> Self {
        Self { color, depth_stencil: None, view_mask: 0 }
    }

    pub fn area(&self) -> vk::Rect2D {
        vk::Extent2D { width: self.color.spec.extent[0], height: self.color.spec.extent[1] }.into()
    }

    fn with_aspect(&self, aspect: Aspects) -> Option<Image> {
        self.depth_stencil.filter(|image| image.spec.aspects().contains(aspect))
    }

    /// Records `draws` within a rendering.
    pub fn render(&self, gpu: &Gpu, commands: vk::CommandBuffer, draws: impl FnOnce()) {
        let attachment = |image: Option<Image>, clear| {
            vk::RenderingAttachmentInfo::default()
                .image_view(image.map_or(vk::ImageView::null(), |image| image.view))
                .image_layout(vk::ImageLayout::GENERAL)
                .load_op(vk::AttachmentLoadOp::CLEAR)
                .clear_value(clear)
        };
        let far = vk::ClearValue { depth_stencil: vk::ClearDepthStencilValue { depth: 1.0, stencil: 0 } };
        let colors = [attachment(Some(self.color), Default::default())];
        let [depth, stencil] =
            [Aspects::DEPTH, Aspects::STENCIL].map(|aspect| attachment(self.with_aspect(aspect), far));
        let info = vk::RenderingInfo::default()
            .render_area(self.area())
            .layer_count(self.color.spec.extent[2])
            .view_mask(self.view_mask)
            .color_attachments(&colors)
            .depth_attachment(&depth)
            .stencil_attachment(&stencil);
        unsafe { gpu.device.cmd_begin_rendering(commands, &info) };
        draws();
        unsafe { gpu.device.cmd_end_rendering(commands) };
    }
}

impl Gpu {
    /// A square of four floats for each pixel.
    pub fn target(&self, side: u32) -> Target {
        Target::new(self.image(ImageSpec::new(vk::Format::R32G32B32A32_SFLOAT, side, side)))
    }
}

impl Graphics {
    /// Triangles with no attributes, culling, tests or blending.
    pub fn new(shaders: &[Shader], bindings: &Bindings, target: Target) -> Self {
        let samples = vk::SampleCountFlags::from_raw(target.color.spec.samples);
        Self {
            shaders: shaders.to_vec(),
            bindings: bindings.clone(),
            target,
            flags: Default::default(),
            cache: vk::PipelineCache::null(),
            attributes: Vec::new(),
            stride: 0,
            topology: vk::PrimitiveTopology::TRIANGLE_LIST,
            patch_points: 3,
            raster: vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0),
            multisample: vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(samples),
            depth_stencil: Default::default(),
            blend: vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA),
            dynamic: Vec::new(),
        }
    }

    pub fn inspectable(self) -> Self {
        Self { flags: self.flags | CAPTURE, ..self }
    }

    /// Lends its create-info.
    pub fn with_info<T>(&self, gpu: &Gpu, create: impl FnOnce(vk::GraphicsPipelineCreateInfo) -> T) -> T {
        let attribute = |(location, &(format, offset))| vk::VertexInputAttributeDescription {
            location,
            binding: 0,
            format,
            offset,
        };
        let attributes: Vec<_> = (0..).zip(&self.attributes).map(attribute).collect();
        let buffers = [vk::VertexInputBindingDescription::default().stride(self.stride)];
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&buffers[..attributes.len().min(1)])
            .vertex_attribute_descriptions(&attributes);
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(self.topology);
        let tessellation = vk::PipelineTessellationStateCreateInfo::default().patch_control_points(self.patch_points);
        let scissors = [self.target.area()];
        let vk::Extent2D { width, height } = scissors[0].extent;
        let viewports = [vk::Viewport::default().width(width as f32).height(height as f32).max_depth(1.0)];
        let fixed = usize::from(!self.dynamic.contains(&vk::DynamicState::VIEWPORT_WITH_COUNT));
        let viewport =
            vk::PipelineViewportStateCreateInfo::default().viewports(&viewports[..fixed]).scissors(&scissors[..fixed]);
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(std::slice::from_ref(&self.blend));
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&self.dynamic);
        let format = |aspect| self.target.with_aspect(aspect).map_or(vk::Format::UNDEFINED, |image| image.spec.format);
        let mut rendering = vk::PipelineRenderingCreateInfo::default()
            .view_mask(self.target.view_mask)
            .color_attachment_formats(std::slice::from_ref(&self.target.color.spec.format))
            .depth_attachment_format(format(Aspects::DEPTH))
            .stencil_attachment_format(format(Aspects::STENCIL));
        gpu.with_stages(&self.shaders, |stages| {
            let info = vk::GraphicsPipelineCreateInfo::default()
                .flags(self.flags)
                .stages(stages)
                .vertex_input_state(&input)
                .input_assembly_state(&assembly)
                .tessellation_state(&tessellation)
                .viewport_state(&viewport)
                .rasterization_state(&self.raster)
                .multisample_state(&self.multisample)
                .depth_stencil_state(&self.depth_stencil)
                .color_blend_state(&blend)
                .dynamic_state(&dynamic)
                .layout(self.bindings.layout);
            create(info.push_next(&mut rendering))
        })
    }

    pub fn try_create(&self, gpu: &Gpu) -> Result<vk::Pipeline, vk::Result> {
        self.with_info(gpu, |info| {
            gpu.own_pipeline(unsafe { gpu.device.create_graphics_pipelines(self.cache, &[info], None) })
        })
    }

    #[track_caller]
    pub fn create(&self, gpu: &Gpu) -> vk::Pipeline {
        gpu.check(self.try_create(gpu))
    }

    /// Records a rendering in which `draws` finds the pipeline and the resources bound.
    pub fn record(&self, gpu: &Gpu, commands: vk::CommandBuffer, pipeline: vk::Pipeline, draws: impl FnOnce()) {
        self.target.render(gpu, commands, || {
            self.bindings.record(gpu, commands, vk::PipelineBindPoint::GRAPHICS);
            unsafe { gpu.device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline) };
            draws();
        });
    }

    #[track_caller]
    pub fn run(&self, gpu: &Gpu, draws: impl FnOnce(vk::CommandBuffer)) -> vk::Pipeline {
        let pipeline = self.create(gpu);
        gpu.submit(|commands| self.record(gpu, commands, pipeline, || draws(commands)));
        pipeline
    }

    /// Draws some vertices and reads the colours, row by row. `T` is one pixel.
    #[track_caller]
    pub fn draw<T: bytemuck::Pod>(&self, gpu: &Gpu, vertices: u32) -> Vec<T> {
        self.run(gpu, |commands| unsafe { gpu.device.cmd_draw(commands, vertices, 1, 0, 0) });
        gpu.download(self.target.color, 0)
    }
}
