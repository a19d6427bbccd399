//! The crowd's side of a rehearsal. Every admission is decided by the store's own tick.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use indicatif::{ProgressBar, ProgressStyle};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::Options;
use crate::queue::{
    DRAW_SCORES, Early, HOUR, MILLISECOND, Micros, NEVER, Overrides, Rules, SECOND, VisitorId, Window,
};
use crate::store::memory::{Line, Step};
use crate::store::{Entry, Event, Figures, Finish, Happened, Join, Place, Purchase, Standing, Stay, Tick};

/// The longest step for which the budget still pays in full.
const STEP: Micros = 250 * MILLISECOND;
const LONGEST: Micros = 14 * 24 * HOUR;
/// Any time above the lottery's scores.
const SOME_OPENING: Micros = 2 * DRAW_SCORES;
const MAX_SAMPLES: usize = 1000;

#[derive(Default)]
pub struct Outcome {
    /// Of those who got in, sorted.
    pub waits: Vec<Micros>,
    pub gave_up: u64,
    pub turned_away: u64,
    pub sold: u64,
    pub peak_waiting: u64,
    pub peak_shopping: u64,
    pub peak_active: u64,
    /// These count from the opening.
    pub line_ended_at: Option<Micros>,
    pub sold_out_at: Option<Micros>,
    pub stopped_at: Micros,
    pub samples: Vec<Sample>,
}

pub struct Sample {
    pub at: Micros,
    pub waiting: u64,
    pub shopping: u64,
    pub sold: u64,
}

