//! The routes that need a token.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};
use tokio_util::io::ReaderStream;

use super::api::{Account, Cause, Job, Problem, Status};
use super::engine::{MAX_SUMMARY_BYTES, Request};
use super::gate::Caller;
use super::public::attachment;
use super::store::{Submission, TokenId};
use super::{Service, lock};

pub const SUMMARY_NAME: &str = "the summary";
const MAX_UPLOADS: usize = 24;
const MAX_UPLOADS_PER_TOKEN: usize = 4;
/// A whole upload may take this many times the longest silence.
const TIMEOUTS_PER_UPLOAD: u32 = 6;

/// Bounds the memory that summaries take on their way in.
pub struct Intake {
    uploads: Arc<Semaphore>,
    uploads_by_token: Mutex<HashMap<TokenId, Arc<Semaphore>>>,
    /// One at a time, since loading YAML can take 30 times the size of its text.
    loading: Arc<Semaphore>,
    /// Always the same thread, since the allocator keeps what each thread has freed for that thread alone.
    loader: rayon::ThreadPool,
}

impl Intake {
    pub fn new() -> anyhow::Result<Self> {
        let [uploads, loading] = [MAX_UPLOADS, 1].map(|permits| Arc::new(Semaphore::new(permits)));
        let loader = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
        Ok(Self { uploads, uploads_by_token: Mutex::default(), loading, loader })
    }

    fn of_token(&self, token: TokenId) -> Arc<Semaphore> {
        let mut all = lock(&self.uploads_by_token);
        all.entry(token).or_insert_with(|| Arc::new(Semaphore::new(MAX_UPLOADS_PER_TOKEN))).clone()
    }
}

async fn turn(semaphore: Arc<Semaphore>, patience: Duration) -> Result<OwnedSemaphorePermit, Problem> {
    let permit = tokio::time::timeout(patience, semaphore.acquire_owned()).await.ok().and_then(Result::ok);
    permit
        .ok_or_else(|| Problem::new(Cause::Rate, "too many summaries are being sent at once").retry_after(2))
}

/// Ask for controls
///
/// Sending a summary again is safe: while its job is under way or its result is kept, the reply is that job.
#[utoipa::path(post, path = "/v1/matches", security(("token" = [])),
    request_body(content = String, content_type = "application/yaml", description = "cases.yaml"),
    responses(
        (status = 202, description = "The job is on the disk, and will be run", body = Job),
        (status = 401, description = "No valid token", body = Problem),
        (status = 403, description = "The budget is spent, or the token has another tier", body = Problem),
        (status = 408, description = "The upload was too slow", body = Problem),
        (status = 413, description = "The body is over 8 MiB", body = Problem),
        (status = 422, description = "This is not a summary that the pool can answer", body = Problem),
        (status = 429, description = "Too many requests, or the queue is full", body = Problem),
        (status = 507, description = "The server's disk is full", body = Problem),
    )
)]
pub async fn submit(
    State(service): State<Arc<Service>>,
    Caller(token): Caller,
    body: Body,
) -> Result<Response, Problem> {
    let id = match admit(&service, token, body).await {
        Ok(id) => id,
        Err(problem) if problem.cause == Cause::Storage => {
            *lock(&service.disk_fault) = Some(problem.clone());
            return Err(problem);
        }
        Err(problem) => {
            let cause = problem.cause;
            // A failure to record it has been logged, and the sender is better served by the first problem.
            let _ = service.blocking(move |service| Ok(service.store.record_rejection(token, cause)?)).await;
            return Err(problem);
        }
    };
    let location = [(header::LOCATION, format!("matches/{id}"))];
    Ok((StatusCode::ACCEPTED, location, Json(find(&service, token, id).await?)).into_response())
}

async fn admit(service: &Arc<Service>, token: TokenId, body: Body) -> Result<String, Problem> {
    let (intake, patience) = (&service.intake, service.settings.client_timeout);
    let own_turn = turn(intake.of_token(token), patience).await?;
    let upload_turn = turn(intake.uploads.clone(), patience).await?;
    let yaml = receive(body, patience).await?;
    let loading_turn = turn(intake.loading.clone(), patience).await?;
    // Moved in, since this goes on to its end even if the client hangs up.
    let work = move |service: &Service| {
        let _turns = (own_turn, upload_turn, loading_turn);
        let request = service.intake.loader.install(|| Request::read(SUMMARY_NAME, &yaml[..]));
        let request = request.map_err(|error| Problem::in_summary(&error))?;
        let check = service.engine.check(&request).map_err(|error| Problem::in_summary(&error));
        let (fingerprint, outline) = (request.fingerprint(), request.outline());
        let (pool, tier) = (service.engine.edition(), service.engine.tier(&request));
        let submission = Submission { token, fingerprint, pool, tier, outline, yaml: &yaml };
        service.store.submit(&submission, check, service.settings.quotas)?.inspect(|_| service.worker.wake())
    };
    service.blocking(work).await
}

