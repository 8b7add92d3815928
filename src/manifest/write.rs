//! Writes YAML that means the same in versions 1.1 and 1.2: a string goes unquoted only if neither could take it for
//! anything else.

use std::fmt::Write;

use serde_json::Value;

use super::json::needs_escape;
use super::scalar;

/// One document, without a `---`, ending in a newline. Keys are sorted, as kubectl sorts them.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    node(&mut out, value, 0);
    out
}

/// Writes from the cursor to the end of a line. Further lines start at `indent`.
fn node(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (index, (key, value)) in map.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                entry(out, key, value, indent);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                node(out, item, indent + 2);
            }
        }
        Value::String(text) if indent > 0 && fits_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                pad(out, if line.is_empty() { 0 } else { indent });
                out.extend([line, "\n"]);
            }
        }
        Value::String(text) => {
            string(out, text);
            out.push('\n');
        }
        other => _ = writeln!(out, "{other}"),
    }
}

fn entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    let start = out.len();
    string(out, key);
    // A reader looks only 1,024 characters ahead for the colon.
    if out.len() - start > 1000 {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(out, indent);
    }
    let (inner, below) = match value {
        Value::Array(items) if !items.is_empty() => (indent, true),
        other => (indent + 2, other.as_object().is_some_and(|map| !map.is_empty())),
    };
    out.push_str(if below { ":\n" } else { ": " });
    pad(out, if below { inner } else { 0 });
    node(out, value, inner);
}

fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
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

fn string(out: &mut String, text: &str) {
    if fits_plain(text) {
        return out.push_str(text);
    }
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' | '\t' | '\r' => out.extend(c.escape_default()),
            _ if needs_escape(c) => _ = write!(out, "\\u{:04x}", u32::from(c)),
            _ => out.push(c),
        }
    }
    out.push('"');
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::manifest::documents;

    #[test]
    fn the_layout_is_kubectls() {
        let value = json!({"a": [{"b": 1, "c": ["on", "0644", "--flag=x"]}, []], "d": {"e": "one\n\n two\n"}, "f": {}});
        let expected =
            "a:\n- b: 1\n  c:\n  - \"on\"\n  - \"0644\"\n  - --flag=x\n- []\nd:\n  e: |\n    one\n\n     two\nf: {}\n";
        assert_eq!(to_yaml(&value), expected);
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
            let _ = (documents(&bytes), crate::manifest::pairs(&bytes));
        }
    }
}
