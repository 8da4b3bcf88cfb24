//! The terminal. The host's own does the echoing and the line editing; the kernel keeps the settings
//! and passes them on.

use abi::channel::{TerminalMode, ToHost, WindowSize};
use abi::errno::*;
use alloc::boxed::Box;
use arch::{clock, sync::Global, uaccess::UserPtr};
use linux_raw_sys::{general::*, ioctl};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::job_control::{self, check_foreground};
use crate::fs::input::{self, HOST_ANSWERED};
use crate::fs::{File, FileOps, device, stream::Stream};
use crate::process::{INIT, current};
use crate::{host, memory::UserBuffer, sched::WaitQueue, sched::timer};

#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
struct Termios {
    input: u32,
    output: u32,
    control: u32,
    local: u32,
    line: u8,
    keys: [u8; 19],
}

static SETTINGS: Global<Termios> = Global::new(Termios {
    input: ICRNL | IXON,
    output: OPOST | ONLCR,
    control: B38400 | CS8 | CREAD,
    local: ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN,
    line: 0,
    // ^C interrupts, ^\ quits, DEL erases, ^U kills the line, ^D ends the file, and so on.
    keys: *b"\x03\x1c\x7f\x15\x04\0\x01\0\x11\x13\x1a\0\x12\x0f\x17\x16\0\0\0",
});
static WINDOW: Global<WindowSize> = Global::new(WindowSize { rows: 0, columns: 0 });
/// Which of the host's stdin, stdout and stderr it is.
static STREAMS: Global<[bool; 3]> = Global::new([false; 3]);

pub(super) fn init(streams: [bool; 3], window: WindowSize) {
    STREAMS.set(streams);
    WINDOW.set(window);
    device::add("tty", S_IFCHR, (5, 0), || {
        let [is_input, is_output, is_errors] = STREAMS.get();
        let input = is_input.then_some(Stream(0));
        let output = is_output.then_some(Stream(1)).or(is_errors.then_some(Stream(2)));
        input.or(output).ok_or(ENXIO)?;
        Ok(Box::new(Terminal { input, output }))
    });
}

pub fn resize(size: WindowSize) {
    if WINDOW.replace(size) != size {
        job_control::signal_foreground(SIGWINCH);
    }
}

struct Terminal {
    input: Option<Stream>,
    output: Option<Stream>,
}

impl FileOps for Terminal {
    fn read(&self, file: &File, _: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        self.input.ok_or(EIO)?;
        let (least, gap) = read_rule();
        let mut deadline = (least == 0).then(|| clock::after(gap.unwrap_or(0)));
        while buffer.remaining() > 0 {
            check_foreground(SIGTTIN)?;
            let before = buffer.done();
            match input::read(buffer) {
                Err(EAGAIN) if least == 0 && gap.is_none() => break,
                Err(EAGAIN) if !file.has(O_NONBLOCK) => {
                    match file.wait_until(&HOST_ANSWERED, deadline) {
                        Ok(()) => continue,
                        Err(ETIMEDOUT) => break,
                        failure => return failure,
                    }
                }
                outcome => outcome?,
            }
            if buffer.done() == before || buffer.done() >= least {
                break;
            }
            deadline = gap.map(clock::after);
        }
        Ok(())
    }

    fn write(&self, file: &File, offset: u64, buffer: &mut UserBuffer) -> Result<(), Errno> {
        let output = self.output.ok_or(EIO)?;
        if SETTINGS.get().local & TOSTOP != 0 {
            check_foreground(SIGTTOU)?;
        }
        output.write(file, offset, buffer)
    }

    fn seek(&self, _: &File, _: i64, _: u32) -> Result<u64, Errno> {
        Err(ESPIPE)
    }

    fn poll(&self, file: &File, wanted: u32) -> u32 {
        let ready = |stream: Option<Stream>| stream.map_or(0, |stream| stream.poll(file, wanted));
        let input = ready(self.input);
        let is_too_little = input & POLLIN != 0 && is_short_of_minimum();
        (if is_too_little { input & !POLLIN } else { input }) | ready(self.output)
    }

