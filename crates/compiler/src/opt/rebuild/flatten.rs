//! Carries out the flattening of a region. Each edge in it records its path, and selections by those replace phis.

use super::Rebuild;
use super::edge::{Edge, Path, Step};
use crate::ir::{Block, Op, Value};

impl Rebuild<'_> {
    /// A boolean that holds for the fibers that take `path`.
    fn takes(&mut self, path: &[Step]) -> Value {
        let mut all = Value::ONE;
        for &Step { condition, holds } in path {
            let passes =
                if holds { self.new.not_equal(condition, Value::ZERO) } else { self.new.logical_not(condition) };
            all = self.new.and(all, passes);
        }
        all
    }

    /// Demotes the fibers that come this way and for which `condition` holds.
    pub(super) fn demote_on_path(&mut self, condition: Value) -> Value {
        let mut path = self.path.clone();
        path.push(Step { condition, holds: true });
        self.demote_takers(&path)
    }

    pub(super) fn demote_takers(&mut self, path: &[Step]) -> Value {
        let is_killed = self.takes(path);
        self.new.unary(Op::Demote, is_killed)
    }

    /// Joins the edges into `block` by selections, two at a time.
    ///
    /// Edges that parted last are joined first, so that each selection mostly needs just the one test that parted them.
    pub(super) fn join_flat(&mut self, block: Block, mut edges: Vec<Edge>) -> Option<Edge> {
        let mut joined = edges.pop()?;
        while let Some(nearest) = (0..edges.len()).max_by_key(|&index| shared_steps(&edges[index], &joined)) {
            joined = self.join_pair(block, joined, edges.remove(nearest));
        }
        self.state.restore(joined.state);
        Some(joined)
    }

    fn join_pair(&mut self, block: Block, own: Edge, other: Edge) -> Edge {
        let shared = shared_steps(&own, &other);
        let own_rest = &own.path[shared..];
        let other_rest = &other.path[shared..];

        // A test that tells the fibers of `other` from those of `own`. Fibers that take neither do not matter.
        let picks_other = match (other_rest, own_rest) {
            (&[step], _) => step,
            (_, &[step]) => Step { holds: !step.holds, ..step },
            _ => Step { condition: self.takes(other_rest), holds: true },
        };

        // The two outcomes of one test cancel. Otherwise the joined path must say that one of the two was taken.
        let mut path = Path::from_slice(&own.path[..shared]);
        let are_complements =
            matches!((other_rest, own_rest), ([one], [another]) if one.condition == another.condition);
        if !are_complements {
            let takes_other = self.takes(other_rest);
            let takes_own = self.takes(own_rest);
            path.push(Step { condition: self.new.or(takes_other, takes_own), holds: true });
        }

        let arms = if picks_other.holds { [other, own] } else { [own, other] };
        let args = self.join(block, &arms, |new, values| new.select(picks_other.condition, values[0], values[1]));
        Edge { state: self.state.take(), args, path }
    }
}

/// How many steps the paths of two edges have in common before they part.
fn shared_steps(first: &Edge, second: &Edge) -> usize {
    first.path.iter().zip(&second.path).take_while(|(one, another)| one == another).count()
}
