//! Storage images, and the sizes of images and buffers.
//!
//! The arguments of an image operation are its descriptor, its level, its coordinates and then its data.

use super::Selector;
use super::draft::Draft;
use super::memory::{atomic_operation, load_effects};
use super::sources::{Src, number_type, placeholder};
use crate::back::mir::{Effects, Field, Ref, Refs};
use crate::ir::{Access, Atomic, Image, Space, Value, Width};
use neep_isa::{Flags, Instruction, Opcode, Type};

const FIRST_COORDINATE: usize = 2;
/// `resinfo` writes this many registers, however many are wanted.
const RESINFO_RESULTS: u8 = 3;

impl<'a> Selector<'a> {
    pub(super) fn select_buffer_size(&mut self, value: Value, set: u8, access: Access) {
        let mut draft = Draft::new(Opcode::Resinfo, Type::U32);
        let descriptor = self.source(self.function.args(value)[0]);
        self.bind(&mut draft, set, descriptor, access);
        self.finish_size(value, draft);
    }

    pub(super) fn select_image_size(&mut self, value: Value, image: Image) {
        let draft = self.draft_image(Opcode::Resinfo, value, image);
        self.finish_size(value, draft);
    }

    fn finish_size(&mut self, value: Value, mut draft: Draft) {
        let defs = self.leading_results(value, RESINFO_RESULTS);
        draft.code.dst = placeholder(Width::Full);
        self.emit(draft.code, &defs, &draft.uses);
    }

    pub(super) fn select_image_load(&mut self, value: Value, image: Image) {
        let mut draft = self.draft_texel(Opcode::Ldib, value, image);
        // `ldib` has no write mask, but can stop early.
        let count = self.asked_results(value, Field::Dst).last().map_or(1, |last| last.offset + 1);
        let defs = self.leading_results(value, count);
        draft.code.count = count.into();
        draft.code.dst = placeholder(self.function[value].width);
        self.emit_ordered(draft.code, &defs, &draft.uses, load_effects(Space::Buffer.class(), image.access));
    }

    pub(super) fn select_image_store(&mut self, value: Value, image: Image) {
        let mut draft = self.draft_texel(Opcode::Stib, value, image);
        let data = self.texel_data(value, image);
        draft.code.count = data.len() as u16;
        self.set_values(&mut draft, Instruction::DATA, data);
        self.emit_ordered(draft.code, &[], &draft.uses, Effects::write(Space::Buffer.class()));
    }

    pub(super) fn select_image_atomic(&mut self, value: Value, image: Image, atomic: Atomic) {
        let mut draft = self.draft_texel(Opcode::AtomicB, value, image);
        let (operation, ty) = atomic_operation(atomic);
        draft.code.atomic = operation;
        draft.code.ty = ty;
        self.finish_atomic(value, draft, self.texel_data(value, image), Space::Buffer.class());
    }

    fn texel_data(&self, value: Value, image: Image) -> &'a [Value] {
        &self.function.args(value)[image.first_data_arg()..]
    }

    /// Starts an instruction that names an image.
    fn draft_image(&mut self, opcode: Opcode, value: Value, image: Image) -> Draft {
        let args = self.function.args(value);
        let descriptor = self.descriptor_of_level(args[0], args[1]);
        let mut draft = Draft::new(opcode, Type::U32);
        self.bind(&mut draft, image.set, descriptor, image.access);
        draft.code.dimensions = image.coordinates;
        draft
    }

    /// Starts an instruction that names one texel of an image.
    fn draft_texel(&mut self, opcode: Opcode, value: Value, image: Image) -> Draft {
        let mut draft = self.draft_image(opcode, value, image);
        let coordinates = &self.function.args(value)[FIRST_COORDINATE..][..image.coordinates.into()];
        self.set_values(&mut draft, 0, coordinates);
        draft.code.flags = Flags::TYPED;
        draft.code.ty = number_type(image.number, self.function[value].width);
        draft
    }

    /// The instructions take no level, so each level of an image has a descriptor of its own.
    fn descriptor_of_level(&mut self, first: Value, level: Value) -> Src {
        match (self.function.constant(first), self.function.constant(level)) {
            (Some(first), Some(level)) => Src::int(first.wrapping_add(level)),
            (None, Some(level)) => Src::full(self.plus_constant(first, level)),
            (_, None) => {
                let first = self.source(first);
                let level = self.source(level);
                let sum = self.full_result(Opcode::AddU, &[level, first]);
                Src::full(sum)
            }
        }
    }

    /// Registers for the first `count` results, whether they were asked for or not.
    fn leading_results(&mut self, value: Value, count: u8) -> Refs {
        let inst = self.function[value];
        let parts = (0..count).map(|component| {
            let exists = u32::from(component) < inst.op.results();
            let reg = if exists { self.ask(value.part(component.into())) } else { self.temporary(inst.width) };
            (component, reg)
        });
        Ref::vector(Field::Dst, parts).collect()
    }
}
