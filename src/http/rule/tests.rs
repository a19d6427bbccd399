use std::sync::Arc;

use http::request::Parts;
use http::{Request, Response};
use proptest::prelude::*;

use super::*;
use crate::http::parse::path::Path;
use crate::http::parse::query::pairs;
use crate::http::parse::tests::{odd_paths, readings, seeded};

fn path(text: &str) -> PathPattern {
    PathPattern::new(text).unwrap()
}

fn query(text: &str) -> QueryPattern {
    form_urlencoded::parse(text.as_bytes()).map(|(name, value)| Parameter::new(&name, &value)).collect()
}

fn head(url: &str) -> Parts {
    Request::get(url).header("host", "shop.test").body(()).unwrap().into_parts().0
}

/// As a router that is given `reading` would match it.
fn routes_to(pattern: &str, reading: &str, exact: bool) -> bool {
    let mut names = reading.strip_suffix('/').unwrap().split('/');
    let takes = |wanted: &str, name: &str| wanted == name || (wanted.starts_with('{') && !name.is_empty());
    pattern.split('/').all(|wanted| names.next().is_some_and(|name| takes(wanted, name)))
        && (!exact || names.all(str::is_empty))
}

const PATTERNS: [&str; 7] = ["/a", "/a/b", "/{x}/b", "/a/{x}", "/a/{x}/b", "/{x}/{y}/a", "/{x}"];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_pattern_may_fit_if_any_server_routes_there_and_surely_only_if_all_do(text in odd_paths(), exact: bool) {
        let (read, readings): (_, Vec<String>) = (Path::read(&text), readings(&text).collect());
        for pattern in PATTERNS {
            let routed = readings.iter().filter(|reading| routes_to(pattern, reading, exact)).count();
            prop_assert!(routed == 0 || path(pattern).may_fit(&read, exact), "{pattern}");
            prop_assert!(routed == readings.len() || !path(pattern).surely_fits(&read, exact), "{pattern}");
        }
    }

    #[test]
    fn the_index_misses_nothing_that_may_fit(
        text in odd_paths(),
        asked in prop::sample::select(vec!["", "e=7", "e=07", "E[]=8,7", "x=1;e=Rock", "e=%EF%BC%97", "e="]),
    ) {
        let queries = ["", "e=7", "e=008", "e=rock", "e=", "e={any}"].map(query);
        let paths = PATTERNS.map(path);
        let entries: Vec<_> = paths.iter().flat_map(|path| queries.iter().map(move |query| (path, query))).collect();
        let keyed = entries.iter().enumerate().map(|(number, (path, query))| (keys_of(Some(path), query), number));
        let index = Index::new(keyed.collect());
        let head = head(&format!("{text}?{asked}"));
        let target = Target::new(&head, None);
        let found: Vec<usize> = index.candidates(&target).copied().collect();
        for (number, (path, query)) in entries.iter().enumerate() {
            if path.may_fit(&target.path, false) && query.may_fit(target.pairs()) {
                prop_assert_eq!(found.iter().filter(|other| **other == number).count(), 1);
            }
        }
    }
}

#[test]
fn the_index_offers_few_of_many() {
    let by_path = (0..1000).map(|number| (path(&format!("/{{org}}/events/e{number}/buy")), query("")));
    let by_query = (0..1000).map(|number| (path("/shop"), query(&format!("event={number}"))));
    let entries: Vec<_> = by_path.chain(by_query).collect();
    let index = Index::new(entries.iter().map(|(path, query)| (keys_of(Some(path), query), ())).collect());
    for (url, count) in [("/acme/events/e7/buy", 1), ("/shop?event=7", 1), ("/shop", 0), ("/acme/events", 0)]
    {
        assert_eq!(index.candidates(&Target::new(&head(url), None)).count(), count, "{url}");
    }
}

