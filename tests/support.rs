use std::fs;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub const ON_X86_LINUX: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));
pub const RINGSIDE: &str = env!("CARGO_BIN_EXE_ringside");
/// Only a hang should ever reach it.
pub const PATIENCE: Duration = Duration::from_secs(240);

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// A folder that any user may work in, with a name that needs care.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Scratch {
        Scratch::named("a folder, ")
    }

    pub fn named(prefix: &str) -> Scratch {
        let folder = tempfile::Builder::new().prefix(prefix).tempdir().unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        Scratch(folder)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self.path(name).to_str().unwrap().into()
    }

    pub fn write_executable(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.write(name, bytes);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A C program whose `main` is `body`, with tests/cases/case.h to call on.
    pub fn program(&self, body: &str) -> String {
        let source = self.write(
            "program.c",
            format!(
                "#include \"case.h\"\nint main(int count, char **words) {{ {body}; return 0; }}\n"
            ),
        );
        self.compile(compilers()[0], Path::new(&source), &["-static"])
    }

    pub fn compile(&self, compiler: &str, source: &Path, flags: &[&str]) -> String {
        let words: Vec<&str> = compiler.split(' ').collect();
        let program = self.path(&format!("{}-{}", source.file_stem().unwrap().display(), words[0]));
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .args(["-O1", "-w", "-pthread", "-I"])
            .arg(project("tests/cases"))
            .args(flags);
        finish(command.arg(source).arg("-o").arg(&program)).succeeded();
        program.to_str().unwrap().into()
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = ringside(words);
        command.current_dir(&self.0);
        command
    }

    pub fn ringside(&self, words: &[&str]) -> Ran {
        finish(&mut self.command(words))
    }

    /// Makes `disk`, with `ringside disk new`.
    pub fn with_disk(mib: u32) -> Scratch {
        let scratch = Scratch::new();
        scratch.ringside(&["disk", "new", "disk", "--size", &mib.to_string()]).succeeded();
        scratch
    }

    /// A line for the host's shell, which finds e2fsprogs.
    pub fn sh(&self, line: &str) -> Ran {
        let line = format!("PATH=$PATH:/sbin; ulimit -t 100; {line}");
        finish(Command::new("sh").args(["-c", &line]).current_dir(&self.0))
    }

    #[track_caller]
    pub fn assert_disk_is_clean(&self) {
        let ran = self.sh("e2fsck -fn disk").succeeded();
        assert!(!ran.stdout.contains("? no") && !ran.stdout.contains("journal"), "{}", ran.stdout);
    }

    /// Runs on the host as the guest would: an ordinary user, with the guest's environment.
    pub fn on_host(&self, words: &[&str]) -> Ran {
        let mut command = Command::new("timeout");
        command
            .args(["-sKILL", &PATIENCE.as_secs().to_string()])
            .args(words)
            .current_dir(&self.0)
            .env_clear()
            .envs([("PATH", "/usr/local/bin:/usr/bin:/bin"), ("HOME", "/home/ringside")]);
        if rustix::process::geteuid().is_root() {
            command.uid(1000).gid(1000);
        }
        finish(&mut command)
    }
}

/// With musl, and with glibc where there is one.
pub fn compilers() -> &'static [&'static str] {
    if ON_X86_LINUX { &["musl-gcc", "gcc"] } else { &["zig cc -target x86_64-linux-musl"] }
}

pub fn arm64_compiler() -> &'static str {
    let has_gcc = Command::new("aarch64-linux-gnu-gcc").arg("--version").output().is_ok();
    if has_gcc { "aarch64-linux-gnu-gcc" } else { "zig cc -target aarch64-linux-musl" }
}

pub fn ringside(words: &[&str]) -> Command {
    let mut command = Command::new(RINGSIDE);
    command.args(words.first()).stdin(Stdio::null()).env_remove("CC");
    if matches!(words.first(), Some(&("run" | "trace" | "shell" | "debug" | "crash")))
        && !words.contains(&"--timeout")
    {
        command.args(["--timeout", &PATIENCE.as_secs().to_string()]);
    }
    command.args(words.iter().skip(1));
    // A shell starts a background job with SIGINT ignored, and ringside would respect that.
    // SAFETY: one system call, which is safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    };
    command
}

pub fn run(words: &[&str]) -> Ran {
    finish(&mut ringside(words))
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Ran {
        let status = output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap());
        Ran {
            status,
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }
}

pub fn finish(command: &mut Command) -> Ran {
    command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")).into()
}

pub fn start_with_pipes(command: &mut Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn finish_with_input(command: &mut Command, input: &str) -> Ran {
    let mut child = start_with_pipes(command);
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

impl Ran {
    #[track_caller]
    pub fn exited(self, status: i32) -> Ran {
        assert_eq!(self.status, status, "\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn succeeded(self) -> Ran {
        self.exited(0)
    }

    #[track_caller]
    pub fn printed(self, stdout: &str) -> Ran {
        assert_eq!(self.stdout, stdout, "\nstderr:\n{}", self.stderr);
        self
    }

    /// On either stream, and however the lines were wrapped.
    #[track_caller]
    pub fn said(self, words: &str) -> Ran {
        assert!(self.has_said(words), "{words:?} is not in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    pub fn has_said(&self, words: &str) -> bool {
        let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        squeeze(&format!("{}\n{}", self.stdout, self.stderr)).contains(&squeeze(words))
    }
}

#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn assert_same_lines(got: &str, wanted: &str, what: &str) {
    let pairs = got.lines().zip(wanted.lines()).enumerate();
    let differences: String = pairs
        .filter(|(_, (got, wanted))| got != wanted)
        .take(12)
        .map(|(index, (got, wanted))| {
            format!("\nline {}:\n   got: {got}\nwanted: {wanted}", index + 1)
        })
        .collect();
    assert!(differences.is_empty(), "{what}{differences}");
    assert_eq!(got, wanted, "{what}");
}

/// A file that a run can write anew: set RINGSIDE_UPDATE=1.
#[track_caller]
pub fn assert_file_is(path: &Path, text: &str) {
    if std::env::var_os("RINGSIDE_UPDATE").is_some() {
        fs::write(path, text).unwrap();
    }
    assert_same_lines(
        text,
        &fs::read_to_string(path).unwrap_or_default(),
        &format!("{} (RINGSIDE_UPDATE=1 rewrites it)", path.display()),
    );
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// As soon as ringside has started to listen.
pub fn connect(port: u16) -> TcpStream {
    let mut client = None;
    eventually("a connection", || {
        client = TcpStream::connect(("127.0.0.1", port)).ok();
        client.is_some()
    });
    client.unwrap()
}
