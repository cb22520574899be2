//! One variant's genotypes as a pool stores them.
//!
//! Most variants are rare, and a list of the people who are not `0/0` is shorter than two bit planes.

use std::io::{self, Read};

use crate::genome::{Dosages, bits};

/// In place of the number of listed people: both planes follow in full.
const DENSE: u32 = u32::MAX;

#[derive(Default)]
pub struct Genotypes {
    /// Each is a person's number times four, plus their code.
    listed: Vec<u32>,
    dense: Dosages,
    is_dense: bool,
}

impl Genotypes {
    pub fn write(out: &mut Vec<u8>, dosages: &Dosages) {
        let either: Vec<u64> = dosages.low.iter().zip(&dosages.high).map(|(low, high)| low | high).collect();
        let listed: usize =
            either.iter().filter(|&&word| word != 0).map(|word| word.count_ones() as usize).sum();
        if listed >= 4 * either.len() {
            out.extend(DENSE.to_le_bytes());
            out.extend(dosages.low.iter().chain(&dosages.high).flat_map(|word| word.to_le_bytes()));
        } else {
            out.extend((listed as u32).to_le_bytes());
            let entry = |person: usize| (person as u32) << 2 | u32::from(dosages.get(person));
            bits::ones(&either).for_each(|person| out.extend(entry(person).to_le_bytes()));
        }
    }

    /// Refills `self`.
    pub fn read(&mut self, stream: &mut impl Read, people: usize) -> io::Result<()> {
        let mut count = [0; 4];
        stream.read_exact(&mut count)?;
        let count = u32::from_le_bytes(count);
        self.is_dense = count == DENSE;
        let is_sound = if self.is_dense {
            for plane in [&mut self.dense.low, &mut self.dense.high] {
                plane.resize(bits::words_for(people), 0);
                stream.read_exact(bytemuck::cast_slice_mut(plane))?;
                plane.iter_mut().for_each(|word| *word = u64::from_le(*word));
                bits::clear_padding(plane, people);
            }
            true
        } else {
            self.listed.resize(people.min(count as usize), 0);
            stream.read_exact(bytemuck::cast_slice_mut(&mut self.listed))?;
            self.listed.iter_mut().for_each(|entry| *entry = u32::from_le(*entry));
            self.listed.is_sorted_by(|a, b| a >> 2 < b >> 2)
                && self.listed.last().is_none_or(|&entry| entry as usize >> 2 < people)
        };
        if is_sound { Ok(()) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    /// The planes, if that is how they are stored.
    pub fn as_dense(&self) -> Option<&Dosages> {
        self.is_dense.then_some(&self.dense)
    }

    /// Calls `visit` with each person who is not `0/0`, and their code.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(usize, u8)) {
        let Some(dosages) = self.as_dense() else {
            return self.listed.iter().for_each(|&entry| visit(entry as usize >> 2, entry as u8 & 3));
        };
        for (word, (low, high)) in dosages.low.iter().zip(&dosages.high).enumerate() {
            bits::ones_in_word(low | high)
                .map(|bit| 64 * word + bit)
                .for_each(|person| visit(person, dosages.get(person)));
        }
    }

    pub fn to_dosages(&self, people: usize) -> Dosages {
        self.as_dense().cloned().unwrap_or_else(|| {
            let empty = vec![0; bits::words_for(people)];
            let mut dosages = Dosages { low: empty.clone(), high: empty };
            self.for_each(|person, code| dosages.set(person, code));
            dosages
        })
    }
}
