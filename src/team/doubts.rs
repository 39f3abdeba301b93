//! Things that a team may say, and almost certainly does not mean.

use serde_json::Value;

use super::{Action, Role, problem::hint_or, variables};
use crate::protocol::FilePath;

const KEYWORDS: &str = "type properties required items prefixItems enum const description title default examples format \
    additionalProperties patternProperties propertyNames minProperties maxProperties dependentRequired dependentSchemas \
    minItems maxItems uniqueItems contains minContains maxContains minLength maxLength pattern minimum maximum \
    exclusiveMinimum exclusiveMaximum multipleOf allOf anyOf oneOf not if then else definitions dependencies \
    additionalItems unevaluatedItems unevaluatedProperties contentEncoding contentMediaType deprecated readOnly writeOnly";

/// Each doubt, with the key that it is about.
pub(super) type Doubts = Vec<(&'static str, String)>;

pub(super) fn about_role(role: &Role) -> Doubts {
    let texts = [("goal", &role.goal), ("constraints", &role.constraints)];
    let templated = texts.into_iter().filter(|(_, text)| text.as_ref().is_some_and(|text| text.contains("{{")));
    templated
        .map(|(key, _)| (key, format!("`{key}` is not a template, so its braces reach the model as they are")))
        .collect()
}

pub(super) fn about_action(action: &Action) -> Doubts {
    let mut doubts = Doubts::new();
    for (key, source) in action.templates().filter(|(_, source)| source.contains('{')) {
        let single = variables::NAMES.iter().find(|name| source.replace("{{", "").contains(&format!("{{{name}}}")));
        doubts.extend(
            single
                .map(|name| (key, format!("`{{{name}}}` is left as it is; a variable is written `{{{{ {name} }}}}`"))),
        );
        if action.for_each.is_none()
            && action.uses.is_none()
            && source.contains("{{ item")
            && !source.contains("for item")
        {
            doubts.push((key, "`item` is defined only in an action with `for_each`".into()));
        }
    }
    if action.prompt.as_ref().is_some_and(|prompt| prompt.trim().is_empty()) {
        doubts.push(("prompt", "the prompt is empty".into()));
    }
    if let Some(path) = action.file.as_ref().filter(|path| !path.contains('{')) {
        doubts.extend(FilePath::new(path).err().map(|why| ("file", format!("it will fail, as {why}"))));
        doubts.extend(
            action
                .for_each
                .as_ref()
                .map(|_| ("file", "every item would write this one path; put `{{ item }}` in it".into())),
        );
    }
    if let Some(keyword) = action.output.as_ref().and_then(unknown_keyword) {
        let hint = hint_or(keyword, KEYWORDS.split_whitespace(), "; fields go under `properties`");
        doubts.push(("output", format!("`{keyword}` is not a JSON Schema keyword, so it checks nothing{hint}")));
    }
    doubts
}

fn unknown_keyword(schema: &Value) -> Option<&str> {
    let schema = schema.as_object()?;
    let is_known = |key: &str| {
        key.starts_with('$') || key.starts_with("x-") || KEYWORDS.split_whitespace().any(|known| known == key)
    };
    let fields = schema.get("properties").and_then(Value::as_object).into_iter().flat_map(|fields| fields.values());
    schema
        .keys()
        .map(String::as_str)
        .find(|key| !is_known(key))
        .or_else(|| fields.chain(schema.get("items")).find_map(unknown_keyword))
}
