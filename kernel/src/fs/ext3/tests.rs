//! Random work on the pretend disk, cut short everywhere, with e2fsck as the judge.

use abi::disk::Mount;
use abi::errno::{ENOSPC, Errno};
use abi::ext3::journal;
use arch::pretend::{self, Disk, Written};
use linux_raw_sys::general::{S_IFDIR, S_IFLNK, S_IFREG};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::process::Command;
use std::rc::Rc;
use std::{env, fs};
use zerocopy::IntoBytes;

use super::{attach, file, mount, sync, unmount};
use crate::fs::path::{self, Place};
use crate::fs::{Inode, Link, Name, User, directory};

/// What the disk held before it was formatted. No file is ever given this byte.
const STALE: u8 = 0xee;

thread_local! {
    /// The test has damaged the disk, so its files may hold anything.
    static IS_SPOILED: Cell<bool> = const { Cell::new(false) };
}

/// By path: a file's bytes, a symlink's text, or None for a folder.
type Files = BTreeMap<String, Option<Rc<Vec<u8>>>>;

struct Dice(ChaCha8Rng);

impl Dice {
    fn new(seed: u64) -> Dice {
        Dice(ChaCha8Rng::seed_from_u64(seed))
    }

    fn below(&mut self, end: usize) -> usize {
        self.0.next_u32() as usize % end
    }

    fn path(&mut self) -> String {
        let folder = ["", "", "a/", "a/b/", "b/"][self.below(5)];
        format!("{folder}{}", ["a", "b", "c", "d", &"long".repeat(60)][self.below(5)])
    }
}

/// Runs one of e2fsprogs on these bytes. Returns its status and its words.
fn tool(words: &str, bytes: &mut Vec<u8>) -> (i32, String) {
    let path = env::temp_dir().join(format!("ringside-ext3-{}", std::process::id()));
    fs::write(&path, &bytes).unwrap();
    let words: Vec<&str> = words.split(' ').collect();
    // e2fsck can loop on a disk that is broken enough.
    let output = Command::new("sh")
        .args(["-c", "ulimit -t 20; exec \"$@\"", "sh"])
        .args(words)
        .arg(&path)
        .env("PATH", env::var("PATH").unwrap() + ":/sbin")
        .output()
        .unwrap();
    *bytes = fs::read(&path).unwrap();
    fs::remove_file(path).unwrap();
    (
        output.status.code().unwrap_or(-1),
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
    )
}

fn blank(seed: u64) -> Vec<u8> {
    let (options, mib) =
        [("-b 1024 -g 512", 2), ("-b 1024 -I 128", 3), ("-b 2048", 5), ("-b 4096", 9)]
            [seed as usize % 4];
    let mut bytes = vec![STALE; mib << 20];
    assert_eq!(tool(&format!("mke2fs -qF -t ext3 -N 128 -E nodiscard {options}"), &mut bytes).0, 0);
    bytes
}

fn start(bytes: Vec<u8>, early_commits: u32) -> (Disk, Result<Rc<Name>, &'static str>) {
    let disk = Disk::default();
    disk.bytes.replace(bytes);
    attach(Some(disk.clone()));
    let top = mount(&Mount { early_commits, ..Mount::default() }, User::ROOT);
    (disk, top.map(|top| Name::nowhere(top, "/")))
}

fn place(top: &Rc<Name>, path: &str) -> Result<Place, Errno> {
    path::resolve(User::ROOT, top.clone(), path.as_bytes(), false)
}

fn read_all(folder: &Inode, prefix: &str, files: &mut Files) -> Result<(), Errno> {
    let mut position = 0;
    while let Some(entry) = folder.ops.next_entry(position)? {
        position = entry.position + 1;
        let path = format!("{prefix}{}", entry.name.escape_ascii());
        let Some(inode) = folder.ops.lookup(&entry.name)? else { continue };
        let mut bytes = vec![0; inode.size().min(1 << 20) as usize];
        if let Some(pages) = &inode.pages {
            pages.read_at(0, &mut bytes)?;
        } else if inode.is(S_IFDIR) {
            read_all(&inode, &format!("{path}/"), files)?;
        } else if let Link::Text(text) = inode.ops.read_link()? {
            bytes = text;
        }
        files.insert(path, (!inode.is(S_IFDIR)).then(|| Rc::new(bytes)));
    }
    Ok(())
}

fn files_of(top: &Name) -> Result<Files, Errno> {
    let mut files = Files::new();
    read_all(&top.inode, "", &mut files).map(|()| files)
}

