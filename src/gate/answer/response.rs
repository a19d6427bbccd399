//! What the gate gives to tower: a future that is ready at once or has to wait, and a body.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use http::Response;
use http_body::{Body, Frame, SizeHint};

use super::reply::{Content, Reply};
use crate::http::body::ReadAhead;
use crate::line::room::OpenRequest;
use crate::node::in_flight::Permit;

pub type BoxedAnswer<B, E> = BoxFuture<'static, Result<Response<GateBody<B>>, E>>;

/// The answer of a [`Gate`](crate::Gate).
pub struct GateFuture<B: Body, E>(Answer<B, E>);

enum Answer<B: Body, E> {
    /// None once it has been returned.
    Now(Option<Reply>),
    Later(BoxedAnswer<B, E>),
}

impl<B: Body, E> GateFuture<B, E> {
    pub(crate) fn now(reply: Reply) -> Self {
        Self(Answer::Now(Some(reply)))
    }

    pub(crate) fn later(answer: BoxedAnswer<B, E>) -> Self {
        Self(Answer::Later(answer))
    }
}

impl<B: Body, E> Future for GateFuture<B, E> {
    type Output = Result<Response<GateBody<B>>, E>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut self.0 {
            Answer::Now(reply) => match reply.take() {
                Some(reply) => Poll::Ready(Ok(reply.map(GateBody::own))),
                None => Poll::Pending,
            },
            Answer::Later(future) => future.as_mut().poll(context),
        }
    }
}

pin_project_lite::pin_project! {
    /// The inner service's body, or one that the gate wrote.
    pub struct GateBody<B: Body> {
        #[pin]
        kind: Kind<B>,
    }
}

pin_project_lite::pin_project! {
    #[project = Projected]
    enum Kind<B: Body> {
        // A stream is not `Sync`, and the body has to be. The mutex is for that, and is never locked.
        Own { content: parking_lot::Mutex<Content>, length: Option<u64> },
        Shop { #[pin] body: ReadAhead<B>, open_request: Option<Arc<OpenRequest>>, permit: Permit },
    }
}

impl<B: Body> GateBody<B> {
    pub(crate) fn own(content: Content) -> Self {
        let length = if let Content::Whole(bytes) = &content { Some(bytes.len() as u64) } else { None };
        Self { kind: Kind::Own { content: content.into(), length } }
    }

    /// The turn stays active, and the request counts as open, until the body has been sent.
    pub(crate) fn shop(body: ReadAhead<B>, open_request: Option<Arc<OpenRequest>>, permit: Permit) -> Self {
        Self { kind: Kind::Shop { body, open_request, permit } }
    }
}

impl<B: Body<Data = Bytes>> Body for GateBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let (content, length) = match self.project().kind.project() {
            Projected::Shop { body, .. } => return body.poll_frame(context),
            Projected::Own { content, length } => (content.get_mut(), length),
        };
        let bytes = match content {
            Content::Stream(stream) => stream.poll_next_unpin(context),
            Content::Whole(bytes) => {
                *length = Some(0);
                Poll::Ready(Some(std::mem::take(bytes)).filter(|bytes| !bytes.is_empty()))
            }
        };
        bytes.map(|bytes| bytes.map(|bytes| Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        match &self.kind {
            Kind::Own { length, .. } => *length == Some(0),
            Kind::Shop { body, .. } => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.kind {
            Kind::Own { length, .. } => length.map(SizeHint::with_exact).unwrap_or_default(),
            Kind::Shop { body, .. } => body.size_hint(),
        }
    }
}
