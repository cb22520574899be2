//! Who of a source's people join the pool.

use std::collections::HashSet;

use super::source::{Members, Source};
use crate::Result;
use crate::formats::summary::{Filters, reaches};
use crate::formats::text::{Lines, quoted};
use crate::genome::{Dosages, bits};
use crate::stats::kinship::{Profiles, SECOND_DEGREE};

/// More would only slow the search for relatives.
const MAX_SITES: usize = 8_192;

/// Those whose IDs are listed, one a line.
pub fn listed(mut ids: Lines, source: &Source) -> Result<Vec<usize>> {
    let (known, mut wanted): (HashSet<&str>, _) =
        (source.people.iter().map(String::as_str).collect(), HashSet::new());
    while let Some(line) = ids.next_line()? {
        // PLINK's lists have a header, and may give the family first.
        let id = line.text.split_ascii_whitespace().next_back().filter(|_| !line.text.starts_with('#'));
        let Some(id) = known.get(line.text.trim()).copied().or(id) else { continue };
        wanted.insert(
            *known
                .get(id)
                .ok_or_else(|| line.error(format!("nobody in the pool has the ID {}", quoted(id))))?,
        );
    }
    if wanted.is_empty() {
        return Err(ids.error("lists nobody"));
    }
    Ok((0..source.people.len()).filter(|&person| wanted.contains(&*source.people[person])).collect())
}

/// The members who pass, judged at `sites`, and how many were dropped for each reason.
pub fn sound(
    mut sites: Vec<Dosages>,
    members: &Members,
    finds_relatives: bool,
) -> (Vec<usize>, [(usize, &'static str); 3]) {
    let (rate, everyone) = (Filters::DEFAULT.min_call_rate, members.people);
    sites.retain(|site| reaches(rate, members.count(site).people() as usize, everyone));
    let mut called = vec![sites.len(); everyone];
    sites.iter().for_each(|site| bits::ones(&site.missing()).for_each(|person| called[person] -= 1));
    let mut kept: Vec<usize> = (0..everyone).collect();
    kept.retain(|&person| sites.is_empty() || reaches(rate, called[person], sites.len()));
    let poorly_called = everyone - kept.len();

    let step = sites.len().div_ceil(MAX_SITES).max(1);
    let profiles = Profiles::new(&sites.into_iter().step_by(step).collect::<Vec<_>>(), everyone);
    let mixed = profiles.too_heterozygous(&kept);
    kept.retain(|person| mixed.binary_search(person).is_err());
    let relatives =
        if finds_relatives { profiles.relatives(&kept, SECOND_DEGREE, members.simd) } else { Vec::new() };
    let relatives: HashSet<usize> = relatives.iter().map(|relative| relative.person).collect();
    kept.retain(|person| !relatives.contains(person));
    let dropped = [
        (poorly_called, "People with a low call rate at the matching sites"),
        (mixed.len(), "People with too many heterozygous calls"),
        (relatives.len(), "Duplicates and close relatives"),
    ];
    (kept, dropped)
}
