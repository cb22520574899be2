//! Who asked what, and what was released. A line is written in the transaction of the change that it records.

use std::time::SystemTime;

use anyhow::Result;
use rusqlite::{Connection, params};

use super::{Store, TokenId, now, system_time, word};
use crate::server::api::Cause;

pub const HOUR: i64 = 3_600_000;

pub struct Line {
    pub time: SystemTime,
    pub token: TokenId,
    pub name: String,
    pub event: String,
    pub job: String,
    pub charged: u32,
    pub detail: String,
}

pub fn record(
    db: &Connection,
    token: TokenId,
    event: &str,
    job: &str,
    charged: u32,
    detail: &str,
) -> Result<()> {
    db.execute(
        "INSERT INTO audit (time, token, event, job, charged, detail) VALUES (?, ?, ?, ?, ?, ?)",
        params![now(), token, event, job, charged, detail],
    )?;
    Ok(())
}

/// How many such events the token has had in the last hour, and when the first of them was.
pub fn last_hour(db: &Connection, token: TokenId, event: &str) -> Result<(u32, i64)> {
    Ok(db.query_row(
        "SELECT count(*), coalesce(min(time), 0) FROM audit WHERE token = ? AND event = ? AND time > ?",
        params![token, event, now() - HOUR],
        |row| row.try_into(),
    )?)
}

/// For requests that change nothing. They cost their sender nothing either, so they must not fill the disk.
pub fn record_sparingly(db: &Connection, token: TokenId, event: &str, job: &str, detail: &str) -> Result<()> {
    const MAX_PER_HOUR: u32 = 100;
    if last_hour(db, token, event)?.0 < MAX_PER_HOUR {
        record(db, token, event, job, 0, detail)?;
    }
    Ok(())
}

impl Store {
    /// Only the cause is kept, since a message can quote what was sent.
    pub fn record_rejection(&self, token: TokenId, cause: Cause) -> Result<()> {
        self.write(|db| record_sparingly(db, token, "rejected", "", &word(cause)))
    }

    /// Oldest first; with `name`, only of the tokens of that name.
    pub fn audit_log(&self, name: Option<&str>) -> Result<Vec<Line>> {
        self.read(|db| {
            let mut query = db.prepare(
                "SELECT time, token, name, event, job, charged, detail FROM audit JOIN tokens ON token = id
                 WHERE ?1 IS NULL OR name = ?1 ORDER BY line",
            )?;
            let lines = query.query_map([name], |row| {
                let (time, token, name, event, job, charged, detail) = row.try_into()?;
                Ok(Line { time: system_time(time), token, name, event, job, charged, detail })
            })?;
            Ok(lines.collect::<Result<_, _>>()?)
        })
    }
}
