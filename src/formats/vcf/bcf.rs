//! BCF 2, after section 6 of `VCFv4.3`. A record's fixed columns become text, and its calls are decoded in place.

use std::collections::HashMap;
use std::io::Write;

use super::{Call, Scheme};

/// The header's names, by the numbers that records use.
#[derive(Default)]
pub struct Dictionary {
    contigs: HashMap<usize, String>,
    keys: HashMap<usize, String>,
    numbers: HashMap<String, usize>,
}

/// A record's fixed columns as a VCF would spell them. QUAL stays empty.
#[derive(Default)]
pub struct Fixed(pub [Vec<u8>; 9]);

impl Dictionary {
    pub(super) fn new() -> Self {
        let mut dictionary = Self::default();
        dictionary.read_header_line("##FILTER=<ID=PASS>");
        dictionary
    }

    pub fn read_header_line(&mut self, line: &str) {
        let Some((kind, fields)) = line.strip_suffix('>').and_then(|line| line.split_once("=<")) else {
            return;
        };
        let Some(id) = fields.split(',').find_map(|field| field.strip_prefix("ID=")) else { return };
        let stated = fields.rsplit(',').find_map(|field| field.strip_prefix("IDX=")?.parse().ok());
        if kind == "##contig" {
            self.contigs.insert(stated.unwrap_or(self.contigs.len()), id.to_owned());
        } else if ["##FILTER", "##INFO", "##FORMAT"].contains(&kind) && !self.numbers.contains_key(id) {
            let number = stated.unwrap_or(self.keys.len());
            self.numbers.insert(id.to_owned(), number);
            self.keys.insert(number, id.to_owned());
        }
    }

    fn key(&self, bytes: &mut &[u8]) -> Option<&str> {
        self.name(Values::read(bytes, 1)?.numbers(0).next()??)
    }

    fn name(&self, number: f64) -> Option<&str> {
        self.keys.get(&(number as usize)).map(String::as_str)
    }

    /// Keeps only the INFO that is used. `None` if the record is damaged.
    pub fn read_fixed(
        &self,
        shared: &[u8],
        mut calls: &[u8],
        people: usize,
        scheme: &Scheme,
        fixed: &mut Fixed,
    ) -> Option<()> {
        fixed.0.iter_mut().for_each(Vec::clear);
        let [chromosome, position, id, reference, alternates, _, filter, info, format] = &mut fixed.0;
        let (head, mut rest) = shared.split_first_chunk::<24>()?;
        let word = |index: usize| u32::from_le_bytes(head.as_chunks().0[index]);
        if word(5) as usize & 0xff_ffff != people {
            return None;
        }
        chromosome.extend(self.contigs.get(&(word(0) as usize))?.bytes());
        write!(position, "{}", word(1).wrapping_add(1)).ok()?;
        id.extend(Values::read(&mut rest, 1)?.text());
        reference.extend(Values::read(&mut rest, 1)?.text());
        for _ in 1..word(4) >> 16 {
            push(alternates, b',', Values::read(&mut rest, 1)?.text());
        }
        for number in Values::read(&mut rest, 1)?.numbers(0) {
            push(filter, b';', self.name(number?)?.as_bytes());
        }
        for _ in 0..word(4) & 0xffff {
            let (key, values) = (self.key(&mut rest)?, Values::read(&mut rest, 1)?);
            if key == "END" || scheme.uses(key) {
                let spell = |number: Option<f64>| number.map_or(".".to_owned(), |number| number.to_string());
                let numbers = values.numbers(0).map(spell).collect::<Vec<_>>().join(",");
                push(info, b';', &[key.as_bytes(), b"=", values.text(), numbers.as_bytes()].concat());
            }
        }
        for _ in 0..word(5) >> 24 {
            push(format, b':', self.key(&mut calls)?.as_bytes());
            Values::read(&mut calls, people)?;
        }
        [id, alternates, filter]
            .into_iter()
            .filter(|field| field.is_empty())
            .for_each(|field| field.push(b'.'));
        Some(())
    }
}

fn push(list: &mut Vec<u8>, separator: u8, item: &[u8]) {
    list.extend((!list.is_empty()).then_some(separator));
    list.extend(item);
}