async fn receive(mut body: Body, patience: Duration) -> Result<Vec<u8>, Problem> {
    let (mut bytes, total) = (Vec::new(), TIMEOUTS_PER_UPLOAD * patience);
    let deadline = Instant::now() + total;
    loop {
        if (bytes.len() as u64).saturating_add(body.size_hint().lower()) > MAX_SUMMARY_BYTES as u64 {
            let message = format!("a summary has at most {} MiB; never send a VCF", MAX_SUMMARY_BYTES >> 20);
            return Err(Problem::new(Cause::TooLarge, message));
        }
        bytes.reserve(body.size_hint().lower() as usize);
        match timeout_at(deadline.min(Instant::now() + patience), body.frame()).await {
            Ok(None) => return Ok(bytes),
            Ok(Some(Ok(frame))) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
            Ok(Some(Err(_))) => return Err(Problem::new(Cause::Summary, "the upload broke off")),
            Err(_) => {
                let message = format!("an upload may pause for {patience:?}, and take {total:?} in all");
                return Err(Problem::new(Cause::TooSlow, message));
            }
        }
    }
}

/// Ask how a job stands
#[utoipa::path(get, path = "/v1/matches/{id}", security(("token" = [])),
    params(("id" = String, Path, description = "From the reply to the summary")),
    responses(
        (status = 200, description = "The job", body = Job),
        (status = 401, description = "No valid token", body = Problem),
        (status = 404, description = "This token has no such job, or no longer", body = Problem),
        (status = 429, description = "Too many requests", body = Problem),
    )
)]
pub async fn status(
    State(service): State<Arc<Service>>,
    Caller(token): Caller,
    id: Result<Path<String>, PathRejection>,
) -> Result<Json<Job>, Problem> {
    find(&service, token, id.map_err(|_| no_such_job())?.0).await.map(Json)
}

/// Download a job's result
#[utoipa::path(get, path = "/v1/matches/{id}/controls.zip", security(("token" = [])),
    params(("id" = String, Path, description = "From the reply to the summary")),
    responses(
        (status = 200, description = "The counts", content_type = "application/zip"),
        (status = 401, description = "No valid token", body = Problem),
        (status = 404, description = "This token has no such job, or no longer", body = Problem),
        (status = 409, description = "The job is not done", body = Problem),
        (status = 410, description = "The result has been deleted", body = Problem),
        (status = 429, description = "Too many requests", body = Problem),
    )
)]
pub async fn controls(
    State(service): State<Arc<Service>>,
    Caller(token): Caller,
    id: Result<Path<String>, PathRejection>,
) -> Result<Response, Problem> {
    let job = find(&service, token, id.map_err(|_| no_such_job())?.0).await?;
    if job.status != Status::Done {
        return Err(Problem::new(Cause::NotDone, "this job has no result; its status says why"));
    }
    let file = match tokio::fs::File::open(service.store.result_path(&job.id)).await {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(Problem::new(Cause::Deleted, "the result has been deleted; send the summary again"));
        }
        opened => opened.map_err(anyhow::Error::from)?,
    };
    let length = [(header::CONTENT_LENGTH, file.metadata().await.map_err(anyhow::Error::from)?.len())];
    let body = Body::from_stream(ReaderStream::with_capacity(file, 1 << 16));
    Ok(attachment("controls.zip", "application/zip", (length, body)))
}

/// Ask what is left of a token's budget and time
#[utoipa::path(get, path = "/v1/account", security(("token" = [])), responses(
    (status = 200, description = "The token's standing", body = Account),
    (status = 401, description = "No valid token", body = Problem),
    (status = 429, description = "Too many requests", body = Problem),
))]
pub async fn account(
    State(service): State<Arc<Service>>,
    Caller(token): Caller,
) -> Result<Json<Account>, Problem> {
    service.blocking(move |service| Ok(Json(service.store.account(token)?))).await
}

async fn find(service: &Arc<Service>, token: TokenId, id: String) -> Result<Job, Problem> {
    // Asked first, so that a job that ends in between is not seen to be queued again.
    let is_running = service.worker.is_running(&id);
    let found =
        service.blocking(move |service| Ok(service.store.job(token, &id, service.settings.quotas.keep)?));
    let mut job = found.await?.ok_or_else(no_such_job)?;
    if job.status == Status::Queued {
        job.problem = service.worker.stall();
        if is_running && job.problem.is_none() {
            (job.status, job.ahead) = (Status::Running, None);
        }
    }
    Ok(job)
}

fn no_such_job() -> Problem {
    Problem::new(Cause::NotFound, "this token has no such job, or it has expired; send the summary again")
}
