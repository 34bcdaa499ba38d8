//! Samples, fetches and queries through the texture unit.

use super::Selector;
use super::descriptors::Descriptor;
use super::draft::Draft;
use super::sources::{number_type, placeholder};
use crate::back::mir::{Field, component_mask};
use crate::ir::{Texture, TextureKind, Value};
use neep_hw::Stage;
use neep_isa::{Flags, Opcode};

fn texture_opcode(kind: TextureKind, stage: Stage) -> Opcode {
    use Opcode::*;
    match kind {
        TextureKind::Sample => Sam,
        TextureKind::SampleBias => Samb,
        TextureKind::SampleLod => Saml,
        // Outside fragment and compute shaders it is issued in four parts (H21).
        TextureKind::SampleGradient if stage < Stage::Fragment => Samgp0,
        TextureKind::SampleGradient => Samgq,
        TextureKind::Fetch => Isam,
        TextureKind::FetchLod => Isaml,
        TextureKind::FetchSample => Isamm,
        TextureKind::GatherR => Gather4r,
        TextureKind::GatherG => Gather4g,
        TextureKind::GatherB => Gather4b,
        TextureKind::GatherA => Gather4a,
        TextureKind::Size => Getsize,
        TextureKind::BufferSize => Getbuf,
        TextureKind::Info => Getinfo,
        TextureKind::Lod => Getlod,
        TextureKind::SamplePosition => Rgetpos,
    }
}

impl Selector<'_> {
    pub(super) fn select_texture(&mut self, value: Value, texture: Texture) {
        if self.ports.is_prefetched(value) {
            return;
        }
        let inst = self.function[value];
        let opcode = texture_opcode(texture.kind, self.task.stage);
        let mut draft = Draft::new(opcode, number_type(texture.number, inst.width));
        let flags = &mut draft.code.flags;
        flags.set(Flags::THREE_D, texture.three_d);
        flags.set(Flags::ARRAY, texture.array);
        flags.set(Flags::SHADOW, texture.shadow);
        flags.set(Flags::OFFSET, texture.offset);
        flags.set(Flags::ONE_D, opcode == Opcode::Isam);

        // The arguments are the two descriptors, and then the two source vectors. The immediate is the first's length.
        let args = self.function.args(value);
        let (first, second) = args[2..].split_at(inst.imm as usize);
        self.set_values(&mut draft, 0, first);
        self.set_values(&mut draft, 1, second);
        if opcode.takes_texture() {
            let image = Descriptor { set: texture.texture_set, index: args[0] };
            let sampler = Descriptor { set: texture.sampler_set, index: args[1] };
            self.bind_texture(&mut draft, image, sampler, texture.access);
        }

        let defs = self.asked_results(value, Field::Dst);
        draft.code.dst = placeholder(inst.width);
        draft.code.mask = component_mask(&defs);
        self.emit(draft.code, &defs, &draft.uses);
    }
}
