//! Input files that show how far they have been read.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Result;
use tessera::formats::text::open_file;
use tessera::formats::vcf;
use tessera::progress::Progress;

pub fn open_vcf<'a>(path: &Path, progress: &'a dyn Progress) -> Result<vcf::Reader<'a>> {
    let file = open_file(path)?;
    progress.begin(&format!("Reading {}", path.display()), file.metadata()?.len());
    Ok(vcf::Reader::new(path.display(), Metered { file, progress })?)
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
