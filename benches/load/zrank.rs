//! The usual design, to compare with: each poll checks a JWT and asks Redis for one `ZRANK`.

use bytes::Bytes;
use fred::prelude::*;
use http_body_util::Full;
use jsonwebtoken::{DecodingKey, Validation};

#[derive(serde::Deserialize)]
struct Claims {
    sub: String,
}

pub async fn serve(port: u16, redis: &str) {
    let client = Builder::from_config(Config::from_url(redis).unwrap())
        .with_connection_config(|config| config.tcp.nodelay = Some(true))
        .build()
        .unwrap();
    client.init().await.unwrap();
    let mut validation = Validation::default();
    validation.set_audience(&["shop"]);
    let key = DecodingKey::from_secret(crate::support::gateway::SECRET.as_bytes()).unwrap();
    let (client, key, validation) = &*Box::leak(Box::new((client, key, validation)));
    let poll = async move |request: http::Request<hyper::body::Incoming>| {
        let token = &request.headers()["cookie"].as_bytes()["ropeline_shop=".len()..];
        let visitor = jsonwebtoken::decode::<Claims>(token, key, validation).unwrap().claims.sub;
        let rank: u64 =
            client.custom(fred::cmd!("ZRANK"), vec!["ropeline:{shop}:waiting".to_owned(), visitor]).await?;
        Ok::<_, Error>(http::Response::new(Full::new(Bytes::from(format!(
            r#"{{"state":"waiting","position":{}}}"#,
            rank + 1
        )))))
    };
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await.unwrap();
    loop {
        let (stream, _) = listener.accept().await.unwrap();
        stream.set_nodelay(true).unwrap();
        let service = hyper::service::service_fn(poll);
        tokio::spawn(
            hyper::server::conn::http1::Builder::new()
                .serve_connection(hyper_util::rt::TokioIo::new(stream), service),
        );
    }
}
