//! Finds a place in the kernel's source by the names in it, so that a lab need not quote the source.
//! Comments and layout make no difference.

use anyhow::{Context, Result, bail};
use proc_macro2::{TokenStream, TokenTree};
use std::ops::Range;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

use super::carry;
use crate::source;

/// Bytes of a file.
pub type Span = Range<usize>;

/// The parts of a file that an edit can name.
#[derive(Default)]
pub struct Outline {
    /// An item may have several names, such as `new` and `Task::new`.
    items: Vec<(String, Span)>,
    /// Also fields, match arms, an array's elements, items, and lines of assembly.
    pub statements: Vec<Span>,
    pub expressions: Vec<Span>,
    /// The type whose `impl` is being read.
    type_name: String,
}

impl Outline {
    pub fn of(path: &str, text: &str) -> Result<Outline> {
        let mut outline = Outline::default();
        if !path.ends_with(".s") {
            outline
                .visit_file(&syn::parse_file(text).context(format!("{path} is not valid Rust"))?);
            return Ok(outline);
        }
        let lines = line_spans(text);
        for line in &lines {
            let code = carry::code_of(path, &text[line.clone()]);
            let label = code.split_once(':').map_or("", |(label, _)| label);
            if let Some(range) = source::lines_of(path, text, label).filter(|_| !label.is_empty()) {
                outline
                    .items
                    .push((label.into(), lines[range.start].start..lines[range.end - 1].end));
            }
        }
        outline.statements = lines;
        Ok(outline)
    }

    /// Every item that has this name.
    pub fn items_called(&self, name: &str) -> Vec<Span> {
        self.items.iter().filter(|(own, _)| own == name).map(|(_, span)| span.clone()).collect()
    }

    pub fn item_names(&self) -> Vec<&str> {
        self.items.iter().map(|(name, _)| name.as_str()).collect()
    }

    fn add_item(&mut self, name: String, item: &impl Spanned) {
        self.items.push((name, item.span().byte_range()));
    }
}

/// The smallest of the `candidates` that lies in `within` and has all of the `names`.
pub fn smallest_with(
    names: &str,
    candidates: &[Span],
    within: &Span,
    (path, text): (&str, &str),
) -> Result<Span> {
    let contains =
        |outer: &Span, inner: &Span| outer.start <= inner.start && inner.end <= outer.end;
    let wanted = words_of(path, names);
    let has_names = |span: &&Span| {
        let words = words_of(path, &text[(*span).clone()]);
        !wanted.is_empty() && wanted.iter().all(|name| words.contains(name))
    };
    let mut found: Vec<&Span> =
        candidates.iter().filter(|span| contains(within, span)).filter(has_names).collect();
    found.dedup();
    let is_smallest =
        |span: &&&Span| !found.iter().any(|other| other != *span && contains(span, other));
    match found.iter().filter(is_smallest).collect::<Vec<&&Span>>()[..] {
        [one] => Ok((*one).clone()),
        [] => bail!("nothing there has all of the names in {names:?}"),
        ref several => {
            let line = |span: &&&Span| (text[..span.start].matches('\n').count() + 1).to_string();
            let lines: Vec<String> = several.iter().map(line).collect();
            bail!("{names:?} fits lines {}. Add a name that only one has", lines.join(" and "))
        }
    }
}

/// The tokens of some code. In assembly, only the names and the numbers.
fn words_of(path: &str, code: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    if path.ends_with(".s") {
        let code = carry::code_of(path, code);
        let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        return code
            .split(|letter| !is_in_word(letter))
            .filter(|word| !word.is_empty())
            .map(String::from)
            .collect();
    }
    let mut streams: Vec<TokenStream> = Vec::from_iter(code.parse());
    while let Some(stream) = streams.pop() {
        for token in stream {
            match token {
                TokenTree::Group(group) => streams.push(group.stream()),
                word => words.push(word.to_string()),
            }
        }
    }
    words
}

/// Without their newlines.
fn line_spans(text: &str) -> Vec<Span> {
    let (mut spans, mut start) = (Vec::new(), 0);
    for line in text.split('\n') {
        spans.push(start..start + line.len());
        start += line.len() + 1;
    }
    spans
}

fn last_name(path: &syn::Path) -> String {
    path.segments.last().map_or(String::new(), |segment| segment.ident.to_string())
}

// syn walks the whole file, and calls one of these for each part of it.
impl Visit<'_> for Outline {
    fn visit_item(&mut self, item: &syn::Item) {
        self.statements.push(item.span().byte_range());
        match item {
            syn::Item::Fn(function) => self.add_item(function.sig.ident.to_string(), item),
            syn::Item::Struct(syn::ItemStruct { ident, .. })
            | syn::Item::Enum(syn::ItemEnum { ident, .. })
            | syn::Item::Const(syn::ItemConst { ident, .. })
            | syn::Item::Static(syn::ItemStatic { ident, .. })
            | syn::Item::Type(syn::ItemType { ident, .. }) => {
                self.add_item(ident.to_string(), item)
            }
            syn::Item::Mod(module) => self.add_item(format!("mod {}", module.ident), item),
            syn::Item::Impl(block) if let syn::Type::Path(own) = &*block.self_ty => {
                self.type_name = last_name(&own.path);
                if let Some((_, name, _)) = &block.trait_ {
                    self.add_item(format!("{} for {}", last_name(name), self.type_name), item);
                }
            }
            _ => {}
        }
        visit::visit_item(self, item);
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        self.add_item(method.sig.ident.to_string(), method);
        self.add_item(format!("{}::{}", self.type_name, method.sig.ident), method);
        visit::visit_impl_item_fn(self, method);
    }

    fn visit_stmt(&mut self, statement: &syn::Stmt) {
        self.statements.push(statement.span().byte_range());
        visit::visit_stmt(self, statement);
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        self.statements.push(arm.span().byte_range());
        visit::visit_arm(self, arm);
    }

    fn visit_field(&mut self, field: &syn::Field) {
        self.statements.push(field.span().byte_range());
    }

    fn visit_field_value(&mut self, field: &syn::FieldValue) {
        self.statements.push(field.span().byte_range());
        visit::visit_field_value(self, field);
    }

    fn visit_expr(&mut self, expression: &syn::Expr) {
        self.expressions.push(expression.span().byte_range());
        if let syn::Expr::Array(array) = expression {
            self.statements.extend(array.elems.iter().map(|element| element.span().byte_range()));
        }
        visit::visit_expr(self, expression);
    }
}
