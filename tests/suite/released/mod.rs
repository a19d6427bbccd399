//! What the releases left behind in `tests/fixtures`, opened by the present binary.

mod every_release;
mod fairness;
mod fixtures;
mod lasting;
mod receipts;
