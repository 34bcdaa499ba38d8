//! Names for the compiler's rewrites, by which tests switch them off.
//!
//! A rewrite asks [`rule`] last, once it knows that it applies. The file tests find every such call in the source, and
//! demand for each name a case that fails without that rewrite.

/// Whether the rewrite with this name is on. Outside tests it always is, and the call compiles to nothing.
#[cfg(not(test))]
#[inline(always)]
pub const fn rule(_name: &'static str) -> bool {
    true
}

#[cfg(test)]
pub use switch::{rule, rules_used_by, without_rule};

#[cfg(test)]
mod switch {
    use std::cell::RefCell;
    use std::collections::BTreeSet;

    thread_local! {
        static DISABLED: RefCell<Option<String>> = const { RefCell::new(None) };
        static USED: RefCell<Option<BTreeSet<&'static str>>> = const { RefCell::new(None) };
    }

    /// Whether the rewrite with this name is on.
    pub fn rule(name: &'static str) -> bool {
        USED.with_borrow_mut(|used| used.as_mut().map(|used| used.insert(name)));
        DISABLED.with_borrow(|disabled| disabled.as_deref() != Some(name))
    }

    /// Does `work` with one rewrite switched off.
    pub fn without_rule<T>(name: &str, work: impl FnOnce() -> T) -> T {
        DISABLED.set(Some(name.to_owned()));
        let result = work();
        DISABLED.set(None);
        result
    }

    /// The rewrites that apply during `work`.
    pub fn rules_used_by(work: impl FnOnce()) -> BTreeSet<&'static str> {
        USED.set(Some(BTreeSet::new()));
        work();
        USED.take().unwrap_or_default()
    }
}
