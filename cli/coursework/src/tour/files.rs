//! Lessons on how often a program crosses, and what that buys it.

use anyhow::Result;

use super::stage::{Scene, Stage, expect, found};
use running::recording::{self, Script};

pub fn read_file(stage: &mut Stage) -> Result<()> {
    stage.say("In C#, File.ReadAllText is one line. This small program makes the calls that .NET makes to read a 460-byte file; the manual's experiments trace .NET itself. First it has to create the file.")?;
    let run = stage.run(&Scene::new("read-file 460", "syscall"))?;
    stage.point_at(found(run.calls("pread64").first(), "a pread64")?)?;
    let wanted = ["openat", "fstat", "flock", "pread64", "pread64", "flock", "close"];
    expect(
        run.calls_between_lines().get(1).is_some_and(|calls| *calls == wanted)
            && run.output.contains("read 460 bytes"),
        "seven calls, and 460 bytes",
    )?;
    stage.say("Seven crossings, and one of them moved data. The others open, look, lock, make sure of the end, unlock and close. A runtime hides the boundary, but it does not make it go away.")
}

pub fn buffering(stage: &mut Stage) -> Result<()> {
    stage.say("A thousand log lines, written two ways: with a convenient function that opens the file, appends and closes it, and through a buffer.")?;
    let run = stage.run(&Scene::new("buffering 1000", "none"))?;
    stage.point_at(found(run.calls("pwrite64").first(), "a pwrite64")?)?;
    let parts = run.calls_between_lines();
    let [_, reopening, buffered, ..] = &parts[..] else {
        return expect(false, "both ways to be tried");
    };
    // The first part ends with opening the second file.
    let (reopening, per_line) = (
        reopening.len().saturating_sub(1),
        reopening.iter().take(8).cloned().collect::<Vec<String>>().join(", "),
    );
    stage.show(&format!("reopening: {reopening} calls; for each line, {per_line}\nbuffered:  {} calls, each a write", buffered.len()))?;
    expect(
        reopening == 8000
            && *buffered == ["write"; 14]
            && run.output.contains("equal, with 55000 bytes"),
        "8,000 calls against 14, and equal files",
    )?;
    stage.say(&format!("The same file, for one crossing in {}. The kernel charges by the call more than by the byte, so this is what C's stdio and every logging library do. Try other sizes: `ringside trace {}-c buffering 5000 512`.", reopening / buffered.len(), stage.target.arch_option()))
}

pub fn system_time(stage: &mut Stage) -> Result<()> {
    stage.say("The kernel reads the clock at every crossing, and so knows how long a process spent on each side. Here is one log, of four fields a line, written three ways. This run is not traced, since tracing takes system time too.")?;
    stage.run(&Scene::new("system-time 20000", ""))?;
    let counted = recording::record(
        &Scene::new("system-time 1000", "none").job(stage.arch())?,
        Script::default(),
    )?;
    let writes: Vec<usize> = counted
        .calls_between_lines()
        .iter()
        .map(|calls| calls.iter().filter(|name| name.starts_with("write")).count())
        .collect();
    expect(writes == [4000, 1000, 8, 0], "4,000 writes, then 1,000, then 8")?;
    stage.show(&format!(
        "in a traced run of 1,000 lines, the three ways made {}, {} and {} calls",
        writes[0], writes[1], writes[2]
    ))?;
    stage.say("A logger that writes each piece as it comes spends its time in the kernel: `top` shows that as sy, and `strace -c` shows which call. writev hands over several pieces in one crossing, and a buffer, several lines. These times are an emulator's, so compare them only with each other.")
}
