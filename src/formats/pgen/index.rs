//! The header: where each record starts and what it holds.

use positioned_io::{ReadAt, Size};

use super::cursor::little_endian;
use super::{Fault, Shape};

pub(super) const MAGIC: [u8; 2] = [0x6c, 0x1b];
pub(super) const VARIANTS_PER_BLOCK: usize = 1 << 16;
pub(super) const FIXED_HEADER_BYTES: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct RecordType(pub u8);

impl RecordType {
    pub const PHASED: Self = Self(0x10);

    pub fn compression(self) -> u8 {
        self.0 & 7
    }

    pub fn is_multiallelic(self) -> bool {
        self.0 & 8 != 0
    }

    pub fn has_phase(self) -> bool {
        self.0 & Self::PHASED.0 != 0
    }
}

pub(super) struct Index {
    /// One more than there are records, so that each has an end.
    pub starts: Vec<u64>,
    pub types: Vec<RecordType>,
    pub is_bed: bool,
}

fn storage_mode(data: &impl ReadAt) -> Result<u8, Fault> {
    let mut start = [0; 3];
    data.read_exact_at(0, &mut start)?;
    if start[..2] == MAGIC { Ok(start[2]) } else { Err(Fault::Magic) }
}

pub(super) fn is_external(data: &impl ReadAt) -> Result<bool, Fault> {
    Ok(matches!(storage_mode(data)?, 0x20 | 0x21))
}

impl Index {
    /// `header` is `data` itself unless the index is external.
    pub fn read(data: &(impl ReadAt + Size), header: &impl ReadAt, shape: Shape) -> Result<Self, Fault> {
        let mode = storage_mode(header)?;
        let calls_bytes = shape.people.div_ceil(4) as u64;
        let index = match mode {
            0 => return Err(Fault::SampleMajor),
            1 => Self { is_bed: true, ..Self::fixed_width(3, calls_bytes, shape) },
            2..=4 => {
                let layout = Layout::read(header, shape)?;
                let start = FIXED_HEADER_BYTES + layout.provisional_bytes(shape.variants);
                let dosage_bytes = 2 * shape.people as u64 * u64::from(mode - 2);
                Self::fixed_width(start as u64, calls_bytes + dosage_bytes, shape)
            }
            0x10 | 0x11 | 0x30 | 0x31 => Self::variable_width(header, Layout::read(header, shape)?, shape)?,
            _ => return Err(Fault::Mode(mode)),
        };
        let (found, expected) = (data.size()?.unwrap_or(0), index.starts[shape.variants]);
        let may_have_footer = matches!(mode, 0x11 | 0x31);
        if found < expected || (found > expected && !may_have_footer) {
            return Err(Fault::Length { found, expected });
        }
        Ok(index)
    }

    fn fixed_width(start: u64, width: u64, shape: Shape) -> Self {
        let starts = (0..=shape.variants as u64).map(|record| start + record * width).collect();
        Self { starts, types: vec![RecordType(0); shape.variants], is_bed: false }
    }

    fn variable_width(header: &impl ReadAt, layout: Layout, shape: Shape) -> Result<Self, Fault> {
        let mut position = FIXED_HEADER_BYTES as u64;
        let mut next = |length: usize| {
            let mut bytes = vec![0; length];
            header.read_exact_at(position, &mut bytes)?;
            position += length as u64;
            Ok::<_, Fault>(bytes)
        };
        let block_starts = next(8 * shape.variants.div_ceil(VARIANTS_PER_BLOCK))?;
        let mut end = little_endian(&block_starts[..8.min(block_starts.len())]);
        let (mut starts, mut types) = (vec![end], Vec::with_capacity(shape.variants));
        for block_start in block_starts.chunks_exact(8).map(little_endian) {
            if block_start != end {
                return Err(Fault::Damaged("the lengths of its records do not add up"));
            }
            let count = VARIANTS_PER_BLOCK.min(shape.variants - types.len());
            if layout.wide_types {
                types.extend(next(count)?.into_iter().map(RecordType));
            } else {
                let nibbles = next(count.div_ceil(2))?.into_iter().flat_map(|byte| [byte & 15, byte >> 4]);
                types.extend(nibbles.take(count).map(RecordType));
            }
            for length in next(count * layout.length_bytes)?.chunks_exact(layout.length_bytes) {
                end = end.saturating_add(little_endian(length));
                starts.push(end);
            }
            next(count * layout.allele_count_bytes + layout.provisional_bytes(count))?;
        }
        Ok(Self { starts, types, is_bed: false })
    }

    /// The record that `record` is stored as a difference from, or itself.
    pub fn ld_base(&self, record: usize) -> Result<usize, Fault> {
        (record - record % VARIANTS_PER_BLOCK..=record)
            .rfind(|&base| !matches!(self.types[base].compression(), 2 | 3))
            .ok_or(Fault::Damaged("a block starts with an LD-compressed record"))
    }
}

/// The header's twelfth byte.
struct Layout {
    wide_types: bool,
    length_bytes: usize,
    allele_count_bytes: usize,
    has_provisional_flags: bool,
}

impl Layout {
    fn read(header: &impl ReadAt, listed: Shape) -> Result<Self, Fault> {
        let mut bytes = [0; FIXED_HEADER_BYTES];
        header.read_exact_at(0, &mut bytes)?;
        let [variants, people] = [3, 7].map(|start| little_endian(&bytes[start..start + 4]) as usize);
        let stored = Shape { people, variants };
        if stored != listed {
            return Err(Fault::Shape { stored, listed });
        }
        let flags = usize::from(bytes[11]);
        if flags & 8 != 0 {
            return Err(Fault::Damaged("its header uses a reserved layout"));
        }
        Ok(Self {
            wide_types: flags & 4 != 0,
            length_bytes: 1 + (flags & 3),
            allele_count_bytes: flags >> 4 & 3,
            has_provisional_flags: flags >> 6 == 3,
        })
    }

    fn provisional_bytes(&self, variants: usize) -> usize {
        if self.has_provisional_flags { variants.div_ceil(8) } else { 0 }
    }
}