impl Outcome {
    pub fn wait(&self, percent: usize) -> Micros {
        self.waits.get((self.waits.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or(0)
    }

    pub fn left_out(&self, visitors: u32) -> u64 {
        u64::from(visitors).saturating_sub(self.waits.len() as u64 + self.gave_up + self.turned_away)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Act {
    /// A visitor who closed the tab has been silent for `absent_after`.
    SetAside,
    Enter,
    Buy,
    WanderOff,
}

/// A visitor in line.
struct Waiting {
    since: Micros,
    gives_up: bool,
}

pub struct Sale<'a> {
    options: &'a Options,
    rules: Rules,
    /// The room's own. In `rules` it is endless, so that a million need not each report every minute.
    absent_after: Micros,
    opening: Micros,
    random: SmallRng,
    arrived: u32,
    waiting: HashMap<VisitorId, Waiting>,
    agenda: BinaryHeap<Reverse<(Micros, VisitorId, Act)>>,
    shopping: u64,
    outcome: Outcome,
}

impl<'a> Sale<'a> {
    pub fn new(rules: &Rules, options: &'a Options) -> Self {
        let now = || jiff::Timestamp::now().as_microsecond();
        let opening = rules.opens_at.or(rules.closes_at.map(|_| now())).unwrap_or(SOME_OPENING);
        Self {
            options,
            absent_after: rules.absent_after,
            rules: Rules {
                absent_after: NEVER / 4,
                identity: false,
                ..rules.overridden(&Overrides::default())
            },
            opening,
            random: SmallRng::seed_from_u64(options.seed),
            arrived: 0,
            waiting: HashMap::new(),
            agenda: BinaryHeap::new(),
            shopping: 0,
            outcome: Outcome::default(),
        }
    }

    pub fn play(mut self) -> Outcome {
        let style = ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} visitors")
            .unwrap_or(ProgressStyle::default_bar());
        let progress = ProgressBar::new(self.options.visitors.into()).with_style(style);
        let (mut line, mut tick, rules) = (Line::unswept(), Tick::default(), self.rules.clone());
        let (mut now, mut sample_every) = (self.opening - self.options.head_start.min(LONGEST), STEP);
        loop {
            let mut step = line.begin(&rules, now);
            self.arrive(&mut step, now);
            self.act(&mut step, now);
            let figures = loop {
                let ticked = step.tick(&tick);
                for Event(number, happened, id, _) in ticked.events {
                    tick.cursor = number;
                    if happened == Happened::Offered {
                        self.offer(id, now);
                    }
                }
                if !ticked.more {
                    break ticked.figures;
                }
            };
            progress.set_position(u64::from(self.arrived).saturating_sub(figures.waiting));
            if self.record(&figures, &mut sample_every) {
                break;
            }
            now += STEP;
        }
        progress.finish_and_clear();
        self.outcome.waits.sort_unstable();
        self.outcome
    }

    fn arrive(&mut self, step: &mut Step<'_>, now: Micros) {
        let Options { visitors, arrive_over, head_start, give_up, .. } = *self.options;
        // Those who are refused before the opening try again at it.
        if self.rules.early == Early::Refuse && now < self.opening {
            return;
        }
        let share = (now - self.opening + head_start + 1) as f64 / (arrive_over + 1) as f64;
        while self.arrived < visitors && f64::from(self.arrived) < share * f64::from(visitors) {
            self.arrived += 1;
            let (id, draw) =
                (VisitorId::from_bits(self.arrived.into()), Some(self.random.random_range(1..DRAW_SCORES)));
            match step.join(&Join { id, draw, entry: Entry::Request }) {
                Standing::Turn(_) => self.enter(step, id, now, now),
                Standing::Waiting(number, score, position) => {
                    step.beat(Place(id, number, Some(score)));
                    let (since, gives_up) = (now.max(self.opening), self.random.random_bool(give_up));
                    self.waiting.insert(id, Waiting { since, gives_up });
                    if gives_up {
                        let patience = self.random.random_range(0..=self.rough_wait(position));
                        self.agenda.push(Reverse((since + patience + self.absent_after, id, Act::SetAside)));
                    }
                }
                _ => self.outcome.turned_away += 1,
            }
        }
    }

    /// Those who give up do so at any point in about this time.
    fn rough_wait(&self, position: u64) -> Micros {
        let ahead = position as f64 * (1.0 - self.options.give_up);
        let turn = self.options.stay as f64 + (1.0 - self.options.buy) * self.rules.idle_timeout as f64;
        let by_cap = self.rules.max_active.map_or(0, |cap| (ahead * turn / cap as f64) as Micros);
        self.rules.rate(0.0).map_or(0, |rate| rate.time_for(ahead)).max(by_cap).min(LONGEST)
    }

    /// The visitor learns of it at their next poll, which so near the front is within a second.
    fn offer(&mut self, id: VisitorId, now: Micros) {
        if self.waiting.get(&id).is_some_and(|visitor| !visitor.gives_up) {
            self.agenda.push(Reverse((
                now + self.random.random_range(0..SECOND.min(self.rules.hold_turn / 3)),
                id,
                Act::Enter,
            )));
        } else if self.waiting.remove(&id).is_some() {
            self.outcome.gave_up += 1;
        }
    }

    fn enter(&mut self, step: &mut Step<'_>, id: VisitorId, since: Micros, now: Micros) {
        self.outcome.waits.push(now - since);
        self.shopping += 1;
        let wants = now + self.random.random_range(self.options.stay / 2..=self.options.stay * 3 / 2);
        let leaves = wants.min(self.rules.session_end(now));
        step.stay(&Stay { id, number: now, taken_at: now, until: leaves + self.rules.idle_timeout });
        let buys = leaves == wants && self.random.random_bool(self.options.buy);
        self.agenda.push(Reverse((leaves, id, if buys { Act::Buy } else { Act::WanderOff })));
    }

    fn act(&mut self, step: &mut Step<'_>, now: Micros) {
        while let Some(&Reverse((_, id, act))) = self.agenda.peek().filter(|Reverse((at, ..))| *at <= now) {
            self.agenda.pop();
            let finish = Finish { id, number: now, at: now, graced: act == Act::Buy, sale: None };
            match (act, self.waiting.remove(&id)) {
                (Act::Enter, Some(visitor)) => self.enter(step, id, visitor.since, now),
                (Act::SetAside, Some(_)) => {
                    self.outcome.gave_up += 1;
                    step.finish(&finish);
                }
                (Act::Buy, _) => step
                    .finish(&Finish { sale: Some(Purchase { receipt: id, items: 1, user: None }), ..finish }),
                _ => {}
            }
            self.shopping -= u64::from(matches!(act, Act::Buy | Act::WanderOff));
        }
    }

    /// Returns whether the sale is over.
    fn record(&mut self, figures: &Figures, sample_every: &mut Micros) -> bool {
        let (outcome, at) = (&mut self.outcome, figures.now - self.opening);
        (outcome.sold, outcome.stopped_at) = (figures.sold, at);
        outcome.peak_waiting = outcome.peak_waiting.max(figures.waiting);
        outcome.peak_shopping = outcome.peak_shopping.max(self.shopping);
        outcome.peak_active = outcome.peak_active.max(figures.active);
        if outcome.samples.last().is_none_or(|last| at >= last.at + *sample_every) {
            outcome.samples.push(Sample {
                at,
                waiting: figures.waiting,
                shopping: self.shopping,
                sold: figures.sold,
            });
        }
        if outcome.samples.len() == MAX_SAMPLES {
            outcome.samples = std::mem::take(&mut outcome.samples).into_iter().step_by(2).collect();
            *sample_every *= 2;
        }
        if self.arrived == self.options.visitors && figures.waiting == 0 {
            outcome.line_ended_at.get_or_insert(at);
        }
        if self.rules.unsold(figures.sold) == Some(0) {
            outcome.sold_out_at = Some(at.max(0));
        }
        let closed = self.rules.window(figures.now) == Window::Closed;
        let emptied =
            self.shopping == 0 && (closed || (outcome.line_ended_at.is_some() && self.waiting.is_empty()));
        let over = emptied || outcome.sold_out_at.is_some() || at >= LONGEST;
        if over {
            outcome.turned_away += u64::from(self.options.visitors - self.arrived);
        }
        over
    }
}
