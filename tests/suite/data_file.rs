//! What the embedded store keeps through a restart.

use std::os::unix::fs::PermissionsExt;

use futures_util::StreamExt;
use rlimit::{INFINITY, Resource};

use crate::prelude::*;
use crate::support::gateway::{SECRET, binary, ropeline};

fn coupons(stock: usize) -> String {
    format!(
        "[rooms.shop]\nmax_active = 1000\nclaims = true\nstock = {stock}\nidentity.secret = \"{LOGIN_SECRET}\"\n"
    )
}

/// None if the node has died, or has no coupon to give.
async fn claim(mut user: Visitor) -> Option<String> {
    user.try_send(user.request(Method::POST, "/_ropeline/join")).await.ok()?;
    let answer = user.try_send(user.request(Method::POST, "/_ropeline/claim")).await.ok()?;
    Some(answer.json["claim_id"].as_str()?.to_owned())
}

/// Those who have a turn, by their place in the list.
async fn admitted(visitors: &mut [Visitor]) -> Vec<usize> {
    let mut admitted = Vec::new();
    for (index, visitor) in visitors.iter_mut().enumerate().rev() {
        if visitor.poll().await.state() == "admitted" {
            admitted.push(index);
        }
    }
    admitted
}

fn limit_file_size(gateway: &Gateway, bytes: u64) {
    let process = gateway.process.0.id().try_into().unwrap();
    rlimit::prlimit(process, Resource::FSIZE, Some((bytes, INFINITY)), None).unwrap();
}

#[tokio::test]
async fn a_stock_of_twenty_gives_twenty_turns_while_its_shoppers_are_away_through_a_stop_and_a_kill() {
    let (_shop, mut gateway) = site(&format!("limits.joins_per_minute = 0\n{OPEN_ROOM}stock = 20")).await;
    let mut shoppers = gateway.line(20).await;
    for shopper in &mut shoppers {
        assert_eq!(shopper.get("/").await.status, 200);
    }
    gateway.replace_with(&binary()).await;
    let mut others = gateway.line(20).await;
    gateway.restart().await;
    others.extend(gateway.line(20).await);
    // Longer than the line is rebuilt for.
    gateway.until_its_clock_has_run(6.0).await;
    assert_eq!((admitted(&mut others).await.len(), admitted(&mut shoppers).await.len()), (0, 20));
    shoppers[0].post("/_ropeline/leave").await;
    others[0].until("admitted").await;
}

#[tokio::test]
async fn a_room_with_stock_halts_when_a_token_shows_that_its_file_was_lost() {
    let (_shop, mut gateway) = site(&format!("{OPEN_ROOM}stock = 2")).await;
    let mut shopper = gateway.line(1).await.remove(0);
    assert_eq!(shopper.get("/").await.status, 200);
    gateway.process.kill();
    std::fs::write(gateway.path("ropeline.data"), "").unwrap();
    gateway.restart().await;
    assert_eq!(shopper.get("/").await.status, 200);
    gateway.until("halted", true).await;
    assert_eq!(gateway.visitor().join().await.state(), "waiting");
}

#[tokio::test]
async fn a_draw_has_the_same_winners_after_a_stop_or_a_kill_just_before_its_opening() {
    let opens_at = tokio::time::Instant::now() + std::time::Duration::from_secs(12);
    let room = format!("{}opens_at = {}", coupons(5), in_seconds(12.0));
    let config = format!("secret = '{SECRET}'\nlimits.joins_per_minute = 0\n{room}");
    let winners = async |ending: &str| {
        let (_shop, mut gateway) = site(&config).await;
        let mut users =
            Vec::from_iter((0..60).map(|number| gateway.visitor().named(&format!("user {number}"))));
        for user in &mut users {
            assert_eq!(user.join().await.state(), "early");
        }
        tokio::time::sleep_until(opens_at - std::time::Duration::from_secs(4)).await;
        match ending {
            "stop" => gateway.replace_with(&binary()).await,
            "kill" => gateway.restart().await,
            _ => {}
        }
        gateway.until("active", 5).await;
        admitted(&mut users).await
    };
    let (undisturbed, stopped, killed) = tokio::join!(winners("none"), winners("stop"), winners("kill"));
    assert_eq!((undisturbed.len(), &stopped, &killed), (5, &undisturbed, &undisturbed));
}

