//! `ropeline orders` and `ropeline cancel`.

use clap::Args;
use http::Method;
use serde_json::Value;

use super::api::{Api, Gateway, Target, escape};
use super::output::say;
use crate::admin::orders::{CancelledOrder, UnknownOrder, UnknownOrders};

const HOW_TO_SETTLE: &str = "Look for each in the shop. Report one that it has with POST /api/rooms/ROOM/sales, \
                             and `ropeline cancel` the rest.";

#[derive(Args)]
pub struct CancelOptions {
    /// The shop's name for it, or the one that `ropeline orders` prints
    #[arg(allow_hyphen_values = true)]
    order: String,
    /// Optional if there is one room
    #[arg(long, value_name = "ROOM")]
    room: Option<String>,
    #[command(flatten)]
    gateway: Gateway,
}

pub async fn list(target: Target) -> anyhow::Result<()> {
    let api = Api::find(&target.gateway)?;
    let path = api.room_path(target.room()).await? + "/orders";
    let answer = api.call(Method::GET, &path, &Value::Null).await?;
    if target.gateway.json {
        return say(&serde_json::to_string_pretty(&answer)?);
    }
    let UnknownOrders { unknown } = serde_json::from_value(answer)?;
    for UnknownOrder { order, visitor, user, sent_at, .. } in &unknown {
        let user = user.as_ref().map(|user| format!(", user {user:?}")).unwrap_or_default();
        say(&format!("{order}  sent at {sent_at:.19}Z by visitor {visitor}{user}"))?;
    }
    say(if unknown.is_empty() { "No order's outcome is unknown." } else { HOW_TO_SETTLE })
}

pub async fn cancel(options: CancelOptions) -> anyhow::Result<()> {
    let api = Api::find(&options.gateway)?;
    let path = format!("{}/orders/{}", api.room_path(options.room.as_deref()).await?, escape(&options.order));
    let answer = api.call(Method::DELETE, &path, &Value::Null).await?;
    if options.gateway.json {
        return say(&serde_json::to_string_pretty(&answer)?);
    }
    say(&match serde_json::from_value(answer)? {
        CancelledOrder { order, repeat: true, .. } => format!("{order} was cancelled already."),
        CancelledOrder { order, items: 0, .. } => format!("Cancelled {order}. It no longer holds anything."),
        CancelledOrder { order, items, .. } => {
            format!("Cancelled {order}. {items} item(s) are back on sale.")
        }
    })
}
