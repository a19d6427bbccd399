//! The JSON in a shop's answer.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_ENCODING;
use http::{Extensions, HeaderMap};
use serde_json::Value;

use super::forwarded::items;

/// A longer answer is not read, whether it is compressed or not.
pub const MAX_ANSWER: usize = 1 << 20;

/// In the extensions of a response that has been read.
#[derive(Clone)]
pub struct JsonAnswer {
    /// Decompressed.
    pub text: Bytes,
    pub value: Arc<Value>,
}

/// The same, for one that is a whole web page, and so has no JSON for a script.
#[derive(Clone)]
pub struct PageAnswer;

/// What the answer is, if we can tell. Its `Content-Type` is not asked, since PHP calls everything `text/html`.
pub fn read(headers: &HeaderMap, body: Bytes) -> Extensions {
    let mut found = Extensions::new();
    let Some(text) = items(headers.get_all(CONTENT_ENCODING).into_iter()).try_rfold(body, decompress) else {
        return found;
    };
    let start = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).trim_ascii_start();
    let starts_with =
        |mark: &[u8]| start.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark));
    if starts_with(b"<!doctype html") || starts_with(b"<html") {
        found.insert(PageAnswer);
    } else if let Ok(value) = serde_json::from_slice(start) {
        found.insert(JsonAnswer { text, value: Arc::new(value) });
    }
    found
}

fn decompress(packed: Bytes, coding: &[u8]) -> Option<Bytes> {
    let source = &packed[..];
    let decoder: Box<dyn Read + '_> = match &*coding.to_ascii_lowercase() {
        b"identity" => Box::new(source),
        b"gzip" | b"x-gzip" => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
        b"deflate" => Box::new(flate2::bufread::ZlibDecoder::new(source)),
        b"br" => Box::new(brotli::Decompressor::new(source, 4096)),
        b"zstd" => Box::new(ruzstd::decoding::StreamingDecoder::new(source).ok()?),
        _ => return None,
    };
    let mut plain = Vec::new();
    decoder.take(MAX_ANSWER as u64 + 1).read_to_end(&mut plain).ok()?;
    (plain.len() <= MAX_ANSWER).then(|| plain.into())
}
