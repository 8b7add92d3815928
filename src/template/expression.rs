//! The patterns of `generate: expression`, such as `user[A-Z0-9]{3}`.
//!
//! What looks like a pattern and is none is refused: copied literally, it would be a password that everyone knows.

use rand::CryptoRng;
use rand::seq::IndexedRandom;

/// The characters that ranges run over, in OpenShift's order, in which `a-Z` is every letter.
const ALPHANUMERIC: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

/// A set of ASCII characters, one bit each.
type Class = u128;

enum Part<'a> {
    Literal(&'a str),
    Random(Class, u8),
}

/// A valid pattern. Its parts are read again when they are needed, because they take ten times the memory of its text.
pub struct Expression<'a> {
    pattern: &'a str,
    length: usize,
}

impl<'a> Expression<'a> {
    pub fn parse(pattern: &'a str) -> Result<Self, String> {
        let mut length = 0;
        for_each_part(pattern, |part| match part {
            Part::Literal(text) => length += text.len(),
            Part::Random(_, count) => length += usize::from(count),
        })?;
        Ok(Self { pattern, length })
    }

    /// The length of every value, in bytes.
    pub fn length(&self) -> usize {
        self.length
    }

    pub fn generate(&self, rng: &mut impl CryptoRng) -> String {
        let mut value = String::with_capacity(self.length);
        let append = |part| match part {
            Part::Literal(text) => value.push_str(text),
            Part::Random(class, length) => {
                let alphabet: Vec<char> = (0..128).filter(|c| class >> c & 1 == 1).map(char::from).collect();
                value.extend((0..length).filter_map(|_| alphabet.choose(rng)));
            }
        };
        for_each_part(self.pattern, append).expect("`parse` has read the same pattern");
        value
    }
}

fn for_each_part<'a>(mut text: &'a str, mut visit: impl FnMut(Part<'a>)) -> Result<(), String> {
    while let Some(close) = text.find("]{") {
        let open = text[..close].rfind('[').ok_or("a ] has no [")?;
        let (length, rest) = text[close + 2..].split_once('}').ok_or("a { has no }")?;
        let length = length.parse().ok().filter(|n| *n > 0).ok_or("a length must be one number, from 1 to 255")?;
        visit(literal(&text[..open])?);
        visit(Part::Random(class(&text[open + 1..close])?, length));
        text = rest;
    }
    literal(text).map(visit)
}

fn literal(text: &str) -> Result<Part<'_>, String> {
    let named_class = text.split('\\').skip(1).any(|after| after.starts_with(['w', 'd', 'a', 'A']));
    let inside = |open, close| text.split(open).skip(1).filter_map(move |after: &str| Some(after.split_once(close)?.0));
    let range = inside('[', ']').any(|class| class.contains('-'));
    let length = inside('{', '}').any(|length| length.starts_with(|c: char| c.is_ascii_digit()));
    if named_class || range || length || text.contains("]+") || text.contains("]*") {
        return Err("random characters need both brackets and a length".into());
    }
    Ok(Part::Literal(text))
}

fn class(text: &str) -> Result<Class, String> {
    let set = |characters: &str| characters.bytes().fold(0, |set: Class, c| set | 1 << c);
    if text.is_empty() || text.starts_with('^') || !text.bytes().all(|c| c.is_ascii_graphic()) {
        return Err("the brackets must list the ASCII characters to choose from, without spaces".into());
    }
    let mut class = 0;
    let mut rest = text;
    while !rest.is_empty() {
        let (members, width) = match *rest.as_bytes() {
            [b'\\', b'w', ..] => (set(ALPHANUMERIC) | set("_"), 2),
            [b'\\', b'd', ..] => (set(&ALPHANUMERIC[52..]), 2),
            [b'\\', b'a', ..] => (set(&ALPHANUMERIC[..52]), 2),
            [b'\\', b'A', ..] => ((0..128u8).filter(u8::is_ascii_punctuation).map(|c| 1 << c).sum(), 2),
            [b'\\', c, ..] if c.is_ascii_punctuation() => (1 << c, 2),
            [b'\\', ..] => return Err(r"the classes are \w, \d, \a and \A".into()),
            [from, b'-', to, ..] => match [from, to].map(|end| ALPHANUMERIC.find(char::from(end))) {
                [Some(from), Some(to)] if from <= to => (set(&ALPHANUMERIC[from..=to]), 3),
                _ => return Err(format!("{} is not a range of letters or digits", &rest[..3])),
            },
            _ => (set(&rest[..1]), 1),
        };
        class |= members;
        rest = &rest[width..];
    }
    Ok(class)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use rand::SeedableRng;
    use rand::rngs::StdRng;

    use super::*;

    fn generate(pattern: &str, seed: u64) -> Result<String, String> {
        Ok(Expression::parse(pattern)?.generate(&mut StdRng::seed_from_u64(seed)))
    }

    #[test]
    fn a_range_includes_both_its_ends() {
        let seen: BTreeSet<char> = generate("[a-c0-1_]{255}", 1).unwrap().chars().collect();
        assert_eq!(String::from_iter(seen), "01_abc");
    }

    #[test]
    fn what_is_not_understood_is_refused() {
        let patterns = r"[a-z] [a-z]+ [ab]* \w{8} \d .{8} [a-z]{0} [a-z]{256} [a-z]{2,4} [^a]{3} [z-a]{3} []{3} [é]{3} [\s]{3} [a-z]{3";
        for pattern in patterns.split(' ') {
            assert!(generate(pattern, 1).is_err(), "{pattern}");
        }
        assert_eq!(generate("[prod] {x} é", 1).unwrap(), "[prod] {x} é");
    }

    proptest! {
        #![proptest_config(crate::template::seeded())]

        #[test]
        fn every_value_matches_its_expression(
            pattern in r"([a-z_é-]{0,3}\[(a-z|A-F|0-9|c-e|\\w|\\d|\\a|\\A|x|_){1,4}\]\{([1-9][0-9]?|255)\}){1,3}[a-z]{0,3}",
            seed: u64,
        ) {
            let classes = [(r"\w", "[:word:]"), (r"\d", "[:digit:]"), (r"\a", "[:alpha:]"), (r"\A", "[:punct:]")];
            let regex = classes.iter().fold(pattern.clone(), |regex, (ours, posix)| regex.replace(ours, posix));
            let value = generate(&pattern, seed).unwrap();
            prop_assert!(regex::Regex::new(&format!("^{regex}$")).unwrap().is_match(&value), "{}", value);
        }

        #[test]
        fn no_pattern_panics(pattern in r"(\[|\]\{|\]|\{|\}|\\|-|\^|[awAz09é]){0,12}") {
            if let Ok(expression) = Expression::parse(&pattern) {
                prop_assert_eq!(generate(&pattern, 1).unwrap().len(), expression.length());
            }
        }
    }
}
