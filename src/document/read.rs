//! Reads a stream of YAML or JSON documents.
//!
//! serde-saphyr parses the YAML. Its deserializer is not used, because no setting makes it give kubectl's values: the
//! test `serde_saphyr_reads_other_values_than_kubectl` has the cases.
//!
//! What an anchor names is shared until the end, and every node knows its size. The limits are thus checked before
//! anything is copied.

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, Tag};

use super::{Error, MAX_DEPTH, MAX_EXPANSION, Size, encoding, scalar};

/// The documents in a file, without the empty ones.
pub fn documents(bytes: &[u8]) -> Result<Vec<Value>, Error> {
    let text = encoding::decode(bytes)?;
    json_or_yaml(&text).map_err(|error| with_hint(error, &text))
}

fn json_or_yaml(text: &str) -> Result<Vec<Value>, Error> {
    let Some(inside) = text.trim_start().strip_prefix(['{', '[']) else { return yaml(text) };
    if Size::of_json(text.as_bytes()).has_too_many_values() {
        return Err(Error::TooManyValues);
    }
    let error = match serde_json::Deserializer::from_str(text).into_iter().collect() {
        Ok(documents) => return Ok(documents),
        Err(error) => error,
    };
    // YAML's flow style starts with a brace too, but seldom with a quoted key.
    let message = error.to_string();
    if !inside.trim_start().starts_with(['"', '/']) || message.starts_with("recursion limit") {
        return yaml(text);
    }
    let cause = message.split(" at line ").next().unwrap_or_default();
    let refusal = Error::syntax(error.line(), format!("{cause} (column {})", error.column()));
    // A trailing comma or a `---` is harmless. But YAML would take NaN for a string, and a comment for part of a key.
    if cause == "trailing comma" || line(text, error.line()).starts_with("---") {
        return yaml(text);
    }
    Err(refusal)
}

fn line(text: &str, number: usize) -> &str {
    text.lines().nth(number.saturating_sub(1)).unwrap_or_default()
}

/// Adds the likely cause, where a parser's own words do not give it away.
fn with_hint(error: Error, text: &str) -> Error {
    let Error::Syntax { line: number, message } = &error else { return error };
    let near = [line(text, number.saturating_sub(1)), line(text, *number)];
    let hint = match () {
        () if near[1].starts_with("```") => "remove the Markdown fence",
        () if near.iter().any(|line| line.contains('\u{a0}')) => "replace the no-break space here or just above",
        () if [near[1], text].iter().any(|text| text.trim_start().starts_with("//")) => "// does not start a comment",
        () => return error,
    };
    Error::syntax(*number, format!("{message}; {hint}"))
}

#[derive(Clone)]
enum Content {
    /// A scalar, or a collection that has ended and shares nothing.
    Value(Value),
    /// The key `<<`.
    Merge,
    List(Vec<Node>),
    /// Keys and values in turn.
    Map(Vec<Node>),
    Shared(Rc<Node>),
}

#[derive(Clone)]
struct Node {
    content: Content,
    line: usize,
}

/// A collection that has begun and not ended.
struct Open {
    children: Vec<Node>,
    is_map: bool,
    line: usize,
    anchor: usize,
    size: Size,
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    anchors: HashMap<usize, (Rc<Node>, Size)>,
    /// Of everything so far, with the aliases expanded.
    total: Size,
    /// The memory that the aliases will add.
    expansion: usize,
    documents: Vec<Node>,
}

fn yaml(text: &str) -> Result<Vec<Value>, Error> {
    let options = granit_parser::options! { emit_comments: false, block_scalar_eof_without_line_feed: true };
    let mut builder = Builder::default();
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| {
            let line = error.marker().line();
            let message = error.info();
            // The scanner reads ahead in flow style, and may meet its own, higher limit first.
            if message.contains("recursion limit") {
                return Error::TooDeep { line };
            }
            Error::syntax(line, format!("{message} (column {})", error.marker().col() + 1))
        })?;
        builder.take(event, span.start.line())?;
    }
    let Builder { documents, anchors, .. } = builder;
    drop(anchors);
    documents.into_iter().map(Node::into_value).filter(|document| document != &Ok(Value::Null)).collect()
}

