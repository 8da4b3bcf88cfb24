//! strace's classes of system calls, as in `-e trace=%file`.

use abi::call::Kind;

pub const NAMES: [&str; 8] =
    ["file", "desc", "process", "memory", "signal", "network", "creds", "clock"];

pub fn contains(class: &str, name: &str, kinds: &[Kind]) -> bool {
    let takes = |wanted: &[Kind]| kinds.iter().any(|kind| wanted.contains(kind));
    let is_one_of = |names: &str| names.split(' ').any(|known| known == name);
    match class {
        "file" => {
            takes(&[Kind::Path, Kind::PathOut]) && !is_one_of("memfd_create fgetxattr fsetxattr")
        }
        "desc" => {
            let has_descriptor =
                takes(&[Kind::Fd, Kind::DirFd, Kind::FdPairOut, Kind::FdSet, Kind::PollList]);
            (has_descriptor && !contains("network", name, kinds))
                || is_one_of(
                    "open creat sendfile epoll_create epoll_create1 eventfd eventfd2 timerfd_create inotify_init inotify_init1 memfd_create",
                )
        }
        "process" => is_one_of(
            "clone clone3 fork vfork execve execveat exit exit_group wait4 waitid kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo",
        ),
        "memory" => is_one_of(
            "brk mmap munmap mprotect mremap madvise msync mlock mlock2 munlock mlockall munlockall mincore",
        ),
        "signal" => name.starts_with("rt_") || is_one_of("kill tkill tgkill pause sigaltstack"),
        "network" => {
            takes(&[
                Kind::Family,
                Kind::SocketAddressIn,
                Kind::SocketAddressOut,
                Kind::SocketLevel,
                Kind::MessageFlags,
            ]) || is_one_of("listen shutdown sendfile sendmmsg recvmmsg")
        }
        "creds" => {
            name.ends_with("uid")
                || (name.ends_with("gid") && !name.ends_with("pgid"))
                || is_one_of("getgroups setgroups prctl")
        }
        "clock" => is_one_of("clock_gettime clock_getres gettimeofday time"),
        _ => false,
    }
}
