//! Holds `proto/schema.json` and `proto/examples.jsonl` to the types. `UPDATE_PROTO=1 cargo test --lib published` rewrites
//! the schema, and the bytes of each example from its value.

use std::{borrow::Cow, collections::BTreeSet, fs};

use data_encoding::HEXLOWER;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    action::guest::{AskInput, GuestInput, GuestOutput},
    protocol::{self, Packet, Record},
};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/proto");

pub(crate) struct Binary;

impl JsonSchema for Binary {
    fn schema_name() -> Cow<'static, str> {
        "Binary".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "contentEncoding": "binary", "description": "MessagePack's `bin`." })
    }
}

fn schema() -> Value {
    let mut generator = SchemaGenerator::default();
    let roots = json!({
        "packet": generator.subschema_for::<Packet>(),
        "record": generator.subschema_for::<Record>(),
        "guest_input": generator.subschema_for::<GuestInput<'_>>(),
        "guest_output": generator.subschema_for::<GuestOutput>(),
        "ask_input": generator.subschema_for::<AskInput>(),
    });
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": format!("callboard's wire, protocol {}", protocol::PROTOCOL),
        "properties": roots,
        "$defs": generator.take_definitions(true),
    })
}

fn hold_to(file: &str, expected: &str) {
    let path = format!("{FOLDER}/{file}");
    if std::env::var_os("UPDATE_PROTO").is_some() {
        fs::write(&path, expected).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == expected, "proto/{file} is not what the types give");
}

pub(crate) fn examples() -> Vec<Value> {
    let text = fs::read_to_string(format!("{FOLDER}/examples.jsonl")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Adds a field to each struct at the top of a message. What lies below may be a team, or a user's own data.
fn with_unknown_field(value: &Value) -> Value {
    let mut value = value.clone();
    for body in
        value.as_object_mut().into_iter().flat_map(|variant| variant.values_mut()).filter_map(Value::as_object_mut)
    {
        body.insert("from_a_later_release".into(), json!({ "anything": [1] }));
    }
    value
}

fn in_bytes<T: Serialize + DeserializeOwned + PartialEq + std::fmt::Debug>(value: &Value) -> String {
    let (typed, mut bytes, mut again) = (T::deserialize(value).unwrap(), Vec::new(), Vec::new());
    protocol::encode(&typed, &mut bytes);
    let hex = HEXLOWER.encode(&bytes);
    protocol::encode(&with_unknown_field(value), &mut bytes);
    protocol::decode_each(&bytes, |decoded: T| again.push(decoded)).unwrap();
    assert_eq!([&again[0], &again[1]], [&typed; 2]);
    hex
}

#[test]
fn the_schema_is_that_of_the_types() {
    hold_to("schema.json", &format!("{:#}\n", schema()));
}

#[test]
fn each_example_fits_the_schema_and_has_its_bytes() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    let line = |mut example: Value| {
        validator.validate(&example).unwrap();
        example["hex"] =
            example.get("packet").map_or_else(|| in_bytes::<Record>(&example["record"]), in_bytes::<Packet>).into();
        format!("{example}\n")
    };
    hold_to("examples.jsonl", &examples().into_iter().map(line).collect::<String>());
}

#[test]
fn every_message_and_record_has_an_example() {
    let (schema, examples) = (schema(), examples());
    let names: BTreeSet<&str> = examples.iter().filter_map(|example| example["name"].as_str()).collect();
    for kind in ["Packet", "FromWorker", "ToWorker", "Request", "Response", "Outcome", "Record"] {
        for variant in schema["$defs"][kind]["oneOf"].as_array().unwrap() {
            let listed = ["required", "enum"].into_iter().filter_map(|key| variant[key].as_array()).flatten();
            for name in listed.chain(variant.get("const")).filter_map(Value::as_str) {
                let is_wrapper = ["from_worker", "to_worker", "request", "response", "report"].contains(&name);
                assert!(
                    is_wrapper || names.contains(&*format!("{kind}.{name}")),
                    "there is no example of {kind}.{name}"
                );
            }
        }
    }
}
