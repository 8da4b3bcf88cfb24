//! What a program may do with a page.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rights {
    pub read: bool,
    pub write: bool,
    pub execute: bool,
}

impl Rights {
    pub const READ: Rights = Rights { read: true, write: false, execute: false };
    pub const READ_WRITE: Rights = Rights { write: true, ..Rights::READ };
    pub const READ_EXECUTE: Rights = Rights { execute: true, ..Rights::READ };

    pub fn any(self) -> bool {
        self.read || self.write || self.execute
    }
}
