//! Carries a student's changes from the starter that they were made in to today's.
//!
//! Rust is merged item by item, so that a function may have moved and an editor may have reformatted
//! the file. Within an item, and in any other file, it is line by line.

mod items;
mod lines;

use anyhow::{Context, Result};
use std::ops::Range;

use crate::data_file::Tree;
use items::{Item, Source};
pub use lines::{code_of, comment_mark, new_lines};

#[derive(Default)]
pub struct Carried {
    pub files: Tree,
    /// Items that both sides changed in the same place. The student's were taken whole.
    pub forced: Vec<String>,
}

/// `given` and `mine` are the student's files before and after. `today` has those that may change.
pub fn carry(given: &Tree, mine: &Tree, today: Tree) -> Result<Carried> {
    let mut carried = Carried { files: today, forced: Vec::new() };
    for (path, text) in mine.iter().filter(|(path, text)| given.get(*path) != Some(text)) {
        let Some(before) = given.get(path) else {
            let replaced = carried.files.insert(path.clone(), text.clone());
            carried.forced.extend(replaced.filter(|now| now != text).map(|_| path.clone()));
            continue;
        };
        let home = home_of(path, &carried.files).with_context(|| format!("{path} has gone"))?;
        let now = carried.files[&home].clone();
        if now == *before {
            carried.files.insert(home, text.clone());
        } else if path.ends_with(".rs") {
            let split = |text| {
                Source::split(text).with_context(|| format!("{path} can't be split into items"))
            };
            carried.carry_rust(&home, &split(before)?, &split(text)?)?;
        } else {
            let merged = lines::merge(path, before, text, &now);
            let merged =
                merged.with_context(|| format!("the same lines of {path} have changed"))?;
            carried.files.insert(home, merged);
        }
    }
    Ok(carried)
}

/// The same path, or if the file has moved, the one path that ends most like it.
fn home_of(path: &str, today: &Tree) -> Option<String> {
    let starts = path.match_indices('/').map(|(slash, _)| slash);
    let moved = starts.into_iter().find_map(|start| {
        let mut alike = today.keys().filter(|other| other.ends_with(&path[start..]));
        alike.next().filter(|_| alike.next().is_none())
    });
    today.get_key_value(path).map(|(same, _)| same).or(moved).cloned()
}

impl Carried {
    fn carry_rust(&mut self, home: &str, given: &Source, mine: &Source) -> Result<()> {
        for (index, item) in mine.items.iter().enumerate() {
            match given.find(item) {
                Some(before) if before.text == item.text => {}
                Some(before) => self.change(home, before, item)?,
                None => self.add(home, item, &mine.items[..index]),
            }
        }
        self.import(home, given, mine);
        Ok(())
    }

    fn change(&mut self, home: &str, before: &Item, mine: &Item) -> Result<()> {
        let others = self.files.keys().map(String::as_str).filter(|path| path.ends_with(".rs"));
        let found = [home].into_iter().chain(others).find_map(|path| {
            Some((path.to_owned(), Source::split(&self.files[path])?.find(mine)?.clone()))
        });
        let is_only_reworded = items::bare_code(&before.text) == items::bare_code(&mine.text);
        let Some((path, now)) = found else {
            return is_only_reworded
                .then_some(())
                .with_context(|| format!("{} has gone", mine.name));
        };

        let is_as_it_was = items::code(&now.text) == items::code(&before.text);
        let text = if now.text == before.text
            || (is_as_it_was && items::code(&now.text) != items::code(&mine.text))
        {
            mine.text.clone()
        } else if is_only_reworded {
            return Ok(());
        } else if let Some(merged) = lines::merge(&path, &before.text, &mine.text, &now.text) {
            merged
        } else {
            self.forced.push(mine.name.clone());
            mine.text.clone()
        };
        self.replace(&path, now.span, &text);
        Ok(())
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

    /// Adds the student's own imports, and any that the student's code uses and today's no longer does.
    fn import(&mut self, home: &str, given: &Source, mine: &Source) {
        let now = Source::split(&self.files[home]).unwrap_or_default();
        let is_changed = |item: &&Item| {
            given
                .find(item)
                .is_none_or(|old| items::bare_code(&old.text) != items::bare_code(&item.text))
        };
        let changed = mine.items.iter().filter(is_changed);
        let words: Vec<String> = changed.flat_map(|item| items::code(&item.text)).collect();
        let mut lines = String::new();
        for path in &mine.imports {
            let name = items::name_imported(path);
            let is_needed = !given.imports.contains(path) || words.iter().any(|word| word == name);
            if is_needed && !now.imports.contains(path) && !now.has_name(name) {
                lines += &format!("\nuse {path};");
            }
        }
        self.replace(home, now.imports_end..now.imports_end, &lines);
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
        carry(&tree(&[(path, given)]), &tree(&[(path, mine)]), tree(&[(path, today)]))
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
        );
        let wanted = "use a::b;\nuse a::c;\nuse a::d as e;\n\nfn new() {}\n\nimpl T {\n    fn gap() {\n        c(help())\n    }\n\n    fn help() {}\n}\n";
        assert_eq!(
            carried.unwrap().files,
            tree(&[("new/x.rs", wanted), ("y.rs", "fn first() {}\n\nfn other() { 1 }\n")])
        );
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
