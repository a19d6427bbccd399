//! The rule language at the gate, and `check --url`, which must agree with it.

use crate::prelude::*;
use crate::support::code_in;
use crate::support::gateway::ropeline;

fn room(name: &str, lines: &str) -> String {
    format!("[rooms.{name}]\nmax_active = 999\n{lines}\n")
}

fn printed(output: std::process::Output) -> String {
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// Sends `request`, which is as in "GET /path\nName: value", and asks `check --url` about it too.
async fn send_and_check(gateway: &Gateway, request: &str) -> (String, String) {
    let mut lines = request.lines();
    let (method, target) = lines.next().unwrap().split_once(' ').unwrap();
    let (mut head, url) = (format!("{method} {target} HTTP/1.1\r\nHost: a"), format!("http://a{target}"));
    let mut arguments = vec!["check", "-X", method, "--url", &url, "--from", "127.0.0.1"];
    for header in lines {
        head += &format!("\r\n{header}");
        arguments.extend(["-H", header]);
    }
    (raw(gateway.port, head).await, printed(gateway.command(&arguments)))
}

#[tokio::test]
async fn rooms_are_chosen_by_pattern_and_query_and_never_by_a_guess() {
    let rooms = [
        room("any_org", "paths = ['/{org}/rock', '/w/{cart}/checkout']"),
        room("acme", "paths = ['/acme/rock']"),
        room("acme_events", "paths = ['/acme/{event}']"),
        room("seven", "paths = ['/e', '/lone']\nquery = { event = '7' }"),
        room("seven_late", "paths = ['/e']\nquery = { event = '7', show = 'late' }"),
        room("eight", "paths = ['/e']\nquery = { event = 8 }"),
        room("tour", "paths = ['/e']\nquery = { tour = '{any}' }"),
        room("rest", "paths = ['/e']"),
    ];
    let (_shop, gateway) = site(&rooms.concat()).await;
    for (target, expected) in [
        ("/other/rock/cart", "any_org"),
        ("/other/ROCK.json", "any_org"),
        ("/w/a%2Fb/checkout", "any_org"),
        ("/acme/rock", "acme"),
        ("/acme/jazz", "acme_events"),
        ("/other/jazz", "none"),
        ("/rock", "none"),
        ("/e?utm=a&event=7", "seven"),
        ("/e?show=late&event=7", "seven_late"),
        ("/e?event=8", "eight"),
        ("/e?tour=spring", "tour"),
        ("/e?event=9", "rest"),
        ("/lone?event=07", "seven"),
        ("/lone?x=1;EVENT[]=7", "seven"),
        ("/lone?event=9&event=7", "seven"),
        ("/lone?event=9", "none"),
        ("/e?event=7&event=8", "400"),
        ("/e?event=7&event=9", "400"),
        ("/e?event=07", "400"),
        ("/e?event=7&tour=spring", "400"),
        ("/e?event=7&show=late&show=early", "400"),
        ("/e%2Fx/rock/../../e", "400"),
    ] {
        let (answer, explained) = send_and_check(&gateway, &format!("GET {target}")).await;
        let (answered, said) = match expected {
            "400" => (answer.contains(" 400 "), "refused with 400".into()),
            "none" => {
                (answer.contains(" 200 ") && !answer.contains("ropeline-room"), "No room covers".into())
            }
            room => {
                (answer.contains(&format!("\"ropeline-room\":[\"{room}\"]")), format!("Room {room} covers"))
            }
        };
        assert!(answered && explained.contains(&said), "{target}: {answer}\n{explained}");
    }
}

#[tokio::test]
async fn a_request_is_exempt_only_if_it_plainly_fits_a_bypass_rule() {
    let rules = "paths = ['/', '/tickets']
        checkout = [{ path = '/checkout' }]
        bypass = [
          { path = '/', exact = true, methods = ['GET'] },
          { path = '/', query = { wc-api = 'barion' }, allow_query = ['paymentId', 'utm_*'] },
          { extensions = ['css', '.PNG'] },
          { header = { X-Monitor = 'a long secret' } },
          { cookie = { preview = 'a-long-secret' } },
          { user_agent = ['Slackbot', 'Discordbot'], methods = ['GET'] },
          { path = '/{org}/widget' },
          { path = '/local', from = '127.0.0.1' },
        ]";
    let (_shop, gateway) = paused_site(&format!("{OPEN_ROOM}{rules}")).await;
    let exempt = [
        ("GET /?any=thing", 1),
        ("POST /?wc-api=barion&paymentId=8f3a&utm_source=x", 2),
        ("GET /theme/App.css?ver=6", 3),
        ("GET /tickets/photo.png", 3),
        ("POST /x\nX-MONITOR: a long secret", 4),
        ("GET /x\nCookie: a=b; preview=a-long-secret", 5),
        ("GET /x\nUser-Agent: slackbot-LinkExpanding 1.0", 6),
        ("GET /acme/widget/list", 7),
        ("GET /local", 8),
    ];
    for (request, rule) in exempt {
        let (answer, explained) = send_and_check(&gateway, request).await;
        assert!(answer.contains(" 200 "), "{request}: {answer}");
        assert!(explained.contains(&format!("no turn, by bypass rule {rule}:")), "{request}: {explained}");
        assert!(!explained.contains("long secret") && !explained.contains("long-secret"), "{explained}");
    }
    for request in [
        "GET /x",
        "GET /index.php",
        "POST /?wc-api=barion&add-to-cart=5",
        "POST /?wc-api=barion&wc-api=other",
        "POST /?wc-api=barion&paymentId=1;add-to-cart=5",
        "POST /x?wc-api=barion",
        "POST /theme/app.css",
        "GET /x?a=.css",
        "GET /x;.css",
        "GET /x%3F.css",
        "GET /cart.php/x.css",
        "GET /cart.php.css",
        "GET /checkout/x.css",
        "GET /tickets.css",
        "GET /x\nX-Monitor: a long secre",
        "GET /x\nCookie: preview2=a-long-secret",
        "POST /x\nUser-Agent: Slackbot",
        "GET /cart.php/widget",
        "GET /acme/widget/../cart",
    ] {
        let (answer, explained) = send_and_check(&gateway, request).await;
        assert!(
            answer.contains(" 429 ") && explained.contains("It needs a turn"),
            "{request}: {answer}\n{explained}"
        );
    }
}

#[tokio::test]
async fn a_sale_is_told_from_a_failure_by_where_the_answer_leads() {
    for (location, sold) in [("/thanks", 1), ("/order/{order}", 0)] {
        let rule =
            format!("done_when = [{{ path = '/checkout', methods = 'POST', location = '{location}' }}]");
        let (_shop, gateway) = site(&format!("{OPEN_ROOM}{rule}")).await;
        let mut buyer = gateway.visitor();
        buyer.get("/").await;
        assert_eq!(buyer.post("/checkout").await.status, 303);
        gateway.until_its_clock_has_run(0.5).await;
        gateway.until("sold", sold).await;
    }
}

#[test]
fn check_url_prints_what_the_docs_show_and_needs_no_redis_and_writes_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let write = |top: &str| {
        let config = format!("{top}upstream.url = 'http://127.0.0.1:3000'\n{}", code_in("rules.md", "toml"));
        std::fs::write(directory.path().join("config.toml"), config).unwrap();
    };
    let run = |line: &str| {
        printed(
            ropeline(directory.path())
                .args(line.split(' ').map(|word| word.trim_matches('\'')))
                .output()
                .unwrap(),
        )
    };
    let absent_redis = format!("redis://127.0.0.1:{}", crate::support::process::free_port());
    for top in [on_redis(&absent_redis), String::new()] {
        write(&top);
        for example in code_in("rules.md", "console").split("$ ropeline ").skip(1) {
            let (command, shown) = example.split_once('\n').unwrap();
            assert_eq!(run(command).trim(), shown.trim());
        }
    }
    assert!(!run("check").contains("warning"), "{}", run("check"));
    assert_eq!(std::fs::read_dir(&directory).unwrap().count(), 1);

    for (flags, said) in [
        ("--url shop.example/acme/rock#seats", "Room rock covers"),
        ("--url /예매/rock", "Room rock covers"),
        ("--url /_ropeline/status", "its own routes"),
        ("--url /acme/rock -H Accept:text/html", "429 with the waiting page"),
        ("--url /acme/rock -H X-Forwarded-For:192.0.2.1", "not one of `trusted_proxies`"),
        ("--url /acme/rock -H hunter2", "header 1 must be written as \"Name: value\""),
        ("--url ftp://shop.example/", "must be a URL"),
        ("-X POST", "--url"),
    ] {
        let text = run(&format!("check {flags}"));
        assert!(text.contains(said) && !text.contains("hunter2"), "{flags}: {text}");
    }
}

