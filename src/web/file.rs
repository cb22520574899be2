//! A file that the user picked, as a stream. `FileReaderSync` exists only in workers.

use std::io::{self, Read, Seek, SeekFrom};

use js_sys::{Function, Uint8Array};
use wasm_bindgen::JsValue;
use web_sys::{File, FileReaderSync};

pub struct FileStream {
    file: File,
    reader: FileReaderSync,
    /// Not `usize`, which ends at 4 GiB here.
    offset: u64,
    length: u64,
    progress: Option<Function>,
}

impl FileStream {
    pub fn new(file: File, progress: Option<Function>) -> io::Result<Self> {
        let reader = FileReaderSync::new().map_err(unreadable)?;
        Ok(Self { length: file.size() as u64, file, reader, offset: 0, progress })
    }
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
        self.offset += length as u64;
        if let Some(progress) = &self.progress {
            progress
                .call1(&JsValue::NULL, &(self.offset as f64 / self.length as f64).into())
                .map_err(unreadable)?;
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