#[tokio::test]
async fn a_long_line_has_its_true_places_straight_after_a_restart() {
    let room = "[rooms.shop]\nmax_active = 1\nabsent_after = '1h'\nhold_turn = '1h'";
    let (_shop, mut gateway) = paused_site(&format!("limits.joins_per_minute = 0\n{room}")).await;
    let visitor = gateway.visitor();
    let join = async |mut visitor: Visitor| assert_eq!(visitor.join().await.state(), "waiting");
    futures_util::stream::repeat(visitor).take(14_699).for_each_concurrent(32, join).await;
    let mut last = gateway.line(1).await.remove(0);
    gateway.replace_with(&binary()).await;
    assert_eq!(gateway.visitor().join().await.json["position"], 14_701);
    assert!(last.position().await.abs_diff(14_700) <= 14_700 / 50);
    gateway.until("waiting", 14_701).await;
}

#[tokio::test]
async fn under_a_file_size_limit_no_claim_is_confirmed_and_no_item_reserved_until_it_is_lifted() {
    let (_shop, mut gateway) = site(&coupons(3)).await;
    let [mut ann, mut bob] = ["ann", "bob"].map(|user| gateway.visitor().named(user));
    assert_eq!(ann.join().await.state(), "admitted");
    // The log is a file too, and must still fit.
    limit_file_size(&gateway, 4096);
    assert_eq!(ann.post("/_ropeline/claim").await.status, 503);
    assert_eq!(bob.join().await.state(), "waiting");
    gateway.until_logged("cannot write ropeline.data").await;
    assert!(gateway.says(&["status"]).contains("File too large"));

    limit_file_size(&gateway, INFINITY);
    bob.until("admitted").await;
    let coupon = ann.post("/_ropeline/claim").await.json["claim_id"].as_str().unwrap().to_owned();
    assert!(!gateway.says(&["status"]).contains("cannot write"));
    gateway.restart().await;
    assert_eq!((claim(ann).await, &gateway.room().await["sold"]), (Some(coupon), &json!(1)));
}

