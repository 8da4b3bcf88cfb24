//! Prepares a kernel that someone else wrote, for `ringside boot` and the lab `ring3`.

pub mod project;
pub mod ramdisk;
