//! A body whose start may have been read already. Whoever polls it gets what was sent, all the same.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;

use super::memory::Allowance;

const MAX_READING_TIME: Duration = Duration::from_secs(10);

pin_project_lite::pin_project! {
    #[project = Projected]
    pub enum ReadAhead<B: Body> {
        Unread { #[pin] body: B },
        Read { remains: Box<Remains<B>> },
    }
}

/// What is still to be passed on, in order.
pub struct Remains<B: Body> {
    start: Bytes,
    /// The frame that stopped the reading: trailers, an error, or data for which there was no room.
    next: Option<Result<Frame<Bytes>, B::Error>>,
    rest: Option<Pin<Box<B>>>,
}

/// Its memory counts until the last of its bytes has been sent.
struct Buffer {
    bytes: Vec<u8>,
    allowance: Allowance,
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Buffer {
    /// It grows only as bytes arrive, so a body that is merely announced costs nothing.
    fn append(&mut self, data: &[u8], max_bytes: usize) -> bool {
        let length = self.bytes.len() + data.len();
        let capacity = length.next_power_of_two().min(max_bytes);
        let has_room = length <= max_bytes && self.allowance.grow_to(capacity);
        if has_room {
            self.bytes.reserve_exact(capacity - self.bytes.len());
            self.bytes.extend_from_slice(data);
        }
        has_room
    }
}

impl<B: Body<Data = Bytes>> ReadAhead<B> {
    pub fn unread(body: B) -> Self {
        Self::Unread { body }
    }

    /// Also returns all of the body's data, unless that is too long, too slow or broken off.
    pub async fn read(body: B, max_bytes: usize, allowance: Allowance) -> (Self, Option<Bytes>) {
        if body.size_hint().lower() > max_bytes as u64 {
            return (Self::unread(body), None);
        }
        let (mut body, mut buffer) = (Box::pin(body), Buffer { bytes: Vec::new(), allowance });
        let reading = async {
            loop {
                match body.frame().await? {
                    Ok(frame) if frame.data_ref().is_some_and(|data| buffer.append(data, max_bytes)) => {}
                    other => return Some(other),
                }
            }
        };
        let stop = tokio::time::timeout(MAX_READING_TIME, reading).await;
        let is_whole = match &stop {
            Ok(None) => true,
            Ok(Some(frame)) => frame.as_ref().is_ok_and(Frame::is_trailers),
            Err(_) => false,
        };
        let (start, next) = (Bytes::from_owner(buffer), stop.ok().flatten());
        let whole = is_whole.then(|| start.clone());
        let start = if start.is_empty() { Bytes::new() } else { start };
        (Self::Read { remains: Box::new(Remains { start, next, rest: (!is_whole).then_some(body) }) }, whole)
    }
}

/// An empty body.
impl<B: Body> Default for ReadAhead<B> {
    fn default() -> Self {
        Self::Read { remains: Box::new(Remains { start: Bytes::new(), next: None, rest: None }) }
    }
}

impl<B: Body<Data = Bytes>> Body for ReadAhead<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let Remains { start, next, rest } = match self.project() {
            Projected::Unread { body } => return body.poll_frame(context),
            Projected::Read { remains } => &mut **remains,
        };
        if !start.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(start)))));
        }
        match (next.take(), rest) {
            (None, Some(rest)) => rest.as_mut().poll_frame(context),
            (next, _) => Poll::Ready(next),
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Unread { body } => body.is_end_stream(),
            Self::Read { remains } => {
                let Remains { start, next, rest } = &**remains;
                start.is_empty() && next.is_none() && rest.as_ref().is_none_or(Body::is_end_stream)
            }
        }
    }

    fn size_hint(&self) -> SizeHint {
        let Remains { start, next, rest } = match self {
            Self::Unread { body } => return body.size_hint(),
            Self::Read { remains } => &**remains,
        };
        let next = next.as_ref().map_or(Some(0), |frame| Some(frame.as_ref().ok()?.data_ref()?.len()));
        let rest = rest.as_ref().map_or(Some(0), |rest| rest.size_hint().exact());
        // With an exact length, HTTP/1.1 would have no place for trailers.
        let length = next.zip(rest).map(|(next, rest)| rest.saturating_add((start.len() + next) as u64));
        length.map(SizeHint::with_exact).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures_util::{StreamExt, stream};
    use http::{HeaderMap, HeaderValue};
    use http_body_util::StreamBody;

    use super::*;
    use crate::http::body::BodyMemory;

    /// Frames are data, but for "trailers", "error", and "wait", which takes a minute. Returns what was
    /// read ahead, and what a reader gets afterwards.
    async fn read(frames: &'static [&'static str]) -> (Option<Bytes>, String) {
        let frames = stream::iter(frames).then(async |frame| match *frame {
            "trailers" => {
                Ok(Frame::trailers(HeaderMap::from_iter([(http::header::ETAG, HeaderValue::from(1))])))
            }
            "error" => Err("<error>"),
            "wait" => {
                tokio::time::sleep(Duration::from_secs(60)).await;
                Ok(Frame::data(Bytes::new()))
            }
            data => Ok(Frame::data(Bytes::from(data))),
        });
        let allowance = Arc::new(BodyMemory::default()).allowance(None);
        let (body, whole) = ReadAhead::read(StreamBody::new(frames), 6, allowance).await;
        let (mut body, mut passed_on) = (Box::pin(body), String::new());
        while let Some(frame) = body.frame().await {
            passed_on += match &frame {
                Ok(frame) => frame.data_ref().map_or("<trailers>", |data| str::from_utf8(data).unwrap()),
                Err(error) => error,
            };
        }
        (whole, passed_on)
    }

    #[tokio::test(start_paused = true)]
    async fn all_is_passed_on_however_the_reading_ends() {
        assert_eq!(read(&["abc", "def"]).await, (Some("abcdef".into()), "abcdef".into()));
        assert_eq!(read(&["abc", "trailers"]).await, (Some("abc".into()), "abc<trailers>".into()));
        assert_eq!(read(&["abc", "defg", "h"]).await, (None, "abcdefgh".into()));
        assert_eq!(read(&["abc", "error"]).await, (None, "abc<error>".into()));
        assert_eq!(read(&["abc", "wait", "d"]).await, (None, "abcd".into()));
    }
}
