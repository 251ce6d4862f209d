use std::collections::{BTreeMap, HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};
use serde_json::Value;

use super::{
    joined::{Joined, Replaced},
    node::{Content, Node},
    scalar::{self, Scalars},
};

/// Leaves room below serde_json's limit of 128 for the lists and managed fields that wrap an object on its way back.
pub(super) const DEEPEST: usize = 100;
const ALIAS_MIB: usize = 128;

pub(super) struct Parsed {
    pub root: Node,
    /// Keys written twice in one map, with the line of the later one.
    pub repeated: Vec<(String, usize)>,
    pub joined: Vec<Joined>,
}

/// What a value is to Kubernetes, as far as its place in the document tells.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Object,
    /// The `items` of a List.
    Items,
    Item,
    Other,
}

pub(super) struct ParseError {
    pub line: usize,
    pub problem: String,
    pub fix: &'static str,
}

fn error<T>(line: usize, problem: impl Into<String>, fix: &'static str) -> Result<T, ParseError> {
    Err(ParseError { line, problem: problem.into(), fix })
}

/// The memory that anchors and aliases have taken in one file.
#[derive(Default)]
pub(super) struct AliasBudget(usize);

impl AliasBudget {
    pub fn is_spent(&self) -> bool {
        self.0 > ALIAS_MIB << 20
    }

    fn copy(&mut self, node: &Node, line: usize, depth: usize) -> Result<Node, ParseError> {
        let (bytes, below) = node.bytes_and_depth();
        self.0 += bytes;
        if self.is_spent() {
            let problem = format!("its aliases expand past the limit of {ALIAS_MIB} MiB");
            return error(line, problem, "nest fewer aliases inside one another");
        }
        if depth + below > DEEPEST { too_deep(line) } else { Ok(node.clone()) }
    }
}

fn too_deep<T>(line: usize) -> Result<T, ParseError> {
    error(line, format!("it nests deeper than the limit of {DEEPEST} levels"), "flatten the value")
}

/// Text that was pasted from a web page or a chat goes wrong in ways that the parser's words do not suggest.
fn syntax_fix(text: &str, line: usize) -> &'static str {
    let near = || text.lines().take(line).skip(line.saturating_sub(2));
    if near().any(|line| line.starts_with("```")) {
        "remove the ``` lines, which are Markdown"
    } else if near().any(|line| line.contains('\u{a0}')) {
        "this line or the one before has a no-break space (U+00A0); make it a plain space"
    } else {
        "check the indentation (spaces, not tabs), quotes and brackets on this line and the one before"
    }
}

/// Reads one document. An empty one is null.
pub(super) fn parse(text: &str, scalars: Scalars, budget: &mut AliasBudget) -> Result<Parsed, ParseError> {
    let mut builder = Builder {
        text,
        events: Parser::new_from_str(text),
        anchors: HashMap::new(),
        repeated: Vec::new(),
        joined: Vec::new(),
        scalars,
        budget,
    };
    let role = if scalars == Scalars::AsKubectl { Role::Object } else { Role::Other };
    let mut root = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => break,
            (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => {}
            (_, line) if root.is_some() => {
                return error(line, "a second document starts here", "put a line with only --- between documents");
            }
            (event, line) => root = Some(builder.node(event, line, 0, role)?),
        }
    }
    let root = root.unwrap_or(Node { line: 1, rank: 0, content: Content::Scalar(Value::Null) });
    Ok(Parsed { root, repeated: builder.repeated, joined: builder.joined })
}

