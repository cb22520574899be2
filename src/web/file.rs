//! A file that the user picked, as a stream. `FileReaderSync` exists only in workers.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use js_sys::{ArrayBuffer, Function, Uint8Array};
use wasm_bindgen::JsValue;
use web_sys::{File, FileReaderSync};

use crate::cases::{Files, Purpose};
use crate::formats::vcf;
use crate::{Error, Result};

/// Each read is a round trip to the browser's process, so reads are large.
const READ_BYTES: usize = 8 << 20;

/// Chromium lets gigabytes of used slices pile up in a busy worker. An untouched buffer of this size takes no
/// memory, and makes it collect them.
const COLLECTOR_BAIT_BYTES: u32 = 64 << 20;

pub fn open(file: &File) -> Result<BufReader<FileStream>> {
    open_metered(file, None)
}

/// `progress` is called with the number of bytes of each read.
pub fn open_cases(files: Vec<File>, progress: Function) -> Result<Files<'static>> {
    Files::new(files.len(), move |index, purpose| {
        let progress = (purpose == Purpose::Records).then(|| progress.clone());
        vcf::Reader::new(files[index].name(), open_metered(&files[index], progress)?)
    })
}

fn open_metered(file: &File, progress: Option<Function>) -> Result<BufReader<FileStream>> {
    let reader = FileReaderSync::new().map_err(|cause| Error::in_file(file.name(), unreadable(cause)))?;
    let stream = FileStream { length: file.size() as u64, file: file.clone(), reader, offset: 0, progress };
    Ok(BufReader::with_capacity(READ_BYTES, stream))
}

pub struct FileStream {
    file: File,
    reader: FileReaderSync,
    /// Not `usize`, which ends at 4 GiB here.
    offset: u64,
    length: u64,
    progress: Option<Function>,
}

impl Read for FileStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let end = self.length.min(self.offset.saturating_add(buffer.len() as u64));
        if end <= self.offset {
            return Ok(0);
        }
        let slice = self.file.slice_with_f64_and_f64(self.offset as f64, end as f64).map_err(unreadable)?;
        let bytes = Uint8Array::new(&self.reader.read_as_array_buffer(&slice).map_err(unreadable)?.into());
        let length = bytes.length() as usize;
        bytes.copy_to(&mut buffer[..length]);
        if length == READ_BYTES {
            drop(ArrayBuffer::new(COLLECTOR_BAIT_BYTES));
        }
        self.offset += length as u64;
        if let Some(progress) = &self.progress {
            progress.call1(&JsValue::NULL, &length.into()).map_err(unreadable)?;
        }
        Ok(length)
    }
}

impl Seek for FileStream {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.length.checked_add_signed(step),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}

fn unreadable(_: JsValue) -> io::Error {
    io::Error::other("the browser has lost the file; if it was moved or changed, choose it again")
}
