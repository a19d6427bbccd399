//! One plain HTTP request, for the admin commands and the demo's crowd.

use std::time::Duration;

use anyhow::{Context, anyhow};
use bytes::Bytes;
use http::{Response, request};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BODY: usize = 16 << 20;

/// `server` is a host and a port.
pub async fn fetch(server: &str, request: request::Builder, body: String) -> anyhow::Result<Response<Bytes>> {
    let exchange = async {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(TcpStream::connect(server).await?)).await?;
        let _connection = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(connection));
        let request = request.header(http::header::HOST, server).body(Full::new(Bytes::from(body)))?;
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = Limited::new(body, MAX_BODY).collect().await.map_err(|error| anyhow!(error))?;
        Ok(Response::from_parts(head, body.to_bytes()))
    };
    tokio::time::timeout(TIMEOUT, exchange).await.context("no answer within 10 s")?
}
