//! A job's life: `submit`, `claim`, then `finish` or `reject`, and at last `delete_expired`.
//!
//! A job ends, is charged and is logged in one transaction, after its result is safely on the disk. A crash
//! before that leaves it queued and unpaid, and its file out of reach.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::time::Duration;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::json;

use super::{RESULTS, Store, TokenId, audit, lock, milliseconds, now, random_hex, tokens, word};
use crate::server::api::{Cause, Job, Problem, Release, Status, Tier};

#[derive(Clone, Copy)]
pub struct Quotas {
    /// Unfinished jobs. One token may have a quarter of them.
    pub queue: u32,
    /// New jobs of one token. Refusals are free, and each tells a little about where the pool's people lie.
    pub jobs_per_hour: u32,
    /// How long an ended job and its result are kept.
    pub keep: Duration,
}

pub struct Submission<'a> {
    pub token: TokenId,
    pub fingerprint: String,
    pub pool: String,
    pub tier: Option<Tier>,
    pub outline: String,
    pub yaml: &'a [u8],
}

/// The job at the head of the queue.
pub struct Claim {
    pub id: String,
    pub yaml: Vec<u8>,
    /// This one included. More than one means that the server died while at it.
    pub starts: u32,
}

impl Store {
    /// Returns the job's id. A summary that the token has under way or answered keeps its job, unless the pool
    /// has changed since and can answer it too. Only a new job has to pass `check`.
    pub fn submit(
        &self,
        new: &Submission,
        check: Result<(), Problem>,
        quotas: Quotas,
    ) -> Result<Result<String, Problem>> {
        let &Submission { token, ref fingerprint, ref pool, tier, .. } = new;
        self.write(|db| {
            let earlier = db.query_row(
                "SELECT id, status = 'queued' FROM jobs WHERE token = ? AND fingerprint = ?
                 AND (status = 'queued' OR status = 'done' AND ended > ? AND (pool = ? OR ?)) ORDER BY place DESC",
                params![token, fingerprint, now() - milliseconds(quotas.keep), pool, check.is_err()],
                |row| <(String, bool)>::try_from(row),
            );
            if let Some((id, is_queued)) = earlier.optional()?
                && (is_queued || self.result_path(&id).exists())
            {
                audit::record_sparingly(db, token, "repeated", &id, fingerprint)?;
                return Ok(Ok(id));
            }
            if let Some(problem) = check.err().or(objection(db, new, quotas)?) {
                return Ok(Err(problem));
            }
            let id = random_hex::<16>()?;
            db.execute(
                "INSERT INTO jobs (id, token, fingerprint, pool, min_dp, min_gq) VALUES (?, ?, ?, ?, ?, ?)",
                params![id, token, fingerprint, pool, tier.map(|own| own.min_dp), tier.map(|own| own.min_gq)],
            )?;
            db.execute("INSERT INTO summaries VALUES (last_insert_rowid(), ?)", [new.yaml])?;
            audit::record(db, token, "accepted", &id, 0, &format!("{fingerprint}: {}", new.outline))?;
            Ok(Ok(id))
        })
    }

    /// Another token's job is no different from one that never was.
    pub fn job(&self, token: TokenId, id: &str, keep: Duration) -> Result<Option<Job>> {
        self.read(|db| {
            let found = db.query_row(
                "SELECT status, problem, release,
                     (SELECT count(*) FROM jobs WHERE status = 'queued' AND place < this.place)
                 FROM jobs AS this WHERE id = ? AND token = ? AND (ended IS NULL OR ended > ?)",
                params![id, token, now() - milliseconds(keep)],
                |row| <(String, Option<String>, Option<String>, u32)>::try_from(row),
            );
            let Some((status, problem, release, ahead)) = found.optional()? else { return Ok(None) };
            let status = serde_json::from_value(json!(status))?;
            Ok(Some(Job {
                id: id.to_owned(),
                status,
                ahead: (status == Status::Queued).then_some(ahead),
                problem: problem.as_deref().map(serde_json::from_str).transpose()?,
                release: release.as_deref().map(serde_json::from_str).transpose()?,
            }))
        })
    }

