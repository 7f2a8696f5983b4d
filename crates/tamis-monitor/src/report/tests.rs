//! Metrics and hooks, against servers on loopback and small programs.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::Goal;

/// Only a test that fails waits this long.
const LONG: Duration = Duration::from_secs(30);
const QUICK: Delivery = Delivery { timeout: LONG, pause: Duration::from_millis(1), patience: LONG, queue: 4 };

fn errors() -> MonitorStatus {
    let mut status = MonitorStatus::new("errors", "a share", Goal::Above { threshold: 0.5, band: 0.25 });
    status.reading = status.reading.followed_by(Some(0.875), status.goal);
    (status.traffic.up, status.traffic.down, status.stale_sites) = (70, 30, vec!["$(web); `1`".into()]);
    status
}

fn transition(id: u32) -> Transition {
    Transition { time: 1_700_000_000, ..Transition::new(id.to_string(), State::Firing, &errors()) }
}

/// With what they complain of.
fn start(hook: Hook, delivery: Delivery) -> (Hooks, Receiver<String>) {
    let (complain, faults) = mpsc::channel();
    (Hooks::start(vec![hook], delivery, move |fault| _ = complain.send(fault.to_owned())).unwrap(), faults)
}

/// A web server that passes on each body, and then answers with the next of `statuses`; 0 never answers.
fn web_server(statuses: impl IntoIterator<Item = u16> + Send + 'static) -> (Hook, Receiver<Value>) {
    let (listener, (pass_on, bodies)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}/secret", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut statuses, mut unanswered) = (statuses.into_iter(), Vec::new());
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let lines = stream.by_ref().lines().map(|line| line.unwrap().to_lowercase());
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            assert!(
                head[0].starts_with("post /secret ")
                    && head.contains(&"content-type: application/json".into())
            );
            let mut body = String::new();
            stream.read_line(&mut body).unwrap();
            pass_on.send(serde_json::from_str(&body).unwrap()).unwrap();
            match statuses.next().unwrap() {
                0 => unanswered.push(stream),
                status => {
                    write!(stream.get_mut(), "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n").unwrap()
                }
            }
        }
    });
    (Hook::Webhook(url), bodies)
}

#[test]
fn a_webhook_is_tried_until_it_takes_each_transition_in_order() {
    let (hook, bodies) = web_server([500, 0, 302, 200, 200]);
    let (hooks, faults) = start(hook, Delivery { timeout: Duration::from_secs(1), ..QUICK });
    (1..=2).for_each(|id| hooks.send(&transition(id)));
    assert!(hooks.finish(LONG));
    let bodies: Vec<_> = bodies.try_iter().collect();
    assert_eq!(bodies.iter().map(|body| &body["id"]).collect::<Vec<_>>(), ["1", "1", "1", "1", "2"]);
    let expected = json!({"id": "2", "time": 1_700_000_000, "monitor": "errors", "state": "firing",
        "figure": "a share", "value": 0.875, "interval": {"lower": 0.25, "upper": null}, "threshold": 0.5,
        "stale_sites": ["$(web); `1`"]});
    assert_eq!(bodies[4], expected);
    let faults: Vec<_> = faults.try_iter().collect();
    assert!(
        faults.len() == 3 && faults[0].contains("500") && !faults.concat().contains("secret"),
        "{faults:?}"
    );
}

#[test]
fn a_full_queue_drops_the_oldest_and_says_so() {
    let (answer, statuses) = mpsc::channel();
    let (hook, bodies) = web_server(statuses);
    let (hooks, faults) = start(hook, QUICK);
    hooks.send(&transition(0));
    bodies.recv_timeout(LONG).unwrap();
    (1..=100).for_each(|id| hooks.send(&transition(id)));
    (0..5).for_each(|_| answer.send(200).unwrap());
    assert!(hooks.finish(LONG));
    assert_eq!(
        bodies.try_iter().map(|body| body["id"].clone()).collect::<Vec<_>>(),
        ["97", "98", "99", "100"]
    );
    assert!(faults.try_recv().unwrap().contains("the oldest 96 were dropped"));
}

#[cfg(unix)]
#[test]
fn a_program_reads_the_json_and_no_shell_reads_its_arguments() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("$HOME; a > b");
    let (hooks, faults) = start(Hook::Program(vec!["tee".into(), "-a".into(), file.clone().into()]), QUICK);
    (1..=2).for_each(|id| hooks.send(&transition(id)));
    assert!(hooks.finish(LONG) && faults.try_recv().is_err());
    assert_eq!(
        std::fs::read_to_string(file).unwrap(),
        transition(1).json_line() + &transition(2).json_line()
    );
}

#[cfg(unix)]
#[test]
fn a_program_that_fails_or_hangs_is_given_up_aloud() {
    let hasty = Delivery { timeout: Duration::from_millis(500), patience: Duration::ZERO, ..QUICK };
    for (words, cause) in
        [("false", "exit status: 1"), ("sleep 100", "stopped after"), ("./none", "No such file")]
    {
        let (hooks, faults) = start(Hook::Program(words.split(' ').map(Into::into).collect()), hasty);
        hooks.send(&transition(7));
        assert!(hooks.finish(LONG));
        let fault = faults.try_recv().unwrap();
        assert!(fault.contains(cause) && fault.ends_with("giving up on transition 7"), "{fault}");
    }
}

#[test]
fn a_hook_that_cannot_work_is_refused_at_the_start() {
    for hook in [Hook::Webhook("/alerts".into()), Hook::Webhook("http://".into()), Hook::Program(Vec::new())]
    {
        assert!(Hooks::start(vec![hook], QUICK, |_| {}).is_err());
    }
}

#[tokio::test]
async fn metrics_follow_the_status_and_escape_its_names() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/metrics", listener.local_addr().unwrap());
    let (publish, status) = tokio::sync::watch::channel(Status::default());
    tokio::spawn(serve_metrics(listener, status));
    let site = SiteStatus { name: "a\"} 1\n\\".into(), up: true, lag_seconds: 0.5, events: 9, bad_lines: 2 };
    let monitors = vec![errors(), MonitorStatus::new("idle", "", errors().goal)];
    publish.send(Status { monitors, sites: vec![site] }).unwrap();
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let get = move || agent.get(url).call().unwrap().body_mut().read_to_string().unwrap();
    let page = tokio::task::spawn_blocking(get).await.unwrap();
    for line in [
        r#"tamis_monitor_value{monitor="errors"} 0.875"#,
        r#"tamis_monitor_value{monitor="idle"} NaN"#,
        r#"tamis_monitor_lower{monitor="idle"} -Inf"#,
        r#"tamis_monitor_upper{monitor="errors"} +Inf"#,
        r#"tamis_monitor_guarantee{monitor="errors"} 0"#,
        r#"tamis_monitor_firing{monitor="errors"} 1"#,
        r#"tamis_monitor_bytes_total{monitor="errors",direction="down"} 30"#,
        r#"tamis_site_lag_seconds{site="a\"} 1\n\\"} 0.5"#,
        "# TYPE tamis_site_events_total counter",
    ] {
        assert!(page.lines().any(|own| own == line), "{line} is not in:\n{page}");
    }
    assert_eq!(page.lines().filter(|line| !line.starts_with('#')).count(), 2 * 11 + 4);
}
