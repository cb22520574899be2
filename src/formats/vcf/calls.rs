//! The people's columns of a record.

use super::Record;
use crate::Result;
use crate::formats::text::quoted;

/// One person's call, before any filter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Call {
    /// Numbers of alleles, with 0 for REF. `None` unless the call is diploid and both are known.
    pub alleles: Option<[u32; 2]>,
    /// A half-call such as `./1`, one that is not diploid, or one without GT. It is never read as `0/0`.
    pub is_partial: bool,
    /// The MIN_DP of a block, or else DP, or else the sum of AD.
    pub depth: Option<u32>,
    pub quality: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
    Genotype,
    Depth,
    LeastDepth,
    AlleleDepths,
    Quality,
    Other,
}

impl Record<'_> {
    /// Refills `calls`, in the header's order.
    pub fn read_calls(&self, calls: &mut Vec<Call>) -> Result<()> {
        let alternates = self.alternate_alleles().count() as u32;
        self.parse_calls(alternates.max(1), calls)?;
        // An ALT of "." may be called, and is then an allele that nobody knows.
        for call in calls.iter_mut().filter(|call| alternates == 0 && call.alleles > Some([0, 0])) {
            (call.alleles, call.is_partial) = (None, true);
        }
        Ok(())
    }

    fn parse_calls(&self, last_allele: u32, calls: &mut Vec<Call>) -> Result<()> {
        let mut keys: Vec<Key> = (self.format.split(|&byte| byte == b':'))
            .map(|key| match key {
                b"GT" => Key::Genotype,
                b"DP" => Key::Depth,
                b"MIN_DP" => Key::LeastDepth,
                b"AD" => Key::AlleleDepths,
                b"GQ" => Key::Quality,
                _ => Key::Other,
            })
            .collect();
        calls.clear();
        if !keys.contains(&Key::Genotype) {
            calls.resize(self.samples.len(), Call { is_partial: true, ..Call::default() });
            return Ok(());
        }
        while keys.pop_if(|key| *key == Key::Other).is_some() {}

        if self.is_binary {
            let read =
                super::bcf::read_calls(self.format, self.columns, self.samples.len(), last_allele, calls);
            return read.ok_or_else(|| self.error("a call names an allele that the record lacks"));
        }
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\t', b'\n', self.columns) {
            let column = &self.columns[start..end];
            let call = parse_call(column, &keys, last_allele).ok_or_else(|| {
                let person = self.samples.get(calls.len()).map_or("", String::as_str);
                let [column, format] =
                    [column, self.format].map(|text| quoted(&String::from_utf8_lossy(text)));
                self.error(format!(
                    "{column} of {} is not a call with FORMAT {format} and {last_allele} ALT alleles",
                    quoted(person)
                ))
            })?;
            calls.push(call);
            start = end + 1;
        }
        if calls.len() != self.samples.len() {
            let cause =
                format!("the header names {} people, but the record has {}", self.samples.len(), calls.len());
            return Err(self.error(cause));
        }
        Ok(())
    }
}

#[inline]
fn parse_call(column: &[u8], keys: &[Key], last_allele: u32) -> Option<Call> {
    let (mut call, mut allele_depths) = (Call::default(), &b"."[..]);
    for (key, field) in keys.iter().zip(column.split(|&byte| byte == b':')) {
        match key {
            Key::Genotype => (call.alleles, call.is_partial) = parse_genotype(field, last_allele)?,
            Key::Depth => call.depth = call.depth.or(parse_number(field)?),
            Key::LeastDepth => call.depth = parse_number(field)?.or(call.depth),
            Key::Quality => call.quality = parse_number(field)?,
            Key::AlleleDepths => allele_depths = field,
            Key::Other => {}
        }
    }
    if call.depth.is_none() {
        for depth in allele_depths.split(|&byte| byte == b',') {
            if let Some(depth) = parse_number(depth)? {
                call.depth = Some(depth.saturating_add(call.depth.unwrap_or(0)));
            }
        }
    }
    Some(call)
}

