//! What an instance may hold. One controller has the objects of every tenant's instances in its memory.

use super::Error;
use crate::document::Size;

/// What the template may take in memory, and what its parameters may add to that.
pub const MAX_INSTANCE_MEMORY: usize = 16 << 20;
/// A Secret holds 1 MiB, the salt included.
pub const MAX_VALUE_BYTES: usize = 1000 << 10;

/// Refuses JSON that would take too much memory once it is parsed, without parsing it.
pub fn check_weight(json: &str) -> Result<(), Error> {
    if Size::of_json(json.as_bytes()).memory() > MAX_INSTANCE_MEMORY { Err(Error::InstanceSize) } else { Ok(()) }
}

/// Refuses values, each a name and a length, that no Secret can hold.
pub(super) fn check_values<'a>(values: impl Iterator<Item = (&'a str, usize)>) -> Result<(), Error> {
    let mut total = 0;
    for (name, length) in values {
        let is_key = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        if !is_key || name.len() > 253 || matches!(name, "" | ".") || name.starts_with("..") {
            let name = crate::model::text::clip(name, 80);
            return Err(Error::Invalid(format!(
                "the value of the parameter {name:?} cannot be stored; name it with letters, digits and _"
            )));
        }
        total += name.len() + length;
    }
    if total > MAX_VALUE_BYTES { Err(Error::ValuesSize) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn maps_weigh_more_than_text_that_looks_like_them() {
        let maps = json!(vec![json!({"": {}}); 14_000]);
        assert_eq!(check_weight(&maps.to_string()), Err(Error::InstanceSize));
        assert_eq!(check_weight(&json!([maps.to_string()]).to_string()), Ok(()));
    }
}
