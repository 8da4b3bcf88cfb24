//! The installation that a program belongs to, such as a pyenv, a conda prefix or a .NET folder.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Root, Rule, follow, private_folders};

/// What marks a folder as one, and the parts of it that are software. The rest may be someone's settings.
const KINDS: [(&str, &str); 4] = [
    (
        "conda-meta",
        "bin sbin lib lib64 libexec include share ssl go conda-meta x86_64-conda-linux-gnu",
    ),
    ("pyvenv.cfg", "bin lib lib64 include share pyvenv.cfg"),
    ("host/fxr", "dotnet host shared sdk sdk-manifests packs"),
    ("pkg/tool", "bin pkg src lib VERSION go.env"),
];
/// Any other is a folder that has `lib` beside the program's `bin`.
const PLAIN: &str = "bin lib lib64 libexec include share conf release";

impl Root {
    /// `program` is absolute. Each name on the way to the real one may be in an installation of its own.
    pub fn show_installation_of(&mut self, program: &Path) {
        let mut names = Vec::new();
        let real = follow(program, true, |step| {
            fs::read_link(step).ok().inspect(|_| names.push(step.to_owned()))
        });
        for name in names.into_iter().chain(real).filter(|name| name.is_file()) {
            for folder in name.ancestors().skip(1) {
                if self.is_host() && self.rule_for(folder) == Rule::Hidden {
                    self.show_parts(folder, &name);
                }
            }
        }
    }

    fn show_parts(&mut self, folder: &Path, program: &Path) {
        let is_private = private_folders().any(|private| private.starts_with(folder));
        let is_plain = program.parent() == Some(&folder.join("bin"))
            && folder.join("lib").is_dir()
            && !is_private;
        let marked =
            KINDS.iter().find(|(mark, _)| folder.join(mark).exists()).map(|(_, parts)| *parts);
        let Some(parts) = marked.or(is_plain.then_some(PLAIN)) else { return };
        // ~/.local/share is where a desktop keeps its user's data.
        let parts: Vec<PathBuf> = parts
            .split(' ')
            .map(|part| folder.join(part))
            .filter(|part| !part.ends_with(".local/share"))
            .collect();
        if !parts.iter().any(|part| program.starts_with(part))
            || self.programs.contains(&folder.join("bin"))
        {
            return;
        }
        // A folder with no mark may be anyone's project, so what is private in it stays so.
        let is_public = fs::metadata(program).is_ok_and(|file| file.mode() & 0o004 != 0);
        let rule = if marked.is_none() && is_public { Rule::Public } else { Rule::Shown };
        for part in parts {
            // Not `show`: a part that is a symlink must not bring in what it leads to.
            if part.exists() {
                self.rules.insert(part, rule);
            }
        }
        self.programs.push(folder.join("bin"));

        // A virtual environment borrows the library of the Python that made it.
        let settings = fs::read_to_string(folder.join("pyvenv.cfg")).unwrap_or_default();
        if let Some(home) = settings.lines().find_map(|line| line.strip_prefix("home = ")) {
            self.show_installation_of(&Path::new(home).join("python3"));
        }
    }
}
