//! kubectl's JSONPath: text with `{...}` in it. It is older than RFC 9535, and the crates for that reject it.
//!
//! Errors continue a sentence that begins with the annotation's name, and quote neither it nor the object.

use std::cmp::Ordering;

use serde_json::Value;

pub const OUTPUT_BYTES: usize = 1 << 20;
const PATH_BYTES: usize = 4096;
const MAX_DEPTH: usize = 16;
/// How many bytes of a path, or of a string that is compared, count as one node.
const NODE_BYTES: usize = 16;

/// How many more nodes may be visited. All the paths of one bind share it, because nothing else runs meanwhile.
pub struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(200_000)
    }
}

type Parsed<T> = Result<T, &'static str>;

enum Part {
    Text(String),
    Select(Path),
    Range(Path, Vec<Part>),
}

type Path = Vec<Step>;

enum Step {
    Root,
    /// The node itself, and all below it.
    Descend,
    Pick(Vec<Pick>),
    Filter(Operand, Option<(&'static [Ordering], Operand)>),
}

enum Pick {
    All,
    Key(String),
    Index(i64),
    Slice(Option<i64>, Option<i64>, usize),
}

enum Operand {
    Literal(Value),
    Path(Path),
}

/// Fills in `template` from `root`. As in kubectl a missing field is empty, but something must be selected.
pub fn render(
    template: &str,
    root: &Value,
    bytes_of: &dyn Fn(&Value) -> Vec<u8>,
    budget: &mut Budget,
) -> Result<Vec<u8>, String> {
    if template.len() > PATH_BYTES {
        return Err(format!("is over the limit of {PATH_BYTES} bytes"));
    }
    let mut parser = Parser { rest: template, depth: 0 };
    let parts = parser
        .parts(false)
        .map_err(|why| format!("is not JSONPath: at byte {}, {why}", template.len() - parser.rest.len()))?;
    let mut run = Run { root, bytes_of, budget, selected: false, output: Vec::new() };
    run.spend(template.len() / NODE_BYTES)?;
    run.write(&parts, root)?;
    if !run.selected && parts.iter().any(|part| !matches!(part, Part::Text(_))) {
        return Err("selects nothing; try it with kubectl get -o jsonpath".into());
    }
    Ok(run.output)
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str, otherwise: &'static str) -> Parsed<()> {
        self.eat(token).then_some(()).ok_or(otherwise)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.depth += 1;
        let parsed = if self.depth > MAX_DEPTH { Err("it nests deeper than 16 levels") } else { parse(self) };
        self.depth -= 1;
        parsed
    }

    fn parts(&mut self, in_range: bool) -> Parsed<Vec<Part>> {
        const UNCLOSED: &str = "a } is expected";
        let mut parts = Vec::new();
        while let Some((text, rest)) = self.rest.split_once('{') {
            parts.push(Part::Text(text.to_owned()));
            self.rest = rest;
            if self.eat("end") {
                self.expect("}", UNCLOSED)?;
                return if in_range { Ok(parts) } else { Err("there is an end without a range") };
            }
            let is_range = self.eat("range");
            let part = match self.quoted()? {
                Some(text) if !is_range => Part::Text(text),
                _ => Part::Select(self.path()?),
            };
            self.expect("}", UNCLOSED)?;
            parts.push(match part {
                Part::Select(path) if is_range => Part::Range(path, self.nested(|parser| parser.parts(true))?),
                other => other,
            });
        }
        parts.push(Part::Text(std::mem::take(&mut self.rest).to_owned()));
        if in_range { Err("a range has no end") } else { Ok(parts) }
    }

    fn path(&mut self) -> Parsed<Path> {
        let mut path = Vec::from_iter(self.eat("$").then_some(Step::Root));
        self.eat("@");
        loop {
            let descends = self.eat("..");
            path.extend(descends.then_some(Step::Descend));
            if descends || self.eat(".") {
                let name = self.until(|c| c.is_whitespace() || ".,[]{}()$@=!<>".contains(c));
                match name.as_str() {
                    "" => {}
                    "*" => path.push(Step::Pick(vec![Pick::All])),
                    _ => path.push(Step::Pick(vec![Pick::Key(name)])),
                }
            } else if self.eat("[") {
                path.push(if self.eat("?(") { self.nested(Self::filter)? } else { self.picks()? });
                self.expect("]", "a ] is expected")?;
            } else {
                return Ok(path);
            }
        }
    }

    /// The text before the first `end` that has no backslash before it.
    fn until(&mut self, end: impl Fn(char) -> bool) -> String {
        let mut text = String::new();
        let mut chars = self.rest.chars();
        while let Some(c) = chars.next().filter(|c| !end(*c)) {
            text.extend(match c {
                '\\' => chars.next().map(|c| match c {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    other => other,
                }),
                other => Some(other),
            });
            self.rest = chars.as_str();
        }
        text
    }

    fn quoted(&mut self) -> Parsed<Option<String>> {
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) else { return Ok(None) };
        let text = self.until(|c| quote.contains(c));
        self.expect(quote, "a quote is not closed").map(|()| Some(text))
    }

