//! Lanes, invitations, the defences and support's work, as 0.1.0 left them in Redis.

use super::fixtures::{Upgraded, V0_1_0, assert_has_fields, stands_in_order};
use crate::prelude::*;

#[tokio::test]
async fn its_lanes_keep_their_visitors_in_order() {
    let site = Upgraded::start(V0_1_0).await;
    let mut line = site.line("fans");
    assert!(stands_in_order(&mut line).await);
    for (visitor, lane) in line.iter_mut().zip(["gold", "silver", "", "", "", "last"]) {
        assert_eq!(visitor.poll().await.json["lane"].as_str().unwrap_or_default(), lane);
    }
    assert_has_fields(&site.gateway.report("fans").await, &json!({ "waiting": 6, "staff": 1, "active": 0 }));
    let answer = site.visitor("fans", "staff").get("/fans").await;
    assert_eq!(answer.json["headers"]["ropeline-lane"][0], "staff");
}

#[tokio::test]
async fn its_visitor_whom_support_put_first_goes_in_before_the_lanes() {
    let site = Upgraded::start(V0_1_0).await;
    let mut line = site.line("fans");
    site.gateway.set_in("fans", json!({ "paused": false })).await;
    line.remove(2).until("admitted").await;
    assert!(stands_in_order(&mut line).await);
}

#[tokio::test]
async fn its_invitations_keep_their_lanes_places_and_expiry() {
    let site = Upgraded::start(V0_1_0).await;
    for (name, expected) in [
        ("used", json!({ "lane": "gold", "position": 1 })),
        ("unused", json!({ "lane": "silver", "position": 3 })),
        ("expired", json!({ "reason": "invitation_expired" })),
    ] {
        assert_has_fields(&site.newcomer("fans").join_with(site.code("fans", name)).await.json, &expected);
    }
    assert_eq!(site.visitor("fans", "revoked").poll().await.json["reason"], "invitation_revoked");
}

#[tokio::test]
async fn its_counted_addresses_and_spent_responses_still_count() {
    let site = Upgraded::start(V0_1_0).await;
    let mut hoarder = site.newcomer("fans");
    assert_eq!(hoarder.join().await.json["lane"], "last");
    assert_has_fields(&hoarder.verify("human-1").await.json, &json!({ "lane": "last" }));
    assert_has_fields(&hoarder.verify("human-2").await.json, &json!({ "lane": null, "position": 6 }));
}

#[tokio::test]
async fn its_record_of_who_left_stands() {
    let site = Upgraded::start(V0_1_0).await;
    let path = format!("fans/visitors/{}", site.tokens["fans"]["leaver"].as_str().unwrap());
    let found = site.gateway.api(Method::GET, &path).await.json;
    assert_has_fields(&found, &json!({ "state": "done", "last": { "what": "left" } }));
}

#[tokio::test]
async fn its_provisional_turn_gives_way() {
    let site = Upgraded::start(V0_1_0).await;
    assert_eq!(site.gateway.report("monitored").await["active"], 1);
    let mut person = site.newcomer("monitored");
    person.join().await;
    person.until("admitted").await;
    site.visitor("monitored", "provisional").until("done").await;
}
