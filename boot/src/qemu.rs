//! Starts QEMU, and makes sure that it never outlives us.

use abi::Arch;
use anyhow::{Context, Result, anyhow, ensure};
use rustix::io::{FdFlags, fcntl_setfd};
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, PipeReader};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::{net::UnixStream, process::CommandExt};
use std::path::{self, Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::{env, fs, thread, time::Duration};

use crate::{Image, Job, temporary, watch};

/// It is the first to have all that the kernel needs of the board and its CPU.
fn oldest_version(arch: Arch) -> (u32, u32) {
    match arch {
        Arch::X86_64 => (6, 2),
        Arch::Arm64 => (7, 1),
    }
}

pub fn program(arch: Arch) -> OsString {
    match arch {
        Arch::X86_64 => env::var_os("RINGSIDE_QEMU").unwrap_or("qemu-system-x86_64".into()),
        Arch::Arm64 => env::var_os("RINGSIDE_QEMU_ARM64").unwrap_or("qemu-system-aarch64".into()),
    }
}

/// The command that installs a package, by its names for apt, dnf, pacman and brew.
pub fn install_command(names: [&str; 4]) -> String {
    let managers = [
        ("apt-get", "sudo apt-get install"),
        ("dnf", "sudo dnf install"),
        ("pacman", "sudo pacman -S"),
        ("brew", "brew install"),
    ];
    let path = env::var_os("PATH").unwrap_or_default();
    let exists = |tool: &str| env::split_paths(&path).any(|folder| folder.join(tool).exists());
    let index = managers
        .iter()
        .position(|(tool, _)| exists(tool))
        .unwrap_or(if cfg!(target_os = "macos") { 3 } else { 0 });
    format!("{} {}", managers[index].1, names[index])
}

fn how_to_install(arch: Arch) -> String {
    install_command(match arch {
        Arch::X86_64 => ["qemu-system-x86", "qemu-system-x86-core", "qemu-system-x86", "qemu"],
        Arch::Arm64 => {
            ["qemu-system-arm", "qemu-system-aarch64-core", "qemu-system-aarch64", "qemu"]
        }
    })
}

fn cannot_start(arch: Arch, error: io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::NotFound => anyhow!(
            "QEMU ({}) is not installed. To install it: {}",
            program(arch).display(),
            how_to_install(arch)
        ),
        _ => anyhow!("cannot start {}: {error}", program(arch).display()),
    }
}

/// Returns the version, or says why this QEMU won't do.
pub fn check_version(arch: Arch) -> Result<String> {
    let output = Command::new(program(arch))
        .arg("--version")
        .stdin(Stdio::null())
        .output()
        .map_err(|error| cannot_start(arch, error))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let version = text.split_whitespace().skip_while(|word| *word != "version").nth(1);
    let version =
        version.with_context(|| format!("{} does not say its version", program(arch).display()))?;
    let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    let (major, minor) = oldest_version(arch);
    ensure!(
        numbers >= vec![major, minor],
        "QEMU {version} is too old: ringside needs {major}.{minor} or later. To update it: {}",
        how_to_install(arch)
    );
    Ok(version.into())
}

pub(crate) struct Qemu {
    process: Child,
    watchdog: Child,
}

pub(crate) struct Connections {
    pub channel: UnixStream,
    /// The port on which the kernel asks for the host's files.
    pub files: UnixStream,
    /// The serial port, and QEMU's own complaints.
    pub log: PipeReader,
    pub monitor: UnixStream,
    /// QEMU is killed when this closes.
    pub lifeline: ChildStdin,
}

impl Qemu {
    /// For a kernel whose serial port is only a log.
    pub fn start(arch: Arch, mut command: Command) -> Result<(Qemu, Connections)> {
        let (channel, guest_end) = UnixStream::pair()?;
        let (log, log_end) = io::pipe()?;
        let files = add_chardev(&mut command, "files")?;
        command.args(["-serial", "file:/dev/stdout"]);
        command.stdin(OwnedFd::from(guest_end)).stdout(log_end.try_clone()?).stderr(log_end);
        let (qemu, monitor, lifeline) = Qemu::spawn(arch, command)?;
        Ok((qemu, Connections { channel, files, log, monitor, lifeline }))
    }

