//! Writes JSON that is safe to show in a terminal.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Serializer;
use serde_json::ser::PrettyFormatter;

/// Indented JSON without a final newline. What a terminal would act on is written as `\uXXXX`.
///
/// # Panics
/// If the type has no JSON form, as a map whose keys are not text has none.
pub fn to_json(value: &impl Serialize) -> String {
    let mut json = Vec::new();
    write_json(&mut json, value, "  ").expect("only types with a JSON form are printed");
    String::from_utf8(json).expect("JSON is UTF-8")
}

/// As [`to_json`], with any indentation, and without holding the text in memory.
pub fn write_json(out: impl Write, value: &impl Serialize, indent: &str) -> io::Result<()> {
    let formatter = PrettyFormatter::with_indent(indent.as_bytes());
    Ok(value.serialize(&mut Serializer::with_formatter(Escaping(out), formatter))?)
}

/// serde_json writes whole characters, and has escaped those below the space wherever they are inside a string.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|byte| *byte <= b'~') {
            return self.0.write_all(bytes).map(|()| bytes.len());
        }
        let text = str::from_utf8(bytes).map_err(io::Error::other)?;
        let mut written = 0;
        for (at, c) in text.char_indices().filter(|(_, c)| *c > '~' && needs_escape(*c)) {
            write!(self.0, "{}\\u{:04x}", &text[written..at], u32::from(c))?;
            written = at + c.len_utf8();
        }
        self.0.write_all(&bytes[written..]).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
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
    use crate::document::{documents, to_yaml};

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
