//! The headers with which a request is made as another user.

use http::{HeaderName, HeaderValue};

use super::Failure;

pub fn headers<'a>(
    username: &str,
    uid: Option<&str>,
    groups: impl IntoIterator<Item = &'a str>,
    extra: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<Vec<(HeaderName, HeaderValue)>, Failure> {
    let invalid = || Failure::Denied(format!("the identity {username:?} cannot be put in a request's headers"));
    // The server takes an empty user for no impersonation at all.
    if username.is_empty() {
        return Err(invalid());
    }
    let mut headers = vec![("impersonate-user".to_owned(), username)];
    headers.extend(uid.filter(|uid| !uid.is_empty()).map(|uid| ("impersonate-uid".to_owned(), uid)));
    headers.extend(groups.into_iter().map(|group| ("impersonate-group".to_owned(), group)));
    headers.extend(extra.into_iter().map(|(key, value)| (format!("impersonate-extra-{}", escape_key(key)), value)));
    let header = |(name, value): (String, &str)| {
        // On the way a value may lose the spaces at its ends, and so become someone else's.
        let value = HeaderValue::from_bytes(value.as_bytes()).ok().filter(|_| value.trim() == value)?;
        Some((HeaderName::try_from(name).ok()?, value))
    };
    headers.into_iter().map(header).collect::<Option<_>>().ok_or_else(invalid)
}

/// The server lowers a header's name before it unescapes the key, so a capital survives only as an escape.
fn escape_key(key: &str) -> String {
    let escape = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    };
    key.bytes().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_identity_that_would_arrive_as_another_is_refused() {
        for (user, group) in [("", "g"), ("u ", "g"), ("u", " system:masters"), ("u", "g\nx: y")] {
            assert!(headers(user, None, [group], []).is_err(), "{user:?} {group:?}");
        }
        assert_eq!(
            headers("u", None, [], [("a.io/accessKeyId", "v")]).unwrap()[1].0,
            "impersonate-extra-a.io%2faccess%4bey%49d"
        );
    }
}
