//! A program as text with holes, and the edits that make it smaller.

use super::templates::TYPES;

#[derive(Clone)]
pub enum Piece {
    Text(String),
    /// Of the type with this letter.
    Expression(char, Node),
    Block(Vec<Node>),
    /// A function's variables, each with its name, and its statements. Unused variables are not printed.
    Body(Vec<(String, String)>, Vec<Node>),
}

#[derive(Clone, Default)]
pub struct Node(pub Vec<Piece>);

/// What a reducer does to the `n`th place where it is possible.
#[derive(Clone, Copy)]
pub enum Edit {
    DropStatement,
    /// Puts a statement's blocks in its place.
    Unwrap,
    MakeConstant,
    /// Puts an operand in the place of an expression of its type.
    Lift(usize),
}

impl Node {
    pub fn text(text: impl Into<String>) -> Node {
        Node(vec![Piece::Text(text.into())])
    }

    pub fn print(&self, out: &mut String, depth: usize) {
        let indent = |depth: usize| "\n".to_owned() + &"    ".repeat(depth);
        for piece in &self.0 {
            let (variables, statements) = match piece {
                Piece::Text(text) => {
                    *out += text;
                    continue;
                }
                Piece::Expression(_, node) => {
                    node.print(out, depth);
                    continue;
                }
                Piece::Block(statements) => (&[][..], statements),
                Piece::Body(variables, statements) => (&variables[..], statements),
            };
            let mut body = String::new();
            for statement in statements {
                body += &indent(depth + 1);
                statement.print(&mut body, depth + 1);
            }
            let words: std::collections::HashSet<&str> =
                if variables.is_empty() { [].into() } else { body.split(|c: char| !c.is_alphanumeric()).collect() };
            out.push('{');
            for (_, declaration) in variables.iter().filter(|(name, _)| words.contains(&name[..])) {
                *out += &(indent(depth + 1) + declaration);
            }
            *out += &(body.clone() + &indent(depth) + "}");
        }
    }

    /// Makes the edit after passing over `skip` places, outermost first. Tells whether there was such a place.
    pub fn edit(&mut self, edit: Edit, skip: &mut usize) -> bool {
        let is_chosen = |skip: &mut usize| skip.checked_sub(1).map(|left| *skip = left).is_none();
        for piece in &mut self.0 {
            match piece {
                Piece::Text(_) => {}
                Piece::Expression(letter, node) => {
                    if let Some(smaller) = node.smaller_expression(*letter, edit).filter(|_| is_chosen(skip)) {
                        *node = smaller;
                        return true;
                    }
                    if node.edit(edit, skip) {
                        return true;
                    }
                }
                Piece::Block(statements) | Piece::Body(_, statements) => {
                    for index in 0..statements.len() {
                        if let Some(smaller) = statements[index].smaller_statement(edit).filter(|_| is_chosen(skip)) {
                            statements.splice(index..=index, smaller);
                            return true;
                        }
                    }
                    if statements.iter_mut().any(|statement| statement.edit(edit, skip)) {
                        return true;
                    }
                }
            }
        }
        false
    }

    fn smaller_expression(&self, letter: char, edit: Edit) -> Option<Node> {
        let mut operands = self.0.iter().filter_map(|piece| match piece {
            Piece::Expression(other, node) => Some((*other, node)),
            _ => None,
        });
        match edit {
            Edit::MakeConstant => operands
                .next()
                .and(TYPES.iter().find(|ty| ty.letter == letter))
                .map(|ty| Node::text(format!("{}(1)", ty.name))),
            Edit::Lift(index) => {
                operands.filter(|&(other, _)| other == letter).nth(index).map(|(_, node)| node.clone())
            }
            _ => None,
        }
    }

    fn smaller_statement(&self, edit: Edit) -> Option<Vec<Node>> {
        let blocks = self
            .0
            .iter()
            .filter_map(|piece| if let Piece::Block(statements) = piece { Some(statements) } else { None });
        match edit {
            Edit::DropStatement => Some(Vec::new()),
            Edit::Unwrap => blocks.clone().next().map(|_| blocks.flatten().cloned().collect()),
            _ => None,
        }
    }
}
