//! Splits a typed answer into clauses, and each clause into words.

/// A part of a sentence, between two punctuation marks.
pub struct Clause {
    /// In lower case, and without apostrophes: "doesn't" is `doesnt`.
    pub words: Vec<String>,
    /// It is higher in an explanation: after "because", a colon or a dash, or inside brackets.
    pub depth: u32,
}

pub fn split(text: &str) -> Vec<Clause> {
    let mut clauses: Vec<Clause> = Vec::new();
    let mut words: Vec<String> = Vec::new();
    let mut depth: u32 = 0;
    for token in tokens(text) {
        let next_depth = match token.as_str() {
            "(" | ":" | "-" | "–" | "—" | "because" | "since" => depth + 1,
            ")" => depth.saturating_sub(1),
            "," | ";" | "." | "!" | "?" | "but" | "so" => depth,
            _ => {
                words.push(token);
                continue;
            }
        };
        clauses.push(Clause { words, depth });
        words = Vec::new();
        depth = next_depth;
    }
    clauses.push(Clause { words, depth });
    clauses
}

/// All of a text's words, whatever clause they are in.
pub fn words(text: &str) -> Vec<String> {
    split(text).into_iter().flat_map(|clause| clause.words).collect()
}

/// If `words` starts with the phrase, returns how many words the phrase has.
pub fn starts_with(words: &[String], phrase: &str) -> Option<usize> {
    let wanted = self::words(phrase);
    words.starts_with(&wanted).then_some(wanted.len())
}

/// Words and punctuation marks.
fn tokens(text: &str) -> Vec<String> {
    // The 64 in the machine's name must not be taken for an answer.
    let text = text.to_lowercase().replace("x86-64", "x86").replace('−', "-");
    let letters: Vec<char> = text.chars().filter(|letter| !"'’".contains(*letter)).collect();
    let mut tokens: Vec<String> = Vec::new();
    let mut word = String::new();
    for (index, &letter) in letters.iter().enumerate() {
        let after = &letters[index + 1..];
        let digits_after = after.iter().take_while(|next| next.is_ascii_digit()).count();
        let is_after_digit = word.ends_with(|last: char| last.is_ascii_digit());
        let is_before_word = after.first().is_some_and(|next| next.is_alphanumeric());
        let is_in_word = match letter {
            ',' => is_after_digit && digits_after == 3, // 8,000
            '.' => is_after_digit && digits_after > 0,  // 13.4
            '-' => word.is_empty() && is_before_word,   // -9
            // With these in it, ">50" or "50+" is not read as the number 50.
            '<' | '>' | '+' => true,
            _ => letter.is_alphanumeric() || letter == '_' || letter == '#',
        };
        if is_in_word {
            word.push(letter);
            continue;
        }
        let is_hyphen = "-–".contains(letter) && !word.is_empty() && is_before_word;
        tokens.push(word);
        word = String::new();
        if "():-–—,;.!?".contains(letter) && !is_hyphen {
            tokens.push(letter.into());
        }
    }
    tokens.push(word);
    tokens.retain(|token| !token.is_empty());
    tokens
}
