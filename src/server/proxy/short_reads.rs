//! hyper doubles its read buffer whenever a read fills it, and a download that the visitor does not
//! take keeps its buffers: about 480 KiB. Reads that stop short hold that to 140 KiB, but cost a
//! large download half as much CPU again. So a few connections read freely, and the rest do not.
//!
//! hyper's own limit on the buffer would not do, since it is also the limit on a response's head.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::BufMut;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::io::poll_read_buf;

/// Never quite fills a buffer of 64 KiB.
const MAX_READ: usize = 60 << 10;

/// How many connections may read freely.
const LARGE_BUFFERS: usize = 256;

pub struct LargeBuffers {
    permits: Arc<Semaphore>,
}

impl Default for LargeBuffers {
    fn default() -> Self {
        Self { permits: Arc::new(Semaphore::new(LARGE_BUFFERS)) }
    }
}

/// It goes outside TLS, which would join short reads together.
pub struct ShortReads<S> {
    stream: S,
    /// While it has this, its reads are left as they are.
    large_buffer: Option<OwnedSemaphorePermit>,
}

impl<S> ShortReads<S> {
    pub fn new(stream: S, large_buffers: &LargeBuffers) -> Self {
        Self { stream, large_buffer: large_buffers.permits.clone().try_acquire_owned().ok() }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for ShortReads<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.large_buffer.is_some() {
            return Pin::new(&mut self.stream).poll_read(context, buffer);
        }
        poll_read_buf(Pin::new(&mut self.stream), context, &mut buffer.limit(MAX_READ)).map_ok(drop)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for ShortReads<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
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
    use tokio::io::{AsyncReadExt, Repeat, repeat};

    use super::*;

    #[tokio::test]
    async fn reads_are_short_while_all_the_large_buffers_are_taken() {
        let large_buffers = LargeBuffers::default();
        let open = || ShortReads::new(repeat(0), &large_buffers);
        let read = async |mut stream: ShortReads<Repeat>| stream.read(&mut vec![0; 1 << 20]).await.unwrap();
        let mut first: Vec<_> = (0..LARGE_BUFFERS).map(|_| open()).collect();
        assert_eq!(read(open()).await, MAX_READ);
        first.pop();
        assert_eq!(read(open()).await, 1 << 20);
    }
}
