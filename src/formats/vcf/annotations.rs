//! VEP's `CSQ`, SnpEff's `ANN` and gnomAD's frequencies in the INFO column.

use crate::genome::{Annotation, Class};

/// In any letter case, as a field of `CSQ` or a key of INFO. The highest value counts.
const FREQUENCY_NAMES: [&str; 5] =
    ["gnomAD_AF", "gnomADe_AF", "gnomADg_AF", "gnomAD_exomes_AF", "gnomAD_genomes_AF"];

/// Where a file keeps its annotations, as its header says.
#[derive(Clone, Debug, Default)]
pub struct Scheme {
    /// VEP's, if the file has both.
    consequences: Option<Layout>,
    frequency_keys: Vec<String>,
}

#[derive(Clone, Debug)]
struct Layout {
    key: String,
    allele: Option<usize>,
    allele_number: Option<usize>,
    terms: usize,
    /// The symbol, then the ID.
    gene: [Option<usize>; 2],
    frequencies: Vec<usize>,
    /// VEP drops a first base that all alleles share when one of them is an indel.
    trims: bool,
}

impl Scheme {
    pub fn read_header_line(&mut self, line: &str) {
        let Some((key, rest)) = line.strip_prefix("##INFO=<ID=").and_then(|rest| rest.split_once(',')) else {
            return;
        };
        let is_frequency = |name: &str| FREQUENCY_NAMES.iter().any(|known| known.eq_ignore_ascii_case(name));
        let format = rest.split_once("Format:").and_then(|(_, format)| format.split('"').next());
        let names: Vec<&str> =
            format.unwrap_or("").split('|').map(|name| name.trim_matches([' ', '\''])).collect();
        let find = |wanted: &str| names.iter().position(|&name| name == wanted);
        let key = key.to_owned();
        if is_frequency(&key) {
            self.frequency_keys.push(key);
        } else if let Some(terms) = find("Consequence")
            && let [allele, allele_number, symbol, id] = ["Allele", "ALLELE_NUM", "SYMBOL", "Gene"].map(find)
            && allele.or(allele_number).is_some()
            && symbol.or(id).is_some()
        {
            let frequencies = (0..names.len()).filter(|&field| is_frequency(names[field])).collect();
            let layout =
                Layout { key, allele, allele_number, terms, gene: [symbol, id], frequencies, trims: true };
            self.consequences = self.consequences.take().filter(|earlier| earlier.trims).or(Some(layout));
        } else if key == "ANN" && self.consequences.is_none() {
            let (allele, gene) = (Some(0), [Some(3), Some(4)]);
            self.consequences = Some(Layout {
                key,
                allele,
                allele_number: None,
                terms: 1,
                gene,
                frequencies: Vec::new(),
                trims: false,
            });
        }
    }

    /// Whether it has both consequences and frequencies, as gene tests need.
    pub fn is_complete(&self) -> bool {
        let has_frequencies = |layout: &Layout| !layout.frequencies.is_empty();
        self.consequences
            .as_ref()
            .is_some_and(|layout| has_frequencies(layout) || !self.frequency_keys.is_empty())
    }

    pub(super) fn uses(&self, key: &str) -> bool {
        self.consequences.iter().map(|layout| &layout.key).chain(&self.frequency_keys).any(|own| own == key)
    }

    /// Of the ALT allele of this number, counted from 1.
    pub fn annotation(&self, info: &[u8], reference: &[u8], alternates: &[u8], number: u32) -> Annotation {
        let mut annotation = Annotation::default();
        let mut note_frequency = |text: &[u8]| {
            let numbers = split(text, b'&').filter_map(|text| std::str::from_utf8(text).ok()?.parse().ok());
            annotation.frequency = numbers.fold(annotation.frequency, f32::max);
        };
        let count = split(alternates, b',').count();
        for values in self.frequency_keys.iter().filter_map(|key| value(info, key.as_bytes())) {
            // A split record may keep the values of all its old alleles. The highest calls none rare wrongly.
            let is_per_allele = split(values, b',').count() == count;
            let own = split(values, b',').zip(1..).filter(|&(_, other)| other == number || !is_per_allele);
            own.for_each(|(text, _)| note_frequency(text));
        }
        let Some(layout) = &self.consequences else { return annotation };
        let entries = || split(value(info, layout.key.as_bytes()).unwrap_or_default(), b',');
        let stated_number = |entry| {
            std::str::from_utf8(split(entry, b'|').nth(layout.allele_number?)?).ok()?.parse::<u32>().ok()
        };
        // It also keeps their numbers, which then count the alleles of another record.
        let has_numbers = entries().filter_map(stated_number).all(|stated| stated as usize <= count);
        let is_stated = |spelling: &&[u8]| {
            let stated = |entry| split(entry, b'|').nth(layout.allele?);
            entries().filter_map(stated).any(|stated| stated.eq_ignore_ascii_case(spelling))
        };
        let allele = layout.spellings(reference, alternates, number).find(is_stated).unwrap_or_default();
        let (mut fields, is_snp) = (Vec::new(), reference.len() == 1 && alternates.len() == 1);
        let (mut has_own, mut is_coding) = (false, false);
        for entry in entries() {
            fields.clear();
            fields.extend(split(entry, b'|'));
            let field = |index: Option<usize>| fields.get(index?).copied().filter(|text| !text.is_empty());
            let is_spelled = field(layout.allele).map(|stated| stated.eq_ignore_ascii_case(allele));
            let is_numbered = stated_number(entry).filter(|_| has_numbers).map(|stated| stated == number);
            let is_own =
                if is_snp { is_spelled.or(is_numbered) } else { is_numbered.or(is_spelled) } == Some(true);
            let class = field(Some(layout.terms))
                .and_then(|terms| split(terms, b'&').filter_map(Class::of_term).min());
            (has_own, is_coding) = (has_own || is_own, is_coding || class.is_some());
            if !is_own {
                continue;
            }
            layout.frequencies.iter().filter_map(|&index| field(Some(index))).for_each(&mut note_frequency);
            let gene = field(layout.gene[0]).or(field(layout.gene[1]));
            annotation.genes.extend(gene.zip(class).map(|(gene, class)| (gene_name(gene), class)));
        }
        annotation.is_unmatched = is_coding && !has_own;
        annotation.genes.sort_unstable();
        annotation.genes.dedup_by(|next, kept| next.0 == kept.0);
        annotation
    }
}

