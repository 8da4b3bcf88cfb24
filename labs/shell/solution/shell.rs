//! A shell whose commands are all its own children.

mod sys;

use std::io::{self, IsTerminal};
use std::process::exit;
use sys::*;

#[derive(Default)]
struct Command<'a> {
    words: Vec<&'a str>,
    /// A descriptor, the flags to open a file with, and the file.
    redirections: Vec<(i32, i32, &'a str)>,
}

fn parse_command<'a>(words: &[&'a str]) -> Option<Command<'a>> {
    let (mut command, mut rest) = (Command::default(), words.iter().copied());
    while let Some(word) = rest.next() {
        let (fd, flags) = match word {
            "<" => (0, O_RDONLY),
            ">" => (1, O_WRONLY | O_CREAT | O_TRUNC),
            ">>" => (1, O_WRONLY | O_CREAT | O_APPEND),
            _ => {
                command.words.push(word);
                continue;
            }
        };
        let path = rest.next().filter(|path| !["<", ">", ">>"].contains(path))?;
        command.redirections.push((fd, flags, path));
    }
    if command.words.is_empty() { None } else { Some(command) }
}

fn move_descriptor(from: i32, to: i32) {
    if from != to {
        dup2(from, to);
        close(from);
    }
}

fn become_command(command: &Command) -> ! {
    signal(SIGINT, SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    for &(fd, flags, path) in &command.redirections {
        let file = open(path, flags, 0o666);
        if file == -1 {
            complain(path);
            _exit(1);
        }
        move_descriptor(file, fd);
    }
    execvp(&command.words);
    complain(command.words[0]);
    _exit(127)
}

/// Returns the children.
fn start_pipeline(commands: &[Command], is_background: bool) -> Vec<i32> {
    let mut children: Vec<i32> = Vec::new();
    let mut input = 0;
    for (index, command) in commands.iter().enumerate() {
        let is_last = index + 1 == commands.len();
        let mut ends = [-1, 1];
        if !is_last {
            pipe(&mut ends);
        }
        let child = fork();
        if child == 0 {
            if is_background {
                setpgid(0, 0);
            }
            close(ends[0]);
            move_descriptor(input, 0);
            move_descriptor(ends[1], 1);
            become_command(command);
        }
        children.push(child);
        if index > 0 {
            close(input);
        }
        if !is_last {
            close(ends[1]);
        }
        input = ends[0];
    }
    children
}

fn wait_for(child: i32) -> i32 {
    let mut status = 0;
    waitpid(child, &mut status, 0);
    if status & 0x7f == 0 { status >> 8 } else { 128 + (status & 0x7f) }
}

/// Returns its status.
fn run_line(words: &[&str], last_status: i32) -> i32 {
    match words {
        [] => last_status,
        ["exit"] => exit(last_status),
        ["exit", status] => exit(status.parse().unwrap_or(2)),
        ["cd", folder] if chdir(folder) == 0 => 0,
        ["cd", folder] => {
            complain(folder);
            1
        }
        ["wait"] => {
            while waitpid(-1, &mut 0, 0) > 0 {}
            0
        }
        [words @ .., "&"] => run_pipeline(words, true),
        _ => run_pipeline(words, false),
    }
}

fn run_pipeline(words: &[&str], is_background: bool) -> i32 {
    let parsed: Option<Vec<Command>> =
        words.split(|word| *word == "|").map(parse_command).collect();
    let Some(commands) = parsed else {
        eprintln!("syntax error");
        return 2;
    };
    let children = start_pipeline(&commands, is_background);
    let mut status = 0;
    if !is_background {
        for child in children {
            status = wait_for(child);
        }
    }
    status
}

fn main() {
    signal(SIGINT, SIG_IGN);
    let mut status = 0;
    loop {
        if io::stdin().is_terminal() {
            eprint!("$ ");
        }
        let mut line = String::new();
        if io::stdin().read_line(&mut line).unwrap_or(0) == 0 {
            exit(status);
        }
        while waitpid(-1, &mut 0, WNOHANG) > 0 {}
        let shown = status.to_string();
        let expand = |word| if word == "$?" { shown.as_str() } else { word };
        let words: Vec<&str> = line.split_whitespace().map(expand).collect();
        status = run_line(&words, status);
    }
}
