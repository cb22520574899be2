//! admix-kit's `.lanc`: a line per person of `stop:h1h2` runs, where `stop` is an exclusive variant index.

use super::{Change, Pair, Target, parse_code};
use crate::Result;
use crate::formats::text::{Line, Lines, quoted};

/// The numbers of variants and of people.
pub(super) fn parse_header(line: Line) -> Result<(usize, usize)> {
    match line.text.split_ascii_whitespace().map(str::parse).collect::<Vec<_>>()[..] {
        [Ok(variants), Ok(people)] => Ok((variants, people)),
        _ => Err(line.error("expected the two counts that open a .lanc file, or an .msp or FLARE header")),
    }
}

fn parse_run(run: &str) -> Option<(usize, Pair)> {
    let (stop, codes) = run.split_at_checked(run.len().checked_sub(3)?)?;
    let &[b':', first, second] = codes.as_bytes() else { return None };
    Some((stop.parse().ok()?, [parse_code(&[first])?, parse_code(&[second])?]))
}

pub(super) fn read(
    lines: &mut Lines,
    target: Target,
    ancestries: usize,
    changes: &mut Vec<Change>,
) -> Result<()> {
    let mut wanted = vec![None; target.people_in_file];
    target.indices.iter().enumerate().for_each(|(person, &index)| wanted[index] = Some(person));
    for (index, person) in wanted.into_iter().enumerate() {
        let Some(line) = lines.next_line()? else {
            return Err(lines.error(format!("ends after {index} of {} people", target.people_in_file)));
        };
        let (mut start, mut previous) = (0, None);
        for run in line.text.split_ascii_whitespace() {
            let (stop, pair) = parse_run(run)
                .ok_or_else(|| line.error(format!("expected a run such as 40:01, found {}", quoted(run))))?;
            if stop < start {
                return Err(line.error(format!("the run {run} stops before the one in front of it")));
            }
            if usize::from(pair[0].max(pair[1])) >= ancestries {
                return Err(line
                    .error(format!("the run {run} has a code past the {ancestries} named in --ancestries")));
            }
            if stop > start && previous.replace(pair) != Some(pair) {
                changes.extend(person.map(|person| Change::new(start, person, pair)));
            }
            start = stop;
        }
        if start != target.variants.len() {
            return Err(
                line.error(format!("the last run stops at {start}, not at {}", target.variants.len()))
            );
        }
    }
    match lines.next_line()? {
        Some(line) => {
            Err(line.error(format!("more lines than the {} people of the header", target.people_in_file)))
        }
        None => Ok(()),
    }
}
