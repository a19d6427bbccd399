//! Secrets from files and variables, and the warnings about logins.

use serde_json::json;

use super::*;
use crate::line::model::Timestamp;

const LONG: &str = "hunter2-hunter2-hunter2-hunter2-hunter2";
const ROOM: &str = "[rooms.shop]\nadmit = 1\nevery = '1s'\n";

/// The file `s` holds `content`, and the one variable that is set holds [`LONG`].
fn read_with(content: &[u8], variable: &str, text: &str) -> Result<Config, String> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("s"), content).unwrap();
    let variable = |name: &str| (name == variable).then(|| LONG.to_owned());
    let context = Context { variable: &variable, directory: directory.path(), ..Context::named("c.toml") };
    Config::read(text, &context).map_err(|error| error.to_string())
}

fn read(text: &str) -> Result<Config, String> {
    read_with(LONG.as_bytes(), "SET", text)
}

#[test]
fn every_secret_may_come_from_a_variable_or_a_file_however_that_was_saved() {
    let (head, tail) = LONG.split_at(21);
    let [head, tail] =
        [head, tail].map(|part| base64::Engine::encode(&base64::prelude::BASE64_STANDARD, part));
    for (form, content) in [
        ("{ env = 'SET' }", String::new()),
        ("{ file = 's' }", LONG.into()),
        ("{ file = 's' }", format!("{LONG}\n")),
        ("{ file = 's', base64 = false }", format!("\u{feff}{LONG}\r\n\r\n")),
        ("{ file = 's' }", format!("ropeline-secret-1 {LONG}\n")),
        ("{ file = 's', base64 = true }", format!("\u{feff}{head}\r\n{tail}\r\n")),
    ] {
        let text = format!(
            "secret = {form}\nprevious_secrets = [{form}]\nadmin.token = {form}\n{ROOM}identity.secret = {form}\n\
             challenge = {{ provider = 'turnstile', site_key = 'a', when = 'always', secret = {form} }}\n\
             bypass = [{{ header = {{ X-Monitor = {form} }} }}]"
        );
        let config = read_with(content.as_bytes(), "SET", &text).unwrap();
        let room = &config.rooms[0];
        let found = [
            &config.secret().unwrap(),
            &config.previous_secrets[0],
            config.admin.as_ref().unwrap().token.as_ref().unwrap(),
            &room.fairness.challenge.as_ref().unwrap().secret,
        ];
        assert_eq!(found, [LONG; 4], "{content:?}");
        let key = jsonwebtoken::EncodingKey::from_secret(LONG.as_bytes()).unwrap();
        let token =
            jsonwebtoken::encode(&Default::default(), &json!({ "sub": 7, "exp": 4e9 }), &key).unwrap();
        let checker =
            crate::http::login::Checker { login: &room.identity.as_ref().unwrap().login, provider: None };
        assert_eq!(checker.user(token.as_bytes()).unwrap(), "7");
        assert_eq!(config.warnings(), [""; 0]);
    }
}

#[test]
fn a_secret_that_cannot_be_read_is_refused_with_the_fix_and_never_shown() {
    for (form, content, said) in [
        ("{ env = 'UNSET' }", &b""[..], "the variable UNSET is not set"),
        ("{ env = 'hunter2' }", b"", "that `env` names is not set"),
        ("{ env = '${SET}' }", b"", "only the variable's name"),
        ("{ file = 'missing' }", b"", "cannot read"),
        ("{ file = 's' }", b"\r\n", "is empty"),
        ("{ file = 's' }", b"\xff\xfehunter2", "not UTF-8"),
        ("{ file = 's' }", b"hunter2", "32 bytes or more"),
        ("{ file = 's', base64 = true }", b"hunter2!", "is not base64"),
        ("{ file = 's', env = 'SET' }", b"", "must be text in"),
        ("{ hunter2 = 's' }", b"", "must be text in"),
        ("{ base64 = 'hunter2' }", b"", "must be text in"),
        ("'${SECRET}'", b"", "Write { env = "),
    ] {
        let message = read_with(content, "SET", &format!("secret = {form}\n{ROOM}")).unwrap_err();
        assert!(message.contains(said) && !message.contains("hunter2"), "{form}: {message}");
    }
}

