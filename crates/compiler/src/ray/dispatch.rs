//! The compute shader that runs a ray-tracing pipeline.
//!
//! Its outer loop runs ray generation, closest-hit, miss and callable shaders, and starts with the traversal of any ray
//! that was just traced. Intersection and any-hit shaders trace nothing, so they run within the traversal's own loop,
//! whose state then never goes to the stack.

use super::alone;
use super::hit::{HitProperty, Record};
use super::split::{Departure, Host, ID_BITS, Resumable};
use super::words::given::{ATTRIBUTE_WORDS, PAYLOAD, RECORD, SELECTION};
use super::words::query::{CANDIDATE, IS_OPAQUE, SHAPE};
use super::words::{Verdict, Words, *};
use crate::bvh::{GroupHandle, Shape};
use crate::emit::{Emitter, Num, Variable};
use crate::error::{Error, ErrorKind, Result};
use crate::ir::{Address, Block, Call, Input, Op, Program, Space, Test, Value, Width};
use crate::request::RayStage;
use crate::shader::{Parameter, ShaderTable, SourceMap};
use neep_hw::Gpu;
use neep_hw::stage::{ComputeInterface, Interface};
use spirv::RayFlags;

/// The fibers of a workgroup, which are one wave.
pub const WORKGROUP: u32 = 64;

/// The program counters that are no shader's.
const TRACING: u32 = (1 << ID_BITS) - 1;
const FINISHED: u32 = TRACING - 1;

/// The attributes that a query has no words for.
const MORE_ATTRIBUTES: usize = ATTRIBUTE_WORDS as usize - 2;

/// Joins optimised shaders into one program, and gives the bytes of each one's frame.
pub fn join(gpu: &'static Gpu, shaders: &[(RayStage, Program)]) -> Result<(Program, Vec<u32>)> {
    let too_large = |why: &str| Error::new(ErrorKind::Limit, why);
    let mut emitter =
        Emitter::new(gpu, shaders.iter().map(|(_, it)| 2 * it.function.insts.len()).sum::<usize>() + 1024);
    let b = &mut emitter;
    let can_launch = shaders.iter().any(|&(stage, _)| stage == RayStage::Generation);
    let launch_id = if can_launch { launch_id(b) } else { alone::launch_id(b) };
    let (mut source, mut pieces) = (SourceMap::default(), Vec::new());
    for (id, (stage, program)) in (1..).zip(shaders) {
        pieces.push(Resumable::new(b, id, *stage, &program.function, source.positions.len() as u32, launch_id)?);
        let first_file = source.files.len() as u32;
        source.files.extend_from_slice(&program.source.files);
        source.positions.extend(program.source.positions.iter().map(|&(file, line)| (first_file + file, line)));
    }
    if pieces.iter().any(|piece| piece.id >= FINISHED || piece.frame.calls.len() >> ID_BITS != 0) {
        return Err(too_large("the pipeline has too many shaders, or a shader has too many calls"));
    }
    (b.exact, b.line) = (false, 0);
    if can_launch {
        let stack = ir!(b, variable(parameter(Parameter::StackBase)));
        Dispatcher { shaders: &pieces, counter: b.variable(Value::ZERO), stack, given: b.new_words(given::WORDS) }
            .launch(b, launch_id);
    } else {
        alone::run_once(b, &pieces);
    }

    let function = emitter.into_builder().finish().map_err(too_large)?;
    let interface = Interface::Compute(ComputeInterface { local_size: [WORKGROUP, 1, 1], ..Default::default() });
    let (signature, feedback) = Default::default();
    let program = Program { function, interface, signature, feedback, subgroup_size: None, source };
    Ok((program, pieces.iter().map(|piece| piece.frame.bytes).collect()))
}

/// A workgroup covers a tile of the launch, so that its rays stay close together.
fn launch_id(b: &mut Emitter) -> [Value; 3] {
    let [x, y, z] = [0, 1, 2].map(|axis| b.input(Input::WorkgroupId(axis)));
    let (fiber, across) = (b.bounded_input(Input::LocalId(0), WORKGROUP - 1), b.parameter(Parameter::TileWidthLog2));
    let (row, down) = (b.shr(fiber, across), ir!(b, isub(int(WORKGROUP.ilog2()), across)));
    [ir!(b, iadd(shl(isub(x, row), across), fiber)), ir!(b, iadd(shl(y, down), row)), z]
}

