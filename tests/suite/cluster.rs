//! A three-node NATS cluster, two workers and two coordinators, each a host in a network namespace of its own.

use std::process::Command;

use crate::support::{
    endpoint::{Endpoint, digest},
    eventually,
    process::{Desk, Process},
    teams::{RUN, WORKSHOP, undisturbed_history},
};

const TEST: &str = "cluster::slow_losing_the_leader_a_worker_and_the_coordinator_changes_nothing";
/// Set in the copy of this test that runs inside a private network.
const INSIDE: &str = "CALLBOARD_TEST_NETWORK";
/// A host's number is its place here, from 1.
const HOSTS: [&str; 7] = ["n1", "n2", "n3", "w1", "w2", "c1", "c2"];
const BRIDGE: &str = "10.77.0.100";
const SERVERS: &str = "nats://10.77.0.1:4222,nats://10.77.0.2:4222,nats://10.77.0.3:4222";

fn shell(script: &str) {
    assert!(Command::new("sh").args(["-ec", script]).status().unwrap().success(), "{script}");
}

fn build_network() {
    shell(&format!(
        "mount -t tmpfs none /run; ip link set lo up; ip link add hub type bridge; ip addr add {BRIDGE}/24 dev hub; ip link set hub up"
    ));
    for (number, host) in (1..).zip(HOSTS) {
        shell(&format!(
            "ip netns add {host}; ip link add {host} type veth peer name eth0 netns {host}; ip link set {host} master hub up
             ip -n {host} addr add 10.77.0.{number}/24 dev eth0; ip -n {host} link set eth0 up; ip -n {host} link set lo up"
        ));
    }
}

/// A host that is cut off sees its link up and its packets vanish.
fn connect(host: &str, connected: bool) {
    shell(&format!("ip link set {host} {}", if connected { "master hub" } else { "nomaster" }));
}

fn start_node(desk: &Desk, node: &str) -> Process {
    let routes = SERVERS.replace("4222", "6222");
    let flags = format!(
        "netns exec {node} nats-server -js -sd {node} -n {node} --cluster_name test --cluster nats://0.0.0.0:6222 --routes {routes}"
    );
    desk.spawn(Command::new("ip").args(flags.split(' ')))
}

fn ask_cluster(subject: String) -> Option<serde_json::Value> {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = async_nats::connect(SERVERS.split(',').collect::<Vec<_>>()).await.ok()?;
        serde_json::from_slice(&client.request(subject, "".into()).await.ok()?.payload).ok()
    })
}

#[test]
#[ignore = "slow; needs nats-server 2.10.27, iproute2 and user namespaces"]
fn slow_losing_the_leader_a_worker_and_the_coordinator_changes_nothing() {
    if std::env::var_os(INSIDE).is_none() {
        let mut inside = Command::new("unshare");
        inside.args(["--map-root-user", "--net", "--mount"]).arg(std::env::current_exe().unwrap());
        let output = inside.args(["--ignored", "--exact", TEST]).env(INSIDE, "1").output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        return assert!(said.contains("test result: ok. 1 passed"), "{said}");
    }
    build_network();
    let mut desk = Desk::new(WORKSHOP, digest);
    (desk.endpoint, desk.flags) = (Endpoint::start(BRIDGE, digest), format!("--nats {SERVERS}"));
    let mut nodes: Vec<(&str, Process)> = HOSTS[..3].iter().map(|node| (*node, start_node(&desk, node))).collect();
    eventually("the cluster to form", || ask_cluster("$JS.API.INFO".into()).filter(|info| info["error"].is_null()));
    let on = |host: &str, arguments: &str| {
        desk.spawn(desk.command(&["ip", "netns", "exec", host], arguments).env("OPENAI_API_KEY", host))
    };
    let _workers = ["w1", "w2"].map(|host| on(host, "worker --concurrency 2").says("ready to serve"));

    desk.endpoint.hold(Some("(round 2)"));
    let first = on("c1", &format!("{RUN} --replicas 3"));
    let run = first.run_id();
    desk.endpoint.await_calls("(round 2)", 4);
    let stream = ask_cluster(format!("$JS.API.STREAM.INFO.callboard-{run}")).unwrap();
    assert_eq!(stream["config"]["num_replicas"], 3);
    nodes.retain(|(node, _)| stream["cluster"]["leader"] != *node);
    assert_eq!(nodes.len(), 2);

    desk.endpoint.hold(Some("(round 5)"));
    desk.endpoint.await_calls("(round 5)", 4);
    assert_eq!(desk.endpoint.repeats(), 0);
    connect("w1", false);
    let first = first.says("a worker fell silent");

    desk.endpoint.hold(Some("(round 8)"));
    desk.endpoint.await_calls("(round 8)", 2);
    connect("w1", true);
    desk.endpoint.await_calls("(round 8)", 4);
    connect("c1", false);
    desk.endpoint.hold(Some("(round 9)"));
    let second = on("c2", &format!("resume {run} --out second --json"));
    desk.endpoint.await_calls("(round 9)", 1);
    connect("c1", true);
    let first = first.exits(1);
    assert_eq!(first.event("finished")["reason"], "taken_over");
    desk.endpoint.hold(None);

    let (second, expected) = (second.exits(0), undisturbed_history());
    assert_eq!(desk.history(&run), expected);
    assert_eq!([first.events("message"), second.events("message")].concat(), expected);
    assert_eq!(desk.endpoint.repeats(), 2, "only the calls of the worker that was cut off");
}
