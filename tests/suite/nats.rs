//! Runs over a real nats-server, with workers in processes of their own.

use std::collections::{BTreeSet, HashMap};

use callboard::{Host, Nats, Options, Reason, Runtime};
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;

use crate::support::{
    api::team,
    endpoint::{Answer, Call, digest},
    process::{Desk, Process, signal},
    server::{JETSTREAM, Server},
    teams::{RUN, SOLO, WORKSHOP, WORKSHOP_CALLS, undisturbed_history},
    until,
};

fn served(team: &str, script: impl Fn(&Call, usize) -> Answer + Send + Sync + 'static) -> (Desk, Server) {
    let mut desk = Desk::new(team, script);
    let server = Server::start(&mut desk, JETSTREAM);
    (desk, server)
}

const PANEL: &str = "
model: openai/m
rounds: 6
roles:
  - {name: Dr. Host, watch: [UserRequirement, Reply], actions: [{name: Ask, prompt: 'ask {{ round }}', send_to: [panel, Clerk]}]}
  - {name: Left, profile: Guest, addresses: panel, watch: Ask, actions: [{name: Reply, prompt: 'left {{ round }}'}]}
  - {name: Right, profile: Guest, addresses: panel, watch: Ask, actions: [{name: Reply, prompt: 'right {{ round }}'}]}
  - {name: Clerk, watch: [], actions: [{name: Note, prompt: 'note {{ round }}', send_to: <none>}]}
";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nats-server"]
async fn subscriptions_mirror_the_roles_and_carry_all_the_mail() {
    let (desk, server) = served(PANEL, digest);
    let _workers = [desk.worker("a", "--role Guest"), desk.worker("b", "--role 'Dr. Host' --role Clerk")];
    let client = async_nats::connect(&server.url).await.unwrap();
    let mut tap = client.subscribe("callboard.>").await.unwrap();
    client.flush().await.unwrap();
    desk.endpoint.hold(Some("left 2"));
    let run = desk.start("run a-rare-idea --team team.yaml --out out --json");
    desk.endpoint.await_calls("left 2", 1);
    desk.endpoint.await_calls("note 2", 1);
    let guests = ["all.Ask", "to.Guest.Ask", "to.Left.*", "to.Right.*", "to.panel.Ask"];
    let others = ["all.Reply", "all.UserRequirement", "to.Clerk.*", "to.Dr%2E%20Host.*"];
    let expected = BTreeSet::from([guests.map(String::from).to_vec(), others.map(String::from).to_vec()]);
    assert_eq!(server.mail_subscriptions(&run.run_id()), expected);
    desk.endpoint.hold(None);
    let messages = run.exits(0).events("message");

    let mut seen = Vec::new();
    while let Ok(Some(message)) = tokio::time::timeout(std::time::Duration::from_millis(500), tap.next()).await {
        seen.push((message.subject.to_string(), String::from_utf8_lossy(&message.payload).into_owned()));
    }
    let on =
        |place: &str, text: &str| seen.iter().any(|(subject, body)| subject.contains(place) && body.contains(text));
    assert_eq!(messages.len(), 13);
    for content in messages[1..].iter().map(|message| message["content"].as_str().unwrap()) {
        assert!(on(".env.", content), "{content} was not published");
        assert!(!on(".worker.", content), "{content} reached a worker by another way");
    }
    assert!(on(".env.all.UserRequirement", "a-rare-idea") && !on(".coordinator", "recall"));
}

#[test]
#[ignore = "needs nats-server"]
fn a_run_names_the_role_that_it_waits_for_and_replicas_join_in_the_middle_of_a_turn() {
    let (desk, _server) = served(WORKSHOP, digest);
    let _others = desk.worker("others", "--role Planner --role Reviewer");
    desk.endpoint.hold(Some("build"));
    let run = desk.start(RUN).says("waiting for a worker that serves Builder");
    let _builders: Vec<Process> =
        (0..4).map(|key| desk.worker(&key.to_string(), "--role Builder --concurrency 1")).collect();
    let keys: BTreeSet<String> = desk.endpoint.await_calls("build", 4).into_iter().map(|call| call.key).collect();
    assert_eq!(keys.len(), 4);
    desk.endpoint.hold(None);
    run.exits(0);
    assert_eq!(desk.history("out"), undisturbed_history());
}

#[test]
#[ignore = "needs nats-server"]
fn a_worker_with_no_key_takes_no_turn_and_the_run_says_why() {
    let (desk, _server) = served(SOLO, digest);
    let _keyless = desk.spawn(desk.command(&[], "worker").env_remove("OPENAI_API_KEY").env_remove("OPENAI_BASE_URL"));
    let run = desk.start(RUN).says("cannot serve Solo: OPENAI_API_KEY is not set");
    let _worker = desk.worker("a", "");
    run.exits(0);
}

