//! Paths, names and locks, on the pretend machine.

use abi::errno::*;
use alloc::{rc::Rc, string::String};
use arch::pretend;
use linux_raw_sys::general::{S_IFDIR, S_IFLNK, S_IFREG};

use super::locks::{FileLock, Locks, Owner};
use super::path::{self, Place};
use super::*;

const ANN: User = User { uid: 1000, gid: 1000 };

/// Each word is a `folder/`, a `link>target` or a file.
fn make_tree(tree: &str) {
    init(ramfs::directory());
    for word in tree.split_whitespace() {
        let (path, target) = word.split_once('>').unwrap_or((word, ""));
        let kind = match path.ends_with('/') {
            true => S_IFDIR,
            false if target.is_empty() => S_IFREG,
            false => S_IFLNK,
        };
        directory::create(User::ROOT, &place(path), kind | 0o755, target.as_bytes()).unwrap();
    }
}

fn place(path: &str) -> Place {
    path::resolve(User::ROOT, root(), path.as_bytes(), false).unwrap()
}

fn find(user: User, path: &str) -> Result<Rc<Name>, Errno> {
    path::resolve(user, root(), path.as_bytes(), true)?.existing()
}

fn path_of(name: &Name) -> String {
    String::from_utf8(name.full_path().unwrap()).unwrap()
}

fn rename(old: &str, new: &str) -> Result<(), Errno> {
    directory::rename(User::ROOT, &place(old), &place(new), true)
}

#[test]
fn a_path_leads_where_it_does_on_linux() {
    pretend::run(|| {
        make_tree("a/ a/b/ a/b/f down>a/b a/b/top>/ a/near>b/f loop>loop lost>nothing");
        let too_long = "x".repeat(256);
        for (path, answer) in [
            ("/", Ok("/")),
            ("/../..", Ok("/")),
            ("a//./b/", Ok("/a/b")),
            ("down/f", Ok("/a/b/f")),
            ("down/..", Ok("/a")),
            ("down/top/a/near", Ok("/a/b/f")),
            ("a/b/f/", Err(ENOTDIR)),
            ("a/b/f/..", Err(ENOTDIR)),
            ("a/none/..", Err(ENOENT)),
            ("lost", Err(ENOENT)),
            ("loop", Err(ELOOP)),
            (&too_long, Err(ENAMETOOLONG)),
        ] {
            let found = find(ANN, path).map(|name| path_of(&name));
            assert_eq!(found, answer.map(String::from), "{path}");
        }
    });
}

#[test]
fn each_folder_on_the_way_must_let_the_user_through() {
    pretend::run(|| {
        make_tree("a/ a/f");
        place("a").existing().unwrap().inode.mode.set(S_IFDIR | 0o744);
        assert_eq!(find(ANN, "a/f").err(), Some(EACCES));
        assert!(find(ANN, "a").is_ok() && find(User::ROOT, "a/f").is_ok());
    });
}

#[test]
fn a_name_that_is_held_follows_a_rename_and_outlives_its_removal() {
    pretend::run(|| {
        make_tree("a/ a/f b/");
        let held = find(ANN, "a/f").unwrap();
        rename("a", "b/c").unwrap();
        assert_eq!(path_of(&held), "/b/c/f");
        assert_eq!((root().inode.links.get(), find(ANN, "b").unwrap().inode.links.get()), (3, 3));
        directory::remove(User::ROOT, &place("b/c/f"), false).unwrap();
        assert_eq!((path_of(&held).as_str(), held.inode.links.get()), ("/b/c/f (deleted)", 0));
        assert_eq!(find(ANN, "b/c/f").err(), Some(ENOENT));
    });
}

#[test]
fn rename_refuses_what_linux_does() {
    pretend::run(|| {
        make_tree("a/ a/b/ full/ full/f empty/ f g");
        for (old, new, answer) in [
            ("a", "a/b/c", Err(EINVAL)),
            ("a", "full", Err(ENOTEMPTY)),
            ("a", "f", Err(ENOTDIR)),
            ("f", "empty", Err(EISDIR)),
            ("f", "new/", Err(ENOTDIR)),
            ("none", "f", Err(ENOENT)),
            ("f", "g", Ok(())),
            ("a", "empty", Ok(())),
        ] {
            assert_eq!(rename(old, new), answer, "{old} to {new}");
        }
        assert!(find(ANN, "empty/b").is_ok() && find(ANN, "f").is_err());
    });
}

#[test]
fn a_very_deep_tree_is_dropped_without_recursion() {
    pretend::run(|| {
        make_tree("");
        let mut name = Name::nowhere(root().inode.clone(), "");
        let bottom = Rc::downgrade(&name);
        for _ in 0..100_000 {
            name = name.add_child(b"x", name.inode.clone());
        }
        (0..300).for_each(|_| _ = root().add_child(b"y", root().inode.clone()));
        drop(name);
        assert!(bottom.upgrade().is_none());
    });
}

fn lock(pid: i32, start: u64, end: u64, exclusive: bool) -> FileLock {
    FileLock { owner: Owner::Process(pid), start, end, exclusive }
}

#[test]
fn locks_conflict_only_where_they_overlap_and_one_is_exclusive() {
    pretend::run(|| {
        let locks = Locks::default();
        locks.acquire(lock(1, 10, 20, false)).unwrap();
        assert_eq!(locks.acquire(lock(2, 15, 25, false)), Ok(()));
        assert_eq!(locks.acquire(lock(3, 0, 10, true)), Ok(()));
        assert_eq!(locks.acquire(lock(3, 24, 30, true)), Err(EAGAIN));
        assert_eq!(locks.conflict(lock(3, 0, 99, true)), Some(lock(1, 10, 20, false)));
        // flock's and fcntl's don't see each other.
        assert_eq!(
            locks.acquire(FileLock { owner: Owner::File(1), ..lock(0, 0, 99, true) }),
            Ok(())
        );
    });
}

#[test]
fn an_owner_can_change_or_release_the_middle_of_its_lock() {
    pretend::run(|| {
        let locks = Locks::default();
        locks.acquire(lock(1, 0, 40, true)).unwrap();
        locks.acquire(lock(1, 10, 20, false)).unwrap();
        locks.release(lock(1, 25, 30, false)).unwrap();
        let held_at =
            |at: u64| locks.conflict(lock(2, at, at + 1, true)).map(|held| held.exclusive);
        assert_eq!(
            [9, 10, 20, 25, 30].map(held_at),
            [Some(true), Some(false), Some(true), None, Some(true)]
        );
        locks.release_all(Owner::Process(1));
        assert_eq!(locks.conflict(lock(2, 0, 40, true)), None);
    });
}
