//! Boots the real kernel in QEMU, through the real command.

mod bench;
mod cases;
mod debug;
mod docs;
mod endings;
mod exhaustion;
mod files;
mod fuzz;
mod grading;
mod image;
mod labs;
mod layers;
mod programs;
mod quiz;
mod refusals;
mod releases;
mod saving;
mod shipping;
mod streams;
mod support;
mod terminal;
mod tour;
mod trace;
mod versus_strace;
