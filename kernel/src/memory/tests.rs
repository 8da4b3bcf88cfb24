//! Mappings, demand paging and the page cache, on the pretend machine.

use abi::errno::{EACCES, ENOMEM};
use abi::{PAGE_SIZE as PAGE, trace::Resolution};
use alloc::{collections::BTreeMap, rc::Rc, vec::Vec};
use arch::{Rights, frames, pretend};

use super::*;

const BASE: u64 = 1 << 32;

fn empty_memory() -> Memory {
    demand::init();
    AddressSpace::empty().unwrap()
}

fn zeros(first: u64, end: u64, rights: Rights) -> Mapping {
    Mapping::new(BASE + first * PAGE..BASE + end * PAGE, rights, Source::Zeros)
}

fn file_of(bytes: &[u8]) -> MappedFile {
    let pages = PageCache::anonymous(bytes.len() as u64);
    for (index, part) in (0..).zip(bytes.chunks(PAGE as usize)) {
        pages.page(index).unwrap().write(0, part);
    }
    MappedFile { pages: Rc::new(pages), name: Rc::new("file") }
}

fn pages_of(memory: &Memory) -> Vec<(u64, u64)> {
    let page = |address: u64| (address - BASE) / PAGE;
    memory.lock().mappings_from(0).map(|it| (page(it.start), page(it.end))).collect()
}

fn store(memory: &Memory, address: u64, byte: u8) -> Resolution {
    let resolution = touch(memory, address, Access::Write).unwrap();
    memory.lock().table.frame_at(address).unwrap().write((address % PAGE) as usize, &[byte]);
    resolution
}

#[test]
fn neighbours_that_are_alike_become_one_mapping() {
    pretend::run(|| {
        let memory = empty_memory();
        for mapping in
            [zeros(0, 1, Rights::READ), zeros(2, 3, Rights::READ), zeros(1, 2, Rights::READ)]
        {
            memory.lock().map(mapping).unwrap();
        }
        assert_eq!(pages_of(&memory), [(0, 3)]);
        memory.lock().protect(BASE + PAGE..BASE + 2 * PAGE, Rights::READ_WRITE).unwrap();
        assert_eq!(pages_of(&memory), [(0, 1), (1, 2), (2, 3)]);
        memory.lock().protect(BASE..BASE + 3 * PAGE, Rights::READ).unwrap();
        assert_eq!(pages_of(&memory), [(0, 3)]);
    });
}

#[test]
fn a_hole_in_a_file_mapping_keeps_the_offsets_of_the_rest() {
    pretend::run(|| {
        let memory = empty_memory();
        let bytes: Vec<u8> = (0..3 * PAGE).map(|at| (at / PAGE) as u8).collect();
        let source = Source::File { file: file_of(&bytes), offset: 0 };
        memory.lock().map(Mapping { source, ..zeros(0, 3, Rights::READ) }).unwrap();
        memory.lock().unmap(BASE + PAGE..BASE + 2 * PAGE).unwrap();
        assert_eq!(pages_of(&memory), [(0, 1), (2, 3)]);
        assert_eq!(peek(&memory, BASE + 2 * PAGE, 1), [2]);
        assert_eq!(peek(&memory, BASE + PAGE - 1, 2), [0]);
    });
}

#[test]
fn protect_stops_at_a_hole_and_at_a_file_that_was_not_opened_to_write() {
    pretend::run(|| {
        let memory = empty_memory();
        let source = Source::SharedFile { file: file_of(b"x"), offset: 0, may_write: false };
        let mut space = memory.lock();
        space.map(zeros(0, 1, Rights::READ)).unwrap();
        space.map(Mapping { source, ..zeros(2, 3, Rights::READ) }).unwrap();
        assert_eq!(space.protect(BASE..BASE + 3 * PAGE, Rights::READ_WRITE), Err(ENOMEM));
        assert!(space.find(BASE).unwrap().rights.write);
        assert_eq!(
            space.protect(BASE + 2 * PAGE..BASE + 3 * PAGE, Rights::READ_WRITE),
            Err(EACCES)
        );
    });
}

