//! In HTTP/2, hyper refuses a malformed request with a frame, and tells its caller nothing. So the
//! frames that it writes are watched for those errors (RFC 9113, sections 4.1, 6.4 and 6.8).

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::malformed::Reporter;

const HEADER: usize = 9;
/// A header, and as much of a payload as it takes to reach the error code of either frame.
const START: usize = HEADER + 8;
const RST_STREAM: u8 = 3;
const GOAWAY: u8 = 7;

/// Follows the frames in a stream of bytes, however that is cut up.
#[derive(Default)]
struct Frames {
    start: [u8; START],
    /// How many bytes of the current frame have gone by.
    seen: usize,
}

impl Frames {
    fn follow(&mut self, mut bytes: &[u8], mut on_error: impl FnMut(&'static str)) {
        while !bytes.is_empty() {
            let (taken, rest) = bytes.split_at(bytes.len().min(self.known_length() - self.seen));
            for (kept, byte) in self.start.iter_mut().skip(self.seen).zip(taken) {
                *kept = *byte;
            }
            self.seen += taken.len();
            if self.seen == self.known_length() {
                self.error().into_iter().for_each(&mut on_error);
                self.seen = 0;
            }
            bytes = rest;
        }
    }

    /// Until the header is whole, only that much of the frame is known to come.
    fn known_length(&self) -> usize {
        let [high, middle, low, ..] = self.start;
        if self.seen < HEADER { HEADER } else { HEADER + u32::from_be_bytes([0, high, middle, low]) as usize }
    }

    fn error(&self) -> Option<&'static str> {
        let [_, _, _, kind, ..] = self.start;
        let code = match kind {
            RST_STREAM => &self.start[HEADER..HEADER + 4],
            GOAWAY => &self.start[HEADER + 4..],
            _ => return None,
        };
        match code {
            [0, 0, 0, 1] => Some("HTTP/2 PROTOCOL_ERROR"),
            [0, 0, 0, 6] => Some("HTTP/2 FRAME_SIZE_ERROR"),
            [0, 0, 0, 9] => Some("HTTP/2 COMPRESSION_ERROR"),
            _ => None,
        }
    }
}

pub struct WatchErrors<S> {
    stream: S,
    frames: Frames,
    reporter: Reporter,
}

impl<S> WatchErrors<S> {
    pub fn new(stream: S, reporter: Reporter) -> Self {
        Self { stream, frames: Frames::default(), reporter }
    }

    fn watch(&mut self, slices: &[IoSlice<'_>], mut written: usize) {
        for slice in slices {
            let bytes = &slice[..written.min(slice.len())];
            self.frames.follow(bytes, |error| self.reporter.report(&error));
            written -= bytes.len();
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for WatchErrors<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for WatchErrors<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write(context, bytes))?;
        self.watch(&[IoSlice::new(bytes)], written);
        Poll::Ready(Ok(written))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write_vectored(context, slices))?;
        self.watch(slices, written);
        Poll::Ready(Ok(written))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
        [&(payload.len() as u32).to_be_bytes()[1..], &[kind, 0, 0, 0, 0, 1], payload].concat()
    }

    #[test]
    fn errors_are_found_however_the_frames_are_cut_and_never_in_a_body() {
        let refusal = frame(RST_STREAM, &[0, 0, 0, 1]);
        let (cancel, goodbye) = (frame(RST_STREAM, &[0, 0, 0, 8]), frame(GOAWAY, &[0, 0, 0, 1, 0, 0, 0, 0]));
        let (body, bad_table) = (frame(0, &refusal.repeat(30)), frame(GOAWAY, b"\0\0\0\x01\0\0\0\x09why"));
        let bytes = [frame(4, &[]), body, refusal, cancel, goodbye, bad_table].concat();
        for size in 1..=bytes.len() {
            let (mut frames, mut errors) = (Frames::default(), Vec::new());
            bytes.chunks(size).for_each(|chunk| frames.follow(chunk, |error| errors.push(error)));
            assert_eq!(errors, ["HTTP/2 PROTOCOL_ERROR", "HTTP/2 COMPRESSION_ERROR"], "{size}");
        }
    }
}
