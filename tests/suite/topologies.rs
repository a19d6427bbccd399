//! Redis as people run it.

use crate::prelude::*;
use crate::support::process::free_port;
use crate::support::redis::{Sentinels, wait_until};

const ROOM: &str = "store.when_down = 'hold'\n[rooms.shop]\nmax_active = 1\n";

/// Takes a line of three through `fault`, and requires it to go on in order.
async fn line_survives(nodes: &[Gateway], fault: impl FnOnce()) {
    let mut line = nodes[0].line(3).await;
    assert_eq!(line[0].get("/").await.status, 200);
    nodes[0].until("active", 1).await;
    tokio::task::block_in_place(fault);
    for (place, visitor) in line.iter_mut().enumerate() {
        visitor.base = nodes[place % nodes.len()].url();
        visitor.poll().await;
    }
    assert_eq!(line[0].post("/sell?items=1").await.status, 200);
    line[1].until("admitted").await;
    assert_eq!(line[2].poll().await.state(), "waiting");
    nodes[0].until("sold", 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_acl_user_over_tls_needs_only_the_rights_in_the_docs() {
    let (shop, directory, port) = (Shop::start().await, tempfile::tempdir().unwrap(), free_port());
    crate::support::certificates(directory.path());
    let (files, user) = (
        directory.path().display().to_string(),
        crate::support::code_in("redis.md", "redis").replace("PASSWORD", "p@ss"),
    );
    let redis = Redis::with(&format!(
        "user default on nopass -@all +acl|log\n{user}\ntls-port {port}\ntls-auth-clients no\ntls-cert-file {files}/cert.pem\ntls-key-file {files}/key.pem"
    ));
    let config = |password| {
        format!(
            "{}store.ca = 'ca.pem'\n{ROOM}\n[defaults]",
            on_redis(&format!("rediss://ropeline:{password}@localhost:{port}"))
        )
    };
    let mut nodes = [Gateway::start_in(directory, &shop.url, &config("p%40ss"), |command| command).await];
    line_survives(&nodes, || ()).await;

    let node = &nodes[0];
    node.make("rock", json!({ "paths": ["/rock"], "max_active": 1, "stock": 5, "claims": true })).await;
    let (mut buyer, mut caller) = (node.visitor().in_room("rock"), node.visitor().in_room("rock"));
    buyer.join().await;
    buyer.until("admitted").await;
    caller.join().await;
    let visitor = format!("rock/visitors/{}", caller.reference().await);
    assert_eq!(node.api(Method::POST, &format!("{visitor}/admit")).await.status, 200);
    assert_eq!(buyer.post("/_ropeline/claim?room=rock").await.status, 200);
    for path in [&visitor, "rock/report", "rock/sales"] {
        assert_eq!(node.api(Method::GET, path).await.status, 200, "{path}");
    }
    // Removing a room that has sold looks at its stream's consumer groups.
    for path in [&visitor, "rock?force=true"] {
        assert_eq!(node.api(Method::DELETE, path).await.status, 200, "{path}");
    }
    assert_eq!(redis.cli("ACL LOG"), "");
    let said = node.says(&["doctor"]);
    assert!(said.contains("ok       Redis scripting") && !said.contains("FAILED   Redis"), "{said}");

    nodes[0].process.kill();
    nodes[0].configure(&config("hunter2"));
    let said = String::from_utf8(nodes[0].command(&["serve"]).stderr).unwrap();
    assert!(said.contains("Correct the user and password") && !said.contains("hunter2"), "{said}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_password_and_a_restart_with_saved_data() {
    let (shop, mut redis) =
        (Shop::start().await, Redis::with("requirepass secret\nappendonly yes\nappendfsync always"));
    let mut nodes = fleet(1, &shop, &format!("redis://:secret@127.0.0.1:{}/2", redis.port), ROOM).await;
    line_survives(&nodes, || redis.restart()).await;
    nodes[0].process.kill();
    nodes[0].configure(&format!("{}{ROOM}", on_redis(&redis.url())));
    assert!(
        String::from_utf8_lossy(&nodes[0].command(&["serve"]).stderr).contains("refused the credentials")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn sentinel_replaces_a_killed_primary() {
    let (shop, mut sentinels) = (Shop::start().await, Sentinels::start());
    let nodes = fleet(2, &shop, &sentinels.url(), ROOM).await;
    line_survives(&nodes, || sentinels.kill_primary()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_primary_that_is_demoted_and_answers_readonly_is_left() {
    let (shop, sentinels) = (Shop::start().await, Sentinels::start());
    let nodes = fleet(1, &shop, &sentinels.url(), ROOM).await;
    line_survives(&nodes, || {
        assert_eq!(sentinels.servers[0].cli("FAILOVER"), "OK");
        wait_until("the primary is a replica", || sentinels.servers[0].info("role") == "slave");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_spreads_rooms_over_shards_and_replaces_the_only_seed() {
    let config = || {
        format!(
            "cluster-enabled yes\ncluster-port {}\ncluster-node-timeout 2000\ncluster-require-full-coverage no",
            free_port()
        )
    };
    let (shop, mut servers) = (Shop::start().await, Vec::from_iter((0..6).map(|_| Redis::with(&config()))));
    let mut create = std::process::Command::new("redis-cli");
    create
        .args(["--cluster", "create"])
        .args(servers.iter().map(|server| format!("127.0.0.1:{}", server.port)));
    assert!(create.args(["--cluster-replicas", "1", "--cluster-yes"]).output().unwrap().status.success());
    wait_until("the cluster is whole", || {
        let knows_replicas = |server: &Redis| server.cli("CLUSTER SLOTS").matches("127.0.0.1").count() == 6;
        servers.iter().all(|server| {
            knows_replicas(server)
                && server.cli("CLUSTER INFO").contains("state:ok")
                && server.info("master_link_status") != "down"
        })
    });
    let owner = servers
        .iter()
        .position(|server| !server.cli("EXISTS ropeline:{shop}:state").contains("MOVED"))
        .unwrap();
    let others = ["a", "b", "c"]
        .map(|name| format!("[rooms.{name}]\nmax_active = 1\nhosts = '{name}.test'\n"))
        .concat();
    let nodes = fleet(
        2,
        &shop,
        &format!("redis-cluster://127.0.0.1:{}", servers[owner].port),
        &format!("{ROOM}{others}"),
    )
    .await;
    assert!(servers[..3].iter().all(|primary| primary.cli("DBSIZE") != "0"));
    line_survives(&nodes, || drop(servers.remove(owner))).await;
}
