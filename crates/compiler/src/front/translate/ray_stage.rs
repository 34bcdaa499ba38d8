//! The shaders of a ray-tracing pipeline: their variables, their built-ins and their calls.

use super::Translator;
use crate::emit::{Leaf, Scalar, Values, Variable};
use crate::error::Result;
use crate::front::pointer::{Pointer, Root};
use crate::front::reader::{Id, Instruction};
use crate::front::types::{Leaves, TypeId};
use crate::front::usage::Usage;
use crate::front::values::Meaning;
use crate::ir::{Block, Call, Input, Number, Op as Ir, Output, Space, Test, Value, Width};
use crate::ray::hit::{HitProperty, Record};
use crate::ray::words::inputs::{ATTRIBUTE_WORDS, LAUNCH_ID, PAYLOAD, RECORD};
use crate::ray::words::{
    ATTRIBUTES, DIRECTION, FLAGS, HIT_KIND, INSTANCE, MASK, ORIGIN, PRIMITIVE, STRUCTURE, T, T_MIN, Verdict,
};
use crate::request::RayStage::*;
use crate::shader::Parameter;
use spirv::{BuiltIn, Decoration, Op, StorageClass};

#[derive(Default)]
pub struct RayState {
    /// In an intersection shader, each hit that is accepted shortens the ray.
    t_max: Option<Variable>,
    /// An any-hit shader's verdict, and its last block.
    ending: Option<(Variable, Block)>,
}

