//! What every command shares: threads, vector instructions, the log and progress.

use std::fs::File;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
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
    #[arg(long, global = true, value_parser = level_parser())]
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

fn level_parser() -> impl TypedValueParser<Value = Level> {
    PossibleValuesParser::new(Level::ALL.map(Level::name))
        .try_map(|name| Level::ALL.into_iter().find(|level| level.name() == name).ok_or("unknown level"))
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
