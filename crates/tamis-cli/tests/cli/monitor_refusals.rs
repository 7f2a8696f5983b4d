//! What a coordinator and a site refuse, and that no other site is the worse for it.

use std::io::{ErrorKind, Write};
use std::net::{TcpListener, TcpStream};

use crate::cluster::{Coordinator, EXACT_COUNT, append};
use crate::support::{Folder, seq};

const TOKENS: [&str; 3] = ["good-for-site-a-only", "good-for-every-site", "good-for-nothing-at-all"];

fn certify(folder: &Folder, name: &str) {
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    folder.write(&format!("{name}.pem"), pair.cert.pem());
    folder.write(&format!("{name}.key"), pair.signing_key.serialize_pem());
}

fn with_secrets() -> Folder {
    let folder = Folder::with("tokens", format!("# who may connect\r\na {}\r\n{}\r\n", TOKENS[0], TOKENS[1]));
    ["a", "any", "wrong"]
        .iter()
        .zip(TOKENS)
        .for_each(|(name, token)| folder.write(&format!("{name}.token"), token));
    certify(&folder, "ours");
    certify(&folder, "theirs");
    folder
}

#[test]
fn a_wrong_token_or_certificate_is_refused() {
    let folder = with_secrets();
    folder.write("a.log", seq(1..=10));
    folder.write("b.log", seq(1..=500));
    let flags = format!("{EXACT_COUNT} --tls-cert ours.pem --tls-key ours.key --token-file tokens");
    let coordinator = Coordinator::start(&folder, &flags);
    let a = coordinator.site("a", "--tls-ca ours.pem --token-file a.token");
    coordinator.counts(10, true);
    let mut notes = String::new();
    for (id, flags, refusal) in [
        ("a", "--tls-ca ours.pem --token-file wrong.token", "the token is wrong"),
        ("a", "--tls-ca ours.pem", "a token is needed"),
        ("b", "--tls-ca ours.pem --token-file a.token", "the token is not that of site b"),
        ("b", "--tls-ca theirs.pem --token-file any.token", "invalid peer certificate"),
    ] {
        let mut site = coordinator.site(id, &format!("--state elsewhere {flags}"));
        site.exits(2);
        site.says(refusal);
        notes += &site.notes();
    }
    let remove = format!("monitor remove a --connect {} --tls-ca ours.pem", coordinator.address);
    folder.run(&format!("{remove} --token-file wrong.token")).fails(&["token"]);
    append(&folder, "a.log", seq(1..=5));
    coordinator.counts(15, true);
    let _b = coordinator.site("b", "--tls-ca ours.pem --token-file any.token");
    coordinator.counts(515, true);
    coordinator.has_told(&[]);
    notes += &(coordinator.process.notes() + &a.notes());
    assert!(!notes.contains("good-for"), "{notes}");
}

