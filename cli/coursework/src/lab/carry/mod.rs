//! Carries a student's changes from the starter that they were made in to a later one.
//!
//! Rust is merged item by item, so that a function may have moved and an editor may have reformatted
//! the file. Within an item, and in any other file, it is line by line.

mod items;
mod lines;

use anyhow::{Context, Result, bail};
use std::{collections::BTreeMap, ops::Range};

use super::migration::Migration;
pub use items::words as tokens;
use items::{Item, Source};
pub use lines::{code_of, comment_mark, new_lines};
use running::data_file::Tree;

#[derive(Default)]
pub struct Carried {
    pub files: Tree,
    /// Items that both sides changed in the same place. The student's were taken whole.
    pub forced: Vec<String>,
}

/// `given` and `mine` are the student's files before and after. `today` has those that may change.
pub fn carry(given: &Tree, mine: &Tree, today: Tree, since: &Migration) -> Result<Carried> {
    let mut carried = Carried { files: today, forced: Vec::new() };
    for (path, text) in mine.iter().filter(|(path, text)| given.get(*path) != Some(text)) {
        let rename = |text: &str| since.text(path, text);
        let Some(before) = given.get(path) else {
            let replaced = carried.files.insert(path.clone(), rename(text));
            carried.forced.extend(replaced.filter(|now| now != text).map(|_| path.clone()));
            continue;
        };
        let is_there = |home: &String| carried.files.contains_key(home);
        let home = since.path(path).filter(is_there).or(Some(path.clone()).filter(is_there));
        match home {
            Some(home) if carried.files[&home] == *before => {
                _ = carried.files.insert(home, rename(text))
            }
            _ if path.ends_with(".rs") => {
                let split = |text| {
                    Source::split(text).with_context(|| format!("{path} can't be split into items"))
                };
                carried.carry_rust(home, &split(before)?, &split(text)?, &rename)?;
            }
            Some(home) => {
                let merged = lines::merge(path, before, text, &carried.files[&home]);
                let merged =
                    merged.with_context(|| format!("the same lines of {path} have changed"))?;
                carried.files.insert(home, merged);
            }
            None => bail!("{path} has gone"),
        }
    }
    Ok(carried)
}

type Rename<'a> = &'a dyn Fn(&str) -> String;

impl Carried {
    /// `home` is where the file is now, if it is anywhere. Its items may be elsewhere.
    fn carry_rust(
        &mut self,
        home: Option<String>,
        given: &Source,
        mine: &Source,
        rename: Rename,
    ) -> Result<()> {
        // The words of the student's code, by the file that it has gone to.
        let mut words: BTreeMap<String, Vec<String>> =
            home.iter().map(|home| (home.clone(), Vec::new())).collect();
        for (before, item) in mine.items.iter().filter_map(|item| Some((given.find(item)?, item))) {
            if items::bare_code(&before.text) != items::bare_code(&item.text) {
                let path = self.change(home.as_deref(), before, item, rename)?;
                words.entry(path).or_default().extend(items::code(&rename(&item.text)));
            } else if let Some(home) = home.as_ref().filter(|_| before.text != item.text) {
                self.reword(home, before, item);
            }
        }
        // A new item goes with the code that uses it.
        for (index, item) in
            mine.items.iter().enumerate().filter(|(_, item)| given.find(item).is_none())
        {
            let name = item.name.rsplit(' ').next().unwrap_or_default().to_owned();
            let user = words.iter().find(|(_, used)| used.contains(&name)).map(|(path, _)| path);
            let path = user.or(home.as_ref()).or(words.keys().next()).cloned();
            let path =
                path.with_context(|| format!("the file that {} was in has gone", item.name))?;
            let item = Item { text: rename(&item.text), ..item.clone() };
            self.add(&path, &item, &mine.items[..index]);
            words.entry(path).or_default().extend(items::code(&item.text));
        }
        for (path, used) in &words {
            // A trait is imported without being named, so in its own file a new import is always kept.
            let is_new =
                |import: &String| Some(path) == home.as_ref() && !given.imports.contains(import);
            let is_used =
                |import: &String| used.iter().any(|word| word == items::name_imported(import));
            let needed = mine.imports.iter().filter(|import| is_new(import) || is_used(import));
            self.import(path, needed.map(|import| rename(import)));
        }
        Ok(())
    }

    /// Only its comments or its layout are the student's.
    fn reword(&mut self, home: &str, before: &Item, mine: &Item) {
        let now = Source::split(&self.files[home]).unwrap_or_default();
        if let Some(now) = now.find(mine).filter(|now| now.text == before.text) {
            self.replace(home, now.span.clone(), &mine.text);
        }
    }

    /// Returns the file that the item is in now.
    fn change(
        &mut self,
        home: Option<&str>,
        before: &Item,
        mine: &Item,
        rename: Rename,
    ) -> Result<String> {
        let others = self.files.keys().map(String::as_str).filter(|path| path.ends_with(".rs"));
        let found = home.into_iter().chain(others).find_map(|path| {
            Some((path.to_owned(), Source::split(&self.files[path])?.find(mine)?.clone()))
        });
        let (path, now) = found.with_context(|| format!("{} has gone", mine.name))?;
        let (before, text) = (rename(&before.text), rename(&mine.text));
        let text = if items::code(&now.text) == items::code(&before) {
            text
        } else if let Some(merged) = lines::merge(&path, &before, &text, &now.text) {
            merged
        } else {
            self.forced.push(mine.name.clone());
            text
        };
        self.replace(&path, now.span, &text);
        Ok(path)
    }

