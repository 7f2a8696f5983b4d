//! `tamis monitor site`.

use std::path::{self, PathBuf};
use std::time::Duration;

use anyhow::{Context, Error, Result};
use tamis::Hashing;
use tamis_monitor::Site;
use tamis_monitor::grpc::{Attendant, Feed, Progress, claim};
use tamis_query::monitor::{Definition, Tail};

use super::process::{Reach, Time, runtime, stop_signal};
use crate::output::notes::note;

/// Follow log files as one site of a coordinator, which says what to watch
#[derive(clap::Args)]
pub struct Args {
    /// The logs, which are followed through rotation
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reach: Reach,
    /// The site's name, which must stay the same over restarts [default: HOST:FILE]
    #[arg(long)]
    id: Option<String>,
    /// The folder for checkpoints; sites may share one
    #[arg(long, value_name = "DIR", default_value = ".tamis-site")]
    state: PathBuf,
    /// How often to save a checkpoint, besides when stopping
    #[arg(long, value_name = "TIME", default_value = "10s")]
    checkpoint_every: Time,
    /// Leave the roster when stopped, and take this site's events out of every figure
    #[arg(long)]
    retire: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let id = match &self.id {
            Some(id) => id.clone(),
            None => format!("{}:{}", host_name(), path::absolute(&self.files[0])?.display()),
        };
        let (address, checkpoint_every) = (self.reach.address()?, self.checkpoint_every.0);
        std::fs::create_dir_all(&self.state).with_context(|| self.state.display().to_string())?;
        // A second process must fail before it connects, or it would oust the first and then find its checkpoints locked.
        let _claim = claim(&self.place(&id), &format!("site {id} is running already"))?;
        let site = Attendant { id: id.clone(), address, checkpoint_every, retires: self.retire };
        runtime()?.block_on(async {
            site.run(|text| self.open(&id, text), stop_signal()?, |line| note(line)).await
        })
    }

    /// By a hash, so that nothing the coordinator sends becomes part of a path.
    fn place(&self, name: &str) -> PathBuf {
        self.state.join(format!("{:016x}", Hashing::default().hash(name.as_bytes())))
    }

    fn open(&self, id: &str, text: &str) -> Result<Followed> {
        let definition: Definition = serde_json::from_str(text)
            .context("the coordinator defines a monitor that this release cannot read")?;
        let checkpoint = self.place(&format!("{id}\n{}", definition.name())).with_extension("tamis");
        Ok(Followed(Tail::open(&definition, &self.files, Some(&checkpoint))?))
    }
}

struct Followed(Tail);

impl Feed for Followed {
    type Error = Error;

    fn step(&mut self, now: i64) -> Result<bool> {
        let has_read = self.0.step(now);
        self.0.notices().into_iter().for_each(note);
        Ok(has_read?)
    }

    fn site(&mut self) -> &mut Site {
        self.0.site()
    }

    fn checkpoint(&mut self) -> Result<()> {
        Ok(self.0.checkpoint()?)
    }

    fn progress(&self) -> Progress {
        Progress {
            is_caught_up: self.0.is_caught_up(),
            is_partial: self.0.is_partial(),
            lag: Duration::from_secs(self.0.lag_seconds()),
            events: self.0.events(),
            bad_lines: self.0.bad_lines(),
        }
    }
}

#[cfg(unix)]
fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the call writes at most the length that it is given. If it fails, the name stays empty.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    std::ffi::CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(not(unix))]
fn host_name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_default()
}
