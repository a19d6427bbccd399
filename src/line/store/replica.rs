//! A node's copy of a [`Document`]. It takes in what other nodes write, and gives back what the store has lost.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Document, Exchange, StoreError, Stored};
use crate::line::model::{Id, Revision, Timestamp};

/// Each failed attempt means that another node has written.
const MAX_ATTEMPTS: usize = 8;

pub trait Mergeable: Clone + Default + PartialEq + Serialize + DeserializeOwned {
    const FORMAT: u32;

    /// `stored`, with whatever only this copy has.
    fn merged_into(&self, stored: Self) -> Self;

    fn to_text(&self) -> String {
        // Writing plain fields to a string cannot fail.
        serde_json::to_string(&Versioned { format: Self::FORMAT, content: self }).unwrap_or_default()
    }

    fn from_text(text: &str) -> Stored<Self> {
        let damaged = |_| StoreError::Unavailable("a stored document is damaged".into());
        match serde_json::from_str::<Versioned<serde::de::IgnoredAny>>(text).map_err(damaged)?.format {
            format if format > Self::FORMAT => Err(StoreError::Newer(format.to_string())),
            _ => Ok(serde_json::from_str::<Versioned<Self>>(text).map_err(damaged)?.content),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    content: T,
}

#[derive(Default)]
pub struct Replica<T> {
    value: T,
    revision: Option<Revision>,
    /// It has something that the store lacks.
    is_ahead: bool,
}

impl<T: Mergeable> Replica<T> {
    pub fn get(&self) -> &T {
        &self.value
    }

    /// The next [`Replica::sync`] writes the change.
    pub fn edit(&mut self) -> &mut T {
        self.is_ahead = true;
        &mut self.value
    }

    pub fn is_ahead(&self) -> bool {
        self.is_ahead
    }

    /// Leaves this copy and the store's alike. Returns the store's time.
    pub async fn sync<F>(&mut self, exchange: impl Fn(Exchange) -> F) -> Stored<Timestamp>
    where
        F: Future<Output = Stored<Document>>,
    {
        for _ in 0..MAX_ATTEMPTS {
            let replacement = self.is_ahead.then(|| (Revision(Id::random()), self.value.to_text()));
            let (_, now) = self.exchange(&exchange, replacement).await?;
            if !self.is_ahead {
                return Ok(now);
            }
        }
        Err(StoreError::Unavailable("other nodes keep changing the same document".into()))
    }

    /// Takes `value` only if the store does, which it will not if another node has written since. Returns whether it did.
    pub async fn replace<F>(&mut self, exchange: impl Fn(Exchange) -> F, value: T) -> Stored<bool>
    where
        F: Future<Output = Stored<Document>>,
    {
        let (is_written, _) =
            self.exchange(&exchange, Some((Revision(Id::random()), value.to_text()))).await?;
        if is_written {
            self.value = value;
        }
        Ok(is_written)
    }

    /// Returns whether the replacement was written, and the store's time.
    async fn exchange<F>(
        &mut self,
        exchange: impl Fn(Exchange) -> F,
        replacement: Option<(Revision, String)>,
    ) -> Stored<(bool, Timestamp)>
    where
        F: Future<Output = Stored<Document>>,
    {
        let offered = replacement.as_ref().map(|(revision, _)| *revision);
        let document = exchange(Exchange { known: self.revision, replacement }).await?;
        let is_written = offered.is_some() && document.revision == offered;
        if is_written {
            self.is_ahead = false;
        } else if document.revision != self.revision {
            let stored = document.text.as_deref().map(T::from_text).transpose()?.unwrap_or_default();
            self.value = self.value.merged_into(stored.clone());
            self.is_ahead = self.value != stored;
        }
        self.revision = document.revision;
        Ok((is_written, document.now))
    }
}