    pub fn unfinished_jobs(&self) -> Result<u32> {
        self.read(|db| Ok(db.query_row("SELECT count(*) FROM summaries", [], |row| row.get(0))?))
    }

    pub fn claim(&self) -> Result<Option<Claim>> {
        self.write(|db| {
            let head = db.query_row(
                "SELECT id, yaml, starts + 1 FROM summaries JOIN jobs USING (place) ORDER BY place LIMIT 1",
                [],
                |row| row.try_into(),
            );
            let Some((id, yaml, starts)) = head.optional()? else { return Ok(None) };
            db.execute("UPDATE jobs SET starts = ? WHERE id = ?", params![starts, id])?;
            Ok(Some(Claim { id, yaml, starts }))
        })
    }

    /// For a job that the server has outlived an attempt at.
    pub fn forget_starts(&self, id: &str) -> Result<()> {
        self.write(|db| Ok(db.execute("UPDATE jobs SET starts = 0 WHERE id = ?", [id]).map(drop)?))
    }

    /// Releases the file at [`Store::result_path`], if the token can pay for it or already has.
    pub fn finish(&self, id: &str, release: &Release) -> Result<Status> {
        File::open(self.result_path(id))?.sync_all()?;
        #[cfg(unix)]
        File::open(self.folder.join(RESULTS))?.sync_all()?;
        self.write(|db| {
            let Some((token, fingerprint)) = unfinished(db, id)? else { return Ok(Status::Failed) };
            let key = params![token, fingerprint, release.sha256];
            let is_paid = db
                .prepare("SELECT 1 FROM releases WHERE token = ? AND fingerprint = ? AND sha256 = ?")?
                .exists(key)?;
            let cost = if is_paid { 0 } else { release.sets() };
            let account = tokens::account(db, token)?.account;
            let left = account.budget.saturating_sub(account.spent);
            if cost > left {
                // How many sets it would take stays untold, since that would be an answer free of charge.
                let message = format!(
                    "the answer has more sets than the {left} left in this token's budget; ask the pool's holder"
                );
                return end_without_result(db, token, id, &Problem::new(Cause::Budget, message));
            }
            db.execute("INSERT OR IGNORE INTO releases VALUES (?, ?, ?)", key)?;
            db.execute(
                "UPDATE tokens SET spent = spent + ?, min_dp = coalesce(tokens.min_dp, jobs.min_dp),
                     min_gq = coalesce(tokens.min_gq, jobs.min_gq) FROM jobs WHERE jobs.id = ? AND tokens.id = ?",
                params![cost, id, token],
            )?;
            end(db, id, Status::Done, None, Some(release))?;
            let sets: Vec<_> = release.clusters.iter().map(|cluster| &cluster.sets).collect();
            let detail = format!("sets of {sets:?} controls, {} variants, sha256 {}", release.variants, release.sha256);
            audit::record(db, token, "released", id, cost, &detail)?;
            Ok(Status::Done)
        })
    }

    pub fn reject(&self, id: &str, problem: &Problem) -> Result<Status> {
        self.write(|db| match unfinished(db, id)? {
            Some((token, _)) => end_without_result(db, token, id, problem),
            None => Ok(Status::Failed),
        })
    }

