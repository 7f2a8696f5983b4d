//! The coordinator's process: a task for each stream, and one that keeps time.

use std::net::SocketAddr;
use std::path::Path;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tamis::{Error, Result};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{MissedTickBehavior, interval, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status, Streaming};

use super::access::Tokens;
use super::hub::Hub;
use super::member::Link;
use super::state::StateFile;
use super::wire::monitoring_server::{Monitoring, MonitoringServer};
use super::wire::{Empty, FromCoordinator, FromSite, Removal, from_site::Kind};
use super::{
    GREETING, Listen, MESSAGE_LIMIT, News, QUEUE_LIMIT, TICK, Timing, VERSION, Watch, check_id, root_cause,
};
use crate::report;

/// How often a silent connection is probed, so that those of dead machines do not pile up.
const KEEPALIVE: Duration = Duration::from_secs(60);

#[derive(Clone)]
struct Shared(Arc<Mutex<Hub>>);

impl Shared {
    fn hub(&self) -> MutexGuard<'_, Hub> {
        self.0.lock().expect("the hub does not panic")
    }
}

struct Service {
    shared: Shared,
    tokens: Tokens,
}

impl Service {
    async fn admit(&self, request: Request<Streaming<FromSite>>) -> Result<Outgoing, Status> {
        let (call, _, mut stream) = request.into_parts();
        self.tokens.check(&call, None)?;
        let first = timeout(GREETING, stream.message()).await.unwrap_or(Ok(None))?;
        let Some(Kind::Hello(hello)) = first.and_then(|first| first.kind) else {
            return Err(Status::invalid_argument("a stream starts with Hello"));
        };
        if hello.version != VERSION {
            let fault = format!("the site speaks version {} and the coordinator {VERSION}", hello.version);
            return Err(Status::failed_precondition(fault));
        }
        check_id(&hello.site).map_err(Status::failed_precondition)?;
        self.tokens.check(&call, Some(&hello.site))?;
        let ((outbox, outgoing), (_open, mut closed)) = (mpsc::channel(QUEUE_LIMIT), oneshot::channel());
        let (site, shared) = (self.shared.hub().admit(hello, Link { outbox, _open })?, self.shared.clone());
        tokio::spawn(async move {
            loop {
                let message = tokio::select! {
                    biased;
                    _ = &mut closed => return,
                    message = stream.message() => message,
                };
                let mut hub = shared.hub();
                // Only under the lock is it sure that the number has not passed to another stream.
                if closed.try_recv() != Err(oneshot::error::TryRecvError::Empty) {
                    return;
                }
                hub.receive(site, message);
            }
        });
        Ok(ReceiverStream::new(outgoing))
    }

    fn refusal(&self, peer: Option<SocketAddr>, status: &Status) {
        let peer = peer.map(|peer| format!(" from {}", peer.ip())).unwrap_or_default();
        self.shared.hub().note(format!("refused a call{peer}: {}", status.message()));
    }
}

type Outgoing = ReceiverStream<Result<FromCoordinator, Status>>;

#[tonic::async_trait]
impl Monitoring for Service {
    type AttendStream = Outgoing;

    async fn attend(&self, request: Request<Streaming<FromSite>>) -> Result<Response<Outgoing>, Status> {
        let peer = request.remote_addr();
        self.admit(request).await.map(Response::new).inspect_err(|status| self.refusal(peer, status))
    }

    async fn remove(&self, request: Request<Removal>) -> Result<Response<Empty>, Status> {
        let site = &request.get_ref().site;
        let removed = check_id(site)
            .map_err(Status::invalid_argument)
            .and_then(|()| self.tokens.check(request.metadata(), Some(site)))
            .and_then(|()| self.shared.hub().remove(site));
        removed
            .map(|()| Response::new(Empty {}))
            .inspect_err(|status| self.refusal(request.remote_addr(), status))
    }
}

/// A coordinator of one or several monitors that is bound to its address.
pub struct Server {
    transport: tonic::transport::Server,
    incoming: TcpIncoming,
    address: SocketAddr,
    service: Service,
    state: StateFile,
    status: watch::Sender<report::Status>,
}

impl Server {
    /// Checks all that it is given, binds, and starts the next epoch of `state_file`. The guarantee waits for
    /// the sites that are `expected`, and for those on the file's roster. It needs a Tokio runtime.
    pub fn bind(
        listen: &Listen,
        watches: Vec<Watch>,
        timing: Timing,
        state_file: &Path,
        expected: &[String],
    ) -> Result<Self> {
        let (transport, tokens) = listen.prepare()?;
        timing.check()?;
        Watch::check_all(&watches)?;
        expected.iter().try_for_each(|id| check_id(id)).map_err(|fault| Error::Invalid(fault.into()))?;
        let incoming = TcpIncoming::bind(listen.address)
            .map_err(|error| Error::Invalid(format!("cannot listen on {}: {error}", listen.address)))?;
        let (address, state) = (incoming.local_addr()?, StateFile::open(state_file)?);
        let mut start = state.saved.clone();
        start.roster.extend(expected.iter().cloned());
        let hub = Hub::new(watches, timing, start);
        let status = watch::Sender::new(hub.status());
        let service = Service { shared: Shared(Arc::new(Mutex::new(hub))), tokens };
        Ok(Self { transport, incoming: incoming.with_nodelay(Some(true)), address, service, state, status })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Its monitors and sites, ten times a second.
    pub fn status(&self) -> watch::Receiver<report::Status> {
        self.status.subscribe()
    }

    /// Serves until `stop`. An alert is told before it is saved, so after a crash it may be told again.
    /// `tell` must not block, for the protocol waits meanwhile.
    pub async fn run(self, stop: impl Future<Output = ()>, mut tell: impl FnMut(News)) -> Result<()> {
        let Self { transport, incoming, service, mut state, status, .. } = self;
        let shared = service.shared.clone();
        let service = MonitoringServer::new(service).max_decoding_message_size(MESSAGE_LIMIT);
        let transport = transport.max_concurrent_streams(4).http2_keepalive_interval(Some(KEEPALIVE));
        let (mut serving, mut stop) = (pin!(transport.serve_with_incoming(service, incoming)), pin!(stop));
        let (mut ticks, mut is_unsaved) = (interval(TICK), false);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let is_last = tokio::select! {
                () = &mut stop => true,
                _ = ticks.tick() => false,
                end = &mut serving => return end.map_err(|error| Error::Invalid(root_cause(&error))),
            };
            let (news, to_save, to_show) = {
                let mut hub = shared.hub();
                (hub.tick(), hub.state(), hub.status())
            };
            news.into_iter().for_each(&mut tell);
            let saved = state.save(to_save);
            if is_last {
                return saved;
            }
            let was_unsaved = std::mem::replace(&mut is_unsaved, saved.is_err());
            if let (Err(error), false) = (saved, was_unsaved) {
                tell(News::Note(format!("cannot save the state, and will keep trying: {error}")));
            }
            status.send_replace(to_show);
        }
    }
}
