//! What a user waits for: whole commands, timed from start to exit.

use abi::Arch;
use anyhow::{Result, ensure};
use boot::Root;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::{env, path::Path, thread, time::Instant};

use super::linux;
use running::style::Progress;

const STREAM: usize = 50_000_000;

/// Each with its median time, in seconds.
pub fn measure(arch: Arch, linux_kernel: Option<&Path>) -> Result<Vec<(&'static str, f64)>> {
    let progress = Progress::on_a_terminal();
    let time = |what: &'static str,
                runs: usize,
                work: &dyn Fn() -> Result<()>|
     -> Result<(&'static str, f64)> {
        progress.show(&format!("timing {what}"));
        let once = |_| {
            let start = Instant::now();
            work().map(|()| start.elapsed().as_secs_f64())
        };
        let mut times = (0..runs).map(once).collect::<Result<Vec<f64>>>()?;
        times.sort_by(f64::total_cmp);
        Ok((what, times[runs / 2]))
    };

    let mut rows = vec![time("a program that prints one line", 11, &|| {
        ringside(arch, "run bench time -", 0)
    })?];
    rows.extend(
        linux_kernel
            .map(|kernel| {
                time("the same, by booting Linux", 3, &|| {
                    linux::run(arch, kernel, &Root::none(), None, "time -", false, false).map(drop)
                })
            })
            .transpose()?,
    );
    rows.push(time("50 MB from stdin to stdout", 3, &|| ringside(arch, "run bench cat", STREAM))?);
    rows.push(time("a million writes", 3, &|| ringside(arch, "run bench time - bytes", 0))?);
    rows.push(time("the same, under trace -f -c", 3, &|| {
        ringside(arch, "trace -f -c bench time - bytes", 0)
    })?);
    rows.push(time("two threads adding", 3, &|| ringside(arch, "run race atomic 10000000", 0))?);
    rows.push(time("the same, under --schedule", 3, &|| {
        ringside(arch, "run --schedule 1 race atomic 10000000", 0)
    })?);
    rows.push(time("a search that finds no race", 1, &|| {
        ringside(arch, "race race same-order 1", 0)
    })?);
    Ok(rows)
}

/// Runs ourselves, and checks that at least as much came out as went in.
fn ringside(arch: Arch, words: &str, input: usize) -> Result<()> {
    let mut command = Command::new(env::current_exe()?);
    let mut child = command
        .args(["--arch", running::cpu::named(arch).option])
        .args(words.split(' '))
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
    thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&vec![0xa5; input])));
    let count = stdout.map_or(Ok(0), |mut stdout| io::copy(&mut stdout, &mut io::sink()))?;
    ensure!(child.wait()?.success() && count >= input as u64, "`ringside {words}` failed");
    Ok(())
}
