//! The gate's answer, which is ready at once or has to wait for the store or the shop.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use http::Response;

use super::body::GateBody;
use crate::gate::visitor::Reply;

pub type BoxedAnswer<B, E> = BoxFuture<'static, Result<Response<GateBody<B>>, E>>;

/// The answer of a [`Gate`](crate::Gate).
pub struct GateFuture<B, E> {
    answer: Answer<B, E>,
}

enum Answer<B, E> {
    /// None once it has been returned.
    Now(Option<Reply>),
    Later(BoxedAnswer<B, E>),
}

impl<B, E> GateFuture<B, E> {
    pub(super) fn now(reply: Reply) -> Self {
        Self { answer: Answer::Now(Some(reply)) }
    }

    pub(super) fn later(answer: BoxedAnswer<B, E>) -> Self {
        Self { answer: Answer::Later(answer) }
    }
}

impl<B, E> Future for GateFuture<B, E> {
    type Output = Result<Response<GateBody<B>>, E>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut self.answer {
            Answer::Now(reply) => match reply.take() {
                Some(reply) => Poll::Ready(Ok(reply.map(GateBody::own))),
                None => Poll::Pending,
            },
            Answer::Later(future) => future.as_mut().poll(context),
        }
    }
}
