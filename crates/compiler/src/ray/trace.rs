//! One trace of a pipeline: a traversal whose candidates are handed to intersection and any-hit shaders.
//!
//! Those shaders trace nothing, so they run within the traversal's own loop, whose state then never goes to the stack.
//! Each trip finds a candidate, runs its intersection shader up to the next hit that it reports, and has a hit judged.

use super::machine::Machine;
use super::split::{Exit, Host};
use super::table::Group;
use super::words::inputs::{self, ATTRIBUTE_WORDS, PAYLOAD, RECORD};
use super::words::query::{self, CANDIDATE, COMMITTED, IS_OPAQUE, SHAPE};
use super::words::{ATTRIBUTES, BARYCENTRICS, FLAGS, HIT_KIND, HIT_WORDS, RAY_WORDS, STRUCTURE, T, Verdict, Words};
use crate::bvh::Shape;
use crate::emit::{Emitter, Variable};
use crate::ir::{Block, Test, Value};
use crate::request::RayStage;
use crate::shader::Parameter;
use spirv::RayFlags;

/// The attributes that a query has no words for.
const MORE_ATTRIBUTES: usize = (ATTRIBUTE_WORDS - BARYCENTRICS) as usize;

/// The variables of one trace.
struct Trace<'a> {
    machine: &'a Machine<'a>,
    /// The program counters of the candidate's shaders, or 0.
    intersection: Variable,
    any_hit: Variable,
    /// `inputs` holds a hit to judge.
    is_offered: Variable,
    is_accepted: Variable,
    is_over: Variable,
    query: Words,
    /// The inputs of the candidate's shaders.
    inputs: Words,
    /// Of the committed hit.
    more_attributes: Words,
}

/// Finds the closest hit of the ray in the machine's inputs, and sets its counter to the shader for that or for a miss.
pub fn trace(b: &mut Emitter, machine: &Machine<'_>) {
    let trace = Trace::new(b, machine);
    let mut ray: [Value; RAY_WORDS] = b.read_run(machine.inputs, STRUCTURE);
    ray[FLAGS as usize] = ir!(b, or(ray[FLAGS as usize], parameter(Parameter::RayFlags)));
    b.start_walk(trace.query, &ray);

    // An intersection shader whose hit ends the ray never returns, and so leaves its frame on the stack.
    let stack = b.get(machine.stack);
    b.repeat_until(|b| {
        b.set(trace.is_offered, Value::ZERO);
        let is_idle = ir!(b, is(get(trace.intersection), 0));
        b.when(Test::Each(is_idle), |b| trace.find_candidate(b));
        trace.intersect(b);
        let is_offered = b.get(trace.is_offered);
        b.when(Test::Each(is_offered), |b| trace.judge(b));
        Test::Each(b.get(trace.is_over))
    });
    b.set(machine.stack, stack);
    trace.finish(b);
}

fn undefined_words(b: &mut Emitter, count: u32) -> Words {
    let words = b.new_words(count);
    b.discard_words(words, count);
    words
}

impl<'a> Trace<'a> {
    fn new(b: &mut Emitter, machine: &'a Machine<'a>) -> Self {
        Self {
            machine,
            intersection: b.variable(Value::ZERO),
            any_hit: b.variable(Value::ZERO),
            is_offered: b.variable(Value::ZERO),
            is_accepted: b.variable(Value::ZERO),
            is_over: b.variable(Value::ZERO),
            query: undefined_words(b, query::WORDS),
            inputs: undefined_words(b, inputs::WORDS),
            more_attributes: undefined_words(b, MORE_ATTRIBUTES as u32),
        }
    }

    /// Walks on to the next candidate. A triangle is offered at once, and a box goes to its intersection shader.
    fn find_candidate(&self, b: &mut Emitter) {
        // Nothing that the last candidate's shaders were given is needed during the walk.
        b.discard_words(self.inputs, inputs::WORDS);
        let found = b.proceed(self.query);
        ir!(b, set(self.is_over, logical_not(found)));
        b.when(Test::Each(found), |b| {
            let group = Group::of_hit(b, self.machine.inputs, self.query, CANDIDATE);
            let is_triangle = ir!(b, is(read(self.query, CANDIDATE + SHAPE), Shape::Triangle as u32));
            let is_opaque = b.read(self.query, IS_OPAQUE);
            ir!(b, set(self.any_hit, select(is_opaque, Value::ZERO, group.any_hit)));
            if self.machine.shaders.iter().any(|shader| shader.stage == RayStage::Intersection) {
                ir!(b, set(self.intersection, select(is_triangle, Value::ZERO, group.intersection)));
            }
            b.set(self.is_offered, is_triangle);

            // A box has no distance yet, and its shader sees the end of the ray.
            let mut hit: [Value; HIT_WORDS] = b.read_run(self.query, CANDIDATE + T);
            hit[0] = ir!(b, select(is_triangle, hit[0], read(self.query, T)));
            b.write(self.inputs, T, &hit);
            b.write(self.inputs, RECORD, &group.data);
        });
    }