    /// Deletes the jobs that ended over `keep` ago, and each result that no job needs.
    pub fn delete_expired(&self, keep: Duration) -> Result<()> {
        let oldest = now() - milliseconds(keep);
        // Files go first: on a full disk, that makes the room that deleting rows needs.
        for entry in fs::read_dir(self.folder.join(RESULTS))? {
            let path = entry?.path();
            let id = path.file_stem().unwrap_or_default().to_string_lossy();
            let is_ours = id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
            let query =
                "SELECT 1 FROM jobs WHERE id = ? AND (status = 'queued' OR status = 'done' AND ended > ?)";
            if is_ours && !self.read(|db| Ok(db.prepare(query)?.exists(params![id, oldest])?))? {
                self.delete_result(&id)?;
            }
        }
        self.write(|db| Ok(db.execute("DELETE FROM jobs WHERE ended <= ?", [oldest])?))?;
        // Deleted summaries linger in the write-ahead log until it is emptied.
        Ok(lock(&self.writer).execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    pub fn delete_result(&self, id: &str) -> std::io::Result<()> {
        match fs::remove_file(self.result_path(id)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }
}

/// Why the token may not queue this new job, if it may not.
fn objection(db: &Connection, new: &Submission, quotas: Quotas) -> Result<Option<Problem>> {
    let token = tokens::account(db, new.token)?;
    let (all, own, queued_dp, queued_gq): (u32, u32, Option<u32>, Option<u32>) = db.query_row(
        "SELECT count(*), count(*) FILTER (WHERE token = ?1),
             min(min_dp) FILTER (WHERE token = ?1), min(min_gq) FILTER (WHERE token = ?1)
         FROM jobs WHERE status = 'queued'",
        [token.id],
        |row| row.try_into(),
    )?;
    let queued_tier = queued_dp.zip(queued_gq).map(|(min_dp, min_gq)| Tier { min_dp, min_gq });
    let was_answered = db
        .prepare("SELECT 1 FROM releases WHERE token = ? AND fingerprint = ?")?
        .exists(params![token.id, new.fingerprint])?;
    let (recent, first_recent) = audit::last_hour(db, token.id, "accepted")?;
    let (budget, share) = (token.account.budget, quotas.queue.div_ceil(4));

    Ok(Some(if token.is_revoked {
        revoked()
    } else if let Some((own, asked)) =
        token.account.tier.or(queued_tier).zip(new.tier).filter(|(a, b)| a != b)
    {
        let message = format!(
            "a token gets counts at one tier: this one's is {own}, and the summary's is {asked}. Prepare the cases \
             at the token's tier, or ask the pool's holder"
        );
        Problem::new(Cause::Tier, message)
    } else if token.account.spent >= budget && !was_answered {
        Problem::new(
            Cause::Budget,
            format!("this token's budget of {budget} sets is spent; ask the pool's holder"),
        )
    } else if recent >= quotas.jobs_per_hour {
        let message = format!("a token may send {} new summaries an hour", quotas.jobs_per_hour);
        Problem::new(Cause::Rate, message)
            .retry_after((first_recent + audit::HOUR - now()).max(0) as u64 / 1000 + 1)
    } else if all >= quotas.queue || own >= share {
        let message = format!("the queue is full: it holds {} jobs, and {share} of one token", quotas.queue);
        Problem::new(Cause::QueueFull, message).retry_after(2)
    } else {
        return Ok(None);
    }))
}

fn revoked() -> Problem {
    Problem::new(Cause::Token, "this token has been revoked")
}

pub fn cancel_all(db: &Connection, token: TokenId) -> Result<()> {
    let mut query = db.prepare("SELECT id FROM jobs WHERE token = ? AND status = 'queued'")?;
    let ids: Vec<String> = query.query_map([token], |row| row.get(0))?.collect::<Result<_, _>>()?;
    ids.iter().try_for_each(|id| end_without_result(db, token, id, &revoked()).map(drop))
}

/// The job's token and fingerprint, unless it has ended.
fn unfinished(db: &Connection, id: &str) -> Result<Option<(TokenId, String)>> {
    let query = "SELECT token, fingerprint FROM jobs WHERE id = ? AND status = 'queued'";
    Ok(db.query_row(query, [id], |row| row.try_into()).optional()?)
}

fn end_without_result(db: &Connection, token: TokenId, id: &str, problem: &Problem) -> Result<Status> {
    let status = match problem.cause {
        Cause::NoControls | Cause::Budget => Status::Refused,
        _ => Status::Failed,
    };
    end(db, id, status, Some(problem), None)?;
    audit::record(db, token, &word(status), id, 0, &word(problem.cause))?;
    Ok(status)
}

fn end(
    db: &Connection,
    id: &str,
    status: Status,
    problem: Option<&Problem>,
    release: Option<&Release>,
) -> Result<()> {
    let problem = problem.map(serde_json::to_string).transpose()?;
    let release = release.map(serde_json::to_string).transpose()?;
    db.execute("DELETE FROM summaries WHERE place = (SELECT place FROM jobs WHERE id = ?)", [id])?;
    db.execute(
        "UPDATE jobs SET status = ?, ended = ?, problem = ?, release = ? WHERE id = ?",
        params![word(status), now(), problem, release, id],
    )?;
    Ok(())
}
