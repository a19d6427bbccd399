//! The snapshot from which a node answers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::queue::estimate::Flow;
use crate::queue::index::RankIndex;
use crate::queue::traffic::Traffic;
use crate::queue::trickle::Trickle;
use crate::queue::{Micros, Rate, Rules, Window};
use crate::store::{Call, Figures};

#[derive(Clone, Debug)]
pub struct View {
    pub settings: Arc<Settings>,
    /// With the overrides applied.
    pub rules: Rules,
    pub rate: Option<Rate>,
    /// As of the last tick.
    pub figures: Figures,
    /// The rest is as of the last survey.
    pub index: Arc<RankIndex>,
    pub flow: Flow,
    pub nodes: u64,
    /// The shop's answers through all nodes, over the last `recent_span`.
    pub recent: Traffic,
    pub recent_span: Micros,
}

/// What holds admission back.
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
}

impl Limit {
    pub const ALL: [Self; 10] = {
        use Limit::*;
        [Nothing, Rate, Cap, Stock, Health, Pause, DataLoss, NotOpen, Closed, StoreDown]
    };
}

impl View {
    pub fn new(settings: Arc<Settings>) -> Self {
        let mut view = Self {
            rules: settings.rules.clone(),
            settings: settings.clone(),
            rate: None,
            figures: Figures::default(),
            index: Arc::default(),
            flow: Flow::default(),
            nodes: 0,
            recent: Traffic::default(),
            recent_span: 0,
        };
        view.apply(settings);
        view
    }

    pub fn apply(&mut self, settings: Arc<Settings>) {
        self.rules = settings.rules.overridden(&self.figures.overrides);
        self.rate = self.rules.rate(self.figures.adapted.admit);
        self.settings = settings;
    }

    pub fn call(&self) -> Call<'_> {
        Call { rules: &self.settings.rules, known: self.figures.known }
    }

    pub fn is_paused(&self) -> bool {
        self.rules.paused || self.figures.halted
    }

    pub fn free_places(&self) -> Option<u64> {
        self.rules.max_active.map(|cap| cap.saturating_sub(self.figures.active))
    }

    /// Items that are neither sold nor reserved.
    fn free_items(&self) -> Option<u64> {
        let reserved = self.figures.active + self.figures.cooling;
        self.rules.unsold(self.figures.sold).map(|unsold| unsold.saturating_sub(reserved))
    }

    /// Seconds from `start` until `position` is offered a turn, if that can be known.
    pub fn wait(&self, position: u64, start: Micros) -> Option<f64> {
        // Past the free items, a turn depends on others giving theirs up.
        if self.is_paused() || self.free_items().is_some_and(|free| position > free) {
            return None;
        }
        let next_batch_in = if self.rules.opens_at == Some(start) { 0 } else { self.figures.next_batch_in };
        let fits = self.free_places().is_some_and(|free| position <= free);
        if fits && self.rate.is_none() {
            return Some(0.0);
        }
        self.flow.wait(position, self.rate, next_batch_in)
    }

    pub fn trickle(&self) -> Trickle {
        let Self { index, figures, rules, .. } = self;
        // The last tick may be a second newer than the index, and the stricter of the two counts.
        let offered_since = index.position(figures.frontier + 1) - 1;
        let active = index.active.max(figures.active.saturating_sub(offered_since));
        Trickle {
            since: index.at.max(rules.opens_at.unwrap_or(0)),
            waiting: index.waiting().max(figures.waiting + offered_since),
            rate: self.rate,
            free: rules.max_active.map(|cap| cap.saturating_sub(active)),
            nodes: self.nodes.max(1),
        }
    }

    /// Half of those ahead would have to buy nothing.
    pub fn may_sell_out(&self, position: u64) -> bool {
        self.rules.unsold(self.figures.sold).is_some_and(|unsold| position > 2 * unsold)
    }

    pub fn limit(&self, now: Micros, store_down: bool) -> Limit {
        let slowed = self.rate.zip(self.rules.admit).is_some_and(|(rate, admit)| rate.admit < admit as f64);
        match self.rules.window(now) {
            _ if store_down => Limit::StoreDown,
            _ if self.figures.halted => Limit::DataLoss,
            _ if self.rules.paused => Limit::Pause,
            Window::Before => Limit::NotOpen,
            Window::Closed => Limit::Closed,
            _ if self.free_items() == Some(0) => Limit::Stock,
            _ if self.figures.waiting == 0 => Limit::Nothing,
            _ if self.free_places() == Some(0) || self.rate.is_none() => Limit::Cap,
            _ if slowed => Limit::Health,
            _ => Limit::Rate,
        }
    }
}
