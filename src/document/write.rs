//! Writes YAML that means the same in versions 1.1 and 1.2: a string goes unquoted only if neither could take it for
//! anything else.
//!
//! serde-saphyr's writer is not used, because it passes characters that reorder a terminal's text as they are. The test
//! `serde_saphyr_writes_what_a_terminal_would_act_on` shows that.

use std::io::{self, Write};

use serde_json::Value;

use super::json::needs_escape;
use super::scalar;

/// One document, without a `---`, ending in a newline. Keys are sorted, as kubectl sorts them.
pub fn to_yaml(value: &Value) -> String {
    let mut yaml = Vec::new();
    write_yaml(&mut yaml, value).expect("a Vec takes any write");
    String::from_utf8(yaml).expect("only whole characters were written")
}

/// As [`to_yaml`], without holding the text in memory. Indentation can make it a hundred times the size of the value.
pub fn write_yaml(mut out: impl Write, value: &Value) -> io::Result<()> {
    node(&mut out, value, 0)
}

/// Writes from the cursor to the end of a line. Further lines start at `indent`.
fn node(out: &mut impl Write, value: &Value, indent: usize) -> io::Result<()> {
    match value {
        Value::Object(map) if !map.is_empty() => map.iter().enumerate().try_for_each(|(index, (key, value))| {
            pad(out, if index == 0 { 0 } else { indent })?;
            entry(out, key, value, indent)
        }),
        Value::Array(items) if !items.is_empty() => items.iter().enumerate().try_for_each(|(index, item)| {
            pad(out, if index == 0 { 0 } else { indent })?;
            out.write_all(b"- ")?;
            node(out, item, indent + 2)
        }),
        Value::String(text) if indent > 0 && fits_block(text) => {
            out.write_all(if text.ends_with('\n') { b"|\n" } else { b"|-\n" })?;
            text.lines().try_for_each(|line| {
                pad(out, if line.is_empty() { 0 } else { indent })?;
                writeln!(out, "{line}")
            })
        }
        Value::String(text) => string(out, text).and_then(|()| writeln!(out)),
        other => writeln!(out, "{other}"),
    }
}

fn entry(out: &mut impl Write, key: &str, value: &Value, indent: usize) -> io::Result<()> {
    // A reader looks only 1,024 characters ahead for the colon.
    let written = |c| if needs_escape(c) { 6 } else { c.len_utf8() + usize::from(matches!(c, '"' | '\\')) };
    if key.chars().map(written).sum::<usize>() > 1000 {
        out.write_all(b"? ")?;
        string(out, key)?;
        writeln!(out)?;
        pad(out, indent)?;
    } else {
        string(out, key)?;
    }
    let (inner, below) = match value {
        Value::Array(items) if !items.is_empty() => (indent, true),
        other => (indent + 2, other.as_object().is_some_and(|map| !map.is_empty())),
    };
    out.write_all(if below { b":\n" } else { b": " })?;
    pad(out, if below { inner } else { 0 })?;
    node(out, value, inner)
}

fn pad(out: &mut impl Write, width: usize) -> io::Result<()> {
    const SPACES: [u8; 64] = [b' '; 64];
    (0..width).step_by(SPACES.len()).try_for_each(|done| out.write_all(&SPACES[..SPACES.len().min(width - done)]))
}

fn fits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.lines().all(|line| !line.ends_with(' '))
        && !text.contains(|c| c != '\n' && needs_escape(c))
}

fn fits_plain(text: &str) -> bool {
    text.strip_prefix("--").unwrap_or(text).starts_with(|c: char| c.is_ascii_alphabetic() || "/$".contains(c))
        && text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && (text.len() > "false".len() || scalar::resolve(&text.to_ascii_lowercase()).is_none())
}

fn string(out: &mut impl Write, text: &str) -> io::Result<()> {
    if fits_plain(text) {
        return out.write_all(text.as_bytes());
    }
    out.write_all(b"\"")?;
    text.chars().try_for_each(|c| match c {
        '"' | '\\' | '\n' | '\t' | '\r' => write!(out, "{}", c.escape_default()),
        _ if needs_escape(c) => write!(out, "\\u{:04x}", u32::from(c)),
        _ => out.write_all(c.encode_utf8(&mut [0; 4]).as_bytes()),
    })?;
    out.write_all(b"\"")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::document::documents;

    #[test]
    fn the_layout_is_kubectls() {
        let value = json!({"a": [{"b": 1, "c": ["on", "0644", "--flag=x"]}, []], "d": {"e": "one\n\n two\n"}, "f": {}});
        let expected =
            "a:\n- b: 1\n  c:\n  - \"on\"\n  - \"0644\"\n  - --flag=x\n- []\nd:\n  e: |\n    one\n\n     two\nf: {}\n";
        assert_eq!(to_yaml(&value), expected);
    }

    /// Once this fails, try serde-saphyr in this module's place.
    #[test]
    fn serde_saphyr_writes_what_a_terminal_would_act_on() {
        let value = json!({"a": "x\u{202e}y"});
        assert_eq!(to_yaml(&value), "a: \"x\\u202ey\"\n");
        assert!(serde_saphyr::to_string(&value).unwrap().contains('\u{202e}'));
    }

    fn values() -> impl Strategy<Value = Value> {
        let text = || "(yes|No|~|null|<<|---|0x1|1e3|[a-c]|[ \n]|[\t\r:#'\"\\\\|>&*!%@`,{}\\[\\]?.-]|\\PC|[\u{0}\u{85}\u{2028}\u{feff}]){0,6}|k{1100}";
        let leaf = prop_oneof![
            4 => text().prop_map(Value::from),
            1 => any::<i64>().prop_map(Value::from),
            1 => any::<Option<bool>>().prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 24, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 512, ..Default::default() })]

        #[test]
        fn what_is_written_reads_back_unchanged(value in values()) {
            let document = json!({"a": value});
            prop_assert_eq!(documents(to_yaml(&document).as_bytes()), Ok(vec![document]));
        }

        #[test]
        fn damaged_yaml_never_panics(value in values(), at in any::<prop::sample::Index>(), byte in 0..128u8) {
            let mut bytes = to_yaml(&value).into_bytes();
            *at.get_mut(&mut bytes) = byte;
            let _ = (documents(&bytes), crate::document::pairs(&bytes));
        }
    }
}