    fn queue(&self) -> Option<&WaitQueue> {
        Some(&HOST_ANSWERED)
    }

    fn ioctl(&self, file: &File, request: u32, argument: UserPtr) -> Result<(), Errno> {
        let in_session = current().process.session.get() == INIT;
        if let ioctl::TCSETS..=ioctl::TCSETSF | ioctl::TCSBRK | ioctl::TCSBRKP | ioctl::TCFLSH =
            request
        {
            check_foreground(SIGTTOU)?;
        }
        let drain = || self.output.map_or(Ok(()), Stream::drain);
        match request {
            ioctl::FIONREAD => {
                self.input.or(self.output).ok_or(EIO)?.ioctl(file, request, argument)
            }
            ioctl::TCGETS => argument.write(&SETTINGS.get()),
            ioctl::TCSETS | ioctl::TCSETSW | ioctl::TCSETSF => {
                let new = argument.read()?;
                // The host's terminal would apply the new settings to output that is still on its way.
                drain()?;
                if request == ioctl::TCSETSF {
                    input::discard()?;
                }
                change_settings(new);
                Ok(())
            }
            // tcdrain and tcsendbreak. There is no wire to send a break on.
            ioctl::TCSBRK | ioctl::TCSBRKP => drain(),
            ioctl::TCFLSH => match argument.0 as u32 {
                TCIFLUSH | TCIOFLUSH => input::discard(),
                TCOFLUSH => Ok(()), // what has been written is the host's already
                _ => Err(EINVAL),
            },
            // The last two are its size in pixels.
            ioctl::TIOCGWINSZ => argument.write(&[WINDOW.get().rows, WINDOW.get().columns, 0, 0]),
            ioctl::TIOCSWINSZ => argument
                .read()
                .map(|[rows, columns, _, _]: [u16; 4]| resize(WindowSize { rows, columns })),
            ioctl::TIOCGPGRP if in_session => argument.write(&job_control::foreground()),
            ioctl::TIOCSPGRP if in_session => {
                check_foreground(SIGTTOU)
                    .map_err(|errno| if errno == EIO { ENOTTY } else { errno })?;
                job_control::set_foreground(argument.read()?)
            }
            _ => Err(ENOTTY),
        }
    }
}

/// With no VTIME, a read waits for VMIN bytes, and so must poll. The host tells only of the first byte, so it is
/// asked again a moment later.
fn is_short_of_minimum() -> bool {
    const ASK_AGAIN_NANOS: u64 = 20_000_000;
    static WILL_ASK: Global<bool> = Global::new(false);
    let (least @ 2.., None) = read_rule() else { return false };
    let is_short = (1..least).contains(&input::count_known());
    if is_short && !WILL_ASK.replace(true) {
        timer::add(clock::after(ASK_AGAIN_NANOS), || {
            WILL_ASK.set(false);
            input::changed();
        });
    }
    is_short
}

fn change_settings(new: Termios) {
    SETTINGS.set(new);
    let mode = TerminalMode {
        by_lines: new.local & ICANON != 0,
        echo: new.local & ECHO != 0,
        signal_keys: new.local & ISIG != 0,
        flow_control_keys: new.input & IXON != 0,
        return_is_newline: new.input & ICRNL != 0,
        process_output: new.output & OPOST != 0,
        newline_is_crlf: new.output & ONLCR != 0,
        extra_keys: new.local & IEXTEN != 0,
        keys: [VINTR, VQUIT, VSUSP, VERASE, VKILL, VEOF].map(|key| new.keys[key as usize]),
    };
    host::send(&ToHost::SetTerminal(mode), &[]);
    input::changed(); // half a line is ready in raw mode, and not otherwise
}

/// VMIN and VTIME: in raw mode, how many bytes a read waits for, and how many nanoseconds for each.
fn read_rule() -> (usize, Option<u64>) {
    let Termios { local, keys, .. } = SETTINGS.get();
    if local & ICANON != 0 {
        return (1, None);
    }
    let tenths = keys[VTIME as usize] as u64;
    (keys[VMIN as usize] as usize, (tenths > 0).then_some(tenths * 100_000_000))
}
