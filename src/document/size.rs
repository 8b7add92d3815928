//! How many values a text holds, which decides the memory that it takes once parsed: a map needs 640 bytes, however
//! short it is written.

use serde_json::Value;

use super::{MAX_MAPS, MAX_VALUES};

/// The memory of a value, beside its text.
pub const NODE_SIZE: usize = size_of::<Value>();
/// The memory of a map. Its first entry takes that of eleven.
pub const MAP_SIZE: usize = 20 * NODE_SIZE;
/// What one more key adds to a map, beside its text.
pub const KEY_SIZE: usize = 4 * NODE_SIZE;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    /// Of text.
    pub bytes: usize,
    /// Maps, lists and scalars. A key is not a value.
    pub values: usize,
    pub maps: usize,
    pub lists: usize,
    pub keys: usize,
    pub depth: usize,
}

impl Size {
    /// Counts without parsing, and so without allocating. If `json` is not valid, the part before the mistake is
    /// counted in full.
    pub fn of_json(json: &[u8]) -> Self {
        let mut size = Self { bytes: json.len(), ..Self::default() };
        let mut bytes = json.iter().copied();
        let mut previous = b' ';
        let mut depth = 0usize;
        while let Some(byte) = bytes.next() {
            match byte {
                b'"' => {
                    while let Some(inside) = bytes.next().filter(|inside| *inside != b'"') {
                        if inside == b'\\' {
                            bytes.next();
                        }
                    }
                    size.values += 1;
                }
                b':' if previous == b'"' => (size.values, size.keys) = (size.values - 1, size.keys + 1),
                b'{' | b'[' => {
                    *if byte == b'{' { &mut size.maps } else { &mut size.lists } += 1;
                    depth += 1;
                    size.values += 1;
                    size.depth = size.depth.max(depth);
                }
                b'}' | b']' => depth = depth.saturating_sub(1),
                b',' | b':' => {}
                _ if byte.is_ascii_whitespace() && previous == b'"' => continue,
                _ if byte.is_ascii_whitespace() => {}
                _ => size.values += usize::from(previous.is_ascii_whitespace() || b"{}[],:\"".contains(&previous)),
            }
            previous = byte;
        }
        size
    }

    pub fn has_too_many_values(&self) -> bool {
        self.values > MAX_VALUES || self.maps > MAX_MAPS
    }

    /// About what the parsed values take, without the keys. A list makes room for four items at once.
    pub fn memory(&self) -> usize {
        self.bytes + (self.values - self.maps + 3 * self.lists) * NODE_SIZE + self.maps * MAP_SIZE
    }

    /// Counts the contents of `other` too. The depth stays.
    pub(super) fn add(&mut self, other: &Self) {
        self.bytes += other.bytes;
        self.values += other.values;
        self.maps += other.maps;
        self.lists += other.lists;
        self.keys += other.keys;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_counted_and_text_that_looks_like_them_is_not() {
        let json = br#"{"a" : [1.5e3, true,null, "{[\",:"], "b":{}} 7 []"#;
        let expected = Size { bytes: json.len(), values: 9, maps: 2, lists: 2, keys: 2, depth: 2 };
        assert_eq!(Size::of_json(json), expected);
    }

    #[test]
    fn what_follows_a_mistake_takes_nothing_off_the_count() {
        assert_eq!(Size::of_json(br#"[1, 2, "a"]:::"b":::]]]]"#).values, 4);
    }
}
