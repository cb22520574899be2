//! Call rates of people and sites, over rows that each hold one site's dosages.

use crate::formats::summary::reaches;
use crate::genome::{Dosages, bits};

/// Failed samples and sites go first, at this rate, so that they take no good ones with them.
const FAILED_BELOW: f64 = 0.5;

pub struct Passed {
    pub people: Vec<usize>,
    pub sites: Vec<usize>,
}

/// Those of `sites` and of the people in `rows` that reach `min_call_rate`.
pub fn by_call_rate(rows: &[Dosages], sites: Vec<usize>, people: usize, min_call_rate: f64) -> Passed {
    let mut passed = Passed { people: (0..people).collect(), sites: sites.clone() };
    for rate in [FAILED_BELOW.min(min_call_rate), min_call_rate] {
        let members = bits::from_members(people, passed.people.iter().copied());
        let called_people =
            |site: usize| rows[site].count(&members, passed.people.len() as u32).people() as usize;
        passed.sites = sites
            .iter()
            .copied()
            .filter(|&site| reaches(rate, called_people(site), passed.people.len()))
            .collect();
        if passed.sites.is_empty() {
            break;
        }
        let mut called_sites = vec![passed.sites.len(); people];
        for &site in &passed.sites {
            bits::ones(&rows[site].missing()).for_each(|person| called_sites[person] -= 1);
        }
        passed.people.retain(|&person| reaches(rate, called_sites[person], passed.sites.len()));
    }
    passed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failed_samples_cost_no_sites_and_failed_sites_no_samples() {
        let is_missing = |site, person| site < 20 || person < 3 || (person == 3 && site < 30);
        let rows: Vec<Dosages> = (0..100)
            .map(|site| Dosages::from_codes((0..25).map(|person| 3 * u8::from(is_missing(site, person)))))
            .collect();
        let passed = by_call_rate(&rows, (0..100).collect(), 25, 0.95);
        assert!(passed.sites.into_iter().eq(20..100));
        assert!(passed.people.into_iter().eq(4..25));
    }
}
