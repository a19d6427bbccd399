//! The one store that all nodes share, on the virtual clock.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::FutureExt;
use tokio::runtime::{Builder, Runtime};

use super::START;
use crate::line::clock::Clock;
use crate::line::model::Timestamp;
use crate::line::store::testing::{Contents, TestStore};

pub struct Server {
    pub store: TestStore,
    clock: Clock,
    is_down: AtomicBool,
    /// It does as it is asked, but its replies are lost.
    is_mute: AtomicBool,
    /// For a real Redis. It runs in real time, during which the virtual clock stands still.
    real_time: Option<Runtime>,
}

impl Server {
    pub fn start(runs_lua: bool) -> Self {
        let real_time = runs_lua.then(|| Builder::new_current_thread().enable_all().build().unwrap());
        let store = match &real_time {
            Some(runtime) => on_its_own_thread(runtime, TestStore::redis()),
            None => TestStore::memory(),
        };
        Self {
            store,
            clock: Clock::starting_at(START),
            is_down: false.into(),
            is_mute: false.into(),
            real_time,
        }
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub fn is_down(&self) -> bool {
        self.is_down.load(Relaxed)
    }

    pub fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, Relaxed);
    }

    pub fn is_mute(&self) -> bool {
        self.is_mute.load(Relaxed)
    }

    pub fn set_mute(&self, is_mute: bool) {
        self.is_mute.store(is_mute, Relaxed);
    }

    /// Does work on the store, in no virtual time.
    pub fn run<T: Send>(&self, work: impl Future<Output = T> + Send) -> T {
        match &self.real_time {
            Some(runtime) => on_its_own_thread(runtime, work),
            None => work.now_or_never().unwrap(),
        }
    }

    pub fn contents(&self) -> Contents {
        self.run(self.store.contents())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.real_time.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// One runtime cannot be waited for inside another.
fn on_its_own_thread<T: Send>(runtime: &Runtime, work: impl Future<Output = T> + Send) -> T {
    std::thread::scope(|scope| scope.spawn(|| runtime.block_on(work)).join().unwrap())
}