#[test]
fn a_room_covers_every_spelling_of_its_path_and_no_other_path() {
    let covers = |room, text| path(room).may_fit(&Path::read(text), false);
    for text in [
        "/checkout",
        "/checkout/",
        "/CHECKOUT",
        "//checkout",
        "/%63heckout",
        "/%2563heckout",
        "/x/../checkout",
        "/./checkout",
        "/checkout;a=b",
        "/checkout.json",
        "/checkout.",
        "/checkout%20",
        "/checkout%00",
        "/index.php/checkout",
        "/x/..;/checkout",
        "//host/checkout",
        "/\\checkout",
        "/chec%E2%84%AAout",
    ] {
        assert!(covers("/checkout/", text), "{text}");
    }
    for text in ["/checkouts", "/x/checkout", "/", "/check/out", "*"] {
        assert!(!covers("/checkout", text), "{text}");
    }
    assert!(
        covers("/예매", "/%EC%98%88%eb%a7%a4/1") && covers("/", "*") && covers("/index.php", "/index.php")
    );
}

#[test]
fn a_placeholder_is_one_segment_however_a_server_counts_them() {
    let covers = |text| path("/w/{cart}/checkout").may_fit(&Path::read(text), false);
    for text in [
        "/w/1/checkout",
        "/W/x/Checkout.json",
        "/w/a%2Fb/checkout",
        "/w/%20/checkout",
        "/w/index.php/checkout",
    ] {
        assert!(covers(text), "{text}");
    }
    for text in ["/w/checkout", "/w/a/b/checkout", "/index.php/w/a/b/checkout", "/w/1/checkouts", "/w/1"] {
        assert!(!covers(text), "{text}");
    }
    assert!(covers(&format!("/w/{}/checkout", "a%2F".repeat(5000))));
    let is_exempt = |text| path("/{org}/static").surely_fits(&Path::read(text), false);
    assert!(is_exempt("/Acme/static/a.css") && !is_exempt("/buy.php/static") && !is_exempt("/../static"));
}

#[test]
fn a_query_may_fit_in_every_spelling_that_some_shop_reads_so() {
    let wanted = query("event_id=7");
    for text in ["event_id=7", "a=b;c&event_id=%37&x", "event_id=7&event_id=7"] {
        assert!(wanted.surely_fits(&pairs(text)), "{text}");
    }
    let names = [
        "EVENT_ID",
        "event.id",
        "event+id",
        "event[id",
        "event_id[]",
        "event_id%5B0%5D",
        "[event_id]",
        "+event_id",
    ];
    let values = [
        "07",
        "+7",
        "%2B7",
        "7.0",
        "7-rock",
        "0.7e1",
        "0x7",
        "0_7",
        "8,7",
        "%2537",
        "7%00x",
        "%EF%BC%97",
        "7;x",
    ];
    let repeats =
        ["event_id=8&event_id=7", "event_id=7&event_id=8", "x=1;event_id=7", "event_id=7&Event_id[]=8"];
    let spellings = names
        .map(|name| format!("{name}=7"))
        .into_iter()
        .chain(values.map(|value| format!("event_id={value}")));
    let endless = format!("{}event_id=7", "a&".repeat(1000));
    for text in spellings.chain(repeats.map(String::from)).chain([endless]) {
        assert!(wanted.may_fit(&pairs(&text)) && !wanted.surely_fits(&pairs(&text)), "{text}");
    }
    for text in
        ["", "event_id", "event_id=70", "event_id=17", "event_ids=7", "event=7", "next=%3Fa%26event_id%3D7"]
    {
        assert!(!wanted.may_fit(&pairs(text)), "{text}");
    }
}

fn done_when(pattern: &str, location: Option<&str>) -> Arc<DoneWhen> {
    let (wanted_path, wanted_query) = pattern.split_once('?').unwrap_or((pattern, ""));
    let request =
        Rule { path: Some(path(wanted_path)), exact: true, query: query(wanted_query), ..Rule::default() };
    let location = location.map(|text| LocationPattern::new(text).unwrap());
    Arc::new(DoneWhen { request, status: vec![302], location, answer: None, items: 1 })
}

