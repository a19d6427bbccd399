//! Questions for the store that wait for an answer. There is no timer: a batch is whatever queued up
//! while the last was on its way. Only if that takes long, as with a far store, are several sent at once.

use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::timeout;

use crate::line::store::{BATCH, Stored};

/// The longest that a request waits on the store.
pub const STORE_WAIT: Duration = Duration::from_millis(900);
/// More could not be answered within [`STORE_WAIT`].
const MAX_QUEUED: usize = 50_000;
/// A batch that is not full waits this long for the one before it.
const OVERTAKE_AFTER: Duration = Duration::from_millis(25);
/// Enough to keep that pace for the whole of [`STORE_WAIT`].
const MAX_IN_FLIGHT: usize = 36;

type Reply<Answer> = oneshot::Sender<Stored<Answer>>;

pub struct Batcher<Question, Answer> {
    sender: mpsc::Sender<(Question, Reply<Answer>)>,
    receiver: Mutex<mpsc::Receiver<(Question, Reply<Answer>)>>,
}

impl<Question, Answer> Default for Batcher<Question, Answer> {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel(MAX_QUEUED);
        Self { sender, receiver: receiver.into() }
    }
}

impl<Question, Answer> Batcher<Question, Answer> {
    /// None if the store cannot answer in time.
    pub async fn ask(&self, question: Question) -> Option<Stored<Answer>> {
        let (reply, answer) = oneshot::channel();
        self.sender.try_send((question, reply)).ok()?;
        timeout(STORE_WAIT, answer).await.ok()?.ok()
    }

    /// Puts the questions to `answer`, for ever.
    pub async fn serve<F: Future<Output = Stored<Vec<Answer>>>>(&self, answer: impl Fn(Vec<Question>) -> F) {
        let mut in_flight = FuturesUnordered::new();
        loop {
            let mut next_batch = pin!(self.next_batch());
            let (questions, replies) = loop {
                tokio::select! {
                    biased;
                    Some(()) = in_flight.next() => {}
                    batch = &mut next_batch => break batch,
                }
            };
            let is_full = questions.len() == BATCH;
            in_flight.push(tell(replies, answer(questions)));
            if !is_full {
                let _ = timeout(OVERTAKE_AFTER, async { while in_flight.next().await.is_some() {} }).await;
            }
            if in_flight.len() == MAX_IN_FLIGHT {
                in_flight.next().await;
            }
        }
    }

    async fn next_batch(&self) -> (Vec<Question>, Vec<Reply<Answer>>) {
        let (mut receiver, mut queued) = (self.receiver.lock().await, Vec::new());
        while queued.is_empty() {
            receiver.recv_many(&mut queued, 1).await;
            // Requests that arrived together get the chance to travel together.
            tokio::task::yield_now().await;
            queued.extend(std::iter::from_fn(|| receiver.try_recv().ok()).take(BATCH - 1));
            queued.retain(|(_, reply)| !reply.is_closed());
        }
        queued.into_iter().unzip()
    }
}

/// Sending fails only to a request that has stopped waiting.
async fn tell<Answer>(replies: Vec<Reply<Answer>>, answers: impl Future<Output = Stored<Vec<Answer>>>) {
    match answers.await {
        Ok(answers) => {
            replies.into_iter().zip(answers).for_each(|(reply, answer)| drop(reply.send(Ok(answer))))
        }
        Err(error) => replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone())))),
    }
}
