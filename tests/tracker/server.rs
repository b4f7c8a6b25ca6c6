//! Starts a tracker in a sandbox, and talks to it as its users do.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::ops::Deref;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::support::{HOWDAH, Ran, Sandbox, eventually};

/// Notes its start in `started`, and waits until the test has made `gate-NAME` or has gone.
const GATED: &str = r#"#!/bin/sh
cd "$(dirname "$0")" || exit
echo "$1" >> started
while [ ! -e "gate-$1" ] && [ -e "$0" ]; do sleep 0.05; done
cat
"#;

pub struct Tracker {
    sandbox: Sandbox,
    program: String,
    options: String,
    process: Option<Child>,
    pub address: String,
    pub url: String,
}

impl Deref for Tracker {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Tracker {
    /// On a Unix socket, whose address stays the same over a restart.
    pub fn start(options: &str) -> Self {
        Self::start_in(Sandbox::new(), options)
    }

    pub fn start_in(sandbox: Sandbox, options: &str) -> Self {
        Self::start_of(HOWDAH, Self::furnished(sandbox), options)
    }

    /// Adds the input `in`, and the mapper of gated jobs.
    pub fn furnished(sandbox: Sandbox) -> Sandbox {
        sandbox.write("in", "b\na\nb\n").script("gated", GATED);
        sandbox
    }

    /// Starts any release's binary, and adds no file to the sandbox.
    pub fn start_of(program: &str, sandbox: Sandbox, options: &str) -> Self {
        let options = match options.contains("--listen") {
            true => options.to_owned(),
            false => format!("--listen unix://{} {options}", sandbox.beside("socket").display()),
        };
        let program = program.into();
        let mut tracker =
            Self { sandbox, program, options, process: None, address: String::new(), url: String::new() };
        tracker.revive();
        tracker
    }

    pub fn revive(&mut self) {
        let mut command = self.sandbox.program(&self.program);
        command.args(["tracker", "--json", "-D", "howdah.tracker.web=127.0.0.1:0"]);
        command.args(shlex::split(&self.options).unwrap());
        command.current_dir(self.beside("conf")).stderr(File::create(self.beside("stderr")).unwrap());
        let process = self.process.insert(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut text = String::new();
        for line in BufReader::new(process.stdout.take().unwrap()).lines() {
            text += &line.unwrap();
            if let Ok(said) = serde_json::from_str::<Value>(&text) {
                [self.address, self.url] = ["address", "web"].map(|key| said[key].as_str().unwrap().into());
                return;
            }
        }
        panic!("the tracker did not start: {}", self.stderr());
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            drop(process.kill());
            drop(process.wait());
        }
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.beside("stderr")).unwrap()
    }

    /// Runs a script of this folder against it.
    pub fn play(&self, script: &str) {
        let python = std::env::var("HOWDAH_TEST_PYTHON").expect("run this through its suite in .ci/suites");
        let mut command = self.program(python);
        command.arg(format!("{}/tests/tracker/{script}", env!("CARGO_MANIFEST_DIR")));
        command.args([HOWDAH, &self.address, &self.url]).env("HOWDAH_TOKEN", self.admin_token());
        Ran::of(&mut command).exits(0).prints(&["passed"]);
    }

    pub fn admin_token(&self) -> String {
        fs::read_to_string(self.beside("home/tracker/admin.token")).unwrap().trim().into()
    }

    /// Gives the new token.
    pub fn add_user(&self, arguments: &str) -> String {
        self.ok(&format!("tracker user add {arguments}")).stdout.trim().into()
    }

    /// A client with the tracker's home, and so the admin's token.
    pub fn client(&self, line: &str) -> Command {
        let mut command = self.command(line);
        command.args(["-jt", &self.address]).env_remove("HOWDAH_TOKEN");
        command
    }

    pub fn admin(&self, line: &str) -> Ran {
        Ran::of(&mut self.client(line))
    }

    /// A client with another home.
    pub fn with_token(&self, token: &str, line: &str) -> Ran {
        Ran::of(self.client(line).env("HOWDAH_HOME", self.beside("elsewhere")).env("HOWDAH_TOKEN", token))
    }

    /// The command line of a job that writes to `name`, and runs until [`open_gate`](Self::open_gate).
    pub fn gated(&self, name: &str, options: &str) -> String {
        let mapper = self.path("gated");
        format!(
            "streaming -D mapreduce.job.maps=1 -input in -output {name} -mapper '{} {name}' {options}",
            mapper.display()
        )
    }

    /// Gives the job's id.
    pub fn submit_gated(&self, name: &str, options: &str) -> String {
        self.admin(&self.gated(name, &format!("-background {options}"))).exits(0).stdout.trim().into()
    }

    pub fn open_gate(&self, name: &str) {
        self.write(&format!("gate-{name}"), "");
    }

    /// The gated jobs whose mapper has started, in that order.
    pub fn started(&self) -> Vec<String> {
        fs::read_to_string(self.path("started")).unwrap_or_default().lines().map(Into::into).collect()
    }

    #[track_caller]
    pub fn await_start(&self, name: &str) {
        eventually(&format!("{name} started"), || self.started().iter().any(|started| started == name));
    }

    pub fn status(&self, id: &str) -> Value {
        let printed = self.admin(&format!("job -status {id} --json")).exits(0).stdout;
        serde_json::from_str::<Value>(&printed).unwrap()["status"].take()
    }

    #[track_caller]
    pub fn await_end(&self, id: &str, state: &str) {
        eventually(&format!("{id} ended"), || !self.status(id)["finished"].is_null());
        assert_eq!(self.status(id)["state"], state, "{}", self.status(id));
    }

    /// Gives the status code, and the whole response.
    pub fn http(&self, request: &str, header: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        write!(stream, "{request} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{header}\r\n\r\n")
            .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response)
    }

    #[track_caller]
    pub fn api(&self, token: &str, path: &str) -> Value {
        let (code, response) = self.http(&format!("GET /api/{path}"), &bearer(token));
        assert_eq!(code, 200, "{response}");
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}")
}

/// A library of plugins that the workspace builds.
#[cfg(feature = "dynamic")]
pub fn library(name: &str) -> String {
    let name = format!("{}{name}{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX);
    std::path::Path::new(HOWDAH).with_file_name(name).display().to_string()
}
