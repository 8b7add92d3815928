//! Turns a file's bytes into text: UTF-8, or UTF-16 with a byte-order mark, as PowerShell's `>` writes it.

use std::borrow::Cow;

use super::{Error, MAX_FILE};

/// The text, without its byte-order mark and with `\n` for every line ending.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    if bytes.len() > MAX_FILE {
        return Err(Error::TooLarge);
    }
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => Cow::Owned(utf16(rest, u16::from_le_bytes)?),
        [0xfe, 0xff, rest @ ..] => Cow::Owned(utf16(rest, u16::from_be_bytes)?),
        _ => {
            let text = str::from_utf8(bytes).map_err(|error| not_text(&bytes[..error.valid_up_to()]))?;
            Cow::Borrowed(text.trim_start_matches('\u{feff}'))
        }
    };
    if let Some(at) = text.find('\0') {
        return Err(not_text(&text.as_bytes()[..at]));
    }
    Ok(if text.contains('\r') { Cow::Owned(text.replace("\r\n", "\n").replace('\r', "\n")) } else { text })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Error> {
    let (units, odd) = bytes.as_chunks();
    let mut text = String::with_capacity(units.len());
    for c in char::decode_utf16(units.iter().copied().map(unit)) {
        text.push(c.map_err(|_| not_text(text.as_bytes()))?);
    }
    if odd.is_empty() { Ok(text) } else { Err(not_text(text.as_bytes())) }
}

fn not_text(before: &[u8]) -> Error {
    let line = 1 + before.iter().filter(|byte| **byte == b'\n').count();
    Error::syntax(line, "this is not UTF-8 text; save the file as UTF-8")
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
