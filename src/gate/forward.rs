//! A request's trip to the shop, and what the gate does with the answer.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use http::header::{ACCESS_CONTROL_EXPOSE_HEADERS, CACHE_CONTROL, UPGRADE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tower::{Service, ServiceExt};

use super::body::GateBody;
use super::decide::Passage;
use super::future::BoxedAnswer;
use super::scrub;
use crate::config::DoneWhen;
use crate::config::values::MAX_COUNT;
use crate::extensions::{HeldTurn, TunnelTurn, UploadTime};
use crate::parse::path::Path;
use crate::queue::VisitorId;
use crate::room::{Attendance, State};
use crate::site::{Node, Site};
use crate::store::Purchase;
use crate::token::Token;
use crate::visitor::{Asker, Delivery, Peer, Source, error, headers};

/// These would let a shared cache store a response in spite of `Cache-Control`.
const CDN_CACHING: [&str; 6] = [
    "cdn-cache-control",
    "cloudflare-cdn-cache-control",
    "surrogate-control",
    "edge-control",
    "x-accel-expires",
    "expires",
];

/// With all that is not ASCII, so that any name fits in a header and comes out the same.
const ESCAPED_IN_USER: &AsciiSet = &CONTROLS.add(b'%').add(b' ');

impl HeldTurn for Attendance {
    fn ended(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.turn_ended())
    }
}

/// A turn that the shop's answer may end.
struct Stake {
    room: usize,
    /// Unless the attendance has it.
    token: Option<Token>,
    /// When the request began.
    had_turn: bool,
    /// The `done_when` rules that fit the request, whatever its answer.
    rules: Vec<usize>,
}

impl Stake {
    /// For a request that needs no turn, but may have one.
    fn in_passing(asker: &Asker<'_>, room: usize) -> Self {
        let entrance = &asker.site.entrances[room];
        let token = asker.token(entrance).ok();
        let had_turn = token.as_ref().is_some_and(|token| entrance.room.moment().has_turn(token));
        Self { room, rules: fitting_rules(asker, room, token.as_ref()), token, had_turn }
    }
}

pub struct Errand {
    attendance: Option<Arc<Attendance>>,
    stake: Option<Stake>,
    delivery: Option<Delivery>,
    /// A listed origin may read the new token.
    exposes_token: bool,
    may_sell: bool,
    only_reads: bool,
}

impl Errand {
    pub fn new(asker: &Asker<'_>, passage: Passage) -> Self {
        let (mut attendance, mut delivery) = (None, None);
        let stake = match passage {
            Passage::Turn { room, token, issued } => {
                let entrance = &asker.site.entrances[room];
                let now = entrance.room.clock.now();
                entrance.answers.count(State::Admitted);
                delivery = issued.then(|| asker.deliver(entrance, &token, now)).flatten();
                let rules = fitting_rules(asker, room, Some(&token));
                attendance =
                    Some(Arc::new(Attendance::begin(entrance.room.clone(), token, now, asker.has_body())));
                Some(Stake { room, token: None, had_turn: true, rules })
            }
            Passage::Exempt { room } => Some(Stake::in_passing(asker, room)),
            // A purchase may be confirmed on a page that no room covers.
            Passage::Uncovered => {
                let stakes: Vec<Stake> =
                    asker.site.rooms_on(asker.hosts()).map(|room| Stake::in_passing(asker, room)).collect();
                let alone = stakes.len() == 1;
                let likely = stakes
                    .into_iter()
                    .filter(|stake| alone || stake.token.is_some() || !stake.rules.is_empty());
                likely.max_by_key(|stake| {
                    (!stake.rules.is_empty(), stake.token.as_ref().map(|token| token.reported_at))
                })
            }
        };
        let may_sell = stake.as_ref().is_some_and(|stake| {
            !asker.is_read_only()
                || !stake.rules.is_empty()
                || asker.site.entrances[stake.room].room.view.load().rules.stock.is_some()
        });
        Self {
            exposes_token: delivery.is_some() && asker.listed_origin().is_some(),
            attendance,
            stake,
            delivery,
            may_sell,
            only_reads: asker.is_read_only(),
        }
    }

    pub fn prepare(&self, mut head: Parts, site: &Site, source: Source, peer: Option<Peer>) -> Parts {
        head.headers.reserve(6);
        scrub::scrub(&mut head, source, peer);
        if let Some((attendance, stake)) = self.attendance.as_ref().zip(self.stake.as_ref()) {
            let token = &attendance.token;
            let user = token.user.as_ref().map(|user| utf8_percent_encode(user, ESCAPED_IN_USER).to_string());
            head.headers.insert(headers::ROOM, site.entrances[stake.room].name_header.clone());
            head.headers.extend(HeaderValue::from_str(token.id.as_str()).map(|id| (headers::VISITOR, id)));
            head.headers.extend(user.and_then(|user| Some((headers::USER, user.try_into().ok()?))));
            if head.headers.contains_key(UPGRADE) {
                head.extensions.insert(TunnelTurn { turn: attendance.clone() });
            }
        }
        head
    }