impl Layout {
    /// How an allele may be written, the likelier way first. VEP's way depends on the record's other alleles,
    /// which a split record has lost.
    fn spellings<'a>(
        &self,
        reference: &[u8],
        alternates: &'a [u8],
        number: u32,
    ) -> impl Iterator<Item = &'a [u8]> {
        let whole = split(alternates, b',').nth(number as usize - 1).unwrap_or_default();
        let sequences =
            || split(alternates, b',').filter(|allele| allele.first().is_some_and(u8::is_ascii_alphabetic));
        let may_be_trimmed = self.trims && sequences().all(|allele| allele.first() == reference.first());
        let trimmed =
            whole.get(1..).filter(|_| may_be_trimmed).map(|rest| if rest.is_empty() { b"-" } else { rest });
        let is_split = sequences().count() == 1;
        // One inserted base, trimmed, would pass for a SNP of the old record.
        let is_like_snp = is_split && (reference.len(), whole.len()) == (1, 2);
        let spellings = match trimmed {
            Some(_) if sequences().any(|allele| allele.len() != reference.len()) && !is_like_snp => {
                [trimmed, Some(whole)]
            }
            _ => [Some(whole), trimmed],
        };
        spellings.into_iter().take(if is_split { 2 } else { 1 }).flatten()
    }
}

/// A tab would break the tables that the name goes into. Only BCF could hold one.
fn gene_name(bytes: &[u8]) -> Box<str> {
    String::from_utf8_lossy(bytes).replace(char::is_control, " ").into()
}

fn split(text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    text.split(move |&byte| byte == separator)
}

pub(super) fn value<'a>(info: &'a [u8], key: &[u8]) -> Option<&'a [u8]> {
    split(info, b';').find_map(|entry| entry.strip_prefix(key)?.strip_prefix(b"="))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn annotations(header: &[&str], alleles: [&str; 2], info: &str) -> Vec<String> {
        let mut scheme = Scheme::default();
        header.iter().for_each(|line| scheme.read_header_line(&format!("##INFO=<ID={line}>")));
        assert!(scheme.is_complete());
        let [reference, alternates] = alleles.map(str::as_bytes);
        [1, 2]
            .map(|number| scheme.annotation(info.as_bytes(), reference, alternates, number).to_string())
            .to_vec()
    }

    #[test]
    fn vep_fields_follow_the_header_and_its_spelling_of_indels() {
        let header = ["ANN,Description=\"From VEP. Format: Gene|Consequence|Allele|SYMBOL|gnomADe_AF\""];
        let info = "AC=1;ANN=E1|synonymous_variant|-|A|0.002,E1|stop_lost&frameshift_variant|-|A|0.002,\
                    E2|missense_variant|TT||,E3|start_lost|TT|C|";
        assert_eq!(annotations(&header, ["AT", "A,ATT"], info), ["A|truncating\t0.002", "E2|missense\t0"]);
    }

    #[test]
    fn a_split_record_does_not_inherit_another_alleles_annotations() {
        let header =
            ["CSQ,Description=\"Format: Allele|Consequence|SYMBOL|ALLELE_NUM\"", "gnomAD_AF,Number=."];
        let info = "gnomAD_AF=0,0.25;CSQ=T|stop_gained|B|1,G|synonymous_variant|B|2";
        assert_eq!(annotations(&header, ["A", "T,G"], info), ["B|truncating\t0", "B|synonymous\t0.25"]);
        assert_eq!(annotations(&header, ["A", "G"], info)[0], "B|synonymous\t0.25");
        assert_eq!(annotations(&header, ["A", "G"], "CSQ=T|stop_gained|B|1")[0], ".\t0");
        let info = "CSQ=-|frameshift_variant|B|1,TTTT|missense_variant|B|2";
        assert_eq!(annotations(&header, ["AT", "ATTTT"], info)[0], "B|missense\t0");
    }

    #[test]
    fn a_split_record_finds_the_spelling_that_its_old_record_had() {
        let header = ["CSQ,Description=\"Format: Allele|Consequence|SYMBOL|gnomADe_AF\""];
        for (alleles, own, other) in [
            (["A", "AT"], "AT", "T"),
            (["A", "AT"], "T", "TT"),
            (["A", "ATT"], "ATT", "G"),
            (["AT", "A"], "A", "GT"),
            (["AT", "A"], "-", "A"),
            (["CA", "CG"], "G", "-"),
        ] {
            let info = format!("CSQ={other}|missense_variant|B|0.5,{own}|stop_gained|B|");
            assert_eq!(annotations(&header, alleles, &info)[0], "B|truncating\t0", "{info}");
        }
    }

    #[test]
    fn snpeff_takes_its_frequencies_from_info() {
        let header = ["ANN,Description=\"Functional annotations\"", "gnomad_af,Number=A"];
        let info = "gnomad_af=.,1e-3;ANN=C|stop_gained|HIGH|B|E1,G|missense_variant|MODERATE|B|E1";
        assert_eq!(annotations(&header, ["A", "C,G"], info), ["B|truncating\t0", "B|missense\t0.001"]);
    }
}