/// The model is a table with a row for each page.
#[test]
fn random_changes_agree_with_a_simple_model() {
    pretend::run(|| {
        let memory = empty_memory();
        let (mut space, mut model) = (memory.lock(), BTreeMap::new());
        let whole = space.find_room(PAGE).unwrap() + PAGE - BASE;
        space.map(zeros(64, whole / PAGE, Rights::READ_EXECUTE)).unwrap();
        let mut seed: u64 = 1;
        let mut below = |limit: u64| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            (seed >> 33) % limit
        };
        for _ in 0..5000 {
            let (first, count) = (below(56), 1 + below(8));
            let mapping =
                zeros(first, first + count, [Rights::READ, Rights::READ_WRITE][below(2) as usize]);
            if below(2) == 0 {
                model.retain(|page, _| !(first..first + count).contains(page));
                space.unmap(mapping.range()).unwrap();
            } else {
                model.extend((first..first + count).map(|page| (page, mapping.rights)));
                space.map(mapping).unwrap();
            }
            for page in 0..64 {
                assert_eq!(
                    space.find(BASE + page * PAGE).map(|it| it.rights),
                    model.get(&page).copied()
                );
            }
            let is_free = |first: u64| {
                (first..first + count).all(|page| page < 64 && !model.contains_key(&page))
            };
            match space.find_room(count * PAGE) {
                Ok(start) => assert!(is_free((start - BASE) / PAGE)),
                Err(_) => assert!(!(0..64).any(is_free)),
            }
        }
    });
}

#[test]
fn a_page_is_supplied_when_it_is_touched_and_only_as_its_mapping_allows() {
    pretend::run(|| {
        let memory = empty_memory();
        memory.lock().map(zeros(0, 1, Rights::READ_WRITE)).unwrap();
        assert_eq!(resolve_fault(&memory, BASE, Access::Read), Ok(Resolution::SharedZeroPage));
        assert_eq!(resolve_fault(&memory, BASE, Access::Write), Ok(Resolution::Copied));
        assert_eq!(resolve_fault(&memory, BASE, Access::Execute), Err(Refusal::NoPermission));
        assert_eq!(resolve_fault(&memory, BASE + PAGE, Access::Read), Err(Refusal::NoMapping));
    });
}

#[test]
fn after_fork_a_write_is_copied_unless_nobody_else_has_the_page() {
    pretend::run(|| {
        let parent = empty_memory();
        let free = frames::free_pages();
        parent.lock().map(zeros(0, 1, Rights::READ_WRITE)).unwrap();
        assert_eq!(store(&parent, BASE, 1), Resolution::FreshPage);
        let child = parent.lock().fork().unwrap();
        assert_eq!(store(&child, BASE, 2), Resolution::Copied);
        assert_eq!(peek(&parent, BASE, 1), [1]);
        assert_eq!(store(&parent, BASE, 3), Resolution::MadeWritable);
        assert_eq!(peek(&child, BASE, 1), [2]);
        drop((parent, child));
        assert_eq!(frames::free_pages(), free);
    });
}

#[test]
fn only_a_shared_mapping_writes_to_its_file_and_none_reaches_past_its_end() {
    pretend::run(|| {
        let memory = empty_memory();
        let file = file_of(b"abc");
        let private = Source::File { file: file.clone(), offset: 0 };
        let shared = Source::SharedFile { file: file.clone(), offset: 0, may_write: true };
        memory.lock().map(Mapping { source: private, ..zeros(0, 1, Rights::READ_WRITE) }).unwrap();
        memory.lock().map(Mapping { source: shared, ..zeros(2, 4, Rights::READ_WRITE) }).unwrap();
        store(&memory, BASE, b'P');
        store(&memory, BASE + 2 * PAGE + 1, b'S');
        let mut bytes = [0; 3];
        file.pages.read_at(0, &mut bytes).unwrap();
        assert_eq!((&bytes, &peek(&memory, BASE, 3)[..]), (b"aSc", &b"Pbc"[..]));
        assert_eq!(touch(&memory, BASE + 3 * PAGE, Access::Read), Err(Refusal::NoSuchPage));
    });
}

#[test]
fn a_stack_grows_as_far_as_its_floor() {
    pretend::run(|| {
        let memory = empty_memory();
        let source = Source::Stack { floor: BASE + 2 * PAGE };
        memory.lock().map(Mapping { source, ..zeros(8, 9, Rights::READ_WRITE) }).unwrap();
        assert_eq!(store(&memory, BASE + 2 * PAGE, 1), Resolution::FreshPage);
        assert_eq!(touch(&memory, BASE + PAGE, Access::Write), Err(Refusal::NoMapping));
        assert_eq!(pages_of(&memory), [(2, 9)]);
    });
}

#[test]
fn a_file_that_shrinks_and_grows_again_has_zeros_there() {
    pretend::run(|| {
        let pages = file_of(&[7; 2 * PAGE as usize]).pages;
        pages.set_size(2);
        pages.set_size(2 * PAGE);
        let mut bytes = [9; 2 * PAGE as usize];
        assert_eq!(pages.read_at(0, &mut bytes), Ok(bytes.len()));
        assert!(bytes[..2] == [7, 7] && bytes[2..].iter().all(|byte| *byte == 0));
    });
}
