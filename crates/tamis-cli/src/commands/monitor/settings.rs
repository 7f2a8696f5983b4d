//! How a coordinator runs, from its flags and its TOML file.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tamis_monitor::grpc::{Listen, Timing};
use tamis_monitor::report::Hook;
use tamis_query::monitor::Definition;

use super::process::Time;

/// The file has the names of the flags.
#[derive(clap::Args, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[command(next_help_heading = "Coordinator")]
pub struct Settings {
    /// Where sites connect; port 0 takes a free one. Off loopback it needs TLS and a token [default: 127.0.0.1:7474]
    #[arg(long, value_name = "IP:PORT")]
    listen: Option<SocketAddr>,
    /// Its certificate chain, as PEM
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// The tokens to accept: lines of TOKEN, good for every site, or of SITE TOKEN
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Where it keeps the roster and the alerts' states [default: .tamis-coordinator.json]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Sites that the guarantee waits for from the start; others may still join
    #[arg(long, value_name = "ID,...", value_delimiter = ',')]
    pub sites: Vec<String>,
    /// How often each end says that it is there [default: 5s]
    #[arg(long, value_name = "TIME")]
    heartbeat: Option<Time>,
    /// How long a site may be silent before the guarantee is suspended [default: 3 heartbeats]
    #[arg(long, value_name = "TIME")]
    stale_after: Option<Time>,
    /// How far a site may be behind its input [default: 30s]
    #[arg(long, value_name = "TIME")]
    max_lag: Option<Time>,
    /// How far a site's clock may be off, for a monitor with a window [default: 5s]
    #[arg(long, value_name = "TIME")]
    max_skew: Option<Time>,
    /// Serve Prometheus metrics at /metrics on this loopback address
    #[arg(long, value_name = "IP:PORT")]
    metrics: Option<SocketAddr>,
    /// POST each alert as JSON to this URL
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,
    /// Run this program on each alert, with the JSON on standard input and no shell
    #[arg(long, value_name = "PROGRAM")]
    exec: Option<String>,
    /// An argument for that program; repeat for more
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    exec_arg: Vec<String>,
    #[arg(skip)]
    pub monitor: Vec<Definition>,
}

impl Settings {
    /// These, and where they say nothing the file's. Its paths start from its own folder.
    pub fn over(self, path: &Path) -> Result<Self> {
        let read = || anyhow::Ok(toml::from_str::<Self>(&std::fs::read_to_string(path)?)?);
        let file = read().with_context(|| path.display().to_string())?;
        ensure!(!file.monitor.is_empty(), "{}: it has no [[monitor]]", path.display());
        let beside = |name: Option<PathBuf>| name.map(|name| path.with_file_name("").join(name));
        let either = |flag: Vec<String>, file| if flag.is_empty() { file } else { flag };
        Ok(Self {
            listen: self.listen.or(file.listen),
            tls_cert: self.tls_cert.or(beside(file.tls_cert)),
            tls_key: self.tls_key.or(beside(file.tls_key)),
            token_file: self.token_file.or(beside(file.token_file)),
            state: self.state.or(beside(file.state)),
            sites: either(self.sites, file.sites),
            heartbeat: self.heartbeat.or(file.heartbeat),
            stale_after: self.stale_after.or(file.stale_after),
            max_lag: self.max_lag.or(file.max_lag),
            max_skew: self.max_skew.or(file.max_skew),
            metrics: self.metrics.or(file.metrics),
            webhook: self.webhook.or(file.webhook),
            exec: self.exec.or(file.exec),
            exec_arg: either(self.exec_arg, file.exec_arg),
            monitor: file.monitor,
        })
    }

    pub fn listen(&self) -> Result<Listen> {
        ensure!(self.tls_cert.is_some() == self.tls_key.is_some(), "--tls-cert and --tls-key go together");
        Ok(Listen {
            address: self.listen.unwrap_or((Ipv4Addr::LOCALHOST, 7474).into()),
            tls: self.tls_cert.clone().zip(self.tls_key.clone()),
            token_file: self.token_file.clone(),
        })
    }

    pub fn state(&self) -> &Path {
        self.state.as_deref().unwrap_or(".tamis-coordinator.json".as_ref())
    }

    pub fn timing(&self) -> Timing {
        let or_seconds =
            |time: Option<Time>, seconds| time.map_or(Duration::from_secs(seconds), |time| time.0);
        let heartbeat = or_seconds(self.heartbeat, 5);
        Timing {
            heartbeat,
            stale_after: self.stale_after.map_or(3 * heartbeat, |time| time.0),
            max_lag: or_seconds(self.max_lag, 30),
            max_skew: or_seconds(self.max_skew, 5),
        }
    }

    pub fn metrics(&self) -> Result<Option<SocketAddr>> {
        match self.metrics {
            Some(address) if !address.ip().is_loopback() => bail!(
                "--metrics {address} is not a loopback address, and metrics have neither TLS nor a token\n\
                 Scrape them from this machine, or through a proxy."
            ),
            address => Ok(address),
        }
    }

    pub fn hooks(&self) -> Result<Vec<Hook>> {
        ensure!(self.exec.is_some() || self.exec_arg.is_empty(), "--exec-arg needs --exec");
        let program = self
            .exec
            .iter()
            .map(|name| Hook::Program([name].into_iter().chain(&self.exec_arg).map(Into::into).collect()));
        Ok(self.webhook.iter().cloned().map(Hook::Webhook).chain(program).collect())
    }
}
