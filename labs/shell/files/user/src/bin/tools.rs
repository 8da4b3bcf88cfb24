//! The commands that the checks give a shell to run. It is one program, which goes by the name that it was
//! started with.

#![no_std]
#![no_main]

use core::fmt::Write;
use user::{checking::*, *};

/// The first program's pid.
const SHELL: usize = 2;

#[unsafe(no_mangle)]
fn main() {
    let mut output = Buffer::new(1, PAGE);
    match word(0).rsplit('/').next().unwrap_or_default() {
        "echo" => {
            for (index, word) in (1..).map_while(start::argument).enumerate() {
                output.add(if index > 0 { b" " } else { b"" });
                output.add(word.to_bytes());
            }
            output.add(b"\n");
        }
        "cat" => output.add(all_input().as_bytes()),
        "wc" => _ = writeln!(output, "{}", all_input().lines().count()),
        "words" => {
            let words = all_input().split(|letter: char| !letter.is_alphabetic());
            words.filter(|word| !word.is_empty()).for_each(|word| _ = writeln!(output, "{word}"));
        }
        "sort" => sort(&mut output),
        "uniq" => count_repeats(&mut output),
        "head" => head(&mut output),
        // It pays no heed to errors, so only SIGPIPE stops it.
        "yes" => loop {
            output.add(b"y\n");
        },
        // It prints a second argument afterwards.
        "sleep" => {
            sleep((word(1).parse::<f32>().unwrap_or(0.0) * 1000.0) as usize);
            start::argument(2).inspect(|_| println!("{}", word(2)));
        }
        "status" => exit(word(1).parse().unwrap_or(0)),
        "crash" => machine::load(0),
        "pwd" => {
            let mut path = [0; 256];
            let length = raw(__NR_getcwd, &[out(&mut path), path.len()]);
            output.add(&path[..length as usize - 1]);
            output.add(b"\n");
        }
        // What Ctrl-C does: SIGINT to every process in the group.
        "interrupt" if raw(__NR_getpgid, &[0]) == raw(__NR_getpgid, &[SHELL]) => {
            _ = kill(0, SIGINT)
        }
        "interrupt" => {
            _ = writeln!(output, "Ctrl-C would miss this: it has left the shell's group")
        }
        "mode" => _ = writeln!(output, "{:o}", fstat(open(path(1), O_RDONLY, 0)).st_mode & 0o777),
        "sigpipe" => {
            let mut action = [0usize; 4];
            raw(__NR_rt_sigaction, &[SIGPIPE as usize, 0, out(&mut action), 8]);
            _ = writeln!(output, "SIGPIPE is {}", if action[0] == 0 { "at its default" } else { "ignored" });
        }
        "script" => run_script(word(1)),
        "fds" => list_descriptors(&mut output),
        "zombies" => {
            let count = (SHELL as isize..getpid()).filter(|pid| is_zombie(*pid)).count();
            _ = writeln!(output, "zombies: {count}");
        }
        name => panic!("there is no command called {name}"),
    }
    output.flush();
}

fn path(index: usize) -> &'static core::ffi::CStr {
    start::argument(index).unwrap_or_default()
}

/// Starts your shell again, with one of these scripts as its stdin. That is a file, and so a child that moves
/// the file's offset moves the shell's too. It also has no umask, and SIGPIPE ignored.
fn run_script(name: &str) -> ! {
    let script = match name {
        "missing" => "no-such-program\nstatus 0\nstatus 0\n",
        "no-file" => "cat < absent\nstatus 0\nstatus 0\n",
        "modes" => "echo > new\necho >> added\nmode new\nmode added\n",
        "sigpipe" => "sigpipe\nsigpipe | cat\nsigpipe &\nwait\n",
        _ => panic!("there is no script called {name}"),
    };
    write_file(c"/tmp/script", script.as_bytes());
    close(0);
    open(c"/tmp/script", O_RDONLY, 0);
    raw(__NR_umask, &[0]);
    raw(__NR_rt_sigaction, &[SIGPIPE as usize, address(&[1usize, 0, 0, 0]), 0, 8]); // SIG_IGN
    let mut room = [0; 32];
    let shell = c_string(&mut room, format_args!("/proc/{SHELL}/exe"));
    let result = raw(__NR_execve, &[address(shell), address(&[address(shell), 0]), start::vectors().1 as usize]);
    panic!("cannot start the shell again: {:?}", Answer(result))
}

/// That of the file that the first argument names, or else stdin.
fn all_input() -> &'static str {
    let path = start::argument(1).filter(|word| !word.to_bytes().starts_with(b"-"));
    let fd = path.map_or(0, |path| open(path, O_RDONLY, 0));
    if fd == -1 {
        print(
            2,
            format_args!(
                "{}: cannot open {}: {:?}\n",
                word(0),
                word(1),
                Answer(-(errno() as isize))
            ),
        );
        exit(1);
    }
    let (bytes, mut length) = (fresh_pages(1024), 0);
    loop {
        match read(fd, &mut bytes[length..]) {
            0 => return str::from_utf8(&bytes[..length]).expect("the input is not text"),
            -1 => panic!("{} cannot read: errno {}", word(0), errno()),
            count => length += count as usize,
        }
    }
}

fn sort(output: &mut Buffer) {
    let (mut lines, mut count) = ([""; 1000], 0);
    for (place, line) in lines.iter_mut().zip(all_input().lines()) {
        (*place, count) = (line, count + 1);
    }
    lines[..count].sort_unstable_by(|a, b| if word(1) == "-r" { b.cmp(a) } else { a.cmp(b) });
    lines[..count].iter().for_each(|line| _ = writeln!(output, "{line}"));
}

/// `uniq -c`.
fn count_repeats(output: &mut Buffer) {
    let mut lines = all_input().lines().peekable();
    while let Some(line) = lines.next() {
        let mut count = 1;
        while lines.next_if_eq(&line).is_some() {
            count += 1;
        }
        _ = writeln!(output, "{count:7} {line}");
    }
}

/// `head -N`.
fn head(output: &mut Buffer) {
    let mut left: usize = word(1).trim_start_matches('-').parse().unwrap_or(10);
    let mut byte = [0];
    while left > 0 && read(0, &mut byte) == 1 {
        output.add(&byte);
        left -= (byte == *b"\n") as usize;
    }
}

/// Those that it was started with. `fds kinds` says what the first two are instead.
fn list_descriptors(output: &mut Buffer) {
    if word(1) == "kinds" {
        let [input, out] = [0, 1].map(|fd| match fstat(fd) {
            status if status.st_mode & S_IFMT == S_IFIFO => "pipe",
            status if status.st_mode & 0o777 == 0o644 => "file",
            _ => "file whose mode is not 0666 less the umask",
        });
        _ = writeln!(output, "{input} {out}");
        return;
    }
    output.add(b"open:");
    for fd in (0..64).filter(|fd| raw(__NR_fcntl, &[*fd, F_GETFD as usize]) >= 0) {
        _ = write!(output, " {fd}");
    }
    output.add(b"\n");
}

fn is_zombie(pid: isize) -> bool {
    let (mut path, mut text) = ([0; 32], [0; 64]);
    let fd = open(c_string(&mut path, format_args!("/proc/{pid}/stat")), O_RDONLY, 0);
    read(fd, &mut text);
    close(fd);
    text.windows(3).any(|part| part == b") Z")
}
