//! Whether anyone has used the room since the scheduler last looked.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::Notify;

#[derive(Default)]
pub struct Usage {
    used: AtomicBool,
    waker: Notify,
}

impl Usage {
    pub fn note(&self) {
        if !self.used.load(Relaxed) {
            self.used.store(true, Relaxed);
            self.waker.notify_one();
        }
    }

    /// Returns whether there has been any since the last call.
    pub fn take(&self) -> bool {
        self.used.swap(false, Relaxed)
    }

    pub async fn until_used(&self) {
        while !self.used.load(Relaxed) {
            self.waker.notified().await;
        }
    }
}
