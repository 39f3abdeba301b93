//! A run as one trace.

use futures::StreamExt;
use serde_json::json;

use crate::support::{
    collector::Collector,
    endpoint::{digest, refuses, says},
    http::RUNTIME,
    process::{Desk, KEY, Process},
    server::{JETSTREAM, Server},
    teams::{RUN, SOLO, WORKSHOP, WORKSHOP_CALLS},
    until,
};

fn trace_of(run: &Process) -> String {
    run.event("started")["trace_id"].as_str().unwrap().into()
}

#[test]
fn every_protocol_carries_the_whole_run_with_a_service_for_each_role() {
    for protocol in ["http/protobuf", "http/json", "grpc"] {
        let mut desk = Desk::new(WORKSHOP, digest);
        let collector = Collector::start(&mut desk, protocol);
        let paths = collector.paths(&trace_of(&desk.expect(0, RUN)));
        let job = "invoke_workflow workshop > round 2 > invoke_agent Builder > job Build > chat m";
        assert_eq!(paths.iter().filter(|path| *path == job).count(), 4, "{protocol}: {paths:#?}");
        let chats = collector.named("chat");
        assert_eq!(chats.len(), WORKSHOP_CALLS);
        assert_eq!(chats.iter().filter(|chat| chat.service == "Reviewer").count(), 3);
        assert_eq!(collector.named("round")[0].service, "callboard");
        let (plan, build) =
            (collector.named("invoke_agent Planner").remove(0), collector.named("invoke_agent Builder").remove(0));
        assert_eq!((plan.links, build.links), (vec![], vec![plan.id]));
    }
}

#[test]
fn each_try_has_its_usage_or_its_error_and_prompts_are_opt_in() {
    for content in [false, true] {
        let mut desk =
            Desk::new(SOLO, |_, number| if number == 0 { refuses(503, json!({"message": KEY})) } else { says("ciao") });
        let collector = Collector::start(&mut desk, "http/protobuf");
        desk.variables.push(("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", content.to_string()));
        desk.expect(0, RUN);
        let [first, second] = &collector.named("chat m")[..] else { panic!("two tries were expected") };
        assert_eq!(first.attributes["error.type"], "busy");
        let keys =
            ["callboard.attempt", "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens", "callboard.cost_usd"];
        assert_eq!(keys.map(|key| &*second.attributes[key]), ["2", "10", "5", "0.00002"]);
        let all = format!("{:?}", collector.named(""));
        assert_eq!([all.contains("hello"), all.contains("ciao"), all.contains(KEY)], [content, content, false]);
    }
}

#[test]
fn a_resumed_run_continues_its_trace_after_a_stop_and_after_a_crash() {
    let mut desk = Desk::new(WORKSHOP, digest);
    let collector = Collector::start(&mut desk, "http/protobuf");
    let trace = trace_of(&desk.expect(0, &format!("{RUN} --rounds 2")));
    desk.endpoint.hold(Some("review (round 6)"));
    let doomed = desk.start("resume out --rounds 9");
    desk.endpoint.await_calls("review (round 6)", 1);
    until("the rounds before", || {
        collector.named("round 5").len() == 1 && collector.named("invoke_agent Builder").len() == 2
    });
    drop(doomed);
    desk.endpoint.hold(None);
    assert_eq!(trace_of(&desk.expect(0, "resume out --json")), trace);
    let last = "invoke_workflow workshop > invoke_workflow workshop > round 9 > invoke_agent Reviewer";
    assert!(collector.paths(&trace).contains(&last.into()));
    let errors: Vec<_> =
        collector.named("invoke_workflow").iter().map(|run| run.attributes.get("error.type").cloned()).collect();
    assert_eq!(errors, [None, Some("lost".into()), None]);
}

#[test]
fn no_span_of_a_burst_is_lost_at_the_end() {
    let mut desk = Desk::new(
        "roles: [{name: A, actions: [{name: B, for_each: range(20000) | list, reply: x, send_to: <none>}]}]",
        digest,
    );
    let collector = Collector::start(&mut desk, "http/protobuf");
    assert_eq!(collector.paths(&trace_of(&desk.expect(0, RUN))).len(), 20_000 + 4);
}

#[test]
fn a_collector_that_never_answers_does_not_keep_a_run_and_a_misspelt_one_is_refused() {
    let (mut desk, silent) = (Desk::new(SOLO, digest), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    desk.variables.push(("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", silent.local_addr().unwrap())));
    desk.variables.push(("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000".into()));
    desk.expect(0, RUN).says("takes no spans");
    desk.variables.push(("OTEL_EXPORTER_OTLP_PROTOCOL", "protobuf".into()));
    desk.expect(2, "resume out").says("not http/protobuf, http/json or grpc");
}

#[test]
#[ignore = "needs nats-server"]
fn the_context_crosses_nats_in_a_header_and_a_worker_exports_all_before_it_leaves() {
    let mut desk = Desk::new(WORKSHOP, digest);
    let (collector, server) = (Collector::start(&mut desk, "grpc"), Server::start(&mut desk, JETSTREAM));
    desk.variables.push(("OTEL_BSP_SCHEDULE_DELAY", "3600000".into()));
    let client = RUNTIME.block_on(async_nats::connect(&server.url)).unwrap();
    let tap = RUNTIME.block_on(client.subscribe("callboard.*.worker.*")).unwrap();
    let worker = desk.worker("key", "");
    let trace = trace_of(&desk.expect(0, RUN));
    worker.signal("TERM");
    worker.exits(0);
    assert_eq!(collector.paths(&trace).iter().filter(|path| path.ends_with("chat m")).count(), WORKSHOP_CALLS);
    let headers = tap.filter_map(async |message| Some(message.headers?.get("traceparent")?.to_string()));
    let first = RUNTIME.block_on(Box::pin(headers).next()).unwrap();
    let turn = data_encoding::HEXLOWER.encode(&collector.named("invoke_agent Planner")[0].id);
    assert_eq!(first, format!("00-{trace}-{turn}-01"));
}
