//! What the hardware gives a shader and takes from it: preloads, varyings, prefetches and outputs.

use super::Selector;
use super::operands::register;
use crate::back::mir::{Class, Effects, Field, InstId, Ref, Refs, Reg, Role};
use crate::ir::{Block, Input, Op, Output, TextureKind, Value, Width};
use crate::shader::Varying;
use neep_hw::Stage;
use neep_hw::stage::{Barycentric, Location, Prefetch};
use neep_isa::{Flags, Instruction, Opcode, Operand};

const MOST_PREFETCHES: usize = 4;

/// The registers that the stage's state must name.
#[derive(Default)]
pub struct Ports {
    /// The first component of each vector that is preloaded, with one of its registers, and the components in use.
    pub inputs: Vec<(Input, Ref, u8)>,
    /// Each texture operation that runs before the shader, with one of its registers.
    pub prefetches: Vec<(Value, Prefetch, Option<Ref>)>,
    /// What each use of the `Outputs` instruction is.
    pub outputs: Vec<Output>,
    pub outputs_inst: Option<InstId>,
}

impl Ports {
    pub fn is_prefetched(&self, value: Value) -> bool {
        self.prefetches.iter().any(|&(prefetched, ..)| prefetched == value)
    }
}

/// The vector that holds an input: its first component, the input's place in it, and the components that the hardware
/// writes whether they are used or not.
fn vector_of(input: Input, stage: Stage, chained: u8) -> (Input, u8, u8) {
    match input {
        Input::Attribute(index) => (Input::Attribute(index & !3), index & 3, 0),
        Input::Chained(index) => {
            (Input::Chained(0), index, if stage == Stage::TessControl { 3 } else { chained.max(2) })
        }
        Input::TessCoord(axis) => (Input::TessCoord(0), axis, 2),
        Input::Barycentric(kind, axis) => (Input::Barycentric(kind, 0), axis, 2),
        Input::FragCoord(axis) => (Input::FragCoord(axis & 2), axis & 1, 2),
        Input::LocalId(axis) => (Input::LocalId(0), axis, 3),
        Input::WorkgroupId(axis) => (Input::WorkgroupId(0), axis, 3),
        other => (other, 0, 1),
    }
}

