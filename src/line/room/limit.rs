//! What holds admission back, as the operator is told.

use serde::{Deserialize, Serialize};

use super::view::View;
use crate::line::model::{Timestamp, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// Nobody is waiting.
    Nothing,
    Rate,
    Cap,
    Stock,
    /// `adapt` has lowered the rate.
    Health,
    Pause,
    /// The store has lost sales, and the room waits for its operator.
    DataLoss,
    NotOpen,
    Closed,
    StoreDown,
    /// Redis answers too slowly for the turns that the limits allow.
    StoreLatency,
    /// It is before `gate_from` or after `gate_until`.
    NotGated,
    /// A dry run.
    Observing,
}

impl Limit {
    pub const ALL: [Self; 13] = {
        use Limit::*;
        [
            Nothing,
            Rate,
            Cap,
            Stock,
            Health,
            Pause,
            DataLoss,
            NotOpen,
            Closed,
            StoreDown,
            StoreLatency,
            NotGated,
            Observing,
        ]
    };
}

impl View {
    pub fn limit(&self, now: Timestamp) -> Limit {
        let waiting = self.waiting_in_opened(now);
        match self.rules.window(now) {
            _ if self.outage.is_some() => Limit::StoreDown,
            _ if !self.settings.gate.contains(now) => Limit::NotGated,
            _ if self.rules.observe => Limit::Observing,
            _ if self.figures.recovery.is_halted() => Limit::DataLoss,
            _ if self.rules.paused => Limit::Pause,
            Window::Before if waiting == 0 => Limit::NotOpen,
            Window::Closed => Limit::Closed,
            _ if self.free_items() == Some(0) => Limit::Stock,
            _ if self.figures.waiting == 0 => Limit::Nothing,
            _ if waiting == 0 => Limit::NotOpen,
            _ if self.free_places() == Some(0) => Limit::Cap,
            _ if self.settings.shared && self.latency.limits(self.rate, now) => Limit::StoreLatency,
            _ if self.rate.is_none() => Limit::Cap,
            _ if self.is_slowed() => Limit::Health,
            _ => Limit::Rate,
        }
    }
}
