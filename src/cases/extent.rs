//! How much of the genome a set of files speaks for.

use crate::genome::Chromosome;

/// With fewer records expected on a chromosome, files may have none there by chance.
pub const FEW_RECORDS: u64 = 10;

#[derive(Clone, Copy, Default)]
struct Tally {
    variants: u64,
    blocks: u64,
    block_bases: u64,
}

impl Tally {
    /// A gVCF has a block between most variants. Joint calls may hold a few stray ones, or one of a single
    /// base for each variant, which is what splitting a record with `<NON_REF>` leaves.
    fn is_gvcf(self) -> bool {
        self.blocks > 0 && 4 * self.blocks >= self.variants && self.block_bases >= 2 * self.variants
    }
}

/// The records on each autosome.
#[derive(Default)]
pub struct Extent([Tally; 22]);

impl Extent {
    /// `block_bases` is the length of a reference block, and `None` for any other record.
    pub fn add(&mut self, chromosome: Chromosome, block_bases: Option<u32>) {
        if let Some(tally) = index(chromosome).map(|index| &mut self.0[index]) {
            tally.variants += u64::from(block_bases.is_none());
            tally.blocks += u64::from(block_bases.is_some());
            tally.block_bases += u64::from(block_bases.unwrap_or(0));
        }
    }

    pub fn records(&self, chromosome: Chromosome) -> u64 {
        index(chromosome).map_or(0, |index| self.0[index].variants + self.0[index].blocks)
    }

    pub fn has_blocks(&self) -> bool {
        self.0.iter().any(|tally| tally.blocks > 0)
    }

    /// Whether blocks state the coverage everywhere, so that a site without a record was not sequenced.
    pub fn is_gvcf(&self) -> bool {
        let total = |field: fn(&Tally) -> u64| self.0.iter().map(field).sum();
        let whole = Tally {
            variants: total(|own| own.variants),
            blocks: total(|own| own.blocks),
            block_bases: total(|own| own.block_bases),
        };
        whole.is_gvcf() && self.0.iter().all(|tally| tally.is_gvcf() || tally.variants < FEW_RECORDS)
    }
}

fn index(chromosome: Chromosome) -> Option<usize> {
    chromosome.autosome().map(|number| usize::from(number) - 1)
}
