//! One release's files, and the present binary running on them.

use std::path::{Path, PathBuf};

use crate::prelude::*;
use crate::support::provider::{Mood, Provider};

/// The name of its directory.
#[derive(Clone, Copy)]
pub struct Release(pub &'static str);

pub const V0_1_0: Release = Release("d0f3074");

impl Release {
    pub fn path(self, name: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(self.0).join(name)
    }

    pub fn read(self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn tokens(self) -> Value {
        serde_json::from_str(&self.read("tokens.json")).unwrap()
    }

    pub fn saved_at(self) -> i64 {
        self.tokens()["saved_at"].as_i64().unwrap()
    }

    pub fn directory_with(self, names: &[&str]) -> tempfile::TempDir {
        let directory = tempfile::tempdir().unwrap();
        for name in names {
            std::fs::copy(self.path(name), directory.path().join(name)).unwrap();
        }
        directory
    }

    pub fn redis_at(self, time: i64) -> Redis {
        let redis = Redis::at_time(time);
        redis.load(&self.path("data.redis"));
        redis
    }
}

/// The present binary, with the rooms of the fixtures.
pub struct Upgraded {
    pub gateway: Gateway,
    pub shop: Shop,
    /// What the release gave and told the visitors of this store.
    pub tokens: Value,
    pub config: String,
    _provider: Provider,
    _redis: Option<Redis>,
}

impl Upgraded {
    /// On the release's Redis, just after it was saved.
    pub async fn start(release: Release) -> Self {
        Self::on(release, release.redis_at(release.saved_at())).await
    }

    pub async fn on(release: Release, redis: Redis) -> Self {
        Self::in_directory(release, release.directory_with(&[]), Some(redis)).await
    }

    /// The embedded store has only the real clock, so most of its tokens have expired.
    pub async fn on_data_file(release: Release) -> Self {
        let directory = release.directory_with(&["ropeline.rooms"]);
        let packed = std::fs::File::open(release.path("ropeline.data.gz")).unwrap();
        let mut file = std::fs::File::create(directory.path().join("ropeline.data")).unwrap();
        std::io::copy(&mut flate2::read::GzDecoder::new(packed), &mut file).unwrap();
        let tokens = release.tokens()["data_file"].take();
        Self { tokens, ..Self::in_directory(release, directory, None).await }
    }

    pub async fn in_directory(release: Release, directory: tempfile::TempDir, redis: Option<Redis>) -> Self {
        let (shop, provider) = (Shop::start().await, Provider::start().await);
        provider.be(Mood::Forgetful);
        let store: String = redis.iter().map(|redis| format!("store.url = '{}'\n", redis.url())).collect();
        let config = store + &release.read("rooms.toml").replace("{shop}/siteverify", &provider.url);
        let gateway = Gateway::start_in(directory, &shop.url, &config, |command| command).await;
        eventually("every room has heard from the store", async || {
            let rooms = gateway.admin(Method::GET, "/api/rooms", Value::Null).await.json;
            rooms.as_array().unwrap().iter().all(|room| room["store_up"] == true)
        })
        .await;
        Self { gateway, shop, tokens: release.tokens(), config, _provider: provider, _redis: redis }
    }

    pub fn newcomer(&self, room: &str) -> Visitor {
        self.gateway.visitor().in_room(room)
    }

    pub fn bearer(&self, room: &str, token: &Value) -> Visitor {
        Visitor { token: Some(token.as_str().unwrap().to_owned()), ..self.newcomer(room) }
    }

    pub fn visitor(&self, room: &str, name: &str) -> Visitor {
        self.bearer(room, &self.tokens[room][name])
    }

    pub fn line(&self, room: &str) -> Vec<Visitor> {
        self.tokens[room]["line"].as_array().unwrap().iter().map(|token| self.bearer(room, token)).collect()
    }

    pub fn user(&self, name: &str) -> Visitor {
        self.newcomer("drop").named(name)
    }

    pub fn code(&self, room: &str, name: &str) -> &str {
        self.tokens[room]["codes"][name].as_str().unwrap()
    }

    pub async fn assert_same_sales(&self, room: &str) {
        let feed = self.gateway.api(Method::GET, &format!("{room}/sales")).await.json;
        assert_has_fields(&feed["sales"], &self.tokens[room]["sales"]);
    }
}

/// Asks from the back, so that the order of asking cannot explain the answer.
pub async fn stands_in_order(line: &mut [Visitor]) -> bool {
    let mut in_order = true;
    for (place, visitor) in line.iter_mut().enumerate().rev() {
        in_order &= visitor.poll().await.json["position"] == place + 1;
    }
    in_order
}

/// A later release may add fields, at any depth.
#[track_caller]
pub fn assert_has_fields(found: &Value, expected: &Value) {
    assert!(has_fields(found, expected), "{found} lacks some of {expected}");
}

fn has_fields(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, value)| has_fields(&found[name], value)),
        (Value::Array(found), Value::Array(items)) => {
            found.len() == items.len() && found.iter().zip(items).all(|(found, item)| has_fields(found, item))
        }
        _ => found == expected,
    }
}
