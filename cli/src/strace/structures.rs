//! The common structures. They are read by offset, since the host's own layouts may differ.

use abi::call::Kind::{self, *};
use linux_raw_sys::general::*;

use super::names::{Names, code, flags, names};
use super::signals;
use super::text::{address, field, hex, octal, quote, word};

const SA_RESTORER: u32 = 0x0400_0000;
const ACTION: Names = names!(SA_RESTORER SA_ONSTACK SA_RESTART SA_NODEFER SA_RESETHAND SA_SIGINFO SA_NOCLDSTOP SA_NOCLDWAIT);

/// `bytes` is the whole structure. None if there is nothing better to show than its address.
pub fn show(kind: Kind, bytes: &[u8]) -> Option<String> {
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
        IntOut => format!("[{}]", int(0)),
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
        StatOut => status(bytes),
        StatfsOut => file_system(bytes),
        StatusOut => signals::wait_status(int(0) as u32),
        StatxOut => format!(
            "{{stx_mask=STATX_BASIC_STATS, stx_attributes=0, stx_mode={}, stx_size={}, ...}}",
            mode(field(bytes, 28, 2)),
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

fn mode(mode: u64) -> String {
    let kind = code(
        mode as u32 & S_IFMT,
        names!(S_IFREG S_IFDIR S_IFCHR S_IFBLK S_IFIFO S_IFLNK S_IFSOCK),
    );
    let special = flags(mode & 0o7000, names!(S_ISUID S_ISGID S_ISVTX), "");
    format!("{kind}|{special}{}{}", if special.is_empty() { "" } else { "|" }, octal(mode & 0o777))
}

fn status(bytes: &[u8]) -> String {
    let (bits, device) = (field(bytes, 24, 4), word(bytes, 5));
    match bits as u32 & S_IFMT {
        S_IFCHR | S_IFBLK => format!(
            "{{st_mode={}, st_rdev=makedev({}, {}), ...}}",
            mode(bits),
            hex(device >> 8),
            hex(device & 0xff)
        ),
        _ => format!("{{st_mode={}, st_size={}, ...}}", mode(bits), word(bytes, 6)),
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
    let kind = code(kind as u32, names!(TMPFS_MAGIC PROC_SUPER_MAGIC PIPEFS_MAGIC));
    let options = flags(options, &[("ST_VALID", 0x20), ("ST_RELATIME", 0x1000)], "0");
    format!(
        "{{f_type={kind}, f_bsize={size}, f_blocks={blocks}, f_bfree={free}, f_bavail={available}, f_files={files}, \
         f_ffree={free_files}, f_fsid={{val=[{}, {}]}}, f_namelen={name_length}, f_frsize={fragment}, f_flags={options}}}",
        hex(id & 0xffff_ffff),
        hex(id >> 32)
    )
}

pub fn lock(bytes: &[u8]) -> String {
    let kind = code(field(bytes, 0, 2) as u32, names!(F_RDLCK F_WRLCK F_UNLCK));
    let whence = code(field(bytes, 2, 2) as u32, names!(SEEK_SET SEEK_CUR SEEK_END));
    format!(
        "{{l_type={kind}, l_whence={whence}, l_start={}, l_len={}}}",
        word(bytes, 1) as i64,
        word(bytes, 2) as i64
    )
}

pub fn window(bytes: &[u8]) -> String {
    let [rows, columns, x, y] = [0, 2, 4, 6].map(|offset| field(bytes, offset, 2));
    format!("{{ws_row={rows}, ws_col={columns}, ws_xpixel={x}, ws_ypixel={y}}}")
}
