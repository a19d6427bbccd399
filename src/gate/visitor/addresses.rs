//! Where a waiting page's refresh and link lead.
//!
//! Usually both load the same address again. But a form must not be sent again, and a page with no script
//! can remember things only in its address. Those go by way of the routes `wait` and `check`.

use http::Uri;
use http::header::REFERER;

use super::asker::Asker;
use super::detour::local_path;
use crate::node::RoomHandle;

/// The facts of `page/scene.rs` that a `note` can carry from one page to the next.
const NOTES: [&str; 3] = ["not_sent", "maybe_sent", "expired"];

impl Asker<'_> {
    /// What this request asked for, as a path that cannot be taken for another site's address.
    pub(super) fn own_address(&self) -> String {
        let target = self.head.uri.path_and_query().map_or("/", |target| target.as_str());
        // A browser removes the dot, and keeps both slashes.
        let dot = if target.starts_with("//") || target.starts_with("/\\") { "/." } else { "" };
        format!("{dot}{target}")
    }

    /// The page that a form was on, if the browser says so and it is one of ours.
    pub(super) fn form_address(&self) -> String {
        let page = self.header(REFERER).and_then(|referer| {
            let target = Uri::try_from(referer).ok()?.path_and_query()?.clone();
            self.is_own(referer, target.as_str().as_bytes()).then(|| local_path(target.as_str()))
        });
        page.unwrap_or_else(|| "/".into())
    }

    /// Of a request for one of our routes. The shop's own addresses may have the same parameters.
    pub(super) fn route_parameter(&self, name: &str) -> Option<String> {
        self.head.uri.path().strip_prefix(&self.site.config.route_prefix)?.strip_prefix('/')?;
        let mut query = form_urlencoded::parse(self.head.uri.query()?.as_bytes());
        Some(query.find(|(key, _)| key == name)?.1.into_owned())
    }

    /// The page says why an invitation's link has not worked.
    pub(super) fn is_about_link(&self) -> bool {
        let route = self.head.uri.path().strip_prefix(&self.site.config.route_prefix);
        route.is_some_and(|route| route.starts_with("/invite"))
    }

    /// The `to` of `wait`, `check` or `invite`.
    pub(super) fn destination(&self) -> Option<String> {
        Some(local_path(&self.route_parameter("to")?))
    }

    pub(super) fn note(&self) -> Option<&'static str> {
        let note = self.route_parameter("note")?;
        NOTES.into_iter().find(|known| *known == note)
    }

    /// The visitor has a form to send again, and must be told so before they are taken anywhere.
    pub(super) fn has_form_to_resend(&self) -> bool {
        matches!(self.note(), Some("not_sent" | "maybe_sent"))
    }

    /// The room's login page, which leads back to `onward`.
    pub(super) fn login_url_for(&self, handle: &RoomHandle, onward: &str) -> Option<String> {
        let url = handle.config.identity.as_ref()?.login_url.as_ref()?;
        // The shop may remove the dot that `own_address` puts in front of two slashes.
        let path = local_path(onward.strip_prefix("/./").unwrap_or(onward));
        Some(
            url.replace("{return_to}", &form_urlencoded::byte_serialize(path.as_bytes()).collect::<String>()),
        )
    }

    pub(super) fn route_url(&self, route: &str, handle: &RoomHandle, parameters: &[(&str, &str)]) -> String {
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("room", &handle.config.name)
            .extend_pairs(parameters)
            .finish();
        format!("{}/{route}?{query}", self.site.config.route_prefix)
    }
}
