//! Tokens signed with the shared secret.

use aws_lc_rs::hmac;

use super::*;

fn signed_with(changes: Value) -> String {
    token::hs256(token::SECRET, &claims_with(changes))
}

#[test]
fn only_a_sound_token_is_taken() {
    let serve = Serve::start(&[]);
    let (now, sound) = (now_ms() / 1000, signed_with(json!({"name": "Alice", "iat": 1})));
    assert_taken(&serve, &sound);
    let anyone = Client::new(&serve.server.url);
    anyone.send("GET", "/auctions", &[("authorization", &format!("bearer {sound}"))], "").ok();
    anyone.get(&format!("/auctions?token={sound}")).refused(401, "unauthorized");
    serve.admin().with_token(&signed_with(json!({"sub": 42}))).get("/users/42/wallet").ok();
    serve.admin().with_token(&signed_with(json!({"outcry_role": ["offline_access", "service"]}))).get("/totals").ok();
    for (name, hash) in [("HS384", hmac::HMAC_SHA384), ("HS512", hmac::HMAC_SHA512)] {
        let sign = |bytes: &[u8]| hmac::sign(&hmac::Key::new(hash, token::SECRET.as_bytes()), bytes).as_ref().to_vec();
        assert_taken(&serve, &token::signed(&json!({"alg": name}), &claims_with(json!({})), sign));
    }

    let faults = [
        json!({"exp": null}),
        json!({"exp": now - 1}),
        json!({"exp": "never"}),
        json!({"exp": now_ms() + HOUR_MS}),
        json!({"nbf": now + 600}),
        json!({"sub": null}),
        json!({"sub": ""}),
        json!({"sub": "x".repeat(256)}),
        json!({"sub": "a\nb"}),
        json!({"outcry_role": "root"}),
    ];
    faults.into_iter().for_each(|changes| assert_refused(&serve, &signed_with(changes)));
    let claims = claims_with(json!({}));
    assert_refused(&serve, &token::hs256("another secret, also of over 32 bytes", &claims));
    assert_refused(&serve, &token::signed(&json!({"alg": "none"}), &claims, |_| Vec::new()));
    assert_refused(&serve, &sound[..sound.len() - 2]);
    assert_refused(&serve, "nonsense");
    assert_refused(&serve, "");
}

#[test]
fn a_token_expires_also_on_an_open_socket() {
    let serve = Serve::start(&[]);
    let (auction, expiry) = (open_auction(&serve.admin()), now_ms() / 1000 + 4);
    let token = signed_with(json!({"exp": expiry}));
    assert_taken(&serve, &token);
    let mut socket = serve.admin().with_token(&token).socket();
    socket.subscribe(&auction);
    assert_eq!(socket.close_code(), Some(1008));
    assert!(now_ms() + 50 >= expiry * 1000);
    sleep_until(expiry * 1000 + 1);
    assert_refused(&serve, &token);
}

#[test]
fn issuer_and_audience_must_be_there_and_match() {
    let serve = Serve::start(&["--jwt-issuer", "shop", "--jwt-audience", "outcry"]);
    assert_taken(&serve, &signed_with(json!({"iss": "shop", "aud": "outcry"})));
    assert_taken(&serve, &signed_with(json!({"iss": "shop", "aud": ["mail", "outcry"]})));
    for (issuer, audience) in
        [(None, Some("outcry")), (Some("shop"), None), (Some("blog"), Some("outcry")), (Some("shop"), Some("mail"))]
    {
        assert_refused(&serve, &signed_with(json!({"iss": issuer, "aud": audience})));
    }
}

#[test]
fn another_claim_may_name_the_audience() {
    let serve = Serve::start(&["--jwt-audience", "shop-app", "--jwt-audience-claim", "client_id"]);
    assert_taken(&serve, &signed_with(json!({"client_id": "shop-app", "token_use": "access"})));
    assert_taken(&serve, &signed_with(json!({"client_id": "shop-app", "aud": "account"})));
    assert_refused(&serve, &signed_with(json!({"client_id": "mail-app"})));
    assert_refused(&serve, &signed_with(json!({"aud": "shop-app"})));
}

#[test]
fn a_secret_as_an_editor_saved_it_stops_the_start() {
    let secrets = [
        ("serve", "jwt-secret"),
        ("token", "jwt-secret"),
        ("router", "jwt-secret"),
        ("router", "cluster-secret"),
        ("router", "redis-password"),
        ("node", "scylla-password"),
    ];
    let slips = [("", "\n", "ends in a line break"), ("", "\r\n", "ends in a line break"), ("\u{feff}", "", "starts")];
    for (command, flag) in secrets {
        for (before, after, cause) in slips {
            let variable = format!("OUTCRY_{}", flag.replace('-', "_").to_uppercase());
            let finished = run(outcry(&[command]).env(variable, format!("{before}{}{after}", token::SECRET)));
            assert!(!finished.stderr.contains(token::SECRET));
            finished.failed(&format!("--{flag} {cause}"));
        }
    }
}
