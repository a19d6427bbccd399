//! A visitor with no place yet: who they are, which line is theirs, and whether they may join now.

use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;

use super::asker::Asker;
use super::headers::FORWARDED_FOR;
use crate::http::parse::forwarded;
use crate::line::model::sources::Origin;
use crate::line::model::{LineId, SECOND, Timestamp, VisitorId, Window, poll};
use crate::line::room::{Newcomer, Outcome, Reason, State};
use crate::line::store::Entry;
use crate::line::token::{Invitation, Token};
use crate::node::{RoomHandle, network};

const RETRY_WITH_FEWER_LINES: Duration = Duration::from_secs(30);

impl<'a> Asker<'a> {
    /// The visitor as a newcomer, unless the room wants a login and there is none.
    pub fn newcomer(&self, handle: &'a RoomHandle, entry: Entry) -> Option<Newcomer> {
        let invitation = self.invitation(handle).and_then(Result::ok);
        self.newcomer_as(handle, entry, VisitorId::anonymous(), invitation)
    }

    fn newcomer_as(
        &self,
        handle: &'a RoomHandle,
        entry: Entry,
        id: VisitorId,
        invitation: Option<Invitation>,
    ) -> Option<Newcomer> {
        let (config, now) = (&handle.config, handle.room.now());
        let rules = &config.settings.rules;
        let (mut user, mut lanes) = (None, Vec::new());
        if let Some(identity) = &config.identity {
            let checker = handle.login_checker(identity);
            let (login, name) =
                self.logins(identity).find_map(|login| Some((login, checker.user(login).ok()?)))?;
            let claim_lanes = &config.fairness.claim_lanes;
            if let Some(claims) = claim_lanes.first().and_then(|_| checker.claims(login)) {
                lanes.extend(claim_lanes.iter().filter(|lane| lane.fits(&claims)).map(|lane| lane.line));
            }
            user = Some(name);
        }
        lanes.extend(invitation.map(|invitation| invitation.line));
        let lane = rules.best_of(lanes, now);
        // An invitation that the login makes needless stays unspent.
        let invitation =
            invitation.filter(|invitation| Some(invitation.line) == lane).map(|invitation| invitation.id);
        let line =
            lane.unwrap_or(if config.fairness.checks_everyone() { LineId::LAST } else { LineId::ORDINARY });
        let id = user.as_deref().map(VisitorId::of_user).or(invitation).unwrap_or(id);

        // The store decides whether the visitor is early. A second's margin covers the two clocks.
        let may_be_early = |_: &Timestamp| rules.window_of(line, now - SECOND) == Window::Before;
        let opening = rules.opening(line).filter(may_be_early);
        let draw = opening.map(|opens_at| self.site.keys.draw(&config.name, opens_at, id));
        let origin = self.origin().filter(|_| lane.is_none());
        Some(Newcomer { id, user, draw, entry, line, invitation, origin })
    }

    fn origin(&self) -> Option<Origin> {
        let client = self.source.client?;
        let block = IpNet::new(client, 48).ok().map(|block| self.site.keys.network_hash(block));
        Some(Origin { address: self.site.keys.network_hash(network(client).into()), block })
    }

    pub async fn join(&self, handle: &'a RoomHandle, entry: Entry) -> Outcome {
        self.join_as(handle, entry, VisitorId::anonymous()).await
    }

    /// A user and an invitation have ids of their own, which come before `id`.
    pub async fn join_as(&self, handle: &'a RoomHandle, entry: Entry, id: VisitorId) -> Outcome {
        if handle.room.is_observing() {
            return self.walk_in(handle, entry);
        }
        let invitation = match self.invitation(handle) {
            None => return self.join_with(handle, entry, id, None).await,
            Some(Ok(invitation)) => invitation,
            Some(Err(refusal)) => return *refusal,
        };
        let outcome = Box::pin(self.join_with(handle, entry, id, Some(invitation))).await;
        // Whoever has just bought with it knows that it is used, and browses on as anyone else does.
        let is_own_purchase = outcome.reason == Some(Reason::InvitationUsed)
            && self.has_outlived_invitation(handle)
            && !handle.config.settings.rules.invite_only;
        if is_own_purchase { Box::pin(self.join_with(handle, entry, id, None)).await } else { outcome }
    }

    pub(super) async fn join_with(
        &self,
        handle: &'a RoomHandle,
        entry: Entry,
        id: VisitorId,
        invitation: Option<Invitation>,
    ) -> Outcome {
        let mut newcomer = self.newcomer_as(handle, entry, id, invitation);
        if newcomer.is_none() && handle.provider.is_some() {
            if let Err(outcome) = self.await_login_key(handle).await {
                return *outcome;
            }
            newcomer = self.newcomer_as(handle, entry, id, invitation);
        }
        let Some(newcomer) = newcomer else {
            // A login may lead to any lane, so only what holds even for staff is known before it.
            let may_have_lane = !handle.config.fairness.claim_lanes.is_empty();
            let line = invitation.map_or(LineId::ORDINARY, |invitation| invitation.line);
            let refusal = handle.room.refusal(if may_have_lane { LineId::STAFF } else { line });
            return Outcome { line, ..refusal.unwrap_or(State::LoginRequired).into() };
        };
        if handle.room.refusal(newcomer.line).is_none()
            && let Some(wait) = self.limit_on_join(handle, &newcomer)
        {
            return Outcome::limited(wait);
        }
        let outcome = handle.room.join(newcomer).await;
        if outcome.state == State::Admitted && entry != Entry::Ask && !self.is_read_only() {
            handle.room.note_form_let_in();
        }
        outcome
    }

