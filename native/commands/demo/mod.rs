//! Each job on simulated people, through the same commands that a user runs.

mod gwas;
mod matching;

use std::ffi::OsStr;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Command, FromArgMatches};

use crate::terminal::Runtime;

/// Run both jobs on simulated cohorts with planted signals
#[derive(clap::Args)]
#[command(after_help = "Example: tessera demo --out tessera-demo")]
pub struct Args {
    /// The folder for the simulated files and the results
    #[arg(long, value_name = "DIR", default_value = "tessera-demo")]
    out: PathBuf,
}

impl Args {
    pub fn run(self, runtime: &Runtime) -> Result<()> {
        let findings = [
            matching::run(&self.out.join("matching"), runtime)?,
            gwas::run(&self.out.join("gwas"), runtime)?,
        ];
        Ok(std::io::stdout().write_all(findings.concat().as_bytes())?)
    }
}

/// A command's arguments as if these flags had been typed, so that the demo runs on the real defaults.
/// A flag that takes no value is given an empty one.
pub(super) fn flags<A: clap::Args + FromArgMatches>(pairs: &[(&str, &dyn AsRef<OsStr>)]) -> Result<A> {
    let word = |&(flag, value): &(&str, &dyn AsRef<OsStr>)| {
        [flag.as_ref(), value.as_ref()].join(OsStr::new(if value.as_ref().is_empty() { "" } else { "=" }))
    };
    let words = pairs.iter().map(word);
    let matches = A::augment_args(Command::new("demo").no_binary_name(true)).try_get_matches_from(words)?;
    Ok(A::from_arg_matches(&matches)?)
}
