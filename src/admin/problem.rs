//! The admin API's errors.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde::Serialize;

use crate::config::Mistakes;
use crate::line::room::Room;
use crate::line::store::{StoreError, Stored};
use crate::node::Refusal;

/// Why a request was refused. Nothing has changed, unless `unconfirmed` says that it may have.
#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct Problem {
    #[serde(skip)]
    status: StatusCode,
    error: String,
    /// The field whose value is wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    /// Present, and true, if Redis stopped answering while the change was on its way.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    unconfirmed: bool,
}

impl Problem {
    pub fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self { status, error: error.into(), field: None, unconfirmed: false }
    }

    pub fn in_field(field: &str, fix: impl std::fmt::Display) -> Self {
        Self {
            field: Some(field.to_owned()),
            ..Self::new(StatusCode::BAD_REQUEST, format!("{field}: {fix}"))
        }
    }

    fn unconfirmed(error: &StoreError) -> Self {
        let error = format!(
            "Redis has not confirmed the change: {error}. It may yet take effect, and is safe to send again"
        );
        Self { unconfirmed: true, ..Self::new(StatusCode::SERVICE_UNAVAILABLE, error) }
    }
}

/// Makes a change in the room's store. One that fails on its way there may have been made.
pub async fn changing<T>(room: &Room, change: impl Future<Output = Stored<T>>) -> Result<T, Problem> {
    if let Some(outage) = &room.snapshot().view.outage {
        return Err(outage.error().into());
    }
    change.await.map_err(|error| Problem::unconfirmed(&error))
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        let text = match error {
            StoreError::Unwritable(cause) => cause,
            error => format!("Redis is down: {error}. Try again when it is back"),
        };
        Self::new(StatusCode::SERVICE_UNAVAILABLE, text)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::Mistakes(Mistakes { text, field }) => {
                return Self { field: Some(field), ..Self::new(StatusCode::BAD_REQUEST, text) };
            }
            Refusal::Store(error) => return error.into(),
            Refusal::Unconfirmed(error) => return Self::unconfirmed(&error),
            Refusal::Unknown => StatusCode::NOT_FOUND,
            Refusal::InFile | Refusal::Unexpected | Refusal::TooLarge | Refusal::Busy => StatusCode::CONFLICT,
            Refusal::Failed(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, refusal.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}
