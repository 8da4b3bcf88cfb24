//! The terminal's settings, and job control. The host's own terminal does the echoing and the line
//! editing; the kernel keeps the settings and passes them on.

use abi::channel::{TerminalMode, ToHost, WindowSize};
use abi::errno::*;
use linux_raw_sys::{general::*, ioctl};

use crate::arch::sync::{Global, Lock};
use crate::arch::{plain::Plain, uaccess::UserPtr};
use crate::fs::{console, input};
use crate::process::{self, Pid, current};
use crate::signal::{self, SigInfo};
use crate::{host, init};

static SETTINGS: Lock<Option<termios>> = Lock::new(None);
static WINDOW: Global<WindowSize> = Global::new(WindowSize { rows: 0, columns: 0 });
/// The process group that gets the keyboard, once a shell has named one.
static FOREGROUND: Global<Option<Pid>> = Global::new(None);

pub fn init(window: WindowSize) {
    WINDOW.set(window);
    *SETTINGS.lock() = Some(termios {
        c_iflag: ICRNL | IXON,
        c_oflag: OPOST | ONLCR,
        c_cflag: B38400 | CS8 | CREAD,
        c_lflag: ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN,
        c_line: 0,
        // ^C interrupts, ^\ quits, DEL erases, ^U kills the line, ^D ends the file, and so on.
        c_cc: *b"\x03\x1c\x7f\x15\x04\0\x01\0\x11\x13\x1a\0\x12\x0f\x17\x16\0\0\0",
    });
}

pub fn ioctl(request: u32, argument: UserPtr) -> Result<(), Errno> {
    let in_session = current().process.session.get() == init::PID;
    if let ioctl::TCSETS..=ioctl::TCSETSF | ioctl::TCSBRK | ioctl::TCSBRKP | ioctl::TCFLSH = request
    {
        check_foreground(SIGTTOU)?;
    }
    match request {
        ioctl::TCGETS => argument.write(&SETTINGS.lock().unwrap_or_else(termios::zeroed)),
        ioctl::TCSETS | ioctl::TCSETSW | ioctl::TCSETSF => {
            let new = argument.read()?;
            // The host's terminal would apply the new settings to output that is still on its way.
            console::drain()?;
            if request == ioctl::TCSETSF {
                input::discard()?;
            }
            change_settings(new);
            Ok(())
        }
        // tcdrain and tcsendbreak. There is no wire to send a break on.
        ioctl::TCSBRK | ioctl::TCSBRKP => console::drain(),
        ioctl::TCFLSH => match argument.0 as u32 {
            TCIFLUSH | TCIOFLUSH => input::discard(),
            TCOFLUSH => Ok(()), // what has been written is the host's already
            _ => Err(EINVAL),
        },
        ioctl::TIOCGWINSZ => argument.write(&winsize {
            ws_row: WINDOW.get().rows,
            ws_col: WINDOW.get().columns,
            ..winsize::zeroed()
        }),
        ioctl::TIOCSWINSZ => argument
            .read()
            .map(|size: winsize| resize(WindowSize { rows: size.ws_row, columns: size.ws_col })),
        ioctl::TIOCGPGRP if in_session => argument.write(&foreground()),
        ioctl::TIOCSPGRP if in_session => {
            check_foreground(SIGTTOU).map_err(|errno| if errno == EIO { ENOTTY } else { errno })?;
            set_foreground(argument.read()?)
        }
        _ => Err(ENOTTY),
    }
}

fn change_settings(new: termios) {
    *SETTINGS.lock() = Some(new);
    let mode = TerminalMode {
        by_lines: new.c_lflag & ICANON != 0,
        echo: new.c_lflag & ECHO != 0,
        signal_keys: new.c_lflag & ISIG != 0,
        flow_control_keys: new.c_iflag & IXON != 0,
        return_is_newline: new.c_iflag & ICRNL != 0,
        process_output: new.c_oflag & OPOST != 0,
        newline_is_crlf: new.c_oflag & ONLCR != 0,
        extra_keys: new.c_lflag & IEXTEN != 0,
        keys: [VINTR, VQUIT, VSUSP, VERASE, VKILL, VEOF].map(|key| new.c_cc[key as usize]),
    };
    host::send(&ToHost::SetTerminal(mode), &[]);
    input::changed(); // half a line is ready in raw mode, and not otherwise
}

/// VMIN and VTIME: how many bytes a read waits for, and for how many nanoseconds.
pub fn read_rule() -> (usize, Option<u64>) {
    match *SETTINGS.lock() {
        Some(settings) if settings.c_lflag & ICANON == 0 => {
            let tenths = settings.c_cc[VTIME as usize] as u64;
            (settings.c_cc[VMIN as usize] as usize, (tenths > 0).then_some(tenths * 100_000_000))
        }
        _ => (1, None),
    }
}

/// Until then it is the program's, even if that has made a group of its own, as `timeout` does.
pub fn foreground() -> Pid {
    let has_own_group = || !process::in_group(init::PROGRAM_PID).is_empty();
    FOREGROUND.get().unwrap_or_else(|| if has_own_group() { init::PROGRAM_PID } else { init::PID })
}

pub fn has_had_job_control() -> bool {
    FOREGROUND.get().is_some()
}

fn set_foreground(group: Pid) -> Result<(), Errno> {
    match process::in_group(group).first() {
        _ if group < 0 => return Err(EINVAL),
        None => return Err(ESRCH),
        Some(member) if member.session.get() != init::PID => return Err(EPERM),
        Some(_) => FOREGROUND.set(Some(group)),
    }
    Ok(())
}

pub fn resize(size: WindowSize) {
    if WINDOW.replace(size) != size {
        signal_foreground(SIGWINCH);
    }
}

pub fn signal_foreground(number: u32) {
    signal_group(foreground(), number);
}

fn signal_group(group: Pid, number: u32) {
    for process in process::in_group(group) {
        signal::send(&process, SigInfo::from_kernel(number));
    }
}

pub fn stops_writers() -> bool {
    SETTINGS.lock().is_some_and(|settings| settings.c_lflag & TOSTOP != 0)
}

/// A job in the background is stopped if it tries to read (SIGTTIN) or to change the terminal
/// (SIGTTOU), so that it can't take that from the shell.
pub fn check_foreground(number: u32) -> Result<(), Errno> {
    let thread = current();
    let group = thread.process.group.get();
    if group == foreground() || thread.process.session.get() != init::PID {
        return Ok(());
    }
    let is_deaf = thread.process.signals.action(number).ignores(number)
        || thread.signals.blocked() & signal::bit(number) != 0;
    if is_deaf && number == SIGTTOU {
        return Ok(());
    }
    if is_deaf || signal::is_orphaned(group) {
        return Err(EIO);
    }
    signal_group(group, number);
    crate::trap::request_work();
    Err(ERESTARTSYS)
}
