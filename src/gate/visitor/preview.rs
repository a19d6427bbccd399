//! Chat apps and social networks, which fetch a link to show its title and picture.

use http::header::USER_AGENT;

use super::asker::Asker;
use super::headers::FETCH_MODE;

/// Parts of their user agents, in lower case. iMessage and LINE pass for Facebook's, and Signal for WhatsApp's.
const PREVIEWERS: [&str; 13] = [
    "facebookexternalhit",
    "twitterbot",
    "slackbot",
    "discordbot",
    "telegrambot",
    "linkedinbot",
    "whatsapp/",
    "kakaotalk-scrap",
    "skypeuripreview",
    "pinterestbot",
    "redditbot",
    "mastodon/",
    "bluesky cardyb",
];

impl Asker<'_> {
    /// Many of them accept anything, and show no preview of an answer that is not a success.
    pub(super) fn is_link_previewer(&self) -> bool {
        if !self.is_read_only() || self.has(FETCH_MODE) {
            return false;
        }
        let agent = String::from_utf8_lossy(self.header(USER_AGENT).unwrap_or_default()).to_ascii_lowercase();
        PREVIEWERS.iter().any(|previewer| agent.contains(previewer))
    }
}
