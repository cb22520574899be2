//! The clinic's end of the API. Every request can be repeated safely, so each is retried through an outage.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::IpAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use tessera::progress::Progress;
use ureq::http::{HeaderValue, Response, Uri, header};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::api::{Account, Cause, Job, Problem, Release, Status};
use super::engine::sha256_of_file;

const SILENCE: Duration = Duration::from_secs(60);
/// Before any reply has come, a mistyped address is likelier than an outage.
const FIRST_PATIENCE: Duration = Duration::from_secs(5);

pub struct Client {
    agent: Agent,
    base: String,
    authorization: HeaderValue,
    patience: Duration,
}

enum Failure {
    Passing { error: anyhow::Error, wait: Duration },
    Lasting(anyhow::Error),
}

impl Failure {
    fn passing(error: impl Into<anyhow::Error>) -> Self {
        Self::Passing { error: error.into(), wait: Duration::ZERO }
    }
}

impl Client {
    /// An outage that lasts over `patience` is an error.
    pub fn new(url: &str, token: &str, patience: Duration) -> Result<Self> {
        let uri = url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let uri = uri.filter(|uri| uri.query().is_none() && !url.contains(['@', '#']));
        let uri = uri.context("--server takes an address like https://controls.example.org")?;
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_loopback =
            host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        ensure!(
            is_loopback || uri.scheme_str() == Some("https"),
            "{url}: over http, others could read the token and the summary; use https"
        );
        let mut authorization = HeaderValue::from_str(&format!("Bearer {token}"))?;
        authorization.set_sensitive(true);
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(super::cryptography());
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(ureq::Proxy::try_from_env().filter(|_| !is_loopback))
            .user_agent(concat!("tessera/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(SILENCE / 4))
            .timeout_per_read(Some(SILENCE))
            .timeout_per_write(Some(SILENCE));
        Ok(Self {
            agent: config.build().into(),
            base: url.trim_end_matches('/').to_owned(),
            authorization,
            patience,
        })
    }

    /// Sends the summary, waits for its turn and writes the result to `path`, which errors call `name`.
    pub fn fetch(&self, summary: &[u8], path: &Path, name: &str, progress: &dyn Progress) -> Result<Release> {
        // Nothing is sent until the address has shown itself to be a server that takes this token.
        self.retry(self.patience.min(FIRST_PATIENCE), || json::<Account>(self.get("account")?))?;
        let job: Job = self.retry(self.patience, || {
            let request =
                self.agent.post(format!("{}/v1/matches", self.base)).content_type("application/yaml");
            json(checked(request.header(header::AUTHORIZATION, &self.authorization).send(summary))?)
        })?;
        ensure!(
            job.id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
            "{}: sent a strange job id",
            self.base
        );
        let route = format!("matches/{}", job.id);
        let release = self.wait(job, &route)?;
        self.retry(self.patience, || {
            self.download(&format!("{route}/controls.zip"), &release, path, name, progress)
        })?;
        if let Ok(Account { budget, spent, .. }) = self.get("account").and_then(json) {
            tracing::info!("The token has used {spent} of its {budget} sets");
        }
        Ok(release)
    }

    fn wait(&self, mut job: Job, route: &str) -> Result<Release> {
        let (start, mut shown) = (Instant::now(), None);
        while matches!(job.status, Status::Queued | Status::Running) {
            if shown.replace(job.ahead) != Some(job.ahead) {
                match job.ahead {
                    Some(ahead) => tracing::info!("Job {} is queued, with {ahead} before it", job.id),
                    None => tracing::info!("Job {} is running", job.id),
                }
            }
            std::thread::sleep(
                (start.elapsed() / 16).clamp(Duration::from_millis(25), Duration::from_secs(5)),
            );
            job = self.retry(self.patience, || match json(self.get(route)?)? {
                Job { status: Status::Queued, problem: Some(stall), .. } => {
                    Err(Failure::passing(told(&stall)))
                }
                job => Ok(job),
            })?;
        }
        match (job.release, job.problem) {
            (Some(release), _) => Ok(release),
            (_, Some(problem)) if problem.cause == Cause::NoControls => {
                Err(tessera::Error::NoControls(told(&problem).to_string()).into())
            }
            (_, Some(problem)) => Err(told(&problem).context(self.base.clone())),
            (None, None) => bail!("{}: ended the job without a result or a reason", self.base),
        }
    }

    fn download(
        &self,
        route: &str,
        release: &Release,
        path: &Path,
        name: &str,
        progress: &dyn Progress,
    ) -> Result<(), Failure> {
        let unwritable = |cause| Failure::Lasting(anyhow!("{name}: cannot be written: {cause}"));
        let body = self.get(route)?.into_body();
        progress.begin("Downloading the controls", body.content_length().unwrap_or(0));
        let (mut stream, mut buffer) = (body.into_reader(), vec![0; 1 << 16]);
        let mut file = File::create(path).map_err(unwritable)?;
        while let length @ 1.. = stream.read(&mut buffer).map_err(Failure::passing)? {
            file.write_all(&buffer[..length]).map_err(unwritable)?;
            progress.advance(length as u64);
        }
        if sha256_of_file(path).map_err(unwritable)? != release.sha256 {
            return Err(Failure::passing(anyhow!(
                "the download does not have the checksum that the server gave"
            )));
        }
        Ok(())
    }

    fn get(&self, route: &str) -> Result<Response<Body>, Failure> {
        let request = self.agent.get(format!("{}/v1/{route}", self.base));
        checked(request.header(header::AUTHORIZATION, &self.authorization).call())
    }

    fn retry<T>(&self, patience: Duration, mut attempt: impl FnMut() -> Result<T, Failure>) -> Result<T> {
        let (mut first_failure, mut pause) = (None, Duration::from_millis(200));
        loop {
            let (error, wait) = match attempt() {
                Ok(value) => return Ok(value),
                Err(Failure::Lasting(error)) => return Err(error.context(self.base.clone())),
                Err(Failure::Passing { error, wait }) => (error, wait.max(pause)),
            };
            if first_failure.get_or_insert_with(Instant::now).elapsed().saturating_add(wait) > patience {
                bail!(
                    "{}: {error:#}. Running this command again is safe: no answer is charged twice",
                    self.base
                );
            }
            tracing::warn!("{error:#}; trying again in {wait:?}");
            std::thread::sleep(wait);
            pause = Duration::from_secs(10).min(2 * pause);
        }
    }
}

fn checked(reply: Result<Response<Body>, ureq::Error>) -> Result<Response<Body>, Failure> {
    let response = reply.map_err(|error| match error {
        ureq::Error::Io(error) if error.kind() != io::ErrorKind::InvalidData => Failure::passing(error),
        ureq::Error::Timeout(_) | ureq::Error::HostNotFound | ureq::Error::ConnectionFailed => {
            Failure::passing(error)
        }
        // Such as a certificate that cannot be trusted.
        _ => Failure::Lasting(error.into()),
    })?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let wait =
        response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let error = json(response).map_or_else(|_| anyhow!("the reply was {status}"), |problem| told(&problem));
    Err(match status.as_u16() {
        408 | 429 | 500.. => Failure::Passing { error, wait: Duration::from_secs(wait.unwrap_or(0)) },
        _ => Failure::Lasting(error),
    })
}

fn json<T: DeserializeOwned>(response: Response<Body>) -> Result<T, Failure> {
    let bytes = response.into_body().read_to_vec().map_err(Failure::passing)?;
    serde_json::from_slice(&bytes).map_err(|_| Failure::Lasting(anyhow!("this is not a tessera server")))
}

/// The server's words, without any that a terminal would obey.
fn told(problem: &Problem) -> anyhow::Error {
    anyhow!(problem.message.replace(char::is_control, " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_unencrypted_to_loopback_alone() {
        let is_allowed = |url| Client::new(url, "tessera_0", Duration::ZERO).is_ok();
        for url in ["http://127.0.0.1:1", "http://[::1]:1/", "http://localhost", "https://example.org/pool/"]
        {
            assert!(is_allowed(url), "{url}");
        }
        for url in [
            "http://example.org",
            "http://localhost.example.org",
            "http://localhost@example.org",
            "example.org",
        ] {
            assert!(!is_allowed(url), "{url}");
        }
    }
}
