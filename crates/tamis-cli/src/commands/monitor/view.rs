//! What a running coordinator prints: its transitions as JSON lines, and on a terminal a live view below them.

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anstyle::{AnsiColor, Style};
use tamis_monitor::Goal;
use tamis_monitor::report::{MonitorStatus, SiteStatus, Status, Transition};

use super::figures::{self, column};
use crate::output::screen::{ESTIMATE, FAINT, Grid, Line, PLAIN, STRONG};
use crate::output::text::{counted, grouped, size};
use crate::output::{Screen, Stdout, notes};

const ALARM: Style = AnsiColor::Red.on_default().bold();
/// The leading keys shown for a monitor.
const KEYS: usize = 5;

/// How many lines above the cursor are the live view. Whoever prints holds it.
static DRAWN: Mutex<usize> = Mutex::new(0);

/// Takes the live view off the screen.
fn erase() -> MutexGuard<'static, usize> {
    let mut drawn = DRAWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let lines @ 1.. = std::mem::take(&mut *drawn) {
        // If this fails, so does what is printed next.
        let _ = write!(io::stdout(), "\r\x1b[{lines}A\x1b[J").and_then(|()| io::stdout().flush());
    }
    drawn
}

/// Replaces the live view with that of `status`. It does nothing unless `out` is a terminal.
pub fn show(status: &Status, out: &mut Stdout) -> io::Result<()> {
    if !out.is_terminal() {
        return Ok(());
    }
    let lines = draw(status, Screen::current());
    let mut drawn = erase();
    out.show(&lines).map(|()| *drawn = lines.len())
}

/// Prints `transition` as a line of JSON. The live view is gone until the next [`show`].
pub fn transition(transition: &Transition, out: &mut Stdout) -> io::Result<()> {
    let _drawn = erase();
    out.write_all(transition.json_line().as_bytes()).and_then(|()| out.flush())
}

/// Prints a note, from any thread, so that the live view does not draw over it.
pub fn note(text: &str) {
    let _drawn = erase();
    notes::note(text);
}

/// It fits the screen, since what has wrapped or scrolled away cannot be erased.
fn draw(status: &Status, Screen { width, height }: Screen) -> Vec<Line> {
    let parts = status.monitors.iter().map(|status| monitor(status, width));
    let mut lines = figures::spaced(parts.chain([sites(&status.sites, width)]));
    let room = height.saturating_sub(2);
    if lines.len() > room + 1 {
        let hidden = lines.split_off(room).len();
        lines.push(Line::new(FAINT, format!("and {}", counted(hidden as u64, "more line"))));
    }
    lines.into_iter().map(|line| line.cut(width)).collect()
}

fn monitor(status: &MonitorStatus, width: usize) -> Vec<Line> {
    let MonitorStatus { reading, traffic, .. } = status;
    let alert = |side, threshold| {
        let state = if reading.firing { Line::new(ALARM, "FIRING") } else { Line::new(PLAIN, "not firing") };
        Some(state.and(FAINT, format!(" (alert {side} {})", figures::figure(threshold))))
    };
    let state = match status.goal {
        Goal::Track { .. } => None,
        Goal::Above { threshold, .. } => alert("above", threshold),
        Goal::Below { threshold, .. } => alert("below", threshold),
    };
    let promise = match (status.guaranteed, status.stale_sites.join(", ")) {
        (true, _) => Line::new(PLAIN, figures::interval(reading.interval)),
        (false, sites) if sites.is_empty() => Line::new(ESTIMATE, "guarantee suspended"),
        (false, sites) => Line::new(ESTIMATE, format!("guarantee suspended, waiting for {sites}")),
    };
    let value =
        Line::marked(STRONG, figures::value(reading.value), status.guaranteed || reading.value.is_none());
    let mut cost = format!("sent {} in {}", size(traffic.bytes()), counted(traffic.rounds, "round"));
    if traffic.centralized > 0 {
        cost +=
            &format!(", {} of shipping every update", figures::cost(traffic.bytes(), traffic.centralized));
    }
    let mut lines = vec![
        Line::new(STRONG, &status.name).and(PLAIN, "  ").and(FAINT, &status.figure),
        Line::joined([value].into_iter().chain(state).chain([promise]), "  "),
        Line::new(FAINT, cost),
    ];
    lines.extend(figures::keys(&status.keys[..status.keys.len().min(KEYS)], width));
    lines
}

