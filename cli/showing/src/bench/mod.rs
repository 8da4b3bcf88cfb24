//! The benchmark: one program, timed and counted on each kernel that is at hand.

mod linux;
pub mod outside;
pub mod report;

use abi::Arch;
use anyhow::{Context, Result, bail, ensure};
use boot::{Ending, Root};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, os::unix::fs::PermissionsExt};

use running::disk::Blank;
use running::options::RunOptions;
use running::recording::{Script, record};
use running::style::Progress;
use running::{cpu, embedded, job};

/// Each row's name, and what one operation of it is.
#[rustfmt::skip]
pub const USUAL: [(&str, &str); 28] = [
    ("function", "a function call"), ("getppid", "getppid"), ("read", "read 1 byte"), ("write", "write 1 byte"),
    ("clock-vdso", "the time, by vDSO"), ("clock-trap", "the time, by trap"), ("efault", "EFAULT"),
    ("page-fault", "a page fault"), ("signal", "a signal"), ("pipe", "a pipe round trip"),
    ("fork", "fork, exit, wait"), ("exec", "the same with exec"),
    ("pipe-in-crowd", "pipe, 100 polling"), ("thread", "a thread, and join"), ("futex", "a futex round trip"),
    ("unix-socket", "Unix socket trip"), ("tcp-epoll", "TCP trip, by epoll"),
    ("append-64", "append 64 bytes"), ("read-4k", "read 4 KiB"), ("stat", "stat"), ("open-close", "open and close"),
    ("create-unlink", "create and unlink"), ("map-touch", "map, touch, unmap"),
    ("bytes", "1 MB, by bytes"), ("chunks", "1 MB, by 4,096"),
    ("log-reopened", "log line, reopened"), ("log-buffered", "log line, buffered"), ("log-fsynced", "log line, fsynced"),
];

#[rustfmt::skip]
pub const GROWTH: [(&str, &str); 12] = [
    ("pipe@100", "pipe, 100 asleep"), ("pipe@1000", "pipe, 1,000 asleep"),
    ("page-fault@1000", "fault, 1,000 maps"), ("page-fault@10000", "fault, 10,000 maps"),
    ("mmap@1000", "mmap, 1,000 maps"), ("mmap@10000", "mmap, 10,000 maps"),
    ("open@1000", "open, 1,000 files"), ("open@10000", "open, 10,000 files"),
    ("open-close@400", "open, 400 open"), ("open-close@4000", "open, 4,000 open"),
    ("thread@300", "thread, 300 asleep"), ("thread@3000", "thread, 3,000 asleep"),
];

/// These are the host's own, and the only thing of the host's that the benchmark sees.
pub const PROGRAMS: [(&str, &str); 3] = [
    ("python", "Python's start"),
    ("pipelines", "10 shell pipelines"),
    ("http", "an HTTP request"),
];

/// On ext3. They are only timed, since a count would be mostly of waiting.
#[rustfmt::skip]
pub const DISK: [(&str, &str); 4] = [
    ("disk-100mb", "100 MB, fsynced"), ("disk-append", "append and fsync"),
    ("disk-files@1000", "1,000 files, synced"), ("disk-files@10000", "10,000 files, synced"),
];
const DISK_MIB: u32 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Time,
    /// Times many short runs and keeps the fastest, so that a busy host can't change the result.
    Fastest,
    /// Of instructions.
    Count,
}

/// Of one operation, in nanoseconds or in instructions.
#[derive(Clone, Copy)]
pub struct Figure {
    pub median: f64,
    pub least: f64,
    pub most: f64,
    /// None if the kernel saw too little time pass to say.
    pub system_share: Option<f64>,
}

pub type Figures = BTreeMap<String, Figure>;

/// One kernel, in one mode.
pub struct Column {
    system: &'static str,
    pti: bool,
    times: Figures,
    counts: Figures,
}

