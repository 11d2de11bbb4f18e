//! YAML as a tree in which every node knows its place in the text.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_json::Value;
use serde_saphyr::{Budget, Location, Options, RenderOptions, SnippetMode, Spanned, Tagged, UserMessageFormatter};

use crate::base::error::{Problem, Span};

const MAX_DEPTH: usize = 32;
const MAX_ALIASES: usize = 1000;
/// With aliases expanded.
const MAX_NODES: usize = 50_000;

#[derive(Debug, Clone)]
pub struct Node {
    pub content: Content,
    pub span: Span,
    pub tag: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<Pair>),
}

#[derive(Debug, Clone)]
pub struct Pair {
    pub key: String,
    pub key_span: Span,
    pub value: Node,
}

impl Node {
    /// The documents of a YAML text.
    pub fn parse(text: &str) -> Result<Vec<Self>, Problem> {
        let mut budget = Budget::default();
        budget.max_depth = MAX_DEPTH;
        budget.max_aliases = MAX_ALIASES;
        budget.max_nodes = MAX_NODES;
        budget.enforce_alias_anchor_ratio = false;
        let mut options = Options::default();
        options.budget = Some(budget);
        options.alias_limits.max_total_replayed_events = MAX_NODES;
        // `y` and `off` stay words; a boolean parameter takes them later.
        options.strict_booleans = true;
        options.legacy_octal_numbers = true;
        options.allow_numeric_underscores = true;
        options.strict_indentation = false;
        options.with_snippet = false;
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| syntax_problem(&error, text))
    }

    pub fn pairs(&self) -> &[Pair] {
        match &self.content {
            Content::Map(pairs) => pairs,
            _ => &[],
        }
    }

    pub fn pair(&self, key: &str) -> Option<&Pair> {
        self.pairs().iter().find(|pair| pair.key == key)
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar(value) => value.as_str(),
            _ => None,
        }
    }

    /// Null, as YAML or Python writes it.
    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Scalar(value) if value.is_null() || value == "None")
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(pairs) => pairs.iter().map(|pair| (pair.key.clone(), pair.value.to_json())).collect(),
        }
    }

    /// The first node at or below this one that has a tag of the user's own.
    pub fn find_tagged(&self) -> Option<&Self> {
        match &self.content {
            _ if self.tag.is_some() => Some(self),
            Content::Scalar(_) => None,
            Content::List(items) => items.iter().find_map(Self::find_tagged),
            Content::Map(pairs) => pairs.iter().find_map(|pair| pair.value.find_tagged()),
        }
    }

    /// The place of the first key or string at or below this node that holds a character.
    pub fn find_text(&self, wanted: char) -> Option<Span> {
        match &self.content {
            Content::Scalar(_) => self.as_str()?.contains(wanted).then(|| self.span.clone()),
            Content::List(items) => items.iter().find_map(|item| item.find_text(wanted)),
            Content::Map(pairs) => pairs.iter().find_map(|pair| {
                if pair.key.contains(wanted) { Some(pair.key_span.clone()) } else { pair.value.find_text(wanted) }
            }),
        }
    }

    /// The closest place to a path of keys and indices, if it has the first of them.
    pub fn locate(&self, path: &[impl AsRef<str>]) -> Option<Span> {
        let (first, rest) = path.split_first()?;
        let (node, span) = match &self.content {
            Content::List(items) => {
                items.get(first.as_ref().parse::<usize>().ok()?).map(|item| (item, item.span.clone()))?
            }
            _ => self.pair(first.as_ref()).map(|pair| (&pair.value, pair.span()))?,
        };
        node.locate(rest).or(Some(span))
    }
}

impl Pair {
    /// The key, and the value too if that is a single one.
    pub fn span(&self) -> Span {
        match self.value.content {
            Content::Scalar(_) => self.key_span.start..self.value.span.end.max(self.key_span.end),
            _ => self.key_span.clone(),
        }
    }
}

fn syntax_problem(error: &serde_saphyr::Error, text: &str) -> Problem {
    let mut style = RenderOptions::new(&UserMessageFormatter);
    style.snippets = SnippetMode::Off;
    let message = error.render_with_options(style);
    let span = error.location().map(|location| {
        let start = text.char_indices().nth(location.span().offset() as usize).map_or(text.len(), |(start, _)| start);
        start..start + text[start..].chars().next().map_or(0, char::len_utf8)
    });
    let line = error.location().and_then(|location| text.lines().nth(location.line().saturating_sub(1) as usize));
    // The parser often notices an odd space a line early or late.
    let is_near = |space: char| {
        let first = error.location().map(|location| location.line().saturating_sub(2) as usize);
        first.is_some_and(|first| text.lines().skip(first).take(3).any(|line| line.contains(space)))
    };
    let help = match line.unwrap_or_default() {
        _ if error.budget_breach().is_some() || message.contains("alias") || message.contains("recursion") => {
            Some(format!(
                "A pipeline may nest {MAX_DEPTH} deep, and hold {MAX_ALIASES} aliases and {MAX_NODES} values with the aliases expanded."
            ))
        }
        _ if is_near('\t') => Some("Indent with spaces, not tabs.".to_owned()),
        _ if is_near('\u{a0}') => Some("Replace the no-break spaces near this line with ordinary ones.".to_owned()),
        line if line.contains("${{") => Some("Inside { } or [ ], put a reference in quotes.".to_owned()),
        _ => None,
    };
    Problem { message: format!("the pipeline cannot be read: {message}"), span, help }
}

fn bytes_of(location: &Location) -> Span {
    let span = location.span();
    let start = span.byte_offset().unwrap_or(span.offset()) as usize;
    start..start + span.byte_len().unwrap_or(span.len()) as usize
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<Tagged<Content>>::deserialize(deserializer)?;
        let Tagged(content, tag) = spanned.value;
        let tag = tag.filter(|tag| !tag.starts_with("!!") && !tag.contains("yaml.org"));
        Ok(Self { content, span: bytes_of(&spanned.referenced), tag })
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

macro_rules! visit_scalars {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E: de::Error>(self, value: $type) -> Result<Content, E> {
            Ok(Content::Scalar(value.into()))
        }
    )*};
}

impl<'de> de::Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value, a list or a mapping")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E: de::Error>(self) -> Result<Content, E> {
        Ok(Content::Scalar(Value::Null))
    }

    fn visit_none<E: de::Error>(self) -> Result<Content, E> {
        self.visit_unit()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Content, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Content::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Content, A::Error> {
        let mut pairs = Vec::new();
        while let Some((key, value)) = map.next_entry::<Node, Node>()? {
            let name = key.as_str().map_or_else(|| key.to_json().to_string(), str::to_owned);
            pairs.push(Pair { key: name, key_span: key.span, value });
        }
        Ok(Content::Map(pairs))
    }
}
