//! The common structures. They are read by offset, since the host's own layouts may differ.

use abi::call::Kind::{self, *};
use linux_raw_sys::general::*;

use super::names::{self, Names, code, code_and_flags, file_mode, flags, names};
use super::signals;
use super::text::{address, date, field, hex, quote, ticks, word};
use running::cpu::Linux;

const SA_RESTORER: u32 = 0x0400_0000;
const ACTION: Names = names!(SA_RESTORER SA_ONSTACK SA_RESTART SA_NODEFER SA_RESETHAND SA_SIGINFO SA_NOCLDSTOP SA_NOCLDWAIT);
const EPOLL: Names = names!(EPOLLIN EPOLLPRI EPOLLOUT EPOLLERR EPOLLHUP EPOLLRDNORM EPOLLRDBAND EPOLLWRNORM
    EPOLLWRBAND EPOLLRDHUP EPOLLEXCLUSIVE EPOLLWAKEUP EPOLLONESHOT EPOLLET);
const TERMINAL_INPUT: Names = names!(IGNBRK BRKINT IGNPAR PARMRK INPCK ISTRIP INLCR IGNCR ICRNL IUCLC IXON IXANY IXOFF IMAXBEL IUTF8);
const TERMINAL_LOCAL: Names = names!(ISIG ICANON XCASE ECHO ECHOE ECHOK ECHONL NOFLSH IEXTEN ECHOCTL ECHOPRT
    ECHOKE FLUSHO PENDIN TOSTOP EXTPROC);
const OUTPUT_DELAYS: [(u32, Names); 6] = [
    (NLDLY, names!(NL0 NL1)),
    (CRDLY, names!(CR0 CR1 CR2 CR3)),
    (TABDLY, names!(TAB0 TAB1 TAB2 XTABS)),
    (BSDLY, names!(BS0 BS1)),
    (VTDLY, names!(VT0 VT1)),
    (FFDLY, names!(FF0 FF1)),
];

/// `bytes` is the whole structure. None if there is nothing better to show than its address.
pub fn show(linux: &Linux, kind: Kind, bytes: &[u8]) -> Option<String> {
    let int = |index: usize| field(bytes, 4 * index, 4) as i32;
    Some(match kind {
        ActionIn | ActionOut => action(bytes),
        AltStackIn | AltStackOut => {
            let state =
                flags(int(2) as u32 as u64, names!(SS_ONSTACK SS_DISABLE SS_AUTODISARM), "0");
            format!(
                "{{ss_sp={}, ss_flags={state}, ss_size={}}}",
                address(word(bytes, 0)),
                word(bytes, 2)
            )
        }
        AddressOut => format!("[{}]", address(word(bytes, 0))),
        CpuTimesOut => cpu_times(bytes),
        EventIn => {
            let data = field(bytes, bytes.len() - 8, 8);
            format!(
                "{{events={}, data={{u32={}, u64={data}}}}}",
                flags(int(0) as u32 as u64, EPOLL, "0"),
                data as u32
            )
        }
        TimerspecIn | TimerspecOut => {
            format!(
                "{{it_interval={}, it_value={}}}",
                time(bytes, "nsec"),
                time(&bytes[16..], "nsec")
            )
        }
        FileTimesIn => format!("[{}, {}]", file_time(bytes), file_time(&bytes[16..])),
        IntIn | IntOut => format!("[{}]", int(0)),
        LockIn => format!("{{{}}}", lock(bytes)),
        LockOut => format!("{{{}, l_pid={}}}", lock(bytes), int(6)),
        LongOut => format!("[{}]", word(bytes, 0)),
        SecondsOut => format!("[{}{}]", word(bytes, 0) as i64, date_comment(word(bytes, 0), 0)),
        SysinfoOut => system(bytes),
        TermiosIn | TermiosOut => terminal(bytes),
        WindowIn | WindowOut => window(bytes),
        ZoneOut => format!("{{tz_minuteswest={}, tz_dsttime={}}}", int(0), int(1)),
        ItimerIn | ItimerOut => format!(
            "{{it_interval={}, it_value={}}}",
            time(bytes, "usec"),
            time(&bytes[16..], "usec")
        ),
        LimitIn | LimitOut => {
            format!("{{rlim_cur={}, rlim_max={}}}", limit(word(bytes, 0)), limit(word(bytes, 1)))
        }
        SigInfoIn | SigInfoOut if int(0) == 0 => "{}".into(),
        SigInfoIn | SigInfoOut => signals::info(&std::array::from_fn(|index| word(bytes, index))),
        SigSetIn | SigSetOut => signals::set(word(bytes, 0)),
        StatOut => status(linux, bytes),
        StatfsOut => file_system(bytes),
        StatusOut => signals::wait_status(int(0) as u32),
        StatxOut => format!(
            "{{stx_mask={}, stx_attributes={}, stx_mode={}, stx_size={}, ...}}",
            names::of(StatxMask, int(0) as u32)?,
            hex(word(bytes, 1)),
            file_mode(field(bytes, 28, 2) as u32),
            word(bytes, 5)
        ),
        TimeLeftOut | TimespecIn | TimespecOut => time(bytes, "nsec"),
        TimevalIn | TimevalOut => time(bytes, "usec"),
        UnameOut => {
            let text = |start: usize| {
                quote(bytes[start..].split(|byte| *byte == 0).next().unwrap_or_default())
            };
            format!("{{sysname={}, nodename={}, ...}}", text(0), text(65))
        }
        UsageOut => format!(
            "{{ru_utime={}, ru_stime={}, ...}}",
            time(bytes, "usec"),
            time(&bytes[16..], "usec")
        ),
        _ => return None,
    })
}