/// `linux` is a kernel to compare with.
pub fn measure(
    arch: Arch,
    rows: &[&str],
    only_counts: bool,
    linux: Option<&Path>,
) -> Result<Vec<Column>> {
    let (mut columns, progress) = (Vec::new(), Progress::on_a_terminal());
    // Linux is given the files that ringside, which runs first, turned out to need.
    let root = if PROGRAMS.iter().any(|(name, _)| rows.contains(name)) {
        Root::of_host()
    } else {
        Root::none()
    };
    let modes: &[bool] = if arch == Arch::X86_64 { &[false, true] } else { &[false] };
    for &pti in modes {
        let mut add =
            |system: &'static str, run: &dyn Fn(Method) -> Result<Figures>| -> Result<()> {
                let mode = if pti { " with PTI" } else { "" };
                progress.show(&format!("timing {system}{mode}"));
                let times = if only_counts { Figures::new() } else { run(Method::Time)? };
                progress.show(&format!("counting {system}{mode}"));
                columns.push(Column { system, pti, times, counts: run(Method::Count)? });
                Ok(())
            };
        add("ringside", &|method| with_root(arch, &root, rows, pti, method))?;
        if let Some(kernel) = linux {
            add("Linux", &|method| {
                let (mut figures, icount) = (Figures::new(), method == Method::Count);
                for rows in rows.chunks(linux::MOST_ROWS) {
                    let disk = needs_disk(rows, icount).then_some(DISK_MIB);
                    let words = arguments(method, "-", rows);
                    figures.extend(parse(&linux::run(
                        arch, kernel, &root, disk, &words, pti, icount,
                    )?)?);
                }
                Ok(figures)
            })?;
        }
    }
    if cpu::named(arch).is_host() && !only_counts {
        progress.show("timing the host");
        columns.push(Column {
            system: "host",
            pti: false,
            times: on_host(rows, Method::Time)?,
            counts: Figures::new(),
        });
    }
    Ok(columns)
}

fn needs_disk(rows: &[&str], icount: bool) -> bool {
    !icount && DISK.iter().any(|(name, _)| rows.contains(name))
}

fn arguments(method: Method, fsync_path: &str, rows: &[&str]) -> String {
    let word = match method {
        Method::Time => "time",
        Method::Fastest => "fastest",
        Method::Count => "count",
    };
    format!("{word} {fsync_path} {}", rows.join(" "))
}

pub fn on_ringside(arch: Arch, rows: &[&str], method: Method) -> Result<Figures> {
    with_root(arch, &Root::none(), rows, false, method)
}

fn with_root(arch: Arch, root: &Root, rows: &[&str], pti: bool, method: Method) -> Result<Figures> {
    let icount = method == Method::Count;
    let raw = tempfile::NamedTempFile::new()?;
    raw.as_file().set_len(1 << 20)?;
    let ext3 = needs_disk(rows, icount).then(|| Blank::of_size(DISK_MIB)).transpose()?;
    let (disk, mount) = (Some(raw.path().into()), ext3.as_ref().map(|blank| blank.path().into()));
    let options = RunOptions { pti, icount, disk, mount, ..RunOptions::default() };
    let words = arguments(method, "/dev/vda", rows);
    let mut job = job::for_lesson(&options, arch, "bench", &Vec::from_iter(words.split(' ')))?;
    job.files.root = root.clone();
    let run = record(&job, Script::default())?;
    ensure!(
        run.ending == Ending::Exited(0),
        "the benchmark ended with {:?}:\n{}",
        run.ending,
        run.output
    );
    parse(&run.output)
}

pub fn on_host(rows: &[&str], method: Method) -> Result<Figures> {
    let folder = tempfile::tempdir()?;
    let program = folder.path().join("bench");
    let host = cpu::host().context("the host is not Linux")?;
    fs::write(&program, embedded::program(host.arch, "bench").context("it is built in")?)?;
    fs::set_permissions(&program, fs::Permissions::from_mode(0o700))?;
    let output = Command::new(program)
        .args(
            arguments(method, "synced", rows).split(' ').filter(|word| !needs_disk(&[word], false)),
        )
        .current_dir(&folder)
        .stdin(Stdio::null())
        .output();
    parse(&String::from_utf8_lossy(&output.context("cannot run the benchmark on the host")?.stdout))
}

fn parse(output: &str) -> Result<Figures> {
    ensure!(
        output.lines().any(|line| line.trim() == "done"),
        "the benchmark did not finish:\n{output}"
    );
    let mut figures = Figures::new();
    for (name, numbers) in
        output.lines().filter_map(|line| line.strip_prefix("row ")?.split_once(' '))
    {
        let mut numbers: Vec<f64> =
            numbers.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
        let [user, system, batches @ ..] = &mut numbers[..] else {
            bail!("the benchmark's row {name} is garbled")
        };
        batches.sort_by(f64::total_cmp);
        // From picoseconds; and in the one row, from a byte to the million.
        let scale = if name == "bytes" { 1e3 } else { 1e-3 };
        let [least, _, median, _, most] = *batches else {
            bail!("the benchmark's row {name} is garbled")
        };
        // The times are the benchmark's own, and a whole program is another process.
        let is_own = !PROGRAMS.iter().any(|row| row.0 == name);
        let system_share = (is_own && *user + *system > 0.0).then(|| *system / (*user + *system));
        figures.insert(
            name.into(),
            Figure {
                median: median * scale,
                least: least * scale,
                most: most * scale,
                system_share,
            },
        );
    }
    Ok(figures)
}
