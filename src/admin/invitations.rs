//! Issuing and revoking invitations. Issuing one stores nothing.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use bytes::Bytes;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::named::Named;
use super::problem::Problem;
use crate::config::values::time_from;
use crate::line::machine;
use crate::line::model::{LineId, Rules, Timestamp, VisitorId};
use crate::line::room::{MAX_REVOKED, NotRevoked};
use crate::line::token::{Invitation, Scope};
use crate::node::{Node, Site};

pub const MAX_AT_ONCE: usize = 10_000;
/// Long enough for any e-mail address.
const LONGEST_KEY: usize = 320;
/// After a room's name and a dot, this many characters with no break are hardly a member's number or address.
const CODE_LIKE_LENGTH: usize = 20;
pub const MAX_BODY: usize = 4 << 20;

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Wanted {
    /// One of the room's `lanes`, or `staff`.
    pub lane: String,
    /// How many to make, with random keys. The default is 1.
    pub count: Option<usize>,
    /// Or one for each of these, such as members' numbers. The same key gives the same invitation.
    pub keys: Option<Vec<String>>,
    /// From then on they give no new place. A time such as `2027-03-01T10:00:00+09:00`.
    pub expires_at: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Issued {
    pub invitations: Vec<IssuedInvitation>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct IssuedInvitation {
    pub key: String,
    pub code: String,
    /// The link, without its host.
    pub path: String,
    /// Present, and true, if this key has been revoked, so that the link does not work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub revoked: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Revoked {
    revoked: bool,
}

/// Issues up to 10,000 invitations.
#[utoipa::path(post, path = "/api/rooms/{room}/invitations", tag = "admin", security(("admin_token" = [])), params(("room" = String, Path)), request_body = Wanted, responses(
    (status = 200, description = "In the order of `keys`", body = Issued),
    (status = 400, description = "A bad value", body = Problem),
))]
pub async fn issue(
    State(node): State<Arc<Node>>,
    Named(handle): Named,
    body: Bytes,
) -> Result<Json<Issued>, Problem> {
    let room = &handle.room;
    let wanted: Wanted = serde_json::from_slice(&body).map_err(|error| {
        let fix = format!("the body must be JSON such as {{\"lane\": \"staff\", \"count\": 2}}: {error}");
        Problem::new(StatusCode::BAD_REQUEST, fix)
    })?;
    let line = line(&room.snapshot().view.rules, &wanted.lane)?;
    let expires_at = wanted.expires_at.as_deref().map(|text| expiry(text, room.now())).transpose()?;
    let site = node.site.load_full();
    let issue = |key: String| {
        let id = VisitorId::of_invitation(&key);
        let code =
            site.keys.invitation_code(room.controls.invitation_scope(), Invitation { id, line, expires_at });
        let path = format!("{}/invite/{code}", site.config.route_prefix);
        IssuedInvitation { key, code, path, revoked: room.controls.is_revoked(id) }
    };
    let invitations: Vec<_> = keys(wanted.count, wanted.keys)?.into_iter().map(issue).collect();
    tracing::info!(room = room.name(), lane = wanted.lane, count = invitations.len(), "issued invitations");
    handle.journal.note(format!("Invitations were issued for the lane {}", wanted.lane)).await;
    Ok(Json(Issued { invitations }))
}

fn line(rules: &Rules, name: &str) -> Result<LineId, Problem> {
    rules.lane_named(name).ok_or_else(|| {
        let names: Vec<&str> = rules.lanes.iter().map(|lane| &*lane.name).chain(["staff"]).collect();
        Problem::in_field(
            "lane",
            format!("must be one of {}. The room's `lanes` adds others", names.join(", ")),
        )
    })
}

fn expiry(text: &str, now: Timestamp) -> Result<Timestamp, Problem> {
    match time_from(text) {
        Ok(time) if time > now => Ok(time),
        Ok(_) => Err(Problem::in_field("expires_at", "has passed. Give a later time")),
        Err(fix) => Err(Problem::in_field("expires_at", fix)),
    }
}

fn keys(count: Option<usize>, keys: Option<Vec<String>>) -> Result<Vec<String>, Problem> {
    let how_many = format!("must be from 1 to {MAX_AT_ONCE}. Call again for more");
    let is_good = |key: &String| !key.trim().is_empty() && key.len() <= LONGEST_KEY;
    match (count, keys) {
        (Some(_), Some(_)) => Err(Problem::in_field("count", "cannot be given with `keys`. Leave one out")),
        (Some(count), _) if !(1..=MAX_AT_ONCE).contains(&count) => Err(Problem::in_field("count", how_many)),
        (count, None) => {
            Ok((0..count.unwrap_or(1)).map(|_| format!("{:024x}", machine::random::<u128>() >> 32)).collect())
        }
        (_, Some(keys)) if !(1..=MAX_AT_ONCE).contains(&keys.len()) => {
            Err(Problem::in_field("keys", format!("their number {how_many}")))
        }
        (_, Some(keys)) => match keys.iter().position(|key| !is_good(key)) {
            Some(place) => Err(Problem::in_field(
                "keys",
                format!("key {} must be 1 to {LONGEST_KEY} bytes of text", place + 1),
            )),
            None => Ok(keys),
        },
    }
}

/// Revokes an invitation for good, and ends its place or turn.
#[utoipa::path(delete, path = "/api/rooms/{room}/invitations/{key}", tag = "admin", security(("admin_token" = [])), params(
    ("room" = String, Path),
    ("key" = String, Path, description = "Its key, or its code"),
), responses(
    (status = 200, description = "Also for a key that was never issued, since none is stored", body = Revoked),
    (status = 400, description = "A code that is damaged, or is another room's", body = Problem),
    (status = 409, description = "The room has 100,000 revocations", body = Problem),
    (status = 503, description = "Redis is down", body = Problem),
))]
pub async fn revoke(
    State(node): State<Arc<Node>>,
    Named(handle): Named,
    Path((_, key)): Path<(String, String)>,
) -> Result<Json<Revoked>, Problem> {
    let room = &handle.room;
    let id = invitation_id(&node.site.load(), room.controls.invitation_scope(), &key)?;
    room.controls.revoke(id).await.map_err(|cause| match cause {
        NotRevoked::Store(error) => error.into(),
        NotRevoked::TooMany => Problem::new(
            StatusCode::CONFLICT,
            format!("the room has {MAX_REVOKED} revocations, which is the limit. Renaming a lane takes the priority from all of its links"),
        ),
    })?;
    tracing::info!(room = room.name(), reference = %crate::line::model::Reference(id), "revoked an invitation");
    handle.journal.note("Invitations were revoked").await;
    Ok(Json(Revoked { revoked: true }))
}

/// A damaged code must not pass for a key, or its link would go on working after a 200.
fn invitation_id(site: &Site, room: Scope<'_>, key_or_code: &str) -> Result<VisitorId, Problem> {
    if let Ok(invitation) = site.keys.read_invitation(room, key_or_code) {
        return Ok(invitation.id);
    }
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let looks_like_code = key_or_code.split_once('.').is_some_and(|(named, rest)| {
        site.handle(named).is_some() && rest.bytes().take_while(is_base64).count() >= CODE_LIKE_LENGTH
    });
    if looks_like_code {
        let fix =
            "looks like a code, but is not one of this room's. Check that it is whole, with nothing added";
        return Err(Problem::in_field("key", fix));
    }
    Ok(VisitorId::of_invitation(key_or_code))
}
