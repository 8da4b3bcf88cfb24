//! The checks of the project `journal`. They work on the disk at /mnt. usage: journal-check NAME
//!
//! A judge runs on each state that a power cut could leave, once your code has recovered it. Its stdin is
//! what had been printed by the time of the cut, and it passes by exiting with 0.

#![no_std]
#![no_main]

use core::ffi::CStr;
use user::{checking::*, *};

const FOLDERS: usize = 70;

#[unsafe(no_mangle)]
fn main() {
    assert!(has_a_disk() && chdir(c"/mnt") == 0, "this needs a disk: --mount FILE");
    run_one_of(&[
        ("names", names),
        ("old", old),
        ("replace", replace),
        ("judge-replace", judge_replace),
        ("promise", promise),
        ("judge-promise", judge_promise),
        ("nothing", || {}),
        ("reuse", || reuse(true)),
        ("straight-on", || reuse(false)),
        ("odd-link", odd_link),
        ("after-odd-link", after_odd_link),
        ("judge-reuse", judge_reuse),
        ("appends", appends),
        ("judge-appends", judge_appends),
        ("large", || large(1)),
        ("many-large", || large(25)),
        ("fill", fill),
        ("after-large", after_large),
    ]);
}

fn sync() {
    let top = open(c".", O_RDONLY, 0);
    check("fsync", fsync(top), 0);
    close(top);
}

fn contents(path: &CStr) -> Option<&'static [u8]> {
    let (fd, bytes) = (open(path, O_RDONLY, 0), fresh_pages(2));
    let count = usize::try_from(read(fd, bytes)).ok()?;
    Some(&bytes[..count])
}

fn lines_printed() -> usize {
    let mut bytes = [0; 256];
    read(0, &mut bytes);
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

/// The grader cuts the power at this line. By hand, use `kill -9` on ringside.
fn stop_here() {
    witness::finished();
    println!("synced");
    raw(__NR_pause, &[]);
}

fn names() {
    mkdir(c"folder");
    write_file(c"folder/file", b"");
    rename(c"folder/file", c"file");
}

/// It leaves a log that is longer than `replace` will write.
fn old() {
    for text in [b"1", b"2", b"3", b"4", b"5", b"6", b"7", b"8"] {
        write_file(c"draft", text);
        sync();
    }
    unlink(c"draft");
    write_file(c"notes", b"old");
}

fn replace() {
    write_file(c"notes.new", b"new");
    sync();
    rename(c"notes.new", c"notes");
    sync();
}

fn judge_replace() {
    let notes = contents(c"notes");
    insist(matches!(notes, Some(b"old" | b"new")), format_args!("notes is neither the old nor the new"));
    insist(notes == Some(b"new") || lines_printed() == 0, format_args!("notes is the old, after fsync"));
    insist(contents(c"draft").is_none(), format_args!("a file that was deleted long ago is back"));
}

fn promise() {
    mkdir(c"folder");
    sync();
    write_file(c"folder/file", b"kept");
    sync();
    write_file(c"other", b"kept too");
    sync();
    stop_here();
}

fn judge_promise() {
    let both = [c"folder/file", c"other"].map(contents);
    insist(both == [Some(&b"kept"[..]), Some(b"kept too")], format_args!("what fsync had promised is gone"));
}

/// A folder's block goes through the log. Then it is freed, and a file's own bytes go there.
fn reuse(syncs_between: bool) {
    mkdir(c"folder");
    sync();
    raw(__NR_rmdir, &[address(c"folder")]);
    if syncs_between {
        sync();
    }
    write_file(c"file", &[b'x'; 2000]);
    sync();
}

fn judge_reuse() {
    let bytes = contents(c"file").unwrap_or_default();
    insist(bytes.iter().all(|byte| *byte == b'x'), format_args!("the file has bytes that it was never given"));
    insist(bytes.len() == 2000 || lines_printed() == 0, format_args!("the file is short, after fsync"));
}

/// Its block starts as the blocks of ext3's own log do.
const ODD_LINK: &CStr =
    c"\xc0\x3b\x39\x98 and then so much more that it does not fit into the inode itself";

fn odd_link() {
    raw(__NR_symlink, &[address(ODD_LINK), address(c"link")]);
    sync();
    // The grader erases this transaction's commit block.
    mkdir(c"lost");
    sync();
    stop_here();
}

fn after_odd_link() {
    let mut text = [0; 100];
    let length = raw(__NR_readlink, &[address(c"link"), out(&mut text), text.len()]);
    check("the link's text", text.get(..length as usize), Some(ODD_LINK.to_bytes()));
}

fn appends() {
    let fd = open(c"file", O_WRONLY | O_CREAT, 0o644);
    for _ in 0..3 {
        write(fd, &[b'x'; 1024]);
        fsync(fd);
        println!("appended");
    }
}

fn judge_appends() {
    let bytes = contents(c"file").unwrap_or_default();
    insist(bytes.iter().all(|byte| *byte == b'x'), format_args!("the file has bytes that it was never given"));
    insist(bytes.len() >= 1024 * lines_printed().min(3), format_args!("the file is short, after fsync"));
}

/// Each round changes a block in every folder, in one transaction.
fn large(rounds: usize) {
    let (mut old, mut new) = ([0; 32], [0; 32]);
    for folder in 0..FOLDERS {
        mkdir(c_string(&mut new, format_args!("{folder}")));
        write_file(c_string(&mut new, format_args!("{folder}/0")), b"");
    }
    for round in 1..=rounds {
        sync();
        // Of many sizes, so that one is sure to start near the end of the log.
        for folder in (0..FOLDERS).filter(|folder| round == rounds || folder % 23 >= round % 4) {
            let gone = c_string(&mut old, format_args!("{folder}/0"));
            let name = if round == rounds { 1 } else { 2 };
            rename(gone, c_string(&mut new, format_args!("{folder}/{name}")));
            rename(c_string(&mut new, format_args!("{folder}/2")), gone);
        }
    }
    sync();
    stop_here();
}

/// No sequence of calls makes a transaction of MOST_BLOCKS, so this project has a call that does. It is in
/// kernel/src/fs/ext3/fill_log.rs, which a folder from 0.2.0 lacks.
fn fill() {
    const FILL_LOG: u32 = 500;
    for first_blocks in 1..=4 {
        let lost = raw(FILL_LOG, &[first_blocks]);
        if lost != -(ENOSYS as isize) {
            check("blocks lost, after the largest transaction that has_room allowed", Answer(lost), Answer(0));
        }
    }
    large(25);
}

fn after_large() {
    for folder in 0..FOLDERS {
        let [is_old, is_new] = [0, 1].map(|name| {
            contents(c_string(&mut [0; 32], format_args!("{folder}/{name}"))).is_some()
        });
        check("a folder has the old name, and the new", [is_old, is_new], [false, true]);
    }
}
