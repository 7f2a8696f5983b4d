//! A site's end of the stream: connecting, and connecting again.

use std::io;
use std::time::{Duration, Instant};

use tamis::{Error, Result};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::Channel;
use tonic::{Code, Status};

use super::wire::monitoring_client::MonitoringClient;
use super::wire::{Config, FromSite, Hello, Removal, from_coordinator, from_site};
use super::{Address, GREETING, MESSAGE_LIMIT, QUEUE_LIMIT, causes, root_cause};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// Once a heartbeat interval is known, that is the limit: a coordinator that restarts then hears from every
/// site before it takes one for stale.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// What the stream brings.
pub(super) enum Incoming {
    /// A new stream, which dropping the sender ends.
    Opened(Config, mpsc::Sender<FromSite>),
    Message(usize, Vec<u8>),
    /// It has ended or could not be opened, and another will be tried.
    Lost(String),
    /// There is no use in trying again.
    Refused(String),
    /// The coordinator has taken the site's goodbye.
    Retired,
}

async fn client(address: &Address) -> Result<MonitoringClient<Channel>, Status> {
    let channel = address.endpoint.connect().await.map_err(|error| {
        // This is how the TLS library reports a certificate that it does not accept.
        let is_distrusted = causes(&error).any(|cause| {
            cause.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::InvalidData)
        });
        match root_cause(&error) {
            cause if is_distrusted => Status::unauthenticated(format!("TLS failed: {cause}")),
            cause => Status::unavailable(cause),
        }
    })?;
    Ok(MonitoringClient::new(channel).max_decoding_message_size(MESSAGE_LIMIT))
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
    timeout(limit, work).await.unwrap_or_else(|_| Err(Status::unavailable("it does not answer")))
}

fn words(status: &Status) -> String {
    std::error::Error::source(status).map_or_else(|| status.message().into(), root_cause)
}

/// Has the coordinator take `site` off its roster, and the site's events out of every figure.
pub async fn remove(address: &Address, site: &str) -> Result<()> {
    let call = async { client(address).await?.remove(address.request(Removal { site: site.into() })).await };
    let refuse = |status| Error::Invalid(format!("the coordinator at {}: {}", address.name, words(&status)));
    within(GREETING, call).await.map(drop).map_err(refuse)
}

pub(super) struct Dialer {
    address: Address,
    hello: Hello,
    inbox: mpsc::Sender<Incoming>,
    /// The coordinator's, once it has accepted the site.
    heartbeat: Option<Duration>,
}

impl Dialer {
    /// Keeps a stream open until the receiver is dropped.
    pub fn spawn(address: Address, hello: Hello) -> mpsc::Receiver<Incoming> {
        let (inbox, incoming) = mpsc::channel(1);
        let dialer = Self { address, hello, inbox: inbox.clone(), heartbeat: None };
        tokio::spawn(async move {
            tokio::select! {
                () = dialer.run() => {}
                () = inbox.closed() => {}
            }
        });
        incoming
    }

    async fn run(mut self) {
        let mut pause = FIRST_PAUSE;
        loop {
            let began = Instant::now();
            let Err(status) = self.attend().await else { return self.tell(Incoming::Retired).await };
            let cause = format!("the coordinator at {}: {}", self.address.name, words(&status));
            match status.code() {
                Code::Aborted => return self.tell(Incoming::Refused(cause)).await,
                // Once it has worked, the mistake is the coordinator's, and sites should outlast it.
                Code::Unauthenticated | Code::FailedPrecondition if self.heartbeat.is_none() => {
                    return self.tell(Incoming::Refused(cause)).await;
                }
                _ => self.tell(Incoming::Lost(cause)).await,
            }
            let longest = self.heartbeat.unwrap_or(LONGEST_PAUSE);
            pause = if began.elapsed() > longest { FIRST_PAUSE } else { 2 * pause }.min(longest);
            sleep(pause.mul_f64(0.5 + 0.5 * fastrand::f64())).await;
        }
    }

    async fn tell(&self, incoming: Incoming) {
        // With nobody to tell, the task is about to end.
        let _ = self.inbox.send(incoming).await;
    }

    /// One stream, from its start to its end.
    async fn attend(&mut self) -> Result<(), Status> {
        let (outbox, outgoing) = mpsc::channel(QUEUE_LIMIT);
        let hello = FromSite { monitor: 0, kind: Some(from_site::Kind::Hello(self.hello.clone())) };
        outbox.try_send(hello).expect("the queue is new");
        let mut client = client(&self.address).await?;
        let call = client.attend(self.address.request(ReceiverStream::new(outgoing)));
        let mut stream = within(GREETING, call).await?.into_inner();
        let first = within(GREETING, stream.message()).await?.and_then(|first| first.kind);
        let Some(from_coordinator::Kind::Config(config)) = first else {
            return Err(Status::unavailable("it sent no configuration"));
        };
        let stale_after = Duration::from_millis(config.stale_after_ms);
        self.heartbeat = Some(Duration::from_millis(config.heartbeat_ms).max(FIRST_PAUSE));
        self.tell(Incoming::Opened(config, outbox)).await;
        loop {
            let message = match within(stale_after, stream.message()).await {
                Ok(message) => message.ok_or_else(|| Status::unavailable("it has ended the stream"))?,
                Err(status) if status.code() == Code::NotFound => return Ok(()),
                Err(status) => return Err(status),
            };
            if let Some(from_coordinator::Kind::Message(bytes)) = message.kind {
                self.tell(Incoming::Message(message.monitor as usize, bytes)).await;
            }
        }
    }
}
