//! VCF and BCF, plain or compressed, after `VCFv4.3` in samtools/hts-specs.
//!
//! A [`Record`] has only its fixed columns split. The people's columns, which are nearly all of a file,
//! are parsed by [`Record::read_calls`] for the few records that the caller wants.

mod annotations;
mod bcf;
mod calls;
mod faults;
mod observation;
mod record;

use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, BufRead, Read};

pub use self::annotations::Scheme;
pub use self::calls::Call;
pub use self::faults::{Filtered, check_repeats};
pub use self::observation::{CallTally, Observation, below_limits};
pub use self::record::{Record, passes_filter};
use super::bgzf;
use super::text::quoted;
use crate::genome::{Build, Chromosome};
use crate::{Error, Result};

const MAX_LINE_BYTES: usize = 256 << 20;
const FIXED_COLUMNS: [&str; 9] = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"];
/// A file without people ends at INFO.
const SITE_COLUMNS: usize = 8;
const TRUNCATED: &str = "the file is truncated: it stops before its end. Copy or download it again";

pub struct Reader<'a> {
    pub samples: Vec<String>,
    /// Known if the header gives the length of chromosome 1.
    pub build: Option<Build>,
    pub scheme: Scheme,
    /// Present in a BCF, whose records are then counted as its lines.
    bcf: Option<(bcf::Dictionary, bcf::Fixed)>,
    file: String,
    text: Box<dyn BufRead + 'a>,
    line: Vec<u8>,
    line_number: u64,
}

impl<'a> Reader<'a> {
    /// Reads the header. `file` names the stream in error messages.
    pub fn new(file: impl Display, stream: impl Read + 'a) -> Result<Self> {
        let text = bgzf::open(stream).map_err(|cause| unreadable(&file, cause))?;
        let file = file.to_string();
        let mut reader = Self {
            samples: Vec::new(),
            build: None,
            scheme: Scheme::default(),
            bcf: None,
            file,
            text,
            line: Vec::new(),
            line_number: 0,
        };
        reader.read_header()?;
        Ok(reader)
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    fn read_header(&mut self) -> Result<()> {
        let start = self.text.fill_buf().map_err(|cause| unreadable(&self.file, cause))?;
        let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start).trim_ascii_start();
        if start.starts_with(b"BCF") {
            return self.read_binary_header();
        }
        if start.first().is_some_and(|&byte| byte != b'#') {
            return Err(Error::in_file(&self.file, "this is not a VCF: it does not start with ##fileformat"));
        }
        self.read_header_lines()
    }

    fn read_binary_header(&mut self) -> Result<()> {
        let [b'B', b'C', b'F', 2, _, length @ ..] = self.read_array::<9>()? else {
            return Err(Error::in_file(&self.file, "only version 2 of BCF is supported"));
        };
        self.read_bytes(u32::from_le_bytes(length).into())?;
        let mut header = std::mem::take(&mut self.line);
        header.retain(|&byte| byte != 0);
        header.push(b'\n');
        let records = std::mem::replace(&mut self.text, Box::new(io::Cursor::new(header)));
        self.bcf = Some((bcf::Dictionary::new(), bcf::Fixed::default()));
        self.read_header_lines().map(|()| self.text = records)
    }

