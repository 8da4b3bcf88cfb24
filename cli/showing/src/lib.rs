//! Showing a run: as strace's lines, a narration or a page, and what can be found by running it many times.

pub mod bench;
pub mod coroner;
pub mod crash;
pub mod explain;
pub mod hang;
pub mod page;
pub mod race;
pub mod source;
pub mod strace;