/// The order's name, or "-" if there is no sale.
fn order(rule: &Arc<DoneWhen>, url: &str, location: &str) -> String {
    let sales = PossibleSales::of(std::slice::from_ref(rule), &Target::new(&head(url), None));
    let answer =
        |status: u16| Response::builder().status(status).header("location", location).body(()).unwrap();
    assert_eq!(sales.judge(&answer(200)), None);
    sales.judge(&answer(302)).map_or("-".into(), |sale| sale.order.unwrap_or_default())
}

#[test]
fn the_spellings_of_one_order_give_one_name() {
    let rule = done_when("/order/{order}", None);
    for url in [
        "/order/Ab1",
        "/order/Ab1/",
        "/ORDER/%41b1?x",
        "/order/Ab1.json",
        "/order/Ab1;jsessionid=x",
        "/index.php/order//Ab1",
        "/order/x/../Ab1",
    ] {
        assert_eq!(order(&rule, url, ""), "Ab1", "{url}");
    }
    for (url, name) in [
        ("/order/2027.14", "2027.14"),
        ("/order/2027%2F14", "2027/14"),
        ("/order/1/pay", "-"),
        ("/order/", "-"),
    ] {
        assert_eq!(order(&rule, url, ""), name);
    }
    let [first, second] =
        ["1", "2"].map(|end| order(&rule, &format!("/order/{}{end}", "%EC%98%88".repeat(900)), ""));
    assert!(first != second && first.len() <= 200 && first.starts_with('예'));

    let rule = done_when("/?order-received={order}", None);
    for (url, name) in
        [("/?page_id=8&order-received=%41b1&key=k", "Ab1"), ("/?order-received=", "-"), ("/", "-")]
    {
        assert_eq!(order(&rule, url, ""), name);
    }
}

#[test]
fn a_location_is_read_as_a_browser_reads_it() {
    let rule = done_when("/shop/confirm", Some("/shop/order/{order}/{secret}"));
    for location in [
        "/shop/order/A1/s/",
        "https://shop.test/shop/order/A1/s?thanks=yes#top",
        "order/A1/s",
        "../shop/order/A1/s",
        "//cdn.test/shop/order/A1/s",
    ] {
        assert_eq!(order(&rule, "/shop/confirm", location), "A1", "{location}");
    }
    for location in
        ["", "/shop/cart?next=/shop/order/A1/s", "/shop/order/A1", "/shop/order/A1/s/pay", "http://["]
    {
        assert_eq!(order(&rule, "/shop/confirm", location), "-", "{location}");
    }
    for (pattern, location, name) in [
        ("/confirm?order={order}", "?order=A1", "A1"),
        ("/#/order/{order}", "/#/order/A1", "A1"),
        ("/#/order/{order}", "/#/cart", "-"),
        ("https://shop.test/thanks", "/thanks", ""),
        ("https://pay.test/{order}", "https://pay.test/A1", "A1"),
        ("https://pay.test/{order}", "/cart", "-"),
    ] {
        assert_eq!(order(&done_when("/confirm", Some(pattern)), "/confirm", location), name, "{pattern}");
    }
    let thanks = done_when("/order/{order}?thanks=yes", None);
    assert!(thanks.is_shown_at("https://shop.test/order/1/?thanks=yes#x") && !thanks.is_shown_at("/order/1"));
}

#[test]
fn an_orders_name_keeps_what_was_escaped_in_it() {
    let rule = done_when("/order/{order}", None);
    for (escaped, name) in
        [("R%232", "R#2"), ("%231001", "#1001"), ("a%3Bb%3F", "a;b?"), ("gid:%2F%2Fa%2F7", "gid://a/7")]
    {
        assert_eq!(order(&rule, &format!("/order/{escaped}"), "/"), name);
    }
}
