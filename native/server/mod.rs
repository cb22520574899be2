//! The control server, and its `client`.
//!
//! A request comes in through `connections`, passes the `gate` (token and rate) and reaches a route of
//! `matches` or `public`. Accepted summaries wait in the `store`, from which the one `worker` takes them
//! to the `engine`. One job at a time has all the cores, and memory stays that of one `tessera match`.

pub mod api;
pub mod client;
mod connections;
pub mod engine;
mod gate;
mod matches;
mod metrics;
mod problem;
mod public;
mod rate;
mod routes;
pub mod store;
mod worker;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio_rustls::rustls::crypto;
use tokio_util::sync::CancellationToken;

use crate::interrupt::stop_signal;
use api::Problem;
pub use connections::Transport;
use engine::Engine;
pub use public::Site;
use store::{Quotas, Store};

/// How long requests and the running job get to end, once the server is told to stop.
const GRACE: Duration = Duration::from_secs(30);

pub struct Settings {
    pub address: SocketAddr,
    pub transport: Transport,
    pub quotas: Quotas,
    pub requests_per_second: u32,
    /// How long a client may stay silent in the middle of a request or a download.
    pub client_timeout: Duration,
}

struct Service {
    settings: Settings,
    site: Site,
    engine: Engine,
    store: Store,
    rates: rate::Rates,
    intake: matches::Intake,
    worker: worker::Worker,
    metrics: metrics::Metrics,
    /// Set when a request could not be stored, and cleared when the disk has room again.
    disk_fault: Mutex<Option<Problem>>,
    stop: CancellationToken,
}

impl Service {
    /// For work that waits on the disk or takes the CPU for long, which would hold up other connections.
    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let service = self.clone();
        tokio::task::spawn_blocking(move || work(&service)).await.unwrap_or_else(|_| Err(Problem::internal()))
    }

    /// What keeps the server from taking or answering summaries now.
    fn fault(&self) -> Option<Problem> {
        self.worker.stall().or_else(|| lock(&self.disk_fault).clone())
    }
}

/// Serves until SIGTERM or Ctrl-C.
pub fn run(settings: Settings, site: Site, engine: Engine, store: Store) -> Result<()> {
    let _only_server = store.lock_for_serving()?;
    let service = Arc::new(Service {
        rates: rate::Rates::new(settings.requests_per_second),
        settings,
        site,
        engine,
        store,
        intake: matches::Intake::new()?,
        worker: Default::default(),
        metrics: Default::default(),
        disk_fault: Default::default(),
        stop: Default::default(),
    });
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(serve(service));
    // A job that outlasts the grace is still queued in the store, and runs again at the next start.
    runtime.shutdown_background();
    outcome
}

async fn serve(service: Arc<Service>) -> Result<()> {
    let Settings { address, transport, .. } = &service.settings;
    let signal = stop_signal()?;
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    tracing::info!("Listening on {}://{}", transport.scheme(), listener.local_addr()?);
    let mut worker = tokio::spawn(worker::run(service.clone()));
    let connections = tokio::spawn(connections::accept(listener, service.clone()));
    tokio::spawn(tidy(service.clone()));
    tokio::select! {
        () = signal => {}
        ended = &mut worker => return ended.context("the worker stopped"),
    }
    tracing::info!("Stopping; queued jobs will run at the next start");
    service.stop.cancel();
    if tokio::time::timeout(GRACE, async { tokio::join!(worker, connections) }).await.is_err() {
        tracing::warn!("Stopped before all requests and the running job had ended");
    }
    Ok(())
}

/// Deletes what has expired, and notices when a full disk has room again.
async fn tidy(service: Arc<Service>) {
    const TICK: Duration = Duration::from_secs(1);
    let keep = service.settings.quotas.keep;
    let ticks_per_sweep = keep.as_secs().clamp(1, 60);
    for tick in 0.. {
        let round = service.blocking(move |service| {
            if lock(&service.disk_fault).is_some() && service.store.probe_disk().is_ok() {
                *lock(&service.disk_fault) = None;
            }
            service.rates.forget_idle();
            if tick % ticks_per_sweep == 0 {
                service.store.delete_expired(keep)?;
            }
            Ok(())
        });
        // A failure has been logged, and the next round tries again.
        let _ = round.await;
        tokio::time::sleep(TICK).await;
    }
}

/// No lock here guards a value that a panic could leave half changed; a transaction rolls itself back.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[allow(deprecated, reason = "it lacks post-quantum key exchange, but builds quickly with only a C compiler")]
fn cryptography() -> Arc<crypto::CryptoProvider> {
    crypto::ring::default_provider().into()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
