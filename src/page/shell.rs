//! The page's HTML, built in or from the operator's template. `script/view.js` fills in the same parts.

use super::asset::Asset;
use super::language::Language;
use super::logo::Logo;
use super::look::Look;
use super::parts::{Labels, Parts};
use super::scene::{self, Scene};
use super::template::{HEAD_MARK, Template};
use crate::line::room::State;

/// With no icon named, a browser would ask the shop for one.
const NO_ICON: &str = "<link rel=\"icon\" href=\"data:,\">";
/// With no estimate, a visitor is told of a closing time that is this near, in seconds.
const CLOSES_SOON: u64 = 3600;

/// Where a visitor stands.
#[derive(Clone, Copy, Default)]
pub struct Figures<'a> {
    pub position: Option<u64>,
    /// The position at which they began.
    pub first: Option<u64>,
    pub waiting: u64,
    pub eta_seconds: Option<u64>,
    pub opens_in_seconds: Option<u64>,
    pub closes_in_seconds: Option<u64>,
    pub closes_at: Option<jiff::Timestamp>,
    pub paused: bool,
    pub may_sell_out: bool,
    pub lane: Option<&'a str>,
    pub is_behind_others: bool,
    pub has_challenge: bool,
    /// It is the name of a word.
    pub reason: Option<&'static str>,
    pub reference: Option<&'a str>,
    /// The operator's live message.
    pub message: Option<&'a str>,
}

/// Everything that one page is made from.
#[derive(Clone)]
pub struct Page<'a> {
    pub look: &'a Look,
    pub language: &'a Language,
    pub route_prefix: &'a str,
    pub room: &'a str,
    pub state: State,
    pub figures: Figures<'a>,
    /// The facts that come from the request, and not from the status. `scene.rs` lists them.
    pub circumstances: &'a [&'static str],
    /// Where the scene's link leads, unless it is for signing in.
    pub onward: &'a str,
    pub login_url: Option<&'a str>,
    /// After how many seconds, and where to, unless the script runs.
    pub refresh: Option<(u64, String)>,
    /// JSON for the script.
    pub data: &'a str,
    /// The client may be making a preview of the link.
    pub with_preview: bool,
}

/// Compiles the operator's template, and tries it out in every state, with and without a look.
pub fn read_template(source: &str) -> Result<Template, String> {
    let template = Template::compile(source)?;
    let text = || Some("Text".to_owned());
    let (logo, brand) = (Some(Logo::at("https://shop.example/logo.png")), super::look::Brand::parse("#000"));
    let looks = [Look::default(), Look { title: text(), message: text(), logo, brand, ..Look::default() }];
    let figures =
        Figures { position: Some(12_000), waiting: 48_211, eta_seconds: Some(160), ..Figures::default() };
    let mut samples = Vec::new();
    for state in [State::Waiting].into_iter().chain(State::ALL) {
        for look in &looks {
            let page = Page {
                look,
                language: Language::english(),
                route_prefix: "/_ropeline",
                room: "shop",
                state,
                figures,
                circumstances: &[],
                onward: "/",
                login_url: None,
                refresh: None,
                data: "{}",
                with_preview: false,
            };
            samples.push(page.parts().into_variables(page.head_for(&template)));
        }
    }
    template.try_out(&samples)?;
    Ok(template)
}

/// For an attribute in double quotes.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('"', "&quot;").replace('<', "&lt;")
}

