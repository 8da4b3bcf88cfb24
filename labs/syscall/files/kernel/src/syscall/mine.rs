//! Your system call.

use abi::errno::*;
use arch::uaccess::{UserPtr, copy_from_user};

use super::SysResult;
