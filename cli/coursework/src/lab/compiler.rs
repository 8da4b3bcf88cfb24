//! Runs a compiler to its end, and makes sense of what it says.

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::{collections::BTreeMap, fmt, path::Path, thread};

use super::confine::{Confinement, MEMORY_MIB};
use super::definition::Definition;
use running::{cpu, program::compile, style::Progress};

const MOST_COMPLAINTS: usize = 64 << 10;

pub struct Compiler<'a> {
    pub confinement: Option<&'a Confinement>,
    pub progress: Progress,
    pub is_first: bool,
}

/// The code's fault, as far as can be told. Its first line is a verdict, and the rest the compiler's.
#[derive(Clone, Debug)]
pub struct BuildFailure(String);

impl fmt::Display for BuildFailure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.trim_end())
    }
}

impl std::error::Error for BuildFailure {}

/// This machine lacks the compiler, or the Rust target, that one program needs. The text says how to install it.
#[derive(Debug)]
pub struct MissingTool(pub String);

impl fmt::Display for MissingTool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for MissingTool {}

impl BuildFailure {
    pub fn no_kernel(why: anyhow::Error) -> BuildFailure {
        BuildFailure(format!("the build made no kernel that can be booted:\n{why:#}"))
    }

    pub fn is_over_a_limit(&self) -> bool {
        self.0.starts_with("the build ")
    }

    /// If `text` tells of one.
    pub fn headline(text: &str) -> Option<&str> {
        let first = text.lines().next()?.trim_end_matches(':');
        (first == "it does not compile" || first.starts_with("the build ")).then_some(first)
    }
}

impl Compiler<'_> {
    /// Returns whether it succeeded, and its complaints.
    pub fn run(
        &self,
        command: &mut Command,
        variables: &[(&str, String)],
    ) -> Result<(bool, String)> {
        let Some(confinement) = self.confinement else {
            command.envs(variables.iter().cloned()).stdin(Stdio::null()).stdout(Stdio::null());
            let child = command.stderr(Stdio::piped()).spawn().with_context(|| {
                let program = command.get_program().display();
                format!("cannot start {program}. `ringside doctor` says how to install it")
            })?;
            return self.follow(child);
        };
        let (child, patience) = (confinement.spawn(command, variables)?, confinement.patience());
        let (group, (running, timer)) = (Pid::from_child(&child), mpsc::channel::<()>());
        let watchdog = thread::spawn(move || {
            timer.recv_timeout(patience) == Err(RecvTimeoutError::Timeout)
                && kill_process_group(group, Signal::KILL).is_ok()
        });
        let outcome = self.follow(child);
        drop(running);
        if watchdog.join().expect("it does not panic") {
            bail!(BuildFailure("the build never ends: it waits for something".into()));
        }
        outcome
    }

    fn follow(&self, mut child: Child) -> Result<(bool, String)> {
        let mut stderr = BufReader::new(child.stderr.take().context("it has a pipe")?);
        let (mut complaints, mut last, mut steps) = (String::new(), String::new(), 0);
        loop {
            let mut line = Vec::new();
            if stderr.by_ref().take(MOST_COMPLAINTS as u64).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            let line = String::from_utf8_lossy(&line).into_owned();
            match line.split_whitespace().collect::<Vec<&str>>()[..] {
                [step @ ("Compiling" | "Downloaded"), name, _, ..] => {
                    steps += 1;
                    let first = if self.is_first {
                        format!("first build, step {steps}: ")
                    } else {
                        String::new()
                    };
                    self.progress.show(&format!("{first}{} {name}", step.to_lowercase()));
                }
                ["Locking" | "Updating" | "Downloading" | "Blocking" | "Adding", ..] => {}
                _ if complaints.len() < MOST_COMPLAINTS => complaints += &line,
                _ => last = line,
            }
        }
        let status = child.wait()?;
        let signal = if status.code().is_none() { status.to_string() } else { String::new() };
        Ok((status.success(), complaints + &last + &signal))
    }

    pub fn failure(&self, complaints: &str) -> BuildFailure {
        // Not in a line that is quoted from the source, which has a bar before it.
        let own = || complaints.lines().filter(|line| !line.contains(" | "));
        let says = |all: &[&str]| own().any(|line| all.iter().any(|words| line.contains(words)));
        BuildFailure(match self.confinement {
            Some(Confinement { seconds, .. })
                if says(&["(signal: 24", "SIGXCPU", "CPU time limit exceeded"]) =>
            {
                format!("the build never ends: it was stopped after {seconds} seconds of CPU time")
            }
            Some(_)
                if says(&[
                    "memory allocation of",
                    "out of memory",
                    "more memory than available",
                ]) =>
            {
                format!("the build needs more than {MEMORY_MIB} MiB of memory")
            }
            _ => format!("it does not compile:\n{complaints}"),
        })
    }
}

/// For a tool that is ours to run, on files that are trusted.
pub fn succeed(command: &mut Command) -> Result<()> {
    let output = command.stdin(Stdio::null()).output()?;
    if !output.status.success() {
        bail!(
            "{} failed:\n{}",
            command.get_program().display(),
            String::from_utf8_lossy(&output.stderr)
        );
    }
    Ok(())
}

/// What this machine lacks for building the lab or its checks' programs, and how to install it.
pub fn missing_tools(lab: &Definition) -> Vec<String> {
    let arch = lab.arch;
    if let Err(error) = compile::check_rust_target(cpu::named(arch).tools.kernel_target) {
        return vec![format!("this lab can't be built yet: {error:#}")];
    }
    if lab.is_own_kernel() {
        let error = compile::find_compiler(arch, false).err();
        return Vec::from_iter(
            error.map(|error| format!("the checks can't be run yet: {error:#}")),
        );
    }
    let mut checks_by_program: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for check in lab.check.iter().filter(|check| check.hidden != Some(true)) {
        checks_by_program.entry(check.program()).or_default().push(&check.name);
    }
    checks_by_program.retain(|name, _| name.ends_with(".rs") || name.ends_with(".c"));
    let warning = |(name, checks): (&str, Vec<&str>)| {
        let error = compile::command(arch, &[Path::new(name)], Path::new("")).err()?;
        Some(format!(
            "the checks that run {name} ({}) can't be run yet: {error:#}",
            checks.join(", ")
        ))
    };
    checks_by_program.into_iter().filter_map(warning).collect()
}
