//! FLARE's `.anc.vcf.gz`: a VCF with each haplotype's ancestry in the fields AN1 and AN2.

use super::windows::Window;
use super::{Header, Pair, parse_code, parse_codes};
use crate::Result;
use crate::formats::text::{Line, Lines};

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
