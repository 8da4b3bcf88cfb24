//! Splits Rust source into its items. It needs only tokens, so the code need not compile.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::ops::Range;

/// Far more than a person writes, and few enough that merging is quick.
const MOST_ITEMS: usize = 500;
const LONGEST_USE: usize = 2000;
const KINDS: [&str; 10] =
    ["fn", "struct", "enum", "union", "trait", "type", "mod", "macro_rules", "static", "const"];

#[derive(Clone)]
pub struct Item {
    /// Such as `fn dispatch`.
    pub name: String,
    /// For a method, such as `impl UserPtr`.
    pub within: String,
    /// From the end of the item before, so with its comments.
    pub span: Range<usize>,
    pub text: String,
}

#[derive(Default)]
pub struct Source {
    pub items: Vec<Item>,
    /// One path each, such as `abi::errno::EFAULT`.
    pub imports: Vec<String>,
    /// Where another can be put.
    pub imports_end: usize,
}

impl Source {
    /// None if a bracket, a string or a comment is left open, or there are too many items.
    pub fn split(text: &str) -> Option<Source> {
        let mut source = Source::default();
        source.add_items(text, text.parse().ok()?, 0, "")?;
        Some(source)
    }

    pub fn find(&self, like: &Item) -> Option<&Item> {
        // A constant that has become a static is still the same item.
        let name = |item: &Item| item.name.replace("static ", "const ");
        self.items.iter().find(|item| item.within == like.within && name(item) == name(like))
    }

    pub fn has_name(&self, name: &str) -> bool {
        let defines =
            |item: &Item| item.within.is_empty() && item.name.ends_with(&format!(" {name}"));
        let imports = |path: &String| name_imported(path) == name && !["*", "_"].contains(&name);
        self.items.iter().any(defines) || self.imports.iter().any(imports)
    }

    fn add_items(
        &mut self,
        text: &str,
        tokens: TokenStream,
        mut start: usize,
        within: &str,
    ) -> Option<()> {
        // The item's words so far, without its attributes or what is in brackets.
        let mut head: Vec<String> = Vec::new();
        let mut first_word = start;
        for token in tokens {
            if self.items.len() + self.imports.len() > MOST_ITEMS || head.len() > MOST_ITEMS {
                return None;
            }
            let span = token.span().byte_range();
            let is_attribute = head.last().is_some_and(|last| last == "#" || last == "!");
            let block = match token {
                TokenTree::Group(_) if is_attribute && head[0] == "#" => {
                    // One for the whole file belongs to no item.
                    if head.len() == 2 && within.is_empty() {
                        (start, self.imports_end) = (span.end, span.end);
                    }
                    head.clear();
                    continue;
                }
                TokenTree::Group(group) => (group.delimiter() == Delimiter::Brace).then_some(group),
                word => {
                    first_word = if head.is_empty() { span.start } else { first_word };
                    head.push(word.to_string());
                    None
                }
            };
            let has = |word: &str| head.iter().any(|known| known == word);
            let needs_semicolon = has("use") || (has("=") && !has("fn") && !has("impl"));
            if !has(";") && (block.is_none() || needs_semicolon) {
                continue;
            }

            let is_inherent = head.first().is_some_and(|word| word == "impl") && !has("for");
            match block {
                Some(block) if is_inherent && within.is_empty() => {
                    let header = text[first_word..span.start].trim();
                    self.add_items(text, block.stream(), span.start + 1, header)?;
                }
                _ if head[..].starts_with(&["use".into()])
                    && span.end - first_word < LONGEST_USE =>
                {
                    self.imports.extend(paths_in(&text[first_word..span.end]));
                    self.imports_end = span.end;
                }
                _ => self.add_item(name_of(&head), within, text, start..span.end),
            }
            (start, head) = (span.end, Vec::new());
        }
        Some(())
    }

    fn add_item(&mut self, mut name: String, within: &str, text: &str, span: Range<usize>) {
        // Some have no name to tell them by, such as two `global_asm!`s.
        let is_alike = |item: &&Item| item.name.split('#').next() == Some(&name);
        let alike = self.items.iter().filter(|item| item.within == within).filter(is_alike).count();
        if alike > 0 {
            name += &format!("#{alike}");
        }
        let text = text[span.clone()].into();
        self.items.push(Item { name, within: within.into(), span, text });
    }
}

fn name_of(head: &[String]) -> String {
    let mut words = head.iter().map(String::as_str).filter(|word| !["!", "mut"].contains(word));
    let is_kind = |word: &&str| KINDS.contains(word) || *word == "impl";
    match (words.find(is_kind), words.next()) {
        (Some("const"), Some("fn" | "unsafe")) => name_of(&head[1..]),
        (Some(kind), Some(name)) if kind != "impl" => format!("{kind} {name}"),
        _ => head.join(" "),
    }
}

/// `use a::{b, c as d};` has `a::b` and `a::c as d`.
fn paths_in(statement: &str) -> Vec<String> {
    let (mut paths, mut outer, mut path) = (Vec::new(), Vec::<String>::new(), String::new());
    for word in words(statement).iter().skip(1) {
        match word.as_str() {
            "{" => outer.push(std::mem::take(&mut path)),
            "," | "}" | ";" => {
                if !path.is_empty() {
                    paths.push((outer.concat() + &std::mem::take(&mut path)).replace("::self", ""));
                }
                outer.truncate(outer.len() - (word == "}") as usize);
            }
            "as" => path += " as ",
            word => path += word,
        }
    }
    paths
}

pub fn name_imported(path: &str) -> &str {
    path.rsplit([':', ' ']).next().unwrap_or(path)
}

/// Every token but the comments. It keeps its own stack, since a student picks how deep they nest.
pub fn words(text: &str) -> Vec<String> {
    let (mut words, tokens) = (Vec::<String>::new(), text.parse().unwrap_or(TokenStream::new()));
    let mut open = vec![(tokens.into_iter(), "")];
    while let Some((tokens, closing)) = open.last_mut() {
        match tokens.next() {
            // A doc comment comes as the tokens of an attribute.
            Some(token) if ["//", "/*"].iter().any(|mark| is_doc(text, &token, mark)) => {}
            Some(TokenTree::Group(group)) => {
                let (opening, closing) = match group.delimiter() {
                    Delimiter::Brace => ("{", "}"),
                    Delimiter::Bracket => ("[", "]"),
                    _ => ("(", ")"),
                };
                words.push(opening.into());
                open.push((group.stream().into_iter(), closing));
            }
            Some(token) => words.push(token.to_string()),
            None => {
                words.push((*closing).into());
                open.pop();
            }
        }
    }
    words
}

fn is_doc(text: &str, token: &TokenTree, mark: &str) -> bool {
    text[token.span().byte_range()].starts_with(mark)
}

/// Without what a formatter changes at will: spaces, comments and commas.
pub fn code(text: &str) -> Vec<String> {
    words(text).into_iter().filter(|word| word != ",").collect()
}

/// And without what it changes when it wraps a line.
pub fn bare_code(text: &str) -> Vec<String> {
    code(text).into_iter().filter(|word| !["{", "}", ";"].contains(&word.as_str())).collect()
}
