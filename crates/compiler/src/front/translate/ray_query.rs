//! Ray queries. A query is a variable that holds the words of a traversal.

use super::Translator;
use crate::bvh::Shape;
use crate::emit::Values;
use crate::error::Result;
use crate::front::pointer::Root;
use crate::front::reader::{Id, Instruction};
use crate::front::types::Kind;
use crate::ir::{Number, Test, Value};
use crate::ray::hit::HitProperty;
use crate::ray::words::query::{CANDIDATE, COMMITTED, IS_OPAQUE, SHAPE};
use crate::ray::words::{Words, *};
use smallvec::smallvec;
use spirv::Op::{self, *};

/// The bits of a cull mask that count.
const CULL_MASK_BITS: u32 = 0xff;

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
        let mask = self.integer(inst.word(at + 2)?, Number::Unsigned)?;
        ray.push(self.b.and_imm(mask, CULL_MASK_BITS));
        // The origin, the least distance, the direction and the greatest distance.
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
                let t = self.float(inst.word(2)?)?;
                self.b.write(query, CANDIDATE + T, &[t]);
                self.b.commit(query);
            }
            _ => self.b.commit(query),
        }
        Ok(())
    }

    /// The instructions with a result.
    pub fn ask_query(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let query = self.query(inst.word(3)?)?;
        let is_committed = match inst.optional(4) {
            Some(which) => self.known(which)? != 0,
            None => false,
        };
        let hit = if is_committed { COMMITTED } else { CANDIDATE };
        let b = &mut self.b;
        let mut words = |first: u32, count: u32| (first..first + count).map(|word| b.read(query, word)).collect();
        let answer: Values = match op {
            RayQueryGetRayTMinKHR => words(T_MIN, 1),
            RayQueryGetRayFlagsKHR => words(FLAGS, 1),
            RayQueryGetWorldRayOriginKHR => words(ORIGIN, 3),
            RayQueryGetWorldRayDirectionKHR => words(DIRECTION, 3),
            RayQueryGetIntersectionTKHR => words(hit + T, 1),
            RayQueryGetIntersectionBarycentricsKHR => words(hit + ATTRIBUTES, BARYCENTRICS),
            RayQueryGetIntersectionTypeKHR if is_committed => words(SHAPE, 1),
            RayQueryGetIntersectionTypeKHR => {
                smallvec![ir!(b, is(read(query, hit + SHAPE), Shape::Procedural as u32))]
            }
            RayQueryGetIntersectionCandidateAABBOpaqueKHR => smallvec![ir!(b, is(read(query, IS_OPAQUE), 1))],
            RayQueryGetIntersectionFrontFaceKHR => smallvec![ir!(b, is(read(query, hit + HIT_KIND), FRONT_FACE))],
            RayQueryProceedKHR => smallvec![b.proceed(query)],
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
                return smallvec![Value::ZERO; property.words()];
            }
            let instance = b.hit_instance(query, hit);
            ir!(b, hit_property(instance, read(query, hit + PRIMITIVE), property))
        })
    }
}
