//! A lab in which the student writes a whole kernel, as in `ring3`. Its checks boot that kernel and watch it from
//! outside, so they depend on nothing in its source.

mod chapters;
mod check;
mod fact;
mod run;
mod tables;

pub use chapters::{Start, started_from};
pub use check::Checker;
pub use fact::Expectation;
