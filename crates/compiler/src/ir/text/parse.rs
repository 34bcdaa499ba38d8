//! Reads a function from text, exactly as it is written: nothing is folded or numbered.

use super::print::default_output;
use super::syntax::read_all;
use crate::ir::builder::Builder;
use crate::ir::function::{Block, Function, Terminator, Test, Unroll, Value};
use crate::ir::op::{Input, Op, Width};
use crate::ir::validate::validate;
use half::f16;
use std::collections::HashMap;

type Result<T> = std::result::Result<T, String>;

const END_OF_LINE: &str = "\n";
const PUNCTUATION: &[char] = &['(', ')', '{', '}', '[', ']', ',', ':', '=', '#'];

pub struct Parsed {
    pub function: Function,
    /// The name and the operation of each input and parameter, in the order of the text.
    pub inputs: Vec<(String, Op)>,
}

/// Parses one function, and checks it with the validator.
pub fn parse(text: &str) -> Result<Parsed> {
    let mut parser = Parser {
        tokens: tokenize(text),
        position: 0,
        builder: Builder::new(0),
        values: HashMap::new(),
        blocks: HashMap::new(),
        forward_uses: Vec::new(),
        inputs: Vec::new(),
    };
    parser.function().map_err(|why| format!("{why}, in `{}`", parser.current_line()))?;
    let function = parser.builder.finish()?;
    validate(&function)?;
    Ok(Parsed { function, inputs: parser.inputs })
}

/// The width and the bits of a literal such as `7`, `-1`, `0xff`, `0.5` or `1.0h`.
pub fn parse_constant(word: &str) -> Option<(Width, u32)> {
    let (digits, width) = word.strip_suffix('h').map_or((word, Width::Full), |digits| (digits, Width::Half));
    let bits = if let Some(hex) = digits.strip_prefix("0x") {
        u32::from_str_radix(hex, 16).ok()?
    } else if let Ok(integer) = digits.parse::<i64>() {
        integer as u32
    } else if width == Width::Half {
        f16::from_f32(digits.parse().ok()?).to_bits().into()
    } else {
        digits.parse::<f32>().ok()?.to_bits()
    };
    Some((width, bits & width.mask()))
}

/// Words, punctuation and the ends of lines. A line that ends inside a list goes on in the next.
fn tokenize(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    for line in text.lines() {
        let code = line.split(';').next().unwrap_or_default();
        for piece in code.split_whitespace().flat_map(|chunk| chunk.split_inclusive(PUNCTUATION)) {
            let (word, mark) = piece.split_at(piece.trim_end_matches(PUNCTUATION).len());
            tokens.extend([word, mark].into_iter().filter(|token| !token.is_empty()));
        }
        if !matches!(tokens.last(), None | Some(&("," | "(" | "ret" | END_OF_LINE))) {
            tokens.push(END_OF_LINE);
        }
    }
    tokens
}

/// An argument of a phi that is defined further down.
struct ForwardUse<'a> {
    phi: Value,
    index: usize,
    name: &'a str,
}

/// A value's name where it is defined, with the bits that it may have, if the text gives them.
struct Definition<'a> {
    name: &'a str,
    bits: Option<u32>,
}