impl Page<'_> {
    pub fn scene(&self) -> &'static Scene {
        scene::choose(&self.facts())
    }

    fn facts(&self) -> Vec<&'static str> {
        let figures = &self.figures;
        let (eta, closes_in) = (figures.eta_seconds, figures.closes_in_seconds);
        let from_status = [
            (self.state.name(), true),
            ("placed", figures.position.is_some()),
            ("estimated", eta.is_some()),
            ("opening", figures.opens_in_seconds == Some(0)),
            ("paused", figures.paused),
            ("lane", figures.lane.is_some()),
            ("last", figures.lane == Some("last")),
            ("others_first", figures.is_behind_others),
            ("challenge", figures.has_challenge),
            ("reason", figures.reason.is_some()),
            ("may_sell_out", figures.may_sell_out),
            ("may_close", eta.zip(closes_in).is_some_and(|(eta, closes_in)| eta > closes_in)),
            ("closes_soon", closes_in.is_some_and(|closes_in| closes_in < CLOSES_SOON)),
        ];
        let holding = from_status.into_iter().filter(|(_, holds)| *holds).map(|(fact, _)| fact);
        holding.chain(self.circumstances.iter().copied()).collect()
    }

    pub fn render(&self) -> String {
        let own = self.look.template.as_ref().and_then(|template| self.render_own(template));
        own.unwrap_or_else(|| self.render_built_in())
    }

    fn render_own(&self, template: &Template) -> Option<String> {
        let html = template.render(self.parts().into_variables(self.head_for(template)));
        if let Err(error) = &html
            && template.failure_warning.is_due()
        {
            tracing::error!(room = self.room, "the template failed, so the built-in page is shown: {error}");
        }
        html.ok()
    }

    /// Its script comes last, so that the page shows before that has arrived.
    fn render_built_in(&self) -> String {
        let (styles, preview) = (self.url(self.look.styles()), self.preview());
        let head = ["<link rel=\"stylesheet\" href=\"", &styles, "\">", NO_ICON, &preview].concat();
        self.with_scripts(self.parts().built_in_page(&head))
    }

    fn head_for(&self, template: &Template) -> String {
        let preview = if template.has_preview { String::new() } else { self.preview() };
        self.with_scripts(format!("{NO_ICON}{preview}"))
    }

    fn url(&self, asset: &Asset) -> String {
        asset.url(self.route_prefix, self.room)
    }

    /// A script can fail to run where scripts are on, so the refresh cannot be inside `<noscript>`. Nor can
    /// a refresh be called off. So the script, once it runs, writes a `<noscript>` in front of it, which the
    /// end tag here closes.
    fn with_scripts(&self, mut html: String) -> String {
        let (data, script) = (self.data.replace('<', "\\u003c"), self.url(&self.language.script));
        html.extend(["<script id=\"", HEAD_MARK, "\" type=\"application/json\">", &data, "</script>"]);
        html.extend(["<script src=\"", &script, "\"></script>"]);
        if let Some((after, url)) = &self.refresh {
            let (after, url) = (after.to_string(), escape(url));
            html.extend(["<meta http-equiv=\"refresh\" content=\"", &after, "; url=", &url, "\">"]);
        }
        html + "<noscript></noscript>"
    }

    fn title(&self) -> &str {
        self.look.title.as_deref().unwrap_or(self.language.word("title"))
    }

    fn preview(&self) -> String {
        if !self.with_preview {
            return String::new();
        }
        let logo = match &self.look.logo {
            Some(Logo::Url(url)) => Some(url.as_str()),
            _ => None,
        };
        let tags = [
            ("og:title", Some(self.title())),
            ("og:description", self.look.message.as_deref()),
            ("og:image", self.look.image.as_deref().or(logo)),
            ("twitter:card", Some(if self.look.image.is_some() { "summary_large_image" } else { "summary" })),
        ];
        let tag = |(name, value)| Some(format!("<meta property=\"{name}\" content=\"{}\">", escape(value?)));
        tags.into_iter().filter_map(tag).collect()
    }

    fn notice(&self, facts: &[&str]) -> String {
        // Only the script knows the visitor's time zone.
        let format =
            if self.figures.closes_in_seconds < Some(20 * 3600) { "%H:%M UTC" } else { "%F %H:%M UTC" };
        let closing = || self.figures.closes_at.map(|at| at.strftime(format).to_string()).unwrap_or_default();
        let say = |word| self.language.say(word, "{time}", &self.language.in_own_digits(closing()));
        let words = self.figures.reason.into_iter().chain(scene::notices(facts));
        let lines: Vec<_> = words.map(say).chain(self.figures.message.map(Into::into)).collect();
        lines.join("\n")
    }

    fn parts(&self) -> Parts<'_> {
        let Self { look, language, figures, .. } = *self;
        let facts = self.facts();
        let scene = scene::choose(&facts);
        let headline = language.word(scene.headline());
        let position = figures.position.map(|position| language.number(position));
        let wait = figures.opens_in_seconds.or(figures.eta_seconds).map(|seconds| language.span(seconds));
        let first = figures.first.or(figures.position).unwrap_or(1).max(1);
        let link = scene.link.map(|word| self.login_url.filter(|_| word == "sign_in").unwrap_or(self.onward));
        let logo = look.logo.as_ref().map(|logo| match logo {
            Logo::File(asset) => self.url(asset),
            Logo::Url(url) => url.clone(),
        });
        Parts {
            lang: &language.tag,
            dir: language.direction(),
            room: self.room,
            state: scene::special_state(&facts).unwrap_or(self.state.name()),
            scene: scene.name,
            title: self.title(),
            tab: [position.as_deref().unwrap_or(headline), " · ", self.title()].concat(),
            message: look.message.as_deref().unwrap_or_default(),
            logo: logo.unwrap_or_default(),
            color: look.brand.as_ref().map_or("", |brand| &brand.color),
            headline,
            detail: language.word(&[scene.name, "_detail"].concat()),
            notice: self.notice(&facts),
            position: position.unwrap_or_default(),
            waiting: language.number(figures.waiting),
            wait: wait.unwrap_or_else(|| language.word("unknown").into()),
            progress: 100 * first.saturating_sub(figures.position.unwrap_or(first)) / first,
            reference: figures
                .reference
                .map(|code| language.say("reference", "{code}", code))
                .unwrap_or_default(),
            link: link.unwrap_or_default(),
            labels: Labels {
                position: language.word("position"),
                waiting: language.word("line"),
                wait: language.word(if figures.opens_in_seconds.is_some() { "opens" } else { "wait" }),
                progress: language.word("progress"),
                back: language.word("back"),
                again: language.word("again"),
                link: language.word(scene.link.unwrap_or_default()),
            },
        }
    }
}
