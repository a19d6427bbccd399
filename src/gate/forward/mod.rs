//! A request's trip to the shop, and what the gate does with the answer.

mod grant;
mod scrub;

use std::convert::identity;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
pub use grant::{Grant, Pass};
use http::header::{ACCESS_CONTROL_EXPOSE_HEADERS, CACHE_CONTROL, UPGRADE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use http_body::Body;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
pub use scrub::is_forged;
use tower::{Service, ServiceExt};

use super::answer::{self, BoxedAnswer, GateBody, Reply, error};
use super::body::read_answer;
use super::order::{Attribution, Reported};
use super::request::{Peer, RequestContext, Source};
use super::session::{Session, TokenHeaders, Treatment};
use crate::http::body::ReadAhead;
use crate::http::extensions::{HeldTurn, TunnelTurn, UploadTime};
use crate::http::headers;
use crate::line::room::{CheckoutLock, OpenRequest, State};
use crate::node::in_flight::Permit;
use crate::node::{Node, network};

/// These would let a shared cache store a response in spite of `Cache-Control`.
const CDN_CACHING: [&str; 6] = [
    "cdn-cache-control",
    "cloudflare-cdn-cache-control",
    "surrogate-control",
    "edge-control",
    "x-accel-expires",
    "expires",
];

/// A user's name may be any text. With these escaped, and all that is not ASCII, it fits in a header.
const ESCAPED_IN_USER: &AsciiSet = &CONTROLS.add(b'%').add(b' ');

const RETRY_UNSENT_SECONDS: u32 = 2;

impl HeldTurn for OpenRequest {
    fn ended(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.turn_ended())
    }
}

pub struct Forwarding {
    permit: Permit,
    /// Only a request with a pass has one.
    open_request: Option<Arc<OpenRequest>>,
    attribution: Option<Attribution>,
    checkout: Option<CheckoutLock>,
    new_token: Option<TokenHeaders>,
    /// A listed origin may read the new token.
    exposes_token: bool,
}

impl Forwarding {
    /// An error is the answer to a request that must not be sent now.
    pub fn begin(request: &RequestContext<'_>, grant: Grant) -> Result<Self, Box<Reply>> {
        let Grant { pass, attribution, checkout } = grant;
        let pass = pass.zip(attribution.as_ref().map(|attribution| attribution.session(request)));
        let issued = pass.as_ref().filter(|(pass, _)| pass.issued);
        let new_token = issued
            .and_then(|(pass, session)| TokenHeaders::new(session, &pass.token, session.handle.room.now()));

        let limits = &request.site.config.limits;
        let Some(permit) = request.node.in_flight.permit(request.source.client.map(network), limits) else {
            return Err(not_sent(request, new_token).into());
        };
        let mut open_request = None;
        if let Some((Pass { token, .. }, Session { handle, treatment, .. })) = pass {
            let most_open = match treatment {
                Treatment::Enforce => limits.open_requests_per_pass,
                Treatment::Observe => usize::MAX,
            };
            let Some(open) = OpenRequest::begin(&handle.room.requests, token, request.has_body(), most_open)
            else {
                return Err(not_sent(request, new_token).into());
            };
            handle.answers.count(State::Admitted);
            open_request = Some(Arc::new(open));
        }
        let exposes_token = new_token.is_some() && request.listed_origin().is_some();
        Ok(Self { permit, open_request, attribution, checkout, new_token, exposes_token })
    }

    /// The head that the shop is to see.
    pub fn rewrite_head(&self, mut head: Parts, source: Source, peer: Option<Peer>) -> Parts {
        head.headers.reserve(6);
        scrub::scrub(&mut head, source, peer);
        self.add_turn_headers(&mut head.headers);
        if let Some(open_request) = self.open_request.as_ref().filter(|_| head.headers.contains_key(UPGRADE))
        {
            head.extensions.insert(TunnelTurn { turn: open_request.clone() });
        }
        head
    }

    /// Tells the shop whose turn it is.
    fn add_turn_headers(&self, headers: &mut HeaderMap) {
        let (Some(open_request), Some(attribution)) = (&self.open_request, &self.attribution) else { return };
        let (token, handle) = (open_request.token(), &attribution.handle);
        headers.insert(headers::ROOM, handle.name_header.clone());
        let user = token.user.as_deref().map(|user| utf8_percent_encode(user, ESCAPED_IN_USER).to_string());
        if let Ok(id) = HeaderValue::from_str(token.id.as_str()) {
            headers.insert(headers::VISITOR, id);
        }
        if let Some(Ok(user)) = user.map(HeaderValue::try_from) {
            headers.insert(headers::USER, user);
        }
        if let Some(Ok(lane)) = handle.config.settings.rules.lane_name(token.line).map(HeaderValue::from_str)
        {
            headers.insert(headers::LANE, lane);
        }
    }

