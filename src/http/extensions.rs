//! What the gate and the proxy tell each other, in the extensions of a request or a response.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

/// A turn that stays active for as long as this is held.
pub trait HeldTurn: Send + Sync {
    /// Waits until the turn is over all the same, as when its visitor has bought or left.
    fn ended(&self) -> BoxFuture<'_, ()>;
}

/// On an admitted upgrade request. Whoever runs the tunnel holds it, and closes the tunnel when it ends.
#[derive(Clone)]
pub struct TunnelTurn {
    pub turn: Arc<dyn HeldTurn>,
}

/// On a response: how long the visitor took to send the request's body. That is not the shop's slowness.
#[derive(Clone)]
pub struct UploadTime(pub Duration);

/// On a response that the proxy made: the shop may have got the request, and has not answered it.
#[derive(Clone)]
pub struct Unanswered;
