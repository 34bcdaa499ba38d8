//! Samples, fetches and queries through the texture unit.

use super::Selector;
use super::descriptors::Descriptor;
use super::draft::Draft;
use super::sources::{SrcKind, number_type, placeholder};
use crate::back::mir::{Alias, Field, Ref, Reg, component_mask};
use crate::ir::{Texture, TextureForm, TextureKind, Value, Width};
use neep_hw::Stage;
use neep_isa::{Flags, Generation, Opcode, Operand};
use smallvec::SmallVec;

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
        flags.set(Flags::THREE_D, texture.form.contains(TextureForm::THREE_D));
        flags.set(Flags::ARRAY, texture.form.contains(TextureForm::ARRAY));
        flags.set(Flags::SHADOW, texture.form.contains(TextureForm::SHADOW));
        flags.set(Flags::OFFSET, texture.form.contains(TextureForm::OFFSET));
        flags.set(Flags::ONE_D, opcode == Opcode::Isam);

        // The arguments are the two descriptors, and then the two source vectors. The immediate is the first's length.
        let args = self.function.args(value);
        let (first, second) = args[2..].split_at(inst.imm as usize);
        let mut aliases = Vec::new();
        self.set_texture_source(&mut draft, 0, first, &mut aliases);
        self.set_texture_source(&mut draft, 1, second, &mut aliases);
        if opcode.takes_texture() {
            let image = Descriptor { set: texture.texture_set, index: args[0] };
            let sampler = Descriptor { set: texture.sampler_set, index: args[1] };
            self.bind_texture(&mut draft, image, sampler, texture.access);
        }

        let defs = self.asked_results(value, Field::Dst);
        draft.code.dst = placeholder(inst.width);
        draft.code.mask = component_mask(&defs);
        let id = self.emit(draft.code, &defs, &draft.uses);
        if !aliases.is_empty() {
            self.mir.aliases.insert(id.0, aliases);
        }
    }

    /// What an alias table can give in place of a register with the value.
    fn as_alias(&self, value: Value) -> Option<Operand> {
        match self.without_register(value)? {
            SrcKind::Literal(bits) => Some(Operand::immediate(bits as i32)),
            SrcKind::Const(slot) if self.function[value].width == Width::Full => Some(Operand::constant(slot.into())),
            _ => None,
        }
    }

    /// On the a7xx, its consts and literals go to `aliases`, and need neither a register nor a wait.
    fn set_texture_source(&mut self, draft: &mut Draft, source: u8, values: &[Value], aliases: &mut Vec<Alias>) {
        let has_table = self.task.gpu.generation >= Generation::A7xx && draft.code.opcode != Opcode::Samgp0;
        // One move serves all the instructions that take the same scalar.
        let is_shared = matches!(values, [scalar] if self.task.liveness.uses[scalar.index()] > 1);
        let has_constant = values.iter().any(|&value| self.as_alias(value).is_some());
        if !(has_table && has_constant && self.task.folds) || is_shared || self.in_preamble {
            return self.set_values(draft, source.into(), values);
        }
        let mut registers: SmallVec<[(u8, Reg); 4]> = SmallVec::new();
        for (offset, &part) in (0..).zip(values) {
            match self.as_alias(part) {
                Some(value) => aliases.push(Alias { source, offset, value }),
                None => registers.push((offset, self.own_reg(part))),
            }
        }
        draft.uses.extend(Ref::vector(Field::Src(source), registers));
        draft.code.src[usize::from(source)] = placeholder(self.function[values[0]].width);
    }
}
