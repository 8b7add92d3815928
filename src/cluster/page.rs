//! Reads one page of a list as it arrives, with one item in memory at a time.
//!
//! It only finds where each item begins and ends. serde parses the items, and the *outline* that is left of the page
//! when a `0` stands for each of them.

use serde::Deserialize;

use super::Failure;
use super::wire::parse;

/// The most bytes of one item, and of the outline. etcd stores no object of more than 1.5 MiB unless it is told to.
const LARGEST: usize = 32 << 20;
/// How many brackets are open between two items.
const IN_THE_LIST: usize = 2;

#[derive(Default)]
pub struct Page {
    outline: Vec<u8>,
    item: Vec<u8>,
    /// How many brackets are open.
    depth: usize,
    is_in_items: bool,
    is_in_a_string: bool,
    is_after_a_backslash: bool,
}

#[derive(Deserialize)]
struct Outline {
    metadata: ListMeta,
    // A list always has this field, even if null. An answer without it must not pass for an empty list.
    #[serde(rename = "items", deserialize_with = "Option::deserialize")]
    _zeros: Option<Vec<u8>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMeta {
    pub resource_version: String,
    /// Empty on the last page.
    pub r#continue: String,
}

impl Page {
    /// Hands `each` the items that end in `piece`.
    pub fn read(&mut self, piece: &[u8], each: &mut impl FnMut(&str) -> Result<(), Failure>) -> Result<(), Failure> {
        // Up to here, `piece` has been copied to the outline or the item.
        let mut copied = 0;
        let mut at = 0;
        while at < piece.len() {
            let byte = piece[at];
            if self.is_after_a_backslash {
                self.is_after_a_backslash = false;
            } else if self.is_in_a_string {
                let Some(plain) = memchr::memchr2(b'"', b'\\', &piece[at..]) else { break };
                at += plain;
                self.is_after_a_backslash = piece[at] == b'\\';
                self.is_in_a_string = self.is_after_a_backslash;
            } else if byte == b'"' {
                self.is_in_a_string = true;
            } else if byte == b'{' || byte == b'[' {
                if !self.is_in_an_item() {
                    self.outline.extend_from_slice(&piece[copied..at]);
                    copied = at;
                }
                self.open_bracket();
            } else if byte == b'}' || byte == b']' {
                let was_in_an_item = self.is_in_an_item();
                self.depth = self.depth.saturating_sub(1);
                if was_in_an_item && !self.is_in_an_item() {
                    self.item.extend_from_slice(&piece[copied..=at]);
                    copied = at + 1;
                    self.deliver(each)?;
                }
            }
            at += 1;
        }
        let unfinished = if self.is_in_an_item() { &mut self.item } else { &mut self.outline };
        unfinished.extend_from_slice(&piece[copied..]);
        if unfinished.len() > LARGEST {
            return Err(Failure::Unavailable(format!("the list has an object of more than {} MiB", LARGEST >> 20)));
        }
        Ok(())
    }

    /// Fails unless what was read is a whole list.
    pub fn end(self) -> Result<ListMeta, Failure> {
        Ok(parse::<Outline>(&self.outline)?.metadata)
    }

    fn is_in_an_item(&self) -> bool {
        self.is_in_items && self.depth > IN_THE_LIST
    }

    fn open_bracket(&mut self) {
        self.depth += 1;
        if self.depth == IN_THE_LIST {
            self.is_in_items = ends_with_the_items_key(&self.outline);
        } else if self.depth == IN_THE_LIST + 1 && self.is_in_items {
            self.outline.push(b'0');
        }
    }

    fn deliver(&mut self, each: &mut impl FnMut(&str) -> Result<(), Failure>) -> Result<(), Failure> {
        let Ok(json) = std::str::from_utf8(&self.item) else {
            return Err(Failure::Unavailable("the answer is not UTF-8".into()));
        };
        each(json)?;
        self.item.clear();
        Ok(())
    }
}

fn ends_with_the_items_key(json: &[u8]) -> bool {
    let Some(key) = json.trim_ascii_end().strip_suffix(b":") else { return false };
    key.trim_ascii_end().strip_suffix(b"\"items\"").is_some_and(|before| !before.ends_with(b"\\"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(json: &[u8], piece_size: usize) -> Result<(Vec<Value>, ListMeta), Failure> {
        let mut page = Page::default();
        let mut items = Vec::new();
        let mut each = |item: &str| {
            items.push(parse(item.as_bytes())?);
            Ok(())
        };
        for piece in json.chunks(piece_size) {
            page.read(piece, &mut each)?;
        }
        Ok((items, page.end()?))
    }

    fn tricky_list() -> Value {
        json!({
            "a\"items": [{"not": "an item"}],
            "apiVersion": "\"items\":[{",
            "items": [{"text": "}]\\", "items": [{"é": "\"{"}]}, {}, {"deep": [[[{"a": "\\\""}]]]}],
            "metadata": {"resourceVersion": "7", "continue": "next", "items": [{}]},
        })
    }

    #[test]
    fn the_items_are_the_same_wherever_the_pieces_end() {
        let list = tricky_list();
        for json in [format!("{list}"), format!("{list:#}\n")] {
            for piece_size in 1..=json.len() {
                let (items, metadata) = read(json.as_bytes(), piece_size).unwrap();
                assert_eq!(json!(items), list["items"]);
                assert_eq!((&*metadata.resource_version, &*metadata.r#continue), ("7", "next"));
            }
        }
    }

    #[test]
    fn a_list_that_broke_off_is_never_a_shorter_list() {
        let json = r#"{"metadata":{},"items":[{"a":"b"},{"c":[1]}]}"#;
        for length in 0..json.len() {
            assert!(read(&json.as_bytes()[..length], 5).is_err(), "{}", &json[..length]);
        }
    }

    #[test]
    fn only_a_list_is_an_empty_list() {
        for empty in [r#"{"metadata":{},"items":[]}"#, r#"{"metadata":{},"items":null}"#] {
            assert!(read(empty.as_bytes(), 4).unwrap().0.is_empty());
        }
        let others = [
            r#"{"metadata":{},"kind":"Status"}"#,
            r#"{"metadata":{},"items":{"a":{}}}"#,
            r#"{"metadata":{},"items":[null]}"#,
            r#"{"metadata":{},"items":[{}{}]}"#,
            r#"{"metadata":{},"items":[{}]}{"kind":"Status"}"#,
            "<html>]]}</html>",
        ];
        for other in others {
            assert!(read(other.as_bytes(), 4).is_err(), "{other}");
        }
    }
}
