//! A status in Prometheus's text format, over HTTP.

use std::fmt::Write;
use std::io;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::{MonitorStatus, SiteStatus, Status};

/// A name, its help, and its value. One that ends in `_total` is a counter.
type Metric<T> = (&'static str, &'static str, fn(&T) -> f64);

const MONITORS: [Metric<MonitorStatus>; 9] = [
    ("value", "The figure when the sites last spoke.", |of| of.reading.value.unwrap_or(f64::NAN)),
    ("lower", "The least that the figure can be.", |of| of.reading.interval.lower),
    ("upper", "The most that the figure can be.", |of| of.reading.interval.upper),
    ("guarantee", "Whether the figure is sure to be within its bounds.", |of| of.guaranteed.into()),
    ("firing", "Whether the alert fires.", |of| of.reading.firing.into()),
    ("raw_mode", "Whether the sites send at every tick.", |of| of.reading.raw.into()),
    ("rounds_total", "How often a new reference was sent.", |of| of.traffic.rounds as f64),
    ("subrounds_total", "How often the sites were given new slack.", |of| of.traffic.subrounds as f64),
    ("raw_bytes_total", "What shipping every update would have cost.", |of| of.traffic.centralized as f64),
];

const SITES: [Metric<SiteStatus>; 4] = [
    ("up", "Whether the site is connected and not stale.", |of| of.up.into()),
    ("lag_seconds", "How far the site is behind its input.", |of| of.lag_seconds),
    ("events_total", "The events that the site has read.", |of| of.events as f64),
    ("bad_lines_total", "The lines that the site could not read.", |of| of.bad_lines as f64),
];

/// Answers `GET /metrics` with the latest `status`, until it is dropped.
pub async fn serve_metrics(listener: TcpListener, status: watch::Receiver<Status>) -> io::Result<()> {
    let page = move || {
        let text = render(&status.borrow());
        async { ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text) }
    };
    axum::serve(listener, Router::new().route("/metrics", get(page))).await
}

fn render(status: &Status) -> String {
    let mut page = String::new();
    for (name, help, value) in MONITORS {
        let samples = status.monitors.iter().map(|of| (label("monitor", &of.name), value(of)));
        family(&mut page, &format!("tamis_monitor_{name}"), help, samples);
    }
    let bytes = status.monitors.iter().flat_map(|of| {
        [("up", of.traffic.up), ("down", of.traffic.down)]
            .map(|(way, bytes)| (label("monitor", &of.name) + "," + &label("direction", way), bytes as f64))
    });
    family(&mut page, "tamis_monitor_bytes_total", "The bytes of the protocol; up is from the sites.", bytes);
    for (name, help, value) in SITES {
        let samples = status.sites.iter().map(|of| (label("site", &of.name), value(of)));
        family(&mut page, &format!("tamis_site_{name}"), help, samples);
    }
    page
}

fn family(page: &mut String, name: &str, help: &str, samples: impl Iterator<Item = (String, f64)>) {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    let _ = writeln!(page, "# HELP {name} {help}\n# TYPE {name} {kind}");
    for (labels, value) in samples {
        let _ = match value {
            f64::INFINITY => writeln!(page, "{name}{{{labels}}} +Inf"),
            f64::NEG_INFINITY => writeln!(page, "{name}{{{labels}}} -Inf"),
            _ => writeln!(page, "{name}{{{labels}}} {value}"),
        };
    }
}

fn label(name: &str, text: &str) -> String {
    format!("{name}=\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
