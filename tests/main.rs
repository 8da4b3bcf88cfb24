//! Boots the real kernel in QEMU, through the real command.

mod bench;
mod cases;
mod debug;
mod docs;
mod files;
mod programs;
mod refusals;
mod streams;
mod support;
mod terminal;
mod tour;
mod trace;
mod versus_strace;
