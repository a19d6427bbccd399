//! A request's trip to the shop, and what the gate does with the answer.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use http::header::{ACCESS_CONTROL_EXPOSE_HEADERS, CACHE_CONTROL, RETRY_AFTER, UPGRADE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tower::{Service, ServiceExt};

use super::body::GateBody;
use super::clearance::{Clearance, Pass};
use super::future::BoxedAnswer;
use super::sale::{Attribution, Reported};
use super::scrub;
use crate::gate::visitor::{Asker, Delivery, Peer, Reply, Source, error, headers};
use crate::http::extensions::{HeldTurn, TunnelTurn, UploadTime};
use crate::line::room::{CheckoutLock, OpenRequest, State};
use crate::line::token::Token;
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
    new_token: Option<Delivery>,
    /// A listed origin may read the new token.
    exposes_token: bool,
}

impl Forwarding {
    /// An error is the answer to a request that must not be sent now.
    pub fn begin(asker: &Asker<'_>, clearance: Clearance) -> Result<Self, Box<Reply>> {
        let Clearance { pass, attribution, checkout } = clearance;
        let pass = pass.zip(attribution.as_ref().map(|attribution| &attribution.handle));
        let issued = pass.as_ref().filter(|(pass, _)| pass.issued);
        let new_token =
            issued.and_then(|(pass, handle)| asker.deliver(handle, &pass.token, handle.room.now()));

        let limits = &asker.site.config.limits;
        let Some(permit) = asker.node.in_flight.permit(asker.source.client.map(network), limits) else {
            return Err(not_sent(asker, new_token).into());
        };
        let mut open_request = None;
        if let Some((Pass { token, .. }, handle)) = pass {
            let most_open =
                if handle.room.is_observing() { usize::MAX } else { limits.open_requests_per_pass };
            let Some(open) = OpenRequest::begin(&handle.room, token, asker.has_body(), most_open) else {
                return Err(not_sent(asker, new_token).into());
            };
            handle.answers.count(State::Admitted);
            open_request = Some(Arc::new(open));
        }
        let exposes_token = new_token.is_some() && asker.listed_origin().is_some();
        Ok(Self { permit, open_request, attribution, checkout, new_token, exposes_token })
    }

    /// The head that the shop is to see.
    pub fn prepare(&self, mut head: Parts, source: Source, peer: Option<Peer>) -> Parts {
        head.headers.reserve(6);
        scrub::scrub(&mut head, source, peer);
        self.introduce(&mut head.headers);
        if let Some(open_request) = self.open_request.as_ref().filter(|_| head.headers.contains_key(UPGRADE))
        {
            head.extensions.insert(TunnelTurn { turn: open_request.clone() });
        }
        head
    }

    /// Tells the shop whose turn it is.
    fn introduce(&self, headers: &mut HeaderMap) {
        let (Some(open_request), Some(Attribution { handle, .. })) = (&self.open_request, &self.attribution)
        else {
            return;
        };
        headers.insert(headers::ROOM, handle.name_header.clone());
        name_the_visitor(headers, open_request.token());
        let lane = handle.config.settings.rules.lane_name(open_request.token().line);
        if let Some(Ok(lane)) = lane.map(HeaderValue::from_str) {
            headers.insert(headers::LANE, lane);
        }
    }

    /// Another proxy makes the trip. It is given the headers for the shop, and those for the visitor.
    pub fn hand_over(self, headers: &mut HeaderMap) {
        self.introduce(headers);
        if let Some(delivery) = self.new_token {
            carry_token(headers, delivery, self.exposes_token);
        }
    }

    pub fn run<S, In, Out>(self, node: &Node, inner: S, request: Request<In>) -> BoxedAnswer<Out, S::Error>
    where
        S: Service<Request<In>, Response = Response<Out>, Future: Send, Error: Send> + Send + 'static,
        In: Send + 'static,
        Out: Send + 'static,
    {
        let may_sell = self.attribution.as_ref().is_some_and(Attribution::may_sell);
        let client = self.permit.client;
        let answer = inner.oneshot(request).map(move |answer| self.conclude(answer));
        if !may_sell {
            return Box::pin(answer);
        }
        // A visitor may close the tab while the shop takes their order. The sale must still be
        // recorded, so the request runs in a task of its own.
        let failed = |_| Ok(error(StatusCode::INTERNAL_SERVER_ERROR, "the shop failed").map(GateBody::own));
        Box::pin(node.in_flight.detach(&node.tasks, client, answer).unwrap_or_else(failed))
    }

    fn conclude<Out, E>(self, answer: Result<Response<Out>, E>) -> Result<Response<GateBody<Out>>, E> {
        let mut response = answer.inspect_err(|_| self.note_answer(true, Duration::ZERO))?;

        let reported = Reported::take_from(response.headers_mut());
        let admitted = self.open_request.as_ref().map(|open_request| open_request.token());
        match &self.attribution {
            Some(attribution) => attribution.settle(admitted, reported, &response),
            None => reported.warn_of_unrecorded(),
        }

        let upload_time = response.extensions().get().map_or(Duration::ZERO, |UploadTime(time)| *time);
        self.note_answer(response.status().is_server_error(), upload_time);
        // The outcome is on its way to the store, so the turn's next checkout will hear of it.
        drop(self.checkout);
        if let Some(delivery) = self.new_token {
            carry_token(response.headers_mut(), delivery, self.exposes_token);
        }
        Ok(response.map(|body| GateBody::shop(body, self.open_request, self.permit)))
    }

    /// Tells the room how the shop is coping.
    fn note_answer(&self, failed: bool, upload_time: Duration) {
        if let Some(open_request) = &self.open_request {
            open_request.answered(failed, upload_time);
        }
    }
}

/// The shop has not seen this request, so the answer says nothing of its health and ends no turn.
fn not_sent(asker: &Asker<'_>, new_token: Option<Delivery>) -> Reply {
    let mut reply = asker.error(
        StatusCode::SERVICE_UNAVAILABLE,
        "Too many requests to the shop are open, so this one was not sent. Try again in a moment",
    );
    reply.headers_mut().insert(RETRY_AFTER, RETRY_UNSENT_SECONDS.into());
    // The turn may have begun with this very request. Without its pass, the visitor would lose it.
    if let Some(delivery) = new_token {
        delivery.add_to(reply.headers_mut());
    }
    reply
}

fn name_the_visitor(headers: &mut HeaderMap, token: &Token) {
    if let Ok(id) = HeaderValue::from_str(token.id.as_str()) {
        headers.insert(headers::VISITOR, id);
    }
    if let Some(user) = &token.user
        && let Ok(user) = utf8_percent_encode(user, ESCAPED_IN_USER).to_string().try_into()
    {
        headers.insert(headers::USER, user);
    }
}

/// A cache that kept this response would give the token to everyone, so it is made private.
fn carry_token(headers: &mut HeaderMap, delivery: Delivery, exposed: bool) {
    for name in CDN_CACHING {
        headers.remove(name);
    }
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("private, no-store"));
    if exposed {
        headers.append(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("Ropeline-Token"));
    }
    delivery.add_to(headers);
}
