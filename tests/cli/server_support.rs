//! A server on a free loopback port, and plain HTTP to talk to it.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::Value;
use tessera::formats::summary::Summary;

use crate::support::{Folder, Row, Run};

pub struct Server {
    pub process: Child,
    pub url: String,
}

pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

/// Waits for what another process does in its own time.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(60) {
        if let Some(found) = look() {
            return found;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    panic!("it did not happen within a minute");
}

impl Folder {
    /// Serves `pool` from `state`, and logs to `server.log`.
    pub fn serve(&self, flags: &str) -> Server {
        let listen = if flags.contains("--listen") { "" } else { "--listen 127.0.0.1:0" };
        let process = Command::new(env!("CARGO_BIN_EXE_tessera"))
            .args(format!("serve --verbose --pool pool --state state {listen} {flags}").split_whitespace())
            .current_dir(self.path(""))
            .stderr(File::create(self.path("server.log")).unwrap())
            .spawn();
        let mut server = Server { process: process.unwrap(), url: String::new() };
        server.url = eventually(|| {
            let log = self.read("server.log");
            assert!(server.process.try_wait().unwrap().is_none(), "{}", self.read("server.log"));
            Some(log.split_once("Listening on ")?.1.split_once('\n')?.0.to_owned())
        });
        server
    }

    /// `words` are a name and flags. The token is also written to `NAME.token`.
    pub fn add_token(&self, words: &str) -> String {
        let printed = self.tessera(&format!("token add --state state {words}")).succeeds().stdout;
        self.write(&format!("{}.token", words.split(' ').next().unwrap()), &printed);
        printed.strip_suffix('\n').unwrap().to_owned()
    }

    /// Asks for `served.zip` with the token named `a`.
    pub fn match_at(&self, url: &str, summary: &str) -> Run {
        self.tessera(&format!(
            "match --server {url} --token-file a.token --summary {summary} --out served.zip"
        ))
    }

    /// The table of `token list` or `token audit`.
    pub fn token_table(&self, command: &str) -> Vec<Row> {
        self.write("table.tsv", self.tessera(&format!("token {command} --state state")).succeeds().stdout);
        self.table("table.tsv")
    }

    pub fn edited_summary(&self, edit: impl FnOnce(&mut Summary)) -> String {
        let mut summary = Summary::read("", &self.bytes("cases.yaml")[..]).unwrap();
        edit(&mut summary);
        summary.to_yaml()
    }

    /// Each `number` gives another summary of much the same cases.
    pub fn nudged_summary(&self, number: usize) -> String {
        self.edited_summary(|summary| summary.clusters[0].mean[0] += 1e-9 * (number + 1) as f64)
    }
}

impl Server {
    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.address()).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream
    }

    /// Sends these bytes and nothing more, and reads until the server closes.
    pub fn send(&self, bytes: &[u8]) -> Reply {
        let mut stream = self.connect();
        stream.write_all(bytes).unwrap();
        Reply::read(stream)
    }

    pub fn get(&self, path: &str, token: &str) -> Reply {
        self.send(head(&format!("GET {path}"), token, "").as_bytes())
    }

    pub fn post(&self, token: &str, body: impl AsRef<[u8]>) -> Reply {
        let length = format!("Content-Length: {}\r\n", body.as_ref().len());
        self.send(&[head("POST /v1/matches", token, &length).as_bytes(), body.as_ref()].concat())
    }

    /// Returns the job's path.
    #[track_caller]
    pub fn submit(&self, token: &str, body: impl AsRef<[u8]>) -> String {
        self.post(token, body).job_path()
    }

    /// The job, once it has ended.
    pub fn outcome(&self, job: &str, token: &str) -> Value {
        let has_ended = |job: &Value| job["status"] != "queued" && job["status"] != "running";
        eventually(|| Some(self.get(job, token).json(200)).filter(has_ended))
    }

    #[track_caller]
    pub fn controls(&self, job: &str, token: &str) -> Vec<u8> {
        assert_eq!(self.outcome(job, token)["status"], "done");
        let reply = self.get(&format!("{job}/controls.zip"), token);
        assert_eq!(reply.status, 200);
        reply.body
    }

    pub fn spent(&self, token: &str) -> usize {
        self.get("/v1/account", token).json(200)["spent"].as_u64().unwrap() as usize
    }
}

/// With SIGKILL.
impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// An empty `token` sends none.
pub fn head(request: &str, token: &str, headers: &str) -> String {
    let token = if token.is_empty() { String::new() } else { format!("Authorization: Bearer {token}\r\n") };
    format!("{request} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{token}{headers}\r\n")
}

pub fn sets_of(job: &Value) -> usize {
    let clusters = job["release"]["clusters"].as_array().unwrap();
    clusters.iter().map(|cluster| cluster["sets"].as_array().unwrap().len()).sum()
}

impl Reply {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        let end = bytes.windows(4).position(|four| four == b"\r\n\r\n").unwrap();
        let head = String::from_utf8_lossy(&bytes[..end]).into_owned();
        Self { status: head[9..12].parse().unwrap(), head, body: bytes[end + 4..].to_vec() }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    pub fn job_path(&self) -> String {
        format!("/v1/matches/{}", self.json(202)["id"].as_str().unwrap())
    }

    #[track_caller]
    pub fn refuses(&self, status: u16, message: &str) {
        let problem = self.json(status);
        assert!(problem["message"].as_str().unwrap().contains(message), "expected {message:?} in {problem}");
    }
}
