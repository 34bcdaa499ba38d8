//! Disjoint sets of values or registers.

/// What can stand in a set: an id that is its own index in a table.
pub trait Element: Copy + Ord {
    fn place(self) -> usize;
}

/// A forest in which each set is named by its least element.
pub struct Sets<T> {
    parents: Vec<T>,
}

impl<T: Element> Sets<T> {
    /// Each of `all`, which come in the order of their places, is alone in its set.
    pub fn new(all: impl Iterator<Item = T>) -> Self {
        Self { parents: all.collect() }
    }

    pub fn name_of(&mut self, mut element: T) -> T {
        while self.parents[element.place()] != element {
            // Halving the path keeps later searches short.
            let grandparent = self.parents[self.parents[element.place()].place()];
            self.parents[element.place()] = grandparent;
            element = grandparent;
        }
        element
    }

    pub fn unite(&mut self, first: T, second: T) {
        let [first, second] = [self.name_of(first), self.name_of(second)];
        self.parents[first.max(second).place()] = first.min(second);
    }
}
