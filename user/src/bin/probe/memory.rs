//! Lazy pages, and copy-on-write.

use core::{hint::black_box, sync::atomic::Ordering::Relaxed};
use user::*;

use crate::{check, check_ending, fresh_pages, number, raw, shared_word, succeed, unknown};

pub fn run(which: &str) {
    let count = number(3);
    match which {
        "lazy" => {
            // 256 MiB, of which only a page here and there is touched.
            let area = fresh_pages(1 << 16);
            (0..count).for_each(|index| area[index * 500 * PAGE + index] = index as u8 + 1);
            (0..count).for_each(|index| {
                check(
                    "a byte that was stored",
                    black_box(&area)[index * 500 * PAGE + index] as isize,
                    index as isize + 1,
                )
            });
            check("memory in use, in whole MiB", getrusage().ru_maxrss as isize / 2048 * 2, 0);
        }
        "zeros" => {
            let used = fresh_pages(count);
            used.fill(0xa5);
            raw(__NR_munmap, &[black_box(used).as_ptr() as usize, count * PAGE]);
            let area = fresh_pages(count);
            (0..count).for_each(|page| area[page * PAGE] = 1);
            check(
                "bytes left over in fresh pages",
                black_box(area).iter().filter(|byte| **byte > 1).count() as isize,
                0,
            );
        }
        "read-first" => {
            let area = fresh_pages(2);
            check(
                "an untouched byte",
                black_box(&area)[count] as isize + black_box(&area)[PAGE + count] as isize,
                0,
            );
            area[count] = 7;
            check("the byte one page on from a store", black_box(area)[PAGE + count] as isize, 0);
        }
        "kernel" => {
            let [from, to] = pipe();
            let area = fresh_pages(1);
            write(to, &[count as u8]);
            check("a read into an untouched page", read(from, area), 1);
            check("the byte", area[0] as isize, count as isize);
        }
        "fork" => copy_on_write(count),
        "shared" => stay_shared(count),
        "file" => map_privately(count),
        _ => unknown(),
    }
    succeed()
}

/// Each side stores to a page of its own, and keeps the rest of that page.
fn copy_on_write(count: usize) {
    let (area, [from, to]) = (fresh_pages(2), pipe());
    area.fill(count as u8);
    let child = spawn(|| {
        read(from, &mut [0]);
        black_box(&mut *area)[0] = 0;
        check(
            "the child's byte beside its own store",
            black_box(&area)[1] as isize,
            count as isize,
        );
        check(
            "the child's byte, after its parent stored 0 there",
            area[PAGE] as isize,
            count as isize,
        );
    });
    black_box(&mut *area)[PAGE] = 0;
    write(to, &[0]);
    check_ending("the child", child, "exited");
    check(
        "the parent's byte beside its own store",
        black_box(&area)[PAGE + 1] as isize,
        count as isize,
    );
    check("the parent's byte, after its child stored 0 there", area[0] as isize, count as isize);
    // Nobody else has this page now.
    black_box(&mut *area)[0] = 0;
    check("the byte beside a later store", black_box(&area)[1] as isize, count as isize);
}

fn stay_shared(count: usize) {
    let word = shared_word();
    word.store(1, Relaxed);
    check_ending("the child", spawn(|| _ = word.fetch_add(count, Relaxed)), "exited");
    check("a shared word that the child added to", word.load(Relaxed) as isize, count as isize + 1);

    let (file, page) = map_file(MAP_SHARED, count);
    check("a byte of a shared file", black_box(&page)[0] as isize, count as isize);
    for protection in [PROT_READ, PROT_READ | PROT_WRITE] {
        raw(__NR_mprotect, &[page.as_ptr() as usize, PAGE, protection as usize]);
    }
    black_box(page)[0] = 7;
    check("the file, after a store to a shared mapping of it", first_byte(file), 7);
}

fn map_privately(count: usize) {
    for is_read_first in [true, false] {
        let (file, page) = map_file(MAP_PRIVATE, count);
        if is_read_first {
            check("a byte of a mapped file", black_box(&page)[0] as isize, count as isize);
        }
        black_box(&mut *page)[0] = 7;
        check("the byte beside a store", black_box(page)[1] as isize, count as isize);
        check(
            "the file, after a store to a private mapping of it",
            first_byte(file),
            count as isize,
        );
    }
}

fn map_file(sharing: u32, filling: usize) -> (i32, &'static mut [u8]) {
    let (file, protection) = (open(c"file", O_RDWR | O_CREAT, 0o600), PROT_READ | PROT_WRITE);
    write(file, &[filling as u8; 8]);
    let page = raw(__NR_mmap, &[0, PAGE, protection as usize, sharing as usize, file as usize]);
    // SAFETY: the mapping is new.
    (file, unsafe { core::slice::from_raw_parts_mut(page as *mut u8, PAGE) })
}

fn first_byte(file: i32) -> isize {
    let mut byte = [0];
    pread(file, &mut byte, 0);
    byte[0] as isize
}
