//! Step 2's output folder, which may also hold an earlier run's results and the user's own files.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tessera::formats::checkpoint::{Checkpoint, Fingerprint};

use crate::output::{Staging, ensure_not_input, unwritable};

/// Lists the files that the last run wrote, so that `--overwrite` replaces those and no others.
const MANIFEST: &str = ".tessera-files";
const UNFINISHED: &str = ".unfinished-";

pub struct ResultsFolder<'a> {
    path: &'a Path,
    overwrites: bool,
}

impl<'a> ResultsFolder<'a> {
    /// `subfolders` are those that the new results will be in.
    pub fn check<'b>(
        path: &'a Path,
        overwrites: bool,
        subfolders: &[PathBuf],
        inputs: impl Iterator<Item = &'b Path>,
    ) -> Result<Self> {
        ensure!(!path.is_file(), "{}: is a file, where a folder is needed", path.display());
        let this = Self { path, overwrites };
        let earlier = this.earlier()?;
        let inputs: Vec<&Path> = inputs.collect();
        earlier.iter().try_for_each(|file| ensure_not_input(&path.join(file), inputs.iter().copied()))?;

        for subfolder in subfolders {
            ensure!(
                !path.join(subfolder).is_file(),
                "{}: is a file, where a folder is needed",
                path.join(subfolder).display()
            );
            for name in fs::read_dir(path.join(subfolder))
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.file_name())
            {
                let (file, name) = (subfolder.join(&name), name.to_string_lossy());
                let is_result =
                    name.starts_with("part-") || name.starts_with("ssf.tsv") || name == "results.tsv";
                if is_result && !earlier.contains(&file) {
                    bail!(
                        "{}: tessera did not write this, and it would pass for a result; move it or choose another --outdir",
                        path.join(file).display()
                    );
                }
            }
        }
        Ok(this)
    }

    /// The last run's files, relative to the folder, if this run may replace them.
    fn earlier(&self) -> Result<Vec<PathBuf>> {
        let manifest = fs::read_to_string(self.path.join(MANIFEST)).unwrap_or_default();
        let stays_inside =
            |file: &PathBuf| file.components().all(|part| matches!(part, Component::Normal(_)));
        let earlier: Vec<PathBuf> = BTreeSet::from_iter(manifest.lines())
            .into_iter()
            .map(PathBuf::from)
            .filter(stays_inside)
            .filter(|file| self.path.join(file).is_file())
            .collect();
        ensure!(
            self.overwrites || earlier.is_empty(),
            "{}: holds another run's results; add --overwrite to replace them, or give each run its own --outdir",
            self.path.display()
        );
        Ok(earlier)
    }

    pub fn path(&self) -> &Path {
        self.path
    }

    /// Runs `work` with this run's finished parts at hand. They outlive a kill, but a failure leaves nothing
    /// behind unless shards have worked there.
    pub fn with_checkpoint<T>(
        &self,
        fingerprint: &Fingerprint,
        work: impl FnOnce(&Checkpoint) -> Result<T>,
    ) -> Result<T> {
        let (existed, folder) = (self.path.exists(), self.path.join(format!("{UNFINISHED}{fingerprint}")));
        if !folder.exists() && !self.unfinished().is_empty() {
            tracing::warn!(
                "{} holds unfinished work for other inputs or options, which is not used",
                self.path.display()
            );
        }
        let checkpoint = Checkpoint::open(folder)?;
        let _in_use = locked(checkpoint.folder(), File::lock_shared);
        work(&checkpoint).inspect_err(|_| {
            if !checkpoint.has_shards() && fs::remove_dir_all(checkpoint.folder()).is_ok() && !existed {
                // This fails, as it should, if someone else has put a file there.
                let _ = fs::remove_dir(self.path);
            }
        })
    }

    /// Replaces the earlier results by what `write` puts in the folder that it is given.
    pub fn publish<T>(&self, checkpoint: &Checkpoint, write: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let staging = Staging::for_folder(self.path)?;
        let written = write(staging.path())?;
        // Another run may have finished here since this one began, or be about to.
        let _turn = locked(self.path, File::lock);
        let earlier = self.earlier()?;
        let replace = || -> Result<()> {
            let files = files_under(staging.path(), Path::new(""))?;
            // Until the end the list names both runs' files, so that a kill leaves none unaccounted for.
            self.write_manifest(&[&earlier[..], &files].concat())?;
            Staging::publish_all([staging], || {
                for file in &earlier {
                    fs::remove_file(self.path.join(file))?;
                    // A folder that holds anything else stays.
                    let _ = fs::remove_dir(self.path.join(file.parent().unwrap_or(file)));
                }
                Ok(())
            })?;
            self.write_manifest(&files)?;
            fs::remove_dir_all(checkpoint.folder())?;
            Ok(self
                .unfinished()
                .iter()
                .filter(|folder| is_abandoned(folder))
                .try_for_each(fs::remove_dir_all)?)
        };
        replace().with_context(|| unwritable(self.path))?;
        Ok(written)
    }

    fn write_manifest(&self, files: &[PathBuf]) -> Result<()> {
        let (staging, path) = Staging::for_file(&self.path.join(MANIFEST))?;
        fs::write(path, files.iter().map(|file| format!("{}\n", file.display())).collect::<String>())?;
        staging.publish()
    }

    fn unfinished(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(UNFINISHED))
            .map(|entry| entry.path())
            .collect()
    }
}

/// Nothing where the file system cannot lock a folder, as on some clusters.
fn locked(folder: &Path, lock: impl FnOnce(&File) -> std::io::Result<()>) -> Option<File> {
    File::open(folder).ok().filter(|file| lock(file).is_ok())
}

/// Whether unfinished work is what a killed run left. Shards' work waits to be gathered.
fn is_abandoned(folder: &Path) -> bool {
    Checkpoint::open(folder.to_owned()).is_ok_and(|checkpoint| !checkpoint.has_shards())
        && locked(folder, |file| Ok(file.try_lock()?)).is_some()
}

/// Paths relative to `root`.
fn files_under(root: &Path, folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(root.join(folder))? {
        let entry = entry?;
        let path = folder.join(entry.file_name());
        if entry.file_type()?.is_dir() { files.extend(files_under(root, &path)?) } else { files.push(path) }
    }
    Ok(files)
}
