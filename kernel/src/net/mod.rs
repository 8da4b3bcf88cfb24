//! Sockets. Both ends are always in this machine, so a socket is only a queue of messages, and sending
//! is adding to the other end's. There is no card and no packet, and nothing is ever lost on the way.
//!
//! Read socket.rs, then connect.rs and transfer.rs. linux/ has the calls.

mod address;
mod connect;
mod file;
mod in_flight;
mod inbox;
mod options;
pub mod publish;
mod socket;
mod transfer;

pub use address::{Address, restart_spare_ports};
pub use connect::MOST_BACKLOG;
pub use file::OpenSocket;
pub use in_flight::InFlight;
pub use inbox::piece_size;
pub use options::Options;
pub use socket::{Identity, Kind, Socket, State};
pub use transfer::Received;
