//! Rooms that are made and removed while the nodes run.

use crate::prelude::*;
use crate::support::code_in;
use crate::support::gateway::binary;

const DEFAULTS: &str = "[defaults]\nmax_active = 1\nmax_session = '30m'\n";

fn on(path: &str) -> Value {
    json!({ "paths": [path] })
}

/// With a cap of 1, the second of two visitors has to wait.
async fn is_gated(node: &Gateway, path: &str) -> bool {
    node.visitor().with(Method::GET, path, PAGE_LOAD).await;
    node.visitor().get(path).await.state() == "waiting"
}

fn keys_of(redis: &Redis, room: &str) -> String {
    redis.cli(&format!("KEYS ropeline:{{{room}}}:*"))
}

#[tokio::test]
async fn a_room_reaches_every_node_and_keeps_its_line_when_it_is_replaced() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let nodes = fleet(2, &shop, &redis.url(), &format!("{DEFAULTS}[rooms.shop]\npaths = ['/shop']")).await;
    assert!(!is_gated(&nodes[1], "/rock").await);
    let secrets =
        json!({ "paths": ["/rock"], "bypass": [{ "header": { "x-key": "hunter2-and-then-some-more" } }] });
    let made = nodes[0].put("rock", secrets).await;
    assert_eq!((made.status, &made.json["by_api"], &made.json["warnings"]), (201, &json!(true), &json!([])));
    nodes[1].until_it_has("rock").await;
    assert!(is_gated(&nodes[1], "/rock").await);
    let all = [
        made.text,
        nodes[1].api(Method::GET, "rock").await.text,
        nodes[1].sale("rock").await.to_string(),
        nodes[0].log(),
    ];
    assert!(!all.concat().contains("hunter2"));

    let mut waiting = nodes[0].visitor().in_room("rock");
    assert_eq!(waiting.join().await.state(), "waiting");
    assert_eq!(nodes[1].put("rock", json!({ "paths": ["/rock"], "max_active": 9 })).await.status, 200);
    waiting.until("admitted").await;

    assert_eq!(nodes[0].put("shop", on("/other")).await.status, 409);
    assert_eq!(
        [nodes[0].api(Method::DELETE, "shop").await.status, nodes[0].api(Method::DELETE, "pop").await.status],
        [409, 404]
    );
    for (name, definition, field) in [("pop", on("/rock"), "paths"), ("a%20b", on("/ab"), "room")] {
        let refused = nodes[0].put(name, definition).await;
        assert_eq!((refused.status, &refused.json["field"]), (400, &json!(field)), "{}", refused.text);
    }
}

#[tokio::test]
async fn of_two_rooms_made_at_once_for_one_path_only_one_is_taken() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let nodes = fleet(2, &shop, &redis.url(), DEFAULTS).await;
    for round in 0..10 {
        let (path, names) = (on(&format!("/{round}")), [format!("a{round}"), format!("b{round}")]);
        let (first, second) =
            tokio::join!(nodes[0].put(&names[0], path.clone()), nodes[1].put(&names[1], path));
        assert_eq!(first.status + second.status, 201 + 400, "{} {}", first.text, second.text);
    }
}

#[tokio::test]
async fn rooms_outlast_a_wipe_even_with_every_node_restarted_and_a_removed_one_stays_removed() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let mut nodes = fleet(2, &shop, &redis.url(), DEFAULTS).await;
    for name in ["rock", "jazz"] {
        nodes[0].make(name, on(&format!("/{name}"))).await;
        eventually("the other node has a copy", async || {
            std::fs::read_to_string(nodes[1].path("ropeline.rooms")).is_ok_and(|copy| copy.contains(name))
        })
        .await;
    }
    nodes[1].process.kill();
    assert_eq!(nodes[0].api(Method::DELETE, "jazz?force=true").await.status, 200);
    redis.cli("FLUSHALL");
    eventually("the rooms are back in Redis", async || redis.cli("EXISTS ropeline:rooms") == "1").await;

    nodes[0].process.kill();
    redis.cli("FLUSHALL");
    nodes[1].restart().await;
    assert!(is_gated(&nodes[1], "/rock").await);
    nodes[0].restart().await;
    eventually("the old copy is corrected", async || nodes[1].api(Method::GET, "jazz").await.status == 404)
        .await;
    let newcomer = fleet(1, &shop, &redis.url(), DEFAULTS).await.remove(0);
    assert!(is_gated(&newcomer, "/rock").await && !is_gated(&newcomer, "/jazz").await);
}