    pub fn run<S, In, Out>(
        self,
        node: &Node,
        site: Arc<Site>,
        inner: S,
        request: Request<In>,
    ) -> BoxedAnswer<Out, S::Error>
    where
        S: Service<Request<In>, Response = Response<Out>, Future: Send, Error: Send> + Send + 'static,
        In: Send + 'static,
        Out: Send + 'static,
    {
        let may_sell = self.may_sell;
        let errand = inner.oneshot(request).map(move |answer| self.conclude(&site, answer));
        if !may_sell {
            return Box::pin(errand);
        }
        // A visitor who closes the tab must not take the news of a sale with them.
        let failed = |_| Ok(error(StatusCode::INTERNAL_SERVER_ERROR, "the shop failed").map(GateBody::own));
        Box::pin(node.tasks.spawn(errand).unwrap_or_else(failed))
    }

    fn conclude<Out, E>(
        self,
        site: &Site,
        answer: Result<Response<Out>, E>,
    ) -> Result<Response<GateBody<Out>>, E> {
        let failed = answer.as_ref().map_or(true, |response| response.status().is_server_error());
        let answered =
            |uploading| self.attendance.iter().for_each(|attendance| attendance.answered(failed, uploading));
        let mut response = answer.inspect_err(|_| answered(Duration::ZERO))?;
        let reported = response.headers_mut().remove(headers::DONE).map(|value| items_in(&value));
        self.settle(site, reported, response.status());
        answered(response.extensions().get().map_or(Duration::ZERO, |UploadTime(time)| *time));
        if let Some(delivery) = self.delivery {
            carry_token(response.headers_mut(), delivery, self.exposes_token);
        }
        Ok(response.map(|body| GateBody::shop(body, self.attendance)))
    }

    /// Ends the turn and records the sale, if the shop's answer says so.
    fn settle(&self, site: &Site, reported: Option<u64>, status: StatusCode) {
        let Some(stake) = &self.stake else {
            if let Some(items @ 1..) = reported {
                tracing::warn!(
                    items,
                    "a sale is not recorded, since no room covers its path. Add the path to a room's `paths` and `bypass`"
                );
            }
            return;
        };
        let entrance = &site.entrances[stake.room];
        let mut rules = stake.rules.iter().map(|rule| &entrance.config.done_when[*rule]);
        let Some(items) =
            reported.or(rules.find(|rule| rule.status.contains(&status.as_u16())).map(|rule| rule.items))
        else {
            return;
        };
        let token = self.attendance.as_ref().map(|attendance| &attendance.token).or(stake.token.as_ref());
        let receipt = match token {
            // A confirmation page that is loaded twice at once is one sale.
            Some(token) if reported.is_none() && self.only_reads => {
                VisitorId::hashed(&format!("{:?} {}", token.id, token.number))
            }
            _ => VisitorId::random(),
        };
        let sale = (items > 0).then(|| Purchase {
            receipt,
            items,
            user: token.and_then(|token| token.user.clone()),
        });
        match token.filter(|_| stake.had_turn) {
            Some(token) => entrance.room.moment().finish(token, sale),
            None => entrance.room.record_sale(token.map_or(receipt, |token| token.id), sale),
        }
    }
}

fn fitting_rules(asker: &Asker<'_>, room: usize, token: Option<&Token>) -> Vec<usize> {
    let entrance = &asker.site.entrances[room];
    // Loading a confirmation page again sells nothing.
    let counts =
        || !asker.is_read_only() || token.is_some_and(|token| entrance.room.moment().has_turn(token));
    let fits = |rule: &DoneWhen| {
        rule.methods.contains(&asker.head.method)
            && Path::read(asker.head.uri.path()).may_be(&rule.path)
            && counts()
    };
    entrance
        .config
        .done_when
        .iter()
        .enumerate()
        .filter(|(_, rule)| fits(rule))
        .map(|(index, _)| index)
        .collect()
}

fn items_in(value: &HeaderValue) -> u64 {
    let items =
        value.to_str().ok().and_then(|text| text.trim().parse().ok()).filter(|items| *items <= MAX_COUNT);
    items.unwrap_or_else(|| {
        tracing::warn!(
            ?value,
            "Ropeline-Done must be the number of items sold. The turn is ended, and no sale is counted"
        );
        0
    })
}

fn carry_token(headers: &mut HeaderMap, delivery: Delivery, exposed: bool) {
    for name in CDN_CACHING {
        headers.remove(name);
    }
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("private, no-store"));
    if exposed {
        headers.append(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("Ropeline-Token"));
    }
    delivery.add_to(headers);
}
