//! Tokens. Only their hashes are kept; with 256 random bits each, a slow hash would add nothing.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OptionalExtension, Row, params};
use sha2::{Digest, Sha256};

use super::{Store, audit, date, jobs, milliseconds, now, random_hex};
use crate::server::api::{Account, Tier};

pub type TokenId = i64;

const COLUMNS: &str = "id, name, budget, spent, expires, revoked, min_dp, min_gq";

pub struct Token {
    pub id: TokenId,
    pub account: Account,
    pub is_revoked: bool,
    pub is_expired: bool,
}

impl Token {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let (id, name, budget, spent, expires, revoked, min_dp, min_gq) = row.try_into()?;
        let tier = Option::zip(min_dp, min_gq).map(|(min_dp, min_gq)| Tier { min_dp, min_gq });
        Ok(Self {
            id,
            account: Account { name, budget, spent, expires: date(expires), tier },
            is_revoked: Option::<i64>::is_some(&revoked),
            is_expired: expires <= now(),
        })
    }
}

pub fn account(db: &Connection, id: TokenId) -> Result<Token> {
    Ok(db.query_row(&format!("SELECT {COLUMNS} FROM tokens WHERE id = ?"), [id], Token::from_row)?)
}

fn named(db: &Connection, name: &str) -> Result<Option<TokenId>> {
    let found =
        db.query_row("SELECT id FROM tokens WHERE name = ? AND revoked IS NULL", [name], |row| row.get(0));
    Ok(found.optional()?)
}

fn existing(db: &Connection, name: &str) -> Result<TokenId> {
    named(db, name)?.with_context(|| format!("no token in use is named {name:?}; see `tessera token list`"))
}

fn record_terms(db: &Connection, id: TokenId, event: &str) -> Result<()> {
    let Account { budget, expires, .. } = account(db, id)?.account;
    audit::record(db, id, event, "", 0, &format!("a budget of {budget} sets, until {expires}"))
}

impl Store {
    /// Returns the token itself, which nothing can show again.
    pub fn add_token(&self, name: &str, budget: u32, lifetime: Duration) -> Result<String> {
        let secret = format!("tessera_{}", random_hex::<32>()?);
        self.write(|db| {
            ensure!(named(db, name)?.is_none(), "a token is already named {name:?}; update or revoke it");
            db.execute(
                "INSERT INTO tokens (name, sha256, expires, budget) VALUES (?, ?, ?, ?)",
                params![name, &Sha256::digest(&secret)[..], now() + milliseconds(lifetime), budget],
            )?;
            record_terms(db, db.last_insert_rowid(), "added")
        })?;
        Ok(secret)
    }

    pub fn update_token(&self, name: &str, budget: Option<u32>, lifetime: Option<Duration>) -> Result<()> {
        self.write(|db| {
            let id = existing(db, name)?;
            db.execute(
                "UPDATE tokens SET budget = coalesce(?, budget), expires = coalesce(?, expires) WHERE id = ?",
                params![budget, lifetime.map(|lifetime| now() + milliseconds(lifetime)), id],
            )?;
            record_terms(db, id, "updated")
        })
    }

    /// Its unfinished jobs end too, the running one included, and release nothing.
    pub fn revoke_token(&self, name: &str) -> Result<()> {
        self.write(|db| {
            let id = existing(db, name)?;
            db.execute("UPDATE tokens SET revoked = ? WHERE id = ?", [now(), id])?;
            audit::record(db, id, "revoked", "", 0, "")?;
            jobs::cancel_all(db, id)
        })
    }

    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.read(|db| {
            let mut query = db.prepare(&format!("SELECT {COLUMNS} FROM tokens ORDER BY id"))?;
            Ok(query.query_map([], Token::from_row)?.collect::<Result<_, _>>()?)
        })
    }

    pub fn find_token(&self, secret: &str) -> Result<Option<Token>> {
        self.read(|db| {
            let query = format!("SELECT {COLUMNS} FROM tokens WHERE sha256 = ?");
            Ok(db.query_row(&query, [&Sha256::digest(secret)[..]], Token::from_row).optional()?)
        })
    }

    pub fn account(&self, id: TokenId) -> Result<Account> {
        self.read(|db| Ok(account(db, id)?.account))
    }
}
