//! Rules that read a request's body.

use http::request::Parts;
use http::{HeaderMap, Request};
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::http::parse::body::SentBody;
use crate::http::parse::tests::seeded;

const FORM: &str = "application/x-www-form-urlencoded";
const JSON: &str = "application/json";
const MULTIPART: &str = "multipart/form-data; boundary=--WebKitFormBoundaryX";

fn post(url: &str, content_type: &str) -> Parts {
    Request::post(url).header("content-type", content_type).body(()).unwrap().into_parts().0
}

fn whole(body: impl AsRef<[u8]>) -> SentBody {
    SentBody::Whole(body.as_ref().to_vec().into())
}

fn fits(pattern: &BodyPattern, content_type: &str, body: impl AsRef<[u8]>) -> bool {
    pattern.may_fit(&Target::with_body(&post("/", content_type), None, &whole(body)))
}

fn form(name: &str, value: &str) -> BodyPattern {
    BodyPattern {
        form: vec![FieldPattern::new(name, value.split('|').map(String::from).collect())],
        ..BodyPattern::default()
    }
}

fn graphql() -> BodyPattern {
    BodyPattern { graphql: vec!["placeOrder".into()], ..BodyPattern::default() }
}

/// Of one part, whose head follows `Content-Disposition: form-data; `.
fn multipart(head: &str, data: &str) -> String {
    let delimiter = "----WebKitFormBoundaryX";
    format!("{delimiter}\r\nContent-Disposition: form-data; {head}\r\n\r\n{data}\r\n{delimiter}--\r\n")
}

