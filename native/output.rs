//! Results appear whole or not at all: they are written under a hidden name and renamed at the end.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::interrupt;

/// A hidden folder beside the results' final place. Dropping it, or Ctrl-C, removes what it holds.
pub struct Staging {
    folder: TempDir,
    destination: PathBuf,
}

impl Staging {
    /// For results that will be entries of the folder `destination`, which need not exist yet.
    pub fn for_folder(destination: &Path) -> Result<Self> {
        ensure!(!destination.is_file(), "{}: is a file, where a folder is needed", destination.display());
        let host = destination.ancestors().find(|path| path.is_dir()).unwrap_or(Path::new("."));
        let mut unfinished = interrupt::unfinished();
        let folder = tempfile::Builder::new()
            .prefix(".tessera-unfinished-")
            .tempdir_in(host)
            .with_context(|| format!("{}: cannot write here", host.display()))?;
        unfinished.push(folder.path().to_owned());
        Ok(Self { folder, destination: destination.to_owned() })
    }

    /// For one file. Returns the path to write it to.
    pub fn for_file(destination: &Path) -> Result<(Self, PathBuf)> {
        let name = destination.file_name().filter(|_| !destination.is_dir());
        let name =
            name.with_context(|| format!("{}: is a folder, where a file is needed", destination.display()))?;
        let staging = Self::for_folder(destination.parent().unwrap_or(Path::new("")))?;
        let path = staging.path().join(name);
        Ok((staging, path))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Moves every staged file to its place, replacing a file of the same name and touching no other.
    pub fn publish(self) -> Result<()> {
        Self::publish_all([self], || Ok(()))
    }

    /// Runs `prepare` and publishes each in turn, with no Ctrl-C in between.
    pub fn publish_all(
        all: impl IntoIterator<Item = Self>,
        prepare: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let _uninterrupted = interrupt::unfinished();
        prepare()?;
        all.into_iter().try_for_each(|Self { folder, destination }| {
            move_entries(folder.path(), &destination)
                .with_context(|| format!("{}: cannot move the results here", destination.display()))
        })
    }
}

/// A new file that only its owner can read, for genotypes and names.
pub fn create_private(path: &Path) -> std::io::Result<fs::File> {
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}

/// A folder that exists keeps its permissions, since it may hold other things.
pub fn create_private_folder(path: &Path) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// The context for a failed write, which names the result and not its hidden place.
pub fn unwritable(destination: &Path) -> String {
    format!("{}: cannot be written", destination.display())
}

fn move_entries(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() && target.is_dir() {
            move_entries(&entry.path(), &target)?;
        } else {
            fs::rename(entry.path(), target)?;
        }
    }
    Ok(())
}

/// Refuses to let a result replace one of the command's own inputs.
pub fn ensure_not_input<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let Ok(resolved) = output.canonicalize() else { return Ok(()) };
    let is_input = inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| input == resolved));
    ensure!(
        !is_input,
        "{}: is an input of this command; choose another name for the result",
        output.display()
    );
    Ok(())
}
