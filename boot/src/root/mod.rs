//! The host's software, as the guest sees it. Every question of the guest's is judged here, since a
//! student's kernel may ask for anything.

mod installation;
mod readers;
mod server;

pub(crate) use server::{Refusals, serve};

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{env, io};

use readers::Readers;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32";
/// What installed software can't work without. Nothing here is about the machine or its users.
const FROM_ETC: &str = "alternatives ld.so.cache ld.so.conf ld.so.conf.d ld-musl-* os-release locale.alias \
    mime.types protocols services terminfo inputrc magic fonts perl python3* java* crypto-policies \
    ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates pki/ca-trust pki/tls/certs pki/tls/cert.pem";
/// Below /usr or /usr/local, these hold software, and not someone's work.
const SOFTWARE: [&str; 8] = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share"];
const MOST_LINKS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Hidden,
    /// Only what these may read.
    Software(Readers),
    /// The user has asked for it.
    Shown,
}

#[derive(Clone, Default)]
pub struct Root {
    /// What the guest's / is on the host.
    tree: PathBuf,
    /// By path in the guest. The longest that a path starts with decides.
    rules: BTreeMap<PathBuf, Rule>,
    /// The `bin` of each installation that has been shown.
    pub programs: Vec<PathBuf>,
    /// The top folder of each, and of each that looked like one and was not shown.
    installations: BTreeSet<PathBuf>,
    /// Every path that the guest has been told of.
    used: Arc<Mutex<BTreeSet<PathBuf>>>,
}

/// Something that the guest may see.
pub(crate) struct Sight {
    pub host: PathBuf,
    pub metadata: Metadata,
    /// If not, it has a name and no contents.
    pub is_readable: bool,
    /// For what is in it. A hidden folder may be readable, if it is on the way to something that is shown.
    rule: Rule,
}

impl Root {
    /// It shows nothing.
    pub fn none() -> Root {
        Root::default()
    }

    pub fn of_host() -> Root {
        let mut root = Root { tree: "/".into(), ..Root::none() };
        let in_etc = FROM_ETC.split(' ').flat_map(|name| matching(Path::new("/etc"), name));
        let paths = SYSTEM.split(' ').map(PathBuf::from).filter(|path| path.exists()).chain(in_etc);
        root.rules.extend(paths.map(|path| (path, Rule::Software(Readers::Everyone))));
        // Some systems keep these below /usr.
        for folder in private_folders() {
            let inside = folder.strip_prefix("/usr/local").or(folder.strip_prefix("/usr"));
            let top = inside.ok().and_then(|inside| inside.iter().next());
            if top.is_some_and(|top| !SOFTWARE.iter().any(|name| top == *name)) {
                root.rules.insert(folder, Rule::Hidden);
            }
        }
        root
    }

    /// All of another tree, but for what each machine has for itself.
    pub fn of_folder(folder: &Path) -> io::Result<Root> {
        let tree = fs::canonicalize(folder)?;
        fs::read_dir(&tree)?;
        if tree == Path::new("/") {
            return Ok(Root::of_host());
        }
        let own = ["/dev", "/proc", "/sys", "/tmp"].map(|path| (path.into(), Rule::Hidden));
        Ok(Root {
            tree,
            rules: own.into_iter().chain([("/".into(), Rule::Shown)]).collect(),
            ..Root::none()
        })
    }

    pub fn is_none(&self) -> bool {
        self.rules.is_empty()
    }

    pub fn is_host(&self) -> bool {
        self.tree == Path::new("/")
    }

    pub fn used(&self) -> BTreeSet<PathBuf> {
        self.used.lock().expect("nothing panics with it").clone()
    }

    /// Shows one file that a program is linked to, and the symlinks on the way to it. The program chooses the
    /// path, so anything but an ELF file is passed over.
    pub fn show_library(&mut self, path: &Path) {
        let mut links = Vec::new();
        let real = follow(path, true, |step| {
            fs::read_link(step).ok().inspect(|_| links.push(step.to_owned()))
        });
        let Some(real) = real.filter(|real| self.is_host() && is_elf(real)) else { return };
        for path in links.into_iter().chain([real]) {
            if !self.look(&path).is_some_and(|sight| sight.is_readable) {
                self.rules.insert(path, Rule::Shown);
            }
        }
    }

    fn rule_for(&self, guest: &Path) -> Rule {
        *guest.ancestors().find_map(|path| self.rules.get(path)).unwrap_or(&Rule::Hidden)
    }

    /// A hidden folder is still there, if it is on the way to something that is shown. So is an installation that
    /// is not shown, though it is empty: then the guest asks for its parts, and the user can be told of them.
    fn ways_through(&self, folder: &Path) -> impl Iterator<Item = OsString> {
        let is_inside = move |path: &&PathBuf| path.starts_with(folder);
        let rules =
            self.rules.range(folder.to_owned()..).take_while(move |(path, _)| is_inside(path));
        let shown = rules.filter(|(_, rule)| **rule != Rule::Hidden).map(|(path, _)| path);
        let tops = self.installations.range(folder.to_owned()..).take_while(is_inside);
        shown
            .chain(tops)
            .filter_map(move |path| Some(path.strip_prefix(folder).ok()?.iter().next()?.to_owned()))
    }