/// One random call. `open` has the files that are held. Returns whether it was a sync.
fn step(top: &Rc<Name>, dice: &mut Dice, open: &mut Vec<Rc<Name>>) -> Result<bool, Errno> {
    let (one, other, user) = (place(top, &dice.path())?, dice.path(), User::ROOT);
    match dice.below(20) {
        0..=3 => open.push(directory::create(user, &one, S_IFREG | 0o644, b"")?),
        4 => _ = directory::create(user, &one, S_IFDIR | 0o755, b"")?,
        5 => _ = directory::create(user, &one, S_IFLNK | 0o777, &vec![b'x'; 1 + dice.below(200)])?,
        6 => directory::link(user, &*one.existing()?, &place(top, &other)?)?,
        7 | 8 => directory::remove(user, &one, one.existing()?.inode.is(S_IFDIR))?,
        9 => directory::rename(user, &one, &place(top, &other)?, true)?,
        10 => directory::exchange(user, &one, &place(top, &other)?)?,
        11 => return sync(dice.below(2) == 0).map(|()| true),
        _ if open.is_empty() => {}
        12 => _ = open.swap_remove(dice.below(open.len())),
        _ => change_bytes(&open[dice.below(open.len())].inode, dice)?,
    }
    Ok(false)
}

/// The same change is made to a copy in memory, and the two must agree.
fn change_bytes(inode: &Inode, dice: &mut Dice) -> Result<(), Errno> {
    let pages = inode.pages.as_ref().unwrap();
    let read = || {
        let mut bytes = vec![0; pages.size().min(1 << 20) as usize];
        pages.read_at(0, &mut bytes).map(|_| bytes)
    };
    let scale = [100, 5000, 40_000, 300_000][dice.below(4)];
    let (mut wanted, mut at, end) = (read()?, dice.below(scale), dice.below(scale));
    match dice.below(6) {
        0 => inode.ops.truncate(inode, at as u64).map(|()| wanted.resize(at, 0))?,
        1 => {
            pages.punch_hole(at as u64..end as u64)?;
            wanted.iter_mut().take(end).skip(at).for_each(|byte| *byte = 0);
        }
        _ => {
            let byte = 1 + dice.below(200) as u8;
            while at < end {
                let count = match file::write(
                    inode,
                    at as u64,
                    &vec![byte; (end - at).min(4096 - at % 4096)],
                ) {
                    Err(ENOSPC) => break,
                    count => count?,
                };
                wanted.resize(wanted.len().max(at + count), 0);
                wanted[at..at + count].fill(byte);
                at += count;
            }
        }
    }
    assert!(IS_SPOILED.get() || read()? == wanted);
    Ok(())
}

/// After each call: how long the disk's log was, whether it was a sync, and the files.
type History = Vec<(usize, bool, Files)>;

fn work(seed: u64, bytes: Vec<u8>) -> (Disk, History) {
    let ((disk, top), mut dice) = (start(bytes, [0, 0, 1000][seed as usize % 3]), Dice::new(seed));
    let (top, mut open) = (top.unwrap(), Vec::new());
    let files = files_of(&top).unwrap();
    let mut history = vec![(disk.log.borrow().len(), true, files)];
    for _ in 0..300 {
        let is_sync = step(&top, &mut dice, &mut open) == Ok(true);
        let files = files_of(&top).unwrap();
        history.push((disk.log.borrow().len(), is_sync, files));
    }
    unmount().unwrap();
    history.push((disk.log.borrow().len(), true, history.last().unwrap().2.clone()));
    (disk, history)
}

/// All before the last flush is there, and any of what came after it.
fn cut(mut bytes: Vec<u8>, log: &[Option<Written>], dice: &mut Dice) -> Vec<u8> {
    let flushed = log.iter().rposition(Option::is_none).unwrap_or(0);
    let (way, lost) = (dice.below(3), flushed + dice.below(log.len() - flushed));
    for (index, write) in log.iter().enumerate() {
        let is_there = index < flushed || [true, index != lost, dice.below(2) == 0][way];
        if let Some((offset, block)) = write.as_ref().filter(|_| is_there) {
            bytes[*offset..offset + block.len()].copy_from_slice(block);
        }
    }
    bytes
}

/// `since` is the history from the last sync that had returned, to the call that was cut.
fn check(
    mut bytes: Vec<u8>,
    since: &[(usize, bool, Files)],
    by_e2fsck: bool,
) -> Result<(), String> {
    if by_e2fsck && let (4.. | ..0, words) = tool("e2fsck -y -E journal_only", &mut bytes) {
        return Err(words);
    }
    let (disk, top) = start(bytes, 0);
    let files = files_of(&*top?).map_err(|errno| format!("{errno:?}"))?;
    unmount().map_err(|errno| format!("{errno:?}"))?;
    let (status, words) = tool("e2fsck -fn", &mut disk.bytes.borrow_mut());
    if status != 0 || words.contains("? no") {
        return Err(words);
    }
    if !since.iter().any(|(_, _, then)| then.keys().eq(files.keys())) {
        return Err(format!("there never were just these names: {:?}", files.keys()));
    }
    for (path, bytes) in &files {
        let is_untouched = since.iter().all(|(_, _, then)| then.get(path) == since[0].2.get(path));
        if (is_untouched && since[0].2[path] != *bytes)
            || bytes.iter().any(|bytes| bytes.contains(&STALE))
        {
            return Err(format!("{path} has the wrong bytes"));
        }
    }
    Ok(())
}

