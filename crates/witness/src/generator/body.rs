//! Fills templates at random, to make the body of one function.

use super::templates::*;
use super::tree::{Node, Piece};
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
    pub effects: &'a [&'a str],
    /// Statements that leave the function.
    pub exits: &'a [&'a str],
    /// Statements that need all invocations together.
    pub collective: &'a [&'a str],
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
        let mut printed = String::new();
        statements.iter().for_each(|statement| statement.print(&mut printed, 0));
        let variables = self.variables();
        let is_crowded =
            |name: &str| name.starts_with(|letter| self.is_crowded(letter)) && name.ends_with(char::is_numeric);
        let is_used = |name: &str| is_crowded(name) || printed.contains(name);
        for (index, (_, _, value)) in
            variables.iter().filter(|(name, _, value)| is_used(name) && !value.is_empty()).enumerate()
        {
            statements.push(Node::text(format!("sum[{0}] = sum[{0}] * 31u + {value};", index % 4)));
        }
        statements.extend(ending.iter().map(|template| self.fill(template, 1)));
        Piece::Body(variables.into_iter().map(|(name, declaration, _)| (name, declaration)).collect(), statements)
    }

    fn is_crowded(&self, letter: char) -> bool {
        letter == 'u' || self.rules.crowded.contains(&letter)
    }

    fn count(&self, letter: char) -> usize {
        if self.is_crowded(letter) { self.rules.pressure } else { 2 }
    }

    /// Each variable's name, its declaration, and its value as a `uint`.
    fn variables(&mut self) -> Vec<(String, String, String)> {
        let mut variables = Vec::new();
        for ty in &TYPES {
            for name in (0..self.count(ty.letter)).map(|index| format!("{}{index}", ty.letter)) {
                let declaration = format!("{} {name} = {};", ty.name, ty.from_uint.replace('X', &self.first_value()));
                variables.push((name.clone(), declaration, ty.to_uint.replace('X', &name)));
            }
        }
        for (index, length) in self.array_lengths.into_iter().enumerate() {
            let values: Vec<_> = (0..length).map(|_| self.first_value()).collect();
            let declaration = format!("uint array{index}[] = uint[]({});", values.join(", "));
            variables.push((
                format!("array{index}"),
                declaration,
                format!("array{index}[seed % {length}u] + array{index}[1]"),
            ));
        }
        let others = AGGREGATES.iter().chain([&["sum", "uvec4 sum = uvec4(0);", ""]]);
        variables.extend(others.map(|&[name, declaration, value]| (name.into(), declaration.into(), value.into())));
        variables
            .extend((0..MAX_NESTING).map(|depth| (format!("k{depth}"), format!("uint k{depth} = 0u;"), String::new())));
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
            _ => self.random.pick(ASSIGNMENTS),
        };
        let depth = self.random.pick(&[1, 2, 2, 3]);
        self.fill(template, depth)
    }

    fn block(&mut self, is_loop: bool) -> Piece {
        let outer = self.in_loop;
        (self.nesting, self.in_loop) = (self.nesting + 1, outer || is_loop);
        let statements = (0..=self.random.below(3).min(self.budget)).map(|_| self.statement()).collect();
        (self.nesting, self.in_loop) = (self.nesting - 1, outer);
        Piece::Block(statements)
    }

    fn variable(&mut self, letter: char) -> String {
        format!("{letter}{}", self.random.below(self.count(letter)))
    }

    fn expression(&mut self, letter: char, depth: usize) -> Piece {
        let ty = TYPES.iter().find(|ty| ty.letter == letter).expect("templates name known types");
        let outer = self.uniform;
        self.uniform |= self.random.percent(8);
        let node = if depth > 0 && self.random.percent(85) {
            let loads = letter == 'u' && self.rules.loads && self.random.percent(6);
            let template = self.random.pick(if loads { LOADS } else { ty.templates });
            self.fill(template, depth - 1)
        } else {
            let leaf = match self.random.below(10) {
                0 if self.nesting > 0 => format!("k{}", self.random.below(self.nesting)),
                1 if !self.uniform => self.random.pick(self.rules.inputs).into(),
                choice if choice == 2 || self.uniform => self.random.pick(UNIFORM_LEAVES).into(),
                _ => String::new(),
            };
            if leaf.is_empty() {
                Node::text(self.variable(letter))
            } else {
                self.fill(&ty.from_uint.replace('X', &leaf), 0)
            }
        };
        self.uniform = outer;
        Piece::Expression(letter, node)
    }

    /// Fills a template's holes with expressions of at most `depth` levels.
    fn fill(&mut self, template: &str, depth: usize) -> Node {
        let (mut pieces, mut rest) = (Vec::new(), template);
        while let Some(at) = rest.find(['$', '@', '#']) {
            pieces.push(Piece::Text(rest[..at].into()));
            let (mark, letter) = (rest.as_bytes()[at], char::from(rest.as_bytes()[at + 1]));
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
                    pieces.extend(
                        self.fill(
                            &format!("array{array}[$W({index} % {}u, #w)]", self.array_lengths[array]),
                            depth.min(1),
                        )
                        .0,
                    );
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
