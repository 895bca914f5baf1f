//! How a request finds its route, and what it is told if there is none.

use super::*;

#[test]
fn a_request_without_a_route_is_told_what_would_do() {
    let serve = Serve::start(&[]);
    let admin = serve.admin();
    for path in ["/nothing", "/assets/nothing.js", "/demo", "/auctions//"] {
        admin.get(path).refused(404, "not_found");
    }
    admin.send("OPTIONS", "/nothing", &[], "").refused(404, "not_found");
    for (path, allowed) in [("/totals", "GET, HEAD, OPTIONS"), ("/sequence", "POST, OPTIONS")] {
        let (options, wrong) = (admin.send("OPTIONS", path, &[], ""), admin.send("DELETE", path, &[], ""));
        assert_eq!(
            (options.status, options.header("allow"), wrong.header("allow")),
            (204, Some(allowed), Some(allowed))
        );
        wrong.refused(405, "method_not_allowed");
    }

    let (head, get) = (admin.send("HEAD", "/totals", &[], ""), admin.get("/totals/"));
    assert_eq!((head.status, get.status, &*head.text), (200, 200, ""));
    assert_eq!(head.header("content-length"), Some(&*get.text.len().to_string()));
    admin.get("/auctions/?limit=0").invalid("limit");

    Client::new(&admin.url).get("/users/alice/wallet").refused(401, "unauthorized");
    for (route, status, count) in [("none", 405, 2.0), ("/totals", 200, 2.0), ("/users/{userId}/wallet", 401, 1.0)] {
        let series = format!(r#"outcry_http_requests_total{{route="{route}",status="{status}"}}"#);
        assert_eq!(serve.server.metric(&series), count, "{series}");
    }
}

#[test]
fn every_route_refuses_a_query_parameter_that_it_does_not_know() {
    let serve = Serve::start(&[]);
    let (admin, auction) = (serve.admin(), open_auction(&serve.admin()));
    let document = admin.get("/openapi.json").ok();
    for (path, item) in document["paths"].as_object().unwrap() {
        let path =
            path.replace("{userId}", "alice").replace("{auctionId}", &auction).replace("{collectionId}", &auction);
        let path = path.replace("{awardId}", &format!("{auction}-1"));
        for method in item.as_object().unwrap().keys() {
            admin.send(&method.to_uppercase(), &format!("{path}?staus=active"), &[], "").invalid("staus");
        }
    }
    assert_eq!(admin.auction(&auction)["status"], "active");
    admin.get("/auctions?offset=1").invalid("offset");
    admin.get("/auctions?status=active&status=finished").invalid("status: is given twice");
    admin.get("/ws/auction?tokn=x").invalid("tokn");

    for query in ["", "_=1700000000", "&status=&&%6Cimit=5&limit=5&"] {
        assert_eq!(admin.get(&format!("/auctions?{query}")).ok()["data"][0]["id"], auction);
    }
    for path in ["/?utm_source=mail&tgWebAppStartParam=x", "/assets/main.js?v=2", "/healthz?_=1"] {
        assert_eq!(admin.get(path).status, 200, "{path}");
    }
}

#[test]
fn a_cancel_takes_no_field() {
    let serve = Serve::start(&[]);
    let admin = serve.admin();
    for body in ["", "{}", " { }\n", "null"] {
        let auction = open_auction(&admin);
        let cancel = |body| admin.send("POST", &format!("/auctions/{auction}/cancel"), &[], body);
        cancel(r#"{"dryRun": true}"#).invalid("dryRun");
        cancel("[]").invalid("body");
        assert_eq!(admin.auction(&auction)["status"], "active");
        cancel(body).ok();
    }
}
