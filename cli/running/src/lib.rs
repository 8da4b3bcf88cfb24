//! Running a program: from the user's options and files to a job for QEMU, and a record of what came of it.
//!
//! Start at job.rs. The last three modules are small tools that every part of the command uses.

pub mod cpu;
pub mod crossing;
pub mod disk;
pub mod embedded;
pub mod failure;
pub mod guest_files;
pub mod job;
pub mod options;
pub mod own_kernel;
pub mod program;
pub mod ready;
pub mod recording;
pub mod schedule;
pub mod target;
pub mod watched;

pub mod data_file;
pub mod output_file;
pub mod style;
