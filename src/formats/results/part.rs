//! Writes one part of a run, a few thousand variants at a time.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use parquet::errors::ParquetError;
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::columns::{Entry, Value};
use super::{Format, Layout, Rows, stream_path, text};
use crate::formats::parquet::{Kind, RowGroup, writer};
use crate::formats::pvar::Variants;
use crate::{Error, Result};

/// A file that is open only while it is written to, since there may be more traits than file handles.
struct Appender {
    path: PathBuf,
    file: Option<File>,
}

impl Write for Appender {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        match &mut self.file {
            Some(file) => file.write(bytes),
            None => self.file.insert(File::options().append(true).open(&self.path)?).write(bytes),
        }
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.file = None;
        Ok(())
    }
}

enum Stream {
    Parquet(Box<SerializedFileWriter<Appender>>),
    Text(Appender),
}

pub struct PartWriter<'a> {
    layout: &'a Layout,
    folder: &'a Path,
    streams: Vec<Stream>,
}

impl<'a> PartWriter<'a> {
    pub fn new(layout: &'a Layout, folder: &'a Path) -> Result<Self> {
        let open = |stream| -> Result<Stream, ParquetError> {
            let sink = Appender { path: stream_path(folder, stream), file: None };
            File::create(&sink.path)?;
            if layout.format != Format::Parquet {
                return Ok(Stream::Text(sink));
            }
            let columns = layout.columns.all.iter().map(|(name, value)| (name.as_str(), value.kind()));
            Ok(Stream::Parquet(Box::new(writer(sink, columns, &[])?)))
        };
        let streams = (0..layout.streams())
            .map(open)
            .collect::<Result<_, _>>()
            .map_err(|cause| unwritable(folder, cause))?;
        Ok(Self { layout, folder, streams })
    }

    /// `chunks` are runs of consecutive variants, each with the rows of every trait.
    pub fn write(&mut self, variants: &Variants, chunks: &[&[Rows]]) -> Result<()> {
        let layout = self.layout;
        let write = |(index, stream): (usize, &mut Stream)| {
            for index in if layout.is_partitioned { index..index + 1 } else { 0..layout.traits.len() } {
                let trait_name = &layout.traits[index];
                let entries: Vec<Entry> = (chunks.iter().flat_map(|chunk| chunk[index].iter()))
                    .map(|(row, estimates)| Entry {
                        record: variants.get(row.site.record as usize),
                        row,
                        estimates,
                        trait_name,
                    })
                    .collect();
                stream.write(layout, &entries)?;
            }
            Ok(())
        };
        self.streams
            .par_iter_mut()
            .enumerate()
            .try_for_each(write)
            .map_err(|cause| unwritable(self.folder, cause))
    }

    pub fn finish(self) -> Result<()> {
        for stream in self.streams {
            if let Stream::Parquet(writer) = stream {
                writer.close().map_err(|cause| unwritable(self.folder, cause))?;
            }
        }
        Ok(())
    }
}

fn unwritable(folder: &Path, cause: ParquetError) -> Error {
    Error::in_file(folder.display(), format!("cannot write the results here: {cause}"))
}

impl Value {
    fn kind(self) -> Kind {
        match self {
            Self::Text(_) => Kind::Text,
            Self::Category(_) | Self::Note => Kind::Category,
            Self::Integer(_) => Kind::Integer,
            Self::Number(_) | Self::OfAncestry(..) => Kind::Double,
            Self::Converged => Kind::Flag,
        }
    }
}

impl Stream {
    fn write(&mut self, layout: &Layout, entries: &[Entry]) -> Result<(), ParquetError> {
        match self {
            _ if entries.is_empty() => Ok(()),
            Self::Text(sink) => {
                sink.write_all(text::rows(layout, entries).as_bytes())?;
                Ok(sink.flush()?)
            }
            Self::Parquet(writer) => {
                let mut group = RowGroup::begin(writer)?;
                for (_, value) in &layout.columns.all {
                    match *value {
                        Value::Text(get) | Value::Category(get) => {
                            group.texts(entries, |entry, text| text.push_str(get(entry)))
                        }
                        Value::Note => {
                            group.texts(entries, |entry, text| layout.columns.write_note(entry, text))
                        }
                        Value::Integer(get) => group.integers(&column(entries, |entry| get(entry).into())),
                        Value::Number(get) => group.doubles(&column(entries, |entry| get(entry.row))),
                        Value::OfAncestry(index, get) => {
                            group.doubles(&column(entries, |entry| get(&entry.estimates[index])))
                        }
                        Value::Converged => group.flags(&column(entries, |entry| entry.row.is_converged)),
                    }?;
                }
                group.finish()?;
                Ok(writer.flush()?)
            }
        }
    }
}

fn column<T>(entries: &[Entry], get: impl Fn(&Entry) -> T) -> Vec<T> {
    entries.iter().map(get).collect()
}
