//! Parses a file of Rust or assembly into its items, statements and expressions.

use anyhow::{Context, Result};
use std::ops::Range;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

/// Bytes of a file.
pub type Span = Range<usize>;

/// The parts of a file that an edit can name.
#[derive(Default)]
pub struct Outline {
    /// An item may have several names, such as `new` and `Pipe::new`.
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
        let words: Vec<&str> = text.split('\n').collect();
        for (start, line) in words.iter().enumerate() {
            let is_name =
                |label: &str| label.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
            if let Some((label, _)) = line.split_once(':').filter(|(label, _)| is_name(label)) {
                let end = start + length_of_routine(&words[start..]);
                outline.items.push((label.into(), lines[start].start..lines[end - 1].end));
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

/// The lines from a label up to the next global one, without the comments that lead to that.
fn length_of_routine(lines: &[&str]) -> usize {
    let starts_with = |line: &str, words: &[&str]| words.iter().any(|word| line.starts_with(word));
    let is_next = |line: &&str| starts_with(line, &[".global", ".section", ".text", ".macro"]);
    let is_code = |line: &&str| !line.is_empty() && !starts_with(line, &["#", "//", ".balign"]);
    let next = lines.iter().position(is_next).unwrap_or(lines.len());
    lines[..next].iter().rposition(is_code).map_or(1, |last| last + 1)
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

    fn visit_trait_item_fn(&mut self, method: &syn::TraitItemFn) {
        if method.default.is_some() {
            self.add_item(method.sig.ident.to_string(), method);
        }
        visit::visit_trait_item_fn(self, method);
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
