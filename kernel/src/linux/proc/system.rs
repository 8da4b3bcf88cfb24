//! What /proc says of the machine, in Linux's formats.

use abi::clock::NANOS_PER_SECOND;
use arch::{clock, cpu, frames};
use core::fmt::{Result, Write};

use super::text::Text;
use crate::linux::system::RELEASE;
use crate::{memory, net, process, sched::usage, table};

/// Each has its path below /proc. A folder has no text.
pub type SystemFile = (&'static str, Option<fn(&mut Text) -> Result>);

pub const FILES: &[SystemFile] = &[
    ("cpuinfo", Some(|text| writeln!(text, "processor\t: 0\n{}", cpu::describe()))),
    ("filesystems", Some(filesystems)),
    ("meminfo", Some(meminfo)),
    ("mounts", Some(mounts)),
    ("stat", Some(cpu_times)),
    ("syscalls", Some(system_calls)),
    ("uptime", Some(uptime)),
    ("version", Some(version)),
    ("sys", None),
    ("sys/kernel", None),
    ("sys/kernel/hostname", Some(|text| writeln!(text, "ringside"))),
    ("sys/kernel/osrelease", Some(|text| writeln!(text, "{RELEASE}"))),
    ("sys/kernel/ostype", Some(|text| writeln!(text, "Linux"))),
    ("sys/kernel/pid_max", Some(|text| writeln!(text, "{}", process::MAX_PID))),
    ("sys/kernel/randomize_va_space", Some(|text| writeln!(text, "0"))),
    ("sys/kernel/threads-max", Some(|text| writeln!(text, "{}", process::limits::max_threads()))),
    ("sys/net", None),
    ("sys/net/core", None),
    ("sys/net/core/somaxconn", Some(|text| writeln!(text, "{}", net::MOST_BACKLOG))),
    ("sys/vm", None),
    ("sys/vm/max_map_count", Some(|text| writeln!(text, "{}", memory::MAX_MAPPINGS))),
];

fn filesystems(text: &mut Text) -> Result {
    text.write_str("nodev\ttmpfs\nnodev\tproc\n")
}

pub fn mounts(text: &mut Text) -> Result {
    text.write_str("tmpfs / tmpfs rw,relatime 0 0\nproc /proc proc rw,relatime 0 0\n")?;
    let Some(folder) = crate::fs::ext3::folder() else { return Ok(()) };
    let escaped = alloc::string::String::from_utf8_lossy(&folder)
        .replace('\\', "\\134")
        .replace(' ', "\\040");
    writeln!(text, "disk {escaped} ext3 rw,nodev,relatime,nouser_xattr,noacl,data=ordered 0 0")
}

fn meminfo(text: &mut Text) -> Result {
    let (total, free) = (frames::total_pages(), frames::free_pages());
    for (label, pages) in [
        ("MemTotal:", total),
        ("MemFree:", free),
        ("MemAvailable:", free),
        ("SwapTotal:", 0),
        ("SwapFree:", 0),
    ] {
        writeln!(text, "{label:<16}{:>8} kB", pages * 4)?;
    }
    Ok(())
}

fn cpu_times(text: &mut Text) -> Result {
    let (user, idle) = (clock::user_time(), usage::idle_nanos());
    let [user, system, idle] =
        [user, clock::now().saturating_sub(user + idle), idle].map(|nanos| nanos / 10_000_000);
    for name in ["cpu ", "cpu0"] {
        writeln!(text, "{name} {user} 0 {system} {idle} 0 0 0 0 0 0")?;
    }
    writeln!(text, "btime {}", clock::date_at_boot() / NANOS_PER_SECOND)
}

/// Not Linux's: the table, for the fuzzer to draw its arguments from.
fn system_calls(text: &mut Text) -> Result {
    for call in table::describe() {
        write!(text, "{} {}", call.number, call.name)?;
        for kind in call.arguments {
            write!(text, " {}{kind:?}", if kind.is_pointer() { "*" } else { "" })?;
        }
        writeln!(text)?;
    }
    Ok(())
}

fn uptime(text: &mut Text) -> Result {
    let [up, idle] = [clock::now(), usage::idle_nanos()].map(|nanos| nanos / 10_000_000);
    writeln!(text, "{}.{:02} {}.{:02}", up / 100, up % 100, idle / 100, idle % 100)
}

fn version(text: &mut Text) -> Result {
    writeln!(text, "Linux version {RELEASE} (ringside {})", env!("CARGO_PKG_VERSION"))
}
