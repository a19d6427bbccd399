//! Serving one connection, in HTTP/1.1 or HTTP/2, within its deadlines.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::TryFutureExt;
use http::{Request, Response, StatusCode};
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, sleep};
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::server::TlsStream;
use tower::BoxError;

use super::activity::{Activity, Command};
use super::malformed::Reporter;
use super::socket::Socket;
use crate::config::ServerTls;
use crate::node::Node;
use crate::node::pacer::Pacer;

/// A request's line and headers. On HTTP/1.1 hyper also allows no more than 100 headers.
const MAX_HEAD: usize = 64 << 10;
const MAX_STREAMS: u32 = 128;

/// Answers the requests of one connection.
pub trait Handler: Fn(Request<Incoming>) -> Self::Answer + Send + 'static {
    type Answer: Future<Output = Result<Response<Self::Body>, Infallible>> + Send + 'static;
    type Body: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static;
}

impl<H, F, B> Handler for H
where
    H: Fn(Request<Incoming>) -> F + Send + 'static,
    F: Future<Output = Result<Response<B>, Infallible>> + Send + 'static,
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Answer = F;
    type Body = B;
}

pub async fn serve_plain(socket: Socket, reporter: Reporter, handler: impl Handler) {
    let activity = socket.activity();
    let greeting = supervise(&activity, pin!(socket.starts_http2()), |_| ()).await;
    if let Some(Ok(multiplexed)) = greeting {
        serve(activity, socket, multiplexed, reporter, handler).await;
    }
}

pub async fn serve_tls(
    socket: Socket,
    tls: Arc<ServerTls>,
    node: Arc<Node>,
    reporter: Reporter,
    handler: impl Handler,
) {
    let activity = socket.activity();
    if let Some(stream) = Box::pin(shake_hands(socket, &tls, &node.pacer)).await {
        let (_, session) = stream.get_ref();
        let multiplexed = session.alpn_protocol() == Some(b"h2");
        serve(activity, stream, multiplexed, reporter, handler).await;
    }
}

async fn shake_hands(socket: Socket, tls: &ServerTls, pacer: &Pacer) -> Option<Box<TlsStream<Socket>>> {
    let activity = socket.activity();
    let hello = LazyConfigAcceptor::new(Default::default(), socket);
    let greeted = supervise(&activity, pin!(hello), |_| ()).await?.ok()?;
    if let Some(held) = pacer.hold_handshake() {
        held.until_released().await;
        // That wait was not the client's slowness.
        activity.restart_deadline();
    }
    let config = tls.for_client(&greeted.client_hello());
    supervise(&activity, pin!(greeted.into_stream(config)), |_| ()).await?.ok().map(Box::new)
}

async fn serve(
    activity: Arc<Activity>,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    multiplexed: bool,
    reporter: Reporter,
    handler: impl Handler,
) {
    let shared = activity.clone();
    let service = hyper::service::service_fn(move |request: Request<Incoming>| {
        shared.request_began(multiplexed, !request.body().is_end_stream());
        let exchange = Exchange { activity: shared.clone(), blocked: false };
        handler(request).map_ok(|response| {
            if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                // A tunnel is a request that never ends.
                exchange.activity.request_began(false, false);
            }
            response.map(|body| TrackedBody { body, exchange })
        })
    });
    // hyper-util could tell the versions apart, but its way doubles an idle connection's read buffer.
    if multiplexed {
        let mut http = http2::Builder::new(TokioExecutor::new());
        http.max_header_list_size(MAX_HEAD as u32)
            .max_concurrent_streams(MAX_STREAMS)
            .max_send_buf_size(MAX_HEAD);
        let mut connection = Box::pin(http.serve_connection(TokioIo::new(stream), service));
        supervise(&activity, connection.as_mut(), |connection| connection.graceful_shutdown()).await;
    } else {
        let connection = http1::Builder::new()
            .max_header_size(MAX_HEAD)
            .max_buf_size(MAX_HEAD)
            .serve_connection(TokioIo::new(stream), service);
        let mut connection = Box::pin(connection.with_upgrades());
        let end =
            supervise(&activity, connection.as_mut(), |connection| connection.graceful_shutdown()).await;
        if let Some(Err(error)) = end
            && error.is_parse()
        {
            // hyper's words for a parse error are fixed, and have nothing of the request in them.
            reporter.report(&error);
        }
    }
}

/// Runs `work` until it ends, is overdue, or is told to close.
async fn supervise<W: Future>(
    activity: &Activity,
    mut work: Pin<&mut W>,
    finish: impl FnOnce(Pin<&mut W>),
) -> Option<W::Output> {
    let mut timer = pin!(sleep(activity.review_period()));
    let mut is_armed = false;
    let mut finish = Some(finish);
    poll_fn(|context| {
        loop {
            if let Poll::Ready(output) = work.as_mut().poll(context) {
                return Poll::Ready(Some(output));
            }
            let (command, deadline) = activity.review(context.waker());
            if let Some(finish) = finish.take_if(|_| command == Command::Finish) {
                finish(work.as_mut());
                continue;
            }
            // Under steady requests the deadline only moves later, and the timer is left alone.
            let fires_in_time = deadline.is_none_or(|deadline| deadline >= timer.deadline());
            if is_armed && !timer.is_elapsed() && fires_in_time && command != Command::Close {
                return Poll::Pending;
            }
            let now = Instant::now();
            if command == Command::Close || deadline.is_some_and(|deadline| deadline <= now) {
                return Poll::Ready(None);
            }
            let next_review = now + activity.review_period();
            timer.as_mut().reset(deadline.map_or(next_review, |deadline| deadline.min(next_review)));
            // If the task has spent its tokio budget, this poll does not set the timer. The task is
            // then polled again, and sets it that time.
            is_armed = tokio::task::coop::has_budget_remaining();
            if timer.as_mut().poll(context).is_pending() {
                return Poll::Pending;
            }
        }
    })
    .await
}

/// One request, from its head to the end of its response.
struct Exchange {
    activity: Arc<Activity>,
    /// hyper has been given a frame, and asks for the next only once there is room for it.
    blocked: bool,
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.activity.response_ended(self.blocked);
    }
}

pin_project_lite::pin_project! {
    struct TrackedBody<B> {
        #[pin]
        body: B,
        exchange: Exchange,
    }
}

impl<B: Body> Body for TrackedBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let this = self.project();
        let frame = this.body.poll_frame(context);
        let was_blocked = std::mem::replace(&mut this.exchange.blocked, frame.is_ready());
        if was_blocked || frame.is_ready() {
            this.exchange.activity.response_moved(was_blocked, frame.is_ready());
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
