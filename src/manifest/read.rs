//! Reads a stream of YAML or JSON documents.
//!
//! YAML is first read into a tree whose aliases are shared, and whose nodes know their size and depth. The limits are
//! thus checked before anything is copied.

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, Tag};

use super::{Error, MAP_SIZE, MAX_DEPTH, MAX_EXPANSION, NODE_SIZE, encoding, scalar};

/// The documents in a file, without the empty ones.
pub fn documents(bytes: &[u8]) -> Result<Vec<Value>, Error> {
    let text = encoding::decode(bytes)?;
    json_or_yaml(&text).map_err(|error| with_hint(error, &text))
}

fn json_or_yaml(text: &str) -> Result<Vec<Value>, Error> {
    let Some(inside) = text.trim_start().strip_prefix(['{', '[']) else { return yaml(text) };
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
    Scalar(Value),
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
    size: usize,
    depth: usize,
}

#[derive(Default)]
struct Builder {
    /// The collections that have begun and not ended, each with its anchor.
    open: Vec<(Node, usize)>,
    anchors: HashMap<usize, Rc<Node>>,
    expansion: usize,
    documents: Vec<Node>,
}

fn yaml(text: &str) -> Result<Vec<Value>, Error> {
    let options = granit_parser::options! { emit_comments: false, block_scalar_eof_without_line_feed: true };
    let mut builder = Builder::default();
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| {
            let (line, message) = (error.marker().line(), error.info());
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
                let size = NODE_SIZE + value.len();
                let plain = matches!(style, ScalarStyle::Plain { .. });
                let content = read_scalar(value, plain, tag.as_deref()).map_err(|why| Error::syntax(line, why))?;
                self.add(Node { content, line, size, depth: 0 }, anchor_id);
            }
            Event::SequenceStart { anchor_id, .. } => self.begin(Content::List(Vec::new()), anchor_id, line)?,
            Event::MappingStart { anchor_id, .. } => self.begin(Content::Map(Vec::new()), anchor_id, line)?,
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                if let Some((node, anchor)) = self.open.pop() {
                    self.add(node, anchor);
                }
            }
            Event::Alias { anchor_id, .. } => {
                let target = self.anchors.get(&anchor_id).cloned();
                let target = target.ok_or_else(|| Error::syntax(line, "an alias cannot be inside its own anchor"))?;
                self.expansion += target.size;
                if self.expansion > MAX_EXPANSION {
                    return Err(Error::Expansion { line });
                }
                if self.open.len() + target.depth > MAX_DEPTH {
                    return Err(Error::TooDeep { line });
                }
                self.add(Node::shared(target, line), 0);
            }
            _ => {}
        }
        Ok(())
    }

    fn begin(&mut self, content: Content, anchor: usize, line: usize) -> Result<(), Error> {
        if self.open.len() == MAX_DEPTH {
            return Err(Error::TooDeep { line });
        }
        let size = if matches!(content, Content::Map(_)) { MAP_SIZE } else { NODE_SIZE };
        self.open.push((Node { content, line, size, depth: 1 }, anchor));
        Ok(())
    }

    fn add(&mut self, mut node: Node, anchor: usize) {
        if anchor != 0 {
            let (line, target) = (node.line, Rc::new(node));
            self.anchors.insert(anchor, Rc::clone(&target));
            node = Node::shared(target, line);
        }
        match self.open.last_mut() {
            Some((Node { content: Content::List(children) | Content::Map(children), size, depth, .. }, _)) => {
                *size += node.size;
                *depth = (*depth).max(node.depth + 1);
                children.push(node);
            }
            _ => self.documents.push(node),
        }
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
    Ok(Content::Scalar(value.unwrap_or_else(|| text.into_owned().into())))
}

impl Node {
    fn shared(target: Rc<Self>, line: usize) -> Self {
        Self { line, size: target.size, depth: target.depth, content: Content::Shared(target) }
    }

    fn into_value(self) -> Result<Value, Error> {
        match self.content {
            Content::Scalar(value) => Ok(value),
            Content::Merge => Ok("<<".into()),
            Content::Shared(target) => Rc::unwrap_or_clone(target).into_value(),
            Content::List(items) => items.into_iter().map(Self::into_value).collect(),
            Content::Map(children) => {
                let (mut map, mut children) = (Map::new(), children.into_iter());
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
