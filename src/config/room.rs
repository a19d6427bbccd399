//! The `[rooms.NAME]` tables.

use std::sync::Arc;

use base64::Engine;
use http::{HeaderValue, Method, StatusCode, Uri};
use ipnet::IpNet;
use toml::de::DeValue;

use super::reader::{Parsed, Section};
use super::tls::without_mark;
use super::values::{self, MAX_COUNT, count, flag, from_text, one_of, span, whole, words};
use crate::parse::host::Pattern;
use crate::parse::path::Prefix;
use crate::queue::adapt::Adapt;
use crate::queue::{Early, MILLISECOND, Rules, SECOND, Span};
use crate::room::{Settings, WhenDown};
use crate::template::Template;
use crate::token::login::Login;

/// What login pages commonly take. Any other parameter could name another page to a front controller.
const LOGIN_PARAMETERS: &str = "next continue from redirect redirect_to redirect_uri return return_to return_url returnTo \
    returnUrl ReturnUrl callbackUrl error lang locale";
const MAX_ROOMS: usize = 2000;
const MAX_TEMPLATE: u64 = 1 << 20;
/// The logo is sent inside every page.
const MAX_LOGO: u64 = 128 << 10;

pub struct RoomConfig {
    pub name: String,
    pub hosts: Vec<Pattern>,
    pub paths: Vec<Prefix>,
    pub settings: Settings,
    pub bypass: Vec<Bypass>,
    pub done_when: Vec<DoneWhen>,
    pub waiting_status: StatusCode,
    pub claims: bool,
    pub identity: Option<Identity>,
    pub look: Look,
}

/// Requests that need no turn. Every condition that is given must hold.
#[derive(Default)]
pub struct Bypass {
    pub path: Option<Prefix>,
    pub methods: Vec<Method>,
    /// Sorted. With it, the path is exact.
    pub query: Option<Vec<(String, String)>>,
    /// Further parameters that the query may have, with any value.
    pub free_parameters: Vec<String>,
    pub from: Vec<IpNet>,
}

pub struct DoneWhen {
    pub path: Prefix,
    pub methods: Vec<Method>,
    pub status: Vec<u16>,
    pub items: u64,
}

pub struct Identity {
    pub login: Login,
    pub cookie: Option<String>,
    pub login_url: Option<String>,
    /// Keeps `login_url` reachable: its host, if it names one, and its path.
    pub login_page: Option<(Option<String>, Bypass)>,
}

#[derive(Default)]
pub struct Look {
    pub title: Option<String>,
    pub message: Option<String>,
    /// A URL.
    pub logo: Option<String>,
    pub color: Option<String>,
    pub template: Option<Template>,
}

pub fn read_all(root: &Section<'_>, when_down: WhenDown, shared: bool) -> Vec<Arc<RoomConfig>> {
    let mut sections = root.section("rooms").named_sections();
    if sections.is_empty() {
        root.mistake(
            "rooms",
            "there is no room. Add a table such as [rooms.shop], with admit = 100 and every = \"10s\"",
        );
    } else if sections.len() > MAX_ROOMS {
        root.mistake(
            "rooms",
            format!(
                "there are {}, which is more than {MAX_ROOMS}. Remove those of past sales, or divide them among \
                 gateways with a `store.prefix` each",
                sections.len()
            ),
        );
        sections.drain(MAX_ROOMS..).for_each(|(_, section)| section.leave_unread());
    }
    let mut rooms: Vec<Arc<RoomConfig>> = Vec::new();
    for (name, section) in sections {
        let (rules, adapt) = (rules(&section), adapt(&section));
        let room = room(name, &section, Settings { rules, adapt, when_down, shared });
        if let Some(other) = rooms.iter().find(|other| ties(&room, other)) {
            section.mistake(
                "paths",
                format!(
                    "room {:?} covers the same host and path. Give one of them other `hosts` or `paths`",
                    other.name
                ),
            );
        }
        rooms.push(Arc::new(room));
    }
    rooms
}

fn ties(a: &RoomConfig, b: &RoomConfig) -> bool {
    let same_host =
        (a.hosts.is_empty() && b.hosts.is_empty()) || a.hosts.iter().any(|host| b.hosts.contains(host));
    same_host && a.paths.iter().any(|path| b.paths.iter().any(|other| path.is_same_as(other)))
}

fn room(name: &str, section: &Section<'_>, settings: Settings) -> RoomConfig {
    if !values::is_identifier(name, "-_") {
        section.mistake("", "a room's name goes into a cookie's name, so it must be 1 to 64 ASCII letters, digits, - or _. `title` can be in any language");
    }
    let mut paths = section.list("paths", from_text(values::prefix));
    if !section.has("paths") {
        paths.extend(Prefix::new("/"));
    }
    section.refuse_empty("paths", "Remove it to cover every path");
    let status = section
        .get("waiting_status", whole(400..=599))
        .and_then(|status| StatusCode::from_u16(status as u16).ok());
    RoomConfig {
        name: name.to_owned(),
        hosts: section.list("hosts", from_text(values::host)),
        paths,
        settings,
        bypass: section.sections("bypass").map(|rule| bypass(&rule)).collect(),
        done_when: section.sections("done_when").filter_map(|rule| done_when(&rule)).collect(),
        waiting_status: status.unwrap_or(StatusCode::TOO_MANY_REQUESTS),
        claims: section.get("claims", flag) == Some(true),
        identity: identity(&section.section("identity")),
        look: look(section),
    }
}

