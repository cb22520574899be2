use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use crate::server::store::Store;

/// For the pool holder: say who may ask the server for controls, and see what they got
#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token and print it. It cannot be shown again
    #[command(after_help = "Example: tessera token add north-clinic --state state > north-clinic.token")]
    Add {
        /// Whose it is, for the audit log
        #[arg(value_parser = name)]
        name: String,
        /// How many sets of controls it may be given in all; a cluster of cases takes up to eight
        #[arg(long, value_name = "SETS", default_value = "80")]
        budget: u32,
        /// How long it is valid
        #[arg(long, value_name = "TIME", default_value = "90days", value_parser = duration)]
        expires: Duration,
        #[command(flatten)]
        state: State,
    },
    /// Print a table of the tokens, with what each has spent
    #[command(after_help = "Example: tessera token list --state state")]
    List(State),
    /// Change a token's budget or its expiry. What it has spent stays spent
    #[command(
        after_help = "Example: tessera token update north-clinic --budget 120 --expires 30days --state state",
        group = clap::ArgGroup::new("terms").required(true).multiple(true)
    )]
    Update {
        name: String,
        /// How many sets it may be given in all, those spent included
        #[arg(long, value_name = "SETS", group = "terms")]
        budget: Option<u32>,
        /// How long it is valid, from now
        #[arg(long, value_name = "TIME", value_parser = duration, group = "terms")]
        expires: Option<Duration>,
        #[command(flatten)]
        state: State,
    },
    /// End a token and its unfinished jobs at once, even while the server runs
    #[command(after_help = "Example: tessera token revoke north-clinic --state state")]
    Revoke {
        name: String,
        #[command(flatten)]
        state: State,
    },
    /// Print the audit log: who asked what, and what was released
    #[command(after_help = "Example: tessera token audit --state state > audit.tsv")]
    Audit {
        /// Only of this token
        name: Option<String>,
        #[command(flatten)]
        state: State,
    },
}

#[derive(clap::Args)]
pub struct State {
    /// The server's private folder, for its tokens, jobs and audit log
    #[arg(long = "state", value_name = "DIR")]
    pub folder: PathBuf,
}

/// Names go into tables, where none may break a row or start a formula.
fn name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.starts_with(char::is_alphanumeric)
        && text.chars().count() <= 64
        && text.chars().all(|letter| letter.is_alphanumeric() || " .'_@-".contains(letter));
    is_plain
        .then(|| text.to_owned())
        .ok_or("a name starts with a letter or digit, and has up to 64 of those, spaces and .'_@-")
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    const CENTURY: Duration = Duration::from_secs(36_525 * 86_400);
    let parsed = humantime::parse_duration(text).ok();
    parsed
        .filter(|time| (Duration::from_secs(1)..=CENTURY).contains(time))
        .ok_or("expected a time from 1s to 100years, like 30s, 10min, 12h or 90days")
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Add { name, budget, expires, state } => {
                let secret = Store::open_or_create(&state.folder)?.add_token(&name, budget, expires)?;
                writeln!(stdout(), "{secret}")?;
                let end = humantime::format_rfc3339_seconds(SystemTime::now() + expires);
                tracing::info!("The token of {name} has a budget of {budget} sets, until {end}");
            }
            Self::List(state) => list(&Store::open(&state.folder)?)?,
            Self::Update { name, budget, expires, state } => {
                Store::open(&state.folder)?.update_token(&name, budget, expires)?;
                tracing::info!("Updated the token of {name}");
            }
            Self::Revoke { name, state } => {
                Store::open(&state.folder)?.revoke_token(&name)?;
                tracing::info!("Revoked the token of {name}");
            }
            Self::Audit { name, state } => audit(&Store::open(&state.folder)?, name.as_deref())?,
        }
        Ok(())
    }
}

fn list(store: &Store) -> Result<()> {
    let (tokens, mut out) = (store.tokens()?, stdout().lock());
    writeln!(out, "TOKEN\tNAME\tSTATE\tSPENT\tBUDGET\tEXPIRES\tTIER")?;
    for token in tokens {
        let state = match (token.is_revoked, token.is_expired) {
            (true, _) => "revoked",
            (false, true) => "expired",
            (false, false) => "valid",
        };
        let (id, account) = (token.id, token.account);
        let tier = account.tier.map_or("none yet".to_owned(), |tier| tier.to_string());
        writeln!(
            out,
            "{id}\t{}\t{state}\t{}\t{}\t{}\t{tier}",
            account.name, account.spent, account.budget, account.expires
        )?;
    }
    Ok(())
}

fn audit(store: &Store, name: Option<&str>) -> Result<()> {
    let (lines, mut out) = (store.audit_log(name)?, stdout().lock());
    ensure!(name.is_none() || !lines.is_empty(), "no token has that name; see `tessera token list`");
    writeln!(out, "TIME\tTOKEN\tNAME\tEVENT\tJOB\tCHARGED\tDETAIL")?;
    for line in lines {
        let time = humantime::format_rfc3339_millis(line.time);
        writeln!(
            out,
            "{time}\t{}\t{}\t{}\t{}\t{}\t{}",
            line.token, line.name, line.event, line.job, line.charged, line.detail
        )?;
    }
    Ok(())
}