    /// The guest follows symlinks for itself, and asks again. So a path with one on the way is refused.
    pub(crate) fn look(&self, guest: &Path) -> Option<Sight> {
        let mut so_far = PathBuf::from("/");
        let mut sight = Sight {
            host: self.tree.clone(),
            metadata: fs::metadata(&self.tree).ok()?,
            is_readable: true,
            rule: self.rule_for(&so_far),
        };
        for part in guest.strip_prefix("/").ok()?.components() {
            let (Component::Normal(name), true) = (part, sight.metadata.is_dir()) else {
                return None;
            };
            so_far.push(name);
            let rule = *self.rules.get(&so_far).unwrap_or(&sight.rule);
            let is_way =
                self.ways_through(&so_far).next().is_some() || self.installations.contains(&so_far);
            if rule == Rule::Hidden && !is_way {
                return None;
            }
            let host = sight.host.join(name);
            let metadata = fs::symlink_metadata(&host).ok()?;
            let is_private =
                matches!(rule, Rule::Software(readers) if !readers.may_read(&metadata));
            let rule = if is_private { Rule::Hidden } else { rule };
            sight = Sight { host, metadata, is_readable: is_way || !is_private, rule };
        }
        let kind = sight.metadata.file_type();
        (kind.is_dir() || kind.is_file() || kind.is_symlink()).then_some(sight)
    }

    /// Is it software that the guest sees, and not only a folder on the way to some?
    pub(crate) fn is_shown(&self, guest: &Path) -> bool {
        self.look(guest).is_some_and(|sight| sight.rule != Rule::Hidden)
    }

    /// Does the host have this in an installation, where a program may well count on finding it?
    fn is_in_an_installation(&self, guest: &Path) -> bool {
        guest.ancestors().any(|folder| self.installations.contains(folder)) && guest.exists()
    }

    /// In order. Some may be of things that `look` refuses.
    fn names(&self, folder: &Path, sight: &Sight) -> Vec<OsString> {
        let names: BTreeSet<OsString> = match sight.rule {
            Rule::Hidden => self.ways_through(folder).collect(),
            _ => names_in(&sight.host).collect(),
        };
        names.into_iter().collect()
    }

    /// Where the guest would end up, by the links that it can see.
    pub fn resolve(&self, guest: &Path, follows_last: bool) -> Option<PathBuf> {
        follow(guest, follows_last, |step| fs::read_link(self.look(step)?.host).ok())
    }

    /// The host's file that the guest would find at this path.
    pub fn find(&self, guest: &Path) -> Option<PathBuf> {
        Some(self.look(&self.resolve(guest, true)?).filter(|sight| sight.is_readable)?.host)
    }
}

fn names_in(folder: &Path) -> impl Iterator<Item = OsString> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name())
}

/// What is at `pattern` in `folder`. Its last name may have `*` and `[]`, as for a shell.
fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let path = folder.join(pattern);
    let (Some(parent), Some(wanted), true) =
        (path.parent(), pattern.rsplit('/').next(), pattern.contains('*'))
    else {
        return Vec::from_iter(path.exists().then_some(path));
    };
    let wanted = glob::Pattern::new(wanted).expect("the patterns are our own");
    names_in(parent)
        .filter(|name| wanted.matches_path(name.as_ref()))
        .map(|name| parent.join(name))
        .collect()
}

pub fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    path.is_file()
        && fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF"
}

/// The home folder and the current one.
fn private_folders() -> impl Iterator<Item = PathBuf> {
    [env::home_dir(), env::current_dir().ok()]
        .into_iter()
        .flatten()
        .filter_map(|folder| fs::canonicalize(folder).ok())
}

/// Walks an absolute path as a kernel would. None if it has too many links.
fn follow(
    path: &Path,
    follows_last: bool,
    mut read_link: impl FnMut(&Path) -> Option<PathBuf>,
) -> Option<PathBuf> {
    let (mut done, mut rest, mut links) = (PathBuf::from("/"), path.to_owned(), 0);
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { return Some(done) };
        let mut after = parts.as_path().to_owned();
        match part {
            Component::Normal(name) => {
                done.push(name);
                if (follows_last || !after.as_os_str().is_empty())
                    && let Some(target) = read_link(&done)
                {
                    done.pop();
                    (after, links) = (target.join(after), links + 1);
                }
            }
            Component::ParentDir => _ = done.pop(),
            Component::RootDir => done = "/".into(),
            _ => {}
        }
        if links > MOST_LINKS {
            return None;
        }
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, sample::select};
    use std::os::unix::fs::symlink;

    proptest! {
        /// As a kernel that follows no rule might ask.
        #[test]
        fn no_path_reaches_what_is_hidden(paths in vec(vec(select(vec!["open", "secret", "key", "up", "there", "inner", "..", ".", ""]), 0..6), 200)) {
            let folder = tempfile::tempdir().unwrap();
            let top = fs::canonicalize(folder.path()).unwrap();
            for place in ["secret", "open/inner"] {
                fs::create_dir_all(top.join(place)).unwrap();
                fs::write(top.join(place).join("key"), "hidden").unwrap();
            }
            fs::write(top.join("open/key"), "shown").unwrap();
            symlink("..", top.join("open/up")).unwrap();
            symlink(top.join("secret"), top.join("open/there")).unwrap();
            let mut root = Root::of_host();
            root.rules.insert(top.join("open"), Rule::Shown);
            root.rules.insert(top.join("open/inner"), Rule::Hidden);

            prop_assert!(root.find(&top.join("open/up/open/key")).is_some());
            for names in paths {
                let path = PathBuf::from(format!("{}/{}", top.display(), names.join("/")));
                for host in root.look(&path).map(|sight| sight.host).into_iter().chain(root.find(&path)) {
                    prop_assert_ne!(fs::read_to_string(&host).unwrap_or_default(), "hidden");
                    prop_assert!(!host.ends_with("secret") && !host.ends_with("inner"));
                }
            }
        }
    }
}
