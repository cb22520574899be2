//! BED files of regions, after `BEDv1` in samtools/hts-specs: the start counts from 0 and the end is excluded.

use super::text::{Lines, quoted};
use crate::Result;
use crate::genome::{Chromosome, Interval, Regions};

/// Keeps the autosomes.
pub fn read(mut lines: Lines) -> Result<Regions> {
    let mut intervals = Vec::new();
    while let Some(line) = lines.next_line()? {
        let fields: Vec<&str> = line.text.split_ascii_whitespace().take(3).collect();
        if fields.first().is_some_and(|word| word.starts_with('#') || ["track", "browser"].contains(word)) {
            continue;
        }
        let [name, start, end] = fields[..] else {
            return Err(line.error("this is not BED: expected a chromosome, a start and an end"));
        };
        let position = |text: &str| {
            text.parse::<u32>().map_err(|_| line.error(format!("{} is not a position", quoted(text))))
        };
        let (chromosome, start, last) = (Chromosome::from_name(name), position(start)?, position(end)?);
        if start > last {
            return Err(line.error("the region ends before its start"));
        }
        if start < last && chromosome.autosome().is_some() {
            intervals.push(Interval { chromosome, first: start + 1, last });
        }
    }
    if intervals.is_empty() {
        return Err(lines.error("has no region on the chromosomes 1 to 22"));
    }
    Ok(intervals.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn starts_count_from_zero_and_faults_name_their_line() {
        let read = |text: &str| read(Lines::new("x.bed", text.as_bytes()));
        let regions = read("track name=a\r\nchr1\t0\t10\texon\r\nchrX 5 9\n").unwrap();
        assert_eq!(regions.intervals().iter().map(Interval::to_string).collect::<Vec<_>>(), ["1:1-10"]);
        assert_eq!(
            read("1 5 9\n1 9 5").unwrap_err().to_string(),
            "x.bed, line 2: the region ends before its start"
        );
        assert!(read("1:5-9").unwrap_err().to_string().contains("this is not BED"));
    }
}