impl Builder {
    fn take(&mut self, event: Event<'_>, line: usize) -> Result<(), Error> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_key = self.open.last().is_some_and(|open| open.is_map && open.children.len() % 2 == 0);
                let values = usize::from(!is_key);
                let keys = usize::from(is_key);
                let size = Size { bytes: value.len(), values, keys, ..Size::default() };
                self.count(&size, anchor_id)?;
                let plain = matches!(style, ScalarStyle::Plain { .. });
                let content = read_scalar(value, plain, tag.as_deref()).map_err(|why| Error::syntax(line, why))?;
                self.add(Node { content, line }, size, anchor_id);
            }
            Event::SequenceStart { anchor_id, .. } => self.begin(false, anchor_id, line)?,
            Event::MappingStart { anchor_id, .. } => self.begin(true, anchor_id, line)?,
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end()?,
            Event::Alias { anchor_id, .. } => {
                let target = self.anchors.get(&anchor_id).cloned();
                let (target, size) =
                    target.ok_or_else(|| Error::syntax(line, "an alias cannot be inside its own anchor"))?;
                // The anchor may be on a key, and the alias a value.
                let size = Size { values: size.values.max(1), ..size };
                self.expansion += size.memory();
                if self.expansion > MAX_EXPANSION || self.count(&size, 0).is_err() {
                    return Err(Error::Expansion { line });
                }
                if self.open.len() + size.depth > MAX_DEPTH {
                    return Err(Error::TooDeep { line });
                }
                self.add(Node { content: Content::Shared(target), line }, size, 0);
            }
            _ => {}
        }
        Ok(())
    }

    /// An anchor takes about as much memory as a map, and counts as one.
    fn count(&mut self, size: &Size, anchor: usize) -> Result<(), Error> {
        self.total.add(size);
        self.total.maps += usize::from(anchor != 0);
        if self.total.has_too_many_values() { Err(Error::TooManyValues) } else { Ok(()) }
    }

    fn begin(&mut self, is_map: bool, anchor: usize, line: usize) -> Result<(), Error> {
        if self.open.len() == MAX_DEPTH {
            return Err(Error::TooDeep { line });
        }
        let size = Size { values: 1, maps: is_map.into(), lists: (!is_map).into(), depth: 1, ..Size::default() };
        self.count(&size, anchor)?;
        self.open.push(Open { children: Vec::new(), is_map, line, anchor, size });
        Ok(())
    }

    fn end(&mut self) -> Result<(), Error> {
        let Some(Open { mut children, is_map, line, anchor, size }) = self.open.pop() else { return Ok(()) };
        let shares_nothing = children.iter().all(|child| matches!(child.content, Content::Value(_) | Content::Merge));
        if !shares_nothing {
            children.shrink_to_fit();
        }
        let mut node = Node { content: if is_map { Content::Map(children) } else { Content::List(children) }, line };
        if shares_nothing {
            node = Node { content: Content::Value(node.into_value()?), line };
        }
        self.add(node, size, anchor);
        Ok(())
    }

    fn add(&mut self, mut node: Node, size: Size, anchor: usize) {
        if anchor != 0 {
            let line = node.line;
            let target = Rc::new(node);
            self.anchors.insert(anchor, (Rc::clone(&target), size));
            node = Node { content: Content::Shared(target), line };
        }
        let Some(parent) = self.open.last_mut() else { return self.documents.push(node) };
        parent.size.add(&size);
        parent.size.depth = parent.size.depth.max(size.depth + 1);
        parent.children.push(node);
    }
}

fn read_scalar(text: Cow<'_, str>, plain: bool, tag: Option<&Tag>) -> Result<Content, String> {
    let value = match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")).as_ref().map(Option::as_deref) {
        None if plain && text == "<<" => return Ok(Content::Merge),
        None if plain && scalar::is_not_finite(&text) => {
            return Err(format!("{text} is a number that Kubernetes cannot store; put it in quotes"));
        }
        None if plain => scalar::resolve(&text),
        Some(Some("merge")) => return Ok(Content::Merge),
        Some(Some("binary")) => {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
            Some(bytes.and_then(|b| String::from_utf8(b).ok()).ok_or("!!binary must be UTF-8 text in base64")?.into())
        }
        Some(Some(name @ ("null" | "bool" | "int" | "float"))) => {
            let fits = |value: &Value| match value {
                Value::Number(number) => name == "float" || (name == "int" && !number.is_f64()),
                Value::Bool(_) => name == "bool",
                _ => name == "null",
            };
            Some(scalar::resolve(&text).filter(fits).ok_or_else(|| format!("the value is not a !!{name}"))?)
        }
        _ => None,
    };
    Ok(Content::Value(value.unwrap_or_else(|| text.into_owned().into())))
}

impl Node {
    fn into_value(self) -> Result<Value, Error> {
        match self.content {
            Content::Value(value) => Ok(value),
            Content::Merge => Ok("<<".into()),
            Content::Shared(target) => Rc::unwrap_or_clone(target).into_value(),
            Content::List(items) => {
                // `collect` would keep the larger allocation of the nodes.
                let mut values = Vec::with_capacity(items.len());
                for item in items {
                    values.push(item.into_value()?);
                }
                Ok(values.into())
            }
            Content::Map(children) => {
                let mut map = Map::new();
                let mut children = children.into_iter();
                while let (Some(key), Some(value)) = (children.next(), children.next()) {
                    if matches!(key.content, Content::Merge) {
                        merge(&mut map, value.into_value()?, key.line)?;
                    } else {
                        map.insert(key.into_key()?, value.into_value()?);
                    }
                }
                Ok(map.into())
            }
        }
    }

