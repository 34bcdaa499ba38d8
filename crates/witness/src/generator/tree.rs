//! A program as text with holes, and the edits that make it smaller.

use std::collections::HashSet;

use super::templates::TYPES;

/// A variable of a function. It is printed only if some statement names it.
#[derive(Clone)]
pub struct Declaration {
    pub name: String,
    pub text: String,
}

#[derive(Clone)]
pub enum Piece {
    Text(String),
    /// Of the type with this letter.
    Expression(char, Node),
    Block(Vec<Node>),
    /// A function's variables and its statements.
    Body(Vec<Declaration>, Vec<Node>),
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
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => *out += text,
                Piece::Expression(_, node) => node.print(out, depth),
                Piece::Block(statements) => print_block(out, &[], statements, depth),
                Piece::Body(declarations, statements) => print_block(out, declarations, statements, depth),
            }
        }
    }

    /// Makes the edit after passing over `skip` places, outermost first. Tells whether there was such a place.
    pub fn edit(&mut self, edit: Edit, skip: &mut usize) -> bool {
        for piece in &mut self.0 {
            match piece {
                Piece::Text(_) => {}
                Piece::Expression(letter, node) => {
                    if let Some(smaller) = node.smaller_expression(*letter, edit)
                        && is_chosen(skip)
                    {
                        *node = smaller;
                        return true;
                    }
                    if node.edit(edit, skip) {
                        return true;
                    }
                }
                Piece::Block(statements) | Piece::Body(_, statements) => {
                    for index in 0..statements.len() {
                        if let Some(smaller) = statements[index].smaller_statement(edit)
                            && is_chosen(skip)
                        {
                            statements.splice(index..=index, smaller);
                            return true;
                        }
                    }
                    for statement in statements {
                        if statement.edit(edit, skip) {
                            return true;
                        }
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
            // A leaf is small enough already.
            Edit::MakeConstant if operands.next().is_some() => {
                let ty = TYPES.iter().find(|ty| ty.letter == letter)?;
                Some(Node::text(ty.from_uint.replace('X', "1u")))
            }
            Edit::Lift(index) => {
                operands.filter(|&(other, _)| other == letter).nth(index).map(|(_, node)| node.clone())
            }
            _ => None,
        }
    }

    fn smaller_statement(&self, edit: Edit) -> Option<Vec<Node>> {
        let blocks = self.0.iter().filter_map(|piece| match piece {
            Piece::Block(statements) => Some(statements),
            _ => None,
        });
        let has_block = blocks.clone().next().is_some();
        match edit {
            Edit::DropStatement => Some(Vec::new()),
            Edit::Unwrap if has_block => Some(blocks.flatten().cloned().collect()),
            _ => None,
        }
    }
}

/// Counts one place for an edit, and tells whether there is none left to pass over.
fn is_chosen(skip: &mut usize) -> bool {
    if *skip == 0 {
        return true;
    }
    *skip -= 1;
    false
}

fn new_line(out: &mut String, depth: usize) {
    out.push('\n');
    out.push_str(&"    ".repeat(depth));
}

fn print_block(out: &mut String, declarations: &[Declaration], statements: &[Node], depth: usize) {
    let mut body = String::new();
    for statement in statements {
        new_line(&mut body, depth + 1);
        statement.print(&mut body, depth + 1);
    }
    out.push('{');
    if !declarations.is_empty() {
        let words: HashSet<&str> = body.split(|c: char| !c.is_alphanumeric()).collect();
        for declaration in declarations.iter().filter(|declaration| words.contains(declaration.name.as_str())) {
            new_line(out, depth + 1);
            out.push_str(&declaration.text);
        }
    }
    out.push_str(&body);
    new_line(out, depth);
    out.push('}');
}
