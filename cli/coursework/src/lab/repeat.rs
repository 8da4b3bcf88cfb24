//! Tells a student how to make the run of a failed check again, outside the grader.

use super::complaints::labelled;
use crate::experiment::Setup;
use running::options::RunOptions;

const DISK: &str = "check.img";

/// `ran` has the words to put after `ringside run`, `trace` or `debug`. A run that needs more, such as
/// input or a disk, also gets the whole of its commands. `disk` is a copy of the one that the run started with.
pub fn describe(
    command: &str,
    setup: &Setup,
    has_failed_in_first: bool,
    disk: Option<&str>,
) -> String {
    let program = command.split_whitespace().next().unwrap_or_default();
    let first = setup.first.as_ref().map(|arguments| format!("{program} {arguments}"));
    let on = |is_finished: bool| if is_finished { " (on the finished kernel)" } else { "" };
    // The grader always counts instructions, and shows the guest none of the host's software.
    let options = RunOptions { icount: true, ..setup.options() }.as_words(Default::default());
    let options = format!("--root none {}", options.replace("FILE", DISK));

    let (mut text, mut command, mut is_on_finished) =
        (String::new(), command, setup.second_on_finished);
    match &first {
        Some(first) if has_failed_in_first => {
            (command, is_on_finished) = (first, setup.first_on_finished)
        }
        Some(first) => {
            text += &labelled("first ran", &format!("{first}{}", on(setup.first_on_finished)))
        }
        None => {}
    }
    text += &labelled("ran", &format!("{options}{command}{}", on(is_on_finished)));

    let elsewhere = if is_on_finished { "--finished-kernel " } else { "" };
    let mut steps: Vec<String> = Vec::new();
    if setup.disk || setup.large_disk.is_some() {
        let mib = setup.large_disk.unwrap_or(1);
        steps.push(format!("dd if=/dev/zero of={DISK} bs=1048576 count={mib}"));
    }
    steps.extend(disk.map(|copy| format!("cp {} {DISK}", quote(copy))));
    let judge = setup.then.as_ref().map(|arguments| format!("{program} {arguments}"));
    if setup.crash && !has_failed_in_first {
        text.extend(judge.iter().map(|judge| labelled("judge", judge)));
        let flags = [
            judge.map(|judge| format!("--then {} ", quote(&judge))),
            setup.states.map(|count| format!("--states {count} ")),
            setup.late_commits.then(|| "--late-commits ".into()),
        ];
        let flags: String = flags.into_iter().flatten().collect();
        steps.push(format!("ringside crash {flags}{elsewhere}{options}{command}"));
    } else if !setup.input.trim().is_empty() {
        text += &labelled("input", &setup.input);
        let lines: Vec<String> = setup.input.lines().map(quote).collect();
        steps.push(format!("printf '%s\\n' {} | ringside run {options}{command}", lines.join(" ")));
    } else if !steps.is_empty() {
        steps.push(format!("ringside run {elsewhere}{options}{command}"));
    }
    if !steps.is_empty() && (disk.is_some() || !(setup.mount || setup.crash)) {
        text += &labelled("repeat", &steps.join("\n"));
    }
    text
}

/// For the shell.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
