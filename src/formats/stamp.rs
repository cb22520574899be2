//! How the stored matching files say what they are, and which other files they belong with.

use std::fmt::{self, Display};
use std::io::Read;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// The first 128 bits of a SHA-256, by which one file names the content of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Fingerprint(u128);

impl Fingerprint {
    pub fn of(parts: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        let mut hash = Sha256::new();
        parts.into_iter().for_each(|part| hash.update(part));
        Self(hash.finalize()[..16].iter().fold(0, |all, &byte| all << 8 | u128::from(byte)))
    }
}

impl Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256-{:032x}", self.0)
    }
}

impl From<Fingerprint> for String {
    fn from(fingerprint: Fingerprint) -> Self {
        fingerprint.to_string()
    }
}

impl TryFrom<String> for Fingerprint {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let number = text.strip_prefix("sha256-").and_then(|digits| u128::from_str_radix(digits, 16).ok());
        number.map(Self).ok_or("this is not a fingerprint")
    }
}

/// A file format, whose name and version stand in each file as `format` and `version`.
#[derive(Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    pub version: u32,
    /// What to call it in a message, with the command that writes it.
    pub description: &'static str,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Stamp {
    format: String,
    version: u32,
}

impl Format {
    pub fn stamp(self) -> Stamp {
        Stamp { format: self.name.to_owned(), version: self.version }
    }

    pub fn check(self, file: impl Display, stamp: &Stamp) -> Result<()> {
        if stamp.format != self.name {
            return Err(self.other_kind(file));
        }
        self.check_version(stamp.version).map_err(|cause| Error::in_file(file, cause))
    }

    pub fn check_version(self, version: u32) -> Result<(), String> {
        let known = self.version;
        match version {
            _ if version == known => Ok(()),
            _ => Err(format!(
                "its format version is {version}, and this tessera reads {known}; update tessera"
            )),
        }
    }

    pub fn other_kind(self, file: impl Display) -> Error {
        Error::in_file(file, format!("this is not {}", self.description))
    }

    pub fn to_json(self, content: &impl Serialize) -> String {
        #[derive(Serialize)]
        struct Stamped<T> {
            #[serde(flatten)]
            stamp: Stamp,
            #[serde(flatten)]
            content: T,
        }
        let json = serde_json::to_string_pretty(&Stamped { stamp: self.stamp(), content });
        json.expect("the stored types have only text keys") + "\n"
    }

    pub fn read_json<T: DeserializeOwned>(self, file: &str, stream: impl Read) -> Result<T> {
        const MAX_MIB: u64 = 64;
        let text = self.read_text(file, stream, MAX_MIB)?;
        let fault = |cause| Error::in_file(file, format!("this is not {}: {cause}", self.description));
        self.check(file, &serde_json::from_str(&text).map_err(fault)?)?;
        serde_json::from_str(&text).map_err(fault)
    }

    pub fn read_text(self, file: &str, stream: impl Read, max_mib: u64) -> Result<String> {
        let mut bytes = Vec::new();
        let length = stream.take((max_mib << 20) + 1).read_to_end(&mut bytes);
        if length.map_err(|cause| Error::in_file(file, format!("cannot be read: {cause}")))? as u64
            > max_mib << 20
        {
            return Err(Error::in_file(
                file,
                format!("is over {max_mib} MiB, the limit for {}", self.description),
            ));
        }
        let text = std::str::from_utf8(&bytes).map_err(|_| self.other_kind(file))?;
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    }
}
