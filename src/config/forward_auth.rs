//! `forward_auth`, and the settings that can do nothing where Ropeline never sees the shop's answers.

use std::sync::Arc;

use super::reader::Section;
use super::values::flag;
use super::{RoomConfig, RuleList, Source};

#[derive(Clone, Copy, PartialEq)]
pub enum ForwardAuth {
    Off,
    /// Other requests are carried to the shop.
    BesideProxy,
    /// There is no shop to carry them to.
    Alone,
}

pub fn read(root: &Section<'_>) -> ForwardAuth {
    match root.get("forward_auth", flag) {
        Some(true) if root.reader.context.source == Source::Gateway && !root.has("upstream") => {
            ForwardAuth::Alone
        }
        Some(true) => ForwardAuth::BesideProxy,
        _ => ForwardAuth::Off,
    }
}

impl ForwardAuth {
    pub(super) fn check(self, root: &Section<'_>, has_proxies: bool, rooms: &[Arc<RoomConfig>]) {
        if self != Self::Off && !has_proxies {
            root.mistake(
                "forward_auth",
                "needs the address of the proxy that asks, as in trusted_proxies = [\"127.0.0.1\"]",
            );
        }
        for room in rooms {
            if let Some((key, fix)) = self.idle_setting(room) {
                root.mistake("forward_auth", format!("`{key}` of room {} {fix}", room.name));
            }
        }
    }

    pub(super) fn check_limits(self, limits: &Section<'_>) {
        for key in ["open_requests_per_pass", "max_shop_requests"] {
            if self == Self::Alone && limits.has(key) {
                limits.mistake(key, "does nothing with `forward_auth` and no [upstream], since only your proxy knows when a request ends. Set the limit there");
            }
        }
    }

    /// The key, and the mistake.
    pub(super) fn idle_setting(self, room: &RoomConfig) -> Option<(&'static str, String)> {
        let (key, fix) = room.needs_answers().filter(|_| self == Self::Alone)?;
        Some((
            key,
            format!(
                "does nothing with `forward_auth` and no [upstream], since the shop's answers are not seen. {fix}"
            ),
        ))
    }

    pub(super) fn warning(self, room: &RoomConfig) -> Option<String> {
        match self {
            Self::Off => None,
            _ if room.preset.is_some() => Some(
                "by `forward_auth` neither bodies nor answers are seen, so the `preset` holds no checkout and counts no \
                 sale, and a webhook that it must read waits in line. Have Ropeline carry the requests, with an [upstream]"
                    .into(),
            ),
            Self::BesideProxy => room
                .needs_answers()
                .map(|(key, _)| format!("`{key}` applies only to requests that Ropeline carries, and not to those of `forward_auth`")),
            Self::Alone => (room.settings.rules.stock.is_some() && !room.claims).then(|| {
                format!("`stock` counts only the sales that the shop reports to POST /api/rooms/{}/sales", room.name)
            }),
        }
    }
}

impl RoomConfig {
    /// The first key that does, and what to do instead.
    fn needs_answers(&self) -> Option<(&'static str, &'static str)> {
        let keys = [
            (
                self.count_own(RuleList::DoneWhen) > 0,
                "done_when",
                "Remove it, and report sales to POST /api/rooms/{room}/sales",
            ),
            (
                self.count_own(RuleList::Checkout) > 0,
                "checkout",
                "Remove it, and have the shop take one order for each Ropeline-Visitor",
            ),
            (self.settings.adapt.is_some(), "adapt", "Remove it, and change the rate with `ropeline set`"),
        ];
        keys.into_iter().find_map(|(is_set, key, fix)| is_set.then_some((key, fix)))
    }
}