#[tokio::test]
async fn every_claim_that_was_confirmed_outlasts_a_kill_in_the_middle_of_a_rush() {
    let (_shop, mut gateway) = site(&format!("limits.joins_per_minute = 0\n{}", coupons(300))).await;
    let users = Vec::from_iter((0..400).map(|number| gateway.visitor().named(&format!("user {number}"))));
    let mut confirmed = Vec::new();
    let mut claims = futures_util::stream::iter(users.clone()).map(claim).buffered(40);
    while let Some(claim_id) = claims.next().await {
        confirmed.push(claim_id);
        if confirmed.len() == 100 {
            gateway.process.kill();
        }
    }
    gateway.restart().await;
    assert!(gateway.room().await["sold"].as_u64().unwrap() >= confirmed.iter().flatten().count() as u64);
    // Turns that were given before the kill still have their items, so some of the others must wait.
    let (mut all, mut unserved) =
        (std::collections::HashSet::new(), Vec::from_iter(users.into_iter().zip(confirmed)));
    eventually("every coupon has been claimed", async || {
        for (user, earlier) in std::mem::take(&mut unserved) {
            let now = claim(user.clone()).await;
            assert!(earlier.is_none() || now == earlier);
            match now {
                Some(coupon) => assert!(all.insert(coupon)),
                None => unserved.push((user, earlier)),
            }
        }
        all.len() >= 300
    })
    .await;
    assert_eq!((all.len(), gateway.sale("shop").await["sold"].as_u64()), (300, Some(300)));
    assert_eq!(gateway.path("ropeline.data").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn overrides_revocations_orders_and_a_reset_all_last() {
    let thanks = "done_when = [{ path = '/thanks/{order}', methods = ['GET'], status = [200] }]";
    let (_shop, mut gateway) =
        site(&format!("{OPEN_ROOM}stock = 9\nlanes = [{{ name = 'fans' }}]\n{thanks}")).await;
    let mut buyer = gateway.line(1).await.remove(0);
    buyer.get("/thanks/A1").await;
    gateway.until("sold", 1).await;
    let invitation = gateway.invite("fans", "m-17").await;
    gateway.revoke("m-17").await;
    gateway.set(json!({ "stock": 5, "message": "Hello" })).await;
    let sales = gateway.api(Method::GET, "shop/sales").await.json;

    gateway.restart().await;
    assert_eq!(gateway.room().await["overrides"], json!({ "stock": 5, "message": "Hello" }));
    assert_eq!(gateway.visitor().join_with(&invitation).await.json["reason"], "invitation_revoked");
    assert_eq!(buyer.poll().await.state(), "done");
    let mut other = gateway.line(1).await.remove(0);
    other.get("/thanks/A1").await;
    other.post("/_ropeline/leave").await;
    assert_eq!(gateway.api(Method::GET, "shop/sales").await.json, sales);
    assert!(gateway.sale("shop").await["timeline"].to_string().contains("Stock set to 5"));

    let mut before_reset = gateway.line(1).await.remove(0);
    assert!(gateway.command(&["reset", "--confirm", "shop", "--force"]).status.success());
    gateway.restart().await;
    let room = gateway.room().await;
    assert_eq!(
        (&room["sold"], &room["stock"], before_reset.poll().await.state()),
        (&json!(0), &json!(5), "none")
    );
    assert_eq!(gateway.api(Method::GET, "shop/sales").await.json["sales"], json!([]));
}

#[tokio::test]
async fn where_it_cannot_write_at_the_start_only_a_plain_line_moves_and_a_damaged_file_is_left_alone() {
    let plain = "[rooms.plain]\npaths = ['/plain']\nmax_active = 1\n";
    let config = format!("store.file = 'missing/ropeline.data'\n{}paths = ['/shop']\n{plain}", coupons(1));
    let (_shop, mut gateway) = site(&config).await;
    gateway.until_logged("cannot write missing/ropeline.data").await;
    assert!(gateway.says(&["status"]).contains("cannot write missing/ropeline.data"));
    assert_eq!(gateway.visitor().get("/plain").await.status, 200);
    let mut ann = gateway.visitor().in_room("shop").named("ann");
    assert_eq!(ann.join().await.state(), "waiting");
    std::fs::create_dir(gateway.path("missing")).unwrap();
    ann.until("admitted").await;

    gateway.process.kill();
    gateway.configure(&coupons(1));
    std::fs::write(gateway.path("ropeline.data"), "not a database ".repeat(999)).unwrap();
    assert!(gateway.says(&["serve"]).contains("cannot read ropeline.data"));
    assert_eq!(
        std::fs::read_to_string(gateway.path("ropeline.data")).unwrap(),
        "not a database ".repeat(999)
    );
}

#[tokio::test]
async fn a_second_process_waits_for_the_first_to_let_go_of_the_file() {
    let (shop, mut first) = site(&coupons(1)).await;
    assert!(claim(first.visitor().named("ann")).await.is_some());
    let config = format!("store.file = {:?}\n{}", first.path("ropeline.data"), coupons(1));
    let directory = tempfile::tempdir().unwrap();
    let log = directory.path().join("log");
    let (second, ()) =
        tokio::join!(Gateway::start_in(directory, &shop.url, &config, |command| command), async {
            eventually("it waits", async || std::fs::read_to_string(&log).unwrap().contains("waiting up to"))
                .await;
            first.process.kill();
        });
    assert_eq!(second.visitor().named("bob").join().await.state(), "sold_out");
}

#[tokio::test]
async fn a_second_process_exits_with_the_reason_if_the_first_keeps_the_file() {
    let (shop, first) = site(OPEN_ROOM).await;
    let (directory, file) = (tempfile::tempdir().unwrap(), first.path("ropeline.data"));
    let addresses = format!("listen = '127.0.0.1:0'\nupstream.url = '{}'\nstore.file = {file:?}", shop.url);
    let limits = "limits = { shutdown_notice = '0s', shutdown_timeout = '0s' }";
    std::fs::write(directory.path().join("config.toml"), format!("{addresses}\n{limits}\n{OPEN_ROOM}"))
        .unwrap();
    let output = ropeline(directory.path()).arg("serve").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success(), "{said}");
    assert!(said.contains("waiting up to") && said.contains("another process has it open"), "{said}");
}

#[tokio::test]
async fn the_layer_writes_a_file_only_if_asked_or_for_a_room_that_needs_one() {
    let directory = tempfile::tempdir().unwrap();
    let (path, config) = (
        directory.path().join("config.toml"),
        format!("secret = '{}'\nupstream.url = 'http://a'\n", "s".repeat(32)),
    );
    std::fs::write(&path, format!("{config}{OPEN_ROOM}")).unwrap();
    ropeline::GateLayer::new(ropeline::Config::load(&path).unwrap()).await.unwrap();
    std::fs::write(&path, format!("{config}{OPEN_ROOM}stock = 1")).unwrap();
    assert!(ropeline(directory.path()).args(["check", "--url", "/"]).output().unwrap().status.success());
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
    ropeline::GateLayer::new(ropeline::Config::load(&path).unwrap()).await.unwrap();
    assert!(directory.path().join("ropeline.data").exists());

    std::fs::write(&path, format!("{config}store.file = 'asked.data'\n{OPEN_ROOM}")).unwrap();
    ropeline::GateLayer::new(ropeline::Config::load(&path).unwrap()).await.unwrap();
    assert!(directory.path().join("asked.data").exists());
}

#[tokio::test]
async fn a_file_that_can_only_be_read_gives_its_rooms_and_sells_nothing_until_it_can_be_written() {
    let (_shop, mut gateway) = site(&coupons(1)).await;
    assert!(claim(gateway.visitor().named("ann")).await.is_some());
    gateway
        .make("rock", json!({ "paths": ["/rock"], "max_active": 1, "opens_at": in_seconds(3600.0) }))
        .await;
    gateway.process.kill();
    let read_only = std::fs::Permissions::from_mode(0o400);
    std::fs::set_permissions(gateway.path("ropeline.data"), read_only).unwrap();
    // Root writes any file, unless it gives up that right.
    let mut serve = std::process::Command::new("setpriv");
    if std::os::unix::fs::MetadataExt::uid(&gateway.path("").metadata().unwrap()) == 0 {
        serve.args(["--bounding-set", "-dac_override"]);
    }
    serve.arg(binary()).current_dir(gateway.path(""));
    gateway.restart_as(serve).await;
    gateway.until_logged("cannot write ropeline.data").await;
    let mut bob = gateway.visitor().in_room("shop").named("bob");
    assert_eq!(bob.join().await.state(), "waiting");
    assert_eq!(gateway.visitor().get("/rock").await.state(), "early");
    std::fs::set_permissions(gateway.path("ropeline.data"), std::fs::Permissions::from_mode(0o600)).unwrap();
    bob.until("sold_out").await;

    gateway.process.kill();
    let file = std::fs::File::options().write(true).open(gateway.path("ropeline.data")).unwrap();
    file.set_len(file.metadata().unwrap().len() / 2).unwrap();
    assert!(gateway.says(&["serve"]).contains("cannot read ropeline.data"));
}
