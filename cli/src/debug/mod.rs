//! `ringside debug`: gdb, attached to the whole machine, with the symbols of both sides.

mod notes;

use abi::trace::Level;
use anyhow::{Context, Result};
use boot::{Ending, Job, symbols::demangle_auto};
use clap::Args;
use goblin::elf::Elf;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use running::cpu::{self, Cpu};
use running::job;
use running::options::ProgramOptions;
use running::target::Target;
use running::{data_file, embedded, failure};
use showing::coroner::Coroner;

#[derive(Args)]
pub struct DebugOptions {
    /// Don't start gdb: say how to attach to the guest, and wait
    #[arg(long)]
    wait: bool,
    /// Have gdb run this command; with any, it exits after the last
    #[arg(long = "ex", value_name = "COMMAND", conflicts_with = "wait")]
    commands: Vec<OsString>,
    #[command(flatten)]
    program: ProgramOptions,
}

/// A gdb that knows the guest's machine, whatever the host is. Debian's plain one knows only its own.
pub fn find_gdb(cpu: &Cpu) -> Result<PathBuf> {
    let (cross, needs_multiarch) =
        (cpu.tools.cross_debugger, !cpu.is_host() && which::which("apt-get").is_ok());
    let fix = boot::qemu::install_command([
        if needs_multiarch { "gdb-multiarch" } else { "gdb" },
        "gdb",
        "gdb",
        cross,
    ]);
    let names = &["gdb-multiarch", cross, "gdb"][..3 - needs_multiarch as usize];
    let found = names.iter().find_map(|name| which::which(name).ok());
    found.with_context(|| format!("a gdb for {} is not installed. To install it: {fix}", cpu.name))
}

pub fn debug(options: &DebugOptions, target: &Target) -> Result<u8> {
    let mut job = job::for_command(&options.program.run, target, &options.program.command)?;
    let target = &target.as_run_with(&options.program.run);
    let found = find_gdb(cpu::named(job.arch()));
    let name =
        found.as_ref().ok().and_then(|path| path.file_name()).unwrap_or("gdb".as_ref()).to_owned();
    let gdb = if options.wait { None } else { Some(found?) };
    // A socket in a folder of our own, so that nobody else can attach and take the machine over.
    let folder = boot::private_folder()?;
    let (socket, script) = (folder.path().join("socket"), folder.path().join("start.gdb"));
    fs::write(&script, prepare(&job, target, folder.path(), &socket)?)?;
    job.gdb_socket = Some(socket.clone());
    // The kernel would make every page present for gdb. That would hide a student's mistakes in paging.
    job.launch.is_debugged = !target.edits_paging();
    job.launch.trace.level = Level::Deaths; // so that we hear of a deadlock

    let Some(gdb) = gdb else {
        eprintln!(
            "The guest is waiting for a debugger. In another terminal:\n\n  {} -q -x {}\n",
            name.display(),
            script.display()
        );
        eprintln!(
            "In an editor, give gdb this as its start-up command. It connects, loads the symbols and runs to main:\n\n  source {}\n",
            script.display()
        );
        let mut coroner = Coroner::new(&job, target);
        return failure::exit_status(boot::stdio::run(job, false, &mut coroner)?);
    };
    let mut gdb = command(&gdb, &script, &options.commands);
    let target = target.clone();
    let ending =
        boot::stdio::run_beside(job, &mut gdb, move |job| Box::new(Coroner::new(job, &target)))?;
    if ending == Ending::TimedOut {
        eprintln!("ringside: the time ran out. `trace --timeout` says what each thread waits for");
    }
    failure::exit_status(ending)
}

/// With any `commands`, gdb exits after the last.
pub fn command(gdb: &Path, script: &Path, commands: &[OsString]) -> Command {
    let mut command = Command::new(gdb);
    command.args(["-q", "-x"]).arg(script).args((!commands.is_empty()).then_some("-batch"));
    command.args(commands.iter().flat_map(|text| [OsStr::new("-ex"), text]));
    command
}

/// The whole name of a function in an ELF file, such as `ring3::kernel_main` for "kernel_main".
pub fn function_called(file: &[u8], name: &str) -> Option<String> {
    let is_it = |whole: &String| {
        whole.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with("::"))
    };
    functions(&Elf::parse(file).ok()?).find(is_it)
}

fn functions<'a>(elf: &'a Elf) -> impl Iterator<Item = String> + 'a {
    let symbols = elf.syms.iter().filter(|symbol| symbol.is_function());
    let names = symbols.filter_map(|symbol| elf.strtab.get_at(symbol.st_name));
    names.map(|name| demangle_auto(name.into(), None).into_owned())
}

/// Writes out what gdb has to read, and returns the script that starts it.
fn prepare(job: &Job, target: &Target, folder: &Path, socket: &Path) -> Result<String> {
    let program = job
        .files
        .read(Path::new(OsStr::from_bytes(&job.launch.arguments[0])))
        .context("the program is not among the files")?;
    let elf = Elf::parse(&program).context("only an ELF program can be debugged")?;
    let with_notes = notes::with_notes(cpu::named(job.arch()), &program);
    fs::write(folder.join("program"), with_notes.as_deref().unwrap_or(&program))?;
    fs::write(folder.join("kernel.elf"), &job.kernel)?;
    data_file::write_tree(folder, target.sources())?;

    // In Rust, `main` is the C function that the library supplies, and the program's own has a longer name.
    let crate_name = Path::new(OsStr::from_bytes(&job.launch.arguments[0]))
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let rust_main = format!("{crate_name}::main");
    let stop_at = if functions(&elf).any(|name| name == rust_main) {
        format!("'{rust_main}'")
    } else if functions(&elf).any(|name| name == "main") {
        "main".into()
    } else {
        "*$entry".into()
    };
    // A rule for each crate, since the user's own source may lie in the folder above them.
    // With `--finished-kernel`, the kernel and the program were built in different places.
    let rules = |root: &str| {
        ["abi", "arch", "kernel", "user", "vdso"]
            .map(|name| format!("set substitute-path \"{root}/{name}\" \"@FOLDER@/{name}\""))
    };
    let source_paths = [target.root(), embedded::ROOT].map(rules).concat();
    // Then the program's code may not be in memory yet.
    let code_from_files =
        if target.edits_paging() { "\nset trust-readonly-sections on" } else { "" };
    let cpu = cpu::named(job.arch());
    Ok(cpu
        .tools
        .gdb_script
        .replace("@PAGE_TABLE@", &format!("${}", cpu.words.page_table.replace("CR3", "cr3")))
        .replace("@LINKED_ENTRY@", &format!("{:#x}", elf.entry))
        .replace("@STUBS@", if job.launch.pti { "pti_" } else { "" })
        .replace("@STOP_AT@", &stop_at)
        .replace("@SOURCE_PATHS@", &(source_paths.join("\n") + code_from_files))
        .replace("@SOCKET@", &socket.to_string_lossy())
        .replace("@FOLDER@", &folder.to_string_lossy()))
}
