//! The state folder: `state.db` with `tokens`, `jobs` and the `audit` log, and `results/` with a zip per job.
//!
//! Each change is one transaction, on the disk before it is acknowledged. The commands for tokens open the
//! same database while the server runs, and the server caches nothing from it.

mod audit;
mod jobs;
mod tokens;

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};
use serde::Serialize;

use super::lock;
use crate::output::{create_private, create_private_folder};
pub use jobs::{Claim, Quotas, Submission};
pub use tokens::TokenId;

const DATABASE: &str = "state.db";
const RESULTS: &str = "results";
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"tess");
const VERSION: i32 = 1;

pub struct Store {
    folder: PathBuf,
    writer: Mutex<Connection>,
    /// Apart from the writer, so that asking after a job never waits for the disk.
    reader: Mutex<Connection>,
}

impl Store {
    pub fn open_or_create(folder: &Path) -> Result<Self> {
        let created =
            create_private_folder(folder).and_then(|()| create_private_folder(&folder.join(RESULTS)));
        match created.and_then(|()| create_private(&folder.join(DATABASE))) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                Err(error).with_context(|| format!("{}: cannot hold a server's state", folder.display()))
            }
            // Closed at once: closing it later would drop the locks that SQLite holds on the same file.
            created => {
                drop(created);
                // A restored backup may be readable by others, and the journal would follow it.
                #[cfg(unix)]
                std::fs::set_permissions(
                    folder.join(DATABASE),
                    std::os::unix::fs::PermissionsExt::from_mode(0o600),
                )
                .with_context(|| format!("{}: cannot be kept private", folder.display()))?;
                Self::open(folder)
            }
        }
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(DATABASE);
        let name = || path.display().to_string();
        ensure!(
            path.try_exists().with_context(name)?,
            "{}: holds no server's state; `tessera token add` creates one",
            folder.display()
        );
        let mut writer = connect(&path).with_context(name)?;
        check_or_create_schema(&mut writer).with_context(name)?;
        let reader = connect(&path).with_context(name)?;
        Ok(Self { folder: folder.to_owned(), writer: writer.into(), reader: reader.into() })
    }

    /// Held by the one server of this folder, and given up by the system however it ends.
    pub fn lock_for_serving(&self) -> Result<File> {
        let path = self.folder.join("server.lock");
        let file = File::create(&path).with_context(|| path.display().to_string())?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("{}: another server is using it", self.folder.display()),
            locked => locked.map(|()| file).with_context(|| path.display().to_string()),
        }
    }

    pub fn result_path(&self, job: &str) -> PathBuf {
        self.folder.join(RESULTS).join(job).with_extension("zip")
    }

    /// Whether the disk has room again for a summary and its bookkeeping.
    pub fn probe_disk(&self) -> std::io::Result<()> {
        let mut file = tempfile::tempfile_in(&self.folder)?;
        std::io::Write::write_all(&mut file, &vec![1; 1 << 20])?;
        file.sync_data()
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        query(&*lock(&self.reader).transaction()?)
    }

    fn write<T>(&self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let mut writer = lock(&self.writer);
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let outcome = change(&transaction)?;
        transaction.commit()?;
        Ok(outcome)
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open_with_flags(
        path,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    connection.busy_timeout(Duration::from_secs(10))?;
    connection
        .execute_batch("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")?;
    Ok(connection)
}

fn check_or_create_schema(connection: &mut Connection) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let number = |query| transaction.query_row(query, [], |row| row.get::<_, i32>(0));
    if number("SELECT count(*) FROM sqlite_schema")? == 0 {
        transaction.execute_batch(include_str!("schema.sql"))?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", VERSION)?;
    }
    ensure!(number("PRAGMA application_id")? == APPLICATION_ID, "this is not the state of a tessera server");
    let version = number("PRAGMA user_version")?;
    ensure!(
        version == VERSION,
        "its format version is {version}, and this tessera reads {VERSION}; update tessera"
    );
    transaction.commit()?;
    Ok(connection.pragma_update(None, "journal_mode", "WAL")?)
}

fn now() -> i64 {
    milliseconds(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
}

fn milliseconds(duration: Duration) -> i64 {
    duration.as_millis() as i64
}

fn system_time(time: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(time as u64)
}

fn date(time: i64) -> String {
    humantime::format_rfc3339_seconds(system_time(time)).to_string()
}

fn random_hex<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|cause| anyhow::anyhow!("no random numbers: {cause}"))?;
    Ok(super::hex(&bytes))
}

/// A status or a cause, as the API spells it.
fn word(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}
