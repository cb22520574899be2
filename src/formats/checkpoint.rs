//! A folder of the finished pieces of one long run, which shards fill and a restarted run picks up.
//!
//! The folder is named for a [`Fingerprint`] of the run, so pieces of different inputs or options never
//! mix. A piece appears by atomic rename, so one that exists is whole.

use std::fmt::{Debug, Display};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// The file that says into how many shards the run was cut.
const SHARD_COUNT: &str = "shards";

#[derive(Clone)]
pub struct Fingerprint(Sha256);

impl Default for Fingerprint {
    fn default() -> Self {
        Self(Sha256::new_with_prefix(env!("CARGO_PKG_VERSION")))
    }
}

impl Fingerprint {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update((bytes.len() as u64).to_le_bytes());
        self.0.update(bytes);
    }

    pub fn add_settings(&mut self, settings: impl Debug) {
        self.add(format!("{settings:?}").as_bytes());
    }

    /// A file's length and time stand for its contents, which may run to terabytes.
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        let metadata = fs::metadata(path).map_err(|cause| Error::in_file(path.display(), cause))?;
        self.add_settings((path.file_name(), metadata.len(), metadata.modified().ok()));
        Ok(())
    }
}

impl Display for Fingerprint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.clone().finalize()[..8].iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// Share `number` of `count`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    number: usize,
    count: usize,
}

impl Shard {
    const MAX_COUNT: usize = 100_000;

    pub fn pieces(self, total: usize) -> Range<usize> {
        total * (self.number - 1) / self.count..total * self.number / self.count
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let shard = text.split_once('/').and_then(|(number, count)| {
            Some(Self { number: number.parse().ok()?, count: count.parse().ok()? })
        });
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.number) && shard.count <= Self::MAX_COUNT)
            .ok_or(format!("expected I/N with 1 ≤ I ≤ N ≤ {}, such as 2/10", Self::MAX_COUNT))
    }
}

pub struct Checkpoint {
    folder: PathBuf,
}

impl Checkpoint {
    pub fn open(folder: PathBuf) -> Result<Self> {
        let checkpoint = Self { folder };
        fs::create_dir_all(&checkpoint.folder).map_err(|cause| checkpoint.unwritable(cause))?;
        Ok(checkpoint)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The folder of a finished piece.
    pub fn piece(&self, index: usize) -> PathBuf {
        self.folder.join(format!("{index:06}"))
    }

    pub fn has_shards(&self) -> bool {
        self.folder.join(SHARD_COUNT).exists()
    }

    /// The pieces that this process must make: those of its shard, or of the whole run, that do not exist.
    ///
    /// A whole run that finds the work of shards only gathers it, so a shard that is missing is an error.
    pub fn remaining(&self, total: usize, shard: Option<Shard>) -> Result<Vec<usize>> {
        let missing = |pieces: Range<usize>| -> Vec<usize> {
            pieces.filter(|&index| !self.piece(index).exists()).collect()
        };
        let marker = self.folder.join(SHARD_COUNT);
        if let Some(shard) = shard {
            fs::write(&marker, shard.count.to_string()).map_err(|cause| self.unwritable(cause))?;
            return Ok(missing(shard.pieces(total)));
        }
        if let Some(count) = fs::read_to_string(&marker).ok().and_then(|text| text.parse().ok()) {
            let shards = (1..=Shard::MAX_COUNT.min(count)).map(|number| Shard { number, count });
            let unfinished = shards.filter(|shard| !missing(shard.pieces(total)).is_empty());
            let unfinished: Vec<String> =
                unfinished.map(|shard| format!("{}/{count}", shard.number)).collect();
            if !unfinished.is_empty() {
                let cause = format!(
                    "shard {} has not finished with these inputs and options; run it, or delete this folder to start again",
                    unfinished.join(", ")
                );
                return Err(Error::in_file(self.folder.display(), cause));
            }
        }
        Ok(missing(0..total))
    }

    /// Makes a piece from the files that `write` puts in the folder that it is given.
    pub fn make(&self, index: usize, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let draft = tempfile::Builder::new()
            .prefix("draft-")
            .tempdir_in(&self.folder)
            .map_err(|cause| self.unwritable(cause))?;
        write(draft.path())?;
        match fs::rename(draft.path(), self.piece(index)) {
            // A shard that was started twice has made the same piece.
            Err(cause) if !self.piece(index).exists() => Err(self.unwritable(cause)),
            _ => Ok(()),
        }
    }

    pub fn unwritable(&self, cause: impl Display) -> Error {
        Error::in_file(self.folder.display(), format!("cannot write here: {cause}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_cover_each_piece_once_and_a_missing_one_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let checkpoint = Checkpoint::open(folder.path().join("run")).unwrap();
        let run_shard = |shard: &str| {
            let pieces = checkpoint.remaining(7, Some(shard.parse().unwrap())).unwrap();
            pieces.iter().for_each(|&piece| checkpoint.make(piece, |_| Ok(())).unwrap());
            pieces
        };
        assert!(checkpoint.make(0, |_| Err(Error::analysis("failed"))).is_err());
        assert_eq!([run_shard("1/3"), run_shard("3/3")], [vec![0, 1], vec![4, 5, 6]]);
        assert!(
            checkpoint.remaining(7, None).unwrap_err().to_string().contains("shard 2/3 has not finished")
        );
        assert_eq!([run_shard("2/3"), run_shard("2/3")], [vec![2, 3], vec![]]);
        assert!(checkpoint.remaining(7, None).unwrap().is_empty());
        assert!("0/3".parse::<Shard>().is_err());
    }
}
