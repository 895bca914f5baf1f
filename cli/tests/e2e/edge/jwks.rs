//! Tokens signed with the operator's own keys.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::TcpListener,
    sync::{Arc, Mutex},
    thread,
};

use aws_lc_rs::{rand::SystemRandom, rsa::KeySize, signature::*};
use tempfile::TempDir;

use super::*;
use crate::support::token::base64url;

type Sign = Box<dyn Fn(&[u8]) -> Vec<u8>>;

struct Key {
    jwk: Value,
    sign: Sign,
}

#[test]
fn keys_in_a_file_vouch_for_tokens_and_rotate() {
    let (dir, keys) =
        (TempDir::new().unwrap(), [Key::rsa("RS256", &RSA_PKCS1_SHA256), Key::p256("p"), Key::ed25519("e")]);
    let path = dir.path().join("jwks.json");
    fs::write(&path, key_set(&keys)).unwrap();
    let serve = Serve::start(&["--jwks", path.to_str().unwrap(), "--jwt-issuer", "shop", "--jwt-audience", "outcry"]);
    let sound = json!({"iss": "shop", "aud": "outcry"});
    for key in &keys {
        assert_taken(&serve, &key.token(&sound));
        for fault in [
            json!({"iss": "blog", "aud": "outcry"}),
            json!({"iss": "shop"}),
            json!({"iss": "shop", "aud": "outcry", "exp": 1}),
        ] {
            assert_refused(&serve, &key.token(&fault));
        }
    }
    let admin =
        serve.admin().with_token(&keys[1].token(&json!({"iss": "shop", "aud": "outcry", "outcry_role": "admin"})));
    admin.socket().subscribe(&open_auction(&admin));
    assert_refused(&serve, &Key::ed25519("e").token(&sound));
    // A public key is no secret.
    assert_refused(&serve, &token::hs256(keys[0].jwk["n"].text(), &claims_with(sound.clone())));

    let (old, new) = (keys[2].token(&sound), [Key::ed25519("next")]);
    fs::write(&path, key_set(&new)).unwrap();
    await_status(&serve, &new[0].token(&sound), 200);
    await_status(&serve, &old, 401);
}

#[test]
fn a_key_vouches_by_its_type_unless_it_names_one_algorithm() {
    let keys = [
        Key::rsa("PS256", &RSA_PSS_SHA256),
        Key::rsa("PS384", &RSA_PSS_SHA384),
        Key::rsa("RS512", &RSA_PKCS1_SHA512),
        Key::elliptic("p", 384, &ECDSA_P384_SHA384_FIXED_SIGNING),
        Key::rsa("PS512", &RSA_PSS_SHA512),
    ];
    let mut listed: Value = keys.iter().map(|key| key.jwk.clone()).collect();
    listed[0].as_object_mut().unwrap().remove("alg");
    listed[4]["alg"] = "RS256".into();
    let serve = Serve::start(&["--jwks", &issuer(Arc::new(Mutex::new(Some(json!({"keys": listed}).to_string()))))]);
    keys[..4].iter().for_each(|key| assert_taken(&serve, &key.token(&json!({}))));
    assert_refused(&serve, &keys[4].token(&json!({})));
}

#[test]
fn public_keys_bring_no_secret_that_nobody_asked_for() {
    let (dir, keys) = (TempDir::new().unwrap(), [Key::ed25519("e")]);
    let url = issuer(Arc::new(Mutex::new(Some(key_set(&keys)))));
    let start =
        || Server::start(outcry(&["serve", "--listen", "127.0.0.1:0", "--jwks", &url, "--data-dir"]).arg(dir.path()));
    start().process.stop();
    assert!(!dir.path().join("jwt-secret").exists());

    // As an earlier start without `--jwks` leaves it.
    fs::write(dir.path().join("jwt-secret"), token::SECRET).unwrap();
    let server = start();
    assert!(server.admin().get("/auctions").refused(401, "unauthorized")["detail"].text().contains("--jwt-secret"));
    server.admin().with_token(&keys[0].token(&json!({}))).get("/auctions").ok();
}

