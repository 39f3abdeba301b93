//! An OTLP collector for all three protocols, which decodes with OpenTelemetry's own types.

use std::{collections::HashMap, sync::Arc};

use axum::{Router, body::Bytes, extract::DefaultBodyLimit, http::HeaderMap, routing::post};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{KeyValue, any_value::Value},
};
use parking_lot::Mutex;
use prost::Message;

use super::{http::RUNTIME, process::Desk};

#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(crate) service: String,
    pub(crate) name: String,
    pub(crate) trace: String,
    pub(crate) id: Vec<u8>,
    pub(crate) parent: Vec<u8>,
    pub(crate) links: Vec<Vec<u8>>,
    pub(crate) attributes: HashMap<String, String>,
}

#[derive(Clone, Default)]
pub(crate) struct Collector(Arc<Mutex<Vec<Span>>>);

impl Collector {
    /// Has the desk's commands export here. `http/protobuf` is left to be the default.
    pub(crate) fn start(desk: &mut Desk, protocol: &'static str) -> Self {
        let collector = Self::default();
        let inbox = collector.clone();
        let receive = async move |headers: HeaderMap, body: Bytes| {
            let kind = headers["content-type"].to_str().unwrap().to_owned();
            let (export, answer): (_, &[u8]) = match (protocol, &*kind) {
                ("http/json", "application/json") => (serde_json::from_slice(&body).unwrap(), b"{}"),
                ("http/protobuf", "application/x-protobuf") => (Message::decode(body).unwrap(), b""),
                ("grpc", "application/grpc") => (Message::decode(body.slice(5..)).unwrap(), &[0; 5]),
                other => panic!("{other:?}"),
            };
            inbox.take(export);
            ([("content-type", kind), ("grpc-status", "0".into())], answer)
        };
        let path = if protocol == "grpc" {
            "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
        } else {
            "/v1/traces"
        };
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        desk.variables.push(("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint));
        desk.variables.extend((protocol != "http/protobuf").then(|| ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol.into())));
        // The most that collectors take by default.
        let routes = Router::new().route(path, post(receive)).layer(DefaultBodyLimit::max(4 << 20));
        RUNTIME.spawn(axum::serve(listener, routes).into_future());
        collector
    }

    fn take(&self, export: ExportTraceServiceRequest) {
        for part in export.resource_spans {
            let service = attributes(part.resource.unwrap().attributes).remove("service.name").unwrap();
            self.0.lock().extend(part.scope_spans.into_iter().flat_map(|scope| scope.spans).map(|span| Span {
                service: service.clone(),
                name: span.name,
                trace: data_encoding::HEXLOWER.encode(&span.trace_id),
                id: span.span_id,
                parent: span.parent_span_id,
                links: span.links.into_iter().map(|link| link.span_id).collect(),
                attributes: attributes(span.attributes),
            }));
        }
    }

    pub(crate) fn named(&self, start: &str) -> Vec<Span> {
        self.0.lock().iter().filter(|span| span.name.starts_with(start)).cloned().collect()
    }

    /// The names from the root down to each span. It panics unless the spans are one tree, with no link out of it.
    #[track_caller]
    pub(crate) fn paths(&self, trace: &str) -> Vec<String> {
        let spans = self.named("");
        let by_id: HashMap<&[u8], &Span> = spans.iter().map(|span| (&*span.id, span)).collect();
        assert_eq!(by_id.len(), spans.len(), "a span was exported twice");
        assert_eq!(spans.iter().filter(|span| span.parent.is_empty()).count(), 1);
        let find =
            |id: &[u8], from: &Span| *by_id.get(id).unwrap_or_else(|| panic!("{from:?} names a span that is lost"));
        let path = |span: &Span| {
            assert_eq!(span.trace, trace);
            span.links.iter().for_each(|link| assert!(find(link, span).name.starts_with("invoke_agent")));
            let upwards =
                std::iter::successors(Some(span), |span| (!span.parent.is_empty()).then(|| find(&span.parent, span)));
            upwards.map(|span| span.name.clone()).reduce(|below, above| format!("{above} > {below}")).unwrap()
        };
        spans.iter().map(path).collect()
    }
}

fn attributes(pairs: Vec<KeyValue>) -> HashMap<String, String> {
    let text = |value| match value {
        Value::StringValue(text) => text,
        Value::IntValue(number) => number.to_string(),
        Value::DoubleValue(number) => number.to_string(),
        other => format!("{other:?}"),
    };
    pairs.into_iter().map(|pair| (pair.key, text(pair.value.unwrap().value.unwrap()))).collect()
}
