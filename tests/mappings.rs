//! The kernel's own bookkeeping of mappings, run on the host against a page-by-page model.

#![allow(dead_code, reason = "the kernel's files have more than this test uses")]

extern crate alloc;

use abi::PAGE_SIZE;
use arch::page_table::Rights;
use memory::{AddressSpace, LOWEST_ADDRESS, Mapping, Source};
use proptest::{collection::vec, prelude::*};
use std::rc::Rc;

#[path = "../kernel/src/memory"]
mod memory {
    mod address_space;
    mod mapping;
    pub use {address_space::*, mapping::*};
}

mod fs {
    #[derive(Default)]
    pub struct Inode {
        pub ever_mapped: std::cell::Cell<bool>,
    }
}

/// No page is ever touched here, so the page table has nothing to do.
mod arch {
    pub const USER_END: u64 = 0x7fff_ffff_f000;

    pub mod heap {
        pub fn check_room(_: usize) -> Result<(), abi::errno::Errno> {
            Ok(())
        }
    }

    pub mod sync {
        pub struct Global<T>(std::sync::Mutex<T>);

        impl<T: Copy> Global<T> {
            pub const fn new(value: T) -> Self {
                Global(std::sync::Mutex::new(value))
            }
            pub fn get(&self) -> T {
                *self.0.lock().unwrap()
            }
            pub fn set(&self, value: T) {
                *self.0.lock().unwrap() = value;
            }
        }
    }

    pub mod page_table {
        use {abi::errno::Errno, std::ops::Range};

        #[derive(Clone, Copy, PartialEq, Eq)]
        pub struct Rights {
            pub write: bool,
        }

        pub struct PageTable;

        impl PageTable {
            pub fn new() -> Result<PageTable, Errno> {
                Ok(PageTable)
            }
            pub fn share_with(
                &mut self,
                _: &mut PageTable,
                _: Range<u64>,
                _: bool,
            ) -> Result<(), Errno> {
                Ok(())
            }
            pub fn unmap(&mut self, _: Range<u64>) {}
            pub fn protect(&mut self, _: Range<u64>, _: Rights) {}
            pub fn deactivate(&self) {}
        }
    }
}

fn address(page: usize) -> u64 {
    LOWEST_ADDRESS + page as u64 * PAGE_SIZE
}

proptest! {
    #[test]
    fn mappings_agree_with_the_model(steps in vec((0..4u8, 0..30usize, 1..10usize, any::<bool>(), 0..3u64), 1..40)) {
        let (mut space, file) = (AddressSpace::new().unwrap(), Rc::new(fs::Inode::default()));
        // For each page: may it be written, and which page of the file is it?
        let mut model: [Option<(bool, Option<u64>)>; 40] = [None; _];
        for (action, first, count, write, shift) in steps {
            let (start, end, rights, pages) = (address(first), address(first + count), Rights { write }, first..first + count);
            match action {
                0 => {
                    space.map(Mapping { start, end, rights, source: Source::Zeros }).unwrap();
                    model[pages].fill(Some((write, None)));
                }
                1 => {
                    let source = Source::File { inode: file.clone(), offset: (first as u64 + shift) * PAGE_SIZE };
                    space.map(Mapping { start, end, rights, source }).unwrap();
                    pages.for_each(|page| model[page] = Some((write, Some(page as u64 + shift))));
                }
                2 => {
                    space.unmap(start..end).unwrap();
                    model[pages].fill(None);
                }
                _ => {
                    prop_assert_eq!(space.protect(start..end, rights).is_ok(), model[pages.clone()].iter().all(Option::is_some));
                    model[pages].iter_mut().map_while(Option::as_mut).for_each(|page| page.0 = write);
                }
            }

            let child = space.fork().unwrap();
            for (page, wanted) in model.iter().enumerate() {
                let found = child.find(address(page)).map(|mapping| (mapping.rights.write, mapping.file_at(address(page)).map(|(_, offset)| offset / PAGE_SIZE)));
                prop_assert_eq!(found, *wanted, "page {}", page);
            }
            let all: Vec<&Mapping> = space.mappings().collect();
            prop_assert!(all.windows(2).all(|pair| pair[0].end <= pair[1].start && !pair[0].continues_into(pair[1])));
        }
    }

    #[test]
    fn room_that_is_found_is_free(steps in vec((1..9u64, any::<bool>(), 0..20usize), 1..60)) {
        let (mut space, mut given) = (AddressSpace::new().unwrap(), Vec::new());
        for (pages, write, victim) in steps {
            let start = space.find_room(pages * PAGE_SIZE).unwrap();
            let range = start..start + pages * PAGE_SIZE;
            prop_assert!(given.iter().all(|old: &std::ops::Range<u64>| old.end <= range.start || range.end <= old.start));
            space.map(Mapping { start, end: range.end, rights: Rights { write }, source: Source::Zeros }).unwrap();
            given.push(range);
            if victim < given.len() {
                space.unmap(given.swap_remove(victim)).unwrap();
            }
        }
    }
}
