//! Reads parameter files: `NAME=value` lines, with comments, `export`, `NAME: value` and quotes.
//!
//! No message quotes the file, because any part of it may be a password.

use super::{Error, MAX_MAPS, encoding};

#[derive(Debug, PartialEq)]
pub struct Pair {
    pub line: usize,
    pub name: String,
    pub value: String,
}

/// The assignments in a file, in order.
pub fn pairs(bytes: &[u8]) -> Result<Vec<Pair>, Error> {
    let text = encoding::decode(bytes)?;
    let mut lines = text.lines().zip(1..);
    let mut pairs = Vec::new();
    while let Some((text, line)) = lines.next() {
        let text = text.trim_start();
        if text.is_empty() || text.starts_with('#') || text.trim_end() == "---" {
            continue;
        }
        let text = text.strip_prefix("export").filter(|rest| rest.starts_with(char::is_whitespace)).unwrap_or(text);
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        let Some((name, rest)) = text.split_once(['=', ':']).filter(|(name, _)| is_name(name.trim())) else {
            return Err(Error::syntax(line, "expected NAME=value; a value of several lines goes in quotes"));
        };
        let value = match rest.trim_start().split_at_checked(1) {
            Some((quote @ ("\"" | "'"), first)) => {
                let lines = std::iter::once(first).chain(lines.by_ref().map(|(text, _)| text));
                quoted(quote == "\"", lines).ok_or_else(|| Error::syntax(line, "the value's quote is never closed"))?
            }
            _ => unquoted(rest).to_owned(),
        };
        if pairs.len() == MAX_MAPS {
            return Err(Error::syntax(line, format!("the file passes the limit of {MAX_MAPS} assignments")));
        }
        pairs.push(Pair { line, name: name.trim().to_owned(), value });
    }
    Ok(pairs)
}

/// A comment starts at a `#` after a space. One inside a word belongs to the value.
fn unquoted(text: &str) -> &str {
    let comment = text.match_indices('#').map(|(at, _)| at).find(|at| text[..*at].ends_with(char::is_whitespace));
    text[..comment.unwrap_or(text.len())].trim()
}

/// Whether `rest`, which follows a quote, is a comment at most. In `'a'#b'` it is more of the value.
fn is_the_end(rest: &str, quote: char) -> bool {
    match rest.strip_prefix('#') {
        Some(after) => !after.contains(quote),
        None => matches!(rest.trim_start().chars().next(), None | Some('#')),
    }
}

/// Reads up to the quote that only a comment follows. Escapes count in double quotes alone.
fn quoted<'a>(double: bool, lines: impl Iterator<Item = &'a str>) -> Option<String> {
    let quote = if double { '"' } else { '\'' };
    let mut value = String::new();
    for (index, line) in lines.enumerate() {
        let first = index == 0;
        let mut chars = line.chars();
        let mut stray_quote = false;
        while let Some(c) = chars.next() {
            if c == quote && is_the_end(chars.as_str(), quote) {
                return (!stray_quote || first).then_some(value);
            }
            stray_quote |= c == quote;
            let escaped = match chars.clone().next().filter(|_| double && c == '\\') {
                Some('n') => Some('\n'),
                Some('r') => Some('\r'),
                other => other.filter(|c| "\\\"$`!".contains(*c)),
            };
            value.push(escaped.inspect(|_| _ = chars.next()).unwrap_or(c));
        }
        // After `A="x" y`, going on would swallow the assignments that follow.
        if stray_quote {
            return None;
        }
        value.push('\n');
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_people_write_them() {
        for (text, value) in [
            ("# note\r\n\r\nA=x\r\n", "x"),
            ("export A = x y  # note", "x y"),
            ("export\u{a0}A=x\u{a0}#\u{a0}note", "x"),
            ("A: c=d", "c=d"),
            ("A=http://h/p#part", "http://h/p#part"),
            ("A=", ""),
            ("A=it's $HOME", "it's $HOME"),
            (r#"A=" x # y " # note"#, " x # y "),
            (r#"A="a\nb\"c\\d\e""#, "a\nb\"c\\d\\e"),
            (r#"A="{"a":1}""#, r#"{"a":1}"#),
            ("A='pa'#ss'", "pa'#ss"),
            ("A='x'#note", "x"),
            (r"A='a\nb'", r"a\nb"),
            ("A='one\n two'", "one\n two"),
        ] {
            let read = pairs(text.as_bytes()).unwrap();
            assert_eq!(read.iter().map(|p| (&*p.name, &*p.value)).collect::<Vec<_>>(), [("A", value)], "{text}");
        }
    }

    #[test]
    fn a_bad_line_is_named_and_not_shown() {
        for text in ["A=1\nhunter2", "A=1\nB=\"hunter2\nC=3", "A=1\nB=\"hunter2\nC=\"3\"", "A=1\nmy hunter2=x"] {
            let error = pairs(text.as_bytes()).unwrap_err().to_string();
            assert!(error.starts_with("line 2: ") && !error.contains("hunter2"), "{error}");
        }
    }
}
