//! Writes JSON that is safe to show in a terminal.

use std::fmt::Write;

use serde::Serialize;

/// Indented JSON without a final newline. What a terminal would act on is written as `\uXXXX`.
///
/// # Panics
/// If the type has no JSON form, as a map whose keys are not text has none.
pub fn to_json(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("only types with a JSON form are printed");
    // Inside a string, a newline is an escape already.
    let is_raw = |c: char| c != '\n' && needs_escape(c);
    if !json.contains(is_raw) {
        return json;
    }
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        if is_raw(c) {
            _ = write!(out, "\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}

/// Whether a terminal would act on `c` or reorder the text around it, or a YAML reader would drop it, refuse it or take
/// it for a line break.
pub(super) fn needs_escape(c: char) -> bool {
    let direction =
        matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || direction || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifest::{documents, to_yaml};

    #[test]
    fn what_a_terminal_would_act_on_is_written_as_an_escape() {
        for c in ['\u{1b}', '\u{7f}', '\u{85}', '\u{9b}', '\u{200f}', '\u{2028}', '\u{202e}', '\u{2066}'] {
            let value = json!({format!("k{c}"): [format!("é{c}"), format!("one\ntwo{c}\n")]});
            for text in [to_json(&value), to_yaml(&value)] {
                assert!(!text.contains(c) && text.contains('é'), "{text:?}");
                assert_eq!(documents(text.as_bytes()).unwrap(), std::slice::from_ref(&value));
            }
        }
    }
}
