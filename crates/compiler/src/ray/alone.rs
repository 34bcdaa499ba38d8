//! Ray-tracing shaders that have no generation shader. They are never launched, only looked at, so their code is their
//! own and no more: what the dispatch loop would hand them is in registers, and so is what they hand back.

use super::dispatch::choose;
use super::split::{Departure, Host, Resumable};
use super::words::given;
use crate::emit::Emitter;
use crate::ir::{Input, Output, Value, Width};
use crate::request::RayStage;
use crate::shader::Varying;

// The dispatch loop's own state, as further words after the launch id.
const COUNTER: u32 = given::LAUNCH_ID + 3;
const STACK: u32 = COUNTER + 1;
const ANSWER: u32 = STACK + 1;

fn preloaded(b: &mut Emitter, word: u32) -> Value {
    b.input(Input::Ray(word as u8))
}

pub fn launch_id(b: &mut Emitter) -> [Value; 3] {
    [0, 1, 2].map(|axis| preloaded(b, given::LAUNCH_ID + axis))
}

/// Runs one of the shaders up to its next call or its end.
pub fn run_once(b: &mut Emitter, shaders: &[Resumable<'_>]) {
    let (given, handed_back) = (b.new_words(given::WORDS), b.new_words(given::WORDS));
    let arguments: Vec<Value> = (0..given::WORDS).map(|word| preloaded(b, word)).collect();
    b.write(given, 0, &arguments);
    let nothing = [b.undefined(Width::Full); given::WORDS as usize];
    b.write(handed_back, 0, &nothing);

    let end = b.new_block();
    let depart = &|b: &mut Emitter, _: RayStage, departure: Departure<'_>| {
        match departure {
            Departure::Call(_, args, resume) => b.write(handed_back, 0, &[&[resume], args].concat()),
            Departure::Return(verdict) => b.write(handed_back, 0, verdict.as_slice()),
        }
        b.jump(end);
    };
    let [counter, stack, answer] = [COUNTER, STACK, ANSWER].map(|word| preloaded(b, word));
    let host = Host { counter, stack: b.variable(stack), given, answer, depart };
    choose(b, &shaders.iter().collect::<Vec<_>>(), host);

    b.enter(end);
    for word in 0..given::WORDS {
        let value = b.read(handed_back, word);
        b.output(Output::Varying(Varying::Generic(word as u8)), value);
    }
}
