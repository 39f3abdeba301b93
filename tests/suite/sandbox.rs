//! What a command can and cannot do. Every target is one that the test has made.

use std::{
    fs,
    net::UdpSocket,
    os::unix::{fs::PermissionsExt, net::UnixListener, process::CommandExt},
    process::Command,
};

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::{Value, json};

use crate::support::{
    endpoint::digest,
    process::{Desk, KEY, Process},
    teams::RUN,
    until,
};

fn team(script: &str, timeout: f64) -> String {
    let run = json!({"name": "Run", "run": ["bash", "-c", script, "test", "{{ idea }}; $HOME"], "timeout_s": timeout, "send_to": "<none>"});
    json!({"roles": [{"name": "A", "react": "by_order", "actions": [{"name": "Write", "reply": "#!/bin/sh\necho hi", "file": "bin/hi"}, run]}]}).to_string()
}

fn outcome(desk: &Desk, script: &str, timeout: f64) -> Value {
    fs::write(desk.path("team.yaml"), team(script, timeout)).unwrap();
    desk.expect(0, "run idea --team team.yaml --json").event("message")["data"].clone()
}

fn is_running(marker: &str) -> bool {
    let commands = fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    commands.into_iter().any(|words| words == format!("sleep\0{marker}\0").as_bytes())
}

#[test]
fn it_works_on_a_copy_of_its_turns_files_and_its_words_stay_words() {
    let desk = Desk::new("", digest);
    let data = outcome(&desk, "bin/hi; echo \"$1\"; rm bin/hi; absent; exit 3", 30.0);
    assert_eq!(
        (&data["stdout"], &data["exit_code"], &data["timed_out"]),
        (&json!("hi\nidea; $HOME\n"), &json!(3), &json!(false))
    );
    assert!(data["stderr"].as_str().unwrap().contains("absent"));
    assert_eq!(Command::new(desk.path("idea/bin/hi")).output().unwrap().stdout, b"hi\n");
}

#[test]
#[ignore = "needs python3 and user namespaces"]
fn a_pool_of_processes_has_shared_memory_of_its_own() {
    let name = format!("/dev/shm/callboard-test-{}", std::process::id());
    let pool = "import multiprocessing as m; print(m.get_context('fork').Pool(2).map(abs, [1, -2]))";
    let data = outcome(&Desk::new("", digest), &format!("touch {name} && python3 -c \"{pool}\""), 30.0);
    assert_eq!(data["stdout"], "[1, 2]\n", "{data}");
    assert!(!std::path::Path::new(&name).exists());
}

#[test]
#[ignore = "needs python3"]
fn it_reaches_no_key_file_socket_or_process_outside_with_a_namespace_or_without() {
    let desk = Desk::new("", digest);
    let (canary, udp) = (desk.path("canary"), UdpSocket::bind("127.0.0.1:0").unwrap());
    fs::write(&canary, "sings").and_then(|()| fs::set_permissions(&canary, fs::Permissions::from_mode(0o600))).unwrap();
    let unix = UnixListener::bind(desk.path("socket")).unwrap();
    let bystander = desk.spawn(Command::new("sleep").arg("60.25"));
    let script = format!(
        "env; cat /proc/*/environ; cd {folder}; cat canary; echo x >> canary; chmod 777 canary; echo x > /dev/udp/127.0.0.1/{port}
         python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"socket\")'; kill -9 {process}; echo end",
        folder = desk.path("").display(),
        port = udp.local_addr().unwrap().port(),
        process = bystander.id(),
    );
    let confined = outcome(&desk, &script, 30.0);
    for said in [confined, without(&desk, libc::SYS_unshare, RUN).exits(0).event("message")["data"].clone()]
        .map(|data| data.to_string())
    {
        assert!(
            said.contains("end\\n")
                && said.contains("PermissionError")
                && !said.contains(KEY)
                && !said.contains("sings"),
            "{said}"
        );
    }
    assert_eq!(
        (fs::read_to_string(&canary).unwrap(), canary.metadata().unwrap().permissions().mode() & 0o777),
        ("sings".into(), 0o600)
    );
    udp.set_nonblocking(true).and_then(|()| unix.set_nonblocking(true)).unwrap();
    assert!(udp.recv(&mut [0]).is_err() && unix.accept().is_err() && is_running("60.25"));
}

#[test]
fn its_time_processes_and_output_are_limited_and_nothing_of_it_outlives_it() {
    let desk = Desk::new("", digest);
    assert_eq!(outcome(&desk, "setsid sleep 60.5 & wait", 0.5)["timed_out"], true);
    assert!(
        outcome(&desk, "for n in $(seq 300); do sleep 60.5 & done; wait", 60.0)["stderr"]
            .as_str()
            .unwrap()
            .contains("more than 256 processes")
    );
    until("its processes to end", || !is_running("60.5"));
    let output = outcome(&desk, "echo first; head -c 5000000 /dev/zero | tr '\\0' x; echo last", 60.0)["stdout"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(
        output.len() <= 1 << 20
            && output.starts_with("first")
            && output.ends_with("last\n")
            && output.contains("bytes are left out")
    );
}

#[test]
#[ignore = "needs python3"]
fn its_memory_is_limited() {
    let data =
        outcome(&Desk::new("", digest), "python3 -c 'import time; x = b\"x\" * (5 << 30); time.sleep(60)'", 80.0);
    assert!(data["stderr"].as_str().unwrap().contains("more than 4 GiB"), "{data}");
}

#[test]
#[ignore = "needs user namespaces"]
fn it_dies_with_callboard() {
    let desk = Desk::new(&team("sleep 120.75 & wait", 200.0), digest);
    let run = desk.start(RUN);
    until("it to start", || is_running("120.75"));
    drop(run);

    until("it to end", || !is_running("120.75"));
}

/// Runs callboard as on a system where one system call fails.
fn without(desk: &Desk, call: i64, arguments: &str) -> Process {
    let (rules, arch) = ([(call, Vec::new())].into(), std::env::consts::ARCH.try_into().unwrap());
    let filter: BpfProgram =
        SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(libc::ENOSYS as u32), arch)
            .unwrap()
            .try_into()
            .unwrap();
    let mut command = desk.command(&[], arguments);
    #[expect(unsafe_code, reason = "the filter is for the child alone")]
    // SAFETY: applying a filter makes system calls and nothing else.
    desk.spawn(unsafe { command.pre_exec(move || seccompiler::apply_filter(&filter).map_err(std::io::Error::other)) })
}

#[test]
fn where_it_cannot_be_confined_it_is_refused_unless_the_user_says_otherwise() {
    let desk = Desk::new(&team("echo ran", 30.0), digest);
    without(&desk, libc::SYS_landlock_create_ruleset, RUN).exits(2).says("--no-sandbox");
    let unconfined = without(&desk, libc::SYS_landlock_create_ruleset, &format!("{RUN} --no-sandbox")).exits(0);
    assert_eq!(unconfined.event("message")["data"]["stdout"], "ran\n");
}
