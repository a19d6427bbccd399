//! A request's body on its way to the shop.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::header::EXPECT;
use http::{Request, StatusCode};
use http_body::{Body, SizeHint};
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::stall::{BoxError, Polled, Stall};
use crate::http::body::ReadAhead;

/// A shop that ignores `Expect: 100-continue` gets the body after this long, as it would from curl.
const CONTINUE_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Upload {
    /// None if the request has no body, as most have not.
    sending: Option<Box<Sending>>,
}

type GoAhead = Pin<Box<dyn Future<Output = ()> + Send + Sync>>;

struct Sending {
    body: ReadAhead<Incoming>,
    /// With `Expect: 100-continue`, the first read of the body makes hyper tell the visitor to go
    /// ahead. So that read waits for this.
    go_ahead: Option<GoAhead>,
    stall: Stall,
    progress: Arc<UploadProgress>,
}

pub struct UploadProgress {
    clock: Mutex<UploadClock>,
    failed: AtomicBool,
}

struct UploadClock {
    changed_at: Instant,
    /// It is the visitor who is being waited for, not the shop.
    awaits_visitor: bool,
    visitors_time: Duration,
}

impl UploadProgress {
    fn note(&self, awaits_visitor: bool) {
        let (mut clock, now) = (self.clock.lock(), Instant::now());
        let waited = if clock.awaits_visitor { now - clock.changed_at } else { Duration::ZERO };
        *clock = UploadClock { changed_at: now, awaits_visitor, visitors_time: clock.visitors_time + waited };
    }

    /// When the shop was last given something to do.
    pub fn moved_at(&self) -> Instant {
        let clock = self.clock.lock();
        if clock.awaits_visitor { Instant::now() } else { clock.changed_at }
    }

    pub fn visitors_time(&self) -> Duration {
        let clock = self.clock.lock();
        clock.visitors_time + if clock.awaits_visitor { clock.changed_at.elapsed() } else { Duration::ZERO }
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(Relaxed)
    }
}

impl Upload {
    pub fn wrap(mut request: Request<ReadAhead<Incoming>>, stall_timeout: Duration) -> Request<Self> {
        if request.body().is_end_stream() {
            return request.map(|_| Self::default());
        }
        let go_ahead = request.headers().contains_key(EXPECT).then(|| go_ahead_for(&mut request));
        let clock =
            UploadClock { changed_at: Instant::now(), awaits_visitor: false, visitors_time: Duration::ZERO };
        let progress = Arc::new(UploadProgress { clock: clock.into(), failed: false.into() });
        request.map(|body| {
            let sending = Sending { body, go_ahead, stall: Stall::after(stall_timeout), progress };
            Self { sending: Some(Box::new(sending)) }
        })
    }

    pub fn is_empty(&self) -> bool {
        self.sending.is_none()
    }

    pub fn progress(&self) -> Option<Arc<UploadProgress>> {
        Some(self.sending.as_ref()?.progress.clone())
    }
}

/// Waits for the shop's `100 Continue`.
fn go_ahead_for(request: &mut Request<ReadAhead<Incoming>>) -> GoAhead {
    let continued = Arc::new(Notify::new());
    let notifier = continued.clone();
    hyper::ext::on_informational(request, move |response| {
        if response.status() == StatusCode::CONTINUE {
            notifier.notify_one();
        }
    });
    Box::pin(async move {
        let _ = tokio::time::timeout(CONTINUE_WAIT, continued.notified()).await;
    })
}

impl Body for Upload {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Polled<BoxError> {
        let Some(sending) = &mut self.sending else { return Poll::Ready(None) };
        if let Some(go_ahead) = &mut sending.go_ahead {
            ready!(go_ahead.as_mut().poll(context));
            sending.go_ahead = None;
        }
        let frame = Pin::new(&mut sending.body).poll_frame(context);
        let frame = sending.stall.watch(frame, context);
        sending.progress.note(frame.is_pending());
        sending.progress.failed.fetch_or(matches!(frame, Poll::Ready(Some(Err(_)))), Relaxed);
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.sending.as_ref().is_none_or(|sending| sending.body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        self.sending.as_ref().map_or(SizeHint::with_exact(0), |sending| sending.body.size_hint())
    }
}
