//! Runs the queued jobs, oldest first. A fault of the server's own holds the queue up and fails no job.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tessera::Error;
use tokio::sync::Notify;

use super::api::{Cause, Problem, Release, Status};
use super::engine::Request;
use super::matches::SUMMARY_NAME;
use super::store::Claim;
use super::{Service, lock};

/// A job that takes the server down, say by running it out of memory, must not do so for ever.
const MAX_STARTS: u32 = 25;

#[derive(Default)]
pub struct Worker {
    arrival: Notify,
    running: Mutex<Option<String>>,
    stall: Mutex<Option<Problem>>,
}

impl Worker {
    pub fn wake(&self) {
        self.arrival.notify_one();
    }

    pub fn is_running(&self, job: &str) -> bool {
        lock(&self.running).as_deref() == Some(job)
    }

    pub fn stall(&self) -> Option<Problem> {
        lock(&self.stall).clone()
    }
}

pub async fn run(service: Arc<Service>) {
    let worker = &service.worker;
    while let Some(claim) = persist(&service, |service| Ok(service.store.claim()?)).await {
        let Some(claim) = claim.map(Arc::new) else {
            service.stop.run_until_cancelled(worker.arrival.notified()).await;
            continue;
        };
        *lock(&worker.running) = Some(claim.id.clone());
        persist(&service, move |service| attempt(service, &claim)).await;
        *lock(&worker.running) = None;
    }
}

/// Tries until `work` succeeds, or the server stops.
async fn persist<T: Send + 'static>(
    service: &Arc<Service>,
    work: impl Fn(&Service) -> Result<T, Problem> + Clone + Send + 'static,
) -> Option<T> {
    let mut pause = Duration::from_millis(500);
    while !service.stop.is_cancelled() {
        let outcome = service.blocking(work.clone()).await;
        *lock(&service.worker.stall) = outcome.as_ref().err().cloned();
        if let Ok(value) = outcome {
            return Some(value);
        }
        service.stop.run_until_cancelled(tokio::time::sleep(pause)).await;
        pause = Duration::from_secs(15).min(2 * pause);
    }
    None
}

/// An error leaves the job queued.
fn attempt(service: &Service, claim: &Claim) -> Result<(), Problem> {
    let (store, start) = (&service.store, Instant::now());
    let ended = match answer(service, claim) {
        Ok(release) => store.finish(&claim.id, &release),
        Err(problem) => {
            store.delete_result(&claim.id).map_err(anyhow::Error::from)?;
            if matches!(problem.cause, Cause::Storage | Cause::Pool) {
                store.forget_starts(&claim.id)?;
                return Err(problem);
            }
            store.reject(&claim.id, &problem)
        }
    }?;
    if ended != Status::Done {
        store.delete_result(&claim.id).map_err(anyhow::Error::from)?;
    }
    service.metrics.count_job(ended, start.elapsed());
    tracing::info!("Job {}: {ended:?} in {:.2} s", claim.id, start.elapsed().as_secs_f64());
    Ok(())
}

fn answer(service: &Service, claim: &Claim) -> Result<Release, Problem> {
    if claim.starts > MAX_STARTS {
        tracing::error!("Job {}: the server died {MAX_STARTS} times while running it", claim.id);
        return Err(Problem::internal());
    }
    let path = service.store.result_path(&claim.id);
    let name = path.display().to_string();
    let work = || service.engine.answer(&Request::read(SUMMARY_NAME, &claim.yaml[..])?, &path, &name);
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| Problem::internal())?.map_err(|error| match &error {
        Error::NoControls(reason) => Problem::new(Cause::NoControls, reason),
        Error::File { file, .. } | Error::Line { file, .. } if file != SUMMARY_NAME => {
            tracing::error!("Job {} waits: {error}", claim.id);
            if *file == name {
                return Problem::storage();
            }
            Problem::new(
                Cause::Pool,
                "the server cannot read its pool, which its holder has to mend; accepted jobs are kept",
            )
        }
        _ => Problem::in_summary(&error),
    })
}
