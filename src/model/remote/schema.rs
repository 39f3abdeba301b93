//! A schema, reduced to what a provider can enforce. What is left out is still validated here.

use serde_json::{Map, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    OpenAiStrict,
    Anthropic,
    Gemini,
}

const EVERYWHERE: &[&str] = &["type", "title", "description", "enum", "required", "$ref"];

impl Dialect {
    fn keeps(self, keyword: &str) -> bool {
        let bounds = ["minimum", "maximum", "minItems", "maxItems"].contains(&keyword);
        EVERYWHERE.contains(&keyword)
            || match self {
                Self::OpenAiStrict => bounds || keyword == "pattern",
                Self::Anthropic => false,
                Self::Gemini => bounds,
            }
    }

    /// `None` where it cannot be put without ruling out what the user meant to allow, as with a free-form object.
    pub(super) fn reduce(self, schema: &Value) -> Option<Value> {
        let (is_closed, mut reduced) = (self != Self::Gemini, Map::new());
        let Some(keywords) = schema.as_object() else { return (!is_closed).then(|| reduced.into()) };
        let each = |list: &Value| list.as_array()?.iter().map(|schema| self.reduce(schema)).collect::<Option<Value>>();
        for (keyword, value) in keywords {
            let (keyword, value) = match keyword.as_str() {
                "properties" | "$defs" => {
                    let named = value.as_object()?.iter().map(|(name, schema)| Some((name, self.reduce(schema)?)));
                    (keyword.as_str(), named.collect::<Option<Value>>()?)
                }
                "items" => ("items", self.reduce(value)?),
                "anyOf" | "oneOf" => ("anyOf", each(value)?),
                "const" => ("enum", vec![value.clone()].into()),
                "prefixItems" if !is_closed => ("prefixItems", each(value)?),
                "additionalProperties" if value.is_object() && !is_closed => {
                    ("additionalProperties", self.reduce(value)?)
                }
                "additionalProperties" if *value == false => ("additionalProperties", false.into()),
                "additionalProperties" | "patternProperties" | "prefixItems" if is_closed => return None,
                "allOf" | "definitions" => return None,
                keyword if self.keeps(keyword) => (keyword, value.clone()),
                _ => continue,
            };
            reduced.insert(keyword.into(), value);
        }
        if reduced.contains_key("$ref") {
            reduced.retain(|keyword, _| keyword.starts_with('$'));
        }
        if self == Self::Gemini
            && reduced
                .get("enum")
                .is_some_and(|all| !super::items(all).iter().all(|one| one.is_string() || one.is_number()))
        {
            reduced.remove("enum");
        }
        if is_closed { self.close(reduced) } else { Some(reduced.into()) }
    }

    fn close(self, mut schema: Map<String, Value>) -> Option<Value> {
        let is = |kind: &str| {
            schema.get("type").is_some_and(|named| *named == kind || super::items(named).iter().any(|one| *one == kind))
        };
        let is_defined = ["type", "anyOf", "enum", "$ref"].iter().any(|keyword| schema.contains_key(*keyword));
        if !is_defined || (is("array") && !schema.contains_key("items")) {
            return None;
        }
        if is("object") {
            let properties = schema.get("properties")?.as_object()?;
            let required = schema.get("required").map_or(&[][..], super::items);
            let is_complete =
                required.iter().all(|name| name.as_str().is_some_and(|name| properties.contains_key(name)));
            if !is_complete || (self == Self::OpenAiStrict && required.len() < properties.len()) {
                return None;
            }
            schema.insert("additionalProperties".into(), false.into());
        }
        Some(schema.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_dialect_keeps_what_it_can_enforce() {
        let whole = json!({"type": "object", "required": ["pattern"], "$schema": "x", "properties": {
            "pattern": {"oneOf": [{"type": "string", "pattern": "a+", "minLength": 1}, {"const": 3, "minimum": 1}]},
        }});
        let choices = |dialect: Dialect| dialect.reduce(&whole).unwrap()["properties"]["pattern"]["anyOf"].clone();
        assert_eq!(
            choices(Dialect::OpenAiStrict),
            json!([{"type": "string", "pattern": "a+"}, {"enum": [3], "minimum": 1}])
        );
        assert_eq!(choices(Dialect::Anthropic), json!([{"type": "string"}, {"enum": [3]}]));
        assert_eq!(choices(Dialect::Gemini), json!([{"type": "string"}, {"enum": [3], "minimum": 1}]));
        assert_eq!(Dialect::Anthropic.reduce(&whole).unwrap()["additionalProperties"], false);
    }

    #[test]
    fn a_schema_is_not_sent_where_closing_it_would_change_its_meaning() {
        let optional = json!({"type": "object", "properties": {"a": {"type": "string"}}});
        let map = json!({"type": "object", "additionalProperties": {"type": "integer"}});
        let sent = |schema: &Value| {
            [Dialect::OpenAiStrict, Dialect::Anthropic, Dialect::Gemini].map(|dialect| dialect.reduce(schema).is_some())
        };
        assert_eq!(
            [sent(&optional), sent(&map), sent(&json!({"type": "object"}))],
            [[false, true, true], [false, false, true], [false, false, true]]
        );
    }
}
