//! The table, and the pointers that calls are given.

use user::*;

use crate::{check, check_error, edge, fresh_pages, number, raw, succeed, unknown, word};

const USER_END: usize = machine::USER_END;
/// The kernel's direct map of an unimportant page: readable and writable, for ring 0.
const KERNEL_DATA: usize = 0xffff_8000_0000_8000;

pub fn pointer(which: &str) {
    let (count, file) = (number(3), open(c"file", O_RDWR | O_CREAT, 0o600) as usize);
    let zero = open(c"/dev/zero", O_RDONLY, 0) as usize;
    let read_into = |address: usize, count: usize| raw(__NR_pread64, &[file, address, count, 0]);
    let write_from = |address: usize, count: usize| raw(__NR_pwrite64, &[file, address, count, 0]);
    let pattern: [u8; 200] = core::array::from_fn(|index| (index * count) as u8 | 1);
    check(
        "writing good bytes",
        write_from(pattern.as_ptr() as usize, pattern.len()),
        pattern.len() as isize,
    );

    match which {
        "good" => {
            let lazy = &mut fresh_pages(2)[PAGE - 11..];
            check(
                "reading across two untouched pages",
                read_into(lazy.as_mut_ptr() as usize, count),
                count as isize,
            );
            check(
                "the bytes that differ",
                (0..count).filter(|at| lazy[*at] != pattern[*at]).count() as isize
                    + lazy[count] as isize,
                0,
            );
        }
        "kernel" => {
            check_error("writing out the kernel's code", write_from(KERNEL_ADDRESS, count), EFAULT);
            check_error("reading into the kernel's memory", read_into(KERNEL_DATA, count), EFAULT);
            check_error(
                "a range that ends past the lower half",
                raw(__NR_read, &[zero, USER_END - 8, count]),
                EFAULT,
            );
        }
        "edge" => {
            // /dev/null copies nothing, so only the range check has a say.
            let null = open(c"/dev/null", O_WRONLY, 0) as usize;
            let write_null =
                |address: usize, count: usize| raw(__NR_write, &[null, address, count]);
            check(
                "the last bytes below USER_END",
                write_null(USER_END - count, count),
                count as isize,
            );
            check("the very last byte", write_null(USER_END - 1, 1), 1);
            check("the first bytes of all", write_null(0, count), count as isize);
            check_error(
                "one byte more than there is",
                write_null(USER_END - count, count + 1),
                EFAULT,
            );
            check_error("the byte at USER_END", write_null(USER_END, 1), EFAULT);
        }
        "every-way" => {
            // Whole, cut short in a word and in a byte, and not at all.
            for (good, count) in [(count, count), (count, 200), (3, 5), (0, count)] {
                read_into(edge() - good, count);
            }
        }
        "wraps" => {
            let null = open(c"/dev/null", O_WRONLY, 0) as usize;
            check_error(
                "a range that wraps around past zero",
                raw(__NR_write, &[null, KERNEL_ADDRESS, KERNEL_ADDRESS.wrapping_neg() + count]),
                EFAULT,
            );
            check_error(
                "a length that wraps around past zero",
                raw(__NR_write, &[null, 1 << 20, count.wrapping_neg()]),
                EFAULT,
            );
        }
        "unmapped" => {
            check_error("reading into an unmapped page", read_into(count, count), EFAULT);
            check_error("writing from an unmapped page", write_from(edge(), 3), EFAULT);
            check_error("zeroing an unmapped page", raw(__NR_read, &[zero, count, count]), EFAULT);
            check_error(
                "reading into a read-only page",
                read_into(map_pages(1, PROT_READ, MAP_PRIVATE) as usize, count),
                EFAULT,
            );
        }
        "short" => {
            let good = count | 1;
            check("a read that runs off its page", read_into(edge() - good, 200), good as isize);
            check("a write that runs off its page", write_from(edge() - good, 200), good as isize);
            for length in [good + 1, good + 8, good + 15] {
                check(
                    "a read that is a little too long",
                    read_into(edge() - good, length),
                    good as isize,
                );
            }
        }
        _ => unknown(),
    }
    succeed()
}

/// usage: probe new-call WHICH SEED NUMBER OPERATION
pub fn new_call(which: &str) {
    let (seed, call, operation) = (number(3), number(4) as u32, word(5));
    let bytes = fresh_pages(80);
    for (index, byte) in bytes.iter_mut().enumerate() {
        *byte = ((index + seed).wrapping_mul(0x9e37_79b9) >> 13) as u8;
    }
    let mut answer = usize::MAX;
    let (start, answer_at) =
        (bytes.as_ptr() as usize + seed, (&raw mut answer).expose_provenance());
    let try_length = |length: usize| {
        let (answer, right) =
            (answer_at as *mut isize, compute(operation, &bytes[seed..][..length]));
        // SAFETY: it is the variable above, which only the kernel writes meanwhile.
        let got = unsafe {
            answer.write_volatile(-1);
            check("the call's result", raw(call, &[start, length, answer_at]), 0);
            answer.read_volatile()
        };
        let unwritten = got.to_le_bytes().iter().rev().take_while(|byte| **byte == 0xff).count();
        if got as u8 == right as u8 || unwritten == 8 {
            check("bytes of the answer that were never written", unwritten as isize, 0);
        }
        check("the answer", got, right);
    };

    match which {
        "small" => [seed, 1, 0].into_iter().for_each(try_length),
        "large" => [300_000 + seed, 4096, 4097].into_iter().for_each(try_length),
        "bad-buffer" => {
            for (address, length) in [
                (seed, 1),
                (KERNEL_ADDRESS, seed),
                (edge() - seed, seed + 1),
                (edge() - PAGE, PAGE + 1),
                (start, usize::MAX),
            ] {
                check_error("a bad buffer", raw(call, &[address, length, answer_at]), EFAULT);
            }
            // SAFETY: likewise.
            check(
                "the answer after a failure, which was -1",
                unsafe { (answer_at as *const isize).read_volatile() },
                -1,
            );
            check(
                "a buffer that ends with its page",
                raw(call, &[edge() - seed, seed, answer_at]),
                0,
            );
        }
        "bad-answer" => {
            for address in [0, KERNEL_DATA, edge() - 4] {
                check_error(
                    "a bad place for the answer",
                    raw(call, &[start, seed, address]),
                    EFAULT,
                );
            }
        }
        "neighbours" => {
            try_length(seed);
            [call - 1, call + 1]
                .into_iter()
                .for_each(|other| check_error("the slot beside it", raw(other, &[]), ENOSYS));
        }
        _ => unknown(),
    }
    succeed()
}

fn compute(operation: &str, bytes: &[u8]) -> isize {
    let value = |byte: &u8| match operation {
        "bytesum" => *byte as isize,
        "bitcount" => byte.count_ones() as isize,
        "digitcount" => byte.is_ascii_digit() as isize,
        _ => unknown(),
    };
    bytes.iter().map(value).sum()
}
