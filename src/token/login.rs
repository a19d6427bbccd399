//! The shop's own login token, which names the user.

use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Validation};
use serde::Deserialize;

/// The longest `sub`, in bytes. It is also OpenID Connect's limit.
pub const MAX_USER: usize = 255;
/// In seconds, for a shop whose clock differs a little.
const LEEWAY: u64 = 5;

#[derive(Clone)]
pub struct Login {
    key: DecodingKey,
    validation: Validation,
}

#[derive(Deserialize)]
struct Claims {
    sub: Subject,
}

/// The standard asks for text, but many shops put their numeric user id there.
#[derive(Deserialize)]
#[serde(untagged)]
enum Subject {
    Text(String),
    Number(u64),
}

impl Claims {
    fn user(self) -> Option<String> {
        match self.sub {
            Subject::Text(text) => (1..=MAX_USER).contains(&text.len()).then_some(text),
            Subject::Number(number) => Some(number.to_string()),
        }
    }
}

impl Login {
    pub fn with_secret(secret: &str) -> Option<Self> {
        Some(Self::new(DecodingKey::from_secret(secret.as_bytes()).ok()?, Validation::new(Algorithm::HS256)))
    }

    /// The kind of key decides the algorithm, so a token cannot.
    pub fn with_public_key(pem: &[u8]) -> Option<Self> {
        let key = DecodingKey::from_rsa_pem(pem)
            .or(DecodingKey::from_ec_pem(pem))
            .or(DecodingKey::from_ed_pem(pem))
            .ok()?;
        let algorithm = match key.family() {
            AlgorithmFamily::Rsa => Algorithm::RS256,
            AlgorithmFamily::Ec => Algorithm::ES256,
            _ => Algorithm::EdDSA,
        };
        Some(Self::new(key, Validation::new(algorithm)))
    }

    fn new(key: DecodingKey, mut validation: Validation) -> Self {
        (validation.leeway, validation.validate_nbf, validation.validate_aud) = (LEEWAY, true, false);
        Self { key, validation }
    }

    pub fn require_issuer(&mut self, issuer: &str) {
        self.validation.set_issuer(&[issuer]);
        self.validation.required_spec_claims.insert("iss".into());
    }

    pub fn require_audience(&mut self, audience: &str) {
        self.validation.set_audience(&[audience]);
        self.validation.validate_aud = true;
        self.validation.required_spec_claims.insert("aud".into());
    }

    pub fn user(&self, token: &[u8]) -> Option<String> {
        jsonwebtoken::decode::<Claims>(token, &self.key, &self.validation).ok()?.claims.user()
    }

    /// All that a valid `token` says.
    pub fn claims(&self, token: &[u8]) -> Option<serde_json::Map<String, serde_json::Value>> {
        Some(jsonwebtoken::decode(token, &self.key, &self.validation).ok()?.claims)
    }

    /// Whether `token` proves that its bearer is not `user`. The usual case checks no signature.
    pub fn names_another(&self, token: &[u8], user: &str) -> bool {
        claimed_user(token).is_some_and(|claimed| claimed != user) && self.user(token).is_some()
    }

    /// Whether the shop once gave `token` to `user`. It may have expired since.
    pub fn was_issued_to(&self, token: &[u8], user: &str) -> bool {
        let mut validation = self.validation.clone();
        validation.validate_exp = false;
        let decoded = jsonwebtoken::decode::<Claims>(token, &self.key, &validation);
        decoded.ok().and_then(|decoded| decoded.claims.user()).is_some_and(|named| named == user)
    }
}

/// With no signature checked.
pub fn claimed_user(token: &[u8]) -> Option<String> {
    jsonwebtoken::dangerous::insecure_decode_claims(token).ok().and_then(Claims::user)
}
