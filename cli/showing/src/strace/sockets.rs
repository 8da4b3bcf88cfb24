//! Socket addresses, options and messages.

use abi::call::Kind;
use abi::errno::Errno;
use abi::trace::Seen;
use linux_raw_sys::net::*;

use super::Call;
use super::names::{self, Names, code, names};
use super::text::{self, address, bytes_at, field, quote, word};

const OF_SOCKET: Names = names!(SO_DEBUG SO_REUSEADDR SO_TYPE SO_ERROR SO_DONTROUTE SO_BROADCAST SO_SNDBUF SO_RCVBUF
    SO_KEEPALIVE SO_OOBINLINE SO_PRIORITY SO_LINGER SO_REUSEPORT SO_PASSCRED SO_PEERCRED SO_RCVLOWAT SO_SNDLOWAT
    SO_RCVTIMEO_OLD SO_SNDTIMEO_OLD SO_BINDTODEVICE SO_ACCEPTCONN SO_PROTOCOL SO_DOMAIN);
const OF_IP: Names = names!(IP_TOS IP_TTL IP_OPTIONS IP_PKTINFO IP_MTU_DISCOVER IP_RECVERR IP_MULTICAST_IF
    IP_MULTICAST_TTL IP_MULTICAST_LOOP IP_ADD_MEMBERSHIP IP_MULTICAST_ALL);
const OF_TCP: Names = names!(TCP_NODELAY TCP_MAXSEG TCP_CORK TCP_KEEPIDLE TCP_KEEPINTVL TCP_KEEPCNT TCP_DEFER_ACCEPT
    TCP_INFO TCP_QUICKACK TCP_CONGESTION TCP_USER_TIMEOUT TCP_FASTOPEN);
const PROTOCOLS: Names =
    names!(IPPROTO_IP IPPROTO_ICMP IPPROTO_TCP IPPROTO_UDP IPPROTO_SCTP IPPROTO_RAW IPPROTO_MPTCP);
pub const LEVELS: Names = names!(SOL_IP SOL_SOCKET SOL_TCP SOL_UDP SOL_IPV6);
pub const MESSAGE: Names = names!(MSG_OOB MSG_PEEK MSG_DONTROUTE MSG_CTRUNC MSG_TRUNC MSG_DONTWAIT MSG_EOR MSG_WAITALL
    MSG_CONFIRM MSG_ERRQUEUE MSG_NOSIGNAL MSG_MORE MSG_CMSG_CLOEXEC);

fn int_at(seen: &Seen, at: u64) -> Option<i32> {
    bytes_at(seen, at).first_chunk().map(|bytes| i32::from_le_bytes(*bytes))
}

/// For a length that the kernel has changed.
fn change(before: i32, after: i32) -> String {
    if before == after { before.to_string() } else { format!("{before} => {after}") }
}

fn socket_address(seen: &Seen, at: u64, length: i32) -> String {
    let bytes = bytes_at(seen, at).get(..length.clamp(0, 128) as usize).unwrap_or_default();
    let Some((family, rest)) = bytes.split_first_chunk().filter(|_| at != 0) else {
        return address(at);
    };
    let family = u16::from_le_bytes(*family) as u32;
    let details = match (family, rest) {
        (_, []) => String::new(),
        (AF_UNIX, [0, name @ ..]) => format!(", sun_path=@{}", quote(name)),
        (AF_UNIX, _) => {
            format!(", sun_path={}", quote(rest.split(|byte| *byte == 0).next().unwrap_or(rest)))
        }
        (AF_INET, [high, low, a, b, c, d, ..]) => {
            format!(
                ", sin_port=htons({}), sin_addr=inet_addr(\"{a}.{b}.{c}.{d}\")",
                u16::from_be_bytes([*high, *low])
            )
        }
        _ => format!(", sa_data={}", quote(rest)),
    };
    format!("{{sa_family={}{details}}}", names::of(Kind::Family, family).unwrap_or_default())
}

