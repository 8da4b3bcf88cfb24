//! What moved or was renamed between the first release and the second. Neither changes any more.

use serde::Deserialize;
use std::sync::LazyLock;

use super::definition::{Definition, Gap};
use super::edit::Edit;
use super::release;
use running::data_file::Tree;
use showing::source;

#[derive(Deserialize)]
pub struct Migration {
    moved: Vec<(String, String)>,
    renamed: Vec<(String, String, String)>,
}

pub static FIRST_TO_SECOND: LazyLock<Migration> = LazyLock::new(|| {
    toml::from_str(include_str!("../../releases/0.1.0.toml")).expect("it is built in")
});

impl Migration {
    pub const NONE: Migration = Migration { moved: Vec::new(), renamed: Vec::new() };

    /// Where a file has gone, if it has moved.
    pub fn path(&self, old: &str) -> Option<String> {
        self.moved.iter().find_map(|(from, to)| Some(format!("{to}{}", old.strip_prefix(from)?)))
    }

    /// `path` is the old one, of the file that the text is from.
    pub fn text(&self, path: &str, text: &str) -> String {
        let renames = self.renamed.iter().filter(|(start, ..)| path.starts_with(start));
        renames.fold(text.into(), |text, (_, old, new)| text.replace(old, new))
    }
}

/// Makes a lab that was written for the first release fit `project`, which is the second's. What fits already is left alone.
pub fn update(lab: &mut Definition, project: &Tree) {
    let mut followed: Vec<(String, String)> = Vec::new();
    for Gap { file, item, body } in &mut lab.gap {
        let has_it = |path: &str, text: &str| source::lines_of(path, text, item).is_some();
        let home = follow(file, project, has_it, has_it);
        *body = FIRST_TO_SECOND.text(file, body);
        followed.extend(home.map(|home| (std::mem::replace(file, home.clone()), home)));
    }
    let wrong = lab.wrong.iter_mut().flat_map(|wrong| &mut wrong.edit);
    for Edit { file, find, replace, .. } in
        lab.starter.iter_mut().chain(&mut lab.solution).chain(wrong)
    {
        let old = std::mem::replace(find, FIRST_TO_SECOND.text(file, find));
        *replace = replace.as_ref().map(|text| FIRST_TO_SECOND.text(file, text));
        let home =
            follow(file, project, |_, text| text.contains(&old), |_, text| text.contains(&*find));
        followed.extend(home.map(|home| (std::mem::replace(file, home.clone()), home)));
    }

    followed.retain(|(old, _)| lab.editable.contains(old));
    for path in &mut lab.editable {
        *path = moved(path, project).unwrap_or(path.clone());
    }
    for (_, home) in followed {
        if !lab.editable.contains(&home) {
            lab.editable.push(home);
        }
    }
}

fn moved(path: &str, project: &Tree) -> Option<String> {
    FIRST_TO_SECOND.path(path).filter(|new| project.contains_key(new))
}

/// The file that now has what was in `file`, if that is another.
fn follow(
    file: &str,
    project: &Tree,
    had_it: impl Fn(&str, &str) -> bool,
    has_it: impl Fn(&str, &str) -> bool,
) -> Option<String> {
    let home = moved(file, project);
    let path = home.as_deref().unwrap_or(file);
    let was_there =
        || release::project(release::FIRST)?.get(file).filter(|text| had_it(file, text)).map(drop);
    if project.get(path).is_some_and(|text| has_it(path, text)) || was_there().is_none() {
        return home;
    }
    let is_code = |path: &str| path.starts_with("kernel/") || path.starts_with("arch/");
    let mut others = project.iter().filter(|(path, text)| is_code(path) && has_it(path, text));
    others.next().filter(|_| others.next().is_none()).map(|(path, _)| path.clone()).or(home)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_move_leads_somewhere_and_no_rename_touches_the_second_release() {
        let second = release::project(release::SECOND).unwrap();
        for (_, to) in &FIRST_TO_SECOND.moved {
            assert!(second.keys().any(|path| path.starts_with(to)), "{to}");
        }
        for (path, text) in second.iter() {
            assert_eq!(FIRST_TO_SECOND.text(path, text), *text, "{path}");
        }
    }
}