    /// Runs the shader of this stage that `counter` names, if any.
    fn run(
        &self,
        b: &mut Emitter,
        stage: RayStage,
        counter: Variable,
        end: Block,
        handle: &dyn Fn(&mut Emitter, Exit<'_>),
    ) {
        for word in (STRUCTURE..T).chain([PAYLOAD]) {
            let value = b.read(self.machine.inputs, word);
            b.write(self.inputs, word, &[value]);
        }
        let on_exit = &|b: &mut Emitter, _: RayStage, exit: Exit<'_>| {
            handle(b, exit);
            b.jump(end);
        };
        let counter = b.get(counter);
        let answer = b.get(self.is_accepted);
        let host = Host { counter, stack: self.machine.stack, inputs: self.inputs, answer, on_exit };
        self.machine.run(b, &[stage], host, end, |_| {});
    }

    /// Runs any intersection shader up to its next report, or to its end.
    fn intersect(&self, b: &mut Emitter) {
        let end = b.new_block();
        self.run(b, RayStage::Intersection, self.intersection, end, &|b, exit| {
            b.set(self.intersection, Value::ZERO);
            if let Exit::Call { args, resume, .. } = exit {
                let (distance, kind_and_attributes) = args.split_at(1);
                b.set(self.intersection, resume);
                b.set(self.is_offered, Value::ONE);
                b.write(self.inputs, T, distance);
                b.write(self.inputs, HIT_KIND, kind_and_attributes);
            }
        });
    }

    /// Has any any-hit shader judge the hit that is offered, and acts on the verdict.
    fn judge(&self, b: &mut Emitter) {
        let end = b.new_block();
        let verdict = ir!(b, variable(int(Verdict::Accept as u32)));
        self.run(b, RayStage::AnyHit, self.any_hit, end, &|b, exit| {
            if let Exit::Return(Some(returned)) = exit {
                b.set(verdict, returned);
            }
        });
        let verdict = b.get(verdict);
        ir!(b, set(self.is_accepted, not_equal(verdict, int(Verdict::Ignore as u32))));
        let is_accepted = b.get(self.is_accepted);
        b.when(Test::Each(is_accepted), |b| {
            let hit: [Value; HIT_WORDS] = b.read_run(self.inputs, T);
            let more: [Value; MORE_ATTRIBUTES] = b.read_run(self.inputs, ATTRIBUTES + BARYCENTRICS);
            b.write(self.query, CANDIDATE + T, &hit);
            b.write(self.more_attributes, 0, &more);
            b.commit(self.query);
            let is_first_enough = b.has_flag(self.query, RayFlags::TERMINATE_ON_FIRST_HIT_KHR);
            ir!(b, set(self.is_over, or(is_first_enough, is(verdict, Verdict::Terminate as u32))));
        });
    }

    /// Leaves the committed hit in the machine's inputs, and chooses the closest-hit or the miss shader.
    fn finish(&self, b: &mut Emitter) {
        let Machine { inputs, counter, .. } = *self.machine;
        let hit: [Value; HIT_WORDS] = b.read_run(self.query, T);
        let more: [Value; MORE_ATTRIBUTES] = b.read_run(self.more_attributes, 0);
        b.write(inputs, T, &hit);
        b.write(inputs, ATTRIBUTES + BARYCENTRICS, &more);
        let shape = b.read(self.query, SHAPE);
        b.if_else(Test::Each(shape), |b, is_hit| {
            let group =
                if is_hit { Group::of_hit(b, inputs, self.query, COMMITTED) } else { Group::of_miss(b, inputs) };
            let is_skipped =
                if is_hit { b.has_flag(self.query, RayFlags::SKIP_CLOSEST_HIT_SHADER_KHR) } else { Value::ZERO };
            ir!(b, set(counter, select(is_skipped, Value::ZERO, group.main)));
            b.write(inputs, RECORD, &group.data);
        });
    }
}
