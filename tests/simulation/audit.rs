//! Watches a sale from outside, and notes each promise that it sees broken.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::START;
use super::plan::{Plan, Weather};
use crate::line::model::recovery::Phase;
use crate::line::model::{MINUTE, Number, SECOND, Timestamp, VisitorId};
use crate::line::store::testing::{Contents, Spot};
use crate::line::store::{Event, Figures, Happened, Ticked};

#[derive(Clone, Copy)]
pub struct Estimate {
    pub given_at: Timestamp,
    pub seconds: f64,
    pub turn_came_at: Timestamp,
}

#[derive(Clone)]
pub struct Audit {
    plan: Plan,
    /// The first breach of each promise.
    pub broken: BTreeMap<&'static str, String>,
    /// When each visitor reached the shop.
    pub entries: Vec<Timestamp>,
    /// Visitors in the shop right now, by their own account.
    pub shopping: u64,
    pub buyers: HashSet<VisitorId>,
    /// The spots of those who are in line and polling.
    pub present: HashMap<VisitorId, Spot>,
    pub estimates: Vec<Estimate>,
    /// When each who had gone away was last heard from.
    pub gone: HashMap<VisitorId, Timestamp>,
    offers: VecDeque<Timestamp>,
    /// When each was last offered a turn.
    pub offered_at: HashMap<VisitorId, Timestamp>,
    /// The line after each recent step that told a position or moved it.
    lines: VecDeque<(Timestamp, Vec<Spot>)>,
    /// The log has been checked up to here.
    checked: Number,
    troubled_until: Timestamp,
    has_lost_data: bool,
}

impl Audit {
    pub fn new(plan: Plan) -> Self {
        Self {
            plan,
            broken: BTreeMap::new(),
            entries: Vec::new(),
            shopping: 0,
            buyers: HashSet::new(),
            present: HashMap::new(),
            estimates: Vec::new(),
            gone: HashMap::new(),
            offers: VecDeque::new(),
            offered_at: HashMap::new(),
            lines: VecDeque::new(),
            checked: Number::default(),
            troubled_until: Timestamp::default(),
            has_lost_data: false,
        }
    }

    pub fn require(&mut self, promise: &'static str, holds: bool, detail: impl FnOnce() -> String) {
        if !holds {
            let at = self.lines.back().map_or(0.0, |(at, _)| (*at - START).seconds());
            self.broken.entry(promise).or_insert_with(|| format!("at {at:.1} s: {}", detail()));
        }
    }

    pub fn troubled(&mut self, until: Timestamp) {
        self.troubled_until = self.troubled_until.max(until);
    }

    pub fn lost_data(&mut self, now: Timestamp) {
        self.troubled(now);
        self.has_lost_data = true;
    }

    /// The store has been reachable since `since`, with time for every node to have caught up.
    pub fn is_settled(&self, since: Timestamp) -> bool {
        since > self.troubled_until + 3 * SECOND
    }

    /// Nodes that trickle give up the exact limits and order. Those hold again once the store is
    /// back, everyone in line has polled, and every turn that a node offered by itself has been taken.
    fn is_exact(&self, now: Timestamp) -> bool {
        !self.plan.weather.trickles() || self.is_settled(now - self.plan.rules.hold_turn)
    }

    fn checks_positions(&self) -> bool {
        self.plan.weather == Weather::Calm
    }

    /// Reading the whole line is slow, so it is read only if positions are checked against it.
    pub fn saw(&mut self, now: Timestamp, read_line: impl FnOnce() -> Vec<Spot>) {
        self.lines.push_back((now, if self.checks_positions() { read_line() } else { Vec::new() }));
        let old = self.lines.partition_point(|(at, _)| *at < now - 2 * SECOND);
        self.lines.drain(..old);
    }

    pub fn ticked(&mut self, Ticked { figures, events, .. }: &Ticked, read_line: impl FnOnce() -> Vec<Spot>) {
        self.saw(figures.now, read_line);
        let reserved = figures.active + figures.sold;
        let is_within_stock = self.plan.rules.stock.is_none_or(|stock| reserved <= stock);
        // A turn that is taken on a node that alone is cut off may lapse in the store, and be given to another.
        let is_excused = self.has_lost_data || self.plan.weather == Weather::OneNode;
        self.require("stock", is_within_stock || is_excused, || format!("{reserved} sold or reserved"));
        let phase = figures.recovery.phase(figures.now);
        let store_had_trouble = self.plan.weather.loses_replies();
        self.require("the line moves", phase == Phase::Steady || store_had_trouble, || {
            format!("it is {phase:?}")
        });

        let checked = std::mem::replace(&mut self.checked, figures.change_marker.unwrap().version.last);
        for event in
            events.iter().filter(|event| event.cursor.0 > checked && event.happened == Happened::Offered)
        {
            self.offered(event, figures);
        }
    }

