//! Getting in to a NATS server, and being told why not.

use std::{fs, process::Command};

use data_encoding::BASE64URL_NOPAD;
use nkeys::KeyPair;
use serde_json::{Value, json};

use crate::support::{
    endpoint::digest,
    process::Desk,
    server::{JETSTREAM, Server},
    teams::{RUN, SOLO},
};

const SECRET: &str = "open-sesame";

/// A whole run works with the desk's flags and variables, and neither side ever shows `secret`.
fn runs_without_showing(desk: &mut Desk, secret: &str) {
    desk.variables.push(("CALLBOARD_LOG", "trace".into()));
    let worker = desk.worker("a", "");
    let stopped = desk.expect(3, &format!("{RUN} --budget 0"));
    let resumed = desk.expect(0, "resume out --budget 1");
    assert!(stopped.event("finished")["resume"].as_str().unwrap().contains("--nats"));
    for process in [worker, stopped, resumed] {
        assert!(!(process.stdout() + &process.stderr()).contains(secret));
    }
    let stored = Command::new("grep")
        .args(["-rqF", "--", secret])
        .args([desk.path("store"), desk.path("out"), desk.path("home")])
        .status();
    assert_eq!(stored.unwrap().code(), Some(1));
    fs::remove_dir_all(desk.path("out")).unwrap();
}

#[test]
fn a_server_that_is_not_there_is_named() {
    let mut desk = Desk::new(SOLO, digest);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    desk.flags = format!("--nats nats://ann:{SECRET}@{closed}");
    for command in [RUN, "worker"] {
        assert!(
            !desk.expect(2, command).says(&format!("cannot reach NATS at nats://{closed}")).stderr().contains(SECRET)
        );
    }
    assert!(!desk.path("out").exists());
}

#[test]
#[ignore = "needs nats-server"]
fn a_server_without_jetstream_and_a_lone_one_asked_for_replicas_say_so() {
    let mut desk = Desk::new(SOLO, digest);
    let _plain = Server::start(&mut desk, "debug: false\n");
    desk.expect(2, RUN).says("has no JetStream");
    let _lone = Server::start(&mut desk, JETSTREAM);
    desk.expect(2, &format!("{RUN} --replicas 3")).says("replica");
    assert!(!desk.path("out").exists());
}

#[test]
#[ignore = "needs nats-server"]
fn a_password_comes_from_the_url_or_the_environment_and_one_url_of_several_is_enough() {
    let mut desk = Desk::new(SOLO, digest);
    let server = Server::start(&mut desk, &format!("{JETSTREAM}authorization {{ user: ann, password: \"{SECRET}\" }}"));
    desk.expect(2, RUN).says("refused the login");
    desk.variables = vec![("NATS_USER", "ann".into()), ("NATS_PASSWORD", "wrong".into())];
    desk.expect(2, "worker").says("refused the login");
    desk.variables = vec![("NATS_USER", "ann".into()), ("NATS_PASSWORD", SECRET.into())];
    runs_without_showing(&mut desk, SECRET);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    (desk.variables, desk.flags) =
        (Vec::new(), format!("--nats {closed},{}", server.url.replace("//", &format!("//ann:{SECRET}@"))));
    runs_without_showing(&mut desk, SECRET);
}