    fn into_key(self) -> Result<String, Error> {
        let line = self.line;
        match self.into_value()? {
            Value::String(key) => Ok(key),
            key @ (Value::Bool(_) | Value::Number(_)) => Ok(key.to_string()),
            _ => Err(Error::syntax(line, "a key must be text; put it, or a value that starts with {, in quotes")),
        }
    }
}

/// As in kubectl, merged keys replace those above the `<<`, and the first map of a list wins.
fn merge(map: &mut Map<String, Value>, sources: Value, line: usize) -> Result<(), Error> {
    let sources = if let Value::Array(list) = sources { list } else { vec![sources] };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else { return Err(Error::syntax(line, "<< takes a map or a list of maps")) };
        map.extend(source);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Result<Vec<Value>, Error> {
        documents(text.as_bytes())
    }

    #[test]
    fn scalars_are_yaml_1_1() {
        let text = "a: [yes, Off, oN, 'on', ~, 0644, 089, 0x1F, 1_000, 1e3, .5, 1:30, 2001-01-01, !!str 1, -inf, 0x+1]";
        let expected = json!([
            true,
            false,
            "oN",
            "on",
            null,
            420,
            89,
            31,
            1000,
            1000,
            0.5,
            "1:30",
            "2001-01-01",
            "1",
            "-inf",
            "0x+1"
        ]);
        assert_eq!(read(text).unwrap()[0]["a"], expected);
    }

    /// `tests/process.rs` has oc confirm these values. Once this fails, try serde-saphyr in this module's place.
    #[test]
    fn serde_saphyr_reads_other_values_than_kubectl() {
        for (text, expected) in [
            ("a: oN", json!({"a": "oN"})),
            ("a: 089", json!({"a": 89})),
            ("yes: a", json!({"true": "a"})),
            ("a: 1\n<<: {a: 2}", json!({"a": 2})),
        ] {
            assert_eq!(read(text).unwrap()[0], expected);
            let duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
            let options = serde_saphyr::options! { legacy_octal_numbers: true, duplicate_keys: duplicate_keys };
            assert_ne!(serde_saphyr::from_str_with_options::<Value>(text, options).ok(), Some(expected), "{text}");
        }
    }

    #[test]
    fn the_number_of_maps_is_limited_in_every_style() {
        let styles: [fn(usize) -> String; 2] = [|n| format!("[{}]", vec!["{}"; n].join(",")), |n| "- {}\n".repeat(n)];
        for maps in styles {
            assert!(read(&maps(crate::document::MAX_MAPS)).is_ok());
            assert_eq!(read(&maps(crate::document::MAX_MAPS + 1)), Err(Error::TooManyValues));
        }
    }

    #[test]
    fn large_integers_keep_every_digit() {
        let read = read("a: [9007199254740993, 18446744073709551615, 123456789012345678901234]").unwrap();
        assert_eq!(read[0]["a"], json!([9007199254740993u64, u64::MAX, "123456789012345678901234"]));
    }

    #[test]
    fn empty_documents_are_skipped_and_the_last_duplicate_key_wins() {
        assert_eq!(
            read("---\n# none\n---\na: 1\na: 2\n...\n---\nb:\n---\n").unwrap(),
            [json!({"a": 2}), json!({"b": null})]
        );
        assert_eq!(read(r#"{"a": 1, "a": 2} {"b": 3}"#).unwrap(), [json!({"a": 2}), json!({"b": 3})]);
        assert_eq!(read("{\"a\": 2}\n---\n{\"b\": 3,}").unwrap(), [json!({"a": 2}), json!({"b": 3})]);
        assert_eq!(read("{a: yes}").unwrap(), [json!({"a": true})]);
    }

    #[test]
    fn a_syntax_error_has_its_line() {
        for text in [
            "a: 1\nb: 2\n c: 3\n",
            "a:\n  - 1\nb: *none\n",
            "a: 1\nb: 2\nc: &c [*c]\n",
            "a: 1\nb: 2\nc: .inf\n",
            "a: 1\nb: 2\nc: {{ X }}\n",
            "{\n\"a\": \"1\"\n\"b\": 2}",
            "{\n\"a\": 1,\n\"b\": NaN}",
            "{\n\"a\": 1,\n// why\n\"b\": 2}",
        ] {
            assert!(matches!(read(text), Err(Error::Syntax { line: 3, .. })), "{text}: {:?}", read(text));
        }
    }

    #[test]
    fn nesting_is_limited_in_every_style() {
        let styles: [fn(usize) -> String; 4] = [
            |n| "[".repeat(n) + &"]".repeat(n),
            |n| "{\"a\":".repeat(n) + "1" + &"}".repeat(n),
            |n| "- ".repeat(n) + "1",
            |n| format!("a: &a {}{}\nb: [*a]", "[".repeat(n - 2), "]".repeat(n - 2)),
        ];
        for nest in styles {
            assert!(read(&nest(MAX_DEPTH)).is_ok());
            for depth in [MAX_DEPTH + 1, 100_000] {
                assert!(matches!(read(&nest(depth)), Err(Error::TooDeep { .. })), "{:?}", read(&nest(depth)));
            }
        }
    }
}
