//! The installation that a program belongs to, such as a pyenv, a conda prefix or a .NET folder.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Readers, Root, Rule, follow, matching, private_folders};

/// The files that together mark a folder as one kind, and the parts of it that are software. The rest may be
/// someone's work or settings: a project is often its own virtual environment.
const KINDS: [(&str, &str); 11] = [
    (
        "conda-meta",
        "bin sbin lib lib64 libexec include share ssl go conda-meta x86_64-conda-linux-gnu",
    ),
    ("pyvenv.cfg", "bin lib/python* lib/pypy* lib/*.so* lib64 include share pyvenv.cfg"),
    ("host/fxr", "dotnet host shared sdk sdk-manifests packs"),
    ("pkg/tool src/runtime", "bin pkg src lib VERSION go.env"),
    ("bin/python* lib/python[23].*", USUAL_PARTS),
    ("bin/pypy* lib/pypy*", USUAL_PARTS),
    ("bin/node include/node", USUAL_PARTS),
    ("bin/java lib/modules", USUAL_PARTS),
    ("bin/perl lib/*5*", USUAL_PARTS),
    ("bin/ruby lib/ruby", USUAL_PARTS),
    ("bin/rustc lib/rustlib", USUAL_PARTS),
];
const USUAL_PARTS: &str = "bin lib lib64 libexec include share conf release";

impl Root {
    /// `program` is absolute. Each name on the way to the real one may be in an installation of its own.
    pub fn show_installation_of(&mut self, program: &Path) {
        let mut names = Vec::new();
        let real = follow(program, true, |step| {
            fs::read_link(step).ok().inspect(|_| names.push(step.to_owned()))
        });
        for name in names.into_iter().chain(real).filter(|name| name.is_file()) {
            for folder in name.ancestors().skip(1) {
                let is_new =
                    self.rule_for(folder) == Rule::Hidden && !self.installations.contains(folder);
                if self.is_host() && is_new {
                    self.show_parts(folder, &name);
                }
            }
        }
    }

    fn show_parts(&mut self, folder: &Path, program: &Path) {
        let is_there = |pattern: &str| !matching(folder, pattern).is_empty();
        let kind = KINDS.iter().find(|(marks, _)| marks.split(' ').all(is_there));
        let looks_like_one =
            program.parent() == Some(&folder.join("bin")) && folder.join("lib").is_dir();
        let Some(&(marks, parts)) = kind.or(looks_like_one.then_some(&("", USUAL_PARTS))) else {
            return;
        };
        // ~/.local/share is where a desktop keeps its user's data.
        let mut parts: Vec<PathBuf> =
            parts.split(' ').flat_map(|part| matching(folder, part)).collect();
        parts.retain(|part| !part.ends_with(".local/share"));
        if !parts.iter().any(|part| program.starts_with(part)) {
            return;
        }
        self.installations.insert(folder.into());

        let readers = if kind.is_some() {
            // One that was installed with a strict umask is private all through, and that hides nothing.
            let marks = marks.split(' ').flat_map(|mark| matching(folder, mark));
            let software = marks.chain(parts.clone()).chain([folder.to_owned()]);
            let metadata = software.filter_map(|path| fs::symlink_metadata(path).ok());
            metadata.filter(|it| !it.is_symlink()).map(|it| Readers::of(&it)).max()
        } else {
            is_open_to_everyone(folder).then_some(Readers::Everyone)
        };
        let Some(readers) = readers else { return };
        // Not `show_library`: a part that is a symlink must not bring in what it leads to.
        self.rules.extend(parts.into_iter().map(|part| (part, Rule::Software(readers))));
        self.programs.push(folder.join("bin"));

        // A virtual environment borrows the library of the Python that made it.
        let settings = fs::read_to_string(folder.join("pyvenv.cfg")).unwrap_or_default();
        if let Some(home) = settings.lines().find_map(|line| line.strip_prefix("home = ")) {
            self.show_installation_of(&Path::new(home).join("python3"));
        }
    }
}

/// A folder with no mark is only a guess, and may be anyone's project. So it shows nothing that every user of
/// the host could not read anyway, and never the home folder or the current one.
fn is_open_to_everyone(folder: &Path) -> bool {
    let is_open = |path: &Path| fs::metadata(path).is_ok_and(|it| Readers::Everyone.may_read(&it));
    folder.ancestors().all(is_open) && !private_folders().any(|private| private.starts_with(folder))
}
