//! What only a person at a terminal sees.

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, tcgetattr};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::{Arc, Mutex};

use crate::support::*;

struct Terminal {
    keyboard: File,
    device: File,
    screen: Arc<Mutex<String>>,
    child: Child,
}

impl Terminal {
    pub fn start(words: &[&str]) -> Terminal {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let flags =
            rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
        let device = File::from(
            rustix::fs::open(ptsname(&master, []).unwrap(), flags, rustix::fs::Mode::empty())
                .unwrap(),
        );
        let mut command = ringside(words);
        command
            .env("NO_COLOR", "1")
            .env("TERM", "dumb")
            .stdin(device.try_clone().unwrap())
            .stdout(device.try_clone().unwrap())
            .stderr(device.try_clone().unwrap());
        // SAFETY: two system calls, which are safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                Ok(rustix::process::setsid()
                    .and_then(|_| rustix::process::ioctl_tiocsctty(rustix::stdio::stdin()))?)
            })
        };

        let (keyboard, screen) = (File::from(master), Arc::new(Mutex::new(String::new())));
        let (mut reader, shown) = (keyboard.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                shown.lock().unwrap().push_str(&String::from_utf8_lossy(&buffer[..count]));
            }
        });
        Terminal { keyboard, device, screen, child: command.spawn().unwrap() }
    }

    /// Waits for the text, and forgets everything up to it.
    pub fn expect(&mut self, text: &str) -> &mut Terminal {
        eventually(text, || self.screen.lock().unwrap().contains(text));
        let mut screen = self.screen.lock().unwrap();
        *screen = screen.split_once(text).unwrap().1.into();
        drop(screen);
        self
    }

    pub fn press(&mut self, keys: &str) -> &mut Terminal {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    fn is_cooked(&self) -> bool {
        tcgetattr(&self.device)
            .unwrap()
            .local_modes
            .contains(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG)
    }

    pub fn ends_with(&mut self, status: i32) {
        assert_eq!(self.child.wait().unwrap().code(), Some(status));
        assert!(self.is_cooked(), "the terminal was not restored");
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the screen:\n{}", self.screen.lock().unwrap());
        }
        _ = self.child.kill();
    }
}

#[test]
fn a_fatal_fault_is_explained() {
    let mut terminal = Terminal::start(&["run", project("examples/crash.c").to_str().unwrap()]);
    terminal
        .expect("about to crash")
        .expect("killed by SIGSEGV, from a page fault")
        .expect("`mov")
        .expect("in store (")
        .expect("crash.c:4)");
    terminal.expect("write to 0x0, where nothing is ever mapped").ends_with(139);
}

#[test]
fn run_says_why_a_program_hangs() {
    let program = project("examples/hang.c");
    Terminal::start(&["run", "--timeout", "20", program.to_str().unwrap()])
        .expect("descriptor 4")
        .expect("hang.c:10")
        .press("\x03")
        .ends_with(130);
}

#[test]
fn the_tour_waits_between_lessons() {
    let mut terminal = Terminal::start(&[]);
    terminal
        .expect("rings:")
        .expect("Enter for the next lesson, write")
        .press("\n")
        .expect("the wrapper returned")
        .expect("q to stop")
        .press("q\n")
        .ends_with(0);
}

#[test]
fn the_terminal_is_restored_after_a_crash_or_a_timeout() {
    let raw = r#"char settings[64]; syscall(SYS_ioctl, 0, 0x5401, settings); memset(settings + 12, 0, 4); syscall(SYS_ioctl, 0, 0x5402, settings); TRY(isatty(0))"#;
    let scratch = Scratch::new();
    let mut terminal =
        Terminal::start(&["run", &scratch.program(&format!("{raw}; getchar(); abort()"))]);
    terminal.expect("isatty(0): 1");
    assert!(!terminal.is_cooked());
    terminal.press("x").ends_with(134);
    Terminal::start(&["run", "--timeout", "2", &scratch.program(&format!("{raw}; pause()"))])
        .ends_with(124);
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn the_shell_edits_lines_and_controls_jobs() {
    let mut terminal = Terminal::start(&["shell"]);
    terminal.expect("$ ").press("cho $((6 * 7)) | rev > f; cat fx\x7f\x01e\n").expect("24\r\n");
    terminal.expect("$ ").press("rings\n").expect("ring 3");
    terminal
        .expect("$ ")
        .press("sh -c 'echo $((1+1))go; exec sleep 999'\n")
        .expect("2go")
        .press("\x03")
        .expect("$ ")
        .press("echo status $?\n")
        .expect("status 130");
    terminal
        .expect("$ ")
        .press("sh -c 'echo $((1+2))go; exec cat'\n")
        .expect("3go")
        .press("\x1a")
        .expect("Stopped");
    terminal.expect("$ ").press("kill -9 %1; fg; exit 3\n").ends_with(3);

    let mut terminal = Terminal::start(&["shell"]);
    terminal.expect("$ ");
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&terminal.child),
        rustix::process::Signal::TERM,
    )
    .unwrap();
    terminal.ends_with(143);
}

