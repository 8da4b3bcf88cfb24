//! What setsockopt can change.

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub reuses_address: bool,
    pub reuses_port: bool,
    /// In bytes, if the program has chosen.
    pub send_buffer: Option<usize>,
    pub receive_buffer: Option<usize>,
    /// In nanoseconds.
    pub send_timeout: Option<u64>,
    pub receive_timeout: Option<u64>,
    /// In seconds. With 0, closing resets the connection.
    pub linger: Option<u32>,
    /// It hears of a datagram that nobody took, even if it is not connected.
    pub hears_errors: bool,
}

impl Options {
    /// Linux's, for a Unix socket.
    pub const USUAL_BUFFER: usize = 208 << 10;
}