#[tokio::test]
async fn every_origin_under_a_listed_domain_may_read_our_answers() {
    let (_shop, gateway) = site(&format!("cors_origins = ['https://*.Fans.test/']\n{OPEN_ROOM}")).await;
    for (origin, is_listed) in
        [("https://a.fans.test", true), ("https://fans.test", false), ("https://xfans.test", false)]
    {
        let answer =
            raw(gateway.port, format!("POST /_ropeline/join HTTP/1.1\r\nHost: a\r\nOrigin: {origin}")).await;
        assert_eq!(answer.contains(&format!("access-control-allow-origin: {origin}")), is_listed, "{answer}");
        assert_eq!(answer.contains(" 403 "), !is_listed, "{answer}");
    }
}

/// A connection that asks for `target`, with no help from a client that would escape it.
fn http2_get(target: &str) -> Vec<u8> {
    let frame = |kind: u8, flags: u8, stream: u8, payload: &[u8]| {
        [&[0, 0, payload.len() as u8, kind, flags, 0, 0, 0, stream], payload].concat()
    };
    // In HPACK: GET, http, the authority `a`, and the path as a literal.
    let headers = [&[0x82, 0x86, 1, 1, b'a', 4, target.len() as u8], target.as_bytes()].concat();
    [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec(), frame(4, 0, 0, &[]), frame(1, 5, 1, &headers)].concat()
}