#[test]
#[ignore = "needs nats-server"]
fn the_documented_permissions_are_enough_and_doctor_notices_fewer() {
    let mut desk = Desk::new(SOLO, digest);
    let user = |name: &str, own: &str| {
        format!(
            r#"{{user: {name}, password: "{SECRET}", permissions: {{publish: ["$JS.API.>"{own}], subscribe: ["_INBOX.>"{own}]}}}}"#
        )
    };
    let users = [user("ann", r#", "callboard.>""#), user("bob", "")].join(", ");
    let _server = Server::start(&mut desk, &format!("{JETSTREAM}authorization {{ users: [{users}] }}"));
    desk.variables = vec![("NATS_USER", "bob".into()), ("NATS_PASSWORD", SECRET.into())];
    assert!(desk.expect(2, "doctor").stdout().contains("may not both publish and subscribe"));
    desk.variables[0].1 = "ann".into();
    desk.expect(0, "memory list");
    runs_without_showing(&mut desk, SECRET);
}

#[test]
#[ignore = "needs nats-server and openssl"]
fn a_token_over_tls_with_a_private_authority_and_a_client_certificate() {
    let mut desk = Desk::new(SOLO, digest);
    let certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1";
    let leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    for (name, more) in [("ca", ""), ("server", leaf), ("client", leaf)] {
        let arguments = format!("{certify} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}");
        desk.spawn(Command::new("openssl").args(arguments.split_whitespace())).exits(0);
    }
    let tls = "tls { cert_file: server.pem, key_file: server.key, ca_file: ca.pem, verify: true }";
    let _server = Server::start(&mut desk, &format!("{JETSTREAM}{tls}\nauthorization {{ token: \"{SECRET}\" }}"));
    desk.variables.push(("NATS_TOKEN", SECRET.into()));
    desk.expect(2, RUN).says("--nats-ca");
    desk.expect(2, &format!("{RUN} --nats-ca absent.pem")).says("cannot use absent.pem");
    desk.expect(2, &format!("{RUN} --nats-ca ca.pem")).says("--nats-cert");
    desk.flags += " --nats-ca ca.pem --nats-cert client.pem --nats-key client.key";
    runs_without_showing(&mut desk, SECRET);
}

fn token(issuer: &KeyPair, subject: &KeyPair, claims: Value) -> String {
    let encode = |json: Value| BASE64URL_NOPAD.encode(json.to_string().as_bytes());
    let body = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "iat": 1, "nats": claims});
    let signed = format!("{}.{}", encode(json!({"typ": "JWT", "alg": "ed25519-nkey"})), encode(body));
    format!("{signed}.{}", BASE64URL_NOPAD.encode(&issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
#[ignore = "needs nats-server"]
fn a_credentials_file() {
    let mut desk = Desk::new(SOLO, digest);
    let (operator, system, account, user) =
        (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account(), KeyPair::new_user());
    let limits =
        json!({"subs": -1, "conn": -1, "data": -1, "payload": -1, "disk_storage": -1, "streams": -1, "consumer": -1});
    let configuration = format!(
        "{JETSTREAM}operator: \"{}\"\nsystem_account: {system_key}\nresolver: MEMORY\nresolver_preload {{ {system_key}: \"{}\", {}: \"{}\" }}",
        token(&operator, &operator, json!({"type": "operator", "version": 2})),
        token(&operator, &system, json!({"type": "account", "version": 2})),
        account.public_key(),
        token(&operator, &account, json!({"type": "account", "version": 2, "limits": limits})),
        system_key = system.public_key(),
    );
    let _server = Server::start(&mut desk, &configuration);
    let (jwt, seed) = (
        token(&account, &user, json!({"type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1})),
        user.seed().unwrap(),
    );
    let block = |title: &str, text: &str| format!("-----BEGIN {title}-----\n{text}\n------END {title}------\n\n");
    fs::write(desk.path("user.creds"), block("NATS USER JWT", &jwt) + &block("USER NKEY SEED", &seed)).unwrap();
    desk.expect(2, RUN).says("refused the login");
    desk.flags += " --nats-creds user.creds";
    runs_without_showing(&mut desk, &seed);
}

#[test]
#[ignore = "needs nats-server"]
fn the_shipped_configuration_serves_a_run() {
    let mut desk = Desk::new(SOLO, digest);
    let _server = Server::start(&mut desk, include_str!("../../deploy/nats-server.conf"));
    let _worker = desk.worker("a", "");
    desk.expect(0, RUN);
}
