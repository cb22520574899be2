use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tessera::formats::pool::{BASIS_FILE, PRIVATE_FILE};
use tessera::formats::text::{Lines, open_file};

use super::token::duration;
use crate::output::{Staging, ensure_not_input};
use crate::server::client::Client;
use crate::server::engine::{Engine, MAX_SUMMARY_BYTES, Request};
use crate::terminal::Runtime;

const TOKEN_VARIABLE: &str = "TESSERA_TOKEN";

/// Get the counts of controls that match a summary, from a pool here or from a server
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("source").required(true),
    after_help = "Examples:\n  tessera match --pool pool --summary cases.yaml --out controls.zip\n  \
    tessera match --server https://controls.example.org --token-file token --summary cases.yaml --out controls.zip\n\n\
    Exits with code 3 if too few controls are near the cases."
)]
pub struct Args {
    /// The folder from `pool build`
    #[arg(long, group = "source")]
    pool: Option<PathBuf>,
    /// The address of a `tessera serve`
    #[arg(long, value_name = "URL", group = "source")]
    server: Option<String>,
    /// Holds the server's token [default: the environment variable TESSERA_TOKEN]
    #[arg(long, value_name = "FILE", conflicts_with = "pool")]
    token_file: Option<PathBuf>,
    /// How long to keep trying while the server is down or busy
    #[arg(long, value_name = "TIME", default_value = "5min", value_parser = duration, conflicts_with = "pool")]
    retry_for: Duration,
    /// The clinic's cases.yaml
    #[arg(long, value_name = "FILE")]
    summary: PathBuf,
    /// The counts, for `cases associate`
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Args {
    pub fn run(self, runtime: &Runtime) -> Result<()> {
        let pool_files = self.pool.iter().flat_map(|pool| [pool.join(BASIS_FILE), pool.join(PRIVATE_FILE)]);
        let inputs: Vec<PathBuf> =
            pool_files.chain(self.token_file.clone()).chain([self.summary.clone()]).collect();
        ensure_not_input(&self.out, inputs.iter().map(PathBuf::as_path))?;
        let (staging, path) = Staging::for_file(&self.out)?;
        let [summary_name, out_name] = [&self.summary, &self.out].map(|path| path.display().to_string());
        let mut yaml = Vec::new();
        (open_file(&self.summary)?.take(MAX_SUMMARY_BYTES as u64 + 1).read_to_end(&mut yaml))
            .with_context(|| format!("{summary_name}: cannot be read"))?;
        // Read here even for a server, so that no other kind of file ever leaves this machine.
        let request = Request::read(&summary_name, &yaml[..])?;
        let release = match &self.pool {
            Some(pool) => Engine::open(pool, runtime.simd)?.answer(&request, &path, &out_name)?,
            None => {
                let token = read_token(self.token_file.as_deref())?;
                let client = Client::new(&self.server.unwrap_or_default(), &token, self.retry_for)?;
                client.fetch(&yaml, &path, &out_name, &runtime.progress)?
            }
        };
        staging.publish()?;
        for cluster in &release.clusters {
            match &cluster.sets[..] {
                [] => tracing::warn!("Cluster {}: too few controls are near it", cluster.id),
                sets => tracing::info!("Cluster {}: nested sets of {sets:?} controls", cluster.id),
            }
        }
        tracing::info!(
            "{out_name} has counts at {} variants, for `cases associate` at the clinic",
            release.variants
        );
        Ok(())
    }
}

/// No flag takes the token itself, since other users of a machine can read its commands.
fn read_token(file: Option<&Path>) -> Result<String> {
    let (source, text) = match file {
        Some(path) => {
            let first_line = Lines::open(path)?.next_line()?.map(|line| line.text.to_owned());
            (path.display().to_string(), first_line.unwrap_or_default())
        }
        None => {
            let text = std::env::var(TOKEN_VARIABLE).ok();
            (
                TOKEN_VARIABLE.to_owned(),
                text.with_context(|| {
                    format!("--server needs a token: give --token-file, or set {TOKEN_VARIABLE}")
                })?,
            )
        }
    };
    let digits = text.trim().strip_prefix("tessera_");
    ensure!(
        digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_alphanumeric())),
        "{source}: this is not a token, which is one word that starts with tessera_"
    );
    Ok(text.trim().to_owned())
}
