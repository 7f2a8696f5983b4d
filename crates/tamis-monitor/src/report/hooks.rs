//! Tells other programs of transitions. Each hook has a thread and a queue, so none holds up anything else.

use std::ffi::OsString;
use std::net::IpAddr;
use std::process::Stdio;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::broadcast::{self, error::RecvError};
use ureq::Agent;
use ureq::http::Uri;

use super::Transition;

/// Who is told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hook {
    /// A URL that is sent the JSON in a POST, and answers with a status from 200 to 299.
    Webhook(String),
    /// A program and its arguments, which no shell reads. It gets the JSON on standard input, and exits with 0.
    Program(Vec<OsString>),
}

/// How hard a transition is pressed on a hook.
#[derive(Clone, Copy, Debug)]
pub struct Delivery {
    /// How long one attempt may take: 10 seconds.
    pub timeout: Duration,
    /// The pause after the first failure: a second. It doubles, up to 60 times that.
    pub pause: Duration,
    /// The age from which a transition is not tried again: an hour.
    pub patience: Duration,
    /// How many transitions may wait, rounded up to a power of two: 1,024. Beyond that the oldest are dropped.
    pub queue: u16,
}

impl Default for Delivery {
    fn default() -> Self {
        let [timeout, pause, patience] = [10, 1, 3600].map(Duration::from_secs);
        Self { timeout, pause, patience, queue: 1024 }
    }
}

/// Hands each transition to every hook, in order and at least once, within the limits of a [`Delivery`].
///
/// ```no_run
/// use tamis_monitor::Goal;
/// use tamis_monitor::report::{Delivery, Hook, Hooks, MonitorStatus, State, Transition};
///
/// let pager = Hook::Program(vec!["./page-the-operator".into()]);
/// let hooks = Hooks::start(vec![pager], Delivery::default(), |fault| eprintln!("{fault}"))?;
/// let errors = MonitorStatus::new("errors", "share of errors", Goal::Above { threshold: 0.05, band: 0.005 });
/// hooks.send(&Transition::new("1".into(), State::Firing, &errors));
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Hooks {
    queue: broadcast::Sender<Arc<Letter>>,
    /// Disconnects when the last thread ends. The lock only makes it shareable.
    running: std::sync::Mutex<mpsc::Receiver<()>>,
}

struct Letter {
    id: String,
    json: String,
    written: Instant,
}

impl Hooks {
    /// Checks `hooks` and starts their threads. Those tell `complain` of every failure and every loss.
    pub fn start(
        hooks: Vec<Hook>,
        delivery: Delivery,
        complain: impl Fn(&str) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let (queue, complain) = (broadcast::Sender::new(delivery.queue.max(1).into()), Arc::new(complain));
        let (alive, running) = mpsc::channel();
        for hook in hooks {
            let (name, attempt) = match hook {
                Hook::Webhook(url) => webhook(&url, delivery.timeout)?,
                Hook::Program(words) => program(words, delivery.timeout)?,
            };
            let (letters, complain, alive) = (queue.subscribe(), complain.clone(), alive.clone());
            thread::Builder::new().name("hook".into()).spawn(move || {
                deliver(letters, attempt, delivery, |fault| complain(&format!("{name}: {fault}")));
                drop(alive);
            })?;
        }
        Ok(Self { queue, running: running.into() })
    }

    /// Queues `transition`. It never blocks.
    pub fn send(&self, transition: &Transition) {
        let letter =
            Letter { id: transition.id.clone(), json: transition.json_line(), written: Instant::now() };
        // It fails only if there are no hooks.
        let _ = self.queue.send(letter.into());
    }

    /// Waits up to `limit` for the queues to empty, and says whether they did.
    pub fn finish(self, limit: Duration) -> bool {
        drop(self.queue);
        let ended = |running: mpsc::Receiver<()>| running.recv_timeout(limit);
        self.running.into_inner().map(ended).is_ok_and(|end| end == Err(mpsc::RecvTimeoutError::Disconnected))
    }
}

/// Tries once to hand over a line of JSON.
type Attempt = Box<dyn Fn(&str) -> io::Result<()> + Send>;

fn deliver(
    mut letters: broadcast::Receiver<Arc<Letter>>,
    attempt: Attempt,
    delivery: Delivery,
    complain: impl Fn(String),
) {
    loop {
        let letter = match letters.blocking_recv() {
            Ok(letter) => letter,
            Err(RecvError::Closed) => return,
            Err(RecvError::Lagged(lost)) => {
                complain(format!("the queue was full, so the oldest {lost} were dropped"));
                continue;
            }
        };
        let mut pause = delivery.pause;
        while let Err(cause) = attempt(&letter.json) {
            if letter.written.elapsed() >= delivery.patience {
                complain(format!("{cause}; giving up on transition {}", letter.id));
                break;
            }
            complain(format!("{cause}; trying transition {} again in {pause:?}", letter.id));
            thread::sleep(pause);
            pause = pause.saturating_mul(2).min(delivery.pause.saturating_mul(60));
        }
    }
}

fn invalid(rule: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, rule)
}

/// Its name holds only the host, since the rest of such a URL is often a secret.
fn webhook(url: &str, timeout: Duration) -> io::Result<(String, Attempt)> {
    let is_web = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.host() > Some("");
    let url = url.parse().ok().filter(is_web);
    let url = url.ok_or_else(|| invalid("a webhook is a URL that starts with http:// or https://"))?;
    let host = url.host().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    let mut config =
        Agent::config_builder().timeout_global(Some(timeout)).max_redirects(0).http_status_as_error(false);
    if host == "localhost" || address.is_ok_and(|address| address.is_loopback()) {
        config = config.proxy(None);
    }
    let (name, agent) = (format!("the webhook at {host}"), config.build().new_agent());
    let post = move |json: &str| {
        let answer = agent.post(&url).content_type("application/json").send(json);
        match answer.map_err(ureq::Error::into_io)?.status() {
            status if status.is_success() => Ok(()),
            status => Err(io::Error::other(format!("it answered {status}"))),
        }
    };
    Ok((name, Box::new(post)))
}

fn program(words: Vec<OsString>, timeout: Duration) -> io::Result<(String, Attempt)> {
    let path = words.first().filter(|path| !path.is_empty());
    let name =
        format!("the program {}", path.ok_or_else(|| invalid("a hook's program needs a name"))?.display());
    let attempt = move |json: &str| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(run(&words, json, timeout))
    };
    Ok((name, Box::new(attempt)))
}

async fn run(words: &[OsString], json: &str, timeout: Duration) -> io::Result<()> {
    // What it prints must not get among the coordinator's JSON lines.
    let mut child =
        Command::new(&words[0]).args(&words[1..]).stdin(Stdio::piped()).stdout(io::stderr()).spawn()?;
    let ended = tokio::time::timeout(timeout, async {
        if let Some(mut input) = child.stdin.take() {
            // It need not read, and its exit status alone decides.
            let _ = input.write_all(json.as_bytes()).await;
        }
        child.wait().await
    });
    match ended.await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(status) => Err(io::Error::other(format!("it ended with {}", status?))),
        Err(_) => child.kill().await.and(Err(io::Error::other(format!("it was stopped after {timeout:?}")))),
    }
}