/// Those that are down come first, so that a short screen shows them.
fn sites(sites: &[SiteStatus], width: usize) -> Vec<Line> {
    let mut sites: Vec<_> = sites.iter().collect();
    sites.sort_by_key(|site| (site.up, &site.name));
    let up = sites.iter().filter(|site| site.up).count();
    let state = |site: &&SiteStatus| if site.up { Line::new(PLAIN, "up") } else { Line::new(ALARM, "down") };
    let grid = Grid::default()
        .text("site", column(&sites, |site| site.name.clone()))
        .text("state", sites.iter().map(state))
        .figures("events", column(&sites, |site| grouped(site.events)))
        .figures("bad lines", column(&sites, |site| grouped(site.bad_lines)))
        .figures("lag", column(&sites, |site| format!("{:.1}s", site.lag_seconds)));
    let count = Line::new(STRONG, format!("{} of {} up", grouped(up), counted(sites.len() as u64, "site")));
    [vec![count], grid.lines(width)].concat()
}

#[cfg(test)]
mod tests {
    use tamis_monitor::{Event, Monitor, Simulation};

    use super::*;

    fn shown(status: &Status, width: usize, height: usize) -> Vec<String> {
        let text = |line: &Line| anstream::adapter::strip_str(&line.to_string()).to_string();
        draw(status, Screen { width, height }).iter().map(text).collect()
    }

    fn status() -> Status {
        let goal = Goal::Above { threshold: 0.5, band: 0.1 };
        let mut sites = Simulation::new(&Monitor::top(0.5, goal).unwrap(), 1).unwrap();
        sites
            .add(0, &Event::keyed(b"\x1b[2Jkey", &Default::default()), 0)
            .and_then(|()| sites.tick())
            .unwrap();
        let monitor = MonitorStatus {
            reading: sites.reading(),
            keys: sites.keys(),
            stale_sites: vec!["web\n7\x1b[H".into()],
            ..MonitorStatus::new("flood", "share of the most frequent ip", goal)
        };
        let site = |number| match number {
            7 => SiteStatus { name: "web\n7\x1b[H".into(), ..SiteStatus::default() },
            _ => SiteStatus { name: format!("web{number}"), up: true, events: 1200, ..SiteStatus::default() },
        };
        Status { monitors: vec![monitor], sites: (0..50).map(site).collect() }
    }

    #[test]
    fn names_and_keys_stay_text_and_a_suspended_figure_has_no_interval() {
        let mut status = status();
        let lines = shown(&status, 100, 100);
        assert_eq!(lines[1], r"~1  FIRING (alert above 0.5)  guarantee suspended, waiting for web\n7\x1b[H");
        assert!(lines[4].starts_with(r"\x1b[2Jkey"), "{lines:#?}");
        assert_eq!(lines[6], "49 of 50 sites up");
        assert!(lines[8].starts_with(r"web\n7\x1b[H  down"), "{lines:#?}");
        status.monitors[0].guaranteed = true;
        let line = shown(&status, 100, 100).remove(1);
        assert!(line.starts_with("1  FIRING") && !line.contains("suspended"), "{line}");
    }

    #[test]
    fn the_view_fits_a_small_screen() {
        let lines = shown(&status(), 30, 12);
        assert_eq!((lines.len(), lines[10].as_str()), (11, "and 48 more lines"));
        assert!(lines.iter().all(|line| line.chars().count() <= 30));
    }
}
