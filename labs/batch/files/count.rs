//! An ordinary program, on Rust's standard library and a C library, with your library added. It counts the
//! lines in the first 4 KiB of every file in a folder. Given none, it makes one of 300 files.

#[allow(dead_code)]
#[path = "user/src/witness.rs"]
mod witness;

#[allow(dead_code)]
#[path = "user/src/batch.rs"]
mod batch;

use batch::{Call, ON_OPENED};
use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;
use std::{arch::asm, env, fs, io};

const AT_FDCWD: usize = -100isize as usize;
const READ: u32 = 0;
const CLOSE: u32 = 3;
const OPENAT: u32 = 257;

/// # Safety
/// The kernel will write wherever the arguments tell it to.
unsafe fn raw_syscall(number: u32, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let result: isize;
    // SAFETY: besides RAX, `syscall` changes only RCX and R11.
    unsafe {
        asm!("syscall", inout("rax") number as isize => result, in("rdi") a, in("rsi") b, in("rdx") c,
            in("r10") d, in("r8") e, in("r9") f, out("rcx") _, out("r11") _);
    }
    result
}

fn make_folder() -> io::Result<String> {
    fs::create_dir_all("/tmp/many")?;
    (0..300)
        .try_for_each(|file| fs::write(format!("/tmp/many/{file}"), "line\n".repeat(file % 10)))?;
    Ok("/tmp/many".into())
}

fn main() -> io::Result<()> {
    let folder = env::args().nth(1).map_or_else(make_folder, Ok)?;
    let mut files: Vec<(CString, Vec<u8>)> = Vec::new();
    for entry in fs::read_dir(folder)? {
        files.push((CString::new(entry?.path().into_os_string().into_vec())?, vec![0; 4096]));
    }
    let mut calls: Vec<Call> = Vec::new();
    for (path, bytes) in &mut files {
        let (path, buffer) = (path.as_ptr() as usize, bytes.as_mut_ptr() as usize);
        calls.push(Call { number: OPENAT, flags: 0, arguments: [AT_FDCWD, path, 0, 0, 0, 0] });
        calls.push(Call {
            number: READ,
            flags: ON_OPENED,
            arguments: [0, buffer, bytes.len(), 0, 0, 0],
        });
        calls.push(Call { number: CLOSE, flags: ON_OPENED, arguments: [0; 6] });
    }
    let mut results: Vec<isize> = vec![0; calls.len()];
    // SAFETY: `files` outlives the calls, and each read has a buffer of its own.
    unsafe { batch::run(&calls, &mut results) };

    let mut lines = 0;
    for ((_, bytes), chain) in files.iter().zip(results.chunks(3)) {
        lines += bytes[..chain[1].max(0) as usize].iter().filter(|byte| **byte == b'\n').count();
    }
    println!("{lines} lines in {} files", files.len());
    if (lines, files.len()) == (1350, 300) {
        witness::finished();
    }
    Ok(())
}
