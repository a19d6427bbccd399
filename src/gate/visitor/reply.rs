//! A response that the gateway writes by itself.

use bytes::Bytes;
use futures_util::stream::BoxStream;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, Response, StatusCode};

pub const JSON: &str = "application/json";
pub const HTML: &str = "text/html; charset=utf-8";

pub enum Content {
    Whole(Bytes),
    Stream(BoxStream<'static, Bytes>),
}

pub type Reply = Response<Content>;

pub fn reply(code: StatusCode, kind: &'static str, content: Content) -> Reply {
    let mut reply = Response::new(content);
    *reply.status_mut() = code;
    let headers = reply.headers_mut();
    headers.reserve(6);
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    headers.insert(CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
    if code == StatusCode::UNAUTHORIZED {
        headers.insert(WWW_AUTHENTICATE, const { HeaderValue::from_static("Ropeline") });
    }
    reply
}

pub fn error(code: StatusCode, message: &str) -> Reply {
    reply(code, JSON, Content::Whole(serde_json::json!({ "error": message }).to_string().into()))
}
