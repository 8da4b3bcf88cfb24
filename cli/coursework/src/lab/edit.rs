//! One change that a lab makes to a project. docs/own-labs.md describes the keys.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use std::ops::Range;

use super::carry;
use super::place;
use running::data_file::Tree;
use showing::source;
use showing::source::outline::{Outline, Span};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub file: String,

    // Where. With none of these, it is the whole file.
    /// A function, a type, a constant or a label.
    pub item: Option<String>,
    /// Some names. The place is the smallest statement, or expression, in the item that has them all.
    pub statement: Option<String>,
    pub expression: Option<String>,
    /// Text that occurs once.
    #[serde(default)]
    pub find: String,

    // What. It has one of these.
    pub replace: Option<String>,
    /// In place of `replace`: a file in the lab's folder that has the text.
    pub from: Option<String>,
    pub before: Option<String>,
    pub after: Option<String>,
    /// For a function or a label: its new body, or new first lines for its body.
    pub body: Option<String>,
    pub start: Option<String>,
}

impl Edit {
    /// The value of its one action.
    pub fn new_text(&self) -> Result<&String> {
        let actions =
            [&self.replace, &self.from, &self.before, &self.after, &self.body, &self.start];
        match actions.into_iter().flatten().collect::<Vec<&String>>()[..] {
            [new] => Ok(new),
            _ => bail!(
                "it needs exactly one of `replace`, `from`, `before`, `after`, `body` and `start`"
            ),
        }
    }

    /// `lab_files` is the lab's own folder.
    pub fn make(&self, tree: &mut Tree, lab_files: &Tree) -> Result<()> {
        let new = self.new_text()?;
        let new = match self.from {
            Some(_) => lab_files.get(new).context(format!("there is no {new}"))?,
            None => new,
        };
        let mut text = tree.get(&self.file).cloned().unwrap_or_default();
        if self.body.is_some() || self.start.is_some() {
            let mut inside = self.lines_of_body(tree)?;
            if self.start.is_some() {
                inside.end = inside.start;
            }
            let mut lines: Vec<&str> = text.lines().collect();
            lines.splice(inside, new.lines());
            text = lines.join("\n") + "\n";
        } else {
            let (place, is_whole_lines) = self.place(tree, &text)?;
            let needs_newline = is_whole_lines && !new.is_empty() && !new.ends_with('\n');
            let new = if needs_newline { format!("{new}\n") } else { new.clone() };
            match (&self.before, &self.after) {
                (Some(_), _) => text.insert_str(place.start, &new),
                (_, Some(_)) => text.insert_str(place.end, &new),
                _ if is_whole_lines && new.is_empty() => remove_lines(&mut text, place),
                _ => text.replace_range(place, &new),
            }
        }
        if self.has_names() && self.body.is_none() {
            Outline::of(&self.file, &text).context("after this edit")?;
        }
        tree.insert(self.file.clone(), text);
        Ok(())
    }

    pub fn is_for_whole_file(&self) -> bool {
        !self.has_names() && self.find.is_empty()
    }

    fn has_names(&self) -> bool {
        self.item.is_some() || self.statement.is_some() || self.expression.is_some()
    }

    /// And whether it is made of whole lines, to which the new text has to conform.
    fn place(&self, tree: &Tree, text: &str) -> Result<(Span, bool)> {
        let (file, find) = (&self.file, &self.find);
        if !self.has_names() {
            return match text.match_indices(find.as_str()).collect::<Vec<(usize, &str)>>()[..] {
                _ if find.is_empty() => Ok((0..text.len(), false)),
                [(at, _)] => Ok((at..at + find.len(), false)),
                [] => bail!("{find:?} is not in {file}. {}", where_text_is(tree, find)),
                ref all => {
                    bail!("{find:?} is in {file} {} times, and must be there once", all.len())
                }
            };
        }
        ensure!(find.is_empty(), "`find` can't be used with `item`, `statement` or `expression`");

        let (outline, mut span) = (Outline::of(file, text)?, 0..text.len());
        if let Some(item) = &self.item {
            span = match &outline.items_called(item)[..] {
                [one] => one.clone(),
                [] => bail!("{item} is not in {file}. {}", where_item_is(tree, file, item)),
                _ => bail!("{file} has more than one {item}. Name a method as `Type::{item}`"),
            };
        }
        let whole =
            self.item.as_ref().map_or(format!("in {file}"), |item| format!("in {item}, in {file}"));
        if let Some(names) = &self.statement {
            span = place::smallest_with(names, &outline.statements, &span, (file, text))
                .context(whole.clone())?;
        }
        if let Some(names) = &self.expression {
            let found = place::smallest_with(names, &outline.expressions, &span, (file, text));
            return Ok((found.context(whole)?, false));
        }
        // A field's comma is no part of it.
        span.end += text[span.end..].starts_with(',') as usize;
        Ok(whole_lines(file, text, &span).map_or((span, false), |lines| (lines, true)))
    }

    /// Counted from 0.
    fn lines_of_body(&self, tree: &Tree) -> Result<Range<usize>> {
        let is_item_alone =
            self.statement.is_none() && self.expression.is_none() && self.find.is_empty();
        let item = self.item.as_ref().filter(|_| is_item_alone);
        let (file, item) =
            (&self.file, item.context("`body` and `start` need an `item`, and no other place")?);
        let text = tree.get(file).map_or("", String::as_str);
        let Some(span) = source::lines_of(file, text, item) else {
            bail!("{item} is not in {file}. {}", where_item_is(tree, file, item));
        };
        ensure!(
            span.len() > 1 || file.ends_with(".s"),
            "{item} is on one line, so `replace` the whole of it"
        );
        let mut lines = text.lines().take(span.end).skip(span.start);
        Ok(match lines.position(|line| carry::code_of(file, line).ends_with('{')) {
            Some(opening) if !file.ends_with(".s") => span.start + opening + 1..span.end - 1,
            _ => span.start + 1..span.end,
        })
    }
}

