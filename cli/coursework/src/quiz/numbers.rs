//! Reads a whole number that is written in digits or in English words.

const SMALL: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen \
                     fourteen fifteen sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";

/// The number that `words` starts with, and how many words it takes up.
pub fn read(words: &[String]) -> Option<(i64, usize)> {
    let first = words.first()?.as_str();
    let second = words.get(1).map_or("", String::as_str);
    if first == "minus" || first == "negative" {
        let (number, length) = read(&words[1..])?;
        return Some((number.checked_neg()?, length + 1));
    }
    if let Some(tens) = position(TENS, first) {
        let units = position(SMALL, second).filter(|units| (1..10).contains(units));
        return Some(((tens + 2) * 10 + units.unwrap_or(0), if units.is_some() { 2 } else { 1 }));
    }
    if let Some(scale) = scale(second) {
        let count = if first == "a" { 1 } else { simple(first)? };
        return Some((count.checked_mul(scale)?, 2));
    }
    let number = match first {
        "none" | "nothing" => 0,
        "once" => 1,
        "twice" => 2,
        "thrice" => 3,
        _ => scale(first).or(simple(first))?,
    };
    Some((number, 1))
}

/// A number in one word: `seven`, `8,000`, `0x400`, `10ms` or `2x`.
pub fn simple(word: &str) -> Option<i64> {
    if let Some(digits) = word.strip_prefix("0x") {
        return i64::from_str_radix(digits, 16).ok();
    }
    let digits = word.trim_end_matches("ms").trim_end_matches('x').trim_end_matches(".0");
    position(SMALL, word).or(digits.replace([',', '_'], "").parse().ok())
}

fn scale(word: &str) -> Option<i64> {
    match word {
        "hundred" => Some(100),
        "thousand" => Some(1000),
        _ => None,
    }
}

fn position(list: &str, word: &str) -> Option<i64> {
    list.split(' ').position(|name| name == word).map(|index| index as i64)
}
