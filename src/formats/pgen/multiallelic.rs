//! Auxiliary track 1: the calls that involve an ALT allele after the first.

use super::cursor::Cursor;
use super::main_track::Categories;
use super::{Allele, Fault};
use crate::genome::{Calls, bits};

/// Corrects `calls`, in which the first haplotype holds the lower allele, and who is heterozygous.
pub(super) fn patch(
    cursor: &mut Cursor,
    categories: &Categories,
    Allele { alternate, alternates }: Allele,
    calls: &mut Calls,
    heterozygous: &mut [u64],
) -> Result<(), Fault> {
    if alternates < 2 {
        return Err(Fault::Alleles);
    }
    let is_wanted =
        |found: usize| if found < alternates { Ok(found == alternate) } else { Err(Fault::Alleles) };
    let formats = cursor.byte()?;

    let with_reference = patched_people(cursor, formats & 15, categories, 1)?;
    let width = width_for(alternates - 1);
    let values = cursor.packed(with_reference.len() * width)?;
    for (entry, person) in with_reference.into_iter().enumerate() {
        bits::set(&mut calls.second, person, is_wanted(1 + values.get(entry, width))?);
    }

    let without_reference = patched_people(cursor, formats >> 4, categories, 2)?;
    let width = width_for(alternates);
    let values = cursor.packed(without_reference.len() * if alternates == 2 { 1 } else { 2 * width })?;
    for (entry, person) in without_reference.into_iter().enumerate() {
        let (lower, higher) = match alternates {
            2 => (values.get(entry, 1), 1),
            _ => (values.get(2 * entry, width), values.get(2 * entry + 1, width)),
        };
        bits::set(&mut calls.first, person, is_wanted(lower)?);
        bits::set(&mut calls.second, person, is_wanted(higher)?);
        bits::set(heterozygous, person, lower != higher);
    }
    Ok(())
}

/// The bits that the format gives to a value with so many possibilities.
fn width_for(possibilities: usize) -> usize {
    [0, 1, 2, 4, 8, 16].into_iter().find(|width| possibilities <= 1 << width).unwrap_or(24)
}

fn patched_people(
    cursor: &mut Cursor,
    format: u8,
    categories: &Categories,
    category: u8,
) -> Result<Vec<usize>, Fault> {
    let mut people = Vec::new();
    match format {
        0 => {
            let members = categories.members(category);
            let is_patched = cursor.packed(members.len())?;
            people.extend(
                (0..members.len()).filter(|&rank| is_patched.get(rank, 1) == 1).map(|rank| members[rank]),
            );
        }
        1 => cursor.difflist(false, |person, _| people.push(person))?,
        15 => {}
        _ => return Err(Fault::Damaged("a record has a reserved multiallelic format")),
    }
    Ok(people)
}
