//! The shop's answer may end a turn and report a sale. This finds out whose, and records it.

use std::sync::Arc;

use http::header::LOCATION;
use http::{HeaderMap, HeaderValue, Response, StatusCode, Uri};

use super::confirmation::{CheckoutResult, Confirmation, fingerprint};
use crate::config::values::MAX_COUNT;
use crate::gate::request::RequestContext;
use crate::gate::request::urls::{local_path, path_and_query};
use crate::gate::session::{Session, Treatment, cookies};
use crate::http::extensions::Unanswered;
use crate::http::headers;
use crate::http::rule::{PossibleSales, Sale, Target, bounded_order_name};
use crate::line::model::Receipt;
use crate::line::room::Conclusion;
use crate::line::store::{Order, Purchase};
use crate::line::token::{Stage, Token};
use crate::node::RoomHandle;

/// The room and the visitor to whom a sale would belong, as things stood when the request began.
pub struct Attribution {
    pub handle: Arc<RoomHandle>,
    treatment: Treatment,
    /// A token that the request carried without needing it. An admitted request's is in its open request.
    pub carried_token: Option<Token>,
    /// The token's turn was under way.
    has_turn: bool,
    is_checkout: bool,
    method: http::Method,
    uri: Uri,
    /// The `done_when` rules that fit the request, whatever its answer.
    rules: PossibleSales,
}

/// How a sale has come to be known.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    /// The shop said so, in `Ropeline-Done`.
    Reported,
    /// A `done_when` rule fits.
    Inferred,
}

impl Attribution {
    pub fn admitted(session: &Session<'_>, target: &Target<'_>, has_turn: bool) -> Self {
        let Session { request, handle, treatment } = *session;
        Self {
            handle: handle.clone(),
            treatment,
            carried_token: None,
            has_turn,
            is_checkout: handle.config.is_checkout(target),
            method: request.head.method.clone(),
            uri: request.head.uri.clone(),
            rules: handle.config.possible_sales(target),
        }
    }

    /// For a request that needs no turn, but may have one.
    pub fn exempt(session: &Session<'_>, target: &Target<'_>) -> Self {
        let token = session.token().ok();
        let has_turn = token.as_ref().is_some_and(|token| session.handle.room.visits.has_turn(token));
        Self { carried_token: token, ..Self::admitted(session, target, has_turn) }
    }

    /// A purchase may be confirmed on a page that no room covers. If the host has several rooms, it
    /// belongs to one with a rule that fits, then to one with a turn, and then to the last renewed.
    pub fn uncovered(request: &RequestContext<'_>, target: &Target<'_>) -> Option<Self> {
        let site = request.site;
        if let Some(handle) = site.router.only_room_on(request.hosts()) {
            return Some(Self::exempt(&Session::new(request, handle), target));
        }
        let mut rooms = site.router.rooms_with_sale_rules_for(request.hosts(), target);
        let is_here = |handle: &&Arc<RoomHandle>| {
            site.router.is_gating(handle) && request.hosts().any(|host| handle.config.is_on(host))
        };
        rooms.extend(cookies::rooms_with_tokens(request).filter(is_here));
        rooms.dedup_by_key(|handle| Arc::as_ptr(handle));
        let candidates = rooms.into_iter().map(|handle| Self::exempt(&Session::new(request, handle), target));
        candidates
            .filter(|candidate| candidate.carried_token.is_some() || candidate.fits_a_rule())
            .max_by_key(|candidate| {
                let renewed_at = candidate.carried_token.as_ref().map(|token| token.reported_at);
                (candidate.fits_a_rule(), candidate.has_turn, renewed_at)
            })
    }