impl Section<'_> {
    /// For a list whose being empty could mean "all" or "none".
    fn refuse_empty(&self, key: &'static str, fix: &str) {
        self.get(key, |value| match value.as_array() {
            Some(items) if items.is_empty() => Err(format!("is empty. {fix}")),
            _ => Ok(()),
        });
    }

    fn needs(&self, key: &str, other: &str) {
        if self.has(key) && !self.has(other) {
            self.mistake(key, format!("needs `{other}` beside it. Add that, or remove this"));
        }
    }
}

fn rules(section: &Section<'_>) -> Rules {
    let usual = Rules::default();
    let timeout = |key, default| section.get(key, span(SECOND)).unwrap_or(default);
    let early = [("lottery", Early::Lottery), ("fifo", Early::Fifo), ("refuse", Early::Refuse)];
    let rules = Rules {
        admit: section.get("admit", count),
        every: section.get("every", span(MILLISECOND)),
        batch: section.get("pace", one_of(&[("even", false), ("batch", true)])) == Some(true),
        burst: section.get("burst", count),
        max_active: section.get("max_active", count),
        max_waiting: section.get("max_waiting", whole(0..=MAX_COUNT)).unwrap_or(usual.max_waiting),
        absent_after: timeout("absent_after", usual.absent_after),
        hold_turn: timeout("hold_turn", usual.hold_turn),
        keep_place: timeout("keep_place", usual.keep_place),
        idle_timeout: timeout("idle_timeout", usual.idle_timeout),
        max_session: section.get("max_session", span(SECOND)),
        done_grace: section.get("done_grace", span(Span::ZERO)).unwrap_or(usual.done_grace),
        opens_at: section.get("opens_at", values::time),
        closes_at: section.get("closes_at", values::time),
        early: section.get("early", one_of(&early)).unwrap_or(usual.early),
        stock: section.get("stock", whole(0..=MAX_COUNT)),
        waiting_per_item: section.get("waiting_per_item", count),
        identity: section.has("identity"),
        adapts: section.has("adapt"),
        ..usual
    };
    if !["admit", "every", "max_active"].iter().any(|key| section.has(key)) {
        section.mistake("", "has no limit. Add `admit` with `every`, or `max_active`, or both");
    }
    for (key, other) in [
        ("admit", "every"),
        ("every", "admit"),
        ("burst", "admit"),
        ("adapt", "admit"),
        ("waiting_per_item", "stock"),
    ] {
        section.needs(key, other);
    }
    if rules.opens_at.zip(rules.closes_at).is_some_and(|(opens_at, closes_at)| closes_at <= opens_at) {
        section.mistake("closes_at", "must be later than `opens_at`");
    }
    rules
}

fn adapt(room: &Section<'_>) -> Option<Adapt> {
    let section = room.section("adapt");
    let min_admit = section.get("min_admit", count).unwrap_or(1);
    if section.is_present() {
        section.require("target_latency", "\"500ms\"");
    }
    if room.get("admit", |admit| Ok(count(admit).is_ok_and(|admit| admit < min_admit))) == Some(true) {
        section.mistake("min_admit", "is above `admit`, which is the ceiling. Lower it");
    }
    Some(Adapt { target_latency: section.get("target_latency", span(5 * MILLISECOND))?, min_admit })
}

fn bypass(rule: &Section<'_>) -> Bypass {
    if !["path", "methods", "from"].iter().any(|key| rule.has(key)) {
        rule.mistake("", "this rule would let everyone through. Give it a `path` or `from`");
    }
    rule.needs("query", "path");
    rule.refuse_empty("methods", "Remove it to allow every method");
    rule.refuse_empty("from", "List the addresses, or remove the rule");
    Bypass {
        path: rule.get("path", from_text(values::prefix)),
        methods: rule.list("methods", from_text(values::method)),
        query: rule.get("query", query),
        free_parameters: Vec::new(),
        from: rule.list("from", from_text(values::range)),
    }
}

fn query(value: &DeValue<'_>) -> Parsed<Vec<(String, String)>> {
    let table = value.as_table().ok_or("must be a table, as in { wc-api = \"stripe\" }")?;
    let pairs = table
        .iter()
        .map(|(name, value)| Ok((name.get_ref().to_string(), values::text(value.get_ref())?.to_owned())));
    let mut pairs = pairs.collect::<Parsed<Vec<_>>>()?;
    pairs.sort();
    Ok(pairs)
}