/// The lines that `span` has to itself, with the comments just above them. None if it shares a line.
fn whole_lines(file: &str, text: &str, span: &Span) -> Option<Span> {
    let line_start = |at: usize| text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let end = text[span.end..].find('\n').map_or(text.len(), |newline| span.end + newline + 1);
    let mut start = line_start(span.start);
    if !text[start..span.start].trim().is_empty()
        || !carry::code_of(file, &text[span.end..end]).is_empty()
    {
        return None;
    }
    while start > 0 {
        let above = text[line_start(start - 1)..start].trim();
        if !above.starts_with(carry::comment_mark(file)) || above.starts_with("//!") {
            break;
        }
        start = line_start(start - 1);
    }
    Some(start..end)
}

/// It leaves one blank line where two would meet.
fn remove_lines(text: &mut String, mut lines: Span) {
    if text[..lines.start].ends_with("\n\n") && text[lines.end..].starts_with('\n') {
        lines.end += 1;
    }
    text.replace_range(lines, "");
}

fn where_item_is(tree: &Tree, file: &str, item: &str) -> String {
    let place = |(file, text): (&String, &String)| {
        Some(format!("{file}:{}", source::lines_of(file, text, item)?.start + 1))
    };
    let places: Vec<String> = tree.iter().filter_map(place).collect();
    if places.is_empty() {
        let outline =
            tree.get(file).and_then(|text| Outline::of(file, text).ok()).unwrap_or_default();
        let names = outline.item_names();
        let closest = similar::get_close_matches(item, &names, 1, 0.6).pop();
        return closest
            .map_or("No other file has it".into(), |name| format!("Did you mean {name}?"));
    }
    format!("It is now at {}", places.join(" and "))
}

/// The line that is most like the text's longest.
fn where_text_is(tree: &Tree, text: &str) -> String {
    let wanted = text.lines().map(str::trim).max_by_key(|line| line.len()).unwrap_or_default();
    let mut lines: Vec<(String, &str)> = Vec::new();
    for (file, text) in tree {
        let place = |index: usize| format!("{file}:{}", index + 1);
        lines.extend(text.lines().enumerate().map(|(index, line)| (place(index), line.trim())));
    }
    if let Some((place, _)) = lines.iter().find(|(_, line)| line.contains(wanted)) {
        return format!("{wanted:?} is now at {place}");
    }
    let texts: Vec<&str> = lines.iter().map(|(_, line)| *line).collect();
    let closest = similar::get_close_matches(wanted, &texts, 1, 0.6);
    match lines.iter().find(|(_, line)| closest.contains(line)) {
        Some((place, line)) => format!("The line most like it is now {place}: {line}"),
        None => "Nothing like it is in any other file".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "struct S {\n    a: u8,\n}\n\nimpl S {\n    /// Not b.\n    fn f(&self) -> u8 {\n        // Calls g.\n        if self.a > 1 && g() {\n            return g();\n        }\n        0\n    }\n}\n";

    fn edited(file: &str, text: &str, keys: &str) -> Result<String> {
        let edit: Edit = toml::from_str(&format!("file = {file:?}\n{keys}"))?;
        let mut tree = Tree::from([(file.into(), text.into())]);
        edit.make(&mut tree, &Tree::new()).map(|()| tree[file].clone())
    }

    #[test]
    fn each_kind_of_place_is_found_by_its_names() {
        for (keys, old, new) in [
            (
                "item = 'S'\nstatement = 'a'\nafter = '    b: u8,'",
                "a: u8,\n",
                "a: u8,\n    b: u8,\n",
            ),
            ("item = 'S::f'\nexpression = 'self.a > 1'\nreplace = 'true'", "self.a > 1", "true"),
            ("statement = 'return g'\nreplace = ''", "            return g();\n", ""),
            (
                "item = 'f'\nstatement = 'if'\nbefore = 'h();'",
                "        // Calls",
                "h();\n        // Calls",
            ),
            ("item = 'S::f'\nstart = 'h();'", "u8 {\n", "u8 {\nh();\n"),
            ("item = 'S'\nreplace = ''", "struct S {\n    a: u8,\n}\n", ""),
            ("after = 'fn g() {}'", "    }\n}\n", "    }\n}\nfn g() {}"),
        ] {
            assert_eq!(edited("x.rs", SOURCE, keys).unwrap(), SOURCE.replace(old, new), "{keys}");
        }
        let assembly = "a:\n    ret\n.global b\nb:\n    nop # no ret\n    ret\n";
        let keys = "item = 'b'\nstatement = 'ret'\nreplace = '    ud2'";
        assert_eq!(
            edited("x.s", assembly, keys).unwrap(),
            assembly.replace("ret\n    ret", "ret\n    ud2")
        );
    }

    #[test]
    fn a_place_that_is_missing_or_ambiguous_is_refused() {
        for (keys, error) in [
            ("item = 'f'\nexpression = 'g'\nreplace = ''", "fits lines 9 and 10"),
            ("item = 'f'\nstatement = 'b'\nreplace = ''", "nothing there has"),
            ("item = 'h'\nreplace = ''", "h is not in x.rs"),
            ("item = 'f'\nreplace = ''\nafter = ''", "exactly one of"),
        ] {
            let said = format!("{:#}", edited("x.rs", SOURCE, keys).unwrap_err());
            assert!(said.contains(error), "{said}");
        }
    }
}
