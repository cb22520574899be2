//! FLARE's `.anc.vcf.gz`: a VCF with each haplotype's ancestry in the fields AN1 and AN2.

use super::windows::Window;
use super::{Header, Pair, parse_code, parse_codes};
use crate::Result;
use crate::formats::pvar::Variants;
use crate::formats::text::{Line, Lines};
use crate::genome::Chromosome;

/// CHROM to FORMAT.
const FIXED_COLUMNS: usize = 9;

pub(super) fn read_header(lines: &mut Lines) -> Result<Header> {
    let mut names = None;
    while let Some(line) = lines.next_line()? {
        if let Some(codes) = line.text.strip_prefix("##ANCESTRY=") {
            names = Some(parse_codes(line, codes.trim_matches(['<', '>']).split(','))?);
        } else if !line.text.starts_with("##") {
            let names =
                names.ok_or_else(|| line.error("no ##ANCESTRY line: this VCF is not FLARE's output"))?;
            return Ok(Header {
                names,
                ids: line.text.split('\t').skip(FIXED_COLUMNS).map(String::from).collect(),
            });
        }
    }
    Err(lines.error("ends inside its header"))
}

/// A marker's phased heterozygotes, in the order that its ancestries are given in.
pub struct PhasedMarker {
    /// Its record in the genotype file.
    pub record: usize,
    /// For each of the people wanted, whether the first haplotype has that record's ALT.
    pub first_is_alternate: Vec<Option<bool>>,
}

/// Nothing if the genotypes lack the marker. `columns` are those of the people wanted.
pub(super) fn parse_phases(line: Line, variants: &Variants, columns: &[usize]) -> Option<PhasedMarker> {
    let fields: Vec<&str> = line.text.split('\t').collect();
    let (&[chromosome, position, _, reference, alternate, ..], calls) =
        fields.split_first_chunk::<FIXED_COLUMNS>()?;
    let (position, range) =
        (position.parse().ok()?, variants.sorted_range(Chromosome::from_name(chromosome))?);
    let at_position = range.skip_while(|&record| variants.position(record) < position);
    let (record, is_swapped) =
        at_position.take_while(|&record| variants.position(record) == position).find_map(|record| {
            let own = [variants.get(record).reference, variants.get(record).alternates];
            (own == [reference, alternate] || own == [alternate, reference])
                .then(|| (record, own[0] == alternate))
        })?;
    let phase = |&column: &usize| match calls.get(column)?.split(':').next()? {
        "1|0" => Some(!is_swapped),
        "0|1" => Some(is_swapped),
        _ => None,
    };
    Some(PhasedMarker { record, first_is_alternate: columns.iter().map(phase).collect() })
}

pub(super) fn parse_marker(line: Line, pairs: &mut Vec<Pair>) -> Result<Window> {
    let fields: Vec<&str> = line.text.splitn(FIXED_COLUMNS + 1, '\t').collect();
    let [chromosome, position, _, _, _, _, _, _, format, calls] = fields[..] else {
        return Err(line.error("the record ends before its samples"));
    };
    let keys = ["AN1", "AN2"].map(|wanted| format.split(':').position(|key| key == wanted));
    let [Some(first), Some(second)] = keys else { return Err(line.error("FORMAT lacks AN1 or AN2")) };
    let mut rest = calls.as_bytes();
    loop {
        let (call, pair) = match rest {
            // FLARE's own layout, which spares a search for the separators.
            [_, b'|', _, b':', a @ b'0'..=b'9', b':', b @ b'0'..=b'9', b'\t', ..]
                if (first, second) == (1, 2) =>
            {
                (&rest[..7], Some((a - b'0', b - b'0')))
            }
            _ => {
                let call = &rest[..memchr::memchr(b'\t', rest).unwrap_or(rest.len())];
                let code = |key| call.split(|&byte| byte == b':').nth(key).and_then(parse_code);
                (call, code(first).zip(code(second)))
            }
        };
        let cause = || format!("sample number {} lacks an AN1 and an AN2 of one digit each", pairs.len() + 1);
        let pair = pair.ok_or_else(|| line.error(cause()))?;
        pairs.push(pair.into());
        match rest.get(call.len() + 1..) {
            Some(later) => rest = later,
            None => return Window::parse(line, chromosome, position, position),
        }
    }
}