#[test]
fn raw_mode_counts_bytes_and_tenths_of_a_second() {
    let scratch = Scratch::new();
    let program = scratch.program(
        r#"struct termios mode; char keys[9]; tcgetattr(0, &mode), mode.c_lflag &= ~(ICANON | ECHO);
        #define READ(least, tenths) mode.c_cc[VMIN] = least, mode.c_cc[VTIME] = tenths, tcsetattr(0, TCSADRAIN, &mode), puts("type"), show(#least " " #tenths, read(0, keys, 9))
        READ(0, 0), READ(0, 1), READ(3, 0), READ(5, 2), READ(0, 250);
        puts("type"), poll(&(struct pollfd){0, POLLIN}, 1, -1), TRY(tcflush(0, TCIFLUSH)), TRY(tcdrain(1)), READ(0, 0)"#,
    );
    let mut terminal = Terminal::start(&["run", &program]);
    terminal.expect("0 0: 0").expect("0 1: 0").expect("type").press("a");
    std::thread::sleep(std::time::Duration::from_millis(300));
    terminal.press("bc").expect("3 0: 3").expect("type").press("de").expect("5 2: 2");
    terminal.expect("type").press("f").expect("0 250: 1").expect("type").press("lost");
    terminal.expect("TCIFLUSH): 0").expect("tcdrain(1): 0").expect("0 0: 0").ends_with(0);
}

#[test]
fn in_raw_mode_poll_waits_for_as_many_bytes_as_read_does() {
    let scratch = Scratch::new();
    let program = scratch.program(
        r#"struct termios mode; int count_waiting = 0; struct pollfd input = {0, POLLIN};
        tcgetattr(0, &mode), mode.c_lflag &= ~(ICANON | ECHO), mode.c_cc[VMIN] = 3, mode.c_cc[VTIME] = 0, tcsetattr(0, TCSADRAIN, &mode), puts("type");
        while (!count_waiting) ioctl(0, FIONREAD, &count_waiting), nap(10);
        show("with one", poll(&input, 1, 100)), show("with three", poll(&input, 1, -1))"#,
    );
    let mut terminal = Terminal::start(&["run", &program]);
    terminal
        .expect("type")
        .press("a")
        .expect("with one: 0")
        .press("bc")
        .expect("with three: 1")
        .ends_with(0);
}

#[test]
fn it_says_whom_it_is_waiting_for() {
    let scratch = Scratch::new();
    let mut terminal = Terminal::start(&["run", &scratch.program("if (!fork()) pause()")]);
    terminal
        .expect("the program has ended; waiting for process 3 (program")
        .press("\x03")
        .ends_with(130);
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn leaving_the_shell_hangs_up_its_jobs() {
    let mut terminal = Terminal::start(&["shell"]);
    terminal.expect("$ ").press("sleep 999 & sleep 0.2; exit 4\n").ends_with(4);
}

#[test]
fn a_background_job_is_stopped_before_it_changes_the_terminal() {
    let scratch = Scratch::new();
    let program = scratch.program(
        r#"struct termios mode; int status; tcgetattr(0, &mode);
        #define IN_BACKGROUND(what) if (!fork()) setpgid(0, 0), what, _exit(0); kill(waitpid(-1, &status, WUNTRACED), 9), wait(0), show(#what, WSTOPSIG(status))
        IN_BACKGROUND(tcsetattr(0, TCSANOW, &mode)); IN_BACKGROUND(write(1, "a", 1));
        mode.c_lflag |= TOSTOP, tcsetattr(0, TCSANOW, &mode); IN_BACKGROUND(write(1, "b", 1))"#,
    );
    let mut terminal = Terminal::start(&["run", &program]);
    terminal.expect("&mode): 22").expect("\"a\", 1): 0").expect("\"b\", 1): 22").ends_with(0);
}

#[test]
fn ctrl_c_reaches_a_program_that_has_its_own_group_and_has_stopped() {
    let scratch = Scratch::new();
    let program = scratch.program(
        r#"setpgid(0, 0); if (!fork()) { while (getppid() != 1) usleep(200000), puts("stopped"); _exit(0); } raise(SIGSTOP), pause()"#,
    );
    Terminal::start(&["run", &program]).expect("stopped").press("\x03").ends_with(130);
}