#[tokio::test]
async fn an_invalid_request_never_reaches_the_shop_and_on_http1_is_counted_and_logged_without_its_url() {
    let (shop, gateway) = site(OPEN_ROOM).await;
    let many_headers = format!("GET / HTTP/1.1{}", "\r\nA: b".repeat(101));
    for (head, status) in [
        ("GET /?token=hunter2&q=a>b HTTP/1.1\r\nHost: a", " 400 "),
        ("GET / HTTP/1.1\r\nBad Name: hunter2", " 400 "),
        ("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: hunter2", " 400 "),
        (&many_headers, " 431 "),
    ] {
        assert!(raw(gateway.port, head).await.contains(status), "{head}");
    }
    let _open =
        (connect(gateway.port, http2_get("/?q=a>b")).await, connect(gateway.port, http2_get("/fine")).await);
    eventually("the valid request has arrived", async || shop.targets() == ["/fine"]).await;
    eventually("all four are counted", async || {
        let metrics = gateway.admin(Method::GET, "/metrics", Value::Null).await.text;
        metrics.contains("\nropeline_malformed_requests_total 4\n")
    })
    .await;
    gateway.until_logged("refused a malformed request from 127.0.0.1: invalid URI").await;
    assert_eq!((gateway.log().matches("malformed").count(), gateway.log().contains("hunter2")), (1, false));
}
