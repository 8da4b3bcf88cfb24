//! A program's memory: its mappings, demand paging, and how the kernel reads and writes it.

mod address_space;
mod demand;
pub mod evict;
mod inspect;
mod layout;
mod mapping;
mod page_cache;
pub mod stored;
#[cfg(test)]
mod tests;
mod user_buffer;
pub mod user_string;
pub mod vdso;

pub use abi::trace::Access;
pub use address_space::{AddressSpace, Memory};
pub use demand::{Refusal, prepare_to_update, resolve_fault, supply, touch};
pub use inspect::{peek, peek_at_once, poke, populate};
pub use layout::{LOWEST_ADDRESS, MAX_MAPPINGS, STACK_TOP};
pub use mapping::{FileName, MappedFile, Mapping, Marks, Source};
pub use page_cache::{PageCache, Store};
pub use user_buffer::{Iovec, UserBuffer};

use abi::PAGE_SIZE;

pub fn init() {
    demand::init();
    vdso::init();
}

pub fn page_down(address: u64) -> u64 {
    address & !(PAGE_SIZE - 1)
}

/// A value too large to round up gives the last page, which no range check lets through.
pub fn page_up(address: u64) -> u64 {
    page_down(address.saturating_add(PAGE_SIZE - 1))
}