#[test]
fn keys_at_a_url_rotate_and_outlast_an_outage() {
    let (first, second) = ([Key::p256("first")], [Key::ed25519("second")]);
    let document = Arc::new(Mutex::new(Some(key_set(&first))));
    let serve = Serve::start(&["--jwks", &issuer(document.clone())]);
    let [old, new] = [&first, &second].map(|keys| keys[0].token(&json!({})));
    assert_taken(&serve, &old);

    *document.lock().unwrap() = None;
    assert_refused(&serve, &new);
    assert_taken(&serve, &first[0].token(&json!({"jti": "not seen before"})));
    *document.lock().unwrap() = Some(key_set(&second));
    await_status(&serve, &new, 200);
    await_status(&serve, &old, 401);
}

#[test]
fn keys_that_cannot_be_had_stop_the_start() {
    let dir = TempDir::new().unwrap();
    let start = |jwks: &str| {
        run(outcry(&["serve", "--listen", "127.0.0.1:0", "--jwks", jwks, "--data-dir"]).arg(dir.path().join("data")))
    };
    let path = dir.path().join("jwks.json");
    start(path.to_str().unwrap()).failed("jwks.json");
    for text in ["-----BEGIN PUBLIC KEY-----", r#"{"keys": []}"#] {
        fs::write(&path, text).unwrap();
        start(path.to_str().unwrap()).failed("--jwks");
    }
    start(&issuer(Arc::default())).failed("503");
}

#[track_caller]
fn await_status(serve: &Serve, token: &str, status: u16) {
    until("the keys to be read again", || serve.admin().with_token(token).get("/auctions").status == status);
}

fn key_set(keys: &[Key]) -> String {
    json!({"keys": keys.iter().map(|key| &key.jwk).collect::<Vec<_>>()}).to_string()
}

/// Serves the document on loopback, or a 503 while there is none, and gives its URL.
fn issuer(document: Arc<Mutex<Option<String>>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/.well-known/jwks.json", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let body = document.lock().unwrap().clone();
            let (status, body) = body.map_or(("503 Service Unavailable", String::new()), |body| ("200 OK", body));
            let _ = write!(
                stream,
                "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            );
        }
    });
    url
}

impl Key {
    fn rsa(algorithm: &str, padding: &'static dyn RsaEncoding) -> Self {
        let pair = RsaKeyPair::generate(KeySize::Rsa2048).unwrap();
        let public = pair.public_key();
        let [n, e] =
            [public.modulus(), public.exponent()].map(|part| base64url(part.big_endian_without_leading_zero()));
        let sign = move |bytes: &[u8]| {
            let mut signature = vec![0; pair.public_modulus_len()];
            pair.sign(padding, &SystemRandom::new(), bytes, &mut signature).unwrap();
            signature
        };
        Self {
            jwk: json!({"kid": algorithm, "alg": algorithm, "kty": "RSA", "use": "sig", "n": n, "e": e}),
            sign: Box::new(sign),
        }
    }

    fn p256(id: &str) -> Self {
        Self::elliptic(id, 256, &ECDSA_P256_SHA256_FIXED_SIGNING)
    }

    fn elliptic(id: &str, bits: usize, scheme: &'static EcdsaSigningAlgorithm) -> Self {
        let pair = EcdsaKeyPair::generate(scheme).unwrap();
        let (x, y) = pair.public_key().as_ref()[1..].split_at(bits / 8);
        let (algorithm, curve) = (format!("ES{bits}"), format!("P-{bits}"));
        let jwk = json!({"kid": id, "alg": algorithm, "kty": "EC", "crv": curve, "x": base64url(x), "y": base64url(y)});
        Self { jwk, sign: Box::new(move |bytes| pair.sign(&SystemRandom::new(), bytes).unwrap().as_ref().into()) }
    }

    fn ed25519(id: &str) -> Self {
        let pair = Ed25519KeyPair::generate().unwrap();
        let jwk = json!({"kid": id, "alg": "EdDSA", "kty": "OKP", "crv": "Ed25519", "x": base64url(pair.public_key())});
        Self { jwk, sign: Box::new(move |bytes| pair.sign(bytes).as_ref().into()) }
    }

    fn token(&self, changes: &Value) -> String {
        token::signed(
            &json!({"alg": self.jwk["alg"], "kid": self.jwk["kid"]}),
            &claims_with(changes.clone()),
            &self.sign,
        )
    }
}