    fn integer(&mut self) -> Parsed<Option<i64>> {
        self.rest = self.rest.trim_start();
        let digits = self.until(|c| !c.is_ascii_digit() && c != '-');
        (!digits.is_empty()).then(|| digits.parse().map_err(|_| "a number is expected")).transpose()
    }

    fn picks(&mut self) -> Parsed<Step> {
        let mut picks = vec![self.pick()?];
        while self.eat(",") {
            picks.push(self.pick()?);
        }
        Ok(Step::Pick(picks))
    }

    fn pick(&mut self) -> Parsed<Pick> {
        if self.eat("*") {
            return Ok(Pick::All);
        }
        if let Some(key) = self.quoted()? {
            return Ok(Pick::Key(key));
        }
        let start = self.integer()?;
        if !self.eat(":") {
            return start.map(Pick::Index).ok_or("an index, a slice, a quoted key or * is expected");
        }
        let end = self.integer()?;
        let step = if self.eat(":") { self.integer()? } else { None };
        let step = usize::try_from(step.unwrap_or(1)).ok().filter(|step| *step > 0).ok_or("a step must be above 0")?;
        Ok(Pick::Slice(start, end, step))
    }

    fn filter(&mut self) -> Parsed<Step> {
        use Ordering::{Equal, Greater, Less};
        const OPERATORS: [(&str, &[Ordering]); 6] = [
            ("==", &[Equal]),
            ("!=", &[Less, Greater]),
            ("<=", &[Less, Equal]),
            (">=", &[Greater, Equal]),
            ("<", &[Less]),
            (">", &[Greater]),
        ];
        let left = self.operand()?;
        let comparison = match OPERATORS.into_iter().find(|(operator, _)| self.eat(operator)) {
            Some((_, accepted)) => Some((accepted, self.operand()?)),
            None => None,
        };
        self.expect(")", "a comparison or a ) is expected")?;
        Ok(Step::Filter(left, comparison))
    }

    fn operand(&mut self) -> Parsed<Operand> {
        if let Some(text) = self.quoted()? {
            return Ok(Operand::Literal(text.into()));
        }
        self.rest = self.rest.trim_start();
        if self.rest.starts_with(['@', '$', '.', '[']) {
            return self.path().map(Operand::Path);
        }
        let word = self.until(|c| !c.is_ascii_alphanumeric() && !"+-.".contains(c));
        word.parse().map(Operand::Literal).map_err(|_| "a path, a quoted string, a number or a boolean is expected")
    }
}

struct Run<'a> {
    root: &'a Value,
    bytes_of: &'a dyn Fn(&Value) -> Vec<u8>,
    budget: &'a mut Budget,
    selected: bool,
    output: Vec<u8>,
}

fn children(node: &Value) -> impl Iterator<Item = &Value> {
    node.as_array().into_iter().flatten().chain(node.as_object().into_iter().flat_map(|fields| fields.values()))
}

impl<'a> Run<'a> {
    fn spend(&mut self, nodes: usize) -> Parsed<()> {
        self.budget.0 = self.budget.0.checked_sub(nodes).ok_or("visits too many nodes; select more narrowly")?;
        Ok(())
    }

    fn emit(&mut self, bytes: &[u8]) -> Parsed<()> {
        self.output.extend_from_slice(bytes);
        if self.output.len() > OUTPUT_BYTES { Err("selects more than the limit of 1 MiB") } else { self.spend(1) }
    }

