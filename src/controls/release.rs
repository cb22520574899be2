//! The counts of the selected sets: all that leaves the pool.

use std::io::{Seek, Write};

use super::Selection;
use crate::formats::controls::Writer;
use crate::formats::pool::Pool;
use crate::genome::bits;
use crate::simd::Simd;
use crate::{Error, Result};

/// Writes `controls.zip` to `out`, which `file` names. Returns the number of variants released.
pub fn release(
    pool: &Pool,
    selection: &Selection,
    file: &str,
    out: impl Write + Seek,
    simd: Simd,
) -> Result<u64> {
    let people = pool.manifest.people;
    let mut sets = Vec::new();
    for (cluster, order) in selection.manifest.clusters.iter().zip(&selection.people) {
        let members = |size: u32| bits::from_members(people, order[..size as usize].iter().copied());
        sets.extend(cluster.sets.iter().map(|&size| (members(size), size)));
    }
    let unwritable = |cause| Error::in_file(file, format!("cannot be written: {cause}"));
    let mut writer = Writer::new(out, &selection.manifest).map_err(unwritable)?;
    let (everyone, mut released) = (bits::full(people), 0);
    pool.for_each_variant(|variant, dosages| {
        let count = |members: &[u64], size| {
            simd.run(
                #[inline(always)]
                || dosages.count(members, size),
            )
        };
        if count(&everyone, people as u32).minor_carriers() < pool.manifest.min_count {
            return Ok(());
        }
        released += 1;
        writer.push(variant, sets.iter().map(|(members, size)| count(members, *size))).map_err(unwritable)
    })?;
    writer.finish().map_err(unwritable)?;
    Ok(released)
}
