//! Ray-tracing shaders that have no generation shader. They are never launched, only looked at, so their code is their
//! own and no more: what the dispatch loop would hand them is in registers, and so is what they hand back.

use super::split::{Exit, Host, Resumable, emit_one_of};
use super::words::inputs;
use crate::emit::Emitter;
use crate::ir::{Input, Output, Value};
use crate::request::RayStage;
use crate::shader::Varying;

// The dispatch loop's own state, as further words after the launch id.
const COUNTER: u32 = inputs::LAUNCH_ID + 3;
const STACK: u32 = COUNTER + 1;
const ANSWER: u32 = STACK + 1;

fn preloaded(b: &mut Emitter, word: u32) -> Value {
    b.input(Input::Ray(word as u8))
}

pub fn launch_id(b: &mut Emitter) -> [Value; 3] {
    [0, 1, 2].map(|axis| preloaded(b, inputs::LAUNCH_ID + axis))
}

/// Runs one of the shaders up to its next call or its end.
pub fn run_once(b: &mut Emitter, shaders: &[Resumable<'_>]) {
    let inputs = b.new_words(inputs::WORDS);
    let handed_back = b.new_words(inputs::WORDS);
    let arguments: Vec<Value> = (0..inputs::WORDS).map(|word| preloaded(b, word)).collect();
    b.write(inputs, 0, &arguments);
    b.discard_words(handed_back, inputs::WORDS);

    let end = b.new_block();
    let on_exit = &|b: &mut Emitter, _: RayStage, exit: Exit<'_>| {
        match exit {
            Exit::Call { args, resume, .. } => b.write(handed_back, 0, &[&[resume], args].concat()),
            Exit::Return(verdict) => b.write(handed_back, 0, verdict.as_slice()),
        }
        b.jump(end);
    };
    let [counter, stack, answer] = [COUNTER, STACK, ANSWER].map(|word| preloaded(b, word));
    let host = Host { counter, stack: b.variable(stack), inputs, answer, on_exit };
    emit_one_of(b, &shaders.iter().collect::<Vec<_>>(), host);

    b.enter(end);
    for word in 0..inputs::WORDS {
        let value = b.read(handed_back, word);
        b.output(Output::Varying(Varying::Generic(word as u8)), value);
    }
}