struct Builder<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    repeated: Vec<(String, usize)>,
    joined: Vec<Joined>,
    scalars: Scalars,
    budget: &'a mut AliasBudget,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, usize), ParseError> {
        loop {
            match self.events.next_event() {
                None => return Ok((Event::StreamEnd, 0)),
                Some(Ok((Event::Comment(..), _))) => {}
                Some(Ok((event, span))) => return Ok((event, span.start.line())),
                Some(Err(scan)) => {
                    return error(scan.marker().line(), scan.info(), syntax_fix(self.text, scan.marker().line()));
                }
            }
        }
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize, role: Role) -> Result<Node, ParseError> {
        let (anchor, content) = match event {
            Event::Alias(anchor) => {
                return match self.anchors.get(&anchor) {
                    Some(node) => self.budget.copy(node, line, depth),
                    None => error(line, "an alias refers to the value that holds it", "point it at another anchor"),
                };
            }
            Event::Scalar(text, style, anchor, tag) => match scalar::resolve(&text, style, tag.as_deref()) {
                Ok(value) if self.scalars.keeps_text(&text, &value) => (anchor, Content::Scalar(text.as_ref().into())),
                Ok(value) => (anchor, Content::Scalar(value)),
                Err(problem) => return error(line, problem, "put the value in quotes, with no tag"),
            },
            _ if depth >= DEEPEST => return too_deep(line),
            Event::SequenceStart(_, anchor, _) => (anchor, Content::List(self.list(depth + 1, role)?)),
            Event::MappingStart(_, anchor, _) => (anchor, Content::Map(self.map(depth + 1, role)?)),
            _ => return error(line, "it ends in the middle of a value", "check that the file is whole"),
        };
        let node = Node { line, rank: 0, content };
        if anchor != 0 {
            self.anchors.insert(anchor, self.budget.copy(&node, line, 0)?);
        }
        Ok(node)
    }

    fn list(&mut self, depth: usize, role: Role) -> Result<Vec<Node>, ParseError> {
        let role = if role == Role::Items { Role::Item } else { Role::Other };
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(items),
                (event, line) => items.push(self.node(event, line, depth, role)?),
            }
        }
    }

    fn map(&mut self, depth: usize, role: Role) -> Result<BTreeMap<String, Node>, ParseError> {
        let is_an_object = matches!(role, Role::Object | Role::Item);
        let mut replaced = Replaced::default();
        let mut fields = BTreeMap::new();
        let mut merged = HashSet::new();
        loop {
            let (event, line) = self.next()?;
            let key = match event {
                Event::MappingEnd => break,
                Event::Scalar(text, style, _, tag) if is_merge_key(&text, style, tag.as_deref()) => None,
                event => Some(key_text(self.node(event, line, depth, Role::Other)?)?),
            };
            let (event, value_line) = self.next()?;
            let inner = if is_an_object && key.as_deref() == Some("items") { Role::Items } else { Role::Other };
            let value = self.node(event, value_line, depth, inner)?;
            match key {
                Some(key) => {
                    let node = Node { line, rank: fields.len(), ..value };
                    if let Some(earlier) = fields.insert(key.clone(), node)
                        && !merged.remove(&key)
                    {
                        replaced.add(&key, line, earlier);
                        self.repeated.push((key, line));
                    }
                }
                // As in kubectl, a merge overrides the keys written before it.
                None => {
                    for source in merge_sources(value, line)? {
                        merged.extend(source.keys().cloned());
                        fields.extend(source);
                    }
                }
            }
        }
        if is_an_object {
            self.joined.extend(replaced.joined(&fields, role == Role::Item));
        }
        Ok(fields)
    }
}

/// `<<`, or `!!merge <<` as yq writes it. In quotes and with no tag, it is an ordinary key.
fn is_merge_key(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> bool {
    if text != "<<" {
        return false;
    }
    match tag {
        None => style == ScalarStyle::Plain,
        Some(tag) => tag.to_string() == "!" || tag.suffix_in_namespace(scalar::CORE_TAGS).as_deref() == Some("merge"),
    }
}

fn key_text(key: Node) -> Result<String, ParseError> {
    match key.content {
        Content::Scalar(Value::String(text)) => Ok(text),
        Content::Scalar(Value::Null) => error(key.line, "a key is empty or null", "put the key in quotes"),
        Content::Scalar(other) => Ok(other.to_string()),
        _ => {
            let fix = "put the value in quotes; if {{ }} is meant to be filled in, the file is a template";
            error(key.line, "a key is a map or a list, which is how {{ }} reads", fix)
        }
    }
}

/// The maps that `<<` merges, weakest first.
fn merge_sources(value: Node, line: usize) -> Result<Vec<BTreeMap<String, Node>>, ParseError> {
    let nodes = match value.content {
        Content::List(items) => items,
        _ => vec![value],
    };
    let map = |node: Node| match node.content {
        Content::Map(fields) => Ok(fields),
        _ => error(line, "<< is given something that is not a map", "give it a map, or a list of maps"),
    };
    nodes.into_iter().rev().map(map).collect()
}