#[test]
fn a_field_is_found_wherever_some_server_would_find_it() {
    let wanted = form("the_action", "pay|buy");
    for body in [
        "the_action=buy",
        "a=1&the.action=buy",
        "the+action=BUY",
        "+the%5Baction=buy",
        "the_action%00x=buy",
        "the_action=look&the_action=buy&the_action=look",
        "the_action[]=buy",
        "\u{feff}the_action=buy",
        r#"{"a": 1e999, "the_action": "buy"}"#,
        "a=1;the_action=%62uy",
        r#"{"the_action": "buy", "the_action": "look"}"#,
        r#"[{"the_\u0061ction": ["buy"]}]"#,
    ] {
        assert!([FORM, "text/plain", ""].iter().all(|kind| fits(&wanted, kind, body)), "{body}");
    }
    assert!(fits(&wanted, MULTIPART, multipart("name=\"the.action\"", "buy")));
    assert!(wanted.may_fit(&Target::new(&post("/?the_action=buy", FORM), None)));
    for (cookie, is_found) in [("a=1; the.action=buy", true), ("the_action=look; the_actions=buy", false)] {
        let (head, ()) = Request::post("/").header("cookie", cookie).body(()).unwrap().into_parts();
        assert_eq!(wanted.may_fit(&Target::new(&head, None)), is_found, "{cookie}");
    }
    for body in
        ["", "the_action=look", "the_actions=buy", "note=the_action%3Dbuy", r#"{"a": {"the_action": "buy"}}"#]
    {
        assert!(!fits(&wanted, FORM, body), "{body}");
    }
    assert!(fits(&form("buy", "{any}"), FORM, "buy") && !fits(&form("buy", "{any}"), FORM, "a=buy"));
}

#[test]
fn a_value_that_is_a_path_fits_as_paths_do() {
    let wanted = BodyPattern {
        json: vec![FieldPattern::new("requests.path", vec!["/store/{v}/pay".into()])],
        ..Default::default()
    };
    for path in ["/store/v1/pay", "store/v2/PAY/7?a=b", "https://shop.example/store/v1/pay/"] {
        assert!(
            fits(&wanted, JSON, json!({ "requests": [{ "path": "/" }, { "path": path }] }).to_string()),
            "{path}"
        );
    }
    assert!(fits(&wanted, FORM, "requests[1][path]=/store/v1/pay"));
    assert!(!fits(&wanted, JSON, r#"{"requests": [{"path": "/store/v1/cart"}], "path": "/store/v1/pay"}"#));
    assert!(fits(&wanted, "text/plain", "{requests: [/* lenient */]}"));
}

#[test]
fn a_body_that_servers_would_read_differently_may_have_any_field() {
    let (wanted, plain) = (form("buy", "{any}"), multipart("name=\"a\"", "1"));
    for head in ["name=\"a\"", "name=a", "name=\"a\"; filename=\"b c.png\"\r\nContent-Type: image/png"] {
        assert!(!fits(&wanted, MULTIPART, multipart(head, "1")), "{head}");
    }
    for head in [
        "name='b'",
        "name=\"a\"; name=\"b\"",
        "name*=utf-8''b",
        "name=\"\\b\"",
        "name=\"b\"\r\nContent-Disposition: form-data; name=\"a\"",
        "name=\"a\"\r\n b",
        "name=\"a\"\r\nContent-Transfer-Encoding: base64",
        "name=\"a\"\r\nContent-Type: text/plain; charset=utf-16",
    ] {
        assert!(fits(&wanted, MULTIPART, multipart(head, "1")), "{head}");
    }
    for (content_type, body) in [
        (MULTIPART, multipart("name=\"a\"", "1\n----WebKitFormBoundaryX\nhidden")),
        (MULTIPART, plain.replace("\r\n", "\n")),
        (MULTIPART, format!("preamble\r\n{plain}")),
        (MULTIPART, format!("{plain}epilogue")),
        ("multipart/form-data; xboundary=b; boundary=--WebKitFormBoundaryX", plain.clone()),
        ("application/x-www-form-urlencoded; charset=ibm037", "a=1".into()),
        (JSON, "{'a': 1}".into()),
        (JSON, "[".repeat(100_000)),
        (JSON, format!(r#"{{"{}": [{}0]}}"#, "k".repeat(100_000), "0,".repeat(5000))),
        (FORM, "a&".repeat(20_000)),
    ] {
        assert!(fits(&wanted, content_type, &body), "{content_type} {body:.80}");
    }
    let mut compressed = post("/", FORM);
    compressed.headers.insert("content-encoding", "gzip".parse().unwrap());
    assert!(wanted.may_fit(&Target::with_body(&compressed, None, &whole("a=1"))));
    assert!(wanted.may_fit(&Target::with_body(&post("/", FORM), None, &SentBody::Unknown)));
}

#[test]
fn a_fingerprint_ignores_the_boundary_and_nothing_else() {
    let print = |boundary: &str, data: &str| {
        let (old, new) = ("WebKitFormBoundaryX", boundary);
        let head = post("/", &MULTIPART.replace(old, new));
        whole(multipart("name=\"a\"", data).replace(old, new)).fingerprint(&head.headers).unwrap()
    };
    assert_eq!(print("one", "shirt"), print("another", "shirt"));
    assert_ne!(print("one", "shirt"), print("one", "poster"));
    assert_eq!(SentBody::Unknown.fingerprint(&HeaderMap::new()), None);
}

#[test]
fn only_graphql_that_may_run_the_mutation_fits() {
    let query = |text: &str| json!({ "query": text, "variables": { "id": 7, "query": "shoes" } });
    for body in [
        query("mutation { placeOrder }"),
        query("mutation Cart { addToCart: placeOrder(a: \"}\") { id } }"),
        query(
            "query A { cart } mutation B { ... on Mutation { ...F } } fragment F on Mutation { ...F placeOrder }",
        ),
        query("mutation { #\rplaceOrder\n a }"),
        query("mutation { unclosed"),
        query(&format!("{{ a(b: {}) }}", "[".repeat(10_000))),
        query(&"{a".repeat(10_000)),
        json!([query("{ cart }"), query("mutation { placeOrder }")]),
        json!([query("{ cart }"), { "operationName": "Stored" }]),
        json!({ "extensions": { "persistedQuery": { "sha256Hash": "ab" } } }),
        json!({ "query": "{ cart }", "doc_id": "7" }),
        json!({ "query": "{ cart }", "extensions": r#"{"persistedQuery": {"sha256Hash": "ab"}}"# }),
    ] {
        assert!(fits(&graphql(), JSON, body.to_string()), "{:.200}", body.to_string());
    }
    for body in [
        query("{ placeOrder }"),
        query(
            "mutation placeOrder { placeOrder: addToCart(note: \"placeOrder\") { placeOrder } } # placeOrder",
        ),
        json!([query("{ cart }"), query("mutation { addToCart }")]),
        json!({ "query": "{ cart }", "operationName": null, "extensions": { "clientLibrary": { "name": "a" } } }),
    ] {
        assert!(!fits(&graphql(), JSON, body.to_string()), "{body}");
    }
    for (text, is_order) in [("mutation{placeOrder}", true), ("mutation{addToCart}", false)] {
        let get = Request::get(format!("/?query={}", text.replace('{', "%7B").replace('}', "%7D")));
        let upload = multipart("name=\"operations\"", &query(text).to_string());
        assert_eq!(graphql().may_fit(&Target::new(&get.body(()).unwrap().into_parts().0, None)), is_order);
        assert_eq!(fits(&graphql(), "application/graphql", text), is_order);
        assert_eq!(fits(&graphql(), FORM, format!("query={}", text.replace('{', "%7B"))), is_order);
        assert_eq!(fits(&graphql(), MULTIPART, upload), is_order);
    }
}

#[test]
fn no_body_is_a_panic_and_no_padding_hides_a_field() {
    let pieces = "(--|----WebKitFormBoundaryX|\r\n|name=|\"|Content-Disposition: form-data; |[{}\\[\\]:,;&%=#.]|query|mutation|é|\\PC){0,30}";
    proptest::test_runner::TestRunner::new(ProptestConfig { cases: 500, ..seeded() })
        .run(&(pieces, pieces), |(before, after)| {
            for content_type in [FORM, JSON, MULTIPART, "application/graphql"] {
                fits(&graphql(), content_type, &before);
                fits(&graphql(), JSON, json!({ "query": after }).to_string());
                let padded = format!("{before}&a=buy&{after}");
                prop_assert!(fits(&form("a", "buy"), content_type, padded));
            }
            let padded = multipart(&format!("name=\"b\"{before}"), &after).replace("X--\r\n", "X\r\n");
            let last = multipart("name=\"a\"", "buy");
            let body = padded + last.split_once("\r\n").unwrap().1;
            prop_assert!(fits(&form("a", "buy"), MULTIPART, body));
            Ok(())
        })
        .unwrap();
}
