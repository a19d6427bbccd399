//! Questions for the store that wait for an answer. There is no timer: a batch is whatever queued
//! up during the last round trip.

use std::time::Duration;

use tokio::sync::{Mutex, mpsc, oneshot};

use crate::store::{BATCH, Stored};

/// The longest that a request waits on the store.
pub const STORE_WAIT: Duration = Duration::from_millis(900);
/// More could not be answered within [`STORE_WAIT`].
const MAX_QUEUED: usize = 50_000;

type Queued<Question, Answer> = (Question, oneshot::Sender<Stored<Answer>>);

pub struct Batcher<Question, Answer> {
    sender: mpsc::Sender<Queued<Question, Answer>>,
    receiver: Mutex<mpsc::Receiver<Queued<Question, Answer>>>,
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
        let (sender, answer) = oneshot::channel();
        self.sender.try_send((question, sender)).ok()?;
        tokio::time::timeout(STORE_WAIT, answer).await.ok()?.ok()
    }

    /// Waits for the next batch.
    pub async fn next(&self) -> (Vec<Question>, Askers<Answer>) {
        let mut queued = Vec::new();
        while queued.is_empty() {
            let mut receiver = self.receiver.lock().await;
            receiver.recv_many(&mut queued, 1).await;
            // Requests that arrived together get the chance to travel together.
            tokio::task::yield_now().await;
            queued.extend(std::iter::from_fn(|| receiver.try_recv().ok()).take(BATCH - 1));
            queued.retain(|(_, asker)| !asker.is_closed());
        }
        let (questions, askers) = queued.into_iter().unzip();
        (questions, Askers(askers))
    }
}

pub struct Askers<Answer>(Vec<oneshot::Sender<Stored<Answer>>>);

impl<Answer> Askers<Answer> {
    pub fn tell(self, answers: Stored<Vec<Answer>>) {
        // Sending fails only to an asker who has stopped waiting.
        match answers {
            Ok(answers) => {
                self.0.into_iter().zip(answers).for_each(|(asker, answer)| drop(asker.send(Ok(answer))))
            }
            Err(error) => self.0.into_iter().for_each(|asker| drop(asker.send(Err(error.clone())))),
        }
    }
}
