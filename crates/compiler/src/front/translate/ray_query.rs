//! Ray queries. A query is a variable that holds the words of a traversal.

use super::Translator;
use crate::bvh::Shape;
use crate::emit::Values;
use crate::error::Result;
use crate::front::pointer::Root;
use crate::front::reader::{Id, Instruction};
use crate::front::types::Kind;
use crate::ir::{Number, Test, Value};
use crate::ray::hit::{HitProperty, Record};
use crate::ray::words::query::{CANDIDATE, IS_OPAQUE, SHAPE};
use crate::ray::words::{Words, *};
use spirv::Op::{self, *};

impl Translator<'_> {
    fn query(&mut self, id: Id) -> Result<Words> {
        let pointer = self.pointer(id)?;
        match (pointer.root, self.types[pointer.ty].kind) {
            (Root::Local(local), Kind::RayQuery) => {
                Ok(Words { local, offset: pointer.offset, first: pointer.constant })
            }
            _ => Err(invalid!("%{id} does not point to a ray query")),
        }
    }

    /// The words of a ray, from the structure, flags and mask at word `at` and the extent from word `extent` on.
    pub fn ray_operands(&mut self, inst: Instruction<'_>, at: usize, extent: usize) -> Result<Values> {
        let structure = self.operand(inst.word(at)?)?;
        ensure!(
            self.types[structure.ty].kind == Kind::AccelerationStructure,
            "the operand is no acceleration structure"
        );
        let mut ray = Values::from_slice(self.values.scalars(structure));
        ray.push(self.integer(inst.word(at + 1)?, Number::Unsigned)?);
        ray.push(ir!(self.b, and_imm(self.integer(inst.word(at + 2)?, Number::Unsigned)?, 0xff)));
        for (word, count) in (extent..).zip([3, 1, 3, 1]) {
            ray.extend(self.leading(inst.word(word)?, Number::Float, count)?);
        }
        Ok(ray)
    }

    pub fn convert_to_structure(&mut self, inst: Instruction<'_>) -> Result<()> {
        let operand = self.operand(inst.word(3)?)?;
        ensure!(!self.types[operand.ty].has_half && operand.len == 2, "the operand is not an address");
        self.define(inst, &Values::from_slice(self.values.scalars(operand)))
    }

    /// The instructions without a result.
    pub fn change_query(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let query = self.query(inst.word(1)?)?;
        match op {
            RayQueryInitializeKHR => {
                let ray = self.ray_operands(inst, 2, 5)?;
                self.b.start_walk(query, &ray);
            }
            RayQueryTerminateKHR => self.b.end_walk(query),
            RayQueryGenerateIntersectionKHR => {
                let t = self.leading(inst.word(2)?, Number::Float, 1)?;
                self.b.write(query, CANDIDATE + T, &t);
                self.b.commit(query);
            }
            _ => self.b.commit(query),
        }
        Ok(())
    }

    pub fn ask_query(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let query = self.query(inst.word(3)?)?;
        let is_committed = inst.optional(4).map(|id| self.known(id)).transpose()?.is_some_and(|which| which != 0);
        let (hit, b) = (if is_committed { 0 } else { CANDIDATE }, &mut self.b);
        let mut words = |first: u32, count: u32| (first..first + count).map(|word| b.read(query, word)).collect();
        let answer: Values = match op {
            RayQueryGetRayTMinKHR => words(T_MIN, 1),
            RayQueryGetRayFlagsKHR => words(FLAGS, 1),
            RayQueryGetWorldRayOriginKHR => words(ORIGIN, 3),
            RayQueryGetWorldRayDirectionKHR => words(DIRECTION, 3),
            RayQueryGetIntersectionTKHR => words(hit + T, 1),
            RayQueryGetIntersectionBarycentricsKHR => words(hit + ATTRIBUTES, 2),
            RayQueryGetIntersectionTypeKHR if is_committed => words(SHAPE, 1),
            RayQueryGetIntersectionTypeKHR => {
                [ir!(b, is(read(query, hit + SHAPE), Shape::Procedural as u32))][..].into()
            }
            RayQueryGetIntersectionCandidateAABBOpaqueKHR => [ir!(b, is(read(query, IS_OPAQUE), 1))][..].into(),
            RayQueryGetIntersectionFrontFaceKHR => [ir!(b, is(read(query, hit + HIT_KIND), FRONT_FACE))][..].into(),
            RayQueryProceedKHR => [b.proceed(query)][..].into(),
            _ => {
                let property = match op {
                    RayQueryGetIntersectionInstanceCustomIndexKHR => HitProperty::CustomIndex,
                    RayQueryGetIntersectionInstanceIdKHR => HitProperty::InstanceIndex,
                    RayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetKHR => HitProperty::FirstRecord,
                    RayQueryGetIntersectionGeometryIndexKHR => HitProperty::GeometryIndex,
                    RayQueryGetIntersectionPrimitiveIndexKHR => HitProperty::PrimitiveIndex,
                    RayQueryGetIntersectionObjectRayOriginKHR => HitProperty::Point(b.read_run(query, ORIGIN)),
                    RayQueryGetIntersectionObjectRayDirectionKHR => {
                        HitProperty::Direction(b.read_run(query, DIRECTION))
                    }
                    RayQueryGetIntersectionObjectToWorldKHR => HitProperty::ToWorld,
                    RayQueryGetIntersectionWorldToObjectKHR => HitProperty::ToObject,
                    _ => HitProperty::Vertices,
                };
                self.query_property(query, hit, property)
            }
        };
        self.define(inst, &answer)
    }

    /// Shaders ask about a hit before they look whether there is one, so that must not reach into memory.
    fn query_property(&mut self, query: Words, hit: u32, property: HitProperty) -> Values {
        let shape = self.b.read(query, hit + SHAPE);
        self.b.either(Test::Each(shape), &mut |b, is_hit| {
            if !is_hit {
                return smallvec::smallvec![Value::ZERO; property.words()];
            }
            let instance = Record { base: b.read_run(query, STRUCTURE), place: b.read(query, hit + INSTANCE) };
            ir!(b, hit_property(instance, read(query, hit + PRIMITIVE), property))
        })
    }
}