fn time(bytes: &[u8], fraction: &str) -> String {
    format!("{{tv_sec={}, tv_{fraction}={}}}", word(bytes, 0) as i64, word(bytes, 1))
}

fn limit(value: u64) -> String {
    match value {
        u64::MAX => "RLIM64_INFINITY".into(),
        1025.. if value.is_multiple_of(1024) => format!("{}*1024", value / 1024),
        _ => value.to_string(),
    }
}

fn action(bytes: &[u8]) -> String {
    let handler = match word(bytes, 0) {
        0 => "SIG_DFL".into(),
        1 => "SIG_IGN".into(),
        other => hex(other),
    };
    let has_restorer = word(bytes, 1) & SA_RESTORER as u64 != 0;
    let restorer = if has_restorer {
        format!(", sa_restorer={}", address(word(bytes, 2)))
    } else {
        String::new()
    };
    format!(
        "{{sa_handler={handler}, sa_mask={}, sa_flags={}{restorer}}}",
        signals::set(word(bytes, 3)),
        flags(word(bytes, 1), ACTION, "0")
    )
}

fn file_time(bytes: &[u8]) -> String {
    match u32::try_from(word(bytes, 1)) {
        Ok(UTIME_NOW) => "UTIME_NOW".into(),
        Ok(UTIME_OMIT) => "UTIME_OMIT".into(),
        _ => time(bytes, "nsec") + &date_comment(word(bytes, 0), word(bytes, 1)),
    }
}

fn date_comment(seconds: u64, nanos: u64) -> String {
    date(seconds, nanos).map_or(String::new(), |date| format!(" /* {date} */"))
}

fn cpu_times(bytes: &[u8]) -> String {
    let [user, system, children_user, children_system] =
        std::array::from_fn(|index| ticks(word(bytes, index)));
    format!(
        "{{tms_utime={user}, tms_stime={system}, tms_cutime={children_user}, tms_cstime={children_system}}}"
    )
}