#[test]
fn a_guessable_or_exposed_key_loads_with_a_warning() {
    for (line, said) in [
        ("identity.secret = '${CLUB_SECRET}'", "room shop: `identity.secret` looks like a variable"),
        ("identity.secret = ['$CLUB_SECRET']", "Write { env = \"NAME\" }"),
        ("identity.secret = 'x'", "`identity.secret` is under 32 bytes"),
        ("identity.secret = '-----BEGIN PUBLIC KEY-----'", "Give it as `public_key`"),
        ("identity.jwks_url = 'https://login.example/keys'", "has no `audience`"),
        ("identity = { jwks_url = 'http://login.example/keys', audience = 'a' }", "is plain HTTP"),
        ("bypass = [{ header = { X-Monitor = '{{ monitor }}' } }]", "`bypass.header` looks like a variable"),
        ("[admin]\ntoken = '${ROPELINE_TOKEN_OF_ADMINS}'", "`admin.token` looks like a variable"),
    ] {
        let warnings = read(&format!("{ROOM}{line}")).unwrap().warnings();
        assert!(warnings.concat().contains(said), "{line}: {warnings:?}");
    }
    let inherited = format!("[defaults]\nidentity.secret = 'x'\n{ROOM}");
    assert_eq!(read(&inherited).unwrap().warnings().len(), 1);
    let local =
        format!("{ROOM}identity = {{ jwks_url = 'http://127.0.0.1:1/keys?hunter2', audience = 'a' }}");
    assert_eq!(read(&local).unwrap().warnings(), [""; 0]);
    assert!(!read(&local).unwrap().explanation().contains("hunter2"));
}

#[test]
fn a_variable_that_hides_another_secret_is_warned_of() {
    let other = LONG.to_uppercase();
    for (line, content, warnings) in [
        ("secret = { file = 's' }", other.as_str(), 1),
        ("secret = { file = 'missing' }", "", 1),
        ("secret = 'short'", "", 1),
        ("secret = { file = 's' }", LONG, 0),
        ("", "", 0),
    ] {
        let config = read_with(content.as_bytes(), "ROPELINE_SECRET", &format!("{line}\n{ROOM}")).unwrap();
        assert_eq!(config.secret().unwrap(), LONG);
        assert_eq!(config.warnings().concat().matches("ROPELINE_SECRET is set").count(), warnings, "{line}");
    }
}

#[test]
fn an_identity_that_cannot_work_is_refused() {
    for (keys, said) in [
        ("secret = []", "is empty"),
        ("secret = ''", "must be the secret"),
        ("secret = 'x', audience = []", "is empty"),
        ("secret = 'x', user_claim = ''", "must be the name"),
        ("secret = ['1', '2', '3', '4', '5', '6', '7', '8', '9']", "more than 8"),
        ("jwks_url = 'login.example/keys'", "must be a whole URL"),
        ("jwks_url = 'file:///keys.json'", "must be a whole URL"),
        ("jwks_url = 'https://u:hunter2@login.example'", "no user name"),
    ] {
        let message = read(&format!("{ROOM}identity = {{ {keys} }}")).unwrap_err();
        assert!(message.contains(said) && !message.contains("hunter2"), "{keys}: {message}");
    }
}

#[test]
fn a_room_as_json_names_no_variable_file_or_plain_address_but_those_of_the_defaults() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("s"), LONG).unwrap();
    let defaults =
        "[defaults]\nmax_active = 1\nidentity = { secret = { file = 's' }, jwks_url = 'http://127.0.0.1:1' }";
    let config =
        Config::read(defaults, &Context { directory: directory.path(), ..Context::named("c") }).unwrap();
    let mistakes = |definition: serde_json::Value| {
        let (_, mistakes) = config.read_room("rock", definition.as_object().unwrap(), Timestamp::default());
        mistakes.map(|mistakes| mistakes.text).unwrap_or_default()
    };
    assert_eq!(mistakes(json!({})), "");
    assert_eq!(mistakes(json!({ "identity": { "secret": { "value": "_-8", "base64": true } } })), "");
    for secret in [json!({ "env": "PATH" }), json!({ "env": "UNSET" }), json!({ "file": "s" })] {
        for definition in [
            json!({ "identity": { "secret": secret } }),
            json!({ "identity": { "secret": [secret] } }),
            json!({ "challenge": { "secret": secret } }),
            json!({ "bypass": [{ "header": { "X-Monitor": secret } }] }),
        ] {
            assert!(mistakes(definition).contains("which a room that is made by API may not"));
        }
    }
    assert!(mistakes(json!({ "identity": { "jwks_url": "http://127.0.0.1:1" } })).contains("must be https"));
}
