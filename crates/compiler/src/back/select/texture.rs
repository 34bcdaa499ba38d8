//! Textures, storage images, and queries of descriptors.

use super::Selector;
use super::arithmetic::typed;
use super::memory::{Draft, atomic_operation, effects_of};
use super::operands::{Source, register};
use crate::back::mir::{Field, Ref, Refs};
use crate::ir::{Access, Op, Space, Texture, TextureKind, Value, Width};
use neep_hw::Stage;
use neep_isa::{Binding, Flags, IndexMode, Instruction, Opcode, Type};

impl Selector<'_> {
    /// The results that were asked for, each at its component.
    pub(super) fn asked_parts(&self, value: Value, field: Field) -> Refs {
        let parts = (0..self.function[value].op.results())
            .filter_map(|part| Some((part as u8, self.regs[value.part(part).index()]?)));
        Ref::vector(field, parts).collect()
    }

    /// The first `count` results, whether they were asked for or not.
    fn leading_parts(&mut self, value: Value, count: u32) -> Refs {
        let (results, width) = (self.function[value].op.results(), self.function[value].width);
        let mut part = |part: u32| if part < results { self.ask(value.part(part)) } else { self.temporary(width) };
        Ref::vector(Field::Dst, (0..count).map(|index| (index as u8, part(index)))).collect()
    }

    /// Names a texture and a sampler in the shortest form that holds their indices.
    pub(super) fn bind_texture(
        &mut self,
        draft: &mut Draft,
        [set, sampler_set]: [u8; 2],
        indices: [Value; 2],
        access: Access,
    ) {
        let mut binding = Binding { set: Some(set), uses_a1: set != sampler_set, ..Binding::default() };
        let mut a1 = u32::from(sampler_set);
        match indices.map(|index| self.function.constant(index)) {
            [Some(texture @ ..16), Some(sampler @ ..16)] if !binding.uses_a1 => {
                (binding.index, binding.sampler) = (texture as u8, sampler as u8)
            }
            [Some(texture @ ..256), Some(sampler @ ..256)] => {
                (binding.uses_a1, binding.sampler, a1) = (true, sampler as u8, texture << 3 | a1)
            }
            _ => {
                binding.mode = if access.has(Access::NON_UNIFORM) { IndexMode::NonUniform } else { IndexMode::Uniform };
                let named = &indices[..1 + usize::from(draft.code.opcode.takes_sampler())];
                draft.code.src[Instruction::INDEX] = self.vector(named, Instruction::INDEX, &mut draft.uses);
            }
        }
        if binding.uses_a1 {
            draft.uses.push(self.load_a1(a1));
        }
        draft.code.binding = binding;
    }

    pub(super) fn select_texture(&mut self, value: Value, texture: Texture) {
        use Opcode::*;
        if self.ports.is_prefetched(value) {
            return;
        }
        let opcode = match texture.kind {
            TextureKind::Sample => Sam,
            TextureKind::SampleBias => Samb,
            TextureKind::SampleLod => Saml,
            TextureKind::SampleGradient if self.task.stage < Stage::Fragment => Samgp0,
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
        };
        let (inst, args) = (self.function[value], self.function.args(value));
        let mut draft = Draft::new(opcode, typed(texture.number, inst.width));
        for (flag, is_set) in [
            (Flags::THREE_D, texture.three_d),
            (Flags::ARRAY, texture.array),
            (Flags::SHADOW, texture.shadow),
            (Flags::OFFSET, texture.offset),
            (Flags::ONE_D, opcode == Isam),
        ] {
            draft.code.flags.set(flag, is_set);
        }
        let (s1, s2) = args[2..].split_at(inst.imm as usize);
        draft.code.src[0] = self.vector(s1, 0, &mut draft.uses);
        draft.code.src[1] = self.vector(s2, 1, &mut draft.uses);
        if opcode.takes_texture() {
            self.bind_texture(
                &mut draft,
                [texture.texture_set, texture.sampler_set],
                [args[0], args[1]],
                texture.access,
            );
        }
        let defs = self.asked_parts(value, Field::Dst);
        (draft.code.dst, draft.code.mask) =
            (register(inst.width), defs.iter().fold(0, |mask, def| mask | 1 << def.offset));
        self.emit(draft.code, &defs, &draft.uses);
    }

    pub(super) fn select_resource(&mut self, value: Value) {
        let (inst, args) = (self.function[value], self.function.args(value));
        let mut index = self.source(args[0]);
        let mut draft = Draft::new(Opcode::Resinfo, Type::U32);
        let (Op::ImageLoad(image) | Op::ImageStore(image) | Op::ImageAtomic(image, _) | Op::ImageSize(image)) = inst.op
        else {
            if let Op::BufferSize { set, access } = inst.op {
                self.bind(&mut draft, set, index, access);
            }
            return self.finish_query(value, draft);
        };
        // Each level of an image has a descriptor of its own.
        if let Some(level) = self.function.constant(args[1]) {
            index = match self.function.constant(args[0]) {
                Some(first) => Source::int(first.wrapping_add(level)),
                None => Source::full(self.sum(args[0], level)),
            };
        } else {
            let (level, sum) = (self.source(args[1]), self.temporary(Width::Full));
            self.alu(Opcode::AddU, sum, &[level, index]);
            index = Source::full(sum);
        }
        self.bind(&mut draft, image.set, index, image.access);
        draft.code.dimensions = image.coordinates;
        if matches!(inst.op, Op::ImageSize(_)) {
            return self.finish_query(value, draft);
        }
        let (coordinates, data) = args[2..].split_at(image.coordinates.into());
        draft.code.src[0] = self.vector(coordinates, 0, &mut draft.uses);
        (draft.code.flags, draft.code.ty) = (Flags::TYPED, typed(image.number, inst.width));
        let class = Space::Buffer.class();
        let mut defs = Refs::new();
        match inst.op {
            Op::ImageAtomic(_, atomic) => {
                (draft.code.opcode, (draft.code.atomic, draft.code.ty)) = (Opcode::AtomicB, atomic_operation(atomic));
                return self.finish_atomic(value, draft, data, class);
            }
            Op::ImageStore(_) => {
                (draft.code.opcode, draft.code.count) = (Opcode::Stib, data.len() as u16);
                draft.code.src[Instruction::DATA] = self.vector(data, Instruction::DATA, &mut draft.uses);
            }
            _ => {
                let count = self.asked_parts(value, Field::Dst).last().map_or(1, |last| last.offset + 1);
                defs = self.leading_parts(value, count.into());
                (draft.code.opcode, draft.code.count, draft.code.dst) =
                    (Opcode::Ldib, count.into(), register(inst.width));
            }
        }
        self.emit_ordered(draft.code, &defs, &draft.uses, effects_of(class, image.access, inst.op.writes_memory()));
    }

    /// `resinfo` always writes three registers.
    fn finish_query(&mut self, value: Value, mut draft: Draft) {
        let defs = self.leading_parts(value, 3);
        draft.code.dst = register(Width::Full);
        self.emit(draft.code, &defs, &draft.uses);
    }
}
