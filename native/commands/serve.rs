use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};

use super::token::{State, duration};
use crate::server::engine::Engine;
use crate::server::store::{Quotas, Store};
use crate::server::{self, Settings, Site, Transport};
use crate::terminal::Runtime;

/// For the pool holder: answer clinics' summaries over HTTP
#[derive(clap::Args)]
#[command(after_help = "Example: tessera serve --pool pool --state state\n\n\
    Clinics need a token from `tessera token add`. SIGTERM or Ctrl-C stops the server, and no job is lost.")]
pub struct Args {
    /// The folder from `pool build`
    #[arg(long)]
    pool: PathBuf,
    #[command(flatten)]
    state: State,
    /// Any address but loopback needs --tls-cert or --behind-tls-proxy
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8470", value_parser = address)]
    listen: SocketAddr,
    /// Serve HTTPS with this certificate chain, in PEM format
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM format
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Clients come only through a proxy that provides TLS
    #[arg(long, conflicts_with = "tls_cert")]
    behind_tls_proxy: bool,
    /// The portal's title
    #[arg(long, value_name = "TEXT", default_value = "A pool of controls")]
    name: String,
    /// A paragraph for the portal: whose pool it is, and how to get a token
    #[arg(long, value_name = "TEXT")]
    about: Option<String>,
    /// Delete a result this long after its job ends
    #[arg(long, value_name = "TIME", default_value = "7days", value_parser = duration, help_heading = "Limits")]
    keep: Duration,
    /// Unfinished jobs; one token may have a quarter of them
    #[arg(long, value_name = "N", default_value = "256", help_heading = "Limits")]
    queue: NonZeroU32,
    /// New summaries from one token
    #[arg(long, value_name = "N", default_value = "100", help_heading = "Limits")]
    jobs_per_hour: NonZeroU32,
    /// From one token or, without one, one address; a summary counts as ten
    #[arg(long, value_name = "N", default_value = "200", help_heading = "Limits")]
    requests_per_second: NonZeroU32,
    /// How long a client may stay silent; a whole upload may take six times this
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = duration, help_heading = "Limits")]
    client_timeout: Duration,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let first = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    first.ok_or("expected an address and a port, like 127.0.0.1:8470 or [::1]:8470")
}

impl Args {
    pub fn run(self, runtime: &Runtime) -> Result<()> {
        let transport = match self.tls_cert.zip(self.tls_key) {
            Some((certificate, key)) => Transport::tls(&certificate, &key)?,
            None if self.behind_tls_proxy => Transport::BehindProxy,
            None if self.listen.ip().to_canonical().is_loopback() => Transport::Loopback,
            None => bail!(
                "{} is not a loopback address, so tokens would cross the network unencrypted. \
                 Give --tls-cert and --tls-key, or --behind-tls-proxy if a proxy provides TLS",
                self.listen
            ),
        };
        let engine = Engine::open(&self.pool, runtime.simd)?;
        let basis = engine.basis_file()?;
        let site = Site {
            pool: engine.describe(self.name, self.about.unwrap_or_default(), self.keep),
            clinic_page: super::page::assemble(&basis, runtime)?.into(),
            basis: basis.into(),
        };
        let settings = Settings {
            address: self.listen,
            transport,
            quotas: Quotas {
                queue: self.queue.get(),
                jobs_per_hour: self.jobs_per_hour.get(),
                keep: self.keep,
            },
            requests_per_second: self.requests_per_second.get(),
            client_timeout: self.client_timeout,
        };
        server::run(settings, site, engine, Store::open_or_create(&self.state.folder)?)
    }
}