#[test]
#[ignore = "needs nats-server"]
fn sigterm_has_a_worker_finish_what_it_holds_or_hand_it_over_when_its_grace_is_up() {
    for (grace, status, repeats) in [(60, 0, 0), (0, 4, 2)] {
        let (desk, _server) = served(WORKSHOP, digest);
        let leaving = desk.worker("leaving", &format!("--concurrency 2 --grace {grace}"));
        desk.endpoint.hold(Some("build"));
        let run = desk.start(RUN);
        desk.endpoint.await_calls("build", 2);
        leaving.signal("TERM");
        let (leaving, _staying) = (leaving.says("finishing the work in hand"), desk.worker("staying", ""));
        desk.endpoint.await_calls("build", 4 + repeats);
        desk.endpoint.hold(None);
        leaving.exits(status);
        assert!(!run.exits(0).stderr().contains("fell silent"));
        assert_eq!(desk.history("out"), undisturbed_history());
        assert_eq!(desk.endpoint.repeats(), repeats);
        assert_eq!(desk.endpoint.calls().iter().filter(|call| call.key == "leaving").count(), 3);
    }
}

#[test]
#[ignore = "needs nats-server"]
fn resume_takes_over_from_a_live_coordinator_and_repeats_no_call_in_flight() {
    let (desk, _server) = served(WORKSHOP, digest);
    let _worker = desk.worker("a", "");
    desk.endpoint.hold(Some("(round 5)"));
    let first = desk.start(RUN);
    desk.endpoint.await_calls("(round 5)", 4);
    let second = desk.start("resume out");
    assert_eq!(first.exits(1).event("finished")["reason"], "taken_over");
    desk.endpoint.hold(None);
    second.exits(0);
    assert_eq!(desk.history("out"), undisturbed_history());
    assert_eq!(desk.endpoint.calls().len(), WORKSHOP_CALLS);
}

#[test]
#[ignore = "needs nats-server"]
fn a_job_that_keeps_killing_its_worker_fails_the_run_by_name() {
    static PROCESSES: Mutex<Vec<u32>> = Mutex::new(Vec::new());
    let (desk, _server) = served(WORKSHOP, |call, number| {
        if call.prompt.contains("(round 2) c") {
            signal(PROCESSES.lock()[call.key.parse::<usize>().unwrap()], "KILL");
        }
        digest(call, number)
    });
    let workers: Vec<Process> = (0..4).map(|key| desk.worker(&key.to_string(), "")).collect();
    PROCESSES.lock().extend(workers.iter().map(Process::id));
    let finished = desk.expect(1, RUN).event("finished");
    assert_eq!(finished["detail"], "Builder: Build: job `c`: it was tried 3 times, and each time it lost its worker");
}

#[test]
#[ignore = "needs nats-server"]
fn a_rate_limit_holds_across_workers() {
    let (desk, _server) = served(&format!("{WORKSHOP}rate_limits: {{openai/m: {{requests_per_minute: 3}}}}"), digest);
    let _workers = [desk.worker("a", "--concurrency 2"), desk.worker("b", "--concurrency 2")];
    let _run = desk.start(RUN);
    desk.endpoint.await_calls("build", 2);
    assert_eq!(desk.expect(0, "cancel out --json").event("status")["calls"], 3);
    assert_eq!(desk.endpoint.calls().len(), 3);
}

