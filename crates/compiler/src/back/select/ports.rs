//! The registers that the hardware fills before a shader starts, and those that it takes at the end.
//!
//! One pseudo-instruction defines all of the first, and another uses all of the second. So the allocator treats them
//! like any other vectors.

use super::Selector;
use super::prefetch::PrefetchPort;
use crate::back::mir::{Class, Field, InstId, Mir, Ref, Reg, component_mask};
use crate::ir::{Input, Op, Output, Value, Width};
use crate::shader::Varying;
use neep_hw::Stage;

/// Room is made for so many preloaded vectors at the start.
const USUAL_INPUTS: usize = 8;

/// The registers that the stage's state must name.
#[derive(Default)]
pub struct Ports {
    pub inputs: Vec<InputPort>,
    pub prefetches: Vec<PrefetchPort>,
    /// What each use of the `Outputs` instruction is.
    pub outputs: Vec<Output>,
    pub outputs_inst: Option<InstId>,
    pub constant_colors: Vec<ConstantColor>,
}

/// A component of a colour output that the preamble gives with `alias.rt`.
#[derive(Clone, Copy)]
pub struct ConstantColor {
    pub target: u8,
    pub component: u8,
    pub bits: u32,
    pub width: Width,
}

impl ConstantColor {
    /// Among the components of all outputs.
    pub fn index(self) -> u8 {
        4 * self.target + self.component
    }
}

/// A vector that is preloaded.
pub struct InputPort {
    /// Its first component.
    pub first: Input,
    /// One of its registers.
    pub part: Ref,
    /// The components that have a register.
    pub mask: u8,
}

impl Ports {
    pub fn is_prefetched(&self, value: Value) -> bool {
        self.prefetches.iter().any(|port| port.value == value)
    }
}

/// A preloaded vector, with the registers of the components that are asked for.
struct InputVector {
    first: Input,
    regs: [Option<Reg>; 4],
}

/// The first component of the vector that holds an input, and the input's place in it.
fn input_position(input: Input) -> (Input, u8) {
    match input {
        Input::Attribute(index) => (Input::Attribute(index & !3), index & 3),
        Input::Chained(index) => (Input::Chained(0), index),
        Input::TessCoord(axis) => (Input::TessCoord(0), axis),
        Input::Barycentric(kind, axis) => (Input::Barycentric(kind, 0), axis),
        // x and y are one pair, and z and w another.
        Input::FragCoord(axis) => (Input::FragCoord(axis & 2), axis & 1),
        Input::LocalId(axis) => (Input::LocalId(0), axis),
        Input::WorkgroupId(axis) => (Input::WorkgroupId(0), axis),
        other => (other, 0),
    }
}

/// An output, with the first component of the vector that holds it and its place there.
struct PlacedOutput {
    first: Output,
    offset: u8,
    output: Output,
    value: Value,
}

