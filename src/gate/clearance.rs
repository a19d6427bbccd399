//! A request that may go to the shop, and on what grounds.

use std::sync::Arc;

use super::sale::Attribution;
use crate::gate::visitor::Asker;
use crate::gate::visitor::headers::{FORWARDED_FOR, FORWARDED_HOST};
use crate::line::room::{CheckoutLock, State};
use crate::line::token::Token;
use crate::node::RoomHandle;

pub struct Clearance {
    /// None for a request that needs no turn.
    pub pass: Option<Pass>,
    /// None for a request that belongs to no room.
    pub attribution: Option<Attribution>,
    pub checkout: Option<CheckoutLock>,
}

pub struct Pass {
    pub token: Token,
    /// It is new or renewed, and must be sent.
    pub issued: bool,
}

impl Clearance {
    /// Without `has_turn`, the pass is one in its `done_grace`.
    pub fn by_pass(asker: &Asker<'_>, handle: &Arc<RoomHandle>, pass: Pass, has_turn: bool) -> Self {
        let attribution = Attribution::admitted(asker, &asker.target(), handle.clone(), has_turn);
        Self { pass: Some(pass), attribution: Some(attribution), checkout: None }
    }

    /// A room covers the request, but it needs no turn.
    pub fn exempt(asker: &Asker<'_>, handle: &Arc<RoomHandle>) -> Self {
        Self {
            pass: None,
            attribution: Some(Attribution::exempt(asker, &asker.target(), handle)),
            checkout: None,
        }
    }

    pub fn uncovered(asker: &Asker<'_>) -> Self {
        warn_of_replaced_host(asker);
        Self { pass: None, attribution: Attribution::uncovered(asker, &asker.target()), checkout: None }
    }

    /// The room and the token of the turn, if the request is one of its checkouts. In a dry run none has to wait.
    pub fn checkout_of(&self) -> Option<(&Arc<RoomHandle>, &Token)> {
        let attribution = self.attribution.as_ref().filter(|attribution| {
            attribution.is_checkout && attribution.has_turn && !attribution.handle.room.is_observing()
        })?;
        let token = self.pass.as_ref().map(|pass| &pass.token).or(attribution.carried_token.as_ref())?;
        Some((&attribution.handle, token))
    }
}

/// A balancer that puts one of `ungated_hosts` in place of the visitor's host has switched the gate off. That looks like
/// an honest request for such a host, but for one thing: the room that covers its path never gets any.
fn warn_of_replaced_host(asker: &Asker<'_>) {
    let has_visitors_host = || asker.source.trusted && asker.has(FORWARDED_HOST);
    if asker.site.config.ungated_hosts.is_empty() || !asker.has(FORWARDED_FOR) || has_visitors_host() {
        return;
    }
    let is_unvisited =
        |handle: &&Arc<RoomHandle>| State::ALL.iter().all(|state| handle.answers.total(*state) == 0);
    if let Some(handle) = asker.site.router.room_on_any_host(&asker.target()).filter(is_unvisited)
        && asker.node.proxy_warning.is_due()
    {
        tracing::warn!(
            room = handle.config.name,
            host = asker.hosts().next(),
            "the room has had no request, while a proxy sends its paths under an ungated host. If that proxy replaces Host, \
             the gate is off. Have it send X-Forwarded-Host and list it in `trusted_proxies`, or move this host to the room's `hosts`"
        );
    }
}
