//! One connection to the shop. It has no task of its own: whoever uses it drives it, which saves
//! two task switches on every request.
//!
//! That is why this and the pool are not hyper-util's client. Counted by callgrind, an admitted GET
//! takes 93,000 instructions here and 101,000 with that client, or 92,000 and 98,000 with 16 at once:
//! a saving of 6 to 8%. [`DeferredWaker`] accounts for about 1,500 of them. Under 5%, it would not
//! be worth keeping.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::task::AtomicWaker;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, sleep};

use super::failure::{Failure, with_tls_fix};
use super::resolver::Resolver;
use super::short_reads::{LargeBuffers, ShortReads};
use super::socket::ShopSocket;
use super::upload::{Upload, UploadProgress};
use crate::config::Upstream;

/// In a response. hyper's own limit of 100 is too low for a shop that sets many cookies.
const MAX_HEADERS: usize = 400;
const MAX_HEAD: usize = 256 << 10;

pub struct Link {
    sender: http1::SendRequest<Upload>,
    /// None once the connection has ended.
    driver: Option<Pin<Box<dyn Future<Output = ()> + Send + Sync>>>,
    deferred: Arc<DeferredWaker>,
    /// Kept between requests, since moving a timer later costs less than setting one.
    timer: Pin<Box<Sleep>>,
}

/// hyper's two halves wake each other at every step. Here they are in one task, which would be
/// polled again for each of those wakes, so they are held back while it is running.
#[derive(Default)]
struct DeferredWaker {
    task: AtomicWaker,
    running: AtomicBool,
    woken: AtomicBool,
}

impl Wake for DeferredWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.woken.store(true, SeqCst);
        if !self.running.load(SeqCst) {
            self.task.wake();
        }
    }
}

/// Why a request got no answer, and the request if none of it was sent.
pub type Unanswered = (Failure, Option<Box<Request<Upload>>>);

impl Link {
    pub async fn open(
        upstream: &Upstream,
        resolver: &Resolver,
        large_buffers: &LargeBuffers,
    ) -> Result<Self, Failure> {
        let host = upstream.host.trim_matches(['[', ']']);
        let addresses = resolver.resolve(host, upstream.port).await?;
        let stream = TcpStream::connect(&addresses[..]).await?;
        stream.set_nodelay(true)?;
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(60)))?;
        let socket = ShopSocket { stream };
        let Some(tls) = &upstream.tls else {
            return Self::over(ShortReads::new(socket, large_buffers)).await;
        };
        let name = upstream
            .tls_name
            .clone()
            .map_or_else(|| host.to_owned().try_into(), Ok)
            .map_err(io::Error::other)?;
        let stream = tokio_rustls::TlsConnector::from(tls.clone())
            .connect(name, socket)
            .await
            .map_err(with_tls_fix)?;
        Self::over(ShortReads::new(stream, large_buffers)).await
    }

    async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + Sync + 'static,
    ) -> Result<Self, Failure> {
        let mut builder = http1::Builder::new();
        builder
            .max_headers(MAX_HEADERS)
            .max_buf_size(MAX_HEAD)
            .allow_obsolete_multiline_headers_in_responses(true);
        let (sender, connection) = builder.handshake(TokioIo::new(stream)).await?;
        // Its errors reach the request or the body that they concern.
        let driver = Box::pin(connection.with_upgrades().map(drop));
        Ok(Self {
            sender,
            driver: Some(driver),
            deferred: Arc::default(),
            timer: Box::pin(sleep(Duration::ZERO)),
        })
    }

    /// Polls a response or its body, and the connection that feeds it.
    pub fn poll<T>(
        &mut self,
        context: &mut Context<'_>,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let waker = Waker::from(self.deferred.clone());
        let inner_context = &mut Context::from_waker(&waker);
        self.deferred.running.store(true, SeqCst);
        let mut polled = poll(inner_context);
        if polled.is_pending() {
            self.deferred.woken.store(false, SeqCst);
            self.drive(inner_context);
            polled = poll(inner_context);
        }
        if polled.is_pending() {
            self.deferred.task.register(context.waker());
        }
        self.deferred.running.store(false, SeqCst);
        if polled.is_pending() && self.deferred.woken.load(SeqCst) {
            context.waker().wake_by_ref();
        }
        polled
    }

    fn drive(&mut self, context: &mut Context<'_>) {
        if self.driver.as_mut().is_some_and(|driver| driver.as_mut().poll(context).is_ready()) {
            self.driver = None;
        }
    }

    /// Whether the last exchange is complete and the shop has not hung up.
    pub fn is_ready(&mut self) -> bool {
        self.drive(&mut Context::from_waker(Waker::noop()));
        self.driver.is_some() && self.sender.is_ready()
    }

    /// `patience` starts again whenever the upload moves.
    pub fn send(
        &mut self,
        request: Request<Upload>,
        patience: Duration,
    ) -> impl Future<Output = Result<Response<Incoming>, Unanswered>> {
        let progress = request.body().progress();
        let mut response = Box::pin(self.sender.try_send_request(request));
        self.timer.as_mut().reset(Instant::now() + patience);
        poll_fn(move |context| {
            if let Poll::Ready(outcome) = self.poll(context, |context| response.as_mut().poll(context)) {
                return Poll::Ready(outcome.map_err(|mut error| match error.take_message() {
                    _ if progress.as_deref().is_some_and(UploadProgress::has_failed) => {
                        (Failure::Upload, None)
                    }
                    unsent => (error.into_error().into(), unsent.map(Box::new)),
                }));
            }
            loop {
                ready!(self.timer.as_mut().poll(context));
                match progress.as_ref().map(|progress| progress.moved_at() + patience) {
                    Some(deadline) if deadline > self.timer.deadline() => self.timer.as_mut().reset(deadline),
                    _ => return Poll::Ready(Err((Failure::Slow, None))),
                }
            }
        })
    }

    /// Lets hyper give up the socket after a 101.
    pub async fn hand_over(self) {
        if let Some(driver) = self.driver {
            driver.await;
        }
    }
}
