//! Lazy pages, and copy-on-write.

use core::hint::black_box;
use user::*;

use crate::{check, fresh_pages, number, raw, unknown};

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
        "fork" => {
            let area = fresh_pages(1);
            area[0] = count as u8;
            let ending = wait(spawn(|| black_box(&mut *area)[0] = 0));
            check("children that did not simply exit", (ending != "exited") as isize, 0);
            check(
                "the parent's byte, after its child stored 0 there",
                black_box(area)[0] as isize,
                count as isize,
            );
        }
        _ => unknown(),
    }
    println!("ok");
}