    /// Another proxy makes the trip. It is given the headers for the shop, and those for the visitor.
    pub fn delegate_to_proxy(self, headers: &mut HeaderMap) {
        self.add_turn_headers(headers);
        if let Some(token) = self.new_token {
            add_token_headers(headers, token, self.exposes_token);
        }
    }

    pub fn run<S, In, Out>(self, node: &Node, inner: S, request: Request<In>) -> BoxedAnswer<Out, S::Error>
    where
        S: Service<Request<In>, Response = Response<Out>, Future: Send, Error: Send> + Send + 'static,
        In: Send + 'static,
        Out: Body<Data = Bytes, Error: Send> + Send + 'static,
    {
        let may_sell = self.attribution.as_ref().is_some_and(Attribution::may_sell);
        let (client, answer) = (self.permit.client, inner.oneshot(request));
        if !may_sell {
            return Box::pin(answer.map(move |answer| self.handle_answer(answer, ReadAhead::unread)));
        }
        let reads_answer = self.attribution.as_ref().is_some_and(Attribution::reads_answer);
        let allowance = reads_answer.then(|| node.answer_memory.allowance(client));
        let answer = answer.and_then(|response| read_answer(response, allowance).map(Ok));
        let answer = answer.map(move |answer| self.handle_answer(answer, identity));
        // A visitor may close the tab while the shop takes their order. The sale must still be
        // recorded, so the request runs in a task of its own.
        let failed = |_| Ok(error(StatusCode::INTERNAL_SERVER_ERROR, "the shop failed").map(GateBody::own));
        Box::pin(node.in_flight.detach(&node.tasks, client, answer).unwrap_or_else(failed))
    }

    fn handle_answer<B, Out: Body, E>(
        self,
        answer: Result<Response<B>, E>,
        wrap: impl FnOnce(B) -> ReadAhead<Out>,
    ) -> Result<Response<GateBody<Out>>, E> {
        let mut response = answer.inspect_err(|_| self.note_answer(true, Duration::ZERO))?;

        let reported = Reported::take_from(response.headers_mut());
        let admitted = self.open_request.as_ref().map(|open_request| open_request.token());
        match &self.attribution {
            Some(attribution) => attribution.record_answer(admitted, reported, &response),
            None => reported.warn_of_unrecorded(),
        }

        let upload_time = response.extensions().get().map_or(Duration::ZERO, |UploadTime(time)| *time);
        self.note_answer(response.status().is_server_error(), upload_time);
        // The outcome is on its way to the store, so the turn's next checkout will hear of it.
        drop(self.checkout);
        if let Some(token) = self.new_token {
            add_token_headers(response.headers_mut(), token, self.exposes_token);
        }
        Ok(response.map(|body| GateBody::shop(wrap(body), self.open_request, self.permit)))
    }

    /// Tells the room how the shop is coping.
    fn note_answer(&self, failed: bool, upload_time: Duration) {
        if let Some(open_request) = &self.open_request {
            open_request.answered(failed, upload_time);
        }
    }
}

/// The shop has not seen this request, so the answer says nothing of its health and ends no turn.
fn not_sent(request: &RequestContext<'_>, new_token: Option<TokenHeaders>) -> Reply {
    let message = "Too many requests to the shop are open, so this one was not sent. Try again in a moment";
    let mut reply = answer::readable_error(request, StatusCode::SERVICE_UNAVAILABLE, message);
    // The turn may have begun with this very request. Without its pass, the visitor would lose it.
    if let Some(token) = new_token {
        token.add_to(reply.headers_mut());
    }
    answer::retry_after(RETRY_UNSENT_SECONDS, reply)
}

/// A cache that kept this response would give the token to everyone, so it is made private.
fn add_token_headers(headers: &mut HeaderMap, token: TokenHeaders, exposed: bool) {
    for name in CDN_CACHING {
        headers.remove(name);
    }
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("private, no-store"));
    if exposed {
        headers.append(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("Ropeline-Token"));
    }
    token.add_to(headers);
}
