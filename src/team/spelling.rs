//! The other ways in which people write a value in a team file.

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{Error, SeqAccess, Visitor},
};
use serde_json::Value;

use super::ModelName;
use crate::message::Name;

/// A list of names, or one name for a list of one.
pub(crate) fn names<'de, D: Deserializer<'de>, List: From<Vec<Name>>>(deserializer: D) -> Result<List, D::Error> {
    struct Names;

    impl<'de> Visitor<'de> for Names {
        type Value = Vec<Name>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a name, a list of names, or [] for none")
        }

        fn visit_str<E: Error>(self, name: &str) -> Result<Vec<Name>, E> {
            Ok(vec![name.into()])
        }

        fn visit_u64<E: Error>(self, number: u64) -> Result<Vec<Name>, E> {
            self.visit_str(&number.to_string())
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<Name>, A::Error> {
            std::iter::from_fn(|| items.next_element().transpose()).collect()
        }
    }

    deserializer.deserialize_any(Names).map(List::from)
}

/// A Jinja expression, with or without its braces, or a YAML list, which is written out as one.
pub(super) fn expression<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => {
            let braced = text.trim().strip_prefix("{{").and_then(|inside| inside.strip_suffix("}}"));
            Ok(Some(braced.unwrap_or(&text).to_owned()))
        }
        list @ Value::Array(_) => Ok(Some(minijinja::Value::from(minijinja::value::Serde(list)).to_string())),
        _ => Err(D::Error::custom("expected a list, or an expression in quotes such as \"news[0].data.tasks\"")),
    }
}

/// A Jinja expression, with or without its braces, or a truth value.
pub(super) fn condition<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Bool(truth) => Ok(Some(truth.to_string())),
        text @ Value::String(_) => expression(text).map_err(D::Error::custom),
        _ => Err(D::Error::custom("expected an expression in quotes, such as \"round > 1\"")),
    }
}

/// A map whose values are lists, each of which may be written as its one item.
pub(crate) fn lists<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<ModelName, Vec<ModelName>>, D::Error> {
    #[derive(Deserialize)]
    struct List(#[serde(deserialize_with = "names")] Vec<Name>);

    let models =
        |List(names)| names.iter().map(|name| name.parse().map_err(serde::de::Error::custom)).collect::<Result<_, _>>();
    BTreeMap::<ModelName, List>::deserialize(deserializer)?
        .into_iter()
        .map(|(model, list)| Ok((model, models(list)?)))
        .collect()
}
