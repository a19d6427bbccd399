//! The way from `tracing` to standard error. A process has one of those, so the queue is a static.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tracing::{Level, Metadata};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::MakeWriter;

use super::queue::{Queue, Rank};

/// How long an exit waits for the queue to be written.
const FLUSH_WAIT: Duration = Duration::from_secs(2);
/// A reader that is merely too slow never empties the queue. It hears of dropped lines this often.
const REPORT_EVERY: Duration = Duration::from_secs(5);

static STATE: Mutex<State> = Mutex::new(State { queue: Queue::new(), is_writing: false });
static LINE_QUEUED: Condvar = Condvar::new();
static ALL_WRITTEN: Condvar = Condvar::new();
static IS_STARTED: AtomicBool = AtomicBool::new(false);
static DROPPED: AtomicU64 = AtomicU64::new(0);

struct State {
    queue: Queue,
    /// The thread has a line in hand.
    is_writing: bool,
}

/// `level` applies unless `RUST_LOG` is set.
pub fn start(json: bool, level: &str) -> io::Result<()> {
    // Asked for detail, fred logs whole commands, and those hold passwords.
    let filter = format!("{},fred=off", std::env::var("RUST_LOG").unwrap_or(level.to_owned()));
    let logger = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(filter))
        .with_writer(ByRank)
        .log_internal_errors(false);
    if json {
        logger.json().flatten_event(true).init();
    } else {
        logger.with_target(false).with_ansi(io::stderr().is_terminal()).init();
    }
    std::thread::Builder::new().name("log".into()).spawn(write_lines)?;
    IS_STARTED.store(true, Relaxed);
    // The usual hook writes to standard error itself, and would block with it.
    std::panic::set_hook(Box::new(|panic| {
        let backtrace =
            Some(Backtrace::capture()).filter(|trace| trace.status() == BacktraceStatus::Captured);
        tracing::error!(backtrace = backtrace.map(tracing::field::display), "{panic}");
    }));
    Ok(())
}

/// Writes `text` as it is, after whatever has been logged.
pub fn write_plain(text: &str) {
    if IS_STARTED.load(Relaxed) {
        enqueue(text.as_bytes(), Rank::Error);
    } else {
        // If this fails there is nowhere left to say so.
        let _ = io::stderr().write_all(text.as_bytes());
    }
}

/// Since the start of the process.
pub fn dropped_lines() -> u64 {
    DROPPED.load(Relaxed)
}

/// Held by `main`, so that the last lines are written however it ends.
pub struct FlushOnDrop;

impl Drop for FlushOnDrop {
    fn drop(&mut self) {
        let has_work = |state: &mut State| state.is_writing || !state.queue.is_empty();
        ALL_WRITTEN.wait_while_for(&mut STATE.lock(), has_work, FLUSH_WAIT);
    }
}

fn enqueue(line: &[u8], rank: Rank) {
    if STATE.lock().queue.push(line, rank) {
        LINE_QUEUED.notify_one();
    } else {
        DROPPED.fetch_add(1, Relaxed);
    }
}

fn next_line() -> Box<[u8]> {
    let mut state = STATE.lock();
    loop {
        let line = state.queue.pop();
        state.is_writing = line.is_some();
        if let Some(line) = line {
            return line;
        }
        ALL_WRITTEN.notify_all();
        LINE_QUEUED.wait(&mut state);
    }
}

/// The log's thread. Each line is one write, so that other writers to the same pipe do not split it.
fn write_lines() {
    let (mut reported, mut reported_at) = (0, Instant::now());
    loop {
        if io::stderr().write_all(&next_line()).is_err() {
            DROPPED.fetch_add(1, Relaxed);
            continue;
        }
        let unreported = dropped_lines() - reported;
        if unreported > 0 && (STATE.lock().queue.is_empty() || reported_at.elapsed() >= REPORT_EVERY) {
            tracing::error!(
                lines = unreported,
                "log lines were dropped, since standard error did not take them in time"
            );
            reported += unreported;
            reported_at = Instant::now();
        }
    }
}

/// Gives `tracing` a writer for each line.
struct ByRank;

impl MakeWriter<'_> for ByRank {
    type Writer = LineWriter;

    fn make_writer(&self) -> LineWriter {
        LineWriter { rank: Rank::Notice }
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> LineWriter {
        let rank = match *event.level() {
            Level::ERROR => Rank::Error,
            Level::WARN | Level::INFO if event.target() != "access" => Rank::Notice,
            _ => Rank::Routine,
        };
        LineWriter { rank }
    }
}

/// `tracing` formats a whole line, and writes it in one call.
struct LineWriter {
    rank: Rank,
}

impl Write for LineWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        enqueue(line, self.rank);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
