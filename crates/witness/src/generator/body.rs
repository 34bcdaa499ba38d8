//! Fills templates at random, to make the body of one function.

use super::templates::*;
use super::tree::{Declaration, Node, Piece};
use crate::random::Random;

/// Loop counters, one for each depth of nesting.
const MAX_NESTING: usize = 4;
const EDGE_VALUES: [u32; 10] = [0, 1, 0xff, 0x100, 0xffff, 0x7f_ffff, 0x100_0000, 0x7fff_ffff, 0x8000_0000, u32::MAX];

/// What a function may do.
#[derive(Clone, Copy, Default)]
pub struct Rules<'a> {
    /// `uint` variables. Many are live at once, since all count towards the result.
    pub pressure: usize,
    /// The types that have that many variables, besides `uint`.
    pub crowded: &'a [char],
    /// The functions that it can call.
    pub callees: usize,
    /// `uint`s that differ from one invocation to the next, besides `seed`.
    pub inputs: &'a [&'a str],
    pub loads: bool,
    /// Most assignments are to relaxed floats.
    pub is_relaxed: bool,
    pub effects: &'a [&'a str],
    /// Statements that leave the function.
    pub exits: &'a [&'a str],
    /// Statements that need all invocations together.
    pub collective: &'a [&'a str],
}

struct Variable {
    name: String,
    declaration: String,
    /// As a `uint`. Empty if it does not count towards the result.
    value: String,
}

pub struct Body<'a> {
    random: &'a mut Random,
    rules: Rules<'a>,
    array_lengths: [usize; 2],
    /// Statements that are still to be made.
    budget: usize,
    nesting: usize,
    in_loop: bool,
    /// Leaves are the same in all invocations.
    uniform: bool,
    has_exited: bool,
}

impl<'a> Body<'a> {
    pub fn new(random: &'a mut Random, rules: Rules<'a>) -> Self {
        let array_lengths = [random.pick(&[2, 3, 4, 7]), random.pick(&[5, 8, 8, 12, 17, 40])];
        Body { random, rules, array_lengths, budget: 0, nesting: 0, in_loop: false, uniform: false, has_exited: false }
    }

    /// About `size` statements, then code that sums up every variable in `uvec4 sum`, then `ending`.
    pub fn generate(mut self, size: usize, ending: &[String]) -> Piece {
        let mut statements = Vec::new();
        self.budget = size;
        while self.budget > 0 {
            if !self.rules.collective.is_empty() && !self.has_exited && self.random.percent(25) {
                let template = self.random.pick(self.rules.collective);
                statements.push(self.fill(template, 2));
            }
            statements.push(self.statement());
        }
        let variables = self.variables();
        let sums = self.sums(&variables, &statements);
        statements.extend(sums);
        for template in ending {
            statements.push(self.fill(template, 1));
        }
        let declare = |variable: Variable| Declaration { name: variable.name, text: variable.declaration };
        Piece::Body(variables.into_iter().map(declare).collect(), statements)
    }

    /// The statements that add up the variables that `statements` name, and all that are there for their pressure.
    fn sums(&self, variables: &[Variable], statements: &[Node]) -> Vec<Node> {
        let mut printed = String::new();
        for statement in statements {
            statement.print(&mut printed, 0);
        }
        let mut sums = Vec::new();
        for Variable { name, value, .. } in variables {
            let adds_pressure = name.starts_with(|letter| self.is_crowded(letter)) && name.ends_with(char::is_numeric);
            if !value.is_empty() && (adds_pressure || printed.contains(name)) {
                let component = sums.len() % 4;
                sums.push(Node::text(format!("sum[{component}] = sum[{component}] * 31u + {value};")));
            }
        }
        sums
    }

    fn is_crowded(&self, letter: char) -> bool {
        letter == 'u' || self.rules.crowded.contains(&letter)
    }

    fn count(&self, letter: char) -> usize {
        if self.is_crowded(letter) { self.rules.pressure } else { 2 }
    }

    fn variables(&mut self) -> Vec<Variable> {
        let mut variables = Vec::new();
        for ty in &TYPES {
            for index in 0..self.count(ty.letter) {
                let name = format!("{}{index}", ty.letter);
                let first_value = ty.from_uint.replace('X', &self.first_value());
                let declaration = format!("{} {name} = {first_value};", ty.name);
                let value = ty.to_uint.replace('X', &name);
                variables.push(Variable { name, declaration, value });
            }
        }
        for (index, length) in self.array_lengths.into_iter().enumerate() {
            let name = format!("array{index}");
            let first_values: Vec<_> = (0..length).map(|_| self.first_value()).collect();
            let declaration = format!("uint {name}[] = uint[]({});", first_values.join(", "));
            let value = format!("{name}[seed % {length}u] + {name}[1]");
            variables.push(Variable { name, declaration, value });
        }
        let sum = ["sum", "uvec4 sum = uvec4(0);", ""];
        for &[name, declaration, value] in AGGREGATES.iter().chain([&sum]) {
            variables.push(Variable { name: name.into(), declaration: declaration.into(), value: value.into() });
        }
        for depth in 0..MAX_NESTING {
            let declaration = format!("uint k{depth} = 0u;");
            variables.push(Variable { name: format!("k{depth}"), declaration, value: String::new() });
        }
        variables
    }