struct Parser<'a> {
    tokens: Vec<&'a str>,
    position: usize,
    builder: Builder,
    values: HashMap<&'a str, Value>,
    blocks: HashMap<&'a str, Block>,
    forward_uses: Vec<ForwardUse<'a>>,
    inputs: Vec<(String, Op)>,
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> &'a str {
        self.tokens.get(self.position + ahead).copied().unwrap_or_default()
    }

    fn next(&mut self) -> &'a str {
        let token = self.peek(0);
        self.position += 1;
        token
    }

    fn accept(&mut self, token: &str) -> bool {
        let is_next = self.peek(0) == token;
        self.position += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.accept(token) { Ok(()) } else { Err(format!("expected {token:?} but found {:?}", self.peek(0))) }
    }

    fn current_line(&self) -> String {
        let (before, after) = self.tokens.split_at(self.position.saturating_sub(1).min(self.tokens.len()));
        let start = before.iter().rposition(|&token| token == END_OF_LINE).map_or(0, |index| index + 1);
        let line = before[start..].iter().chain(after).take_while(|&&token| token != END_OF_LINE);
        line.copied().collect::<Vec<_>>().join(" ")
    }

    /// Items with commas between them. `item` is told how many came before.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self, usize) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !matches!(self.peek(0), "" | END_OF_LINE | ")" | "}" | "#" | "exact" | "relaxed") {
            items.push(item(self, items.len())?);
            if !self.accept(",") {
                break;
            }
        }
        Ok(items)
    }

    fn number(&mut self) -> Result<u32> {
        let word = self.next();
        parse_constant(word).map(|(_, bits)| bits).ok_or_else(|| format!("{word:?} is not a number"))
    }

    fn function(&mut self) -> Result<()> {
        self.expect("func")?;
        let _name = self.next();
        self.expect("(")?;
        self.list(Self::input)?;
        self.expect(")")?;
        self.expect("{")?;
        while !self.accept("}") {
            if !self.accept(END_OF_LINE) {
                self.statement()?;
            }
            if let Some(why) = self.builder.failure() {
                return Err(why.to_owned());
            }
        }
        for ForwardUse { phi, index, name } in std::mem::take(&mut self.forward_uses) {
            let value = self.named(name)?;
            self.builder.replace_arg(phi, index, value);
        }
        Ok(())
    }

    fn input(&mut self, index: usize) -> Result<()> {
        let definition = self.definition()?;
        let value = if self.accept(":") {
            let source = self.next();
            match (read_all(source), read_all(source)) {
                (Some(input), _) => self.builder.input(input),
                (_, Some(parameter)) => self.builder.parameter(parameter),
                _ => return Err(format!("there is no input {source:?}")),
            }
        } else {
            self.builder.input(Input::Attribute(index as u8))
        };
        self.inputs.push((definition.name.to_owned(), self.builder.inst(value).op));
        self.define(definition, value)
    }

    fn definition(&mut self) -> Result<Definition<'a>> {
        let name = self.next();
        let mut bits = None;
        if self.accept("[") {
            bits = Some(self.number()?);
            self.expect("]")?;
        }
        Ok(Definition { name, bits })
    }

    fn define(&mut self, Definition { name, bits }: Definition<'a>, value: Value) -> Result<()> {
        if let Some(bits) = bits {
            self.builder.replace_bits(value, bits);
        }
        self.values.insert(name, value).map_or(Ok(()), |_| Err(format!("{name} is defined twice")))
    }

    fn named(&self, name: &str) -> Result<Value> {
        self.values.get(name).copied().ok_or_else(|| format!("{name} is not defined"))
    }

    fn statement(&mut self) -> Result<()> {
        if self.peek(1) == ":" {
            return self.label();
        }
        if self.peek(0).starts_with('%') {
            return self.assignment();
        }
        match self.next() {
            "local" => {
                let slots = self.number()?;
                self.builder.new_local(slots);
            }
            "table" => {
                let entries = self.list(|parser, _| parser.number())?;
                self.builder.table(entries);
            }
            "data" => {
                let words = self.list(|parser, _| parser.number())?;
                self.builder.add_data(&words);
            }
            "registers" => {
                let dwords = self.number()?;
                self.builder.reserve_registers(dwords);
            }
            "private" => {
                let bytes = self.number()?;
                self.builder.reserve_private(bytes);
            }
            "needs_lowering" => self.builder.demand_lowering(),
            "jump" => {
                let target = self.block();
                self.builder.jump(target);
            }
            "br" => self.conditional_branch(Test::Each)?,
            "br.any" => self.conditional_branch(Test::Any)?,
            "br.all" => self.conditional_branch(Test::All)?,
            "br.elect" => self.branch(Test::Elect)?,
            "br.last" => self.branch(Test::Last)?,
            "discard" => self.builder.discard(),
            "ret" => _ = self.list(Self::output)?,
            mnemonic => _ = self.instruction(mnemonic)?,
        }
        Ok(())
    }

    fn block(&mut self) -> Block {
        let name = self.next();
        *self.blocks.entry(name).or_insert_with(|| self.builder.new_block())
    }

    fn label(&mut self) -> Result<()> {
        // The builder starts inside the entry block.
        if self.blocks.is_empty() && self.builder.is_open() {
            self.blocks.insert(self.peek(0), Block::ENTRY);
        }
        let block = self.block();
        self.expect(":")?;
        if self.accept("unroll") {
            self.builder.hint_loop(block, Unroll::Always);
        } else if self.accept("no_unroll") {
            self.builder.hint_loop(block, Unroll::Never);
        }
        // A function whose fibers all discard still ends in a block that returns. The builder adds that itself.
        let is_bare_return = self.peek(1) == "ret" && self.peek(2) == "}";
        if block == Block::ENTRY || self.builder.enter(block) || is_bare_return {
            Ok(())
        } else {
            Err("nothing goes to this block, or the one before it has no end".to_owned())
        }
    }

    fn conditional_branch(&mut self, test: fn(Value) -> Test) -> Result<()> {
        let condition = self.operand()?;
        self.expect(",")?;
        self.branch(test(condition))
    }

    fn branch(&mut self, test: Test) -> Result<()> {
        let taken = self.block();
        self.expect(",")?;
        let other = self.block();
        self.builder.end_block(Terminator::Branch(test, [taken, other]));
        Ok(())
    }

    fn output(&mut self, index: usize) -> Result<()> {
        let mut output = default_output(index);
        if self.peek(1) == "=" {
            let name = self.next();
            output = read_all(name).ok_or_else(|| format!("there is no output {name:?}"))?;
            self.expect("=")?;
        }
        let value = self.operand()?;
        self.builder.output(output, value);
        Ok(())
    }

    fn assignment(&mut self) -> Result<()> {
        let definitions = self.list(|parser, _| parser.definition())?;
        self.expect("=")?;
        let mnemonic = self.next();
        let first = self.instruction(mnemonic)?;
        if definitions.len() > self.builder.inst(first).op.results() as usize {
            return Err(format!("{mnemonic} does not have so many results"));
        }
        definitions.into_iter().zip(0..).try_for_each(|(definition, part)| self.define(definition, first.part(part)))
    }

    fn instruction(&mut self, mnemonic: &str) -> Result<Value> {
        let (name, width) = mnemonic.strip_suffix(".half").map_or((mnemonic, Width::Full), |name| (name, Width::Half));
        let op = read_all(name).ok_or_else(|| format!("there is no operation {mnemonic:?}"))?;
        let mut forward_names = Vec::new();
        let args = self.list(|parser, index| {
            let token = parser.peek(0);
            if op == Op::Phi && token.starts_with('%') && !parser.values.contains_key(token) {
                forward_names.push((index, parser.next()));
                return Ok(parser.builder.undefined(width));
            }
            parser.operand()
        })?;
        let imm = if self.accept("#") { self.number()? } else { 0 };
        self.builder.exact = self.accept("exact");
        self.builder.relaxed = self.accept("relaxed");
        let value = self.builder.append_verbatim(op, width, imm, &args)?;
        self.forward_uses.extend(forward_names.into_iter().map(|(index, name)| ForwardUse { phi: value, index, name }));
        Ok(value)
    }

    fn operand(&mut self) -> Result<Value> {
        match self.next() {
            "(" => {
                let mnemonic = self.next();
                let value = self.instruction(mnemonic)?;
                self.expect(")").map(|()| value)
            }
            "undef" => Ok(self.builder.undefined(Width::Full)),
            "undef.half" => Ok(self.builder.undefined(Width::Half)),
            name if name.starts_with('%') => self.named(name),
            word => {
                let (width, bits) = parse_constant(word).ok_or_else(|| format!("{word:?} is not an operand"))?;
                Ok(self.builder.constant(width, bits))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn mistakes_are_named_with_their_line() {
        let cases = [
            ("func @f(%x) { ret (add.q %x, 1) }", "there is no operation \"add.q\""),
            ("func @f(%x) {\n%y = not %z\nret %y\n}", "%z is not defined, in `%y = not %z`"),
            ("func @f(%x) {\n%x = not %x\n}", "%x is defined twice"),
            ("func @f(%x) { ret (add.i %x) }", "the operands do not have the types"),
            ("func @f(%x) { ret (add.i %x, 1h) }", "the operands do not have the types"),
            ("func @f(%x: nowhere) { ret }", "there is no input \"nowhere\""),
            ("func @f(%x) {\njump away\n}", "a block that never comes"),
            ("func @f(%x) {\nret %x\n", "there is no operation \"\""),
        ];
        for (text, expected) in cases {
            let error = parse(text).err().expect(text);
            assert!(error.contains(expected), "{text}: {error}");
        }
    }

    #[test]
    fn the_example_in_the_documentation_parses() {
        let documentation = include_str!("mod.rs").replace("//!", "");
        let example = documentation.split("```").nth(1).unwrap().trim_start_matches("text");
        let function = parse(example).unwrap().function;
        assert_eq!((function.blocks.len(), function.outputs.len(), function.private_bytes), (3, 2, 16));
    }
}
