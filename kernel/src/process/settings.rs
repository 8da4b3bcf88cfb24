//! Small things that a process can say of itself, mostly by prctl.

use linux_raw_sys::general::SIGCHLD;

use super::Pid;

#[derive(Clone, Copy)]
pub struct Settings {
    /// What its parent gets when it ends, and what it gets when its parent does. 0 is nothing.
    pub exit_signal: u32,
    pub death_signal: u32,
    /// To Linux the parent is the thread that forked, so its end sends `death_signal` too.
    pub parent_thread: Pid,
    /// Orphans among its descendants come to it, and not to process 1.
    pub is_subreaper: bool,
    /// execve pays no heed to a set-user-ID bit.
    pub no_new_privileges: bool,
    /// If not, only root may look into it.
    pub is_dumpable: bool,
    pub personality: u32,
}

impl Settings {
    pub const INITIAL: Settings = Settings {
        exit_signal: SIGCHLD,
        death_signal: 0,
        parent_thread: 0,
        is_subreaper: false,
        no_new_privileges: false,
        is_dumpable: true,
        personality: 0,
    };
}