#[test]
fn nothing_is_bound_or_sent_off_loopback_without_tls_and_a_token() {
    // The port is the test's own, so an attempt to bind it would fail in other words, and one to connect be seen.
    let (folder, held) = (with_secrets(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = format!("0.0.0.0:{}", held.local_addr().unwrap().port());
    let coordinator = |flags: &str| folder.run(&format!("monitor coordinator {EXACT_COUNT} {flags}"));
    for flags in ["", "--token-file tokens", "--tls-cert ours.pem --tls-key ours.key"] {
        coordinator(&format!("--listen {address} {flags}")).fails(&["needs TLS and a token"]);
    }
    coordinator(&format!("--listen 127.0.0.1:0 --metrics {address}")).fails(&["not a loopback address"]);
    folder.write("a.log", "");
    folder
        .run(&format!("monitor site --connect {address} --token-file a.token a.log"))
        .fails(&["without TLS"]);
    held.set_nonblocking(true).unwrap();
    assert_eq!(held.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn bad_settings_are_named() {
    let folder = with_secrets();
    folder.write("short", "\nsecret\n");
    folder.write("damaged", "{\"epoch\": 1");
    let coordinator = |flags: &str| folder.run(&format!("monitor coordinator --listen 127.0.0.1:0 {flags}"));
    for (flags, fault) in [
        ("--token-file short", "short: line 2: a token has at least 16"),
        ("--tls-cert ours.pem --tls-key theirs.key", "not a certificate and its key"),
        ("--tls-cert ours.pem", "go together"),
        ("--state damaged", "damaged: the file is damaged"),
        ("--config watch.toml", "cannot be used with"),
        ("--heartbeat 5", "such as 500ms"),
        ("--heartbeat 5s --stale-after 6s", "at least two heartbeats"),
    ] {
        coordinator(&format!("{EXACT_COUNT} {flags}")).fails(&[fault]);
    }
    let monitor = "[[monitor]]\nfunction = 'count'\nerror = 0.1\n";
    for (text, fault) in [
        (monitor.repeat(2), "two monitors are called count"),
        (format!("hartbeat = '1s'\n{monitor}"), "unknown field `hartbeat`"),
        (String::new(), "no [[monitor]]"),
    ] {
        folder.write("watch.toml", text);
        coordinator("--config watch.toml").fails(&[fault]);
    }
    let _running = Coordinator::start(&folder, EXACT_COUNT);
    coordinator(EXACT_COUNT).fails(&["another coordinator uses it"]);
}

/// Opens a site's stream by hand, in HTTP/2, and sends `bytes` on it.
fn attend(coordinator: &Coordinator, bytes: &[u8]) -> TcpStream {
    let frame = |kind: u8, flags: u8, stream: u8, body: &[u8]| {
        [&[0, 0, body.len() as u8, kind, flags, 0, 0, 0, stream], body].concat()
    };
    let headers = [
        [":method", "POST"],
        [":scheme", "http"],
        [":path", "/tamis.monitor.Monitoring/Attend"],
        ["content-type", "application/grpc"],
    ];
    let headers =
        headers.map(|pair| [vec![0], counted(pair[0].as_bytes()), counted(pair[1].as_bytes())].concat());
    let frames = [frame(4, 0, 0, &[]), frame(1, 4, 1, &headers.concat()), frame(0, 0, 1, bytes)];
    let mut stream = TcpStream::connect(&coordinator.address).unwrap();
    stream.write_all(&[b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", &frames.concat()[..]].concat()).unwrap();
    stream
}

fn counted(bytes: &[u8]) -> Vec<u8> {
    [&[bytes.len() as u8], bytes].concat()
}

/// A gRPC message whose field `number` holds `bytes`.
fn message(number: u8, bytes: &[u8]) -> Vec<u8> {
    [vec![0; 4], counted(&[vec![number << 3 | 2], counted(bytes)].concat())].concat()
}

fn hello(version: u8, id: &str) -> Vec<u8> {
    message(4, &[vec![8, version, 18], counted(id.as_bytes())].concat())
}

#[test]
fn a_malformed_message_ends_only_its_own_stream() {
    let folder = Folder::with("a.log", seq(1..=10));
    let coordinator = Coordinator::start(&folder, EXACT_COUNT);
    let _a = coordinator.site("a", "");
    coordinator.counts(10, true);
    for (id, bytes) in [
        ("no-protocol", message(2, &[0xff; 9])),
        ("cut-snapshot", message(2, &[0])),
        ("no-protobuf", vec![0, 0, 0, 0, 2, 0xff, 0xff]),
        ("too-long", vec![0, 0x7f, 0, 0, 0]),
        ("no-such-monitor", vec![0, 0, 0, 0, 4, 8, 9, 18, 0]),
        ("greets-twice", hello(1, "a")),
    ] {
        let _stream = attend(&coordinator, &[hello(1, id), bytes].concat());
        coordinator.process.says(&format!("site {id} is cut off: a message is malformed"));
    }
    for (bytes, refusal) in [
        (message(2, &[0]), "a stream starts with Hello"),
        (hello(9, "b"), "the site speaks version 9"),
        (hello(1, "b\n"), "no control character"),
        (hello(1, "a"), "another process is connected as site a"),
    ] {
        let _stream = attend(&coordinator, &bytes);
        coordinator.process.says(refusal);
    }
    TcpStream::connect(&coordinator.address).unwrap().write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    append(&folder, "a.log", seq(1..=5));
    coordinator.counts(15, true);
    coordinator.has_told(&[]);
}