    /// In a dry run, where nobody has to sign in and no invitation is spent.
    pub fn walk_in(&self, handle: &'a RoomHandle, entry: Entry) -> Outcome {
        let id = VisitorId::anonymous();
        let signed_out = || {
            self.note_refused_login(handle);
            Newcomer { entry, origin: self.origin(), ..Newcomer::asking(id) }
        };
        let newcomer = self.newcomer_as(handle, entry, id, None).unwrap_or_else(signed_out);
        let line = if newcomer.line.is_privileged() { newcomer.line } else { LineId::ORDINARY };
        handle.room.let_in(&Newcomer { line, ..newcomer })
    }

    /// Someone may sign in during a dry run. Their pass must then name them, or it ends with the dry run.
    pub fn with_new_login(&self, handle: &'a RoomHandle, mut outcome: Outcome, entry: Entry) -> Outcome {
        let is_nameless = |token: &&mut Token| token.user.is_none() && handle.config.identity.is_some();
        if let Some(pass) = outcome.token.as_mut().filter(is_nameless)
            && let Some(newcomer) = self.newcomer_as(handle, entry, pass.id, None)
        {
            // One claim for each user goes by the user's own id.
            if handle.config.claims {
                handle.room.give_up(pass);
                return self.walk_in(handle, entry);
            }
            (pass.user, outcome.issued) = (newcomer.user, true);
        }
        outcome
    }

    /// How long the newcomer has to wait before they may join.
    fn limit_on_join(&self, handle: &'a RoomHandle, newcomer: &Newcomer) -> Option<Duration> {
        // Someone in a lane has one place however often they ask, so their neighbours need not count.
        let wait = match newcomer.line.is_privileged() {
            true => self.site.limiters.requests.check(&newcomer.id).err(),
            false => self.limit_on_address(handle),
        };
        if wait.is_none()
            && !handle.room.is_quiet()
            && !self.has_cookie(handle)
            && self.is_in_too_many_lines()
        {
            if self.node.cookie_warning.is_due() {
                tracing::warn!(
                    "a browser is in so many lines that their cookies fill its requests, and may join no more"
                );
            }
            return Some(RETRY_WITH_FEWER_LINES);
        }
        wait
    }

    fn limit_on_address(&self, handle: &RoomHandle) -> Option<Duration> {
        let (client, limiters) = (self.source.client?, &self.site.limiters);
        let has_check = handle.config.fairness.challenge.is_some();
        let limiter = if has_check { &limiters.checked_joins } else { &limiters.joins };
        let wait = limiter.check(&network(client)).err();
        self.warn_of_unlisted_proxy(client, wait.is_some());
        let wait = wait?;
        if self.node.crowding_warning.is_due() {
            tracing::warn!(
                room = handle.config.name,
                "an address is past `limits.joins_per_minute`, and those behind it must wait for their tickets. \
                 It is a script, or many people, as on a mobile network. A `challenge` tells them apart"
            );
        }
        // Told the same wait, a crowd behind one address would all come back at once, again and again.
        let crowd = handle.answers.shut_out.count(handle.room.now());
        let time_for_all = 60.0 * crowd as f64 / f64::from(self.site.config.limits.joins_per_minute.max(1));
        let spread = time_for_all.min(poll::longest(&handle.config.settings.rules));
        Some(wait + Duration::from_secs_f64(if crowd > 1 { spread * rand::random::<f64>() } else { 0.0 }))
    }

    fn warn_of_unlisted_proxy(&self, client: IpAddr, limited: bool) {
        let is_local = match client {
            IpAddr::V4(address) => address.is_private() || address.is_loopback(),
            IpAddr::V6(address) => address.is_unique_local() || address.is_loopback(),
        };
        let forwards = !self.source.trusted && self.head.headers.contains_key(FORWARDED_FOR);
        if forwards && (limited || is_local) && self.node.proxy_warning.is_due() {
            tracing::warn!(
                "{client} sends X-Forwarded-For but is not trusted, so everyone behind it shares one join limit. \
                 If it is your balancer, add it to `trusted_proxies`"
            );
        }
        // Google's balancer writes the client's address, and then its own.
        let hops = || forwarded::items(self.head.headers.get_all(FORWARDED_FOR).into_iter());
        let is_relay = || {
            forwarded::client(client, hops().next().into_iter(), &[client.into()])
                .is_some_and(|first| first != client)
        };
        if limited && self.source.trusted && is_relay() && self.node.proxy_warning.is_due() {
            tracing::warn!(
                "X-Forwarded-For has other addresses before {client}, and they all share its join limit. \
                 If that is your balancer's or CDN's own address, add it to `trusted_proxies`"
            );
        }
    }
}
