//! Who runs next, and for how long. This file is here for you to use; scheduler.rs is round robin so far.
