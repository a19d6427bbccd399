//! The waiting page: the built-in one, or the operator's template. `docs/page.md` lists the variables.

use std::sync::LazyLock;

use http::header::{ACCEPT_LANGUAGE, REFERER};
use http::{HeaderValue, StatusCode};
use minijinja::{Value, context};

use super::asker::Asker;
use super::language::Language;
use super::reply::{Content, HTML, JSON, Reply, reply};
use super::status::Status;
use super::submission::Submission;
use crate::config::Look;
use crate::room::{Outcome, State};
use crate::site::Entrance;
use crate::template::Template;
use crate::token::{Progress, Token};

static BUILT_IN: LazyLock<Option<Template>> = LazyLock::new(|| {
    Template::new(
        &compact(include_str!("page.html")).replace("/* page.css */", &compact(include_str!("page.css"))),
    )
    .ok()
});
static SCRIPT: LazyLock<String> = LazyLock::new(|| compact(include_str!("page.js")));

/// Drops indentation, and comments that have their lines to themselves.
fn compact(source: &str) -> String {
    let is_comment = |line: &str| ["//", "/**", "* ", "*/"].iter().any(|start| line.starts_with(start));
    source
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !is_comment(line))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Everything that a page shows.
struct Page<'a> {
    look: &'a Look,
    language: &'a Language,
    status: &'a Status<'a>,
    progress: Progress,
    /// The request's path and query.
    target: &'a str,
    /// A request that was not a GET must not be repeated by a reload.
    submission: Submission,
    route_prefix: &'a str,
    no_cookies: bool,
}

impl Page<'_> {
    /// The lowest position that the visitor has been told.
    fn position(&self) -> Option<u64> {
        self.status
            .position
            .map(|position| self.progress.lowest.map_or(position, |lowest| lowest.min(position)))
    }

    /// Makes a browser without scripts load the page again.
    fn refresh_tag(&self) -> Option<String> {
        if self.submission != Submission::None || self.no_cookies || self.status.state == State::LoginRequired
        {
            return None;
        }
        let after = self.status.poll_after_seconds? as u64;
        // The tag needs a URL, or a page whose address has a fragment would only scroll. A whole
        // path could name another host, as `//example.com` does, so only its last part is used.
        let (path, query) = self.target.split_at(self.target.find('?').unwrap_or(self.target.len()));
        let here = format!("./{}{query}", path.rsplit('/').next().unwrap_or_default());
        let here = here.replace('&', "&amp;").replace('"', "&quot;").replace('<', "&lt;");
        Some(format!("<noscript><meta http-equiv=\"refresh\" content=\"{after}; url={here}\"></noscript>"))
    }

    fn head(&self) -> String {
        let Self { status, submission, route_prefix, no_cookies, .. } = *self;
        let status = Status { position: self.position(), ..status.clone() };
        let data = serde_json::json!({
            "status": status,
            "first": self.progress.first,
            "submission": submission,
            "routes": route_prefix,
            "noCookies": no_cookies,
        });
        format!(
            "{}<link rel=\"icon\" href=\"data:,\">\n<script id=\"ropeline-data\" type=\"application/json\">[{},{}]</script>\n<script type=\"module\">{}</script>",
            self.refresh_tag().unwrap_or_default(),
            data.to_string().replace('<', "\\u003c"),
            self.language.json,
            *SCRIPT,
        )
    }

    /// In the operator's template.
    fn render_own(&self, template: &Template) -> Option<String> {
        let html = template.render(self.variables());
        if let Err(error) = &html
            && template.failure_warning.is_due()
        {
            let room = self.status.room;
            tracing::error!(room, "the template failed, so the built-in page is shown: {error}");
        }
        html.ok()
    }

    /// `page.js` chooses the same words.
    fn variables(&self) -> Value {
        let Self { look, language, status, .. } = *self;
        let position = self.position().filter(|_| !self.no_cookies);
        let state = match status.state {
            _ if self.no_cookies => "no_cookies",
            State::Early if position.is_none() => "draw",
            _ if status.ordered => "ordered",
            state => state.name(),
        };
        let in_line = matches!(state, "waiting" | "early" | "draw");
        let notices = [
            ("not_submitted", self.submission == Submission::NotSent),
            ("perhaps_submitted", self.submission == Submission::Doubtful),
            ("paused", status.paused && in_line),
            ("may_sell_out", status.may_sell_out),
        ];
        let notices = notices.iter().filter(|(_, shown)| *shown).map(|(key, _)| language.word(key));
        let wait = status.opens_in_seconds.or(status.eta_seconds).map(|seconds| language.span(seconds));
        let first = self.progress.first.or(position).unwrap_or(1).max(1);
        context! {
            head => Value::from_safe_string(self.head()),
            lang => language.tag,
            room => status.room,
            state => state,
            title => look.title.as_deref().unwrap_or(language.word("title")),
            message => look.message.as_deref().unwrap_or_default(),
            logo => look.logo.as_deref().unwrap_or_default(),
            color => look.color.as_deref().unwrap_or_default(),
            headline => language.word(state),
            detail => language.word(&format!("{state}_detail")),
            notice => notices.chain(status.message).collect::<Vec<_>>().join("\n"),
            position => position.map(|position| language.number(position)).unwrap_or_default(),
            waiting => language.number(status.waiting),
            wait => wait.as_deref().unwrap_or(language.word("unknown")),
            progress => 100 * first.saturating_sub(position.unwrap_or(first)) / first,
            labels => context! {
                position => language.word("position"),
                waiting => language.word("line"),
                wait => language.word(if status.opens_in_seconds.is_some() { "opens" } else { "wait" }),
                progress => language.word("progress"),
                back => language.word("back"),
                again => language.word("again"),
            },
        }
    }
}

