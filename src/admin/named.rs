//! What a route's path names.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use http::StatusCode;
use http::request::Parts;

use super::problem::Problem;
use crate::node::{Node, RoomHandle, Site};

/// Of the rooms that an error names.
const MAX_LISTED: usize = 20;

/// The room that the path names.
pub struct Named(pub Arc<RoomHandle>);

impl FromRequestParts<Arc<Node>> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<Node>) -> Result<Self, Problem> {
        let path = Path::<HashMap<String, String>>::from_request_parts(parts, node).await;
        let name = path.ok().and_then(|Path(mut path)| path.remove("room")).unwrap_or_default();
        let handle = find(&node.site.load(), &name)?;
        match handle.config.fault() {
            Some(fault) => {
                Err(Problem::new(StatusCode::CONFLICT, format!("this node cannot run the room: {fault}")))
            }
            None => Ok(Self(handle)),
        }
    }
}

pub fn find(site: &Site, name: &str) -> Result<Arc<RoomHandle>, Problem> {
    site.handle(name).cloned().ok_or_else(|| {
        if site.by_api.are_unknown {
            return Problem::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "Redis has yet to say which rooms were made by API",
            );
        }
        let mut names: Vec<&str> = site.handles().take(MAX_LISTED).map(|handle| handle.room.name()).collect();
        names.extend(site.handles().nth(MAX_LISTED).map(|_| "and more"));
        let rooms = if names.is_empty() {
            "There are none".into()
        } else {
            format!("The rooms are {}", names.join(", "))
        };
        Problem::new(StatusCode::NOT_FOUND, format!("there is no room of that name. {rooms}"))
    })
}