    pub fn session<'a>(&'a self, request: &'a RequestContext<'a>) -> Session<'a> {
        Session { request, handle: &self.handle, treatment: self.treatment }
    }

    /// It is a checkout, and must wait for its turn's others.
    pub fn needs_lock(&self) -> bool {
        self.is_checkout && self.has_turn && self.treatment == Treatment::Enforce
    }

    fn fits_a_rule(&self) -> bool {
        self.is_checkout || !self.rules.is_empty()
    }

    fn only_reads(&self) -> bool {
        matches!(self.method, http::Method::GET | http::Method::HEAD)
    }

    /// Whether the answer matters even if the visitor does not wait for it.
    pub fn may_sell(&self) -> bool {
        let has_stock = || self.handle.room.snapshot().view.rules.stock.is_some();
        !self.only_reads() || self.fits_a_rule() || has_stock()
    }

    pub fn reads_answer(&self) -> bool {
        self.rules.reads_answer()
    }

    /// Ends the turn and records the sale, if the shop has `reported` one or a rule fits its answer.
    pub fn record_answer<B>(&self, admitted: Option<&Token>, reported: Reported, answer: &Response<B>) {
        let token = admitted.or(self.carried_token.as_ref());
        let inferred = self.rules.judge(answer);
        let (sale, evidence) = match (reported.items, inferred) {
            (Some(items), inferred) => {
                let order = reported.order.or(inferred.and_then(|sale| sale.order));
                (Sale { items, order }, Evidence::Reported)
            }
            (None, Some(sale)) => (Sale { order: reported.order.or(sale.order), ..sale }, Evidence::Inferred),
            (None, None) => return self.note_checkout_without_sale(token, answer),
        };
        if self.only_reads() && !self.may_show_new_sale(token, &sale, evidence) {
            return;
        }
        let purchase = (sale.items > 0).then(|| self.purchase(token, &sale, evidence));
        let order = sale.order.map(|name| Order::new(name, token.is_some(), self.only_reads()));
        match (token, purchase) {
            (Some(token), purchase) => {
                let result = if sale.items > 0 { CheckoutResult::Ordered } else { CheckoutResult::Answered };
                let (ends_turn, is_in_doubt) = (self.has_turn, false);
                let confirmation = if ends_turn { self.confirmation(token, result, answer) } else { None };
                let conclusion = Conclusion { ends_turn, sale: purchase, order, confirmation, is_in_doubt };
                self.handle.room.sales.conclude(token, conclusion);
            }
            (None, Some(purchase)) => self.handle.room.sales.record_sale(purchase, order),
            (None, None) => {}
        }
    }

    /// A confirmation page can be loaded again and again, and by anyone who has its address.
    fn may_show_new_sale(&self, token: Option<&Token>, sale: &Sale, evidence: Evidence) -> bool {
        let is_reload = token.is_some_and(|token| self.handle.room.visits.was_finished(token));
        // A buyer's turn may have run out while they were away paying.
        let has_had_turn = token.is_some_and(|token| !matches!(token.stage, Stage::Ticket(_)));
        match (evidence, &sale.order) {
            _ if self.has_turn => true,
            (Evidence::Reported, Some(_)) => true,
            (Evidence::Reported, None) => !is_reload,
            (Evidence::Inferred, Some(_)) => has_had_turn && !is_reload,
            (Evidence::Inferred, None) => false,
        }
    }

    /// Reports with one receipt are one sale.
    fn purchase(&self, token: Option<&Token>, sale: &Sale, evidence: Evidence) -> Purchase {
        let page_receipt = token.filter(|_| self.only_reads()).map(|token| match evidence {
            Evidence::Inferred => Receipt::of_turn(token.id, token.number),
            Evidence::Reported => Receipt::of_page(token.id, token.number, path_and_query(&self.uri)),
        });
        let (receipt, turn_receipt) = match &sale.order {
            // Some shops show their thank-you page for any order's name.
            Some(name) => (Receipt::of_order(name), page_receipt.filter(|_| evidence == Evidence::Inferred)),
            None => (page_receipt.unwrap_or_else(Receipt::unique), None),
        };
        Purchase {
            turn_receipt,
            user: token.and_then(|token| token.user.clone()),
            ..Purchase::new(receipt, sale.items)
        }
    }

    /// A checkout that is no sale may be no failure either.
    fn note_checkout_without_sale<B>(&self, token: Option<&Token>, answer: &Response<B>) {
        let Some(token) = token.filter(|_| self.is_checkout && self.has_turn) else { return };
        let is_in_doubt = answer.extensions().get::<Unanswered>().is_some()
            || answer.status() == StatusCode::GATEWAY_TIMEOUT
            || self.rules.cannot_judge(answer);
        // The sale is counted when that page is loaded. But after a second click, the browser never loads it.
        let leads_to_order =
            redirect(answer).is_some_and(|location| self.handle.config.is_confirmation(location));
        if is_in_doubt || leads_to_order {
            let result = if is_in_doubt { CheckoutResult::Unknown } else { CheckoutResult::Answered };
            let confirmation = self.confirmation(token, result, answer);
            let conclusion = Conclusion { confirmation, is_in_doubt, ..Conclusion::default() };
            self.handle.room.sales.conclude(token, conclusion);
        }
    }

    fn confirmation<B>(&self, token: &Token, result: CheckoutResult, answer: &Response<B>) -> Option<String> {
        // A page that shows the order is its confirmation. A checkout that is a GET must not be led back to itself.
        let this_page =
            (self.only_reads() && !self.is_checkout).then(|| local_path(path_and_query(&self.uri)));
        let location = redirect(answer).or(this_page.as_deref());
        let request = fingerprint(&self.method, &self.uri);
        Confirmation::new(token, request, result, location, answer.headers())
            .seal(&self.handle.keys, token.id)
    }
}

/// Where the answer sends a browser with a GET, or where it says that it has created something.
fn redirect<B>(answer: &Response<B>) -> Option<&str> {
    let location =
        answer.headers().get(LOCATION).filter(|_| matches!(answer.status().as_u16(), 201 | 301..=303));
    location.or(answer.headers().get("hx-redirect"))?.to_str().ok()
}

/// What the shop has told the gate in its answer's headers.
pub struct Reported {
    items: Option<u64>,
    order: Option<String>,
}

impl Reported {
    /// Reads `Ropeline-Done` and `Ropeline-Order`, and takes them out of the response.
    pub fn take_from(response: &mut HeaderMap) -> Self {
        let order = response.remove(headers::ORDER).and_then(|name| {
            let name = String::from_utf8_lossy(name.as_bytes());
            (!name.trim().is_empty()).then(|| bounded_order_name(name.trim()))
        });
        let items = response.remove(headers::DONE).map(|value| items_in(&value));
        Self { items, order }
    }

    /// For an answer that belongs to no room.
    pub fn warn_of_unrecorded(&self) {
        if let Some(items @ 1..) = self.items {
            tracing::warn!(
                items,
                "a sale is not recorded, since no room covers its path. Add the path to a room's \
                 `paths` and `bypass`"
            );
        }
    }
}

fn items_in(value: &HeaderValue) -> u64 {
    let items = value.to_str().unwrap_or_default().trim().parse().ok();
    items.filter(|items| *items <= MAX_COUNT).unwrap_or_else(|| {
        tracing::warn!(
            ?value,
            "Ropeline-Done must be the number of items sold. The turn is ended, and no sale is counted"
        );
        0
    })
}