impl Translator<'_> {
    fn ray_input(&mut self, word: u32) -> Value {
        self.b.input(Input::Ray(word as u8))
    }

    fn ray_inputs<const N: usize>(&mut self, first: u32) -> [Value; N] {
        std::array::from_fn(|index| self.ray_input(first + index as u32))
    }

    /// The module's variables of these storage classes.
    fn variables_of(&mut self, classes: &[StorageClass]) -> Result<Vec<Id>> {
        self.budget.charge_search(self.module.declarations.len());
        let is_wanted = |inst: &Instruction<'_>| classes.iter().any(|&class| inst.optional(3) == Some(class as u32));
        let variables = self.module.declared().filter(|inst| inst.is(Op::Variable) && is_wanted(inst));
        Ok(variables.filter_map(|inst| inst.optional(2)).collect())
    }

    /// The storage of a variable whose class belongs to ray tracing.
    pub fn ray_variable(&mut self, class: StorageClass, ty: TypeId) -> Result<Pointer> {
        ensure!(self.info.ray_stage().is_some(), "only a ray-tracing shader has variables of the class {class:?}");
        let private = Pointer::new(Root::Memory(Space::Private), ty);
        Ok(match class {
            StorageClass::HitAttributeKHR if self.types[ty].bytes > 4 * ATTRIBUTE_WORDS => {
                return Err(over_limit!("the hit attributes take more than {} bytes", 4 * ATTRIBUTE_WORDS));
            }
            StorageClass::HitAttributeKHR => self.new_variable(ty)?,
            StorageClass::ShaderRecordBufferKHR => Pointer {
                base: self.ray_inputs(RECORD),
                usage: Usage::NON_WRITABLE,
                ..Pointer::new(Root::Memory(Space::Global), ty)
            },
            StorageClass::RayPayloadKHR | StorageClass::CallableDataKHR => {
                self.spend_on(ty)?;
                Pointer { constant: self.b.reserve_private(self.types[ty].bytes), ..private }
            }
            // An incoming payload or callable data is in the caller's frame.
            _ => Pointer { offset: self.ray_input(PAYLOAD), ..private },
        })
    }

    /// Gives the block that an any-hit shader ends in.
    pub fn begin_ray_stage(&mut self) -> Result<Option<Block>> {
        match self.info.ray_stage() {
            Some(Intersection) => {
                let t_max = self.ray_input(T);
                self.rays.t_max = Some(self.b.variable(t_max));
            }
            Some(AnyHit | ClosestHit) => self.unpack_attributes()?,
            _ => {}
        }
        if self.info.ray_stage() == Some(AnyHit) {
            let verdict = ir!(self.b, variable(int(Verdict::Accept as u32)));
            self.rays.ending = Some((verdict, self.b.new_block()));
        }
        Ok(self.rays.ending.map(|(_, end)| end))
    }

    pub fn end_ray_stage(&mut self) {
        if let Some((verdict, _)) = self.rays.ending {
            ir!(self.b, output(Output::Verdict, get(verdict)));
        }
    }

    /// Copies the hit attributes from the inputs to each variable that holds them.
    fn unpack_attributes(&mut self) -> Result<()> {
        for id in self.variables_of(&[StorageClass::HitAttributeKHR])? {
            let pointer = self.pointer(id)?;
            let mut values = Values::new();
            for Leaf { offset, scalar } in Leaves::of(&self.types, pointer.ty, None).leaves {
                let word = self.ray_input(ATTRIBUTES + offset / 4);
                values.push(match scalar.bits() {
                    _ if scalar == Scalar::Bool => self.b.not_equal(word, Value::ZERO),
                    32 => word,
                    bits => self.b.piece(word, bits, offset % 4 * 8 / bits),
                });
            }
            self.store_values(pointer, &values)?;
        }
        Ok(())
    }

    /// The words of the variable that holds this entry point's hit attributes.
    fn pack_attributes(&mut self) -> Result<[Value; ATTRIBUTE_WORDS as usize]> {
        let mut words = [self.b.undefined(Width::Full); _];
        let variables = self.variables_of(&[StorageClass::HitAttributeKHR])?;
        // A module with several entry points has a variable for each. This one has defined only its own.
        let is_used = |id: &Id| matches!(self.values.definition(*id).meaning, Meaning::Pointer(_));
        let Some(&id) = variables.iter().find(|id| is_used(id)).or(variables.first()) else { return Ok(words) };
        let pointer = self.pointer(id)?;
        let first = self.values.mark();
        self.load(pointer)?;
        let leaves = Leaves::of(&self.types, pointer.ty, None).leaves;
        for (leaf, &value) in leaves.into_iter().zip(self.values.since(first)) {
            let word = &mut words[leaf.offset as usize / 4];
            let shift = leaf.offset % 4 * 8;
            let bits = ir!(self.b, shl_imm(resize(value, Number::Unsigned, Width::Full), shift));
            *word = if shift == 0 { bits } else { self.b.or(*word, bits) };
        }
        Ok(words)
    }

    /// Where a payload or callable data is. The NV instructions name it by its location, and the KHR ones by a pointer.
    fn call_data(&mut self, mut id: Id, classes: [StorageClass; 2], by_location: bool) -> Result<Value> {
        if by_location {
            let location = self.known(id)?;
            let is_there = |id: &Id| self.module.decoration(*id, Decoration::Location) == Some(location);
            let found = self.variables_of(&classes)?.into_iter().find(is_there);
            id = found.ok_or_else(|| invalid!("no {:?} variable has the location {location}", classes[0]))?;
        }
        let pointer = self.pointer(id)?;
        ensure!(matches!(pointer.root, Root::Memory(Space::Private)), "%{id} is not a {:?} variable", classes[0]);
        Ok(self.b.iadd_imm(pointer.offset, pointer.constant))
    }

    pub fn trace_ray(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        self.info.require_ray_stage(&[Generation, ClosestHit, Miss])?;
        let mut args = self.ray_operands(inst, 1, 7)?;
        // The record offset, the record stride and the miss index.
        for word in 4..7 {
            args.push(self.integer(inst.word(word)?, Number::Unsigned)?);
        }
        let classes = [StorageClass::RayPayloadKHR, StorageClass::IncomingRayPayloadKHR];
        args.push(self.call_data(inst.word(11)?, classes, op == Op::TraceNV)?);
        self.b.apply(Ir::Call(Call::Trace), Width::Full, 0, &args);
        Ok(())
    }

    pub fn execute_callable(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        self.info.require_ray_stage(&[Generation, ClosestHit, Miss, Callable])?;
        let classes = [StorageClass::CallableDataKHR, StorageClass::IncomingCallableDataKHR];
        let index = self.integer(inst.word(1)?, Number::Unsigned)?;
        let data = self.call_data(inst.word(2)?, classes, op == Op::ExecuteCallableNV)?;
        self.b.apply(Ir::Call(Call::Callable), Width::Full, 0, &[index, data]);
        Ok(())
    }

    pub fn report_intersection(&mut self, inst: Instruction<'_>) -> Result<()> {
        let t_max = self.rays.t_max.ok_or_else(|| invalid!("only an intersection shader may report one"))?;
        let t = self.float(inst.word(3)?)?;
        let t_min = self.ray_input(T_MIN);
        let hit_kind = self.integer(inst.word(4)?, Number::Unsigned)?;
        let mut args = Values::from_slice(&[t, hit_kind]);
        args.extend(self.pack_attributes()?);
        let accepted = self.b.variable(Value::ZERO);
        let is_within = ir!(self.b, and(fge(t, t_min), fge(get(t_max), t)));
        self.b.when(Test::Each(is_within), |b| {
            let returned = b.apply(Ir::Call(Call::Report), Width::Full, 0, &args);
            let answer = b.not_equal(returned, Value::ZERO);
            b.set(accepted, answer);
            ir!(b, set(t_max, select(answer, t, get(t_max))));
        });
        let accepted = self.b.get(accepted);
        self.define(inst, &[accepted])
    }

    /// Ends an any-hit shader, and so the open block, whether or not the instruction is a terminator.
    pub fn give_verdict(&mut self, op: Op) -> Result<()> {
        let (variable, end) = self.rays.ending.ok_or_else(|| invalid!("only an any-hit shader may do this"))?;
        let ignores = matches!(op, Op::IgnoreIntersectionKHR | Op::IgnoreIntersectionNV);
        let verdict = if ignores { Verdict::Ignore } else { Verdict::Terminate };
        ir!(self.b, set(variable, int(verdict as u32)));
        self.b.jump(end);
        Ok(())
    }

    /// Scalar `index` of a built-in, if it is one of ray tracing's.
    pub fn ray_built_in(&mut self, built_in: BuiltIn, index: u8) -> Option<Value> {
        Some(match (built_in, u32::from(index)) {
            (BuiltIn::LaunchIdKHR, axis @ ..3) => self.ray_input(LAUNCH_ID + axis),
            (BuiltIn::LaunchSizeKHR, ..3) => self.b.parameter(Parameter::LaunchSize(index)),
            (BuiltIn::WorldRayOriginKHR, axis @ ..3) => self.ray_input(ORIGIN + axis),
            (BuiltIn::WorldRayDirectionKHR, axis @ ..3) => self.ray_input(DIRECTION + axis),
            (BuiltIn::RayTminKHR, 0) => self.ray_input(T_MIN),
            (BuiltIn::RayTmaxKHR | BuiltIn::HitTNV, 0) => match self.rays.t_max {
                Some(t_max) => self.b.get(t_max),
                None => self.ray_input(T),
            },
            (BuiltIn::IncomingRayFlagsKHR, 0) => self.ray_input(FLAGS),
            (BuiltIn::CullMaskKHR, 0) => self.ray_input(MASK),
            (BuiltIn::HitKindKHR, 0) => self.ray_input(HIT_KIND),
            _ => return self.hit_built_in(built_in, index),
        })
    }

    /// The same, for those that are read from the acceleration structure.
    fn hit_built_in(&mut self, built_in: BuiltIn, index: u8) -> Option<Value> {
        let property = match built_in {
            BuiltIn::InstanceId => HitProperty::InstanceIndex,
            BuiltIn::InstanceCustomIndexKHR => HitProperty::CustomIndex,
            BuiltIn::PrimitiveId => HitProperty::PrimitiveIndex,
            BuiltIn::RayGeometryIndexKHR => HitProperty::GeometryIndex,
            BuiltIn::ObjectToWorldKHR => HitProperty::ToWorld,
            BuiltIn::WorldToObjectKHR => HitProperty::ToObject,
            BuiltIn::HitTriangleVertexPositionsKHR => HitProperty::Vertices,
            BuiltIn::ObjectRayOriginKHR => HitProperty::Point(self.ray_inputs(ORIGIN)),
            BuiltIn::ObjectRayDirectionKHR => HitProperty::Direction(self.ray_inputs(DIRECTION)),
            _ => return None,
        };
        let instance = Record { base: self.ray_inputs(STRUCTURE), offset: self.ray_input(INSTANCE) };
        let primitive = self.ray_input(PRIMITIVE);
        self.b.hit_property(instance, primitive, property).get(usize::from(index)).copied()
    }
}
