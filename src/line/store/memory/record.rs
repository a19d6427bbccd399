//! One entry of the data file.

use serde::{Deserialize, Serialize};

use crate::line::model::{Number, Receipt, VisitorId};
use crate::line::store::{Adjusted, Sale};

/// Its JSON is part of the data file's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Sale(Sale),
    Sold(u64),
    Buyer {
        id: VisitorId,
        claim_id: Option<String>,
    },
    Receipt(Receipt),
    Invited {
        invitation: VisitorId,
        user: VisitorId,
    },
    Revoked {
        invitation: VisitorId,
        number: Number,
    },
    Adjusted(Adjusted),
    /// Saving it deletes all that a reset forgets.
    Reset(Number),
    Journal(String),
}