/// The shaders of a record of a binding table, and the address of its data.
fn group(b: &mut Emitter, table: ShaderTable, index: Value) -> ([Value; 3], [Value; 2]) {
    let [low, high] = [0, 1].map(|word| b.parameter(Parameter::TableAddress(table, word)));
    let offset = ir!(b, imul(index, parameter(Parameter::TableStride(table))));
    let start = b.operate(Op::IAdd, Num::long(low, high), Num::long(offset, Value::ZERO));
    let data = b.operate_imm(Op::IAdd, start, size_of::<GroupHandle>() as u64);
    (b.fields(Record { base: [start.low, start.high], place: Value::ZERO }, 0), [data.low, data.high])
}

/// Runs the one of `shaders` that the host's counter names. They are in the order of their ids.
pub(super) fn choose(b: &mut Emitter, shaders: &[&Resumable<'_>], host: Host<'_>) {
    let (lower, upper) = shaders.split_at(shaders.len() / 2);
    if lower.is_empty() {
        return upper[0].emit(b, host);
    }
    let blocks = [b.new_block(), b.new_block()];
    ir!(b, branch(ult(and_imm(host.counter, TRACING), int(upper[0].id)), blocks[0], blocks[1]));
    for (block, half) in blocks.into_iter().zip([lower, upper]) {
        b.enter(block);
        choose(b, half, host);
    }
}

/// Where the caller's program counter is.
fn return_address(b: &mut Emitter, stack: Variable) -> Address {
    Address::within(Space::Private, b.get(stack), 4u32.wrapping_neg())
}

struct Dispatcher<'a> {
    shaders: &'a [Resumable<'a>],
    counter: Variable,
    stack: Variable,
    /// The arguments of the latest call, and then what the shader that it leads to is given.
    given: Words,
}

/// The variables of one traversal.
#[derive(Clone, Copy)]
struct Traversal {
    query: Words,
    /// What the intersection and any-hit shaders of the candidate are given.
    given: Words,
    /// Of the committed hit.
    more_attributes: Words,
    /// Program counters, or 0.
    intersection: Variable,
    any_hit: Variable,
    /// `given` holds a hit to judge.
    is_offered: Variable,
    is_accepted: Variable,
    is_over: Variable,
}

