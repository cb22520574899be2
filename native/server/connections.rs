//! Sockets: TLS, how many are open at once, and how long a client may dawdle.

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::api::{Cause, Problem};
use super::engine::MAX_SUMMARY_BYTES;
use super::gate::Peer;
use super::{Service, rate, routes};

/// With a result open for each, this stays within the usual limit of 1,024 descriptors.
const MAX_CONNECTIONS: usize = 480;
const MAX_CONNECTIONS_PER_NETWORK: usize = 160;
const MAX_HEAD_BYTES: usize = 32 << 10;

pub enum Transport {
    Loopback,
    /// Every client has the proxy's address.
    BehindProxy,
    Tls(TlsAcceptor),
}

impl Transport {
    pub fn tls(certificate: &Path, key: &Path) -> Result<Self> {
        let fault =
            |path: &Path, what| format!("{}: cannot read {what} in PEM format from it", path.display());
        let chain =
            CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let chain = chain.with_context(|| fault(certificate, "a certificate"))?;
        ensure!(!chain.is_empty(), fault(certificate, "a certificate"));
        let secret = PrivateKeyDer::from_pem_file(key).with_context(|| fault(key, "a private key"))?;
        let config = ServerConfig::builder_with_provider(super::cryptography())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, secret)
            .with_context(|| format!("{}: cannot be used with {}", key.display(), certificate.display()))?;
        Ok(Self::Tls(Arc::new(config).into()))
    }

    pub fn scheme(&self) -> &'static str {
        if matches!(self, Self::Tls(_)) { "https" } else { "http" }
    }
}

/// Returns once the server is stopping and its last connection has ended.
pub async fn accept(listener: TcpListener, service: Arc<Service>) {
    let router = routes::router(service.clone());
    let transport = &service.settings.transport;
    let (mut tasks, mut networks) = (JoinSet::new(), HashMap::new());
    while let Some(accepted) = service.stop.run_until_cancelled(listener.accept()).await {
        while let Some(ended) = tasks.try_join_next_with_id() {
            networks.remove(&ended.map_or_else(|panic| panic.id(), |(id, ())| id));
        }
        let Ok((socket, address)) = accepted.inspect_err(|error| tracing::warn!("Cannot accept: {error}"))
        else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let network = rate::network(address.ip());
        let is_greedy = !matches!(transport, Transport::BehindProxy)
            && networks.values().filter(|&&other| other == network).count() >= MAX_CONNECTIONS_PER_NETWORK;
        if is_greedy || tasks.len() >= MAX_CONNECTIONS {
            turn_away(socket, transport);
        } else {
            networks
                .insert(tasks.spawn(open(socket, network, router.clone(), service.clone())).id(), network);
        }
    }
    drop(listener);
    while tasks.join_next().await.is_some() {}
}

/// Takes no time and keeps nothing open, so it cannot say why over TLS.
fn turn_away(socket: TcpStream, transport: &Transport) {
    if let (Transport::Loopback | Transport::BehindProxy, Ok(mut socket)) = (transport, socket.into_std()) {
        let message = format!(
            "too many connections: the limit is {MAX_CONNECTIONS}, and {MAX_CONNECTIONS_PER_NETWORK} from one address"
        );
        let reply = last_words("429 Too Many Requests", Problem::new(Cause::Rate, message));
        let _ = std::io::Write::write(&mut socket, reply.as_bytes());
    }
}

async fn open(socket: TcpStream, network: IpAddr, router: Router, service: Arc<Service>) {
    let patience = service.settings.client_timeout;
    let _ = socket.set_nodelay(true);
    let mut socket = TimeoutWriter::new(socket);
    socket.set_timeout(Some(patience));
    let socket = pin!(socket);
    let Transport::Tls(acceptor) = &service.settings.transport else {
        return converse(socket, network, router, &service).await;
    };
    if let Some(Ok(Ok(stream))) =
        service.stop.run_until_cancelled(timeout(patience, acceptor.accept(socket))).await
    {
        converse(stream, network, router, &service).await;
    }
}

async fn converse(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    network: IpAddr,
    router: Router,
    service: &Service,
) {
    let (patience, router) = (service.settings.client_timeout, TowerToHyperService::new(router));
    let respond = service_fn(|mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(Peer(network));
        router.call(request)
    });
    let outcome = {
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(patience)
                .max_header_size(MAX_HEAD_BYTES)
                .serve_connection(TokioIo::new(&mut stream), respond)
        );
        match service.stop.run_until_cancelled(connection.as_mut()).await {
            Some(outcome) => outcome,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    };
    // Closing with input unread resets the connection, and a client that is still sending would then never
    // see why it was refused.
    let farewell = async {
        if outcome.is_err_and(|error| error.is_timeout()) {
            let problem =
                Problem::new(Cause::TooSlow, format!("a request's headers must arrive within {patience:?}"));
            stream.write_all(last_words("408 Request Timeout", problem).as_bytes()).await?;
        }
        stream.shutdown().await?;
        tokio::io::copy(&mut stream.take(2 * MAX_SUMMARY_BYTES as u64), &mut tokio::io::sink()).await
    };
    let _ = service.stop.run_until_cancelled(timeout(Duration::from_secs(2), farewell)).await;
}

/// A reply for when there is no request to answer.
fn last_words(status: &str, problem: Problem) -> String {
    let body = serde_json::json!(problem).to_string();
    format!(
        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}
