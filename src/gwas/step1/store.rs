//! Where level 0's predictors wait for level 1.
//!
//! A block's predictors are `f32`, trait after trait, penalty after penalty, with people sorted by fold.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use faer::Mat;
use positioned_io::ReadAt;
use tempfile::TempDir;

use crate::formats::checkpoint::{Checkpoint, Shard};
use crate::{Error, Result};

const FILE: &str = "predictors.f32";
/// How many of a block's variants could not be used.
const UNUSED_FILE: &str = "unused.txt";

pub(super) enum Store {
    Memory(Vec<OnceLock<(Vec<f32>, usize)>>),
    Disk { checkpoint: Checkpoint, _removed_on_drop: Option<TempDir> },
}

impl Store {
    pub fn in_memory(blocks: usize) -> Self {
        Self::Memory(vec![OnceLock::new(); blocks])
    }

    pub fn kept(folder: PathBuf) -> Result<Self> {
        Ok(Self::Disk { checkpoint: Checkpoint::open(folder)?, _removed_on_drop: None })
    }

    pub fn temporary(parent: &Path) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix(".tessera-level0-").tempdir_in(parent);
        let folder = folder
            .map_err(|cause| Error::in_file(parent.display(), format!("cannot write here: {cause}")))?;
        Ok(Self::Disk {
            checkpoint: Checkpoint::open(folder.path().to_owned())?,
            _removed_on_drop: Some(folder),
        })
    }

    pub fn remaining(&self, blocks: usize, shard: Option<Shard>) -> Result<Vec<usize>> {
        match self {
            Self::Memory(_) => Ok((0..blocks).collect()),
            Self::Disk { checkpoint, .. } => checkpoint.remaining(blocks, shard),
        }
    }

    pub fn save(&self, block: usize, predictors: Vec<f32>, unused: usize) -> Result<()> {
        match self {
            Self::Memory(blocks) => {
                blocks[block].get_or_init(|| (predictors, unused));
                Ok(())
            }
            Self::Disk { checkpoint, .. } => checkpoint.make(block, |folder| {
                fs::write(folder.join(FILE), bytemuck::cast_slice(&predictors))
                    .and_then(|()| fs::write(folder.join(UNUSED_FILE), unused.to_string()))
                    .map_err(|cause| checkpoint.unwritable(cause))
            }),
        }
    }

    pub fn unused(&self, block: usize) -> Result<usize> {
        match self {
            Self::Memory(blocks) => Ok(blocks[block].wait().1),
            Self::Disk { checkpoint, .. } => {
                let path = checkpoint.piece(block).join(UNUSED_FILE);
                let count = fs::read_to_string(&path).and_then(|text| text.parse().map_err(io::Error::other));
                count.map_err(|cause| unreadable(&path, cause))
            }
        }
    }

    /// Fills `predictors` with those of one trait, block after block.
    pub fn load(&self, trait_index: usize, penalties: usize, predictors: &mut Mat<f32>) -> Result<()> {
        for column in 0..predictors.ncols() {
            let (block, target) = (column / penalties, predictors.col_as_slice_mut(column));
            let start = (trait_index * penalties + column % penalties) * target.len();
            match self {
                Self::Memory(blocks) => {
                    target.copy_from_slice(&blocks[block].wait().0[start..][..target.len()])
                }
                Self::Disk { checkpoint, .. } => {
                    let path = checkpoint.piece(block).join(FILE);
                    File::open(&path)
                        .and_then(|file| {
                            file.read_exact_at(4 * start as u64, bytemuck::cast_slice_mut(target))
                        })
                        .map_err(|cause| unreadable(&path, cause))?;
                }
            }
        }
        Ok(())
    }
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    Error::in_file(path.display(), format!("cannot be read: {cause}"))
}
