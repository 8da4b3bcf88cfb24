//! Finds a place in the kernel's source by the names in it, so that a lab need not quote the source.
//! Comments and layout make no difference.

use anyhow::{Result, bail};
use proc_macro2::{TokenStream, TokenTree};

use super::carry;
use showing::source::outline::Span;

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
