//! An ordinary program, on Rust's standard library and a C library. With arguments, it runs that command in a
//! sandbox: in /tmp/work, with the system's software to use, and with no sockets. With none, it runs itself so.

#[allow(dead_code)]
#[path = "user/src/witness.rs"]
mod witness;

use std::ffi::{CStr, c_char, c_long};
use std::os::unix::process::CommandExt;
use std::{env, fs, io, net::TcpListener, path::Path, process::Command, thread};

const SOCKET: usize = 41;
const FOLDERS: [&CStr; 6] = [c"/tmp/work", c"/usr", c"/bin", c"/lib", c"/lib64", c"/dev"];

// SAFETY: as the C library declares it.
unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
}

fn enter_sandbox() -> io::Result<()> {
    let exists = |folder: &&CStr| folder.to_str().is_ok_and(|path| Path::new(path).exists());
    let folders: Vec<*const c_char> =
        FOLDERS.into_iter().filter(exists).map(CStr::as_ptr).collect();
    let mut allowed = [u64::MAX; 8];
    allowed[SOCKET / 64] &= !(1 << (SOCKET % 64));
    // SAFETY: both calls only read, and the lists outlive them.
    let results =
        unsafe { [syscall(500, &allowed, 0), syscall(501, folders.as_ptr(), folders.len())] };
    if results == [0, 0] { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn untrusted() {
    let mut outcomes: Vec<Result<(), io::ErrorKind>> = Vec::new();
    let mut tell = |what: &str, result: io::Result<()>| {
        let outcome = result.map_err(|error| error.kind());
        println!("{what}: {}", outcome.map_or_else(|kind| kind.to_string(), |()| "done".into()));
        outcomes.push(outcome);
    };
    tell("its work", fs::create_dir_all("a/b").and_then(|()| fs::write("a/b/result", "42")));
    tell("the passwords", fs::read("/etc/passwd").map(drop));
    tell("a listing", thread::spawn(|| fs::read_dir("..").map(drop)).join().unwrap());
    tell("a server", TcpListener::bind("127.0.0.1:8000").map(drop));
    tell("cleaning up", fs::remove_dir_all("a"));
    let denied = Err(io::ErrorKind::PermissionDenied);
    if outcomes == [Ok(()), denied, denied, denied, Ok(())] {
        witness::finished();
    }
}

fn main() -> io::Result<()> {
    let mut words: Vec<String> = env::args().skip(1).collect();
    if words == ["--untrusted"] {
        untrusted();
        return Ok(());
    }
    fs::create_dir_all("/tmp/work")?;
    if words.is_empty() {
        words = vec!["/tmp/work/program".into(), "--untrusted".into()];
        fs::copy(env::current_exe()?, &words[0])?;
    }
    env::set_current_dir("/tmp/work")?;
    enter_sandbox()?;
    Err(Command::new(&words[0]).args(&words[1..]).exec())
}
