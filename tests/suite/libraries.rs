//! Shops whose pages are loaded by htmx or Turbo, with the real libraries in Chromium.

use axum::Router;
use axum::response::{Html, Redirect};
use axum::routing::{get, post};

use crate::prelude::*;
use crate::support::browser::{Browser, Tab};

const HTMX_2: &str = "htmx-2/dist/htmx.min.js";
const HTMX_4: &str = "htmx.org/dist/htmx.min.js";
const TURBO: &str = "@hotwired/turbo/dist/turbo.es2017-umd.js";

/// The lobby, which no room covers.
const LOBBY: &str = "/lobby?day=2&hall=a";

/// Something in the lobby that asks for a covered URL.
struct Case {
    /// Its element `#go`, if it has one, is clicked. With the class `hovered`, the pointer first rests on it.
    html: &'static str,
    /// Where the browser is once its turn has come. In the lobby, `#go` is clicked again.
    leads_to: &'static str,
    /// What the shop then shows.
    shows: &'static str,
}

const HTMX_CASES: [Case; 4] = [
    Case {
        html: "<a id=go hx-boost=true href='/sale/page?row=7'>Go</a>",
        leads_to: "/sale/page?row=7",
        shows: "The sale",
    },
    Case { html: "<button id=go hx-get=/sale/part>Go</button>", leads_to: LOBBY, shows: "Free seats" },
    Case { html: "<div hx-get=/sale/part hx-trigger=load></div>", leads_to: LOBBY, shows: "Free seats" },
    Case {
        html: "<form hx-post=/sale/add><button id=go>Go</button></form>",
        leads_to: LOBBY,
        shows: "The sale",
    },
];

const TURBO_CASES: [Case; 8] = [
    Case { html: "<a id=go class=hovered href=/sale/page>Go</a>", leads_to: "/sale/page", shows: "The sale" },
    Case {
        html: "<turbo-frame id=seats><a id=go class=hovered href=/sale/part>Go</a></turbo-frame>",
        leads_to: LOBBY,
        shows: "Free seats",
    },
    Case { html: "<a id=go href='/sale/page?row=7'>Go</a>", leads_to: "/sale/page?row=7", shows: "The sale" },
    Case {
        html: "<form action=/sale/page><button id=go name=row value=7>Go</button></form>",
        leads_to: "/sale/page?row=7",
        shows: "The sale",
    },
    Case {
        html: "<form method=post action=/sale/add><button id=go>Go</button></form>",
        leads_to: LOBBY,
        shows: "The sale",
    },
    Case {
        html: "<turbo-frame id=seats><a id=go href=/sale/part>Go</a></turbo-frame>",
        leads_to: LOBBY,
        shows: "Free seats",
    },
    Case {
        html: "<turbo-frame id=seats src=/sale/part></turbo-frame>",
        leads_to: LOBBY,
        shows: "Free seats",
    },
    Case {
        html: "<turbo-frame id=seats><form method=post action=/sale/hold><button id=go>Go</button></form></turbo-frame>",
        leads_to: LOBBY,
        shows: "Free seats",
    },
];

async fn shop(library: &str, lobby: &str) -> Shop {
    let path = format!("{}/tests/node_modules/{library}", env!("CARGO_MANIFEST_DIR"));
    let script = std::fs::read_to_string(path).expect("the library is missing. tests/run installs it");
    let page = |body: &str| {
        let head = "<!doctype html><link rel=icon href=data:,><script src=/library.js data-turbo-track=reload></script>";
        let page = Html(format!("{head}<body>{body}</body>"));
        get(async move || page)
    };
    let routes = Router::new()
        .route("/library.js", get(async move || ([("content-type", "text/javascript")], script)))
        .route("/lobby", page(&format!("<h1>The lobby</h1>{lobby}")))
        .route("/sale/page", page("<h1>The sale</h1>"))
        .route("/sale/part", get(async || Html("<turbo-frame id=seats>Free seats</turbo-frame>")))
        .route("/sale/add", post(async || Redirect::to("/sale/page")))
        .route("/sale/hold", post(async || Redirect::to("/sale/part")));
    Shop::serving(routes).await
}

/// Before this, the browser itself would follow a link.
async fn until_library_has_started(tab: &Tab) {
    let has_started = "document.readyState == 'complete' && !!(window.htmx ?? window.Turbo)";
    eventually("the library has started", async || tab.eval(has_started).await == "true").await;
}

/// Turbo then loads the link, and keeps the answer for a click.
async fn rest_pointer_on_link(tab: &Tab) {
    until_library_has_started(tab).await;
    tab.eval("addEventListener('turbo:before-fetch-response', () => window.prefetched = true)").await;
    tab.eval("go.dispatchEvent(new MouseEvent('mouseenter'))").await;
    eventually("the link is prefetched", async || tab.eval("window.prefetched").await == "true").await;
}

async fn click_if_needed(tab: &Tab, case: &Case) {
    if case.html.contains("id=go") {
        until_library_has_started(tab).await;
        tab.click("#go").await;
    }
}

async fn waits_and_then_shops(browser: &Browser, library: &str, case: &Case) {
    println!("{}", case.html);
    let shop = shop(library, case.html).await;
    let gateway = Gateway::start(&shop.url, "[rooms.shop]\npaths = ['/sale']\nmax_active = 1").await;
    let mut shopper = gateway.line(1).await.remove(0);

    let tab = browser.open(&format!("{}{LOBBY}", gateway.url())).await;
    if case.html.contains("class=hovered") {
        rest_pointer_on_link(&tab).await;
        assert_eq!(gateway.room().await["waiting"], 0);
        assert_eq!(tab.eval("document.querySelector('meta[http-equiv]')").await, "null");
    }
    click_if_needed(&tab, case).await;
    eventually("the waiting page shows the first place", async || {
        tab.text("[data-ropeline=position]").await == "1"
    })
    .await;
    assert_eq!(tab.eval("location.pathname").await, "/_ropeline/wait");
    assert!(!shop.targets().iter().any(|target| target.starts_with("/sale")));

    shopper.post("/_ropeline/leave").await;
    if case.html.contains("post") {
        tab.shows("Nothing was submitted").await;
        tab.shows("Go back and submit the form again").await;
        tab.click("[data-ropeline=link]").await;
    }
    eventually(&format!("the browser is at {}", case.leads_to), async || {
        tab.eval("location.pathname + location.search").await == case.leads_to
    })
    .await;
    if case.leads_to == LOBBY {
        click_if_needed(&tab, case).await;
    }
    tab.shows(case.shows).await;
    gateway.until("waiting", 0).await;
    assert_eq!(gateway.room().await["active"], 1);
}

async fn all_wait_and_then_shop(library: &str, cases: &[Case]) {
    let browser = Browser::start().await;
    for case in cases {
        waits_and_then_shops(&browser, library, case).await;
    }
}

#[tokio::test]
async fn with_htmx_2_links_fragments_and_forms_lead_to_the_line_and_then_to_the_shop() {
    all_wait_and_then_shop(HTMX_2, &HTMX_CASES).await;
}

#[tokio::test]
async fn with_htmx_4_links_fragments_and_forms_lead_to_the_line_and_then_to_the_shop() {
    all_wait_and_then_shop(HTMX_4, &HTMX_CASES).await;
}

#[tokio::test]
async fn with_turbo_links_forms_and_frames_lead_to_the_line_and_then_to_the_shop() {
    all_wait_and_then_shop(TURBO, &TURBO_CASES).await;
}