    /// Also returns the socket of its monitor, and its lifeline.
    pub fn spawn(arch: Arch, mut command: Command) -> Result<(Qemu, UnixStream, ChildStdin)> {
        // The watchdog kills its own process group, in which we put QEMU. The group also keeps the
        // terminal's Ctrl-C away from QEMU, so that it can go to the guest's program.
        let mut watchdog =
            temporary::when_we_end("kill -9 0").spawn().context("cannot start /bin/sh")?;
        let lifeline = watchdog.stdin.take().context("the watchdog has a pipe")?;

        let monitor = add_chardev(&mut command, "monitor")?;
        let process = command
            .args(["-qmp", "chardev:monitor"])
            .process_group(watchdog.id() as i32)
            .spawn()
            .map_err(|error| cannot_start(arch, error))?;
        Ok((Qemu { process, watchdog }, monitor, lifeline))
    }

    pub fn kill(&mut self) {
        for child in [&mut self.process, &mut self.watchdog] {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

/// Returns our end.
pub(crate) fn add_chardev(command: &mut Command, name: &str) -> Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    command.args(["-chardev", &format!("socket,id={name},fd={}", theirs.as_raw_fd())]);
    pass_on(command, theirs.into());
    Ok(ours)
}

/// Returns our end, and the name by which QEMU can open the other.
pub(crate) fn add_pipe(command: &mut Command) -> Result<(PipeReader, String)> {
    let (ours, theirs) = io::pipe()?;
    Ok((ours, add_file(command, theirs.into())))
}

/// Returns the name by which QEMU can open it.
pub(crate) fn add_file(command: &mut Command, file: OwnedFd) -> String {
    let name = format!("/dev/fd/{}", file.as_raw_fd());
    pass_on(command, file);
    name
}

fn pass_on(command: &mut Command, file: OwnedFd) {
    // SAFETY: one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&file, FdFlags::empty())?)) };
}

/// Returns a log of every exception. After a triple fault QEMU then pauses, so that the machine can be read.
pub(crate) fn log_exceptions(command: &mut Command) -> Result<PipeReader> {
    let (log, name) = add_pipe(command)?;
    command.args(["-no-shutdown", "-d", "int,cpu_reset", "-D", &name]);
    Ok(log)
}

pub(crate) fn wait_for_gdb(command: &mut Command, socket: &Path) {
    command.arg("-chardev").arg(option("socket,id=gdb,server=on,wait=off,path=", socket));
    command.args(["-gdb", "chardev:gdb", "-S"]);
}

impl Drop for Qemu {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Runs a Linux kernel with the `initrd` in `folder`, and the `disk` if one is there, until it prints
/// `last_line`. Returns all it printed.
pub fn run_linux(
    arch: Arch,
    kernel: &Path,
    folder: &Path,
    command_line: &str,
    icount: bool,
    last_line: &str,
    time_limit: Duration,
) -> Result<String> {
    let mut command = machine(arch, 512, icount, false);
    command
        .arg("-kernel")
        .arg(kernel)
        .arg("-initrd")
        .arg(folder.join("initrd"))
        .args(["-append", command_line]);
    if folder.join("disk").exists() {
        attach(&mut command, &Image::new(&folder.join("disk")))?;
    }
    let (_qemu, Connections { log, lifeline, .. }) = Qemu::start(arch, command)?;
    thread::spawn(move || {
        thread::sleep(time_limit);
        drop(lifeline);
    });
    let mut printed = String::new();
    for line in BufReader::new(log).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).trim_end().to_owned();
        printed += &(line.clone() + "\n");
        if line == last_line {
            break;
        }
    }
    Ok(printed)
}

/// One with no screen and no network.
pub(crate) fn machine(arch: Arch, memory_mib: u64, icount: bool, kvm: bool) -> Command {
    let (board, cpu) = match arch {
        Arch::X86_64 => ("pc", "max"),
        // At that speed, the counter counts instructions under -icount.
        Arch::Arm64 => ("virt,gic-version=2,highmem=off", "cortex-a76,cntfrq=1000000000"),
    };
    // A caller may give QEMU another working folder.
    let name = PathBuf::from(program(arch));
    let whole = path::absolute(&name).ok().filter(|_| name.components().count() > 1);
    let mut command = Command::new(whole.unwrap_or(name));
    command
        .args(["-nodefaults", "-no-user-config", "-display", "none", "-nic", "none", "-no-reboot"])
        .args(["-machine", board, "-accel", if kvm { "kvm" } else { "tcg" }, "-cpu", cpu])
        .args(["-m", &memory_mib.to_string()]);
    if icount {
        command.args(["-icount", "shift=0,sleep=off"]);
    }
    command
}

/// `folder` holds the files `kernel` and `archive`.
pub(crate) fn command(job: &Job, folder: &Path) -> Result<Command> {
    let mut command = machine(job.arch(), job.memory_mib, job.icount, job.kvm);
    if job.arch() == Arch::X86_64 {
        command.args(["-device", "isa-debug-exit,iobase=0xf4"]);
        // gdb/clock.rs needs the kernel's own timer to be the only one.
        if job.launch.schedule.is_some() {
            command.args(["-machine", "pit=off"]);
        }
    }
    command
        // Without ioeventfd, a send is done by the time the guest's write to the device returns.
        .args([
            "-device",
            "virtio-serial-pci,ioeventfd=off,max_ports=3",
            "-chardev",
            "socket,id=channel,fd=0",
        ])
        .args(["-device", "virtserialport,nr=1,chardev=channel"])
        .args(["-device", "virtserialport,nr=2,chardev=files"])
        .arg("-kernel")
        .arg(folder.join("kernel"))
        .arg("-initrd")
        .arg(folder.join("archive"));
    if let Some(what) = job.watch.as_ref().filter(|_| !job.log_exceptions) {
        watch::Log::in_folder(folder, job.arch()).ask_for(what, &mut command);
    }
    if job.gdb_socket.is_some() {
        wait_for_gdb(&mut command, &folder.join("gdb"));
    }
    if let Some(disk) = &job.disk {
        check_disk(disk)?;
        command
            .arg("-blockdev")
            .arg(option("driver=file,node-name=disk,filename=", &path::absolute(disk)?));
        command.args(["-device", "virtio-blk-pci,drive=disk"]);
    }
    job.image.iter().try_for_each(|image| attach(&mut command, image))?;
    Ok(command)
}

fn attach(command: &mut Command, image: &Image) -> Result<()> {
    let no_flush = if image.is_scratch { "on" } else { "off" };
    let options = format!("driver=file,node-name=image,cache.no-flush={no_flush},filename=");
    command.arg("-blockdev").arg(option(&options, &path::absolute(&image.path)?));
    // When the host's disk is full, QEMU would rather pause the machine for ever than tell it.
    let device = format!("virtio-blk-pci,drive=image,addr={},werror=report", abi::disk::SLOT);
    command.args(["-device", &device]);
    Ok(())
}

fn check_disk(disk: &Path) -> Result<()> {
    let name = disk.display();
    let file = fs::File::options().read(true).write(true).open(disk);
    let size = file
        .with_context(|| format!("cannot open the disk {name} (to make one: truncate -s 1M FILE)"))?
        .metadata()?
        .len();
    // QEMU would round the size up, and so change the file's length.
    ensure!(
        size > 0 && size % 512 == 0,
        "the disk {name} has {size} bytes, but a disk is made of 512-byte sectors"
    );
    Ok(())
}

/// In QEMU's options a comma is written twice.
pub(crate) fn option(start: &str, path: &Path) -> OsString {
    let parts: Vec<&[u8]> = path.as_os_str().as_bytes().split(|byte| *byte == b',').collect();
    OsString::from_vec([start.as_bytes(), &parts.join(&b",,"[..])].concat())
}
