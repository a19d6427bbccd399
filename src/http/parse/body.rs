//! What is known of a request's body.

use bytes::Bytes;
use http::HeaderMap;
use sha2::{Digest, Sha256};

use super::multipart;

/// A longer body is not read.
pub const MAX_BODY: usize = 256 << 10;

pub enum SentBody {
    Empty,
    Whole(Bytes),
    /// There may be one, and we do not have all of it.
    Unknown,
}

impl SentBody {
    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Empty => Some(&[]),
            Self::Whole(bytes) => Some(bytes),
            Self::Unknown => None,
        }
    }

    /// The same for a form that is sent twice, although a browser makes up a multipart boundary each time.
    pub fn fingerprint(&self, headers: &HeaderMap) -> Option<[u8; 32]> {
        let (bytes, mut hash, mut start) = (self.bytes()?, Sha256::new(), 0);
        if let Some(delimiter) = multipart::boundary(headers).map(|boundary| format!("--{boundary}")) {
            for end in memchr::memmem::find_iter(bytes, &delimiter) {
                hash.update(Sha256::digest(&bytes[start..end]));
                start = end + delimiter.len();
            }
        }
        hash.update(Sha256::digest(&bytes[start..]));
        Some(hash.finalize().into())
    }
}
