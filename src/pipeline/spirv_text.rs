//! A shader module as SPIR-V assembly, for tools that show it beside the machine code.

use rspirv::binary::{Consumer, Disassemble, ParseAction, parse_words};
use rspirv::dr::{Instruction, ModuleHeader};
use spirv::Op;
use std::fmt::Write;

/// Takes an instruction at a time, because rspirv's own loader refuses some valid modules.
#[derive(Default)]
struct Printer(String);

impl Consumer for Printer {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, header: ModuleHeader) -> ParseAction {
        let _ = writeln!(self.0, "{}", header.disassemble());
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        let before = match instruction.class.opcode {
            Op::Function => "\n",
            Op::Label | Op::FunctionEnd => "",
            _ => "    ",
        };
        let _ = writeln!(self.0, "{before}{}", instruction.disassemble());
        ParseAction::Continue
    }
}

/// The module has compiled. If rspirv cannot read all of it even so, the text ends with the reason.
pub fn disassemble(words: &[u32]) -> String {
    let mut printer = Printer::default();
    if let Err(error) = parse_words(words, &mut printer) {
        let _ = writeln!(printer.0, "; {error}");
    }
    printer.0
}
