//! Human checks. A provider's widget gives the visitor a response, and the provider says whether it is good.

mod provider;
mod verifier;

pub use provider::{Challenge, Provider, Verdict, When};
pub use verifier::{Attempt, Verifier};
