//! `--set STEP.PARAMETER=VALUE`: a change to a pipeline that is made before any of it is checked.

use super::node::{Content, Node, Pair};
use crate::base::error::{Problem, Span, suggest};

/// The key of a step that is set like a parameter, since it is often all that a script wants to change.
const SAVE_RESULT: &str = "save_result";

/// Changes the entries of a pipeline as `setting` says. Whatever it adds has the `span`.
pub fn apply(setting: &str, span: &Span, entries: &mut [Node]) -> Result<(), Problem> {
    let form = || Problem::at(span, "it must have the form STEP.PARAMETER=VALUE");
    let (target, value) = setting.split_once('=').ok_or_else(form)?;
    let (index, path) = find_step(target.trim(), span, entries)?;
    let mut keys: Vec<&str> = path.split('.').collect();
    if keys.contains(&"") {
        return Err(form());
    }
    if keys != [SAVE_RESULT] {
        keys.insert(0, "parameters");
    }
    let documents = Node::parse(value).map_err(|problem| Problem { span: Some(span.clone()), ..problem })?;
    let mut documents = documents.into_iter();
    let (mut value, None) = (documents.next().unwrap_or_else(|| null(span)), documents.next()) else {
        return Err(Problem::at(span, "the value is more than one YAML document"));
    };
    move_to(&mut value, span);
    *keys.into_iter().try_fold(&mut entries[index], |node, key| child(node, key, span))? = value;
    Ok(())
}

/// The index of the entry that `target` starts with, and the rest of `target`. An id wins over a method's name.
fn find_step<'a>(target: &'a str, span: &Span, entries: &[Node]) -> Result<(usize, &'a str), Problem> {
    let word = |entry: &Node, key| Some(entry.pair(key)?.value.as_str()?.to_owned());
    let id = |(number, entry): (usize, &Node)| word(entry, "id").unwrap_or_else(|| format!("task_{number}"));
    let ids: Vec<String> = entries.iter().enumerate().map(id).collect();
    let methods: Vec<String> = entries.iter().map(|entry| word(entry, "method").unwrap_or_default()).collect();
    let matches = |names: &[String]| -> Vec<(usize, &str)> {
        let rest = |(index, name): (usize, &String)| Some((index, target.strip_prefix(name)?.strip_prefix('.')?));
        names.iter().enumerate().filter_map(rest).collect()
    };
    // An id may hold a dot, so the longest one is meant.
    if let Some(found) = matches(&ids).into_iter().min_by_key(|(_, rest)| rest.len()) {
        return Ok(found);
    }
    let Some((step, _)) = target.split_once('.') else {
        return Err(Problem::at(span, "it must have the form STEP.PARAMETER=VALUE"));
    };
    match matches(&methods)[..] {
        [found] => Ok(found),
        [] => {
            let given = entries.iter().filter_map(|entry| entry.pair("id")?.value.as_str());
            let help = suggest(step, methods.iter().map(String::as_str).chain(given));
            Err(Problem::at(span, format!("no step has the id or the method `{step}`")).help(help))
        }
        ref several => {
            let choices: Vec<&str> = several.iter().map(|&(index, _)| ids[index].as_str()).collect();
            let problem = Problem::at(span, format!("{} steps have the method `{step}`", choices.len()));
            Err(problem.help(format!("Name one by its id: {}.", choices.join(", "))))
        }
    }
}

/// The item or the value that `key` names. A mapping is made where there is none.
fn child<'a>(node: &'a mut Node, key: &str, span: &Span) -> Result<&'a mut Node, Problem> {
    let has_items = matches!(&node.content, Content::List(items) if !items.is_empty());
    if !has_items && key.parse::<usize>().is_err() && !matches!(node.content, Content::Map(_)) {
        *node = Node { content: Content::Map(Vec::new()), ..null(span) };
    }
    match &mut node.content {
        Content::Map(pairs) => {
            let index = pairs.iter().position(|pair| pair.key == key).unwrap_or(pairs.len());
            if index == pairs.len() {
                pairs.push(Pair { key: key.to_owned(), key_span: span.clone(), value: null(span) });
            }
            pairs[index].key_span = span.clone();
            Ok(&mut pairs[index].value)
        }
        Content::List(items) => {
            let problem = format!("`{key}` is not the index of one of the list's {} values", items.len());
            key.parse::<usize>().ok().and_then(|index| items.get_mut(index)).ok_or_else(|| Problem::at(span, problem))
        }
        Content::Scalar(_) => {
            Err(Problem::at(span, format!("the pipeline gives no list for the index {key}; set the whole list")))
        }
    }
}

fn null(span: &Span) -> Node {
    Node { content: Content::Scalar(serde_json::Value::Null), span: span.clone(), tag: None }
}

fn move_to(node: &mut Node, span: &Span) {
    node.span = span.clone();
    match &mut node.content {
        Content::Scalar(_) => {}
        Content::List(items) => items.iter_mut().for_each(|item| move_to(item, span)),
        Content::Map(pairs) => {
            for pair in pairs {
                pair.key_span = span.clone();
                move_to(&mut pair.value, span);
            }
        }
    }
}