impl Selector<'_> {
    fn location(&self, varying: Varying) -> Location {
        let index = self.task.varyings.binary_search_by_key(&varying, |input| input.varying);
        self.task.varyings[index.expect("every live varying has a location")].location
    }

    pub(super) fn select_varying(&mut self, value: Value, varying: Varying, dst: Reg) {
        let location = Operand::immediate(self.location(varying).into());
        let mut uses = Refs::new();
        let (opcode, second) = match self.function.args(value) {
            [] => (Opcode::FlatB, location),
            ij => (Opcode::BaryF, self.vector(ij, 1, &mut uses)),
        };
        let result = Operand::register(0, self.mir.class(dst) == Class::Half);
        self.emit(Instruction::with_operands(opcode, result, &[location, second]), &[Ref::dst(dst)], &uses);
    }

    pub(super) fn choose_prefetches(&mut self) {
        let values = self.function[Block::ENTRY]
            .values()
            .filter(|&value| self.task.prefetches && self.task.liveness.is_live(value));
        let candidates = values.filter_map(|value| Some((value, self.as_prefetch(value)?, None)));
        self.ports.prefetches = candidates.take(MOST_PREFETCHES).collect();
    }

    fn as_prefetch(&self, value: Value) -> Option<Prefetch> {
        let Op::Texture(texture) = self.function[value].op else { return None };
        let &[index, sampler, s, t] = self.function.args(value) else { return None };
        let location = |coordinate: Value| {
            let Op::Interpolate(varying @ Varying::Generic(_)) = self.function[coordinate].op else { return None };
            let is_pixel = |axis: u8| {
                self.function[self.function[coordinate].arg(axis.into())].op
                    == Op::Input(Input::Barycentric(Barycentric::PerspectivePixel, axis))
            };
            (is_pixel(0) && is_pixel(1)).then(|| self.location(varying))
        };
        let is_plain = texture.kind == TextureKind::Sample
            && texture.texture_set == texture.sampler_set
            && self.function[value].width == Width::Full;
        let location = location(s).filter(|&first| is_plain && location(t) == Some(first + 1))?;
        let [index, sampler] =
            [index, sampler].map(|index| self.function.constant(index).and_then(|index| u16::try_from(index).ok()));
        Some(Prefetch {
            location,
            set: texture.texture_set,
            texture: index?,
            sampler: sampler?,
            register: 0,
            mask: 0,
            half: false,
        })
    }

    /// A shader that prefetches must release the varyings' storage, even if it reads none itself.
    pub(super) fn release_varyings(&mut self) {
        let reads = |inst: &crate::back::mir::Inst| matches!(inst.code.opcode, Opcode::BaryF | Opcode::FlatB);
        if !self.ports.prefetches.is_empty() && !self.mir.insts.iter().any(reads) {
            let mut code = Instruction::with_operands(
                Opcode::BaryF,
                Operand::DISCARD,
                &[Operand::immediate(0), register(Width::Full)],
            );
            code.flags = Flags::EI;
            self.emit_ordered(code, &[], &[], Effects::WAVE);
        }
    }

    pub(super) fn select_inputs(&mut self) {
        let chained = self.task.outputs.iter().filter(|(output, _)| matches!(output, Output::Chained(_))).count() as u8;
        let mut vectors: Vec<(Input, [Option<Reg>; 4], u8)> = Vec::new();
        let mut include = |input: Input, reg: Option<Reg>| {
            let (first, component, written) = vector_of(input, self.task.stage, chained);
            let index = vectors.iter().position(|&(other, ..)| other == first).unwrap_or(vectors.len());
            vectors.extend((index == vectors.len()).then_some((first, [None; 4], written)));
            vectors[index].1[usize::from(component)] = reg.or(vectors[index].1[usize::from(component)]);
        };
        let pixel = Input::Barycentric(Barycentric::PerspectivePixel, 0);
        let prefetches = !self.ports.prefetches.is_empty();
        if prefetches {
            include(pixel, None);
        } else if chained > 0 || matches!(self.task.stage, Stage::TessControl | Stage::Geometry) {
            include(Input::Chained(0), None);
        }
        for (inst, &reg) in self.function.insts.iter().zip(&self.regs) {
            if let (Op::Input(input), Some(_)) = (inst.op, reg) {
                include(input, reg);
            }
        }
        let mut defs = Vec::new();
        for (first, regs, written) in vectors {
            let class = if matches!(first, Input::WorkgroupId(_)) { Class::Shared } else { Class::Full };
            let parts = (0..).zip(regs).filter_map(|(offset, reg)| {
                Some((offset, reg.or_else(|| (offset < written).then(|| self.mir.new_reg(class)))?))
            });
            let is_pinned = first == Input::Chained(0) || (prefetches && first == pixel);
            let vector: Refs = Ref::vector(Field::Implied, parts).map(|part| Ref { is_pinned, ..part }).collect();
            self.ports.inputs.push((first, vector[0], vector.iter().fold(0, |mask, part| mask | 1 << part.offset)));
            defs.extend(vector);
        }
        for index in 0..self.ports.prefetches.len() {
            let vector = self.asked_parts(self.ports.prefetches[index].0, Field::Implied);
            let (_, prefetch, first) = &mut self.ports.prefetches[index];
            (prefetch.mask, *first) =
                (vector.iter().fold(0, |mask, part| mask | 1 << part.offset), vector.first().copied());
            self.mir.prefetched.extend(vector.iter().map(|part| part.reg));
            defs.extend(vector);
        }
        let id = self.mir.add(Instruction::new(Opcode::Nop), &defs, &[], 0);
        self.mir[id].role = Role::Inputs;
        self.mir.blocks[0].insts.push(id);
    }

    /// The vector that holds an output, and its place there. Varyings are routed one by one while there are few.
    fn output_place(&self, output: Output) -> (Output, u8) {
        let varying = |first: Varying, offset: u8| (Output::Varying(first), offset);
        match output {
            Output::Color { target, component } => (Output::Color { target, component: 0 }, component),
            Output::Chained(index) => (Output::Chained(0), index),
            Output::Varying(grouped) if self.task.groups_outputs => match grouped {
                Varying::Generic(index) => varying(Varying::Generic(index & !3), index & 3),
                Varying::Position(axis) => varying(Varying::Position(0), axis),
                Varying::ClipDistance(index) => varying(Varying::ClipDistance(0), index),
                Varying::CullDistance(index) => varying(Varying::CullDistance(0), index),
                _ => (output, 0),
            },
            _ => (output, 0),
        }
    }

    pub(super) fn select_outputs(&mut self) {
        let mut outputs: Vec<_> =
            self.task.outputs.iter().map(|&(output, value)| (self.output_place(output), output, value)).collect();
        outputs.sort_unstable_by_key(|&(place, ..)| place);
        let mut uses = Vec::with_capacity(outputs.len());
        for vector in outputs.chunk_by(|first, second| first.0.0 == second.0.0) {
            for (index, &((first, offset), output, value)) in vector.iter().enumerate() {
                let reg = if vector.len() == 1 && offset == 0 { self.reg(value) } else { self.own_reg(value) };
                uses.push(Ref {
                    reg,
                    field: Field::Implied,
                    offset,
                    continues: index > 0,
                    is_pinned: first == Output::Chained(0),
                });
                self.ports.outputs.push(output);
            }
        }
        let id = self.emit(Instruction::new(Opcode::Nop), &[], &uses);
        (self.mir[id].role, self.ports.outputs_inst) = (Role::Outputs, Some(id));
    }
}