#[tokio::test]
async fn a_node_that_cannot_learn_the_rooms_serves_nothing_ungated() {
    let (shop, mut redis) = (Shop::start().await, Redis::with("appendonly yes\nappendfsync always"));
    let released_config = "[rooms.shop]\nmax_active = 1\npaths = ['/shop']";
    let mut nodes = fleet(2, &shop, &redis.url(), released_config).await;
    let jazz = json!({ "paths": ["/jazz"], "max_active": 1 });
    let refused = nodes[0].put("jazz", jazz.clone()).await;
    assert!(refused.status == 409 && refused.text.contains("Add a [defaults] table"), "{}", refused.text);
    nodes[0].reload(&format!("{}{released_config}\n[defaults]", on_redis(&redis.url()))).await;
    nodes[0].make("jazz", jazz).await;
    eventually("the other node has a copy", async || nodes[1].path("ropeline.rooms").exists()).await;
    nodes[1].process.kill();
    nodes[0].make("rock", json!({ "paths": ["/rock"], "max_active": 1 })).await;
    redis.process.kill();
    assert_eq!(nodes[0].put("pop", json!({ "paths": ["/pop"], "max_active": 1 })).await.status, 503);
    assert_eq!(nodes[0].visitor().get("/about").await.status, 200);

    // One has an old copy, and the other has none but is told to expect such rooms.
    nodes[1].restart().await;
    nodes.extend(fleet(1, &shop, &redis.url(), DEFAULTS).await);
    for node in &nodes[1..] {
        for path in ["/rock", "/_ropeline/health", "/_ropeline/status?room=rock"] {
            assert_eq!(node.visitor().get(path).await.status, 503, "{path}");
        }
    }
    assert_eq!(shop.targets(), ["/about"]);
    redis.restart();
    for node in &nodes[1..] {
        node.until_it_has("rock").await;
        assert_eq!(
            [node.visitor().get("/about").await.status, node.visitor().get("/_ropeline/health").await.status],
            [200; 2]
        );
    }
}

#[tokio::test]
async fn a_room_that_one_node_cannot_read_is_shut_there_and_a_reload_cannot_break_one() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let (sound, other) = (
        fleet(1, &shop, &redis.url(), DEFAULTS).await.remove(0),
        fleet(1, &shop, &redis.url(), "[defaults]").await.remove(0),
    );
    sound.make("rock", on("/rock")).await;
    other.until_logged("cannot run a room").await;
    assert_eq!([other.visitor().get("/rock").await.status, other.visitor().join().await.status], [503; 2]);
    assert!(other.report("rock").await["fault"].as_str().unwrap().contains("has no limit"));

    sound.reload(&format!("{}[defaults]", on_redis(&redis.url()))).await;
    sound.until_logged("does not go with room rock").await;
    other.reload(&format!("{}{DEFAULTS}", on_redis(&redis.url()))).await;
    assert!(is_gated(&other, "/rock").await);
}

#[tokio::test]
async fn removing_a_room_frees_its_keys_but_not_unread_sales_and_its_name_starts_afresh() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let nodes = fleet(2, &shop, &redis.url(), DEFAULTS).await;
    let rock = json!({ "stock": 9, "lanes": [{ "name": "fans" }] });
    nodes[0].make("rock", rock.clone()).await;
    nodes[1].until_it_has("rock").await;
    let mut line: Vec<Visitor> =
        nodes[1].line(3).await.into_iter().map(|visitor| visitor.in_room("rock")).collect();
    let invited =
        nodes[0].admin(Method::POST, "/api/rooms/rock/invitations", json!({ "lane": "fans" })).await;
    nodes[0].set_in("rock", json!({ "paused": true })).await;
    nodes[0].visitor().join_with(invited.json["invitations"][0]["code"].as_str().unwrap()).await;
    line[0].post("/sell?items=2").await;
    eventually("it is sold", async || nodes[0].report("rock").await["sold"] == 2).await;
    redis.cli("XGROUP CREATE ropeline:{rock}:sales workers 0");

    assert_eq!(
        nodes[0].api(Method::DELETE, "rock?force=true").await.json,
        json!({ "removed": true, "sales_kept": 1 })
    );
    assert_eq!((line[1].poll().await.state(), line[1].get("/").await.status), ("admitted", 200));
    pause(1.5).await;
    assert_eq!(keys_of(&redis, "rock"), "ropeline:{rock}:sales");
    let sale = nodes[1].api(Method::GET, "rock/sales").await.json["next"].take();
    redis.cli("XREADGROUP GROUP workers one STREAMS ropeline:{rock}:sales >");
    assert_eq!(nodes[1].api(Method::DELETE, "rock").await.json["sales_kept"], 1);
    redis.cli(&format!("XACK ropeline:{{rock}}:sales workers {}", sale.as_str().unwrap()));
    assert_eq!(
        (
            nodes[1].api(Method::DELETE, "rock").await.json["sales_kept"].as_u64(),
            keys_of(&redis, "rock").as_str()
        ),
        (Some(0), "")
    );

    nodes[1].make("rock", rock).await;
    assert_eq!(line[2].poll().await.state(), "none");
    assert_eq!(
        (line[2].join().await.state(), nodes[1].report("rock").await["sold"].as_u64()),
        ("admitted", Some(0))
    );
    assert!(nodes.iter().all(|node| !node.log().contains("ERROR")));
}

