//! Tickets and passes, and their form as JWTs. `docs/formats.md` lists the claims.
//!
//! The header is fixed, so it is compared and never parsed, and no token can choose its algorithm.
//! The HMAC keys are prepared once, which a general JWT library does for every token.

mod claims;
pub mod login;
#[cfg(test)]
mod tests;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use claims::Claims;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::queue::{DRAW_SCORES, Micros, VisitorId};

/// `{"alg":"HS256"}`, and the dot after it.
const HEADER: &str = "eyJhbGciOiJIUzI1NiJ9.";
/// Room for the longest room and user names, even with every character escaped.
const MAX_LENGTH: usize = 2800;

type Key = Hmac<Sha256>;

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub id: VisitorId,
    /// When it was first issued. A reset, or the end of its turn, voids all numbers up to then.
    pub number: Micros,
    /// Its place in line. Without one, it never brings back a place.
    pub score: Option<Micros>,
    /// When the store was last told of its visitor.
    pub reported_at: Micros,
    pub expires_at: Micros,
    pub user: Option<String>,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Ticket(Progress),
    /// A turn that waits for its visitor. After `until`, the token is a ticket again.
    Held {
        until: Micros,
    },
    Taken {
        at: Micros,
    },
}

/// What a ticket remembers, so that no node has to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    /// The first position that the visitor was told.
    pub first: Option<u64>,
    /// The lowest.
    pub lowest: Option<u64>,
    /// Set on a ticket issued without the store: when it may enter, if the store stays away.
    pub due: Option<Micros>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Invalid,
    /// Signed by us, in a later format. It must not be replaced.
    Newer,
}

pub struct Keys {
    signing: Key,
    previous: Vec<Key>,
}

impl Keys {
    pub fn new(secret: &str, previous: &[String]) -> Self {
        #[allow(clippy::expect_used, reason = "HMAC is defined for a key of any length")]
        let key = |secret: &str| Key::new_from_slice(secret.as_bytes()).expect("a key");
        Self { signing: key(secret), previous: previous.iter().map(|secret| key(secret)).collect() }
    }

    pub fn sign(&self, room: &str, token: &Token) -> String {
        let score = token.score.map(|score| mask(&self.signing, token, score));
        let mut json = Vec::with_capacity(256);
        // Writing plain fields to a vector cannot fail.
        let _ = serde_json::to_writer(&mut json, &Claims::of(room, token, score));
        let mut text = String::with_capacity(HEADER.len() + json.len() * 4 / 3 + 48);
        text.push_str(HEADER);
        BASE64.encode_string(json, &mut text);
        let signature = sign(&self.signing, text.as_bytes());
        text.push('.');
        BASE64.encode_string(signature, &mut text);
        text
    }

    /// Checks the signature and the room. Expiry is the room's business, since it has the clock.
    pub fn verify(&self, room: &str, text: &[u8]) -> Result<Token, Unreadable> {
        let (key, json) = self.open(text).ok_or(Unreadable::Invalid)?;
        let mut token = Claims::read(room, &json)?;
        token.score = token.score.map(|score| mask(key, &token, score));
        Ok(token)
    }

    /// The key that signed it, and its claims.
    fn open(&self, text: &[u8]) -> Option<(&Key, String)> {
        let (signed, signature) = text.split_at_checked(text.len().checked_sub(44)?)?;
        let claims = signed.strip_prefix(HEADER.as_bytes()).filter(|_| text.len() <= MAX_LENGTH)?;
        let mut tag = [0; 32];
        BASE64.decode_slice(signature.strip_prefix(b".")?, &mut tag).ok()?;
        let mut keys = std::iter::once(&self.signing).chain(&self.previous);
        let key = keys.find(|&key| key.clone().chain_update(signed).verify(&tag.into()).is_ok())?;
        Some((key, String::from_utf8(BASE64.decode(claims).ok()?).ok()?))
    }

    /// A visitor's score in the draw for one opening. Asking again gives the same one.
    pub fn draw(&self, room: &str, opens_at: Micros, id: VisitorId) -> Micros {
        below_timed_scores(&self.signing, &format!("draw {room} {opens_at} {}", id.as_str())).max(1)
    }

    /// The admin token of an operator who has set none.
    pub fn admin_token(&self) -> String {
        BASE64.encode(sign(&self.signing, b"admin token"))
    }
}

fn sign(key: &Key, message: &[u8]) -> [u8; 32] {
    key.clone().chain_update(message).finalize().into_bytes().into()
}

/// Hides a lottery score from its holder, or uncovers it again. A timed score is no secret.
fn mask(key: &Key, token: &Token, score: Micros) -> Micros {
    if score >= DRAW_SCORES {
        return score;
    }
    score ^ below_timed_scores(key, &format!("mask {} {}", token.id.as_str(), token.number))
}

fn below_timed_scores(key: &Key, message: &str) -> Micros {
    let hash = sign(key, message.as_bytes());
    hash.iter().fold(0, |bits, byte| (bits << 8 | Micros::from(*byte)) % DRAW_SCORES)
}

/// 256 random bits as text.
pub fn new_secret() -> String {
    BASE64.encode(rand::random::<[u8; 32]>())
}