    fn write(&mut self, parts: &[Part], current: &'a Value) -> Parsed<()> {
        for part in parts {
            match part {
                Part::Text(text) => self.emit(text.as_bytes())?,
                Part::Range(path, body) => {
                    self.select(path, current)?.into_iter().try_for_each(|node| self.write(body, node))?;
                }
                Part::Select(path) => {
                    for (index, node) in self.select(path, current)?.into_iter().enumerate() {
                        self.emit(if index == 0 { b"" } else { b" " })?;
                        self.emit(&(self.bytes_of)(node))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn select(&mut self, path: &[Step], current: &'a Value) -> Parsed<Vec<&'a Value>> {
        let selected = self.selected;
        let mut nodes = vec![current];
        for step in path {
            let mut next = Vec::new();
            for node in nodes {
                self.step(step, node, &mut next)?;
            }
            nodes = next;
        }
        // What a filter looked at on the way does not count.
        self.selected = selected || !nodes.is_empty();
        Ok(nodes)
    }

    fn step(&mut self, step: &Step, node: &'a Value, found: &mut Vec<&'a Value>) -> Parsed<()> {
        self.spend(1)?;
        match step {
            Step::Root => found.push(self.root),
            Step::Descend => {
                found.push(node);
                children(node).try_for_each(|child| self.step(step, child, found))?;
            }
            Step::Pick(picks) => {
                for pick in picks {
                    let before = found.len();
                    pick.apply(node, found);
                    self.spend(1 + found.len() - before)?;
                }
            }
            Step::Filter(left, comparison) => {
                for item in node.as_array().into_iter().flatten() {
                    if self.holds(left, comparison.as_ref(), item)? {
                        found.push(item);
                    }
                }
            }
        }
        Ok(())
    }

    fn holds(&mut self, left: &Operand, comparison: Option<&(&[Ordering], Operand)>, item: &'a Value) -> Parsed<bool> {
        let Some(left) = self.value(left, item)? else { return Ok(false) };
        let Some((accepted, right)) = comparison else { return Ok(true) };
        let order = match (left, self.value(right, item)?) {
            (Value::String(left), Some(Value::String(right))) => {
                self.spend(left.len().min(right.len()) / NODE_BYTES)?;
                Some(left.cmp(right))
            }
            (Value::Bool(left), Some(Value::Bool(right))) => Some(left.cmp(right)),
            (Value::Number(left), Some(Value::Number(right))) => left.as_f64().partial_cmp(&right.as_f64()),
            _ => None,
        };
        Ok(order.is_some_and(|order| accepted.contains(&order)))
    }

    fn value<'b>(&mut self, operand: &'b Operand, item: &'a Value) -> Parsed<Option<&'b Value>>
    where
        'a: 'b,
    {
        self.spend(1)?;
        match operand {
            Operand::Literal(value) => Ok(Some(value)),
            Operand::Path(path) => Ok(self.select(path, item)?.first().copied()),
        }
    }
}

impl Pick {
    fn apply<'a>(&self, node: &'a Value, found: &mut Vec<&'a Value>) {
        let items = node.as_array().map_or(&[][..], Vec::as_slice);
        let length = items.len() as i64;
        let from_start = |index: i64| if index < 0 { index + length } else { index };
        let bound = |index: i64| from_start(index).clamp(0, length) as usize;
        match self {
            Self::All => found.extend(children(node)),
            Self::Key(key) => found.extend(node.get(key)),
            Self::Index(index) => found.extend(usize::try_from(from_start(*index)).ok().and_then(|at| items.get(at))),
            Self::Slice(start, end, step) => {
                let slice = items.get(bound(start.unwrap_or(0))..bound(end.unwrap_or(length)));
                found.extend(slice.unwrap_or_default().iter().step_by(*step));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn rendered(template: &str) -> Result<Vec<u8>, String> {
        render(
            template,
            &json!({"a": [{"b": [1, 2, 3]}, {"b": {"c": "d"}}]}),
            &|node| node.to_string().into(),
            &mut Budget::default(),
        )
    }

    #[test]
    fn mistakes_and_excess_are_errors() {
        let nested = |depth| "{range $..*}".repeat(depth) + &"{end}".repeat(depth);
        for (template, error) in [
            ("{.a", "at byte 3, a } is expected"),
            ("{.a[?(@.b=1)]}", "a comparison"),
            ("{.a[::0]}", "step"),
            ("{range .a[*]}", "no end"),
            ("x{.typo}", "selects nothing"),
            ("{.a[?(@.b=='x')]}", "selects nothing"),
            (&nested(10), "too many nodes"),
            (&nested(17), "deeper"),
        ] {
            assert!(rendered(template).is_err_and(|why| why.contains(error)), "{template}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn any_path_gives_a_result_or_says_why_not(path in r#"(\.a|\.\.|\[|\]|\?\(|\)|-?[0-9]|[:,*@$'\\é<]|==){0,12}"#) {
            if let Err(why) = rendered(&format!("{{{path}}}")) {
                prop_assert!(why.starts_with("is not JSONPath: at byte") || why.starts_with("selects nothing"));
            }
        }
    }
}
