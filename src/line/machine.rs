//! The machine's time, chance and threads. A simulation stands in for all three, so that a seed replays exactly.

use rand::distr::{Distribution, StandardUniform};
use tokio::task::JoinError;

/// Since the Unix epoch.
pub fn micros_now() -> i64 {
    #[cfg(test)]
    if let Some(micros) = simulation::micros_now() {
        return micros;
    }
    jiff::Timestamp::now().as_microsecond()
}

/// Fit for secrets.
pub fn random<T>() -> T
where
    StandardUniform: Distribution<T>,
{
    #[cfg(test)]
    if let Some(value) = simulation::random() {
        return value;
    }
    rand::random()
}

/// Does work that blocks on a thread of its own.
pub async fn off_runtime<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    #[cfg(test)]
    if simulation::micros_now().is_some() {
        return Ok(work());
    }
    tokio::task::spawn_blocking(work).await
}

#[cfg(test)]
pub mod simulation {
    use std::cell::{Cell, RefCell};

    use rand::distr::{Distribution, StandardUniform};
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use tokio::time::Instant;

    thread_local! {
        static START: Cell<Option<(Instant, i64)>> = const { Cell::new(None) };
        static CHANCE: RefCell<Option<StdRng>> = const { RefCell::new(None) };
    }

    pub struct Simulation(());

    /// Until the result is dropped, this thread's time of day follows tokio's clock, and its chance the seed.
    pub fn begin(seed: u64, micros_at_start: i64) -> Simulation {
        START.set(Some((Instant::now(), micros_at_start)));
        CHANCE.set(Some(StdRng::seed_from_u64(seed)));
        Simulation(())
    }

    impl Drop for Simulation {
        fn drop(&mut self) {
            START.set(None);
            CHANCE.set(None);
        }
    }

    pub(super) fn micros_now() -> Option<i64> {
        START.get().map(|(started, micros)| micros + started.elapsed().as_micros() as i64)
    }

    pub(super) fn random<T>() -> Option<T>
    where
        StandardUniform: Distribution<T>,
    {
        CHANCE.with_borrow_mut(|chance| Some(chance.as_mut()?.random()))
    }
}
