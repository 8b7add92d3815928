//! Takes parameter values out of the API server's messages, which quote what they refuse.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Values;

/// A message may quote only a part of a value, or break it up with escapes. Any run of this many bytes counts.
const RUN: usize = 6;
/// A value shorter than this counts only as a word of its own.
const WORD: usize = 4;

/// `message` with `${NAME}` in the place of whatever comes from that parameter's value.
pub fn redact(message: &str, values: &Values) -> String {
    let text = message.to_ascii_lowercase().into_bytes();
    let mut runs: HashMap<&[u8], Vec<usize>> = HashMap::new();
    for length in 1..=RUN {
        text.windows(length).enumerate().for_each(|(at, run)| runs.entry(run).or_default().push(at));
    }
    let in_word = |at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(u8::is_ascii_alphanumeric);
    let mut source: Vec<Option<&str>> = vec![None; text.len()];
    for (name, value) in values {
        for form in forms(value).iter().filter(|form| !form.is_empty()) {
            for run in form.to_ascii_lowercase().windows(form.len().min(RUN)) {
                for at in runs.remove(run).unwrap_or_default() {
                    if run.len() >= WORD || !(in_word(at.checked_sub(1)) || in_word(Some(at + run.len()))) {
                        source[at..at + run.len()].fill(Some(name));
                    }
                }
            }
        }
    }
    let mut out = String::new();
    let mut last = None;
    for (at, c) in message.char_indices() {
        match source[at] {
            None => out.push(c),
            Some(name) if last != source[at] => out.extend(["${", name, "}"]),
            Some(_) => {}
        }
        last = source[at];
    }
    out
}

/// The ways in which a value can come back: as it is, quoted, through a Secret's base64 in either direction, and as
/// the strings inside its JSON.
fn forms(value: &str) -> Vec<Vec<u8>> {
    let mut forms = vec![value.into(), value.trim().into(), BASE64_STANDARD.encode(value).into()];
    let quoted = serde_json::Value::from(value).to_string();
    forms.push(quoted[1..quoted.len() - 1].into());
    forms.extend(BASE64_STANDARD.decode(value).ok().filter(|bytes| bytes.len() >= WORD));
    if value.trim_start().starts_with(['{', '[', '"']) {
        forms.extend(value.split('"').skip(1).step_by(2).map(Vec::from));
    }
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_hidden_however_it_is_quoted() {
        for (value, message, expected) in [
            ("Hunter 2!", r#"Invalid value: "pre-Hunter 2!""#, r#"Invalid value: "pre-${P}""#),
            ("a\"b\nc", r#"value: "a\"b\nc""#, r#"value: "${P}""#),
            ("CorrectHorseBattery", "refused correcthor...", "refused ${P}..."),
            ("hunter2", "data aHVudGVyMg== is weak", "data ${P} is weak"),
            ("aHVudGVyMg==", "hunter2 is weak", "${P} is weak"),
            (r#"{"k": "pin"}"#, "bad pin", "bad ${P}"),
            ("a", "a is not a1 or bad", "${P} is not a1 or bad"),
            ("", "é stays", "é stays"),
        ] {
            assert_eq!(redact(message, &[("P".into(), value.into())].into()), expected);
        }
    }
}
