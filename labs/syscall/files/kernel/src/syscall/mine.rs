//! Your system call.

use abi::errno::*;

use super::SysResult;
use crate::arch::uaccess::{UserPtr, copy_from_user};
