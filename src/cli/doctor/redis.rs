//! Redis, as the gateway's own user sees it.

use std::time::Duration;

use super::finding::{Finding, Verdict};
use crate::config::Config;
use crate::line::room::SUPPORTED_ROUND_TRIP;
use crate::line::store::redis::{Examination, Info, Redis, describe_url, evicts_rooms, is_too_old};
use crate::line::store::{StoreError, Stored};

const SUBJECT: &str = "Redis";

pub async fn check(config: &Config) -> Vec<Finding> {
    let Some(settings) = &config.redis else { return Vec::new() };
    let url = describe_url(&settings.url);
    let primaries = match Redis::new(settings.address.clone(), &settings.prefix).examine().await {
        Ok(primaries) => primaries,
        Err(error) => return vec![unreached(&url, error)],
    };
    let may_sell = config.expects_rooms_by_api() || config.rooms.iter().any(|room| room.sells());
    let is_cluster = primaries.iter().any(|(shard, _)| shard.is_some());
    let resharding =
        "it is a cluster. A room's store is down while its slot moves, so do not reshard during a sale";
    let mut all = Vec::from_iter(is_cluster.then(|| Finding::ok(SUBJECT, resharding)));
    for (shard, examination) in primaries {
        let findings = match examination {
            Ok(examination) => judge(&url, &settings.prefix, examination, may_sell),
            Err(error) => vec![unreached(&url, error)],
        };
        all.extend(findings.into_iter().map(|finding| match &shard {
            Some(shard) => finding.at(shard),
            None => finding,
        }));
    }
    all
}

fn judge(url: &str, prefix: &str, examination: Examination, may_sell: bool) -> Vec<Finding> {
    let Examination { info, appendfsync, refused_commands, round_trip } = examination;
    let mut findings = vec![
        Finding::ok(SUBJECT, format!("connected to {url}")),
        version(&info),
        scripting(refused_commands, prefix),
        eviction(&info),
    ];
    findings.extend(may_sell.then(|| persistence(&info, appendfsync.as_deref())));
    findings.push(distance(round_trip));
    findings
}

fn unreached(url: &str, error: StoreError) -> Finding {
    let fix = match &error {
        StoreError::Misconfigured(message) => {
            return Finding::from_message(Verdict::Failed, SUBJECT, message);
        }
        StoreError::Denied(_) => "Correct the user and password in `store.url`, or give the user its rights",
        _ => {
            "Check the host and port in `store.url`, that Redis runs there, and that no firewall is in the way"
        }
    };
    Finding::failed(SUBJECT, format!("cannot use {url}: {error}"), fix)
}

fn version(info: &Info) -> Finding {
    const SUBJECT: &str = "Redis version";
    match (info.field("valkey_version"), info.field("redis_version")) {
        (Some(version), _) => Finding::ok(SUBJECT, format!("Valkey {version}")),
        (_, Some(version)) if is_too_old(version) => {
            Finding::failed(SUBJECT, format!("{version} is too old"), "Use Redis 7 or later, or Valkey")
        }
        (_, Some(version)) => Finding::ok(SUBJECT, version),
        (None, None) => {
            Finding::unknown(SUBJECT, "the server does not tell", "It is new enough if scripting works")
        }
    }
}

fn scripting(refused_commands: Stored<Vec<String>>, prefix: &str) -> Finding {
    const SUBJECT: &str = "Redis scripting";
    let error = match refused_commands {
        Ok(refused) if refused.is_empty() => {
            return Finding::ok(SUBJECT, "a script ran every command that Ropeline uses");
        }
        Ok(refused) => {
            let rights: Vec<String> =
                refused.iter().map(|name| format!("+{}", name.to_lowercase())).collect();
            let fix = format!("Add {} to the user's ACL, or use a server that has them", rights.join(" "));
            return Finding::failed(SUBJECT, format!("a script was refused {}", refused.join(", ")), fix);
        }
        Err(error) => error,
    };
    let fix = match &error {
        StoreError::Misconfigured(message) => {
            return Finding::from_message(Verdict::Failed, SUBJECT, message);
        }
        StoreError::Denied(cause) => {
            return Finding::failed(SUBJECT, cause, format!("Add +@scripting ~{prefix}:* to the user's ACL"));
        }
        StoreError::OutOfMemory => "Raise maxmemory, since nobody can join a line until then",
        StoreError::Unavailable(cause) if cause.starts_with("READONLY") => {
            "This is a replica. Give the primary in `store.url`"
        }
        _ => "Use a primary of Redis 7 or later, or Valkey, that allows Lua scripts",
    };
    Finding::failed(SUBJECT, error.to_string().trim_end_matches('.'), fix)
}

fn eviction(info: &Info) -> Finding {
    const SUBJECT: &str = "Redis eviction";
    const FIX: &str = "Set maxmemory-policy to noeviction, or to a volatile one";
    match info.field("maxmemory_policy") {
        Some(policy) if evicts_rooms(policy) => {
            Finding::failed(SUBJECT, format!("{policy} may evict a whole line"), FIX)
        }
        Some(policy) => Finding::ok(SUBJECT, format!("{policy} evicts no key of Ropeline's")),
        None => Finding::unknown(SUBJECT, "the server does not tell its policy", FIX),
    }
}

fn persistence(info: &Info, appendfsync: Option<&str>) -> Finding {
    const SUBJECT: &str = "Redis persistence";
    const FIX: &str = "For a room with stock or claims, set appendonly yes and appendfsync always";
    match (info.field("aof_enabled"), appendfsync) {
        (None, _) => Finding::unknown(SUBJECT, "the server does not tell whether it keeps sales", FIX),
        (Some("0"), _) => Finding::warning(SUBJECT, "appendonly is off, so a restart can lose sales", FIX),
        (_, Some("always")) => Finding::ok(SUBJECT, "each sale is on disk before it is confirmed"),
        (_, Some(other)) => Finding::warning(
            SUBJECT,
            format!("with appendfsync {other}, a crash can lose the last sales"),
            FIX,
        ),
        (_, None) => Finding::unknown(SUBJECT, "appendonly is on, but the server hides appendfsync", FIX),
    }
}

fn distance(round_trip: Stored<Duration>) -> Finding {
    const SUBJECT: &str = "Redis round trip";
    let limit = SUPPORTED_ROUND_TRIP.duration();
    match round_trip {
        Ok(took) if took <= limit => Finding::ok(SUBJECT, format!("{:.1} ms", took.as_secs_f64() * 1000.0)),
        Ok(took) => Finding::failed(
            SUBJECT,
            format!("{} ms is over the limit of {} ms", took.as_millis(), limit.as_millis()),
            "Move Redis nearer to the nodes",
        ),
        Err(error) => Finding::failed(SUBJECT, error, "Check Redis's load, and the network on the way to it"),
    }
}
