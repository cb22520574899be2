//! What every command shares: threads, vector instructions, the log and progress.

use std::ffi::OsString;
use std::fs::File;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressStyle};
use tessera::progress::Progress;
use tessera::simd::{Level, Simd};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
#[command(next_help_heading = "Running")]
pub struct RuntimeArgs {
    /// Threads to use [default: all cores]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Vector instructions to use [default: the best that this CPU has]
    #[arg(long, global = true, value_parser = one_of(Level::ALL.map(|level| (level.name(), level))))]
    simd: Option<Level>,
    /// Also append messages to this file
    #[arg(long, global = true, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Print more detail
    #[arg(long, global = true, overrides_with = "no_verbose")]
    verbose: bool,
    #[arg(long, global = true, hide = true)]
    no_verbose: bool,
}

/// A parser for a flag that takes one of a few words.
pub fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.map(|(word, _)| word)).try_map(move |found| {
        choices.iter().find(|(word, _)| *word == found).map(|(_, value)| *value).ok_or("unknown word")
    })
}

pub fn parse_probability(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..=1.0).contains(value)).ok_or("expected a number from 0 to 1")
}

pub struct Runtime {
    pub simd: Simd,
    pub progress: Meter,
}

impl RuntimeArgs {
    pub fn start(&self) -> Result<Runtime> {
        let simd = match self.simd {
            Some(level) => Simd::new(level).with_context(|| format!("this CPU lacks {}", level.name()))?,
            None => Simd::best(),
        };
        rayon::ThreadPoolBuilder::new()
            .num_threads(self.threads.map_or(0, NonZeroUsize::get))
            .build_global()?;

        let bar = ProgressBar::no_length();
        bar.set_style(ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left")?);
        let file = self.log.as_ref().map(|path| {
            ensure_named_once(path)?;
            let file = File::options().create(true).append(true).open(path);
            file.with_context(|| format!("{}: cannot be written", path.display()))
        });
        let above_bar = AboveBar(bar.clone());
        let to_terminal =
            tracing_subscriber::fmt::layer().with_writer(move || above_bar.clone()).without_time();
        let to_file = file.transpose()?.map(|file| tracing_subscriber::fmt::layer().with_writer(file));
        tracing_subscriber::registry()
            .with(if self.verbose { LevelFilter::DEBUG } else { LevelFilter::INFO })
            .with(to_terminal.with_target(false).log_internal_errors(false))
            .with(to_file.map(|layer| layer.with_target(false)))
            .init();
        Ok(Runtime { simd, progress: Meter { bar, last_line: Mutex::new(Instant::now()) } })
    }
}

/// The log is opened before any command knows its inputs, so it is compared with every word of the command line.
fn ensure_named_once(log: &Path) -> Result<()> {
    let Ok(resolved) = log.canonicalize() else { return Ok(()) };
    let names_it = |word: &OsString| {
        let value = word.to_str().and_then(|word| Some(word.strip_prefix("--")?.split_once('=')?.1));
        value.map_or(Path::new(word), Path::new).canonicalize().is_ok_and(|path| path == resolved)
    };
    ensure!(
        std::env::args_os().filter(names_it).count() < 2,
        "{}: this command already uses this file; choose another name for --log",
        log.display()
    );
    Ok(())
}

/// Standard error, with the progress bar moved out of the way.
#[derive(Clone)]
struct AboveBar(ProgressBar);

impl std::io::Write for AboveBar {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.suspend(|| std::io::stderr().write(bytes))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        std::io::stderr().flush()
    }
}

/// A bar on a terminal; elsewhere a plain line now and then.
pub struct Meter {
    bar: ProgressBar,
    last_line: Mutex<Instant>,
}

impl Progress for Meter {
    fn begin(&self, stage: &str, total: u64) {
        tracing::info!("{stage}");
        self.bar.set_message(stage.to_owned());
        self.bar.set_length(total);
        self.bar.reset();
    }

    fn advance(&self, units: u64) {
        const LINE_INTERVAL: Duration = Duration::from_secs(30);
        self.bar.inc(units);
        let (done, total) = (self.bar.position(), self.bar.length().unwrap_or(0));
        if done >= total {
            self.bar.finish_and_clear();
        } else if let Ok(mut last_line) = self.last_line.try_lock()
            && last_line.elapsed() > LINE_INTERVAL
            && !std::io::stderr().is_terminal()
        {
            *last_line = Instant::now();
            tracing::info!("{}: {}%", self.bar.message(), 100 * done / total);
        }
    }
}
