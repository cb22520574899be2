//! RFMix's and gnomix's `.msp`: a row per window, and a column per haplotype.

use super::windows::Window;
use super::{Pair, parse_code, parse_codes};
use crate::Result;
use crate::formats::text::{Line, Lines, quoted};

/// Chromosome, first and last position, two genetic positions and the number of SNPs.
const FIXED_COLUMNS: usize = 6;

/// The programs word line 1 differently, and agree on what follows its colon.
pub(super) fn parse_names(line: Line) -> Result<Vec<String>> {
    let (_, codes) =
        line.text.split_once(':').ok_or_else(|| line.error("expected \"#Subpopulation order/codes:\""))?;
    let entries = if codes.contains('\t') { codes.split('\t') } else { codes.split(' ') };
    parse_codes(line, entries.filter(|entry| !entry.trim().is_empty()))
}

pub(super) fn read_ids(lines: &mut Lines) -> Result<Vec<String>> {
    let Some(line) = lines.next_line()? else {
        return Err(lines.error("ends before the line that starts #chm"));
    };
    if !line.text.starts_with("#chm\t") {
        return Err(line.error("expected the tab-separated header that starts #chm"));
    }
    let columns: Vec<&str> = line.text.trim_end().split('\t').skip(FIXED_COLUMNS).collect();
    let id = |haplotypes: &[&str]| match (haplotypes[0].strip_suffix(".0"), haplotypes.get(1)) {
        (Some(id), Some(second)) if second.strip_suffix(".1") == Some(id) => Ok(id.to_owned()),
        _ => Err(line.error(format!("expected the columns ID.0 and ID.1 at {}", quoted(haplotypes[0])))),
    };
    columns.chunks(2).map(id).collect()
}

pub(super) fn parse_window(line: Line, pairs: &mut Vec<Pair>) -> Result<Window> {
    let fields: Vec<&str> = line.text.trim_end().splitn(FIXED_COLUMNS + 1, '\t').collect();
    let [chromosome, first, last, _, _, _, codes] = fields[..] else {
        return Err(line.error("the row ends before its ancestries"));
    };
    let mut codes = codes.as_bytes().split(|&byte| byte == b'\t');
    while let Some(first) = codes.next() {
        let pair = parse_code(first).zip(codes.next().and_then(parse_code));
        let cause =
            || format!("person number {} lacks two ancestry codes of one digit each", pairs.len() + 1);
        let (first, second) = pair.ok_or_else(|| line.error(cause()))?;
        pairs.push([first, second]);
    }
    Window::parse(line, chromosome, first, last)
}
