//! The name under which a visitor stands in a line.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest, Sha256};

/// 14 characters are the most that Redis fits in a 16-byte allocation.
const LENGTH: usize = 14;
const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
/// Ends the id of an invitation, so that the store knows one with no record of it.
const INVITATION_MARK: &[u8; 3] = b"inv";

/// Up to 84 bits as URL-safe text: random, or a hash of the user or of an invitation's key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VisitorId([u8; LENGTH]);

impl VisitorId {
    pub fn random() -> Self {
        Self::from_bits(rand::random())
    }

    /// For a visitor with no login. 60 bits make a short reference, and among ten million others a newcomer
    /// meets their own id once in 10^11 times.
    pub fn anonymous() -> Self {
        Self::from_bits(rand::random::<u128>() >> 68)
    }

    /// The hash has no key, so that a user keeps one id across key rotations.
    pub fn hashed(text: &str) -> Self {
        Self::from_bits(Sha256::digest(text).iter().fold(0, |bits, byte| bits << 8 | u128::from(*byte)))
    }

    pub fn of_invitation(key: &str) -> Self {
        let Self(mut text) = Self::hashed(&format!("invitation {key}"));
        text[LENGTH - INVITATION_MARK.len()..].copy_from_slice(INVITATION_MARK);
        Self(text)
    }

    pub fn is_invitation(self) -> bool {
        self.0.ends_with(INVITATION_MARK)
    }

    pub fn from_bits(bits: u128) -> Self {
        Self(std::array::from_fn(|place| ALPHABET[(bits >> (6 * place)) as usize % 64]))
    }

    pub fn bits(self) -> u128 {
        /// Each character's place in the alphabet.
        const VALUES: [u8; 256] = {
            let (mut values, mut place) = ([0; 256], 0);
            while place < ALPHABET.len() {
                values[ALPHABET[place] as usize] = place as u8;
                place += 1;
            }
            values
        };
        self.0.iter().rfold(0, |bits, byte| bits << 6 | u128::from(VALUES[usize::from(*byte)]))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let bytes: [u8; LENGTH] = text.as_bytes().try_into().ok()?;
        // Without branches, which random characters would defeat.
        let is_valid = |byte: &u8| byte.is_ascii_alphanumeric() | (*byte == b'-') | (*byte == b'_');
        bytes.iter().fold(true, |valid, byte| valid & is_valid(byte)).then_some(Self(bytes))
    }

    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl fmt::Debug for VisitorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for VisitorId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for VisitorId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(<&str>::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("not a visitor id"))
    }
}
