//! A coordinator and sites as real processes on loopback, and ways to wait for what they should come to.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::Folder;

/// With fewer than a million events, the interval of this holds one whole number.
pub const EXACT_COUNT: &str = "--function count --format lines --error 0.0000001";

/// Asks until there is an answer. If none comes, the last complaint fails the test.
#[track_caller]
pub fn eventually<T>(mut ask: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match ask() {
            Ok(answer) => return answer,
            Err(complaint) if start.elapsed() > Duration::from_secs(60) => panic!("{complaint}"),
            Err(_) => sleep(Duration::from_millis(20)),
        }
    }
}

pub fn append(folder: &Folder, name: &str, text: impl AsRef<[u8]>) {
    let mut log = File::options().append(true).create(true).open(folder.path(name)).unwrap();
    log.write_all(text.as_ref()).unwrap();
}

/// A running `tamis monitor`. Dropping it sends SIGKILL.
pub struct Process {
    child: Child,
    out: PathBuf,
    notes: PathBuf,
}

impl Process {
    pub fn start(folder: &Folder, line: &str) -> Self {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let number = STARTED.fetch_add(1, Ordering::Relaxed);
        let [out, notes] = ["out", "notes"].map(|kind| folder.path(&format!("{number}.{kind}")));
        let mut command = folder.command(&format!("monitor {line}"));
        command
            .stdin(Stdio::null())
            .stdout(File::create(&out).unwrap())
            .stderr(File::create(&notes).unwrap());
        Self { child: command.spawn().unwrap(), out, notes }
    }

    pub fn notes(&self) -> String {
        fs::read_to_string(&self.notes).unwrap()
    }

    /// Waits for `phrase` on standard error, and gives the rest of its line.
    #[track_caller]
    pub fn says(&self, phrase: &str) -> String {
        eventually(|| {
            let notes = self.notes();
            let rest = notes.split_once(phrase).and_then(|(_, rest)| rest.split_once('\n'));
            rest.map(|(rest, _)| rest.into()).ok_or(format!("{phrase:?} is not in:\n{notes}"))
        })
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: the call touches no memory, and the child has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.child.id() as i32, signal) }, 0);
    }

    #[track_caller]
    pub fn exits(&mut self, status: i32) {
        let end = eventually(|| self.child.try_wait().unwrap().ok_or("it is still running".into()));
        assert_eq!(end.code(), Some(status), "{}", self.notes());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub struct Coordinator<'a> {
    pub process: Process,
    pub address: String,
    metrics: String,
    folder: &'a Folder,
}

impl<'a> Coordinator<'a> {
    /// One that a busy machine does not make give up on a site.
    pub fn start(folder: &'a Folder, flags: &str) -> Self {
        Self::at(folder, "127.0.0.1:0", &format!("--stale-after 60s {flags}"))
    }

    pub fn at(folder: &'a Folder, address: &str, flags: &str) -> Self {
        let line = format!("coordinator --listen {address} --metrics 127.0.0.1:0 --heartbeat 200ms {flags}");
        let process = Process::start(folder, &line);
        let metrics = process.says("metrics at http://").replace("/metrics", "");
        Self { address: process.says("listening on "), metrics, process, folder }
    }

    /// The site `id`, on the file `ID.log`.
    pub fn site(&self, id: &str, flags: &str) -> Process {
        append(self.folder, &format!("{id}.log"), "");
        Process::start(self.folder, &format!("site --connect {} --id {id} {id}.log {flags}", self.address))
    }

    pub fn metrics(&self) -> BTreeMap<String, f64> {
        let (mut stream, mut page) = (TcpStream::connect(&self.metrics).unwrap(), String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
        let samples = page.lines().filter_map(|line| line.strip_prefix("tamis_")?.rsplit_once(' '));
        samples.map(|(name, value)| (name.replace('"', ""), value.parse().unwrap())).collect()
    }

    /// Waits until `holds` is true of one page of metrics. It is given a lookup by name, without `tamis_`.
    #[track_caller]
    pub fn comes_to(&self, holds: impl Fn(&dyn Fn(&str) -> f64) -> bool) {
        eventually(|| {
            let metrics = self.metrics();
            let has_come = holds(&|name| metrics.get(name).copied().unwrap_or(f64::NAN));
            has_come.then_some(()).ok_or_else(|| format!("{metrics:#?}\n{}", self.process.notes()))
        });
    }

    /// Waits until the monitor `count` is at `events`, with the guarantee or without.
    #[track_caller]
    pub fn counts(&self, events: u32, is_guaranteed: bool) {
        self.comes_to(|metric| {
            metric("monitor_value{monitor=count}") == f64::from(events)
                && metric("monitor_guarantee{monitor=count}") == f64::from(is_guaranteed)
        });
    }

    /// Waits until it has printed just these transitions, each a state and the stale sites.
    #[track_caller]
    pub fn has_told(&self, expected: &[&str]) {
        eventually(|| {
            let told = Vec::from_iter(self.transitions().iter().map(|transition| {
                let words =
                    [&transition["state"]].into_iter().chain(transition["stale_sites"].as_array().unwrap());
                Vec::from_iter(words.map(|word| word.as_str().unwrap())).join(" ")
            }));
            (told == expected).then_some(()).ok_or_else(|| format!("{told:?}\n{}", self.process.notes()))
        });
    }

    pub fn transitions(&self) -> Vec<Value> {
        let out = fs::read_to_string(&self.process.out).unwrap();
        let lines = out.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
