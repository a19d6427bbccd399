//! Forward or hold.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;

use super::checkout::{self, Sequel, sequel};
use super::clearance::{Clearance, Pass};
use super::dry_run;
use super::triage::{Triage, triage};
use crate::gate::visitor::routes::{self, AnyBody, Started};
use crate::gate::visitor::{Asker, Reply, error};
use crate::line::model::{LineId, Number, VisitorId};
use crate::line::room::{Outcome, Purpose, Reason, State};
use crate::line::store::{Entry, NetworkUse};
use crate::line::token::{Token, Unreadable};
use crate::node::{Node, RoomHandle, network};

/// A network is forgotten after a minute with no request, so a try before that may well succeed.
const RETRY_NETWORK: Duration = Duration::from_secs(15);

pub enum Decision {
    Reply(Reply),
    Forward(Clearance),
    /// The rest need the store.
    Route(routes::Pending),
    Ask(Arc<RoomHandle>, Question),
    /// It goes on once it is its turn's only checkout.
    Checkout(Clearance),
}

pub enum Question {
    /// Which of the browser's tokens counts?
    Choose,
    /// Where does this token stand?
    Look(Shown),
    Join(Entry),
    /// The shop has just ended the token's turn. Is this a second click?
    InGrace(Token),
    /// The same for a checkout whose token is of no more use.
    LateCheckout(Token),
    /// The turn needs its user's login. Is this one signed with a key that the provider has just added?
    NewKey(Box<Outcome>),
    /// May the pass be used on this network too?
    Roam(Box<(Pass, Roaming)>),
}

pub struct Roaming {
    network: IpAddr,
    has_turn: bool,
}

pub struct Shown {
    token: Token,
    /// The visitor's cookies are to be set again, whether or not the token is renewed.
    must_send: bool,
    /// The token is a user's, and came in a cookie without their login.
    lacks_login: bool,
}

impl Shown {
    /// A prefetch, or a stranger at the user's browser, must not take the turn.
    fn purpose(&self, asker: &Asker<'_>) -> Purpose {
        let only_looks = self.lacks_login || (self.token.taken_at().is_none() && asker.is_prefetch());
        if only_looks { Purpose::Poll } else { Purpose::Enter }
    }
}

/// Decides from memory, where that is enough.
pub fn decide(asker: &Asker<'_>, node: &Arc<Node>) -> Decision {
    match triage(asker, &asker.target()) {
        Triage::OurRoute => match routes::start(asker, node) {
            Started::Answered(reply) => Decision::Reply(reply),
            Started::Pending(pending) => Decision::Route(pending),
        },
        Triage::Refused(StatusCode::SERVICE_UNAVAILABLE, _) => Decision::Reply(asker.not_ready()),
        Triage::Refused(code, message) => Decision::Reply(error(code, message)),
        Triage::Uncovered => forward(Clearance::uncovered(asker)),
        Triage::Exempt(handle, _) => forward(Clearance::exempt(asker, handle)),
        Triage::Gated(handle) if handle.room.is_observing() => {
            Decision::Forward(dry_run::clear(asker, handle, entry(asker)))
        }
        Triage::Gated(handle) => at_entrance(asker, handle),
    }
}

fn forward(clearance: Clearance) -> Decision {
    if clearance.checkout_of().is_some() {
        Decision::Checkout(clearance)
    } else {
        Decision::Forward(clearance)
    }
}

fn turn_away(asker: &Asker<'_>, handle: &RoomHandle, outcome: impl Into<Outcome>) -> Decision {
    Decision::Reply(asker.turn_away(handle, &outcome.into()))
}

fn at_entrance(asker: &Asker<'_>, handle: &Arc<RoomHandle>) -> Decision {
    let token = match asker.token(handle) {
        Ok(token) => token,
        Err(Unreadable::Invalid) => return without_token(asker, handle),
        Err(Unreadable::Newer) => return Decision::Reply(asker.refuse_newer_token()),
    };
    if let Err(wait) = asker.site.limiters.requests.check(&token.id) {
        return turn_away(asker, handle, Outcome::limited(wait));
    }
    if asker.has_unsettled_cookies(handle, &token) {
        return Decision::Ask(handle.clone(), Question::Choose);
    }
    with_token(asker, handle, token, false)
}

fn with_token(asker: &Asker<'_>, handle: &Arc<RoomHandle>, token: Token, must_send: bool) -> Decision {
    let shown = Shown { lacks_login: !asker.may_shop_as(handle, &token), token, must_send };
    match handle.room.recall(&shown.token, shown.purpose(asker)) {
        Some(outcome) => by_standing(asker, handle, shown, outcome),
        None => Decision::Ask(handle.clone(), Question::Look(shown)),
    }
}