fn done_when(rule: &Section<'_>) -> Option<DoneWhen> {
    rule.require("path", "\"/checkout\"");
    for (key, example) in [("methods", "[\"POST\"]"), ("status", "[303]")] {
        rule.require(key, example);
        rule.refuse_empty(key, &format!("Write it as in {example}"));
    }
    let methods = rule.list("methods", from_text(values::method));
    let status = rule.list("status", whole(100..=599)).into_iter().map(|status| status as u16).collect();
    let items = rule.get("items", whole(0..=MAX_COUNT)).unwrap_or(1);
    Some(DoneWhen { path: rule.get("path", from_text(values::prefix))?, methods, status, items })
}

fn identity(section: &Section<'_>) -> Option<Identity> {
    let by_secret = section.get("secret", |value| {
        let secret = Some(values::text(value)?).filter(|secret| !secret.is_empty());
        secret
            .and_then(Login::with_secret)
            .ok_or_else(|| "must be the secret with which the shop signs its HS256 login tokens".into())
    });
    let by_key = section.get(
        "public_key",
        from_text(|text| {
            let pem = if text.contains("-----BEGIN") {
                text.as_bytes().to_vec()
            } else {
                section.file_named(text, 64 << 10)?
            };
            let login = Login::with_public_key(without_mark(&pem))
                .filter(|_| !String::from_utf8_lossy(&pem).contains("PRIVATE KEY"));
            login.ok_or_else(|| {
                "must be an RSA, P-256 or Ed25519 public key in PEM, or a file that holds one".into()
            })
        }),
    );
    if section.is_present() && section.has("secret") == section.has("public_key") {
        section.mistake(
            "",
            "needs exactly one of `secret` and `public_key`, to check the shop's login token with",
        );
    }
    let cookie = section.get(
        "cookie",
        from_text(|text| match values::is_identifier(text, "-_.") {
            true => Ok(text.to_owned()),
            false => Err("must be a cookie's name, such as \"session\"".into()),
        }),
    );
    let (issuer, audience) = (section.get("issuer", words(1000)), section.get("audience", words(1000)));
    let (login_url, login_page) = section.get("login_url", from_text(login_url)).unzip();

    let mut login = by_secret.or(by_key)?;
    issuer.inspect(|issuer| login.require_issuer(issuer));
    audience.inspect(|audience| login.require_audience(audience));
    Some(Identity { login, cookie, login_url, login_page })
}

fn login_url(text: &str) -> Parsed<(String, (Option<String>, Bypass))> {
    let fix = "must be a path such as \"/login\", or a whole https:// URL";
    let url = percent_encoding::utf8_percent_encode(text, percent_encoding::CONTROLS).to_string();
    let parts: Uri = url.replace("{return_to}", "%00").parse().map_err(|_| fix)?;
    let path =
        Prefix::new(parts.path()).filter(|_| url.starts_with('/') || parts.scheme().is_some()).ok_or(fix)?;
    HeaderValue::from_str(&url).map_err(|_| fix)?;
    let pairs = form_urlencoded::parse(parts.query().unwrap_or_default().as_bytes()).into_owned();
    let (free, fixed): (Vec<_>, Vec<_>) = pairs.partition(|(_, value)| value.contains('\0'));
    let free_parameters =
        free.into_iter().map(|(name, _)| name).chain(LOGIN_PARAMETERS.split(' ').map(String::from)).collect();
    let page = Bypass { path: Some(path), query: Some(fixed), free_parameters, ..Bypass::default() };
    Ok((url, (parts.host().map(str::to_owned), page)))
}

fn look(section: &Section<'_>) -> Look {
    let template = section.file("template", MAX_TEMPLATE, |bytes| {
        let source = std::str::from_utf8(without_mark(&bytes))
            .map_err(|_| "is not UTF-8 text. Save it again with the encoding UTF-8")?;
        Template::new(source)
    });
    Look {
        title: section.get("title", words(200)),
        message: section.get("message", words(2000)),
        logo: section.get("logo", from_text(|text| logo(section, text))),
        color: section.get("color", from_text(color)),
        template,
    }
}

fn logo(section: &Section<'_>, text: &str) -> Parsed<String> {
    if text.starts_with("https://") || text.starts_with("http://") {
        return Ok(text.to_owned());
    }
    let kind = match text.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
        "svg" => "svg+xml".to_owned(),
        "jpg" => "jpeg".to_owned(),
        kind @ ("png" | "jpeg" | "webp" | "gif" | "avif") => kind.to_owned(),
        _ => return Err("must be an SVG, PNG, JPEG, WebP, AVIF or GIF file, or an https:// URL".into()),
    };
    Ok(format!(
        "data:image/{kind};base64,{}",
        base64::prelude::BASE64_STANDARD.encode(section.file_named(text, MAX_LOGO)?)
    ))
}

fn color(text: &str) -> Parsed<String> {
    let digits = text.trim_start_matches('#');
    let is_color = [3, 6].contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_color
        .then(|| format!("#{digits}"))
        .ok_or_else(|| "must be a colour in hex, such as \"#b4233c\"".into())
}
