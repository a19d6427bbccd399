//! Reading the bodies that rules ask about: a request's before it is decided, and an answer's before it is judged.

use std::any::Any;

use bytes::Bytes;
use http::Response;
use http::request::Parts;
use http_body::Body;
use hyper::body::Incoming;

use super::request::{RequestContext, announces_body};
use crate::http::body::{Allowance, ReadAhead};
use crate::http::parse::answer::{self, MAX_ANSWER};
use crate::http::parse::body::{MAX_BODY, SentBody};
use crate::node::Node;

/// The gate takes requests with a body of any type, and reads those of the types that it knows.
pub type AnyBody = dyn Any + Send;

/// What is known of a request's body with none of it read.
#[inline]
pub fn unread(head: &Parts, body: &AnyBody) -> SentBody {
    let is_empty = if let Some(body) = body.downcast_ref::<ReadAhead<Incoming>>() {
        body.is_end_stream()
    } else if let Some(body) = body.downcast_ref::<axum::body::Body>() {
        body.is_end_stream()
    } else if let Some(body) = body.downcast_ref::<Incoming>() {
        body.is_end_stream()
    } else {
        !announces_body(head)
    };
    if is_empty { SentBody::Empty } else { SentBody::Unknown }
}

/// Whether the request has a body, and a method and URL for which that matters.
#[inline]
pub fn must_be_read(request: &RequestContext<'_>) -> bool {
    let router = &request.site.router;
    matches!(request.body, SentBody::Unknown)
        && router.has_rules_for_bodies()
        && router.needs_body(request.hosts(), &request.target())
}

/// Leaves in `body` one that gives the same bytes.
pub async fn read_request(node: &Node, body: &mut AnyBody, allowance: Allowance) -> SentBody {
    let whole = if let Some(body) = body.downcast_mut::<ReadAhead<Incoming>>() {
        let (read, whole) = match std::mem::take(body) {
            ReadAhead::Unread { body } => ReadAhead::read(body, MAX_BODY, allowance).await,
            read => (read, None),
        };
        *body = read;
        whole
    } else if let Some(body) = body.downcast_mut::<axum::body::Body>() {
        let (read, whole) = ReadAhead::read(std::mem::take(body), MAX_BODY, allowance).await;
        *body = axum::body::Body::new(read);
        whole
    } else {
        if node.body_warning.is_due() {
            tracing::warn!(
                "rules cannot read requests with this type of body, so each may be a checkout, and none is \
                 exempt. Give the layer axum's, with `request.map(axum::body::Body::new)`"
            );
        }
        None
    };
    whole.map_or(SentBody::Unknown, SentBody::Whole)
}

/// With an allowance, it leaves a [`answer::JsonAnswer`] in the extensions of an answer that is JSON.
pub async fn read_answer<B: Body<Data = Bytes>>(
    response: Response<B>,
    allowance: Option<Allowance>,
) -> Response<ReadAhead<B>> {
    let Some(allowance) = allowance else { return response.map(ReadAhead::unread) };
    let (mut head, body) = response.into_parts();
    let (body, whole) = ReadAhead::read(body, MAX_ANSWER, allowance).await;
    if let Some(whole) = whole {
        head.extensions.extend(answer::read(&head.headers, whole));
    }
    Response::from_parts(head, body)
}
