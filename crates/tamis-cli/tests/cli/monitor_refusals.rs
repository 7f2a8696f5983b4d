//! What a coordinator and a site refuse, and that no other site is the worse for it.

use std::io::{ErrorKind, Write};
use std::net::{TcpListener, TcpStream};

use tamis_monitor::function::Linear;
use tamis_monitor::{Goal, Monitor, Site};

use crate::cluster::{Coordinator, EXACT_COUNT, append, eventually};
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

fn frame(kind: u8, flags: u8, stream: u8, body: &[u8]) -> Vec<u8> {
    [&[0, 0, body.len() as u8, kind, flags, 0, 0, 0, stream], body].concat()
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

/// A heartbeat from a clock that stands in 1970, with the fields of one `Input`.
fn heartbeat(input: &[u8]) -> Vec<u8> {
    message(3, &[vec![18], counted(input)].concat())
}

/// The greeting and the snapshot of a site of a count that has no events.
fn joining(id: &str, input: &[u8]) -> Vec<u8> {
    let mut site =
        Site::new(&Monitor::new(Linear::count(), Goal::Track { relative: 0.1, absolute: 0.0 }).unwrap());
    site.connect();
    let snapshot = site.messages().next().unwrap();
    [hello(1, id), heartbeat(input), message(2, &snapshot)].concat()
}

#[test]
fn a_site_that_is_behind_partial_or_off_the_clock_is_stale() {
    for (flags, input, trouble) in [
        ("--max-lag 50ms", &[8, 51][..], "is further behind its input"),
        ("", &[32, 1], "has lost some of its events"),
        ("--window 1h", &[], "has a clock that is further off"),
    ] {
        let folder = Folder::new();
        let coordinator = Coordinator::start(&folder, &format!("--function count --error 0.1 {flags}"));
        let _stream = attend(&coordinator, &joining("b", input));
        coordinator.process.says(&format!("site b {trouble}"));
        coordinator.has_told(&["suspended b"]);
    }
}

#[test]
fn a_site_that_never_answers_does_not_hold_up_the_round() {
    let folder = Folder::with("a.log", seq(1..=10));
    let coordinator = Coordinator::at(&folder, "127.0.0.1:0", &format!("--stale-after 2s {EXACT_COUNT}"));
    let mut stream = attend(&coordinator, &joining("b", &[]));
    coordinator.process.says("site b has connected");
    let _a = coordinator.site("a", "");
    eventually(|| {
        // This fails once it has been cut off.
        let _ = stream.write_all(&frame(0, 0, 1, &heartbeat(&[])));
        let notes = coordinator.process.notes();
        notes
            .contains("site b is cut off: it has left a poll or a flush unanswered")
            .then_some(())
            .ok_or(notes)
    });
    coordinator.counts(10, false);
}
