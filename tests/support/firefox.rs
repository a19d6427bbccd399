//! Real Firefox, driven over Marionette: its own protocol of JSON messages, each with its length in front.

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::eventually;
use super::process::{PATIENCE, Process, free_port};

pub struct Firefox {
    connection: BufReader<TcpStream>,
    _process: Process,
    _profile: tempfile::TempDir,
}

impl Firefox {
    pub async fn start(with_scripts: bool) -> Self {
        let (profile, port) = (tempfile::tempdir().unwrap(), free_port());
        let preferences = [
            ("marionette.port", json!(port)),
            ("javascript.enabled", json!(with_scripts)),
            // It reaches nothing but the loopback addresses that the tests give it.
            ("network.dns.disabled", json!(true)),
            ("network.proxy.type", json!(0)),
        ];
        let lines = preferences.map(|(name, value)| format!("user_pref({name:?}, {value});\n"));
        std::fs::write(profile.path().join("user.js"), lines.concat()).unwrap();
        let mut command = Command::new("firefox-esr");
        command.args(["--headless", "--marionette", "--no-remote", "--profile"]).arg(profile.path());
        command.env("HOME", profile.path()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut process = Process::spawn(&mut command);
        process.await_port(port);
        let connection = BufReader::new(TcpStream::connect(("127.0.0.1", port)).await.unwrap());
        let mut firefox = Self { connection, _process: process, _profile: profile };
        firefox.receive().await;
        firefox.call("WebDriver:NewSession", json!({ "pageLoadStrategy": "none" })).await.unwrap();
        firefox
    }

    async fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        let reading = self.connection.read_until(b':', &mut length);
        tokio::time::timeout(PATIENCE, reading).await.expect("Firefox hangs").unwrap();
        let mut message = vec![0; String::from_utf8(length).unwrap().trim_end_matches(':').parse().unwrap()];
        self.connection.read_exact(&mut message).await.unwrap();
        serde_json::from_slice(&message).unwrap()
    }

    async fn call(&mut self, command: &str, parameters: Value) -> Result<Value, Value> {
        let message = json!([0, 1, command, parameters]).to_string();
        self.connection.write_all(format!("{}:{message}", message.len()).as_bytes()).await.unwrap();
        let mut answer = self.receive().await;
        if answer[2].is_null() { Ok(answer[3].take()) } else { Err(answer[2].take()) }
    }

    pub async fn go(&mut self, url: &str) {
        self.call("WebDriver:Navigate", json!({ "url": url })).await.unwrap();
    }

    /// Empty while the page is being replaced.
    pub async fn eval(&mut self, script: &str) -> String {
        let parameters = json!({ "script": format!("return String({script})"), "args": [] });
        let answer = self.call("WebDriver:ExecuteScript", parameters).await.unwrap_or_default();
        answer["value"].as_str().unwrap_or_default().to_owned()
    }

    pub async fn until(&mut self, condition: &str) {
        eventually(condition, async || self.eval(condition).await == "true").await;
    }

    pub async fn shows(&mut self, text: &str) {
        self.until(&format!("document.body.innerText.includes({text:?})")).await;
    }
}
