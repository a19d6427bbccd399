//! A key that logins are signed with. Its kind decides which algorithms it takes, so no token can
//! have a public key used as a secret.

use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, DecodingKeyKind, Header};

/// In bytes: 2,048 to 8,192 bits.
const RSA_MODULUS: std::ops::RangeInclusive<usize> = 256..=1024;
/// In bytes: a point of P-384, the largest curve that is supported.
const LONGEST_POINT: usize = 97;

#[derive(Clone)]
pub struct Key {
    /// Its `kid`. A key from the config has none, and is tried whichever a token names.
    pub(super) id: Option<String>,
    /// A provider may allow only one of the algorithms of the key's kind.
    algorithm: Option<Algorithm>,
    pub(super) decoding: DecodingKey,
}

impl Key {
    pub fn from_secret(secret: &[u8]) -> Option<Self> {
        Some(Self { id: None, algorithm: None, decoding: DecodingKey::from_secret(secret).ok()? })
    }

    pub fn from_pem(pem: &[u8]) -> Option<Self> {
        let decoding = DecodingKey::from_rsa_pem(pem)
            .or(DecodingKey::from_ec_pem(pem))
            .or(DecodingKey::from_ed_pem(pem))
            .ok()?;
        let is_other_curve = decoding.family() == AlgorithmFamily::Ec
            && decoding.try_get_as_bytes().is_ok_and(|point| point.len() > LONGEST_POINT);
        (!is_other_curve).then_some(Self { id: None, algorithm: None, decoding })
    }

    /// None for a key that is not for signatures, or is of a kind that is not supported.
    pub(super) fn from_jwk(jwk: Jwk) -> Option<Self> {
        let common = &jwk.common;
        let is_for_signatures = matches!(common.public_key_use, None | Some(PublicKeyUse::Signature))
            && common.key_operations.as_ref().is_none_or(|uses| uses.contains(&KeyOperations::Verify));
        let is_supported = match &jwk.algorithm {
            AlgorithmParameters::RSA(_) => true,
            AlgorithmParameters::EllipticCurve(key) => {
                matches!(key.curve, EllipticCurve::P256 | EllipticCurve::P384)
            }
            AlgorithmParameters::OctetKeyPair(key) => key.curve == EllipticCurve::Ed25519,
            // With a secret that is published, anyone could sign.
            _ => false,
        };
        let algorithm = common.key_algorithm.map(Algorithm::try_from).transpose().ok()?;
        let mut decoding = DecodingKey::from_jwk(&jwk).ok().filter(|_| is_for_signatures && is_supported)?;
        if let DecodingKeyKind::RsaModulusExponent { n, e } = decoding.kind() {
            // Java's BigInteger puts a zero byte first, which the verifier would refuse.
            let modulus = n.strip_prefix(&[0]).unwrap_or(n);
            if !RSA_MODULUS.contains(&modulus.len()) {
                return None;
            }
            decoding = DecodingKey::from_rsa_raw_components(modulus, e);
        }
        Some(Self { id: jwk.common.key_id, algorithm, decoding })
    }

    /// Whether a token with this header may have been signed with it.
    pub(super) fn fits(&self, header: &Header) -> bool {
        let is_other_key = self.id.is_some() && header.kid.is_some() && self.id != header.kid;
        !is_other_key
            && self.decoding.family() == header.alg.family()
            && self.algorithm.is_none_or(|only| only == header.alg)
    }
}
