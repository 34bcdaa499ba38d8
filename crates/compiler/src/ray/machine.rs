//! The state that the dispatch loop carries from one shader to the next.

use super::split::{Host, ID_MASK, Resumable, emit_one_of};
use super::words::Words;
use crate::emit::{Emitter, Variable};
use crate::ir::{Block, Value};
use crate::request::RayStage;

/// The program counters that are no shader's.
pub const TRACING: u32 = ID_MASK;
pub const FINISHED: u32 = TRACING - 1;

pub struct Machine<'a> {
    /// In the order of their ids.
    pub shaders: &'a [Resumable<'a>],
    /// What the fiber runs next.
    pub counter: Variable,
    /// The end of the fiber's stack, in private memory.
    pub stack: Variable,
    /// The arguments of the latest call, and then the inputs of the shader that it leads to.
    pub inputs: Words,
}

impl Machine<'_> {
    /// Runs the shader of one of these stages that the host's counter names, or `otherwise` if that is 0. Then it
    /// enters `end`, which is where the host's `on_exit` must jump.
    pub fn run(
        &self,
        b: &mut Emitter,
        stages: &[RayStage],
        host: Host<'_>,
        end: Block,
        otherwise: impl FnOnce(&mut Emitter),
    ) {
        let shaders: Vec<_> = self.shaders.iter().filter(|shader| stages.contains(&shader.stage)).collect();
        let present = b.new_block();
        let absent = b.new_block();
        let has_shader = if shaders.is_empty() { Value::ZERO } else { host.counter };
        b.branch(has_shader, present, absent);
        if b.enter(absent) {
            otherwise(b);
            b.jump(end);
        }
        if b.enter(present) {
            emit_one_of(b, &shaders, host);
        }
        b.enter(end);
    }
}
