//! A real nats-server, on a free port.

use std::{
    collections::BTreeSet,
    fs,
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use serde_json::Value;

use super::process::{Desk, Process};

pub(crate) const JETSTREAM: &str = "jetstream { store_dir: store }\n";

pub(crate) struct Server {
    pub(crate) url: String,
    monitor: String,
    _process: Process,
}

impl Server {
    /// Starts a server with this configuration, and has the desk's commands use it.
    pub(crate) fn start(desk: &mut Desk, configuration: &str) -> Self {
        fs::write(desk.path("nats.conf"), configuration).unwrap();
        let flags = ["-c", "nats.conf", "-a", "127.0.0.1", "-p", "-1", "-m", "-1", "--ports_file_dir", "."];
        let process = desk.spawn(Command::new("nats-server").args(flags)).says("Server is ready");
        let file = desk.path(&format!("nats-server_{}.ports", process.id()));
        let ports: Value = super::eventually("its ports", || serde_json::from_slice(&fs::read(&file).ok()?).ok());
        let (url, monitor) = (ports["nats"][0].as_str().unwrap(), ports["monitoring"][0].as_str().unwrap());
        desk.flags = format!("--nats {url}");
        Self { url: url.into(), monitor: monitor.trim_start_matches("http://").into(), _process: process }
    }

    /// Each client's subscriptions to callboard's subjects, where it has any.
    pub(crate) fn subscriptions(&self) -> Vec<Vec<String>> {
        let mut stream = TcpStream::connect(&self.monitor).unwrap();
        let mut response = String::new();
        stream
            .write_all(b"GET /connz?subs=1 HTTP/1.0\r\n\r\n")
            .and_then(|()| stream.read_to_string(&mut response))
            .unwrap();
        let clients: Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
        let subjects = |client: &Value| {
            let all = client["subscriptions_list"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let mut subjects: Vec<String> =
                all.filter(|subject| subject.starts_with("callboard.")).map(Into::into).collect();
            subjects.sort();
            subjects
        };
        let lists =
            clients["connections"].as_array().unwrap().iter().map(subjects).filter(|subjects| !subjects.is_empty());
        let mut lists: Vec<_> = lists.collect();
        lists.sort();
        lists
    }

    /// The same for the environment of one run, with what comes before `env.` left out.
    pub(crate) fn mail_subscriptions(&self, run: &str) -> BTreeSet<Vec<String>> {
        let prefix = format!("callboard.{run}.env.");
        let mail = |subjects: Vec<String>| {
            subjects.iter().filter_map(|subject| subject.strip_prefix(&prefix)).map(Into::into).collect()
        };
        self.subscriptions().into_iter().map(mail).filter(|subjects: &Vec<String>| !subjects.is_empty()).collect()
    }
}
