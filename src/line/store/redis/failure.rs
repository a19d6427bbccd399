//! What fred's errors and Redis's refusals mean, in an operator's words.

use fred::prelude::{Error, ErrorKind};

use crate::line::store::StoreError;

pub const TLS_FAILED: &str = "the TLS connection failed";
pub const IS_CLUSTER_NODE: &str = "this Redis is a node of a cluster. Start `store.url` with redis-cluster://, or rediss-cluster:// for TLS";
/// Redis refuses a script for the whole move if any of its keys is absent, so a retry would not help.
const SLOT_IS_MOVING: &str =
    "the cluster is moving this room's slot. Let the move finish, and do not reshard during a sale";
const CLOSED: &str = "the connection was closed";
const LACKS_RIGHTS: &str =
    "the Redis user may not run a command that the scripts use. `ropeline doctor` names the rights to add";

/// Parts of refusals that no waiting will cure, and what to do about each. The first that fits counts.
const MISTAKES: [(&str, &str); 9] = [
    ("SELECT is not allowed in cluster mode", IS_CLUSTER_NODE),
    ("cluster support disabled", "this Redis is not a cluster. Take -cluster out of `store.url`"),
    ("unknown command 'SENTINEL'", "this Redis is not a sentinel. Give the sentinels' ports in `store.url`"),
    (
        "unknown command 'EVAL",
        "this server runs no scripts. If it is a sentinel, start `store.url` with redis-sentinel://. \
         If not, allow EVAL and EVALSHA",
    ),
    (
        "unexpected symbol near '#'",
        "this server cannot run Ropeline's scripts. Use Redis 7 or later, or Valkey",
    ),
    (
        "DB index is out of range",
        "this Redis has no such database. Correct the number at the end of `store.url`",
    ),
    (
        "running in protected mode",
        "Redis is in protected mode. Give it a password, and put that in `store.url`",
    ),
    ("The user executing the script can't", LACKS_RIGHTS),
    ("ACL failure in script", LACKS_RIGHTS),
];

/// Why a command has no result.
pub enum Failure {
    /// The server refused this command. Others may still work.
    Refused(StoreError),
    /// The connection broke. The server may be well.
    Broken(StoreError),
    /// The server is silent, is no longer the primary, or no longer knows us.
    Unusable(StoreError),
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        let (Failure::Refused(error) | Failure::Broken(error) | Failure::Unusable(error)) = failure;
        error
    }
}

pub fn broken() -> Failure {
    Failure::Broken(StoreError::Unavailable(CLOSED.into()))
}

pub fn classify(error: Error) -> Failure {
    // The arguments of an unknown command are quoted back, and may be a password.
    let details = error.details().split(", with args beginning with").next().unwrap_or_default();
    if let Some((_, fix)) = MISTAKES.iter().find(|(sign, _)| details.contains(sign)) {
        return Failure::Refused(StoreError::Misconfigured((*fix).into()));
    }
    let (code, rest) = details.split_once(' ').unwrap_or((details, ""));
    let (unavailable, denied) = (StoreError::Unavailable(details.into()), StoreError::Denied(details.into()));
    match (error.kind(), code) {
        (ErrorKind::Canceled, _) => broken(),
        (ErrorKind::IO, _) => Failure::Broken(StoreError::Unavailable(in_words(details).into())),
        (ErrorKind::Protocol, _) => {
            Failure::Broken(StoreError::Unavailable("the server does not answer as Redis does".into()))
        }
        (ErrorKind::Timeout, _) => Failure::Broken(unavailable),
        (_, "ROPELINE_LOST") => Failure::Refused(StoreError::Lost),
        (_, "ROPELINE_NEWER") => Failure::Refused(StoreError::Newer(rest.to_owned())),
        (_, "ROPELINE_OUTDATED") => {
            Failure::Refused(serde_json::from_str(rest).map_or(unavailable, StoreError::Outdated))
        }
        (_, "TRYAGAIN") => Failure::Refused(StoreError::Unavailable(SLOT_IS_MOVING.into())),
        (_, "OOM") => Failure::Refused(StoreError::OutOfMemory),
        (_, "NOPERM") => Failure::Refused(denied),
        (_, "NOAUTH" | "WRONGPASS") => Failure::Unusable(denied),
        (_, "ERR") if rest == "invalid password" || rest.starts_with("AUTH") => Failure::Unusable(denied),
        (_, "READONLY" | "MASTERDOWN") => Failure::Unusable(unavailable),
        _ => Failure::Refused(unavailable),
    }
}

/// fred keeps an `io::Error` as its debug text, where the system's own words are in quotes.
fn in_words(details: &str) -> &str {
    match details {
        _ if details.contains("kind: InvalidData") => TLS_FAILED,
        _ if details.contains("UnexpectedEof") => CLOSED,
        _ if details.contains(['{', '(']) => details.split('"').nth(1).unwrap_or(CLOSED),
        _ => details,
    }
}