/// The values of one key of FORMAT, which `format` lists.
pub fn series<'a>(format: &[u8], mut bytes: &'a [u8], people: usize, wanted: &[u8]) -> Option<Values<'a>> {
    for key in format.split(|&byte| byte == b':') {
        let values = Values::read(&mut bytes, 1).and_then(|_| Values::read(&mut bytes, people))?;
        if key == wanted {
            return Some(values);
        }
    }
    None
}

/// `None` if there are no genotypes, or one names an allele that the record lacks.
pub fn read_calls(
    format: &[u8],
    bytes: &[u8],
    people: usize,
    last_allele: u32,
    calls: &mut Vec<Call>,
) -> Option<()> {
    let [genotypes, least_depths, depths, allele_depths, qualities] =
        ["GT", "MIN_DP", "DP", "AD", "GQ"].map(|key| series(format, bytes, people, key.as_bytes()));
    let genotypes = genotypes?;
    for person in 0..people {
        let (mut alleles, mut known, mut ploidy) = ([0; 2], 0, 0);
        for code in genotypes.numbers(person) {
            if let Some(allele) = code.and_then(|code| (code as u32 >> 1).checked_sub(1)) {
                alleles[ploidy % 2] = Some(allele).filter(|&allele| allele <= last_allele)?;
                known += 1;
            }
            ploidy += 1;
        }
        let sum = |values: Option<Values>| {
            values?.numbers(person).flatten().reduce(|a, b| a + b).map(|sum| sum as u32)
        };
        let alleles = ((known, ploidy) == (2, 2)).then_some(alleles);
        let depth = sum(least_depths).or_else(|| sum(depths)).or_else(|| sum(allele_depths));
        calls.push(Call {
            alleles,
            is_partial: alleles.is_none() && known > 0,
            depth,
            quality: sum(qualities),
        });
    }
    Some(())
}

/// Typed vectors of one length.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    kind: u8,
    /// In bytes: of a value, and of a vector.
    width: usize,
    stride: usize,
    bytes: &'a [u8],
}

impl<'a> Values<'a> {
    const FLOAT: u8 = 5;
    const TEXT: u8 = 7;

    fn read(bytes: &mut &'a [u8], vectors: usize) -> Option<Self> {
        let descriptor = *bytes.split_off_first()?;
        let length = match descriptor >> 4 {
            15 if bytes.first()? >> 4 == 1 => Self::read(bytes, 1)?.numbers(0).next()?? as usize,
            15 => return None,
            length => length.into(),
        };
        let kind = descriptor & 15;
        let width: usize = match kind {
            0 | 1 | Self::TEXT => 1,
            2 => 2,
            3 | Self::FLOAT => 4,
            _ => return None,
        };
        let stride = width.checked_mul(length)?;
        Some(Self { kind, width, stride, bytes: bytes.split_off(..stride.checked_mul(vectors)?)? })
    }

    fn text(self) -> &'a [u8] {
        let text = self.bytes.split(|&byte| byte == 0).next();
        text.filter(|_| self.kind == Self::TEXT).unwrap_or_default()
    }

    /// Up to the vector's end mark, with `None` for a missing value.
    #[inline]
    pub fn numbers(self, vector: usize) -> impl Iterator<Item = Option<f64>> {
        let length = if self.kind == Self::TEXT { 0 } else { self.stride };
        let bytes = self.bytes.get(vector * length..(vector + 1) * length).unwrap_or_default();
        bytes.chunks_exact(self.width).map_while(move |bytes| {
            let (value, missing) = match *bytes {
                [a] => (i32::from(a as i8), i8::MIN.into()),
                [a, b] => (i16::from_le_bytes([a, b]).into(), i16::MIN.into()),
                _ => (
                    i32::from_le_bytes(bytes.try_into().ok()?),
                    if self.kind == Self::FLOAT { 0x7f80_0001 } else { i32::MIN },
                ),
            };
            let number =
                if self.kind == Self::FLOAT { f32::from_bits(value as u32).into() } else { value.into() };
            (value != missing + 1).then_some((value != missing).then_some(number))
        })
    }
}
