//! The `[rooms.NAME.identity]` table.

use http::{HeaderValue, Uri};
use url::Url;

use super::file::without_mark;
use super::reader::Section;
use super::secrets::Revealed;
use super::values::{self, Parsed, SHORTEST_SECRET, from_text, words};
use crate::http::login::{Key, Login, jwks};
use crate::http::rule::{AllowedName, Parameter, PathPattern, Rule};

/// What login pages commonly take. Any other parameter could name another page to a front controller.
const LOGIN_PARAMETERS: &str = "next continue from redirect redirect_to redirect_uri return return_to return_url returnTo \
    returnUrl ReturnUrl callbackUrl error lang locale";
/// A forged token is tried against each of them.
const MAX_KEYS: usize = 8;
const MAX_PEM: u64 = 64 << 10;

pub struct Identity {
    pub login: Login,
    pub jwks_url: Option<Url>,
    pub cookie: Option<String>,
    pub login_url: Option<String>,
    /// Keeps `login_url` reachable: its host, if it names one, and its path.
    pub login_page: Option<(Option<String>, Rule)>,
}

impl Identity {
    pub(super) fn read(section: &Section<'_>) -> Option<Self> {
        let mut keys = section.secrets("secret", |secret| shared_key(section, &secret));
        keys.extend(section.list("public_key", from_text(|text| public_key(section, text))));
        let jwks_url = section.get("jwks_url", from_text(|text| jwks_url(section, text)));
        let cookie = section.get("cookie", from_text(cookie_name));
        let login = Login {
            keys,
            issuer: section.get("issuer", words(1000)),
            audiences: section.list("audience", words(1000)),
            user_claim: section.get("user_claim", from_text(claim_name)).filter(|name| name != "sub"),
        };
        let (login_url, login_page) = section.get("login_url", from_text(login_url)).unzip();
        if !section.is_present() {
            return None;
        }

        for key in ["secret", "public_key", "audience"] {
            section.refuse_empty(key, "List one or more, or remove it");
        }
        if !["secret", "public_key", "jwks_url"].iter().any(|key| section.has(key)) {
            section.mistake(
                "",
                "needs `secret`, `public_key` or `jwks_url`, to check the shop's login token with",
            );
        }
        if login.keys.len() > MAX_KEYS {
            section.mistake("", format!("has more than {MAX_KEYS} secrets and public keys. Drop the oldest"));
        }
        if jwks_url.is_some() && !section.has("audience") {
            section.warn(
                "jwks_url",
                "has no `audience` beside it, so every login that names one is refused. Set `audience` to the \
                 shop's client id",
            );
        }
        Some(Self { login, jwks_url, cookie, login_url, login_page })
    }

    pub(super) fn explanation(&self) -> Vec<String> {
        let mut lines = vec!["Needs a login, and gives each user one place and one purchase.".to_owned()];
        lines.extend(
            self.jwks_url.iter().map(|url| format!("Fetches the logins' keys from {}.", jwks::describe(url))),
        );
        lines.extend(
            self.login.user_claim.iter().map(|name| format!("Takes the user from the claim {name:?}.")),
        );
        lines
    }
}

fn shared_key(section: &Section<'_>, secret: &Revealed) -> Parsed<Key> {
    let bytes = secret.bytes();
    if bytes.trim_ascii_start().starts_with(b"-----BEGIN") {
        section.warn(
            "secret",
            "is a key in PEM. If that is public, anyone can sign in as any user. Give it as `public_key`",
        );
    } else if bytes.len() < SHORTEST_SECRET {
        section.warn("secret", &format!(
            "is under {SHORTEST_SECRET} bytes. Whoever guesses it from their own login can sign in as any user. Give the \
             shop and the room a new one from `openssl rand -base64 32`"
        ));
    }
    Key::from_secret(bytes)
        .ok_or_else(|| "must be the secret with which the shop signs its login tokens".into())
}

fn public_key(section: &Section<'_>, text: &str) -> Parsed<Key> {
    let pem = match text.contains("-----BEGIN") {
        true => text.as_bytes().to_vec(),
        false => section.file_named("public_key", text, MAX_PEM)?,
    };
    let key =
        Key::from_pem(without_mark(&pem)).filter(|_| !String::from_utf8_lossy(&pem).contains("PRIVATE KEY"));
    key.ok_or_else(|| {
        "must be an RSA, P-256, P-384 or Ed25519 public key in PEM, or a file that holds one".into()
    })
}

fn jwks_url(section: &Section<'_>, text: &str) -> Parsed<Url> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or("must be a whole URL, such as \"https://login.example/.well-known/jwks.json\"")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("must have no user name or password. A provider's keys are public".into());
    }
    // What listens in plain HTTP around a node, such as a cloud's metadata, trusts whoever can reach it.
    if url.scheme() == "http" && !section.may_read_node("jwks_url") {
        return Err(
            "must be https in a room that is made by API. Plain HTTP can be set under [defaults]".into()
        );
    }
    if values::is_exposed(&url) {
        section.warn(
            "jwks_url",
            "is plain HTTP, so the network can add a key and sign in as any user. Use https",
        );
    }
    Ok(url)
}

fn cookie_name(text: &str) -> Parsed<String> {
    match values::is_identifier(text, "-_.") {
        true => Ok(text.to_owned()),
        false => Err("must be a cookie's name, such as \"session\"".into()),
    }
}

fn claim_name(text: &str) -> Parsed<String> {
    match (1..=200).contains(&text.len()) {
        true => Ok(text.to_owned()),
        false => Err("must be the name of the claim that holds the user's id, such as \"user_id\"".into()),
    }
}

fn login_url(text: &str) -> Parsed<(String, (Option<String>, Rule))> {
    let fix = "must be a path such as \"/login\", or a whole https:// URL";
    let url = percent_encoding::utf8_percent_encode(text, percent_encoding::CONTROLS).to_string();
    let parts: Uri = url.replace("{return_to}", "%00").parse().map_err(|_| fix)?;
    let is_whole = url.starts_with('/') || parts.scheme().is_some();
    let path = PathPattern::literal(parts.path()).filter(|_| is_whole).ok_or(fix)?;
    HeaderValue::from_str(&url).map_err(|_| fix)?;
    let pairs = form_urlencoded::parse(parts.query().unwrap_or_default().as_bytes());
    let (free, fixed): (Vec<_>, Vec<_>) = pairs.partition(|(_, value)| value.contains('\0'));
    let free = free.iter().map(|(name, _)| &**name).chain(LOGIN_PARAMETERS.split(' '));
    let page = Rule {
        path: Some(path),
        exact: true,
        query: fixed.iter().map(|(name, value)| Parameter::literal(name, value)).collect(),
        other_parameters: Some(free.map(|name| AllowedName::Exactly(name.to_owned())).collect()),
        ..Rule::default()
    };
    Ok((url, (parts.host().map(str::to_owned), page)))
}
