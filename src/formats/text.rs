//! Text files line by line, with each line knowing where it came from.

use std::fmt::Display;
use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Error, Result};

/// A line of a FLARE file for a million people has under 40 MB.
const MAX_LINE_BYTES: usize = 256 << 20;

pub struct Lines<'a> {
    file: String,
    reader: Box<dyn BufRead + 'a>,
    buffer: Vec<u8>,
    number: u64,
    follows_return: bool,
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Without its line end or trailing spaces; never blank.
    pub text: &'a str,
    pub number: u64,
    file: &'a str,
}

impl Line<'_> {
    pub fn error(&self, cause: impl Display) -> Error {
        Error::on_line(self.file, self.number, cause)
    }
}

impl<'a> Lines<'a> {
    /// `file` names the stream in error messages.
    pub fn new(file: impl Display, stream: impl Read + 'a) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream);
        let reader = Box::new(BufReader::with_capacity(1 << 16, text));
        Self { file: file.to_string(), reader, buffer: Vec::new(), number: 0, follows_return: false }
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    /// An error about the file as a whole.
    pub fn error(&self, cause: impl Display) -> Error {
        Error::in_file(&self.file, cause)
    }

    /// Fills the buffer up to LF, CR LF or a lone CR, which Excel for the Mac writes. Returns false at the end.
    fn read_line(&mut self) -> std::io::Result<bool> {
        if std::mem::take(&mut self.follows_return) && self.reader.fill_buf()?.starts_with(b"\n") {
            self.reader.consume(1);
        }
        while self.buffer.len() <= MAX_LINE_BYTES {
            let available = self.reader.fill_buf()?;
            let (end, length) = (memchr::memchr2(b'\n', b'\r', available), available.len());
            self.buffer.extend_from_slice(&available[..end.unwrap_or(length)]);
            self.follows_return = end.is_some_and(|end| available[end] == b'\r');
            self.reader.consume(end.map_or(length, |end| end + 1));
            if end.is_some() || length == 0 {
                return Ok(end.is_some() || !self.buffer.is_empty());
            }
        }
        Err(std::io::Error::other(format!(
            "the line is longer than the limit of {} MiB",
            MAX_LINE_BYTES >> 20
        )))
    }

    /// The next line that is not blank.
    pub fn next_line(&mut self) -> Result<Option<Line<'_>>> {
        loop {
            self.buffer.clear();
            self.number += 1;
            match self.read_line() {
                Ok(true) => {}
                Ok(false) => return Ok(None),
                Err(cause) => {
                    return Err(Error::on_line(&self.file, self.number, format!("cannot be read: {cause}")));
                }
            }
            if !self.buffer.trim_ascii().is_empty() {
                break;
            }
        }
        let text = std::str::from_utf8(&self.buffer).map_err(|_| {
            Error::on_line(&self.file, self.number, "this is not UTF-8 text; save it as UTF-8")
        })?;
        Ok(Some(Line { text: text.trim_end_matches(' '), number: self.number, file: &self.file }))
    }
}

#[cfg(feature = "native")]
impl Lines<'static> {
    pub fn open(path: &std::path::Path) -> Result<Self> {
        Ok(Self::new(path.display(), open_file(path)?))
    }

    /// For the formats that programs often write with gzip or zstd.
    pub fn open_compressed(path: &std::path::Path) -> Result<Self> {
        let stream =
            super::bgzf::open(open_file(path)?).map_err(|cause| Error::in_file(path.display(), cause))?;
        Ok(Self::new(path.display(), stream))
    }
}

#[cfg(feature = "native")]
pub fn open_file(path: &std::path::Path) -> Result<std::fs::File> {
    std::fs::File::open(path)
        .map_err(|cause| Error::in_file(path.display(), format!("cannot be opened: {cause}")))
}

/// The start of a field, to quote in a message without flooding the terminal.
pub fn quoted(field: &str) -> String {
    const SHOWN: usize = 40;
    match field.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("{:?}...", &field[..end]),
        None => format!("{field:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<Vec<(u64, String)>> {
        let (mut lines, mut all) = (Lines::new("f.txt", bytes), Vec::new());
        while let Some(line) = lines.next_line()? {
            all.push((line.number, line.text.to_owned()));
        }
        Ok(all)
    }

    #[test]
    fn marks_line_ends_and_blank_lines_do_not_show() {
        let expected = [(1, "é\t".to_owned()), (3, "b".to_owned())];
        assert_eq!(read("\u{feff}é\t\r\n \r\nb".as_bytes()).unwrap(), expected);
        assert_eq!(read("é\t\r\rb\r".as_bytes()).unwrap(), expected);
        let utf16: Vec<u8> = "\u{feff}é\t\n\nb\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(read(&utf16).unwrap(), expected);
    }

    #[test]
    fn other_encodings_are_refused_with_the_line() {
        assert!(read(b"a\n\xe9\n").unwrap_err().to_string().starts_with("f.txt, line 2: this is not UTF-8"));
    }
}
