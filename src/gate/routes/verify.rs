//! `verify`: a visitor in the last lane hands in the response of a human check.

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use http_body::Body;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde::Deserialize;

use super::room_query::InRoom;
use crate::gate::answer::{Reply, Status, error, report};
use crate::gate::body::AnyBody;
use crate::gate::request::RequestContext;
use crate::gate::session::Session;
use crate::http::body::ReadAhead;
use crate::http::challenge::{Attempt, Challenge, Verdict};
use crate::line::model::{Id, LineId, Reference, ResponseHash};
use crate::line::room::{Outcome, Purpose, Reason, State};
use crate::line::store::Checks;
use crate::line::token::Token;
use crate::node::{RoomHandle, network};

/// hCaptcha's responses are the longest, at a few KB.
const MAX_BODY: usize = 32 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Deserialize, utoipa::ToSchema)]
struct Solution {
    /// What the provider's widget gave.
    response: String,
}

/// Moves the ticket out of the last lane. If it stays there, `reason` says why.
#[utoipa::path(post, path = "/_ropeline/verify", tag = "visitor", params(InRoom), request_body = Solution, responses(
    (status = 200, description = "`admitted`", body = Status),
    (status = 202, description = "`waiting` or `early`", body = Status),
    (status = 400, description = "The body has no `response`"),
    (status = 401, description = "`none` or `login_required`", body = Status),
    (status = 404, description = "The room has no `challenge`"),
))]
pub async fn verify(session: &Session<'_>, token: &Token, body: &mut AnyBody) -> Reply {
    let Session { request, handle, .. } = *session;
    let Some(challenge) = &handle.config.fairness.challenge else {
        return error(StatusCode::NOT_FOUND, "this room has no human check. Add a `challenge` table");
    };
    let response = match read_response(body).await {
        Ok(response) => response,
        Err(refusal) => return *refusal,
    };
    let mut outcome = handle.room.visits.visit(token, Purpose::Poll).await;
    if is_last(&outcome) {
        let ticket = outcome.token.clone().unwrap_or_else(|| token.clone());
        let verdict = ask_provider(request, handle, challenge, &ticket, &response).await;
        outcome = apply_verdict(handle, &ticket, &response, verdict, outcome).await;
    }
    report(session, &outcome)
}

fn is_last(outcome: &Outcome) -> bool {
    matches!(outcome.state, State::Waiting | State::Early) && outcome.line == LineId::LAST
}

async fn ask_provider(
    request: &RequestContext<'_>,
    handle: &RoomHandle,
    challenge: &Challenge,
    ticket: &Token,
    response: &str,
) -> Verdict {
    let (room, client) = (handle.config.name.as_str(), request.source.client);
    let reference = &Reference(ticket.id).to_string();
    let attempt = Attempt { response, reference, client, network: client.map(network) };
    match request.node.verifier.verify(challenge, &attempt).await {
        Verdict::Passed { hostname: Some(hostname) } if !is_our_page(request, handle, &hostname) => {
            if request.node.check_warning.is_due() {
                tracing::warn!(
                    room,
                    ?hostname,
                    "a human check was passed on a host that is not in `hosts`, and does not count"
                );
            }
            Verdict::Failed
        }
        Verdict::Unanswered(cause) if request.node.check_warning.is_due() => {
            tracing::error!(
                room,
                "the provider of the human check gave no verdict: {cause}. Tickets stay in the last lane, \
                 which keeps moving. If this goes on, check the room's `challenge`"
            );
            Verdict::Unanswered(cause)
        }
        verdict => verdict,
    }
}

fn is_our_page(request: &RequestContext<'_>, handle: &RoomHandle, hostname: &str) -> bool {
    let listed_origin =
        request.listed_origin().and_then(|origin| http::Uri::try_from(origin.as_bytes()).ok());
    handle.config.is_on(hostname) || listed_origin.is_some_and(|origin| origin.host() == Some(hostname))
}

async fn apply_verdict(
    handle: &RoomHandle,
    ticket: &Token,
    response: &str,
    verdict: Verdict,
    before: Outcome,
) -> Outcome {
    let room = &handle.room;
    let outcome = match verdict {
        Verdict::Passed { .. } => {
            room.visits.promote_ticket(ticket, ResponseHash(Id::hashed(response))).await
        }
        // This may be a repeat, whose first try promoted the ticket and lost its answer.
        Verdict::Failed => room.visits.ask(ticket, Purpose::Poll).await,
        Verdict::Unanswered(_) => {
            room.telemetry.count_checks(Checks { unanswered: 1, ..Checks::default() });
            return Outcome { reason: Some(Reason::CheckUnanswered), ..before };
        }
    };
    let has_failed = is_last(&outcome);
    let has_passed = !has_failed && verdict != Verdict::Failed;
    room.telemetry.count_checks(Checks {
        passed: has_passed.into(),
        failed: has_failed.into(),
        unanswered: 0,
    });
    Outcome { reason: outcome.reason.or(has_failed.then_some(Reason::CheckFailed)), issued: true, ..outcome }
}

async fn read_response(body: &mut AnyBody) -> Result<String, Box<Reply>> {
    let bytes = if let Some(body) = body.downcast_mut::<ReadAhead<Incoming>>() {
        read(body).await
    } else if let Some(body) = body.downcast_mut::<Incoming>() {
        read(body).await
    } else if let Some(body) = body.downcast_mut::<axum::body::Body>() {
        read(body).await
    } else {
        let fix =
            "this route needs hyper's or axum's request body. Put the layer before any that change its type";
        return Err(error(StatusCode::NOT_IMPLEMENTED, fix).into());
    };
    let solution = bytes.and_then(|bytes| serde_json::from_slice::<Solution>(&bytes).ok());
    let response = solution.map(|solution| solution.response).filter(|response| !response.is_empty());
    let fix = "the body must be JSON of up to 32 KB, as in {\"response\": \"what the widget gave\"}";
    response.ok_or_else(|| error(StatusCode::BAD_REQUEST, fix).into())
}

async fn read<B>(body: &mut B) -> Option<Bytes>
where
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync + 'static> + Unpin,
{
    let whole = tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY).collect()).await;
    Some(whole.ok()?.ok()?.to_bytes())
}
