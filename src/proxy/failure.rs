//! Why a request got no answer from the shop.

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot connect: {0}")]
    Connect(#[from] std::io::Error),
    #[error("the connection failed: {0}")]
    Broken(#[from] hyper::Error),
    #[error("no answer within `upstream.timeout`")]
    Slow,
    #[error("the visitor's upload stopped")]
    Upload,
}
