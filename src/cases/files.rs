//! The cases' files, which may divide the genome, the people or both.

use std::collections::{BTreeMap, HashMap};

use crate::formats::text::quoted;
use crate::formats::vcf::Reader;
use crate::genome::Build;
use crate::{Error, Result};

/// Why a file is opened, so that a caller can show progress for the long reads alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Header,
    Records,
}

type Open<'a> = Box<dyn Fn(usize, Purpose) -> Result<Reader<'a>> + 'a>;

/// VCF, BCF or gVCF files. Only one is open at a time, and each may be opened more than once.
pub struct Files<'a> {
    /// The first file's name, and how many others there are.
    pub(super) name: String,
    /// Sorted, so that the same cases give the same sums whatever their order in the files.
    pub(super) people: Vec<String>,
    pub(super) build: Option<Build>,
    /// Whether every file has consequences and gnomAD frequencies.
    pub(super) is_annotated: bool,
    /// Files that hold the same people.
    pub(super) batches: Vec<Vec<usize>>,
    open: Open<'a>,
    only: Option<Reader<'a>>,
}

impl<'a> Files<'a> {
    /// Reads the headers. `open` gets a number below `count`.
    pub fn new(count: usize, open: impl Fn(usize, Purpose) -> Result<Reader<'a>> + 'a) -> Result<Self> {
        let (mut names, mut only, mut build) = (Vec::new(), None, None::<(Build, usize)>);
        let (mut batches, mut first_files) = (BTreeMap::<_, Vec<usize>>::new(), HashMap::new());
        let mut is_annotated = true;
        for index in 0..count {
            let vcf = open(index, if count == 1 { Purpose::Records } else { Purpose::Header })?;
            let fault = |cause: String| Err(Error::in_file(vcf.file(), cause));
            names.push(vcf.file().to_owned());
            match (vcf.build, build) {
                (Some(own), Some((other, file))) if own != other => {
                    return fault(format!("its genome build is {own}, but {} is {other}", names[file]));
                }
                (own, _) => build = build.or(own.map(|own| (own, index))),
            }
            is_annotated &= vcf.scheme.is_complete();
            let mut people = vcf.samples.clone();
            people.sort_unstable();
            for person in if batches.contains_key(&people) { &[][..] } else { &people } {
                if let Some(file) = first_files.insert(person.clone(), index) {
                    return fault(format!(
                        "{} is also in {}, among other people. Two files must hold the same people or none in common",
                        quoted(person),
                        names[file]
                    ));
                }
            }
            batches.entry(people).or_default().push(index);
            only = (count == 1).then_some(vcf);
        }
        let name = match &names[..] {
            [] => return Err(Error::analysis("no file of cases was given")),
            [name] => name.clone(),
            [name, others @ ..] => format!("{name} and {} more", others.len()),
        };
        let mut people: Vec<String> = first_files.into_keys().collect();
        people.sort_unstable();
        let (build, batches) = (build.map(|(build, _)| build), batches.into_values().collect());
        Ok(Self { name, people, build, is_annotated, batches, open: Box::new(open), only })
    }

    pub(super) fn open(&mut self, index: usize) -> Result<Reader<'a>> {
        self.only.take().map_or_else(|| (self.open)(index, Purpose::Records), Ok)
    }

    pub(super) fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::in_file(&self.name, cause)
    }
}
