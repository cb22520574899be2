//! The library's errors. Parsers say what is wrong; whoever holds the file adds where.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file cannot be read or written, or is wrong as a whole.
    #[error("{file}: {cause}")]
    File { file: String, cause: String },
    /// A text file is wrong on one line, counted from 1.
    #[error("{file}, line {line}: {cause}")]
    Line { file: String, line: u64, cause: String },
    /// Each input is well formed, but together they allow no analysis.
    #[error("{0}")]
    Analysis(String),
    /// The pool holds no controls that these cases can be compared with.
    #[error("no acceptable controls: {0}")]
    NoControls(String),
}

impl Error {
    pub fn in_file(file: impl Display, cause: impl Display) -> Self {
        Self::File { file: file.to_string(), cause: cause.to_string() }
    }

    pub fn on_line(file: impl Display, line: u64, cause: impl Display) -> Self {
        Self::Line { file: file.to_string(), line, cause: cause.to_string() }
    }

    pub fn analysis(cause: impl Display) -> Self {
        Self::Analysis(cause.to_string())
    }
}
