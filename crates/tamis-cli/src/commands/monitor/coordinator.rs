//! `tamis monitor coordinator`.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use tamis_monitor::grpc::{News, Server, Watch};
use tamis_monitor::report::{Delivery, Hooks, Status, serve_metrics};
use tamis_query::monitor::Definition;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::flags::{Watched, note_unused};
use super::process::{runtime, stop_signal};
use super::settings::Settings;
use super::view;
use crate::output::Stdout;

const REDRAW: Duration = Duration::from_millis(250);
/// How many lines may wait for a reader of the output that has stalled.
const BACKLOG: usize = 10_000;
/// How long hooks may still take after the signal to stop.
const LAST_CALL: Duration = Duration::from_secs(5);

/// Watch a figure over the sites that connect, and print alerts as JSON lines
#[derive(clap::Args)]
pub struct Args {
    /// A TOML file with a [[monitor]] for each figure, and any of the coordinator's flags
    #[arg(long, value_name = "FILE", conflicts_with_all = monitor_flags())]
    config: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    watched: Watched,
}

fn monitor_flags() -> Vec<clap::Id> {
    let flags = <Watched as clap::Args>::augment_args(clap::Command::new(""));
    flags.get_arguments().map(|flag| flag.get_id().clone()).collect()
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        let (settings, watches) = self.read()?;
        let (listen, metrics) = (settings.listen()?, settings.metrics()?);
        let hooks = Hooks::start(settings.hooks()?, Delivery::default(), view::note)?;
        let runtime = runtime()?;
        let (server, stop) = runtime.block_on(async {
            let server =
                Server::bind(&listen, watches, settings.timing(), settings.state(), &settings.sites)?;
            let stop = stop_signal()?;
            if let Some(address) = metrics {
                let listener = TcpListener::bind(address)
                    .await
                    .with_context(|| format!("cannot listen on {address}"))?;
                view::note(&format!("metrics at http://{}/metrics", listener.local_addr()?));
                tokio::spawn(serve_metrics(listener, server.status()));
            }
            anyhow::Ok((server, stop))
        })?;
        view::note(&format!("listening on {}", server.address()));

        // The protocol has a thread of its own, so that output which stalls holds up neither it nor the hooks.
        let ((printer, news), status) = (mpsc::sync_channel(BACKLOG), server.status());
        let serving = thread::spawn(move || {
            let mut dropped = 0u64;
            let served = runtime.block_on(server.run(stop, |news| {
                if let News::Transition(transition) = &news {
                    hooks.send(transition);
                }
                let excuse =
                    || News::Note(format!("the output was not read, so {dropped} lines were dropped"));
                if dropped > 0 && printer.try_send(excuse()).is_ok() {
                    dropped = 0;
                }
                dropped += u64::from(printer.try_send(news).is_err());
            }));
            drop(runtime);
            if !hooks.finish(LAST_CALL) {
                view::note("stopping before the hooks have taken every alert");
            }
            served
        });
        print(&news, &status, out)?;
        Ok(serving.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
    }

    fn read(self) -> Result<(Settings, Vec<Watch>)> {
        let Some(path) = &self.config else {
            return Ok((self.settings, vec![to_watch(&self.watched.definition()?)?]));
        };
        let settings = self.settings.over(path)?;
        let watches = settings.monitor.iter().map(|definition| {
            note_unused(definition);
            to_watch(definition).with_context(|| format!("{}: monitor {}", path.display(), definition.name()))
        });
        let watches = watches.collect::<Result<_>>()?;
        Ok((settings, watches))
    }
}

fn to_watch(definition: &Definition) -> Result<Watch> {
    Ok(Watch {
        monitor: definition.monitor()?,
        name: definition.name().into(),
        figure: definition.label(),
        definition: serde_json::to_string(definition)?,
        window: definition.window_seconds().map(|seconds| Duration::from_secs(seconds.unsigned_abs())),
    })
}

/// Prints the news and keeps the live view, until the coordinator has stopped.
fn print(news: &mpsc::Receiver<News>, status: &watch::Receiver<Status>, out: &mut Stdout) -> Result<()> {
    loop {
        match news.recv_timeout(REDRAW) {
            Ok(News::Transition(transition)) => view::transition(&transition, out)?,
            Ok(News::Note(note)) => view::note(&note),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
        if out.is_terminal() {
            // A copy, since the coordinator waits for as long as the status is borrowed.
            let status = status.borrow().clone();
            view::show(&status, out)?;
        }
    }
}