#[tokio::test]
async fn nodes_whose_rooms_differ_both_say_so_until_they_agree() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let nodes = fleet(2, &shop, &redis.url(), OPEN_ROOM).await;
    let more =
        format!("{}{OPEN_ROOM}[rooms.rock]\nmax_active = 1\npaths = ['/rock']", on_redis(&redis.url()));
    nodes[0].reload(&more).await;
    for node in &nodes {
        node.until("rooms_differ", true).await;
        node.until_logged("the rooms differ").await;
        assert!(node.says(&["status"]).contains("The rooms differ between nodes"));
    }
    nodes[1].reload(&more).await;
    nodes[0].until("rooms_differ", false).await;
}

#[tokio::test]
async fn the_commands_make_list_and_remove_rooms_which_the_embedded_store_keeps() {
    let (_shop, mut gateway) = site(DEFAULTS).await;
    std::fs::write(gateway.path("rock.json"), "\u{feff}{\"paths\": [\"/rock\"]}\r\n").unwrap();
    let jazz = "[rooms.jazz]\npaths = ['/jazz']\ngate_from = 2100-01-01T09:00:00+09:00\nobserve = true";
    std::fs::write(gateway.path("jazz.toml"), jazz).unwrap();
    assert!(gateway.says(&["room", "put", "rock", "rock.json"]).starts_with("rock: 0 waiting"));
    assert!(gateway.says(&["room", "put", "jazz", "jazz.toml"]).contains("warning: with `observe`"));
    assert!(gateway.says(&["room", "put", "pop", "jazz.toml"]).contains("under [rooms.pop]"));

    gateway.restart().await;
    assert!(is_gated(&gateway, "/rock").await);
    let status = gateway.says(&["status"]);
    let lines = Vec::from_iter(status.lines().map(|line| line.split(' ').next().unwrap()));
    assert!(lines == ["ROOM", "jazz", "rock"] && status.contains("not gated"), "{status}");
    assert_eq!(gateway.says(&["room", "delete", "rock", "--force"]), "Removed rock.\n");
    gateway.restart().await;
    assert!(!is_gated(&gateway, "/rock").await);
}

#[tokio::test]
async fn the_recipe_in_the_docs_runs_as_printed() {
    let config = code_in("season.md", "toml");
    let (_shop, gateway) = site(&config[config.find("[defaults]").unwrap()..]).await;
    let path = format!("{}:/usr/bin:/bin", gateway.directory.path().display());
    std::os::unix::fs::symlink(binary(), gateway.path("ropeline")).unwrap();
    let mut shell = std::process::Command::new("/bin/sh");
    let output = shell
        .args(["-ec", &code_in("season.md", "sh")])
        .env("PATH", path)
        .current_dir(&gateway.directory)
        .output()
        .unwrap();
    assert!(output.status.success() && output.stdout.ends_with(b"Removed rock.\n"), "{output:?}");
    assert!(std::fs::read_to_string(gateway.path("rock.html")).unwrap().contains("with no visitor"));
}

#[tokio::test]
async fn a_room_that_is_made_again_honours_no_old_invitation_and_one_left_in_another_store_is_told_of() {
    let (_shop, mut gateway) = site("[defaults]\nmax_active = 9\nlanes = [{ name = 'fans' }]").await;
    assert!(gateway.put("shop", json!({})).await.text.contains("covers the whole site"));
    let revoked = gateway.invite("fans", "m-17").await;
    gateway.revoke("m-17").await;
    gateway.api(Method::DELETE, "shop").await;
    gateway.make("shop", json!({})).await;
    assert_eq!(gateway.visitor().join_with(&revoked).await.json["reason"], "invitation_invalid");
    let fresh = gateway.invite("fans", "m-17").await;
    assert_eq!(gateway.visitor().join_with(&fresh).await.state(), "admitted");
    assert!(gateway.says(&["room", "put", "shop"]).contains("the room is empty"));

    let redis = Redis::start();
    gateway.configure(&format!("{}[defaults]\nmax_active = 9", on_redis(&redis.url())));
    gateway.restart().await;
    gateway.until_logged("has 1 room(s) that were made by API with another").await;
    gateway.make("jazz", json!({})).await;
    assert!(gateway.path("ropeline.rooms.previous").exists());
}
