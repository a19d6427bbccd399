//! Watches a sale from outside, and notes each promise that it sees broken.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::{Plan, START, Weather};
use crate::queue::{MINUTE, Micros, SECOND, VisitorId, seconds};
use crate::store::{Event, Happened, Ticked};

#[derive(Clone)]
pub struct Audit {
    pub plan: Plan,
    /// The first breach of each promise.
    pub broken: BTreeMap<&'static str, String>,
    /// When each visitor reached the shop.
    pub entries: Vec<Micros>,
    /// Visitors in the shop right now, by their own account.
    pub shopping: u64,
    pub buyers: HashSet<VisitorId>,
    /// The scores of those who are in line and polling.
    pub present: HashMap<VisitorId, Micros>,
    /// When each estimate was given, what it said, and when the turn then came.
    pub estimates: Vec<(Micros, f64, Micros)>,
    /// When each who had gone away was last heard from.
    pub gone: HashMap<VisitorId, Micros>,
    offers: VecDeque<Micros>,
    /// The line after each recent step that told a position or moved it.
    lines: VecDeque<(Micros, Vec<Micros>)>,
    cursor: Micros,
    troubled_until: Micros,
    wiped: bool,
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
            lines: VecDeque::new(),
            cursor: 0,
            troubled_until: 0,
            wiped: false,
        }
    }

    pub fn require(&mut self, promise: &'static str, holds: bool, detail: impl FnOnce() -> String) {
        if !holds {
            let at = seconds(self.lines.back().map_or(0, |(at, _)| at - START));
            self.broken.entry(promise).or_insert_with(|| format!("at {at:.1} s: {}", detail()));
        }
    }

    pub fn troubled(&mut self, until: Micros, wiped: bool) {
        self.troubled_until = self.troubled_until.max(until);
        self.wiped |= wiped;
    }

    /// The store has been reachable since `since`, with time for every node to have caught up.
    pub fn is_settled(&self, since: Micros) -> bool {
        since > self.troubled_until + 3 * SECOND
    }

    /// Trickling and rebuilding give up the exact limits and order.
    fn is_exact(&self) -> bool {
        self.plan.weather != Weather::Losses
    }

    pub fn saw(&mut self, now: Micros, line: Vec<Micros>) {
        self.lines.push_back((now, line));
        self.lines.retain(|(at, _)| *at >= now - 2 * SECOND);
    }

    pub fn ticked(&mut self, ticked: &Ticked, line: Vec<Micros>) {
        let (figures, rules) = (&ticked.figures, self.plan.rules.clone());
        self.saw(figures.now, line);
        let is_exact = self.is_exact();
        self.require("cap", !is_exact || figures.active <= rules.max_active.unwrap_or(u64::MAX), || {
            format!("{} turns", figures.active)
        });
        let reserved = figures.active + figures.sold;
        self.require("stock", self.wiped || reserved <= rules.stock.unwrap_or(u64::MAX), || {
            format!("{reserved} sold or reserved")
        });

        let cursor = std::mem::replace(&mut self.cursor, figures.known.last);
        for &Event(_, _, id, at) in
            ticked.events.iter().filter(|event| event.0 > cursor && event.1 == Happened::Offered)
        {
            if let Some(score) = self.present.remove(&id) {
                self.passed(score);
            }
            let silence = self.gone.get(&id).map_or(0, |since| at - since);
            let allowed = self.plan.weather != Weather::Calm || silence <= rules.ticket_lease() + SECOND;
            self.require("no wasted turn", allowed, || format!("an offer after {silence} µs of silence"));

            self.offers.push_back(at);
            self.offers.retain(|offered| *offered > at - 10 * SECOND);
            let (offers, most) = (
                self.offers.len() as f64,
                rules.rate(0.0).map_or(f64::MAX, |rate| rate.burst + 1.5 * rate.over(10 * SECOND) + 1.0),
            );
            self.require("no wasted turn", !is_exact || offers <= most, || {
                format!("{offers} offers in 10 s")
            });
        }
    }

    /// Someone with this score has been given a turn.
    pub fn passed(&mut self, score: Micros) {
        let overtaken = self.present.values().filter(|other| **other < score).count();
        self.require("order", !self.is_exact() || overtaken == 0, || format!("{overtaken} overtaken"));
    }

    pub fn entered(&mut self, now: Micros) {
        self.entries.push(now);
        self.shopping += 1;
        let (rules, entries, shopping) = (self.plan.rules.clone(), self.entries.len() as f64, self.shopping);
        let span = now - rules.opens_at.unwrap_or(START);
        let most = rules.rate(0.0).map_or(f64::MAX, |rate| match self.is_exact() {
            true => rate.burst + rate.over(span),
            false => 3.0 * rate.burst + 1.1 * rate.over(span),
        });
        self.require("rate", span >= 0 && entries <= most, || {
            format!("{entries} entries, of {most} allowed")
        });
        self.require("cap", !self.is_exact() || shopping <= rules.max_active.unwrap_or(u64::MAX), || {
            format!("{shopping} shopping")
        });
    }

    pub fn told(&mut self, score: Micros, position: u64, line_now: Vec<Micros>) {
        if self.plan.weather != Weather::Calm {
            return;
        }
        let lines = self.lines.iter().map(|(_, line)| line).chain([&line_now]);
        let truths: Vec<u64> =
            lines.map(|line| line.partition_point(|other| *other < score) as u64 + 1).collect();
        let margin = if position <= 100 { 0 } else { position / 50 };
        let is_true = truths.iter().any(|truth| *truth <= position + margin)
            && truths.iter().any(|truth| position <= truth + margin);
        self.require("true figures", is_true, || format!("told {position}, but it was {truths:?}"));
    }

    pub fn ended(&mut self, drained: bool, (line, active, sold): (Vec<Micros>, u64, u64)) {
        self.require("the line drains", drained && line.is_empty() && active == 0, || {
            format!("{} waiting, {active} active", line.len())
        });
        let bought = self.buyers.len() as u64;
        self.require("stock", self.wiped || sold == bought, || {
            format!("{bought} bought, but {sold} recorded")
        });
    }

    /// Of estimates given once the line had moved for a minute.
    pub fn median_estimate_error(&self) -> f64 {
        let late = self.estimates.iter().filter(|(at, _, _)| *at > START + MINUTE);
        let mut errors: Vec<f64> =
            late.map(|(at, eta, turn)| (eta / seconds(turn - at) - 1.0).abs()).collect();
        errors.sort_by(f64::total_cmp);
        errors[errors.len() / 2]
    }

    pub fn share_of_rate(&self) -> Option<f64> {
        Some(self.entries.len() as f64 / self.plan.rules.rate(0.0)?.over(self.entries.last()? - START))
    }
}