impl Selector<'_> {
    /// The values that are handed on in r0 to a TCS or GS.
    fn chained_outputs(&self) -> u8 {
        self.task.outputs.iter().filter(|(output, _)| matches!(output, Output::Chained(_))).count() as u8
    }

    /// The components of a vector that the hardware writes whether they are used or not.
    fn always_written(&self, first: Input) -> u8 {
        match first {
            // Attributes have a write mask.
            Input::Attribute(_) => 0,
            Input::Chained(_) if self.task.stage == Stage::TessControl => 3,
            Input::Chained(_) => self.chained_outputs().max(2),
            Input::TessCoord(_) | Input::Barycentric(..) | Input::FragCoord(_) => 2,
            Input::LocalId(_) | Input::WorkgroupId(_) => 3,
            _ => 1,
        }
    }

    /// The vector that the hardware puts at r0.x, whether the shader reads it or not.
    fn pinned_input(&self) -> Option<Input> {
        if let Some(port) = self.ports.prefetches.first() {
            Some(Input::Barycentric(port.barycentric, 0))
        } else if self.chained_outputs() > 0 || matches!(self.task.stage, Stage::TessControl | Stage::Geometry) {
            Some(Input::Chained(0))
        } else {
            None
        }
    }

    fn input_vectors(&self, pinned: Option<Input>) -> Vec<InputVector> {
        let mut vectors = Vec::with_capacity(USUAL_INPUTS);
        if let Some(first) = pinned {
            vectors.push(InputVector { first, regs: [None; 4] });
        }
        for (inst, &reg) in self.function.insts.iter().zip(&self.regs) {
            let (Op::Input(input), Some(_)) = (inst.op, reg) else { continue };
            let (first, component) = input_position(input);
            let index = vectors.iter().position(|vector| vector.first == first).unwrap_or(vectors.len());
            if index == vectors.len() {
                vectors.push(InputVector { first, regs: [None; 4] });
            }
            vectors[index].regs[usize::from(component)] = reg;
        }
        vectors
    }

    pub(super) fn select_inputs(&mut self) {
        let pinned = self.pinned_input();
        let vectors = self.input_vectors(pinned);
        let mut defs: Vec<Ref> = Vec::with_capacity(4 * (vectors.len() + self.ports.prefetches.len()));
        self.ports.inputs = Vec::with_capacity(vectors.len());
        for InputVector { first, mut regs } in vectors {
            let class = if matches!(first, Input::WorkgroupId(_)) { Class::Shared } else { Class::Full };
            for reg in &mut regs[..self.always_written(first).into()] {
                reg.get_or_insert_with(|| self.mir.new_reg(class));
            }
            let is_pinned = Some(first) == pinned || first == Input::Chained(0);
            let parts = (0..).zip(regs).filter_map(|(offset, reg)| Some((offset, reg?)));
            let start = defs.len();
            Ref::vector(Field::Implied, parts).for_each(|part| defs.push(Ref { is_pinned, ..part }));
            self.ports.inputs.push(InputPort { first, part: defs[start], mask: component_mask(&defs[start..]) });
        }
        for index in 0..self.ports.prefetches.len() {
            let vector = self.asked_results(self.ports.prefetches[index].value, Field::Implied);
            let port = &mut self.ports.prefetches[index];
            port.prefetch.mask = component_mask(&vector);
            port.part = vector.first().copied();
            self.mir.prefetched.extend(vector.iter().map(|part| part.reg));
            defs.extend(vector);
        }
        let id = self.mir.add_inputs(&defs);
        self.mir.blocks[Mir::INPUTS].insts.push(id);
    }

    /// Varyings are routed one by one while there are few, which leaves their registers free to lie anywhere.
    fn place_output(&self, output: Output, value: Value) -> PlacedOutput {
        let in_varying = |first: Varying, offset: u8| (Output::Varying(first), offset);
        let (first, offset) = match output {
            Output::Color { target, component } => (Output::Color { target, component: 0 }, component),
            Output::Chained(index) => (Output::Chained(0), index),
            Output::Varying(varying) if self.task.groups_outputs => match varying {
                Varying::Generic(index) => in_varying(Varying::Generic(index & !3), index & 3),
                Varying::Position(axis) => in_varying(Varying::Position(0), axis),
                Varying::ClipDistance(index) => in_varying(Varying::ClipDistance(0), index),
                Varying::CullDistance(index) => in_varying(Varying::CullDistance(0), index),
                _ => (output, 0),
            },
            _ => (output, 0),
        };
        PlacedOutput { first, offset, output, value }
    }

    fn constant_color(&self, output: Output, value: Value) -> Option<ConstantColor> {
        let Output::Color { target, component } = output else { return None };
        Some(ConstantColor {
            target,
            component,
            bits: self.function.constant(value)?,
            width: self.function[value].width,
        })
    }

    /// Takes the colours that need no register out of `outputs`.
    fn alias_colors(&mut self, outputs: &mut Vec<PlacedOutput>) {
        let constant = |placed: &PlacedOutput| self.constant_color(placed.output, placed.value);
        let constants = Vec::from_iter(outputs.iter().filter_map(constant));
        // To skip a preamble costs a slot, as the move of one constant does.
        if constants.len() > 1 || self.needs_preamble() {
            outputs.retain(|placed| constant(placed).is_none());
            self.ports.constant_colors = constants;
        }
    }

    pub(super) fn select_outputs(&mut self) {
        debug_assert!(self.ports.outputs_inst.is_none(), "a shader returns in one place");
        let mut outputs: Vec<_> =
            self.task.outputs.iter().map(|&(output, value)| self.place_output(output, value)).collect();
        if self.task.aliases_colors {
            self.alias_colors(&mut outputs);
        }
        outputs.sort_unstable_by_key(|placed| (placed.first, placed.offset));
        self.ports.outputs = outputs.iter().map(|placed| placed.output).collect();
        let mut uses = Vec::with_capacity(outputs.len());
        for vector in outputs.chunk_by(|one, next| one.first == next.first) {
            for (index, &PlacedOutput { first, offset, value, .. }) in vector.iter().enumerate() {
                let is_scalar = vector.len() == 1 && offset == 0;
                let reg = if is_scalar { self.reg(value) } else { self.own_reg(value) };
                let is_pinned = first == Output::Chained(0);
                uses.push(Ref { offset, continues: index > 0, is_pinned, ..Ref::new(reg, Field::Implied) });
            }
        }
        let id = self.mir.add_outputs(&uses, self.line);
        self.emitted.push(id);
        self.ports.outputs_inst = Some(id);
    }
}