fn is_commit(write: &Option<Written>) -> bool {
    let start = journal::Header::new(journal::COMMIT, 0);
    write.as_ref().is_some_and(|(_, bytes)| bytes[..8] == start.as_bytes()[..8])
}

/// Half the cuts come just after a commit block, where most is at stake.
fn try_cuts(seed: u64, cuts: usize, drops_the_flush: bool) -> Result<(), String> {
    let (before, mut dice) = (blank(seed), Dice::new(!seed));
    let (disk, history) = work(seed, before.clone());
    let mut log = disk.log.take();
    check(disk.bytes.take(), &history[history.len() - 1..], false)?;
    let commits: Vec<usize> = (0..log.len()).filter(|index| is_commit(&log[*index])).collect();
    for commit in commits.iter().filter(|_| drops_the_flush) {
        assert!(log[commit - 1].replace((0, Vec::new())).is_none());
    }
    for index in 0..cuts {
        let end = 1 + if index % 2 == 0 {
            commits[dice.below(commits.len())]
        } else {
            dice.below(log.len())
        };
        let now = history.iter().position(|(length, ..)| *length >= end).unwrap();
        let synced = history[..now].iter().rposition(|(_, is_sync, _)| *is_sync).unwrap_or(0);
        check(cut(before.clone(), &log[..end], &mut dice), &history[synced..=now], index % 4 >= 2)
            .map_err(|words| format!("seed {seed}, cut {index}, after {end} requests: {words}"))?;
    }
    Ok(())
}

fn rounds(usual: u64) -> u64 {
    usual * env::var("RINGSIDE_EFFORT").map_or(1, |times| times.parse().unwrap())
}

#[test]
fn every_state_recovers_clean_with_all_that_was_synced() {
    pretend::run(|| {
        for seed in 0..rounds(12) {
            try_cuts(seed, 25, false).unwrap_or_else(|words| panic!("{words}"));
        }
    });
}

#[test]
fn without_the_flush_before_the_commit_block_some_state_does_not() {
    pretend::run(|| {
        for seed in 0..2 {
            assert!(try_cuts(seed, 50, true).is_err_and(|words| words.contains("requests")));
        }
    });
}

#[test]
fn a_commit_in_the_middle_of_punching_a_hole_shows_no_stale_block() {
    pretend::run(|| {
        let before = blank(0);
        let (disk, top) = start(before.clone(), 0);
        let name = directory::create(User::ROOT, &place(&top.unwrap(), "a").unwrap(), S_IFREG, b"")
            .unwrap();
        while file::write(&name.inode, name.inode.size(), &[1; 1024]).is_ok() {}
        name.inode.pages.as_ref().unwrap().punch_hole(0..1 << 30).unwrap();
        let log = disk.log.take();
        let (_, top) = start(
            cut(before, &log[..=log.iter().rposition(Option::is_none).unwrap()], &mut Dice::new(0)),
            0,
        );
        let bytes = files_of(&top.unwrap()).unwrap().remove("a").flatten().unwrap();
        assert!(bytes.contains(&1) && !bytes.contains(&STALE));
    });
}

#[test]
fn a_damaged_disk_is_refused_untouched_or_gives_errors() {
    pretend::run(|| {
        let (mut refusals, mut errors) = (0, 0);
        IS_SPOILED.set(true);
        for seed in 0..rounds(4) {
            let ((disk, _), mut dice) = (work(seed, blank(seed)), Dice::new(seed));
            let (whole, log) = (disk.bytes.take(), disk.log.take());
            let unfinished = cut(blank(seed), &log[..log.len() / 2], &mut dice);
            for round in 0..150 {
                let mut bytes = if round % 4 == 0 { unfinished.clone() } else { whole.clone() };
                // Metadata is what is neither all zeros nor a file's long runs of one byte.
                let spots: Vec<usize> = (1024..bytes.len())
                    .step_by(256)
                    .filter(|at| bytes[*at..at + 16].chunk_by(u8::eq).count() > 3)
                    .collect();
                for _ in 0..1 + dice.below(12) {
                    let at = spots[dice.below(spots.len()) >> dice.below(6)] + dice.below(128);
                    bytes[at] = [0, 0xff, bytes[at] ^ (1 << dice.below(8)), dice.below(256) as u8]
                        [dice.below(4)];
                }
                let (disk, top) = start(bytes.clone(), 0);
                let Ok(top) = top else {
                    assert!(
                        round % 4 == 0 || *disk.bytes.borrow() == bytes,
                        "seed {seed}, round {round}"
                    );
                    refusals += 1;
                    continue;
                };
                let mut open: Vec<Rc<Name>> =
                    (0..20).filter_map(|_| place(&top, &dice.path()).ok()?.found).collect();
                open.retain(|name| name.inode.pages.is_some());
                _ = files_of(&top);
                (0..100).for_each(|_| _ = step(&top, &mut dice, &mut open));
                errors += unmount().is_err() as u32;
            }
        }
        assert!(refusals > 20 && errors > 20, "{refusals} refusals and {errors} errors");
    });
}