    fn read_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.text.read_exact(&mut bytes).map(|()| bytes).map_err(|cause| unreadable(&self.file, cause))
    }

    /// Into `line`.
    fn read_bytes(&mut self, length: u64) -> Result<()> {
        if length > MAX_LINE_BYTES as u64 {
            return Err(Error::in_file(
                &self.file,
                format!("has a record over the limit of {} MiB", MAX_LINE_BYTES >> 20),
            ));
        }
        // The buffer grows with what arrives, not with what a damaged length claims.
        self.line.clear();
        match self.text.by_ref().take(length).read_to_end(&mut self.line) {
            Ok(found) if found as u64 == length => Ok(()),
            Ok(_) => Err(Error::in_file(&self.file, TRUNCATED)),
            Err(cause) => Err(unreadable(&self.file, cause)),
        }
    }

    fn read_header_lines(&mut self) -> Result<()> {
        while self.read_line()? {
            let line = String::from_utf8_lossy(&self.line);
            let line = line.trim_start_matches('\u{feff}').trim_end();
            if line.starts_with("##") {
                self.build = self.build.or(Build::from_contig_line(line));
                self.scheme.read_header_line(line);
                self.bcf.iter_mut().for_each(|(dictionary, _)| dictionary.read_header_line(line));
                continue;
            }
            let fault = |cause: String| Error::on_line(&self.file, self.line_number, cause);
            let mut columns = line.split('\t');
            let fixed: Vec<&str> = columns.by_ref().take(FIXED_COLUMNS.len()).collect();
            if fixed != FIXED_COLUMNS && fixed != FIXED_COLUMNS[..SITE_COLUMNS] {
                let expected = FIXED_COLUMNS.join(" ");
                return Err(fault(format!(
                    "expected the columns {expected} and the people, with tabs between"
                )));
            }
            let mut seen = HashSet::new();
            if let Some(name) = columns.clone().find(|&name| !seen.insert(name)) {
                return Err(fault(format!("the person {} is listed twice", quoted(name))));
            }
            self.samples = columns.map(str::to_owned).collect();
            return Ok(());
        }
        Err(Error::in_file(&self.file, "has no #CHROM line: the file is truncated or not a VCF"))
    }

    /// Reads the next line that is not blank, and leaves it with one line feed at its end.
    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        self.line_number += 1;
        loop {
            let buffer = self.text.fill_buf().map_err(|cause| unreadable(&self.file, cause))?;
            if buffer.is_empty() {
                if self.line.trim_ascii().is_empty() {
                    return Ok(false);
                }
                self.line.push(b'\n');
                let cause = "the file is truncated: its last line has no line end. Copy it again, or end that line if you typed it";
                return self
                    .looks_whole()
                    .then_some(true)
                    .ok_or_else(|| Error::on_line(&self.file, self.line_number, cause));
            }
            let end = memchr::memchr(b'\n', buffer);
            let length = end.map_or(buffer.len(), |end| end + 1);
            self.line.extend_from_slice(&buffer[..length]);
            self.text.consume(length);
            if self.line.len() > MAX_LINE_BYTES {
                let cause = format!("the line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20);
                return Err(Error::on_line(&self.file, self.line_number, cause));
            }
            if end.is_some() {
                self.line.truncate(self.line.trim_ascii_end().len());
                if !self.line.is_empty() {
                    self.line.push(b'\n');
                    return Ok(true);
                }
                self.line_number += 1;
            }
        }
    }

    /// Of a last line without a line end, which some tools write: whether it has every column and field, and
    /// ends in a value that shows no cut. A last depth of 3 may have been 30.
    fn looks_whole(&self) -> bool {
        let columns: Vec<&[u8]> = self.line.trim_ascii_end().split(|&byte| byte == b'\t').collect();
        let Some(&[format, .., last]) = columns.get(SITE_COLUMNS..) else { return false };
        let [keys, fields] = [format, last].map(|column| Vec::from_iter(column.split(|&byte| byte == b':')));
        let value = fields[fields.len() - 1];
        let least_length = match keys[keys.len() - 1] {
            b"GT" => 3,
            b"DP" | b"GQ" | b"MIN_DP" => 2,
            _ => 1,
        };
        columns.len() == FIXED_COLUMNS.len() + self.samples.len()
            && fields.len() == keys.len()
            && value.len() >= least_length
            && !value.ends_with(b",")
    }

    /// Leaves a BCF's record in `line` and its fixed columns beside the dictionary. Returns where its calls start.
    fn read_binary_record(&mut self) -> Result<Option<usize>> {
        if self.text.fill_buf().map_err(|cause| unreadable(&self.file, cause))?.is_empty() {
            return Ok(None);
        }
        self.line_number += 1;
        let [shared, calls] = [self.read_array()?, self.read_array()?].map(u32::from_le_bytes);
        self.read_bytes(u64::from(shared) + u64::from(calls))?;
        let (shared, calls) = self.line.split_at(shared as usize);
        let read = |(dictionary, fixed): &mut (bcf::Dictionary, _)| {
            dictionary.read_fixed(shared, calls, self.samples.len(), &self.scheme, fixed)
        };
        match self.bcf.as_mut().and_then(read) {
            Some(()) => Ok(Some(shared.len())),
            None => Err(Error::on_line(
                &self.file,
                self.line_number,
                "the record is damaged, or not of this header",
            )),
        }
    }

    pub fn next_record(&mut self) -> Result<Option<Record<'_>>> {
        let start =
            if self.bcf.is_some() { self.read_binary_record()? } else { self.read_line()?.then_some(0) };
        let Some(start) = start else { return Ok(None) };
        let fault = |cause: String| Error::on_line(&self.file, self.line_number, cause);
        let (mut fields, mut columns) = ([&[][..]; FIXED_COLUMNS.len()], &self.line[start..]);
        for (index, field) in fields.iter_mut().enumerate() {
            if let Some((_, fixed)) = &self.bcf {
                *field = &fixed.0[index];
                continue;
            }
            let tab = match memchr::memchr(b'\t', columns) {
                Some(tab) => tab,
                None if self.samples.is_empty() && index + 1 >= SITE_COLUMNS => {
                    (*field, columns) = (columns.trim_ascii_end(), &[]);
                    break;
                }
                None => {
                    let expected = FIXED_COLUMNS.len() + self.samples.len();
                    return Err(fault(format!("expected {expected} columns, found {}", index + 1)));
                }
            };
            (*field, columns) = (&columns[..tab], &columns[tab + 1..]);
        }
        let [chromosome, position, id, reference, alternates, _, filter, info, format] = fields;
        let position = String::from_utf8_lossy(position);
        Ok(Some(Record {
            chromosome: Chromosome::from_name(&String::from_utf8_lossy(chromosome)),
            position: position
                .parse()
                .map_err(|_| fault(format!("{} is not a position", quoted(&position))))?,
            id,
            reference,
            alternates,
            filter,
            info,
            format,
            columns,
            is_binary: self.bcf.is_some(),
            scheme: &self.scheme,
            samples: &self.samples,
            file: &self.file,
            line_number: self.line_number,
        }))
    }
}

fn unreadable(file: impl Display, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => Error::in_file(file, TRUNCATED),
        _ => Error::in_file(file, format!("cannot be read: {cause}")),
    }
}