impl Dispatcher<'_> {
    fn has(&self, wanted: impl Fn(&Resumable<'_>) -> bool) -> bool {
        self.shaders.iter().any(wanted)
    }

    /// Runs the shader of one of these stages that the counter names, if it is not 0, and then enters `end`.
    fn run(
        &self,
        b: &mut Emitter,
        stages: &[RayStage],
        host: Host<'_>,
        end: Block,
        otherwise: impl FnOnce(&mut Emitter),
    ) {
        let shaders: Vec<_> = self.shaders.iter().filter(|shader| stages.contains(&shader.stage)).collect();
        let [present, absent] = [b.new_block(), b.new_block()];
        b.branch(if shaders.is_empty() { Value::ZERO } else { host.counter }, present, absent);
        if b.enter(absent) {
            otherwise(b);
            b.jump(end);
        }
        if b.enter(present) {
            choose(b, &shaders, host);
        }
        b.enter(end);
    }

    fn launch(&self, b: &mut Emitter, launch_id: [Value; 3]) {
        let is_inside = (0..3).fold(Value::ONE, |all, axis| {
            ir!(b, and(all, ult(launch_id[usize::from(axis)], parameter(Parameter::LaunchSize(axis)))))
        });
        let ([generator, ..], record) = group(b, ShaderTable::Generation, Value::ZERO);
        let is_due = ir!(b, and(is_inside, not_equal(generator, Value::ZERO)));
        let traces = self.has(|shader| shader.traces());
        b.when(Test::Each(is_due), |b| {
            b.write(self.given, RECORD, &record);
            b.set(self.counter, generator);
            b.repeat_until(|b| {
                let is_tracing = if traces { ir!(b, is(get(self.counter), TRACING)) } else { Value::ZERO };
                b.when(Test::Each(is_tracing), |b| self.trace(b));
                self.run_outer_shader(b);
                Test::Each(ir!(b, is(get(self.counter), FINISHED)))
            });
        });
    }

    fn run_outer_shader(&self, b: &mut Emitter) {
        use RayStage::*;
        let end = b.new_block();
        let depart = &|b: &mut Emitter, stage: RayStage, departure: Departure<'_>| {
            self.pass_on(b, stage, departure);
            b.jump(end);
        };
        let host =
            Host { counter: b.get(self.counter), stack: self.stack, given: self.given, answer: Value::ZERO, depart };
        self.run(b, &[Generation, ClosestHit, Miss, Callable], host, end, |b| {
            self.pass_on(b, Miss, Departure::Return(None))
        });
    }

    /// Sets the counter and the arguments for what runs after a shader of the outer loop.
    fn pass_on(&self, b: &mut Emitter, stage: RayStage, departure: Departure<'_>) {
        let undefined = [b.undefined(Width::Full); given::WORDS as usize];
        b.write(self.given, 0, &undefined);
        let link = return_address(b, self.stack);
        let next = match departure {
            Departure::Return(_) if stage == RayStage::Generation => b.int(FINISHED),
            Departure::Return(_) => b.load(link, Width::Full),
            Departure::Call(call, args, resume) => {
                b.store(link, resume);
                b.write(self.given, PAYLOAD, &args[args.len() - 1..]);
                if call == Call::Trace {
                    let (ray, selection) = args[..args.len() - 1].split_at(T as usize + 1);
                    b.write(self.given, STRUCTURE, ray);
                    b.write(self.given, SELECTION, selection);
                    b.int(TRACING)
                } else {
                    let ([callable, ..], record) = group(b, ShaderTable::Callable, args[0]);
                    b.write(self.given, RECORD, &record);
                    callable
                }
            }
        };
        b.set(self.counter, next);
    }

    /// The hit group of the query's committed hit, or with `CANDIDATE`, of its candidate.
    fn hit_group(&self, b: &mut Emitter, query: Words, hit: u32) -> ([Value; 3], [Value; 2]) {
        let instance = Record { base: b.read_run(query, STRUCTURE), place: b.read(query, hit + INSTANCE) };
        let ([offset, stride], primitive) = (b.read_run(self.given, SELECTION), b.read(query, hit + PRIMITIVE));
        let [first, geometry] = [HitProperty::FirstRecord, HitProperty::GeometryIndex]
            .map(|property| b.hit_property(instance, primitive, property)[0]);
        let index =
            ir!(b, iadd(iadd(first, and_imm(offset, 15)), imul(and_imm(geometry, 0xff_ffff), and_imm(stride, 15))));
        group(b, ShaderTable::Hit, index)
    }

    /// Finds the ray's closest hit, and sets the counter to the shader for that or for a miss.
    fn trace(&self, b: &mut Emitter) {
        let [intersection, any_hit, is_offered, is_accepted, is_over] = [(); 5].map(|()| b.variable(Value::ZERO));
        let [query, given, more_attributes] = [query::WORDS, given::WORDS, MORE_ATTRIBUTES as u32].map(|count| {
            let (words, undefined) = (b.new_words(count), b.undefined(Width::Full));
            b.write(words, 0, &vec![undefined; count as usize]);
            words
        });
        let it = Traversal { query, given, more_attributes, intersection, any_hit, is_offered, is_accepted, is_over };
        let mut ray: [Value; T as usize + 1] = b.read_run(self.given, STRUCTURE);
        ray[FLAGS as usize] = ir!(b, or(ray[FLAGS as usize], parameter(Parameter::RayFlags)));
        b.start_walk(query, &ray);
        let base = b.get(self.stack);
        b.repeat_until(|b| {
            b.set(is_offered, Value::ZERO);
            let is_idle = ir!(b, is(get(intersection), 0));
            b.when(Test::Each(is_idle), |b| self.find_candidate(b, it));
            self.intersect(b, it);
            let judges = b.get(is_offered);
            b.when(Test::Each(judges), |b| self.judge(b, it));
            Test::Each(b.get(is_over))
        });
        b.set(self.stack, base);

        let (hit, more) = (b.read_run::<6>(query, T), b.read_run::<MORE_ATTRIBUTES>(more_attributes, 0));
        b.write(self.given, T, &[&hit[..], &more].concat());
        let shape = b.read(query, SHAPE);
        b.either(Test::Each(shape), &mut |b, is_hit| {
            let ([shader, ..], record) = match is_hit {
                true => self.hit_group(b, query, 0),
                false => {
                    let index = ir!(b, and_imm(read(self.given, SELECTION + 2), 0xffff));
                    group(b, ShaderTable::Miss, index)
                }
            };
            let is_skipped =
                if is_hit { b.has_flag(query, RayFlags::SKIP_CLOSEST_HIT_SHADER_KHR) } else { Value::ZERO };
            ir!(b, set(self.counter, select(is_skipped, Value::ZERO, shader)));
            b.write(self.given, RECORD, &record);
            Default::default()
        });
    }

    fn find_candidate(&self, b: &mut Emitter, it: Traversal) {
        // Nothing that the last candidate's shaders were given is needed during the walk.
        let undefined = [b.undefined(Width::Full); given::WORDS as usize];
        b.write(it.given, 0, &undefined);
        let found = b.proceed(it.query);
        ir!(b, set(it.is_over, logical_not(found)));
        b.when(Test::Each(found), |b| {
            let ([_, any_hit, intersection], record) = self.hit_group(b, it.query, CANDIDATE);
            let is_triangle = ir!(b, is(read(it.query, CANDIDATE + SHAPE), Shape::Triangle as u32));
            ir!(b, set(it.any_hit, select(read(it.query, IS_OPAQUE), Value::ZERO, any_hit)));
            if self.has(|shader| shader.stage == RayStage::Intersection) {
                ir!(b, set(it.intersection, select(is_triangle, Value::ZERO, intersection)));
            }
            b.set(it.is_offered, is_triangle);
            let mut hit: [Value; 6] = b.read_run(it.query, CANDIDATE + T);
            hit[0] = ir!(b, select(is_triangle, hit[0], read(it.query, T)));
            b.write(it.given, T, &hit);
            b.write(it.given, RECORD, &record);
        });
    }

    /// The host of a shader that runs within a traversal.
    fn inner_host<'h>(
        &self,
        b: &mut Emitter,
        it: Traversal,
        counter: Variable,
        depart: &'h dyn Fn(&mut Emitter, RayStage, Departure<'_>),
    ) -> Host<'h> {
        for word in (STRUCTURE..T).chain([PAYLOAD]) {
            let value = b.read(self.given, word);
            b.write(it.given, word, &[value]);
        }
        Host { counter: b.get(counter), stack: self.stack, given: it.given, answer: b.get(it.is_accepted), depart }
    }

    fn intersect(&self, b: &mut Emitter, it: Traversal) {
        let end = b.new_block();
        let depart = &|b: &mut Emitter, _: RayStage, departure: Departure<'_>| {
            b.set(it.intersection, Value::ZERO);
            if let Departure::Call(_, args, resume) = departure {
                b.set(it.intersection, resume);
                b.set(it.is_offered, Value::ONE);
                b.write(it.given, T, &args[..1]);
                b.write(it.given, HIT_KIND, &args[1..]);
            }
            b.jump(end);
        };
        let host = self.inner_host(b, it, it.intersection, depart);
        self.run(b, &[RayStage::Intersection], host, end, |_| {});
    }

    /// Has any any-hit shader judge the hit that is offered, and acts on the verdict.
    fn judge(&self, b: &mut Emitter, it: Traversal) {
        let (end, verdict) = (b.new_block(), ir!(b, variable(int(Verdict::Accept as u32))));
        let depart = &|b: &mut Emitter, _: RayStage, departure: Departure<'_>| {
            if let Departure::Return(Some(given)) = departure {
                b.set(verdict, given);
            }
            b.jump(end);
        };
        let host = self.inner_host(b, it, it.any_hit, depart);
        self.run(b, &[RayStage::AnyHit], host, end, |_| {});
        let verdict = b.get(verdict);
        ir!(b, set(it.is_accepted, not_equal(verdict, int(Verdict::Ignore as u32))));
        let is_accepted = b.get(it.is_accepted);
        b.when(Test::Each(is_accepted), |b| {
            let (hit, more) = (b.read_run::<6>(it.given, T), b.read_run::<MORE_ATTRIBUTES>(it.given, ATTRIBUTES + 2));
            b.write(it.query, CANDIDATE + T, &hit);
            b.write(it.more_attributes, 0, &more);
            b.commit(it.query);
            let is_first_enough = b.has_flag(it.query, RayFlags::TERMINATE_ON_FIRST_HIT_KHR);
            ir!(b, set(it.is_over, or(is_first_enough, is(verdict, Verdict::Terminate as u32))));
        });
    }
}
