//! A response's body on its way to the visitor.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::Response;
use http::header::CONTENT_TYPE;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;

use super::link::Link;
use super::pool::Lease;
use super::stall::{BoxError, Polled, Stall};

pub struct Download {
    text: &'static str,
    receiving: Option<Box<Receiving>>,
}

struct Receiving {
    body: Incoming,
    link: Link,
    pool: Lease,
    stall: Stall,
}

impl Download {
    pub fn text(text: &'static str) -> Self {
        Self { text, receiving: None }
    }

    pub fn wrap(response: Response<Incoming>, link: Link, pool: Lease) -> Response<Self> {
        // An event stream is silent for as long as there is no news.
        let is_events = response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let stall = if is_events { Stall::default() } else { Stall::after(pool.stall_timeout) };
        response
            .map(|body| Self { text: "", receiving: Some(Box::new(Receiving { body, link, pool, stall })) })
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        // The body is dropped after this, so a connection with more to come is not ready and is closed.
        if let Some(receiving) = self.receiving.take() {
            receiving.pool.put(receiving.link);
        }
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Polled<BoxError> {
        let Some(receiving) = &mut self.receiving else {
            let text = Some(std::mem::take(&mut self.text)).filter(|text| !text.is_empty());
            return Poll::Ready(text.map(|text| Ok(Frame::data(text.into()))));
        };
        let frame = receiving.link.poll(context, |context| Pin::new(&mut receiving.body).poll_frame(context));
        receiving.stall.watch(frame, context)
    }

    fn is_end_stream(&self) -> bool {
        self.receiving.as_ref().map_or(self.text.is_empty(), |receiving| receiving.body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        self.receiving
            .as_ref()
            .map_or(SizeHint::with_exact(self.text.len() as u64), |receiving| receiving.body.size_hint())
    }
}