impl Call<'_> {
    /// None if this argument is not about sockets.
    pub(super) fn socket_argument(&self, index: usize) -> Option<String> {
        let (value, next) = (self.values[index], *self.values.get(index + 1).unwrap_or(&0));
        // Of an answer, there is what was asked for or what the kernel had, whichever is less.
        let filled = |after: &Seen| Some(int_at(self.before, next)?.min(int_at(after, next)?));
        let shown = match self.kinds[index] {
            Kind::Protocol
                if self.name == "socket" && matches!(self.values[0] as u32, AF_INET | AF_INET6) =>
            {
                Some(code(value as u32, PROTOCOLS))
            }
            Kind::Protocol => Some((value as u32).to_string()),
            Kind::SocketOption => Some(match self.values[1] as u32 {
                SOL_SOCKET => names::marked(code(value as u32, OF_SOCKET), "SO_???"),
                SOL_IP => names::marked(code(value as u32, OF_IP), "IP_???"),
                SOL_TCP => names::marked(code(value as u32, OF_TCP), "TCP_???"),
                _ => (value as u32).to_string(),
            }),
            Kind::SocketAddressIn => Some(socket_address(self.before, value, next as i32)),
            Kind::SocketAddressOut => {
                self.after().and_then(|after| Some(socket_address(after, value, filled(after)?)))
            }
            Kind::LengthInOut => int_at(self.before, value).map(|before| {
                format!(
                    "[{}]",
                    change(
                        before,
                        self.after().and_then(|after| int_at(after, value)).unwrap_or(before)
                    )
                )
            }),
            Kind::OffsetInOut => self.offset(value),
            Kind::OptionIn => self.option(self.before, value, next as i32),
            Kind::OptionOut => {
                self.after().and_then(|after| self.option(after, value, filled(after)?))
            }
            Kind::MessageIn => self.message(self.before, value, u64::MAX),
            Kind::MessageOut => match self.after() {
                Some(after) => self.message(after, value, self.returned()?),
                None => bytes_at(self.before, value)
                    .get(8..12)
                    .map(|length| format!("{{msg_namelen={}}}", field(length, 0, 4))),
            },
            _ => return None,
        };
        Some(shown.unwrap_or(address(value)))
    }

    fn offset(&self, at: u64) -> Option<String> {
        let show = |seen: &Seen| Some(format!("[{}]", word(bytes_at(seen, at).get(..8)?, 0)));
        let after = self.after().filter(|_| self.returned() != Some(0)).and_then(show);
        Some(show(self.before)? + &after.map_or(String::new(), |after| format!(" => {after}")))
    }

    fn option(&self, seen: &Seen, at: u64, length: i32) -> Option<String> {
        let bytes = bytes_at(seen, at).get(..length.clamp(0, 32) as usize).filter(|_| at != 0)?;
        let int = |index: usize| field(bytes, 4 * index, 4) as i32;
        Some(match (self.values[1] as u32, self.values[2] as u32, length) {
            (SOL_SOCKET, SO_LINGER, 8..) => format!("{{l_onoff={}, l_linger={}}}", int(0), int(1)),
            (SOL_SOCKET, SO_PEERCRED, 12..) => {
                format!("{{pid={}, uid={}, gid={}}}", int(0), int(1), int(2))
            }
            (SOL_SOCKET, SO_ERROR, 4) if int(0) != 0 => {
                format!("[{}]", Errno(int(0) as u64).describe().0)
            }
            (SOL_SOCKET, SO_TYPE, 4) => {
                format!("[{}]", names::of(Kind::SocketType, int(0) as u32)?)
            }
            (_, _, 4) => format!("[{}]", int(0)),
            _ => text::buffer(seen, at, length as u64, self.style.string_limit.min(32), quote),
        })
    }

    /// `filled` is how many bytes of its pieces mean anything.
    fn message(&self, seen: &Seen, at: u64, filled: u64) -> Option<String> {
        let header = bytes_at(seen, at).get(..56)?;
        let [name, _, pieces, count, control, control_length] =
            std::array::from_fn(|index| word(header, index));
        let (room, length) =
            (field(bytes_at(self.before, at), 8, 4) as i32, field(header, 8, 4) as i32);
        Some(format!(
            "{{msg_name={}, msg_namelen={}, msg_iov={}, msg_iovlen={count}, {}msg_controllen={control_length}, msg_flags={}}}",
            socket_address(seen, name, room.min(length)),
            change(room, length),
            self.pieces(seen, pieces, count, Some(filled)),
            if control_length == 0 {
                String::new()
            } else {
                format!("msg_control={}, ", self.controls(seen, control, control_length))
            },
            names::flags(field(header, 48, 4), MESSAGE, "0"),
        ))
    }

    fn controls(&self, seen: &Seen, at: u64, length: u64) -> String {
        let (all, mut each) = (bytes_at(seen, at), Vec::new());
        let mut rest = &all[..all.len().min(length as usize)];
        while rest.len() >= 16 {
            let (size, level, kind) =
                (word(rest, 0), field(rest, 8, 4) as u32, field(rest, 12, 4) as u32);
            let end = (size as usize).clamp(16, rest.len());
            let fds = rest[16..end]
                .as_chunks()
                .0
                .iter()
                .map(|fd| self.descriptor(seen, Kind::Fd, i32::from_le_bytes(*fd)));
            let data = match (level, kind) {
                (SOL_SOCKET, SCM_RIGHTS) if end > 16 => {
                    format!(", cmsg_data={}", self.list(fds.len(), fds))
                }
                _ => String::new(),
            };
            let (level, kind) =
                (code(level, LEVELS), code(kind, names!(SCM_RIGHTS SCM_CREDENTIALS)));
            each.push(format!("{{cmsg_len={size}, cmsg_level={level}, cmsg_type={kind}{data}}}"));
            rest = rest.get(end.next_multiple_of(8)..).unwrap_or_default();
        }
        if each.is_empty() { address(at) } else { format!("[{}]", each.join(", ")) }
    }
}
