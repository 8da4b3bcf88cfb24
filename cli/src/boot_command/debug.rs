//! `ringside boot --debug`: gdb, attached to a kernel that we know nothing about.

use abi::Arch;
use anyhow::{Context, Result};
use boot::inspect::Snapshot;
use boot::standalone::{Kernel, Machine, Options, Sites};
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::{fs, thread};

use crate::debug;
use running::cpu;

/// Returns gdb's exit status.
pub fn debug(kernel: &Kernel, mut options: Options, commands: &[OsString]) -> Result<u8> {
    let gdb = debug::find_gdb(cpu::named(Arch::X86_64))?;
    let folder = boot::private_folder()?;
    let script = folder.path().join("start.gdb");
    fs::write(&script, prepare(kernel, &options, folder.path())?)?;
    options.gdb_socket = Some(folder.path().join("socket"));
    // Ctrl-C is for gdb.
    options.is_interrupted = Default::default();
    let has_gdb_left = options.is_interrupted.clone();

    let mut machine = Machine::start(kernel, options)?;
    let (camera, pipe) = (machine.camera(), folder.path().join("pipe"));
    make_pipe(&pipe)?;
    thread::spawn(move || serve_breakpoints(&pipe, camera));
    let mut gdb = debug::command(&gdb, &script, commands).spawn().context("cannot start gdb")?;
    let waiter = thread::spawn(move || {
        let status = gdb.wait();
        has_gdb_left.store(true, SeqCst);
        status
    });
    // When the run ends the machine only pauses, so gdb can still look at it.
    super::run_and_report(&mut machine, true)?;
    Ok(waiter.join().expect("it does not panic")?.code().unwrap_or(1) as u8)
}

/// Writes out what gdb has to read, and returns the script that starts it.
fn prepare(kernel: &Kernel, options: &Options, folder: &Path) -> Result<String> {
    let mut symbols = String::new();
    // Programs share their addresses, so gdb can have the symbols of only one.
    let program = options.programs.first().filter(|_| options.programs.len() == 1);
    for (name, file) in [("symbol-file", kernel.executable.as_ref()), ("add-symbol-file", program)]
    {
        let Some(file) = file else { continue };
        fs::write(folder.join(name), &file.bytes)?;
        // Without it, gdb warns that it has no executable.
        symbols.extend(symbols.is_empty().then(|| format!("exec-file \"@FOLDER@/{name}\"\n")));
        symbols += &format!("{name} -o {:#x} \"@FOLDER@/{name}\"\n", file.offset);
    }
    let first_stop = match &kernel.executable {
        Some(file) => {
            let named = ["kernel_main", "kmain"]
                .into_iter()
                .find_map(|name| debug::function_called(&file.bytes, name));
            named.map_or(format!("*{:#x}", file.entry), |name| format!("'{name}'"))
        }
        None if kernel.is_disk() => "*0x7c00".into(), // the boot sector
        None => "*0x100000".into(),
    };
    Ok(cpu::x86_64::GDB_SCRIPT_FOR_ANY_KERNEL
        .replace("@SYMBOLS@", &symbols)
        .replace("@STOP_AT@", &first_stop)
        .replace("@FOLDER@", &folder.to_string_lossy()))
}

fn make_pipe(path: &Path) -> Result<()> {
    Command::new("mkfifo").arg(path).status().context("cannot start mkfifo").map(drop)
}

/// gdb can't read LSTAR or the IDT's address. So its `crossing` reads this named pipe, and gets a script
/// for the machine as it is then.
fn serve_breakpoints(pipe: &Path, camera: impl Fn() -> Result<Snapshot>) -> Result<()> {
    loop {
        let mut reader = fs::File::options().write(true).open(pipe)?;
        // A new pipe, or we would open this one again before gdb has closed it.
        fs::remove_file(pipe)?;
        make_pipe(pipe)?;
        reader.write_all(next_crossing(&camera()?).as_bytes())?;
    }
}

fn next_crossing(machine: &Snapshot) -> String {
    let Sites { iret, sysret, syscall, handlers } = Sites::find(machine);
    // Each is an address, a condition, and what to do there.
    let mut stops: Vec<(u64, &str, String)> = Vec::new();
    if machine.registers.ring == 0 {
        let step = || "pipe stepi | cat >/dev/null\necho return to user mode\\n".to_owned();
        stops.extend(
            iret.iter().map(|at| (*at, " if (((unsigned long *)$sp)[1] & 3) != 0", step())),
        );
        stops.extend(sysret.iter().map(|at| (*at, "", step())));
    } else {
        let say = "printf \"system call %ld, from %#lx\\n\", $rax, $rcx - 2";
        stops.extend(syscall.map(|at| (at, "", say.into())));
    }
    for (vector, at) in &handlers {
        let is_shared = handlers.iter().filter(|(_, other)| other == at).count() > 1;
        let what = match (is_shared, *vector < 32) {
            (true, _) => "an exception or an `int`".into(),
            (_, true) => format!("exception {vector}"),
            _ => format!("int {vector:#x}"),
        };
        stops.push((*at, "", format!("echo {what}\\n")));
    }
    stops.sort_by_key(|(at, ..)| *at);
    stops.dedup_by_key(|(at, ..)| *at);
    if stops.is_empty() {
        return "echo There is no instruction in sight that would change the ring.\\n\n".into();
    }

    let (mut before, mut after) = (String::new(), String::new());
    for (at, condition, action) in &stops {
        before +=
            &format!("pipe break *{at:#x}{condition} | cat >/dev/null\ncommands\nsilent\nend\n");
        after += &format!("if $stopped_at == {at:#x}\n{action}\nend\n");
    }
    let delete = format!("eval \"delete %d-%d\", $bpnum - {}, $bpnum", stops.len() - 1);
    format!(
        "{before}continue\nset $stopped_at = (unsigned long)$pc\n{delete}\n{after}ring\nx/i $pc\n"
    )
}