#[inline]
fn parse_genotype(field: &[u8], last_allele: u32) -> Option<(Option<[u32; 2]>, bool)> {
    if let [first @ b'0'..=b'9', b'/' | b'|', second @ b'0'..=b'9'] = *field {
        let alleles = [first, second].map(|digit| u32::from(digit - b'0'));
        return (alleles[0].max(alleles[1]) <= last_allele).then_some((Some(alleles), false));
    }
    let is_separator = |byte: &u8| matches!(byte, b'/' | b'|');
    // Since VCF 4.4, the first allele may have a phase mark too.
    let field = if field.first().is_some_and(is_separator) { &field[1..] } else { field };
    let (mut alleles, mut known, mut ploidy) = ([0; 2], 0, 0);
    for allele in field.split(is_separator) {
        if allele != b"." {
            alleles[ploidy % 2] =
                std::str::from_utf8(allele).ok()?.parse().ok().filter(|&n| n <= last_allele)?;
            known += 1;
        }
        ploidy += 1;
    }
    Some(if (known, ploidy) == (2, 2) { (Some(alleles), false) } else { (None, known > 0) })
}

/// `Some(None)` for a missing value. Fractions, which some callers write for GQ, are rounded down.
#[inline]
fn parse_number(field: &[u8]) -> Option<Option<u32>> {
    match *field {
        [units @ b'0'..=b'9'] => Some(Some(u32::from(units - b'0'))),
        [tens @ b'0'..=b'9', units @ b'0'..=b'9'] => {
            Some(Some(u32::from(10 * (tens - b'0') + (units - b'0'))))
        }
        [] | [b'.'] => Some(None),
        _ => std::str::from_utf8(field).ok()?.parse::<f64>().ok().map(|number| Some(number as u32)),
    }
}

#[cfg(test)]
mod tests {
    use super::super::Reader;
    use super::*;

    fn calls(record: &str) -> Result<Vec<Call>> {
        let text = format!(
            "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\n1\t5\t.\tA\tC,*\t.\t.\t.\t{record}"
        );
        let mut calls = Vec::new();
        Reader::new("x.vcf", text.as_bytes())?.next_record()?.unwrap().read_calls(&mut calls)?;
        Ok(calls)
    }

    #[test]
    fn depth_falls_back_on_allele_depths_and_fields_may_be_dropped() {
        let found = calls("GT:GQ:AD:PL\t1|2:19.7:3,140,.:0,1\t0/0\r\n").unwrap();
        assert_eq!(
            found[0],
            Call { alleles: Some([1, 2]), is_partial: false, depth: Some(143), quality: Some(19) }
        );
        assert_eq!(found[1], Call { alleles: Some([0, 0]), ..Call::default() });
        let found = calls("GT:AD:DP\t0/1:3,4:9\t0/1:3,4:.\n").unwrap();
        assert_eq!([found[0].depth, found[1].depth], [Some(9), Some(7)]);
    }

    #[test]
    fn only_whole_diploid_calls_have_alleles() {
        for (genotype, is_partial) in
            [("./1", true), ("0/.", true), ("1", true), ("0/1/1", true), ("./.", false), (".", false)]
        {
            let found = calls(&format!("GT\t{genotype}\t|0|1\n")).unwrap();
            assert_eq!(
                (found[0].alleles, found[0].is_partial, found[1].alleles),
                (None, is_partial, Some([0, 1]))
            );
        }
    }

    #[test]
    fn what_the_specification_allows_is_read() {
        assert_eq!(calls("GT:DP\t0/0:8\t0|1:30").unwrap()[1].alleles, Some([0, 1]));
        assert_eq!(calls("DS\t0\t1").unwrap(), [Call { is_partial: true, ..Call::default() }; 2]);
        let sites = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n1\t5\t.\tA\tC\t.\t.\tAC=1\n";
        assert_eq!(
            Reader::new("x.vcf", sites.as_bytes()).unwrap().next_record().unwrap().unwrap().info,
            b"AC=1"
        );
    }

    #[test]
    fn faults_name_their_line() {
        for (record, cause) in [
            ("GT\t0/0\t0/3\n", "\"0/3\" of \"b\" is not a call"),
            ("GT:DP\t0/0:x\t0/0\n", "\"0/0:x\" of \"a\" is not a call"),
            ("GT\t0/0\n", "the header names 2 people, but the record has 1"),
            ("GT\t0/0\t0/0\t0/0\n", "the header names 2 people, but the record has 3"),
            ("GT\t0/0\t0", "the file is truncated"),
            ("GT:DP:GQ\t0/0:30:99\t0/0:30", "the file is truncated"),
            ("GT:DP\t0/0:30\t0/0:3", "the file is truncated"),
        ] {
            let message = calls(record).unwrap_err().to_string();
            assert!(message.starts_with(&format!("x.vcf, line 2: {cause}")), "{message}");
        }
    }
}
