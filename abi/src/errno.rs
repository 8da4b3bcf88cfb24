//! Why a system call failed, by Linux's numbers.

use serde::{Deserialize, Serialize};

/// As wide as a register, so that a `Result` of one comes back in two registers and not in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Errno(pub u64);

impl Errno {
    /// A failed call returns its errno negated.
    pub const fn to_register(self) -> u64 {
        self.0.wrapping_neg()
    }

    /// Only -4095 to -1 are errors, so that an address from mmap is never taken for one.
    pub fn from_register(value: u64) -> Option<Errno> {
        (-4095..0).contains(&(value as i64)).then_some(Errno(value.wrapping_neg()))
    }

    /// The C name, and what `strerror` says.
    pub fn describe(self) -> (&'static str, &'static str) {
        match self {
            ERESTARTSYS => ("ERESTARTSYS", "To be restarted if SA_RESTART is set"),
            ERESTARTNOHAND => ("ERESTARTNOHAND", "To be restarted if no handler"),
            ERESTART_RESTARTBLOCK => ("ERESTART_RESTARTBLOCK", "Interrupted by signal"),
            _ => describe_visible(self),
        }
    }

    /// Is it one of those that ring 3 never sees?
    pub fn is_restart(self) -> bool {
        matches!(self, ERESTARTSYS | ERESTARTNOHAND | ERESTART_RESTARTBLOCK)
    }
}

/// A signal cut a wait short. Ring 3 never sees this: it becomes EINTR, or the call runs again.
pub const ERESTARTSYS: Errno = Errno(512);
/// Likewise, for calls that fail with EINTR even if the handler has SA_RESTART.
pub const ERESTARTNOHAND: Errno = Errno(514);
/// Likewise, for a call with a timeout, which must go on from where it was: by restart_syscall.
pub const ERESTART_RESTARTBLOCK: Errno = Errno(516);

macro_rules! errnos {
    ($($name:ident $meaning:literal,)*) => {
        $(pub const $name: Errno = Errno(linux_raw_sys::errno::$name as u64);)*

        fn describe_visible(errno: Errno) -> (&'static str, &'static str) {
            match errno {
                $($name => (stringify!($name), $meaning),)*
                _ => ("E?", "Unknown error"),
            }
        }
    };
}

errnos! {
    EPERM "Operation not permitted",
    ENOENT "No such file or directory",
    ESRCH "No such process",
    EINTR "Interrupted system call",
    EIO "Input/output error",
    ENXIO "No such device or address",
    E2BIG "Argument list too long",
    ENOEXEC "Exec format error",
    EBADF "Bad file descriptor",
    ECHILD "No child processes",
    EAGAIN "Resource temporarily unavailable",
    ENOMEM "Cannot allocate memory",
    EACCES "Permission denied",
    EFAULT "Bad address",
    EBUSY "Device or resource busy",
    EEXIST "File exists",
    EXDEV "Invalid cross-device link",
    ENODEV "No such device",
    ENOTDIR "Not a directory",
    EISDIR "Is a directory",
    EINVAL "Invalid argument",
    EMFILE "Too many open files",
    ENOTTY "Inappropriate ioctl for device",
    ETXTBSY "Text file busy",
    EFBIG "File too large",
    ENOSPC "No space left on device",
    ESPIPE "Illegal seek",
    EROFS "Read-only file system",
    EMLINK "Too many links",
    EPIPE "Broken pipe",
    EDOM "Numerical argument out of domain",
    ERANGE "Numerical result out of range",
    EDEADLK "Resource deadlock avoided",
    ENAMETOOLONG "File name too long",
    ENOLCK "No locks available",
    ENOSYS "Function not implemented",
    ENOTEMPTY "Directory not empty",
    ELOOP "Too many levels of symbolic links",
    EOVERFLOW "Value too large for defined data type",
    ELIBBAD "Accessing a corrupted shared library",
    EOPNOTSUPP "Operation not supported",
    ECONNRESET "Connection reset by peer",
    EAFNOSUPPORT "Address family not supported by protocol",
    ETIMEDOUT "Connection timed out",
    ENOTSOCK "Socket operation on non-socket",
    EDESTADDRREQ "Destination address required",
    EMSGSIZE "Message too long",
    EPROTOTYPE "Protocol wrong type for socket",
    ENOPROTOOPT "Protocol not available",
    EPROTONOSUPPORT "Protocol not supported",
    ESOCKTNOSUPPORT "Socket type not supported",
    EADDRINUSE "Address already in use",
    EADDRNOTAVAIL "Cannot assign requested address",
    ENETUNREACH "Network is unreachable",
    ECONNABORTED "Software caused connection abort",
    ENOBUFS "No buffer space available",
    EISCONN "Transport endpoint is already connected",
    ENOTCONN "Transport endpoint is not connected",
    ETOOMANYREFS "Too many references: cannot splice",
    ECONNREFUSED "Connection refused",
    ESTALE "Stale file handle",
    EUCLEAN "Structure needs cleaning",
    EALREADY "Operation already in progress",
    EINPROGRESS "Operation now in progress",
    ECANCELED "Operation canceled",
}