fn system(bytes: &[u8]) -> String {
    let [
        uptime,
        one,
        five,
        fifteen,
        total,
        free,
        shared,
        buffers,
        swap,
        free_swap,
        _,
        high,
        free_high,
    ] = std::array::from_fn(|index| word(bytes, index));
    format!(
        "{{uptime={uptime}, loads=[{one}, {five}, {fifteen}], totalram={total}, freeram={free}, sharedram={shared}, \
         bufferram={buffers}, totalswap={swap}, freeswap={free_swap}, procs={}, totalhigh={high}, freehigh={free_high}, mem_unit={}}}",
        field(bytes, 80, 2),
        field(bytes, 104, 4)
    )
}

fn terminal(bytes: &[u8]) -> String {
    let [input, output, control, local] =
        std::array::from_fn(|index| field(bytes, 4 * index, 4) as u32);
    let input = flags(input as u64, TERMINAL_INPUT, "");
    let delays = OUTPUT_DELAYS.map(|(mask, names)| code(output & mask, names)).join("|");
    let others = OUTPUT_DELAYS.iter().fold(output, |rest, (mask, _)| rest & !mask);
    let output = flags(others as u64, names!(OPOST OLCUC ONLCR OCRNL ONOCR ONLRET OFILL OFDEL), "");
    let speed =
        code(control & CBAUD, names!(B0 B300 B1200 B2400 B4800 B9600 B19200 B38400 B57600 B115200));
    let control = code_and_flags(
        control & !CBAUD,
        CSIZE,
        names!(CS5 CS6 CS7 CS8),
        names!(CSTOPB CREAD PARENB PARODD HUPCL CLOCAL),
    );
    let local = flags(local as u64, TERMINAL_LOCAL, "");
    format!(
        "{{c_iflag={input}, c_oflag={delays}|{output}, c_cflag={speed}|{control}, c_lflag={local}, ...}}"
    )
}

fn status(linux: &Linux, bytes: &[u8]) -> String {
    let [mode_at, device_at] = linux.stat_offsets;
    let mode = field(bytes, mode_at, 4) as u32;
    match mode & S_IFMT {
        S_IFCHR | S_IFBLK => format!(
            "{{st_mode={}, st_rdev={}, ...}}",
            file_mode(mode),
            names::device(field(bytes, device_at, 8))
        ),
        _ => format!("{{st_mode={}, st_size={}, ...}}", file_mode(mode), word(bytes, 6)),
    }
}

fn file_system(bytes: &[u8]) -> String {
    let [
        kind,
        size,
        blocks,
        free,
        available,
        files,
        free_files,
        id,
        name_length,
        fragment,
        options,
    ] = std::array::from_fn(|index| word(bytes, index));
    let kind = code(
        kind as u32,
        names!(TMPFS_MAGIC PROC_SUPER_MAGIC PIPEFS_MAGIC SOCKFS_MAGIC V9FS_MAGIC),
    );
    let options =
        flags(options, &[("ST_VALID", 0x20), ("ST_RDONLY", 1), ("ST_RELATIME", 0x1000)], "0");
    format!(
        "{{f_type={kind}, f_bsize={size}, f_blocks={blocks}, f_bfree={free}, f_bavail={available}, f_files={files}, \
         f_ffree={free_files}, f_fsid={{val=[{}, {}]}}, f_namelen={name_length}, f_frsize={fragment}, f_flags={options}}}",
        hex(id & 0xffff_ffff),
        hex(id >> 32)
    )
}

fn lock(bytes: &[u8]) -> String {
    let kind = code(field(bytes, 0, 2) as u32, names!(F_RDLCK F_WRLCK F_UNLCK));
    let whence = code(field(bytes, 2, 2) as u32, names!(SEEK_SET SEEK_CUR SEEK_END));
    format!(
        "l_type={kind}, l_whence={whence}, l_start={}, l_len={}",
        word(bytes, 1) as i64,
        word(bytes, 2) as i64
    )
}

fn window(bytes: &[u8]) -> String {
    let [rows, columns, x, y] = [0, 2, 4, 6].map(|offset| field(bytes, offset, 2));
    format!("{{ws_row={rows}, ws_col={columns}, ws_xpixel={x}, ws_ypixel={y}}}")
}
