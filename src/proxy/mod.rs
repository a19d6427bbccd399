//! Forwards requests to the shop over HTTP/1.1, streaming both ways.

mod download;
mod failure;
mod hop_by_hop;
mod link;
mod pool;
mod resolver;
mod short_reads;
mod socket;
mod stall;
mod upload;

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use arc_swap::ArcSwap;
pub use download::Download;
use failure::Failure;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use link::Link;
use pool::Pool;
use upload::Upload;

use crate::config::Upstream;
use crate::extensions::{TunnelTurn, Unanswered, UploadTime};
use crate::log::Throttle;

/// The shop may close an idle connection just as a request leaves on it. A request that cannot be
/// sent again therefore takes only a connection that has been idle for less than this.
const FRESH: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Proxy {
    shared: Arc<Shared>,
}

struct Shared {
    pool: ArcSwap<Pool>,
    failure_warning: Throttle,
}

impl Proxy {
    pub fn new(upstream: Upstream, stall_timeout: Duration) -> Self {
        let pool = Pool::start(upstream, stall_timeout).into();
        Self { shared: Arc::new(Shared { pool, failure_warning: Throttle::default() }) }
    }

    /// Requests under way finish on their old connections.
    pub fn point_at(&self, upstream: Upstream, stall_timeout: Duration) {
        self.shared.pool.store(Pool::start(upstream, stall_timeout));
    }

    fn explain(&self, failure: Failure, pool: &Pool, may_change_things: bool) -> Response<Download> {
        let status = match failure {
            Failure::Upload => StatusCode::REQUEST_TIMEOUT,
            Failure::Slow => StatusCode::GATEWAY_TIMEOUT,
            Failure::Connect(_) | Failure::Broken(_) => StatusCode::BAD_GATEWAY,
        };
        let text = match failure {
            Failure::Upload => "The upload stopped before it was complete.\n",
            Failure::Slow | Failure::Broken(_) if may_change_things => {
                "The shop did not answer. What you sent may have gone through, so check before you send it again.\n"
            }
            Failure::Slow => "The shop took too long to answer. Please try again.\n",
            Failure::Connect(_) | Failure::Broken(_) => "The shop cannot be reached. Please try again.\n",
        };
        if status.is_server_error() && self.shared.failure_warning.is_due() {
            tracing::error!("answering {status} for the shop at {}: {failure}", pool.upstream);
        }
        let mut response = Response::new(Download::text(text));
        if status.is_client_error() {
            // None of the wait was the shop's.
            response.extensions_mut().insert(UploadTime(Duration::MAX));
        }
        if matches!(failure, Failure::Slow | Failure::Broken(_)) {
            response.extensions_mut().insert(Unanswered);
        }
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        response
    }
}

impl tower::Service<Request<Incoming>> for Proxy {
    type Response = Response<Download>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Incoming>) -> Self::Future {
        let (proxy, pool) = (self.clone(), self.shared.pool.load_full());
        let mut request = Upload::wrap(request, pool.stall_timeout);
        let upgrades = hop_by_hop::prepare_request(&mut request, &pool.upstream);
        let visitor = upgrades
            .then(|| (hyper::upgrade::on(&mut request), request.extensions_mut().remove::<TunnelTurn>()));
        let (progress, may_change_things) = (request.body().progress(), !request.method().is_safe());
        Box::pin(async move {
            let (mut response, link) = match send(&pool, request).await {
                Ok(answered) => answered,
                Err(failure) => return Ok(proxy.explain(failure, &pool, may_change_things)),
            };
            if let Some(progress) = progress {
                response.extensions_mut().insert(UploadTime(progress.visitors_time()));
            }
            let switches = response.status() == StatusCode::SWITCHING_PROTOCOLS;
            hop_by_hop::prepare_response(&mut response, switches);
            if let Some((visitor, turn)) = visitor.filter(|_| switches) {
                tokio::spawn(tunnel(visitor, hyper::upgrade::on(&mut response), link, turn));
                return Ok(response.map(|_| Download::text("")));
            }
            Ok(Download::wrap(response, link, pool))
        })
    }
}

async fn send(pool: &Pool, mut request: Request<Upload>) -> Result<(Response<Incoming>, Link), Failure> {
    let (replayable, patience) =
        (request.method().is_idempotent() && request.body().is_empty(), pool.upstream.timeout);
    if let Some(mut link) = pool.take(if replayable { pool::MAX_IDLE_TIME } else { FRESH }) {
        let copy =
            replayable.then(|| (request.method().clone(), request.uri().clone(), request.headers().clone()));
        request = match (link.send(request, patience).await, copy) {
            (Ok(response), _) => return Ok((response, link)),
            (Err((_, Some(unsent))), _) => *unsent,
            // The shop closed the connection just as the request left.
            (Err((Failure::Broken(error), None)), Some((method, uri, headers))) if !error.is_parse() => {
                let mut again = Request::new(Upload::default());
                (*again.method_mut(), *again.uri_mut(), *again.headers_mut()) = (method, uri, headers);
                again
            }
            (Err((failure, None)), _) => return Err(failure),
        };
    }
    // Boxed, so that a request on a pooled connection does not carry the size of a handshake.
    let mut link = Box::pin(Link::open(&pool.upstream, &pool.resolver, &pool.large_buffers)).await?;
    let response = link.send(request, patience).await.map_err(|(failure, _)| failure)?;
    Ok((response, link))
}

async fn tunnel(visitor: OnUpgrade, shop: OnUpgrade, link: Link, turn: Option<TunnelTurn>) {
    link.hand_over().await;
    let Ok((visitor, shop)) = tokio::try_join!(visitor, shop) else { return };
    let (mut visitor, mut shop) = (TokioIo::new(visitor), TokioIo::new(shop));
    let turn_ended = async {
        match turn {
            Some(TunnelTurn { turn }) => turn.ended().await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        _ = tokio::io::copy_bidirectional(&mut visitor, &mut shop) => {}
        () = turn_ended => {}
    }
}