    fn first_value(&mut self) -> String {
        match self.random.below(8) {
            0 if self.rules.pressure < 32 => format!("{}u", self.random.word()),
            1 if self.rules.pressure < 32 => format!("table[{}].x", self.random.below(16)),
            _ => format!("(seed >> {}u ^ {}u)", self.random.below(12), self.random.word()),
        }
    }

    fn statement(&mut self) -> Node {
        self.budget = self.budget.saturating_sub(1);
        let Rules { effects, exits, .. } = self.rules;
        let template = match self.random.below(100) {
            0..28 if self.nesting < MAX_NESTING && self.budget > 0 => self.random.pick(CONTROL),
            28..40 if self.in_loop => {
                self.random.pick(&["if ($b) break;", "if ($b) continue;", "if ($b) { @u += $u; break; }"])
            }
            40..44 if !exits.is_empty() => {
                self.has_exited = true;
                self.random.pick(exits)
            }
            44..56 if !effects.is_empty() => self.random.pick(effects),
            56..62 if self.nesting < MAX_NESTING && self.budget > 0 => self.random.pick(PARTLY_SET),
            _ if self.rules.is_relaxed && self.random.percent(75) => self.random.pick(RELAXED_ASSIGNMENTS),
            _ => self.random.pick(ASSIGNMENTS),
        };
        let depth = self.random.pick(&[1, 2, 2, 3]);
        self.fill(template, depth)
    }

    fn block(&mut self, is_loop: bool) -> Piece {
        let was_in_loop = self.in_loop;
        self.in_loop |= is_loop;
        self.nesting += 1;
        let count = 1 + self.random.below(3).min(self.budget);
        let statements = (0..count).map(|_| self.statement()).collect();
        self.nesting -= 1;
        self.in_loop = was_in_loop;
        Piece::Block(statements)
    }

    fn variable(&mut self, letter: char) -> String {
        format!("{letter}{}", self.random.below(self.count(letter)))
    }

    fn expression(&mut self, letter: char, depth: usize) -> Piece {
        let ty = TYPES.iter().find(|ty| ty.letter == letter).expect("templates name known types");
        let was_uniform = self.uniform;
        self.uniform |= self.random.percent(8);
        let node = if depth > 0 && self.random.percent(85) {
            let loads = letter == 'u' && self.rules.loads && self.random.percent(6);
            let template = self.random.pick(if loads { LOADS } else { ty.templates });
            self.fill(template, depth - 1)
        } else {
            self.leaf(ty)
        };
        self.uniform = was_uniform;
        Piece::Expression(letter, node)
    }

    /// A variable of the type, or a loop counter, an input or a uniform value that is converted to it.
    fn leaf(&mut self, ty: &Type) -> Node {
        let uint = match self.random.below(10) {
            0 if self.nesting > 0 => format!("k{}", self.random.below(self.nesting)),
            1 if !self.uniform => self.random.pick(self.rules.inputs).into(),
            choice if choice == 2 || self.uniform => self.random.pick(UNIFORM_LEAVES).into(),
            _ => return Node::text(self.variable(ty.letter)),
        };
        self.fill(&ty.from_uint.replace('X', &uint), 0)
    }

    /// Fills a template's holes with expressions of at most `depth` levels.
    fn fill(&mut self, template: &str, depth: usize) -> Node {
        let mut pieces = Vec::new();
        let mut rest = template;
        while let Some(at) = rest.find(['$', '@', '#']) {
            pieces.push(Piece::Text(rest[..at].into()));
            let mark = rest.as_bytes()[at];
            let letter = char::from(rest.as_bytes()[at + 1]);
            rest = &rest[at + 2..];
            match (mark, letter) {
                (b'@', _) => pieces.push(Piece::Text(self.variable(letter))),
                (b'#', _) => pieces.push(Piece::Text(format!("{}u", self.number(letter)))),
                (_, 'K') => pieces.push(Piece::Text(format!("k{}", self.nesting))),
                (_, 'W') => pieces.push(Piece::Text(self.random.pick(INDEXINGS).into())),
                (_, 'B' | 'L') => pieces.push(self.block(letter == 'L')),
                (_, 'A') => {
                    let array = self.random.below(2);
                    let index = if self.random.percent(30) { "#5" } else { "$u" };
                    let element = format!("array{array}[$W({index} % {}u, #w)]", self.array_lengths[array]);
                    pieces.extend(self.fill(&element, depth.min(1)).0);
                }
                (_, 'F') if self.rules.callees > 0 => {
                    let call = format!("function{}($u, $f, @u)", self.random.below(self.rules.callees));
                    pieces.extend(self.fill(&call, depth.min(1)).0);
                }
                (_, 'F') => pieces.push(self.expression('u', depth)),
                _ => pieces.push(self.expression(letter, depth)),
            }
        }
        pieces.push(Piece::Text(rest.into()));
        Node(pieces)
    }

    fn number(&mut self, bits: char) -> u32 {
        match bits.to_digit(10) {
            Some(bits) => self.random.word() % (1 << bits),
            None if self.random.percent(40) => self.random.pick(&EDGE_VALUES),
            None => self.random.word(),
        }
    }
}
