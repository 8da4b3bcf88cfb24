//! The system calls. The numbers and the registers are Linux's.

use crate::entry::TrapFrame;
use crate::{console, scheduler};

const WRITE: u64 = 1;
const EXIT: u64 = 60;

pub fn dispatch(frame: &mut TrapFrame) {
    match frame.rax {
        WRITE => {
            let (buffer, count) = (frame.rsi as *const u8, frame.rdx as usize);
            // This is NOT safe: the program chose the pointer. Chapter 9 fixes it.
            console::write(unsafe { core::slice::from_raw_parts(buffer, count) });
            frame.rax = frame.rdx;
        }
        EXIT => scheduler::end_current(format_args!("exited with status {}", frame.rdi as u8)),
        // A program must not be able to stop the kernel. Chapter 8 fixes this.
        number => panic!("there is no system call {number}"),
    }
}