    fn offered(&mut self, &Event { id, at, .. }: &Event, figures: &Figures) {
        let rules = self.plan.rules.clone();
        // Whatever has happened before, the store itself never offers a turn past the cap.
        let is_within_cap = rules.max_active.is_none_or(|cap| figures.active <= cap);
        self.require("cap", is_within_cap, || format!("an offer with {} turns", figures.active));
        let is_within_stock = rules.stock.is_none_or(|stock| figures.active + figures.sold <= stock);
        self.require("stock", is_within_stock, || "an offer with no item left".into());
        self.offered_at.insert(id, at);
        if let Some(spot) = self.present.remove(&id) {
            self.passed(at, |other| other < spot);
        }
        if let Some(silence) = self.gone.get(&id).map(|since| at - *since) {
            let is_excused = self.plan.weather.has_faults() || silence <= rules.ticket_lease() + SECOND;
            self.require("no wasted turn", is_excused, || format!("an offer after {silence} of silence"));
        }

        self.offers.push_back(at);
        self.offers.retain(|offered| *offered > at - 10 * SECOND);
        let offers = self.offers.len() as f64;
        let most = rules.rate(None).map_or(f64::MAX, |rate| rate.burst + 1.5 * rate.over(10 * SECOND) + 1.0);
        self.require("no wasted turn", offers <= most, || format!("{offers} offers in 10 s"));
    }

    /// Someone has been given a turn, and nobody should be waiting who `was_ahead` of them.
    pub fn passed(&mut self, now: Timestamp, was_ahead: impl Fn(Spot) -> bool) {
        let overtaken = self.present.values().filter(|other| was_ahead(**other)).count();
        self.require("order", overtaken == 0 || !self.is_exact(now), || format!("{overtaken} overtaken"));
    }

    pub fn entered(&mut self, now: Timestamp) {
        self.entries.push(now);
        self.shopping += 1;
        let (rules, entries, shopping) = (self.plan.rules.clone(), self.entries.len() as f64, self.shopping);
        let opened_at = rules.opening(rules.lines[0]).unwrap_or(START);
        let most = rules.rate(None).map_or(f64::MAX, |rate| match self.plan.weather.trickles() {
            false => rate.burst + rate.over(now - opened_at),
            true => 3.0 * rate.burst + 1.1 * rate.over(now - opened_at),
        });
        self.require("rate", now >= opened_at && entries <= most, || {
            format!("{entries} entries, of {most} allowed")
        });
        let is_within_cap = rules.max_active.is_none_or(|cap| shopping <= cap);
        self.require("cap", is_within_cap || !self.is_exact(now), || format!("{shopping} shopping"));
    }

    pub fn told(&mut self, spot: Spot, position: u64, line_now: impl FnOnce() -> Vec<Spot>) {
        if !self.checks_positions() {
            return;
        }
        // It must lie among the recent truths. The newest nearly always shows that, so the search stops early.
        let truth_in = |line: &[Spot]| line.partition_point(|other| *other < spot) as u64 + 1;
        let recent = self.lines.iter().rev().map(|(_, line)| truth_in(line));
        let margin = if position <= 100 { 0 } else { position / 50 };
        let (mut lowest, mut highest) = (u64::MAX, 0);
        let is_true = recent.chain(std::iter::once_with(|| truth_in(&line_now()))).any(|truth| {
            (lowest, highest) = (lowest.min(truth), highest.max(truth));
            lowest <= position + margin && position <= highest + margin
        });
        self.require("true figures", is_true, || {
            format!("told {position}, but it was {lowest} to {highest}")
        });
    }

    pub fn ended(&mut self, drained: bool, Contents { line, active, sold }: Contents) {
        self.require("the line drains", drained && line.is_empty() && active == 0, || {
            format!("{} waiting, {active} active", line.len())
        });
        let bought = self.buyers.len() as u64;
        self.require("stock", self.has_lost_data || sold == bought, || {
            format!("{bought} bought, but {sold} recorded")
        });
    }

    /// Of estimates given once the line had moved for a minute.
    pub fn median_estimate_error(&self) -> f64 {
        let error = |estimate: &Estimate| {
            (estimate.seconds / (estimate.turn_came_at - estimate.given_at).seconds() - 1.0).abs()
        };
        let late = self.estimates.iter().filter(|estimate| estimate.given_at > START + MINUTE);
        let mut errors: Vec<f64> = late.map(error).collect();
        errors.sort_by(f64::total_cmp);
        errors[errors.len() / 2]
    }

    pub fn share_of_rate(&self) -> Option<f64> {
        Some(self.entries.len() as f64 / self.plan.rules.rate(None)?.over(*self.entries.last()? - START))
    }
}