#[test]
#[ignore = "needs nats-server"]
fn runs_are_listed_cancelled_forked_and_removed() {
    let (desk, _server) = served(WORKSHOP, digest);
    let _worker = desk.worker("a", "");
    crate::cli::list_cancel_fork_and_remove(&desk);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nats-server"]
async fn undecodable_bytes_on_any_subject_are_logged_and_skipped() {
    let (desk, server) = served(WORKSHOP, digest);
    let worker = desk.worker("a", "");
    desk.endpoint.hold(Some("(round 2)"));
    let run = desk.start(RUN);
    desk.endpoint.await_calls("(round 2)", 4);
    let client = async_nats::connect(&server.url).await.unwrap();
    let log = format!("callboard.{}.log", run.run_id());
    for subject in server.subscriptions().concat().into_iter().chain([log]) {
        for rubbish in [&b"hello"[..], &[0xdd, 0xff, 0xff, 0xff, 0xff], &[0x91; 100_000], b""] {
            client.publish(subject.replace('*', "x"), rubbish.to_vec().into()).await.unwrap();
        }
    }
    client.flush().await.unwrap();
    let (run, _worker) = (run.says("skipped undecodable bytes"), worker.says("skipped undecodable bytes"));
    desk.endpoint.hold(None);
    run.exits(0);
    assert_eq!(desk.history("out"), undisturbed_history());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nats-server"]
async fn a_full_stream_stops_the_run_resumably_and_no_answer_is_lost() {
    let (desk, server) = served(WORKSHOP, digest);
    let _worker = desk.worker("a", "");
    desk.endpoint.hold(Some("(round 2)"));
    let run = desk.start(RUN);
    desk.endpoint.await_calls("(round 2)", 4);
    let jetstream = async_nats::jetstream::new(async_nats::connect(&server.url).await.unwrap());
    let info = jetstream.get_stream(format!("callboard-{}", run.run_id())).await.unwrap().cached_info().clone();
    let limited =
        async_nats::jetstream::stream::Config { max_bytes: info.state.bytes as i64 + 10, ..info.config.clone() };
    jetstream.update_stream(limited).await.unwrap();
    desk.endpoint.hold(None);
    assert_eq!(run.exits(4).says("maximum bytes").event("finished")["reason"], "storage");
    jetstream.update_stream(info.config).await.unwrap();
    desk.expect(0, "resume out");
    assert_eq!(desk.history("out"), undisturbed_history());
    assert_eq!(desk.endpoint.repeats(), 0);
}

#[cfg(target_os = "linux")]
fn private_kib(process: &Process) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"))
        .unwrap()
        .trim()
        .trim_end_matches(" kB")
        .parse()
        .unwrap()
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nats-server"]
async fn a_hundred_runs_at_once_finish_and_leave_their_four_workers_idle() {
    let (desk, server) = served(WORKSHOP, digest);
    let workers: Vec<Process> = (0..4).map(|key| desk.worker(&key.to_string(), "")).collect();
    let (idle_subscriptions, idle_memory) =
        (server.subscriptions(), workers.iter().map(private_kib).collect::<Vec<_>>());
    let runtime =
        Runtime::connect(Host::new().state_folder(desk.path("home")), Nats::new(&server.url).unwrap()).await.unwrap();
    let expected: Vec<_> = undisturbed_history().iter().map(|message| message["content"].clone()).collect();
    for wave in 0..3 {
        desk.endpoint.hold(Some("plan"));
        let options = |number| Options { out: Some(desk.path(&format!("{wave}-{number}"))), ..Options::default() };
        let runs = futures::future::join_all(
            (0..100).map(|number| runtime.run(team(WORKSHOP), "idea", options(number)).map(Result::unwrap)),
        )
        .await;
        desk.endpoint.hold(None);
        for run in runs {
            let summary = run.finish().await.unwrap();
            assert_eq!((summary.reason, summary.spend.calls), (Some(Reason::Rounds), WORKSHOP_CALLS as u64));
            let history = runtime.history(summary.run.into()).await.unwrap();
            assert_eq!(history.iter().map(|message| &*message.content).collect::<Vec<_>>(), expected);
        }
        until("the subscriptions to end", || server.subscriptions() == idle_subscriptions);
        let memory = || workers.iter().map(private_kib).collect::<Vec<_>>();
        println!("KiB when idle {idle_memory:?}, and after wave {wave} {:?}", memory());
        // About 3 MiB stay for good, in open connections and in what is built on first use. The peak is four times that.
        until("the memory to be freed", || memory().iter().zip(&idle_memory).all(|(now, idle)| *now < idle + 6144));
    }
    let mut shares: HashMap<String, usize> = HashMap::new();
    desk.endpoint.calls().into_iter().for_each(|call| *shares.entry(call.key).or_default() += 1);
    assert_eq!((shares.len(), shares.values().sum()), (4, 300 * WORKSHOP_CALLS));
}

#[test]
#[ignore = "needs nats-server"]
fn a_small_run_is_not_kept_waiting_behind_a_large_one() {
    let large = SOLO.replace("prompt: hello", "for_each: range(2000), prompt: 'large {{ item }}'");
    let (desk, _server) = served(&large, |call, number| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        digest(call, number)
    });
    std::fs::write(desk.path("small.yaml"), WORKSHOP).unwrap();
    let _worker = desk.worker("a", "--concurrency 2");
    let _large = desk.start(RUN);
    desk.endpoint.await_calls("large", 4);
    desk.expect(0, "run idea --team small.yaml --out small");
    let calls = desk.endpoint.calls();
    let small: Vec<usize> = (0..calls.len()).filter(|place| !calls[*place].prompt.contains("large")).collect();
    assert!(small[WORKSHOP_CALLS - 1] < 1_500, "the small run's calls came at {small:?}");
}