fn by_standing(asker: &Asker<'_>, handle: &Arc<RoomHandle>, shown: Shown, mut outcome: Outcome) -> Decision {
    outcome.issued |= shown.must_send;
    let may_pass = outcome.state == State::Admitted || outcome.in_grace;
    if may_pass && shown.lacks_login {
        let refusal = Outcome { state: State::LoginRequired, ..outcome };
        return match asker.lacks_login_key(handle) {
            true => Decision::Ask(handle.clone(), Question::NewKey(refusal.into())),
            false => turn_away(asker, handle, refusal),
        };
    }
    if outcome.state == State::Admitted && shown.purpose(asker) != Purpose::Enter {
        return turn_away(asker, handle, Outcome { state: State::Waiting, position: Some(1), ..outcome });
    }
    let is_over = outcome.is_void() || outcome.in_grace;
    let may_be_second_click = is_over
        && !asker.is_read_only()
        && !shown.lacks_login
        && (outcome.in_grace || handle.config.is_checkout(&asker.target()));
    if may_be_second_click {
        let question = if outcome.in_grace { Question::InGrace } else { Question::LateCheckout };
        return Decision::Ask(handle.clone(), question(shown.token));
    }
    if outcome.is_void() { without_token(asker, handle) } else { follow(asker, handle, outcome) }
}

fn follow(asker: &Asker<'_>, handle: &Arc<RoomHandle>, outcome: Outcome) -> Decision {
    // A WebSocket starts with a GET, but can go on to buy.
    let only_reads = || asker.is_read_only() && !asker.has(http::header::UPGRADE);
    match outcome {
        Outcome { state: State::Admitted, token: Some(token), issued, .. } => {
            by_pass(asker, handle, Pass { token, issued }, true)
        }
        Outcome { in_grace: true, token: Some(token), issued, .. } if only_reads() => {
            by_pass(asker, handle, Pass { token, issued }, false)
        }
        outcome => turn_away(asker, handle, outcome),
    }
}

fn by_pass(asker: &Asker<'_>, handle: &Arc<RoomHandle>, pass: Pass, has_turn: bool) -> Decision {
    if handle.config.settings.rules.networks_per_pass.is_some()
        && let Some(network) = asker.source.client.map(network)
        && !handle.room.is_known_network(pass.token.id, network)
    {
        return Decision::Ask(handle.clone(), Question::Roam((pass, Roaming { network, has_turn }).into()));
    }
    forward(Clearance::by_pass(asker, handle, pass, has_turn))
}

async fn roam(asker: &Asker<'_>, handle: &Arc<RoomHandle>, pass: Pass, roaming: Roaming) -> Decision {
    let Roaming { network, has_turn } = roaming;
    let network_use = NetworkUse { id: pass.token.id, network: asker.site.keys.network_hash(network.into()) };
    if handle.room.check_network(network_use, network).await {
        return forward(Clearance::by_pass(asker, handle, pass, has_turn));
    }
    turn_away(
        asker,
        handle,
        Outcome { reason: Some(Reason::TooManyNetworks), ..Outcome::limited(RETRY_NETWORK) },
    )
}

/// A preflight, a sub-resource and a prefetch are nobody's arrival, and take neither a place nor a turn.
fn without_token(asker: &Asker<'_>, handle: &Arc<RoomHandle>) -> Decision {
    let (is_preflight, is_prefetch) = (asker.is_preflight(), asker.is_prefetch());
    if !is_preflight && !is_prefetch && !asker.is_sub_resource() {
        return Decision::Ask(handle.clone(), Question::Join(entry(asker)));
    }
    // A prefetched page would later be shown to someone who has not signed in.
    let needs_login = is_prefetch && handle.config.identity.is_some();
    let limit = |client| asker.site.limiters.tokenless.check(&network(client)).err();
    match asker.source.client.and_then(limit) {
        Some(wait) => turn_away(asker, handle, Outcome::limited(wait)),
        None if is_preflight || (handle.room.is_quiet() && !needs_login) => {
            forward(Clearance::exempt(asker, handle))
        }
        None => turn_away(asker, handle, handle.room.refusal(LineId::ORDINARY).unwrap_or(State::None)),
    }
}

fn entry(asker: &Asker<'_>) -> Entry {
    if !asker.is_read_only() && asker.is_cross_site() {
        // The browser may have held back its cookie, which a new one would overwrite.
        Entry::Once
    } else if asker.is_person() {
        Entry::PageLoad
    } else {
        Entry::Request
    }
}

