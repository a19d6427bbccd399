//! Fails a body that stops moving, in either direction.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::Frame;
use tokio::time::Sleep;

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub type Polled<E> = Poll<Option<Result<Frame<Bytes>, E>>>;

/// The default has no limit.
#[derive(Default)]
pub struct Stall {
    limit: Option<Duration>,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Stall {
    pub fn after(limit: Duration) -> Self {
        Self { limit: Some(limit), timer: None }
    }

    pub fn watch(&mut self, frame: Polled<hyper::Error>, context: &mut Context<'_>) -> Polled<BoxError> {
        let Some(limit) = self.limit.filter(|_| frame.is_pending()) else {
            self.timer = None;
            return frame.map_err(Into::into);
        };
        let timer = self.timer.get_or_insert_with(|| Box::pin(tokio::time::sleep(limit)));
        timer.as_mut().poll(context).map(|()| Some(Err("the body stopped moving".into())))
    }
}
