//! Input files that show how far they have been read.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use tessera::cases::{Files, Purpose};
use tessera::formats::text::open_file;
use tessera::formats::vcf;
use tessera::progress::Progress;

pub fn open_cases<'a>(paths: &'a [PathBuf], progress: &'a dyn Progress) -> Result<Files<'a>> {
    Ok(Files::new(paths.len(), move |index, purpose| match purpose {
        Purpose::Header => vcf::Reader::new(paths[index].display(), open_file(&paths[index])?),
        Purpose::Records => open_vcf(&paths[index], progress),
    })?)
}

pub fn open_vcf<'a>(path: &Path, progress: &'a dyn Progress) -> tessera::Result<vcf::Reader<'a>> {
    let file = open_file(path)?;
    progress.begin(&format!("Reading {}", path.display()), file.metadata().map_or(0, |about| about.len()));
    vcf::Reader::new(path.display(), Metered { file, progress })
}

struct Metered<'a> {
    file: File,
    progress: &'a dyn Progress,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|&length| self.progress.advance(length as u64))
    }
}
