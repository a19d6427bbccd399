//! Session tickets that every node with the same certificate can open, so that a browser's next connection
//! needs no signature wherever it lands.
//!
//! Whoever can open a ticket can pose as the server. So they are sealed under the certificate's private key, which
//! allows that anyway, and not under the `secret`, which an operator may have shared with the shop.

use std::fmt;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce};
use aws_lc_rs::hkdf::{HKDF_SHA256, Prk, Salt};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::ProducesTickets;

use crate::line::model::{Span, Timestamp};

/// The version of the format. Any other ticket fails to open, which costs its holder one full handshake.
const FORMAT: &[u8] = b"ropeline session ticket 1";
const LIFETIME: Span = Span::hours(12);

/// Makes a key for one ticket. With one key for all, ten million visitors would wear out its nonces.
type Seed = [u8; 16];

pub struct Tickets {
    master: Prk,
}

impl Tickets {
    pub fn sealed_under(key: &PrivateKeyDer<'_>) -> Self {
        Self { master: Salt::new(HKDF_SHA256, FORMAT).extract(key.secret_der()) }
    }

    fn cipher(&self, seed: &Seed) -> Option<(LessSafeKey, Nonce)> {
        let key = self.master.expand(&[seed], &AES_256_GCM).ok()?.into();
        Some((LessSafeKey::new(key), Nonce::assume_unique_for_key([0; NONCE_LEN])))
    }

    fn seal(&self, session: &[u8], now: Timestamp) -> Option<Vec<u8>> {
        let seed: Seed = rand::random();
        let (key, nonce) = self.cipher(&seed)?;
        let mut sealed = [&(now + LIFETIME).as_micros().to_be_bytes(), session].concat();
        key.seal_in_place_append_tag(nonce, Aad::empty(), &mut sealed).ok()?;
        Some([&seed[..], &sealed].concat())
    }

    fn open(&self, ticket: &[u8], now: Timestamp) -> Option<Vec<u8>> {
        let (seed, sealed) = ticket.split_first_chunk()?;
        let ((key, nonce), mut sealed) = (self.cipher(seed)?, sealed.to_vec());
        let opened = key.open_in_place(nonce, Aad::empty(), &mut sealed).ok()?;
        let (expires_at, session) = opened.split_first_chunk()?;
        (now.as_micros() < i64::from_be_bytes(*expires_at)).then(|| session.to_vec())
    }
}

impl ProducesTickets for Tickets {
    fn enabled(&self) -> bool {
        true
    }

    fn lifetime(&self) -> u32 {
        LIFETIME.seconds() as u32
    }

    fn encrypt(&self, session: &[u8]) -> Option<Vec<u8>> {
        self.seal(session, Timestamp::of_system())
    }

    fn decrypt(&self, ticket: &[u8]) -> Option<Vec<u8>> {
        self.open(ticket, Timestamp::of_system())
    }
}

impl fmt::Debug for Tickets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Tickets")
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use rustls::pki_types::pem::PemObject;

    use super::*;

    #[test]
    fn a_ticket_opens_only_whole_in_date_and_under_the_same_key() {
        let tickets = |key: &[u8]| Tickets::sealed_under(&PrivateKeyDer::Pkcs8(key.into()));
        let now = Timestamp::of_system();
        let ticket = tickets(b"ours").seal(b"session", now).unwrap();
        assert_eq!(tickets(b"ours").open(&ticket, now), Some(b"session".to_vec()));
        assert_eq!(tickets(b"theirs").open(&ticket, now), None);
        assert_eq!(tickets(b"ours").open(&ticket, now + LIFETIME), None);
        for length in 0..ticket.len() {
            assert_eq!(tickets(b"ours").open(&ticket[..length], now), None);
        }
    }

    #[test]
    fn a_ticket_of_release_0_1_0_opens_until_it_expires() {
        let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/d0f3074");
        let read = |name| std::fs::read(format!("{fixtures}/{name}")).unwrap();
        let told: serde_json::Value = serde_json::from_slice(&read("tokens.json")).unwrap();
        let issued_at = Timestamp::from_micros(told["session"]["issued_at"].as_i64().unwrap() * 1_000_000);
        let secret = STANDARD.decode(told["session"]["secret"].as_str().unwrap()).unwrap();

        let tickets = Tickets::sealed_under(&PrivateKeyDer::from_pem_slice(&read("session.key")).unwrap());
        let session = tickets.open(&read("session.ticket"), issued_at + Span::hours(11)).unwrap();
        assert!(session.windows(secret.len()).any(|bytes| bytes == secret), "it lacks the client's secret");
        assert_eq!(tickets.open(&read("session.ticket"), issued_at + Span::hours(13)), None);
    }
}
