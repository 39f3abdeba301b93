//! The optional parts of a request. Services differ by model and by version, so one that objects to a part is asked
//! again without it.

use std::collections::HashSet;

use parking_lot::RwLock;
use serde_json::Value;

use super::{Schemas, Service};
use crate::{model::ModelRequest, protocol::Digest};

/// How one request is put.
#[derive(Clone, Debug)]
pub(super) struct Manner {
    pub(super) stream: bool,
    /// Whether a stream is asked to end with its usage.
    pub(super) stream_usage: bool,
    /// A server may ignore `max_completion_tokens`, which would let a call pass its reservation. So only those that are
    /// known to want it get it.
    pub(super) max_completion_tokens: bool,
    pub(super) schemas: Schemas,
    pub(super) temperature: Option<f64>,
    pub(super) effort: Option<String>,
}

impl Manner {
    /// The schema to hold the answer to.
    pub(super) fn schema<'a>(&self, request: &'a ModelRequest) -> Option<&'a Value> {
        request.schema().filter(|_| self.schemas != Schemas::None)
    }

    /// A server may take a constraint without showing it to the model, or take only a part of it.
    pub(super) fn system(request: &ModelRequest) -> String {
        let words = request.schema().map(|schema| format!("\nAnswer with JSON that fits this JSON Schema: {schema}"));
        request.system.clone() + &words.unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Part {
    StreamUsage,
    /// The name of the cap that the service is thought to want.
    CapName,
    Effort,
    Temperature,
    Tools,
    Schema(Digest),
}

/// What each of a service's models has objected to.
#[derive(Debug, Default)]
pub(super) struct Objections(RwLock<HashSet<(String, Part)>>);

impl Objections {
    fn has(&self, model: &str, part: impl FnOnce() -> Part) -> bool {
        let known = self.0.read();
        !known.is_empty() && known.contains(&(model.into(), part()))
    }

    pub(super) fn takes_tools(&self, model: &str) -> bool {
        !self.has(model, || Part::Tools)
    }

    pub(super) fn manner(&self, service: &Service, is_official: bool, request: &ModelRequest) -> Manner {
        let model = request.model.model();
        // Many servers cannot call a tool while they are held to a schema.
        let is_held = request.tools.is_empty() && !self.has(model, || Part::Schema(Digest::of(&request.schema())));
        Manner {
            stream: service.stream,
            stream_usage: service.stream && !self.has(model, || Part::StreamUsage),
            max_completion_tokens: (service.max_completion_tokens && is_official) != self.has(model, || Part::CapName),
            effort: request.effort.clone().filter(|_| !self.has(model, || Part::Effort)),
            schemas: if is_held { service.schemas } else { Schemas::None },
            temperature: request.temperature.filter(|_| !self.has(model, || Part::Temperature)),
        }
    }

    /// Takes a refusal of a request that was put in this manner. True if the next one will differ.
    pub(super) fn learn(&self, request: &ModelRequest, manner: &Manner, refusal: &str) -> bool {
        let refusal = refusal.to_lowercase().replace("information", "");
        // A complaint about the number itself names the cap too.
        let is_about_the_name = !manner.max_completion_tokens
            || ["support", "unrecognized", "unknown", "permitted"].iter().any(|word| refusal.contains(word));
        let suspects: [(bool, &[&str], Part); 6] = [
            (manner.stream_usage, &["stream_options"], Part::StreamUsage),
            (
                is_about_the_name && !self.has(request.model.model(), || Part::CapName),
                &["max_completion_tokens"],
                Part::CapName,
            ),
            (manner.effort.is_some(), &["effort", "thinking"], Part::Effort),
            (manner.temperature.is_some(), &["temperature"], Part::Temperature),
            (
                !request.tools.is_empty(),
                &["support tool", "support function", "tool choice requires", "--jinja"],
                Part::Tools,
            ),
            (
                manner.schema(request).is_some(),
                &["format", "schema", "grammar"],
                Part::Schema(Digest::of(&request.schema())),
            ),
        ];
        let culprit = suspects
            .into_iter()
            .find(|(was_sent, words, _)| *was_sent && words.iter().any(|word| refusal.contains(word)));
        culprit.map(|(.., part)| self.0.write().insert((request.model.model().into(), part))).is_some()
    }
}
