//! A visitor's socket.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::Sleep;

use super::activity::Activity;
use super::slots::Slot;
use crate::server::tcp;

/// Closing with unread bytes sends a reset, which can destroy an early answer before the visitor
/// reads it. So what is still coming is read and dropped, for up to this long.
const LINGER: Duration = Duration::from_secs(3);

pub struct Socket {
    stream: TcpStream,
    slot: Slot,
    lingering: Option<Pin<Box<Sleep>>>,
}

impl Socket {
    pub fn new(stream: TcpStream, slot: Slot) -> Self {
        Self { stream, slot, lingering: None }
    }

    /// Waits for the first bytes. No HTTP/1 method starts as HTTP/2's greeting does.
    pub async fn starts_http2(&self) -> io::Result<bool> {
        let mut start = [0; 3];
        self.stream.peek(&mut start).await.map(|_| &start == b"PRI")
    }

    pub fn activity(&self) -> Arc<Activity> {
        self.slot.activity.clone()
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        if buffer.filled().len() > before {
            self.slot.activity.received_bytes();
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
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
        tcp::poll_send(&mut self.stream, context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self { stream, slot, lingering } = &mut *self;
        if lingering.is_none() {
            ready!(Pin::new(&mut *stream).poll_shutdown(context))?;
            *lingering = slot.activity.may_be_sending().then(|| Box::pin(tokio::time::sleep(LINGER)));
        }
        while lingering.as_mut().is_some_and(|timer| timer.as_mut().poll(context).is_pending()) {
            // The buffer is on the heap. On the stack, its pages would be touched at every poll of
            // every connection.
            let mut space = Box::new_uninit_slice(16 << 10);
            let mut unread = ReadBuf::uninit(&mut space);
            let read = ready!(Pin::new(&mut *stream).poll_read(context, &mut unread));
            if read.is_err() || unread.filled().is_empty() {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }
}
