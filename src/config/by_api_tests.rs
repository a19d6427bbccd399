//! `[defaults]`, rooms that take turns on a path, and rooms that are given as JSON.

use serde_json::{Value, json};

use super::*;
use crate::line::model::{MINUTE, Timestamp};

fn read_in(directory: &Path, text: &str) -> Result<Config, String> {
    let context = Context { variable: &|_| None, directory, ..Context::named("c.toml") };
    Config::read(text, &context).map_err(|error| error.to_string())
}

fn read(text: &str) -> Result<Config, String> {
    read_in(Path::new(""), text)
}

fn put(config: &Config, definition: Value) -> Result<RoomConfig, Mistakes> {
    let (room, mistakes) = config.read_room("rock", definition.as_object().unwrap(), Timestamp::default());
    mistakes.or_else(|| config.conflict(&room)).map_or(Ok(room), Err)
}

#[test]
fn a_rooms_own_value_wins_over_a_default_and_false_does_without_it() {
    let rooms = "[rooms.a]\npaths = '/a'\n[rooms.b]\npaths = '/b'\nmax_session = '5m'\nstock = false\nidentity = false";
    let defaults = "[defaults]\nmax_active = 7\nmax_session = '30m'\nstock = 9\nidentity.secret = 's'";
    let config = read(&format!("{defaults}\n{rooms}")).unwrap();
    let told = config.rooms.iter().map(|room| {
        let rules = &room.settings.rules;
        (rules.max_active, rules.max_session, rules.stock, rules.identity)
    });
    let expected = [(Some(7), Some(30 * MINUTE), Some(9), true), (Some(7), Some(5 * MINUTE), None, false)];
    assert_eq!(Vec::from_iter(told), expected);
}

#[test]
fn false_does_without_a_key_that_the_defaults_no_longer_have() {
    let keys = ["identity", "challenge", "adapt", "stock", "lanes", "bypass", "title", "claims"];
    let definition: Value =
        keys.into_iter().map(|key| (key, json!(false))).chain([("max_active", json!(1))]).collect();
    for text in ["[admin]", "[defaults]", "[defaults]\nidentity = false"] {
        let room = put(&read(text).unwrap(), definition.clone()).unwrap();
        assert!(room.identity.is_none() && !room.settings.rules.identity && !room.sells(), "{text}");
    }
    assert!(read("[rooms.a]\nmax_active = 1\nidentity = true").unwrap_err().contains("must be a table"));
    assert!(read("[rooms.a]\nmax_active = 1\nidentiti = false").unwrap_err().contains("unknown key"));
}

#[test]
fn a_mistake_in_the_defaults_is_told_once_and_even_with_no_room() {
    let defaults = "[defaults]\nmax_active = 'many'\nidle_timout = '1m'\nadapt = { target_latency = 5 }";
    let rooms =
        "[rooms.a]\npaths = '/a'\nadmit = 1\nevery = '1s'\n[rooms.b]\npaths = '/b'\nadmit = 1\nevery = '1s'";
    let alone = read(defaults).unwrap_err();
    assert_eq!(read(&format!("{defaults}\n{rooms}")).unwrap_err(), alone);
    let starts = [
        "line 2: defaults.max_active: must be a whole",
        "line 3: defaults.idle_timout: unknown key. Did you mean `idle_timeout`",
        "line 4: defaults.adapt.target_latency: needs a unit",
    ];
    assert!(alone.lines().count() == 3 && starts.iter().all(|start| alone.contains(start)), "{alone}");
    let half_a_rate = read("[defaults]\nadmit = 5\n[rooms.a]").unwrap_err();
    assert!(half_a_rate.contains("line 2: rooms.a.admit (from [defaults]): needs `every`"), "{half_a_rate}");
}

#[test]
fn rooms_may_share_a_path_only_while_their_times_do_not_overlap() {
    let with = |second_from: &str| {
        read(&format!(
            "[defaults]\nmax_active = 1\n[rooms.a]\ngate_until = 2100-01-02T00:00:00Z\n[rooms.b]\n{second_from}"
        ))
    };
    assert!(with("gate_from = 2100-01-02T09:00:00+09:00").is_ok());
    for overlapping in ["gate_from = 2100-01-01T23:59:59Z", ""] {
        assert!(with(overlapping).unwrap_err().contains("covers the same host and path"));
    }
    let backwards = with("gate_from = 2100-01-03T00:00:00Z\ngate_until = 2100-01-03T00:00:00Z").unwrap_err();
    assert!(backwards.contains("gate_until: must be later than `gate_from`"), "{backwards}");
}

#[test]
fn a_room_as_json_gets_the_files_own_messages() {
    let rest = "ungated_hosts = ['open.example']\ncookie.domain = 'example'\n[rooms.jazz]\nmax_active = 1\npaths = ['/jazz']\n";
    let config = read(rest).unwrap();
    for (definition, field) in [
        (json!({}), "room"),
        (json!({ "admit": 0, "every": 10 }), "admit"),
        (json!({ "max_active": 1, "stok": 5 }), "stok"),
        (json!({ "max_active": 1, "paths": ["/a/*"] }), "paths"),
        (json!({ "max_active": 1, "paths": ["/jazz"] }), "paths"),
        (json!({ "max_active": 1, "opens_at": "2100-01-01T10:00:00" }), "opens_at"),
        (json!({ "max_active": 1, "lanes": [{ "name": "staff" }] }), "lanes.name"),
        (json!({ "max_active": 1, "hosts": ["open.example"] }), "hosts"),
        (json!({ "max_active": 1, "hosts": ["shop.test"] }), "hosts"),
    ] {
        let in_file = toml::to_string(&json!({ "rooms": { "rock": definition } })).unwrap();
        let of_file = read(&format!("{rest}{in_file}")).unwrap_err();
        let of_file = Vec::from_iter(of_file.lines().map(|line| line.split_once(": ").unwrap().1));
        let mistakes = put(&config, definition).err().unwrap();
        assert_eq!((mistakes.text, mistakes.field.as_str()), (of_file.join("\n"), field));
    }
    assert!(put(&config, json!({ "max_active": 1, "stock": null, "title": "\"\n[x]\u{7f}" })).is_ok());
    let unset_secret = json!({ "max_active": 1, "bypass": [{ "path": "/", "header": null }] });
    assert!(put(&config, unset_secret).err().unwrap().text.contains("holds a null"));
}

#[test]
fn a_room_as_json_reads_no_file_but_those_of_the_defaults() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("words.toml"), "[en]").unwrap();
    let config = read_in(directory.path(), "[defaults]\nmax_active = 1\nwords = 'words.toml'").unwrap();
    assert!(put(&config, json!({})).is_ok());
    for name in ["words.toml", "missing"] {
        let keys = ["words", "template", "logo"].map(|key| json!({ key: name }));
        for definition in keys.into_iter().chain([json!({ "identity": { "public_key": name } })]) {
            let text = put(&config, definition).err().unwrap().text;
            assert!(text.contains("names a file") && !text.contains(name), "{text}");
        }
    }
}

#[test]
fn a_room_cannot_send_a_default_secret_to_an_address_of_its_own() {
    let challenge = "{ provider = 'turnstile', site_key = 'a', secret = 'hunter2', when = 'always' }";
    let config = read(&format!("[defaults]\nmax_active = 1\nchallenge = {challenge}")).unwrap();
    let text = put(&config, json!({ "challenge": { "verify_url": "https://elsewhere.example" } }))
        .err()
        .unwrap()
        .text;
    assert!(text.contains("challenge.secret: is missing") && !text.contains("hunter2"), "{text}");
}
