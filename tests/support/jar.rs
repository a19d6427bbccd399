//! A client with a browser's headers and cookie jar, for what needs no real browser.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use reqwest::Method;

use super::visitor::{Answer, Visitor};

pub type Headers<'a> = &'a [(&'a str, &'a str)];

pub const NAVIGATION: Headers = &[
    ("accept", "text/html,application/xhtml+xml,*/*;q=0.8"),
    ("sec-fetch-dest", "document"),
    ("sec-fetch-mode", "navigate"),
    ("sec-fetch-site", "same-origin"),
];
pub const FETCH: Headers = &[
    ("accept", "*/*"),
    ("sec-fetch-dest", "empty"),
    ("sec-fetch-mode", "cors"),
    ("sec-fetch-site", "same-origin"),
];

/// Clones share their cookies, as tabs do.
#[derive(Clone)]
pub struct Jar {
    pub base: String,
    pub cookies: Arc<Mutex<BTreeMap<String, String>>>,
}

impl Jar {
    pub fn new(base: &str) -> Self {
        Self { base: base.to_owned(), cookies: Arc::default() }
    }

    /// The same browser, reaching another node.
    pub fn at(&self, base: &str) -> Self {
        Self { base: base.to_owned(), ..self.clone() }
    }

    pub fn line(&self) -> String {
        let cookies = self.cookies.lock().unwrap();
        cookies.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ")
    }

    pub fn set(&self, name: &str, value: Option<&str>) {
        let mut cookies = self.cookies.lock().unwrap();
        match value {
            Some(value) => cookies.insert(name.to_owned(), value.to_owned()),
            None => cookies.remove(name),
        };
    }

    pub fn keep(&self, answer: &Answer) {
        for cookie in answer.headers.get_all("set-cookie") {
            let cookie = cookie.to_str().unwrap();
            let (name, value) = cookie.split(';').next().unwrap().split_once('=').unwrap();
            self.set(name, Some(value).filter(|_| !cookie.contains("Max-Age=0")));
        }
    }

    /// The answer's cookies are not kept, as when a second click has cut it off.
    pub async fn send_only(&self, method: Method, path: &str, headers: Headers<'_>) -> Answer {
        let line = self.line();
        let cookie = [("cookie", line.as_str())].into_iter().filter(|_| !line.is_empty());
        let headers: Vec<(&str, &str)> = headers.iter().copied().chain(cookie).collect();
        Visitor::new(&self.base).with(method, path, &headers).await
    }

    pub async fn send(&self, method: Method, path: &str, headers: Headers<'_>) -> Answer {
        let answer = self.send_only(method, path, headers).await;
        self.keep(&answer);
        answer
    }

    pub async fn open(&self, path: &str) -> Answer {
        self.send(Method::GET, path, NAVIGATION).await
    }

    pub async fn submit(&self, path: &str) -> Answer {
        self.send(Method::POST, path, NAVIGATION).await
    }

    pub async fn fetch(&self, path: &str) -> Answer {
        self.send(Method::GET, path, FETCH).await
    }
}