pub fn render(
    asker: &Asker<'_>,
    entrance: &Entrance,
    outcome: &Outcome,
    status: &Status<'_>,
    code: StatusCode,
) -> Reply {
    let look = &entrance.config.look;
    let here = asker.head.uri.path_and_query().map_or("/", |target| target.as_str());
    // The page has refreshed itself, and the cookie that it set has not come back.
    let from_itself = asker.header(REFERER).is_some_and(|referer| asker.is_own(referer, here.as_bytes()));
    let page = Page {
        look,
        language: Language::choose(asker.header(ACCEPT_LANGUAGE).unwrap_or_default()),
        status,
        progress: outcome.token.as_ref().map(Token::progress).unwrap_or_default(),
        target: here,
        submission: if status.ordered { Submission::Ordered } else { asker.submission(entrance) },
        route_prefix: &asker.site.config.route_prefix,
        no_cookies: from_itself && asker.is_read_only() && outcome.issued && !asker.has_cookie(entrance),
    };
    let own = look.template.as_ref().and_then(|template| page.render_own(template));
    let Some(html) = own.or_else(|| BUILT_IN.as_ref()?.render(page.variables()).ok()) else {
        return reply(code, JSON, Content::Whole(status.json().into()));
    };
    let mut reply = reply(code, HTML, Content::Whole(html.into()));
    reply.headers_mut().insert(http::header::CONTENT_LANGUAGE, HeaderValue::from_static(page.language.tag));
    reply
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::template::sample_variables;

    #[test]
    fn a_template_is_tried_out_with_the_variables_of_a_real_page() {
        let status = Status {
            room: "shop",
            state: State::Waiting,
            position: Some(12_000),
            waiting: 48_211,
            eta_seconds: Some(160),
            poll_after_seconds: Some(15.0),
            paused: false,
            opens_in_seconds: None,
            may_sell_out: false,
            message: None,
            claim_id: None,
            error: None,
            ordered: false,
            confirmation: None,
        };
        let page = Page {
            look: &Look::default(),
            language: Language::choose(b""),
            status: &status,
            progress: Progress::default(),
            target: "/",
            submission: Submission::None,
            route_prefix: "/_ropeline",
            no_cookies: false,
        };
        let names = |variables: Value| -> Vec<Value> {
            let labels = variables.get_attr("labels").unwrap();
            variables.try_iter().unwrap().chain(labels.try_iter().unwrap()).collect()
        };
        assert_eq!(names(page.variables()), names(sample_variables()));
        assert!(BUILT_IN.as_ref().unwrap().render(page.variables()).unwrap().contains("ropeline-data"));
    }
}
