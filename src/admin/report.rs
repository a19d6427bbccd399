//! A room as the admin API shows it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::queue::sources::Addresses;
use crate::queue::{Overrides, Rules, Timestamp};
use crate::room::{Limit, Point, Room, Snapshot, View};
use crate::store::Checks;

/// What can be overridden while a room runs. In `overrides`, a missing field is not overridden.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Knobs {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admit: Option<u64>,
    /// A duration, such as `10s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_active: Option<u64>,
    /// The total, not the remainder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stock: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused: Option<bool>,
    /// Shown to those who wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// The settings in force, and live figures for all nodes.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RoomReport {
    pub room: String,
    pub waiting: u64,
    /// Turns, held or taken.
    pub active: u64,
    pub sold: u64,
    pub admit: Option<u64>,
    pub every: Option<String>,
    pub max_active: Option<u64>,
    pub stock: Option<u64>,
    /// Also true while the room waits for its operator after a loss of data.
    pub paused: bool,
    pub message: Option<String>,
    /// `admit`, or less while `adapt` has lowered it.
    pub admit_now: Option<u64>,
    pub limited_by: Limit,
    /// What a newcomer would wait.
    pub eta_seconds: Option<u64>,
    pub opens_at: Option<String>,
    pub closes_at: Option<String>,
    pub target_latency_seconds: Option<f64>,
    pub nodes: u64,
    /// If false, the figures are the last that were heard.
    pub store_up: bool,
    /// The line is being put back together from tickets.
    pub rebuilding: bool,
    /// In the order in which they are served, the ordinary line among them.
    #[serde(default)]
    pub lanes: Vec<LaneReport>,
    /// The turns of staff, which are outside `active` and the cap.
    #[serde(default)]
    pub staff: u64,
    /// Null in a room with no `challenge`.
    pub checks: Option<Checks>,
    #[serde(default)]
    pub addresses: Addresses,
    pub tickets_per_address: Option<u64>,
    /// What the config file says.
    pub file: Knobs,
    /// What has been changed since, and so comes before the file.
    pub overrides: Knobs,
    /// The newest point of the room's history.
    pub now: Point,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LaneReport {
    /// `ordinary` for the ordinary line.
    pub name: String,
    pub waiting: u64,
    pub opens_at: Option<String>,
}

fn time(time: Timestamp) -> Option<String> {
    Some(time.calendar()?.to_string())
}

impl LaneReport {
    pub fn all(view: &View) -> Vec<Self> {
        let lanes = view.rules.lines.iter().map(|&line| Self {
            name: view.rules.lane_name(line).unwrap_or("ordinary").to_owned(),
            waiting: view.waiting_in(line),
            opens_at: view.rules.opening(line).and_then(time),
        });
        lanes.collect()
    }
}

impl Knobs {
    fn in_file(rules: &Rules) -> Self {
        let Rules { admit, max_active, stock, .. } = *rules;
        Self {
            admit,
            every: rules.every.map(|every| every.to_string()),
            max_active,
            stock,
            paused: Some(rules.paused),
            message: None,
        }
    }

    fn overridden(overrides: &Overrides) -> Self {
        let Overrides { admit, every, max_active, stock, paused, message } = overrides.clone();
        Self { admit, every: every.map(|every| every.to_string()), max_active, stock, paused, message }
    }
}

impl RoomReport {
    pub fn of(room: &Room) -> Self {
        let Snapshot { view, now } = room.snapshot();
        let (rules, figures) = (&view.rules, &view.figures);
        let wait = if figures.quiet { Some(0.0) } else { view.newcomers_wait(now) };
        Self {
            room: room.name().to_owned(),
            waiting: figures.waiting,
            active: figures.active,
            sold: figures.sold,
            admit: rules.admit,
            every: rules.every.map(|every| every.to_string()),
            max_active: rules.max_active,
            stock: rules.stock,
            paused: view.is_paused(),
            message: view.overrides.message.clone(),
            admit_now: view.rate.map(|rate| rate.admit as u64),
            limited_by: view.limit(now),
            eta_seconds: wait.map(|wait| wait.ceil() as u64),
            opens_at: rules.opens_at.and_then(time),
            closes_at: rules.closes_at.and_then(time),
            target_latency_seconds: view.settings.adapt.map(|adapt| adapt.target_latency.seconds()),
            nodes: view.nodes,
            store_up: view.outage.is_none(),
            rebuilding: view.is_rebuilding(),
            lanes: LaneReport::all(&view),
            staff: figures.staff,
            checks: view.settings.challenge.as_ref().map(|_| view.checks),
            addresses: view.addresses(now),
            tickets_per_address: rules.tickets_per_address,
            file: Knobs::in_file(&view.settings.rules),
            overrides: Knobs::overridden(&view.overrides),
            now: Point::of(&view),
        }
    }
}