    /// It goes after the item that it followed, or else at the end.
    fn add(&mut self, home: &str, item: &Item, earlier: &[Item]) {
        let now = Source::split(&self.files[home]).unwrap_or_default();
        let mut siblings = earlier.iter().rev().filter(|other| other.within == item.within);
        let end = self.files[home].len();
        match (now.find(item), siblings.find_map(|other| now.find(other))) {
            (Some(same), _) if items::code(&same.text) == items::code(&item.text) => {}
            (_, Some(before)) => self.replace(home, before.span.end..before.span.end, &item.text),
            _ if item.within.is_empty() => {
                self.replace(home, end..end, &format!("{}\n", item.text))
            }
            _ => self.replace(home, end..end, &format!("\n{} {{{}\n}}\n", item.within, item.text)),
        }
    }

    /// Leaves out what the file has already.
    fn import(&mut self, file: &str, paths: impl Iterator<Item = String>) {
        let now = Source::split(&self.files[file]).unwrap_or_default();
        let is_missing = |path: &String| {
            !now.imports.contains(path) && !now.has_name(items::name_imported(path))
        };
        let lines: String = paths.filter(is_missing).map(|path| format!("\nuse {path};")).collect();
        self.replace(file, now.imports_end..now.imports_end, &lines);
    }

    fn replace(&mut self, path: &str, span: Range<usize>, text: &str) {
        self.files.entry(path.into()).or_default().replace_range(span, text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(files: &[(&str, &str)]) -> Tree {
        files.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect()
    }

    fn one(path: &str, given: &str, mine: &str, today: &str) -> Result<Carried> {
        carry(
            &tree(&[(path, given)]),
            &tree(&[(path, mine)]),
            tree(&[(path, today)]),
            &Migration::NONE,
        )
    }

    #[test]
    fn work_follows_a_function_and_a_file_that_have_moved() {
        let given = "use a::{b, c};\n\nimpl T {\n    fn gap() {\n        todo!()\n    }\n}\n\nfn other() {}\n";
        let mine = "use a::{b, c, d as e};\n\nimpl T {\n    fn gap() {\n        c(help())\n    }\n\n    fn help() {}\n}\n\nfn other() { 1 }\n";
        let today = "use a::b;\n\nfn new() {}\n\nimpl T {\n    /// Reworded.\n    fn gap() {\n        todo!()\n    }\n}\n";
        let carried = carry(
            &tree(&[("old/x.rs", given)]),
            &tree(&[("old/x.rs", mine)]),
            tree(&[("new/x.rs", today), ("y.rs", "fn first() {}\n\nfn other() {}\n")]),
            &toml::from_str("moved = [['old/', 'new/']]\nrenamed = []").unwrap(),
        );
        let wanted = "use a::b;\nuse a::c;\nuse a::d as e;\n\nfn new() {}\n\nimpl T {\n    fn gap() {\n        c(help())\n    }\n\n    fn help() {}\n}\n";
        assert_eq!(
            carried.unwrap().files,
            tree(&[("new/x.rs", wanted), ("y.rs", "fn first() {}\n\nfn other() { 1 }\n")])
        );
    }

    #[test]
    fn a_helper_and_its_imports_go_with_the_function_that_uses_them() {
        let mine = "use a::b;\n\nfn help() { b(old_name()) }\n\nfn gap() { help() }\n";
        let carried = carry(
            &tree(&[("gone.rs", "fn gap() {}\n")]),
            &tree(&[("gone.rs", mine)]),
            tree(&[("y.rs", "use z;\n\nfn gap() {}\n")]),
            &toml::from_str("moved = []\nrenamed = [['gone', 'old_name', 'new_name']]").unwrap(),
        );
        let wanted = "use z;\nuse a::b;\n\nfn gap() { help() }\n\n\nfn help() { b(new_name()) }\n";
        assert_eq!(carried.unwrap().files, tree(&[("y.rs", wanted)]));
    }

    #[test]
    fn reformatting_is_no_change() {
        let today = "fn f(a: u8) { h(|| a) }\nfn g() { 2 }\n";
        let mine = "fn f(\n    a: u8,\n) {\n    g(|| { a })\n}\n// a note\nfn g() {\n    1\n}\n";
        let carried = one("x.rs", "fn f(a: u8) { g(|| a) }\nfn g() { 1 }\n", mine, today).unwrap();
        assert_eq!((carried.files["x.rs"].as_str(), carried.forced.len()), (today, 0));
    }

    #[test]
    fn rows_that_both_sides_added_are_all_kept() {
        let table = |rows: &str| format!("const T: &[u8] = &[\n{rows}];\n");
        let carried =
            one("x.rs", &table("1,\n2,\n"), &table("1,\n2,\n9,\n"), &table("0,\n3,\n4,\n"));
        assert_eq!(carried.unwrap().files["x.rs"], table("0,\n3,\n4,\n9,\n"));
    }

    #[test]
    fn a_clash_is_never_passed_over() {
        let function = |body: &str| format!("fn f() {{\n{body}\n}}\n");
        let carried = one("x.rs", &function("1"), &function("2"), &function("3")).unwrap();
        assert_eq!((&carried.files["x.rs"], &carried.forced[0]), (&function("2"), &"fn f".into()));
        assert!(one("x.rs", &function("1"), &function("2"), "fn g() {}\n").is_err());
        assert!(one("x.s", "a\nud2\n", "a\nret\n", "a\nhlt\n").is_err());
        let reworded = one("x.s", "a\nud2 # old\n", "a\nret\n", "b\nud2 # new\n").unwrap();
        assert_eq!(reworded.files["x.s"], "b\nret\n");
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        let deep = format!("fn f() {}{}", "{".repeat(100_000), "}".repeat(100_000));
        assert_eq!(
            one("x.rs", "fn f() {}", &deep, "fn f() {}\n").unwrap().files["x.rs"],
            deep + "\n"
        );
    }
}
