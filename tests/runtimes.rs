//! Large runtimes, unmodified. .ci/runtimes installs them, and .ci/run then asks for these.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::io::{Read, Write};
use std::process::Command;

use crate::support::*;

fn build(scratch: &Scratch, command: &str, words: &[&str], source: &str) {
    let mut command = Command::new(command);
    command.args(words).arg(project(source)).current_dir(scratch.path(""));
    finish(command.envs([("CGO_ENABLED", "0"), ("DOTNET_CLI_TELEMETRY_OPTOUT", "1")])).succeeded();
}

fn dotnet(example: &str) -> Scratch {
    let scratch = Scratch::named("dotnet");
    build(
        &scratch,
        "dotnet",
        &["build", "--artifacts-path", "work", "-o", "out", "--disable-build-servers"],
        example,
    );
    scratch
}

/// The body of the answer, from a server that the words start on this port of the guest.
fn get(scratch: &Scratch, words: &[&str], guest_port: u16) -> Ran {
    let (port, mut answer) = (free_port(), String::new());
    let publish = format!("{port}:{guest_port}");
    let server = start_with_pipes(
        &mut scratch.command(&[&[words[0], "--publish", &publish], &words[1..]].concat()),
    );
    let mut client = connect(port);
    client
        .write_all(b"GET / HTTP/1.0\r\n\r\n")
        .and_then(|()| client.read_to_string(&mut answer))
        .unwrap();
    finish(Command::new("kill").arg(server.id().to_string()));
    Ran { stdout: answer, ..server.wait_with_output().unwrap().into() }
}

#[test]
#[ignore = "needs .NET"]
fn the_classic_experiments_with_dotnet() {
    let scratch = dotnet("examples/dotnet");
    let trace = |options: &[&str], what: &str| {
        scratch
            .ringside(&[&["trace", "-f"], options, &["out/classic.dll", what]].concat())
            .succeeded()
    };

    let catalog = format!("{}:catalog.json", project("examples/dotnet/catalog.json").display());
    let lines = trace(&["-y", "-P", "catalog.json", "--file", &catalog], "read").stderr;
    let calls: Vec<&str> =
        lines.lines().filter_map(|line| line.split_once('(')?.0.rsplit(' ').next()).collect();
    assert_eq!(calls, ["openat", "fstat", "flock", "pread64", "pread64", "flock", "close"]);
    trace(&["-c", "-P", "log.txt"], "append").said(" 1000 pwrite64");
    trace(&["-c", "-P", "log.txt"], "stream").said(" 14 pwrite64");
    trace(&["-e", "trace=!%syscall"], "null")
        .said("(user read of 0x0, page absent) -> SIGSEGV")
        .said("--- SIGSEGV {si_signo=SIGSEGV, si_code=SEGV_MAPERR, si_addr=NULL} ---")
        .said("caught NullReferenceException");
}

#[test]
#[ignore = "needs .NET"]
fn an_asp_net_minimal_api() {
    get(&dotnet("examples/aspnet"), &["trace", "-f", "-e", "trace=%network", "out/api.dll"], 5000)
        .succeeded()
        .said("hello from user mode")
        .said("sin_port=htons(5000)")
        .said(r#""HTTP/1.1 200 OK"#);
}

#[test]
#[ignore = "needs Node"]
fn node() {
    let scratch = Scratch::new();
    scratch.write("server.js", "require('http').createServer((_, answer) => setTimeout(() => answer.end(require('./word')), 5)).listen(3000)");
    scratch.write("word.js", "module.exports = 'from node'");
    get(&scratch, &["run", "--file", "word.js", "server.js"], 3000)
        .said("200 OK")
        .said("from node");
}

#[test]
#[ignore = "needs Go"]
fn go() {
    let scratch = Scratch::new();
    build(&scratch, "go", &["build", "-o", "server"], "tests/programs/server.go");
    scratch.ringside(&["run", "./server"]).succeeded().printed("200 OK from a file\n");
}

#[test]
#[ignore = "needs Java"]
fn java() {
    let scratch = Scratch::new();
    build(&scratch, "javac", &["-d", "classes"], "tests/programs/Server.java");
    scratch
        .ringside(&["run", "--file", "classes", "java", "-cp", "classes", "Server"])
        .succeeded()
        .printed("from a file\n");
}

#[test]
#[ignore = "needs Perl"]
fn perl() {
    let script = "use strict; use List::Util 'sum'; use File::Temp; use IO::Socket::INET; print sum(1..4), IO::Socket::INET->new(Listen => 1)->sockport > 0";
    run(&["run", "perl", "-e", script]).succeeded().printed("101");
}
