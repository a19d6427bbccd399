//! Every scene is brought about for real, and must then lead on. A new scene fails here until it is staged.

use futures_util::StreamExt;

use super::*;
use crate::support::front::Meddling;
use crate::support::visitor::login;

/// Without a script, a visitor is never shown these.
const SCRIPT_ONLY: [&str; 3] = ["opening", "admitted", "left"];

fn scenes() -> Vec<String> {
    words_of("en").keys().filter_map(|key| Some(key.strip_suffix("_detail")?.to_owned())).collect()
}

/// Brings the scene about, lets `look` at it, and then takes its way on.
async fn play(scene: &str, browser: &Browser, look: impl AsyncFn(&Tab)) {
    let keys = match scene {
        "draw" => FAR_OFF.to_owned(),
        "early" => format!("{FAR_OFF}\nearly = 'fifo'"),
        "not_open" | "opening" => format!("{FAR_OFF}\nearly = 'refuse'"),
        "closed" => "closes_at = 2020-01-01T00:00:00Z".into(),
        "sold_out" => "stock = 0".into(),
        "unlikely" => "stock = 1".into(),
        "ordered" => "done_when = { path = '/checkout', methods = ['POST'], status = [200] }".into(),
        "invitation_required" => "invite_only = true".into(),
        "full" => "max_waiting = 0".into(),
        "login_required" | "done" => logins(""),
        _ => String::new(),
    };
    let sale = Sale::paused(&keys).await;
    let (gateway, front, tab) = (&sale.gateway, &sale.front, browser.blank_tab().await);
    let see = async || {
        is_in_scene(&tab, scene).await;
        look(&tab).await;
    };
    let visit = async |path| {
        tab.type_address(&sale.url(path)).await;
        see().await;
    };
    match scene {
        "waiting"
        | "draw"
        | "early"
        | "not_open"
        | "closed"
        | "sold_out"
        | "full"
        | "invitation_required" => visit("/").await,
        "invitation_refused" => {
            visit("/_ropeline/invite/shop.wrong").await;
            tab.click(LINK).await;
        }
        "unlikely" => behind_others(gateway, 2, visit("/")).await,
        "opening" => {
            tab.type_address(&sale.url("/")).await;
            is_in_scene(&tab, "not_open").await;
            sale.reload(&format!("opens_at = {}\nearly = 'refuse'", in_seconds(10))).await;
            tab.until("/^..:..$/.test(document.querySelector('[data-ropeline=wait]').innerText)").await;
            front.refuse(&["/join"]);
            see().await;
        }
        "admitted" => {
            tab.type_address(&sale.url("/nothing-at-first")).await;
            is_in_scene(&tab, "waiting").await;
            gateway.pause(false).await;
            eventually("the shop has been asked", async || !sale.shop.targets().is_empty()).await;
            see().await;
            click_until_in(&tab).await;
        }
        "resend" => {
            tab.type_address(&sale.url("/form")).await;
            tab.click("button").await;
            is_in_scene(&tab, "waiting").await;
            sale.gateway.reload(&ROOM.replace("'6s'", "'5m'")).await;
            gateway.pause(false).await;
            see().await;
            tab.click(LINK).await;
            return tab.shows("The form").await;
        }
        "ordered" => {
            gateway.pause(false).await;
            for next in ["The shop", ""] {
                tab.type_address(&sale.url("/form")).await;
                tab.shows("The form").await;
                tab.click("button").await;
                tab.shows(next).await;
            }
            see().await;
            tab.click(LINK).await;
        }
        "done" => {
            gateway.pause(false).await;
            gateway.visitor().named("ann").post("/sell").await;
            gateway.until("sold", 1).await;
            tab.set_cookie(&front.url, "session", &login("ann")).await;
            visit("/").await;
            gateway.command(&["reset", "--confirm", "shop", "--force"]);
            tab.click(LINK).await;
        }
        "left" => {
            tab.type_address(&sale.url("/")).await;
            tab.click("details button").await;
            see().await;
            tab.click(LINK).await;
        }
        "limited" => {
            gateway.reload(&format!("limits.joins_per_minute = 30\n{ROOM}max_waiting = 0")).await;
            let use_up_joins = async {
                loop {
                    gateway.visitor().join().await;
                    pause(0.02).await;
                }
            };
            tokio::select! { () = visit("/") => {}, () = use_up_joins => {} }
        }
        "login_required" => {
            visit("/").await;
            tab.set_cookie(&front.url, "session", &login("ann")).await;
        }
        "none" => {
            // A robot is given no ticket here.
            tab.0.set_user_agent("a robot").await.unwrap();
            front.refuse(&["/join"]);
            visit("/_ropeline/wait?to=/").await;
            tab.0.set_user_agent("Mozilla/5.0").await.unwrap();
        }
        "no_cookies" => {
            front.meddle(Meddling { drops_cookies: true, ..Meddling::default() });
            visit("/").await;
            front.meddle(Meddling::default());
            tab.click(LINK).await;
        }
        _ => panic!("the scene {scene} is not staged"),
    }
    front.meddle(Meddling::default());
    sale.reload(if keys.starts_with("identity") { &keys } else { "" }).await;
    gateway.pause(false).await;
    tab.shows("The shop").await;
}

async fn play_all(language: &str, settings: &str, look: impl AsyncFn(&Tab, &str)) {
    let words = words_of(language);
    let play_one = async |scene: String| {
        let detail = words[&format!("{scene}_detail")].as_str().unwrap();
        let look = async |tab: &Tab| {
            tab.shows(detail).await;
            look(tab, &scene).await;
        };
        play(&scene, &Browser::with(language, settings).await, look).await;
    };
    let scenes =
        scenes().into_iter().filter(|scene| settings != NO_SCRIPTS || !SCRIPT_ONLY.contains(&&**scene));
    futures_util::stream::iter(scenes).for_each_concurrent(3, play_one).await;
}

async fn fits_and_is_accessible(tab: &Tab, name: &str) {
    tab.resize(320, 640).await;
    assert_eq!(tab.eval("document.documentElement.scrollWidth <= innerWidth").await, "true", "{name}");
    assert_eq!(tab.accessibility_violations().await, "", "{name}");
    tab.photograph(name).await;
}

#[tokio::test]
async fn every_scene_is_accessible_and_leads_on() {
    play_all("en", "{}", async |tab, scene| fits_and_is_accessible(tab, &format!("scene-en-{scene}")).await)
        .await;
}

#[tokio::test]
async fn every_scene_does_so_in_arabic_and_in_the_dark() {
    play_all("ar", "{}", async |tab, scene| {
        tab.prefer_dark().await;
        assert_eq!(tab.eval("document.dir").await, "rtl");
        fits_and_is_accessible(tab, &format!("scene-ar-{scene}")).await;
    })
    .await;
}

#[tokio::test]
async fn every_scene_leads_on_without_javascript() {
    play_all("en", NO_SCRIPTS, async |_, _| {}).await;
}
