//! Turns a file's bytes into text: UTF-8, or UTF-16 with a byte-order mark, as PowerShell's `>` writes it.

use std::borrow::Cow;

use super::{Error, MAX_FILE};

/// The text, without its byte-order mark and with `\n` for every line ending.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    if bytes.len() > MAX_FILE {
        return Err(Error::TooLarge);
    }
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if let Some(at) = text.find(|c| c == '\0' || (is_damaged && c == char::REPLACEMENT_CHARACTER)) {
        let line = 1 + text[..at].matches('\n').count();
        return Err(Error::syntax(line, "this is not UTF-8 text; save the file as UTF-8"));
    }
    // A file that was converted twice has a second byte-order mark.
    let is_clean = !text.contains('\r') && !text.starts_with('\u{feff}');
    Ok(if is_clean {
        text
    } else {
        text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n").into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_saved_on_windows_read_the_same() {
        let text = "\u{feff}a: é\r\nb: 😀\r\n";
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes).unwrap(), "a: é\nb: 😀\n");
        }
    }

    #[test]
    fn another_encoding_is_refused_with_its_line() {
        assert!(matches!(decode(b"a: 1\nb: caf\xe9"), Err(Error::Syntax { line: 2, .. })));
        assert!(matches!(decode(b"a\0:\0"), Err(Error::Syntax { line: 1, .. })));
    }
}