impl Decision {
    /// Waits for the store, if the decision needs it.
    pub async fn settle(mut self, asker: &Asker<'_>, body: &mut AnyBody) -> Result<Clearance, Reply> {
        loop {
            self = match self {
                Self::Forward(clearance) => return Ok(clearance),
                Self::Reply(reply) => return Err(reply),
                Self::Checkout(clearance) => return Box::pin(checkout::take_lock(asker, clearance)).await,
                Self::Route(pending) => return Err(pending.finish(asker, body).await),
                Self::Ask(handle, question) => ask(asker, &handle, question).await,
            }
        }
    }
}

/// The rare questions are boxed, so that the future of the common ones stays small.
async fn ask(asker: &Asker<'_>, handle: &Arc<RoomHandle>, question: Question) -> Decision {
    match question {
        Question::Look(shown) => {
            let outcome = handle.room.ask(&shown.token, shown.purpose(asker)).await;
            by_standing(asker, handle, shown, outcome)
        }
        Question::Join(entry) => join(asker, handle, entry, VisitorId::anonymous()).await,
        Question::Choose => match Box::pin(asker.settle_cookies(handle)).await {
            Some(token) => with_token(asker, handle, token, true),
            None => without_token(asker, handle),
        },
        Question::InGrace(token) => Box::pin(in_grace(asker, handle, token)).await,
        Question::LateCheckout(token) => Box::pin(late_checkout(asker, handle, token)).await,
        Question::NewKey(refusal) => Box::pin(with_new_key(asker, handle, *refusal)).await,
        Question::Roam(question) => Box::pin(roam(asker, handle, question.0, question.1)).await,
    }
}

async fn with_new_key(asker: &Asker<'_>, handle: &Arc<RoomHandle>, refusal: Outcome) -> Decision {
    match asker.await_login_key(handle).await {
        // The refusal may hold a renewed token, which must not be lost.
        Err(retry) => {
            turn_away(asker, handle, Outcome { token: refusal.token, issued: refusal.issued, ..*retry })
        }
        Ok(()) if asker.lacks_login_key(handle) => turn_away(asker, handle, refusal),
        // The login may turn out to be another user's, so all is decided again.
        Ok(()) => at_entrance(asker, handle),
    }
}

async fn join(asker: &Asker<'_>, handle: &Arc<RoomHandle>, entry: Entry, id: VisitorId) -> Decision {
    let outcome = asker.join_as(handle, entry, id).await;
    // The user has bought, perhaps by the first click of two that both came with no token.
    if outcome.state == State::Done
        && !asker.is_read_only()
        && let Some(user) = asker.newcomer(handle, entry)
        && let Sequel::Repeat(reply) = Box::pin(sequel(asker, handle, user.id, Number::default())).await
    {
        return Decision::Reply(reply);
    }
    match (entry, outcome.state) {
        (Entry::Once, State::Full) => turn_away(asker, handle, State::None),
        (Entry::Once, _) => follow(asker, handle, Outcome { issued: false, ..outcome }),
        _ => follow(asker, handle, outcome),
    }
}

async fn in_grace(asker: &Asker<'_>, handle: &Arc<RoomHandle>, token: Token) -> Decision {
    let may_shop_again =
        handle.config.identity.is_none() && handle.room.snapshot().view.rules.stock.is_none();
    match sequel(asker, handle, token.id, token.number).await {
        Sequel::Repeat(reply) => return Decision::Reply(reply),
        Sequel::Unrelated if may_shop_again => {}
        Sequel::Unrelated | Sequel::Unknown => return turn_away(asker, handle, State::Done),
    }
    // The finished pass still loads the confirmation page, and still shows a second click for what it
    // is. So no ticket replaces it, and nor does the turn of a script, which may be that page's own.
    let outcome = asker.join(handle, Entry::Once).await;
    let is_script = asker.is_browser() && !asker.is_page_load();
    match outcome.state {
        State::Admitted => follow(asker, handle, Outcome { issued: !is_script, ..outcome }),
        _ => turn_away(asker, handle, State::Done),
    }
}

/// Both clicks of a double click show the same dead token. So the id under which they join follows
/// from it, and they get one turn between them.
async fn late_checkout(asker: &Asker<'_>, handle: &Arc<RoomHandle>, token: Token) -> Decision {
    let next_id = token.id.after(token.number);
    for (id, number) in [(token.id, token.number), (next_id, Number::default())] {
        if let Sequel::Repeat(reply) = sequel(asker, handle, id, number).await {
            return Decision::Reply(reply);
        }
    }
    join(asker, handle, entry(asker), next_id).await
}
