//! Step 1's leave-one-chromosome-out predictions, `PREFIX.loco.parquet`.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::parquet::{Kind, RowGroup, read_floats, read_texts, writer};
use super::psam::{Person, Roster};
use super::text::{open_file, quoted};
use crate::genome::Chromosome;
use crate::{Error, Result};

const VERSION_KEY: &str = "tessera.loco.version";
const VERSION: &str = "1";
const TRAIT_TYPE_KEY: &str = "tessera.loco.trait_type";

/// One trait's genetic predictions.
#[derive(Clone, Debug, PartialEq)]
pub struct Predictions {
    pub name: String,
    /// For each chromosome left out, a value per person. NaN where the file has none.
    pub without: Vec<(Chromosome, Vec<f32>)>,
}

impl Predictions {
    /// The predictions to test `chromosome` with: the whole genome's, if step 1 did not see it.
    pub fn offsets(&self, chromosome: Chromosome) -> Vec<f64> {
        if let Some((_, values)) = self.without.iter().find(|(left_out, _)| *left_out == chromosome) {
            return values.iter().copied().map(f64::from).collect();
        }
        self.whole_genome()
    }

    pub fn whole_genome(&self) -> Vec<f64> {
        // Each chromosome's share is in all the columns but one.
        let total =
            |person: usize| self.without.iter().map(|(_, values)| f64::from(values[person])).sum::<f64>();
        (0..self.without[0].1.len()).map(|person| total(person) / (self.without.len() - 1) as f64).collect()
    }
}

/// `trait_type` is `qt` or `bt`. All traits have the same chromosomes.
pub fn write(
    sink: impl Write + Send,
    people: &[Person],
    traits: &[Predictions],
    trait_type: &str,
) -> Result<(), ParquetError> {
    let needs_families = people.iter().any(|person| person.has_namesake);
    let chromosomes: Vec<String> =
        traits[0].without.iter().map(|(chromosome, _)| chromosome.to_string()).collect();
    let columns = (needs_families.then_some(("FID", Kind::Text)).into_iter())
        .chain([("IID", Kind::Text), ("phenotype", Kind::Category)])
        .chain(chromosomes.iter().map(|name| (name.as_str(), Kind::Float)));
    let mut writer = writer(sink, columns, &[(VERSION_KEY, VERSION), (TRAIT_TYPE_KEY, trait_type)])?;
    for predictions in traits {
        let mut group = RowGroup::begin(&mut writer)?;
        if needs_families {
            group.texts(people, |person, text| text.push_str(&person.family))?;
        }
        group.texts(people, |person, text| text.push_str(&person.id))?;
        group.texts(people, |_, text| text.push_str(&predictions.name))?;
        predictions.without.iter().try_for_each(|(_, values)| group.floats(values))?;
        group.finish()?;
    }
    writer.close().map(drop)
}

/// The predictions of those of `names` that the file has, in the order of `people`.
pub fn read(path: &Path, people: &[Person], names: &[&str], trait_type: &str) -> Result<Vec<Predictions>> {
    read_table(open_file(path)?, people, names, trait_type)
        .map_err(|cause| Error::in_file(path.display(), cause))
}

fn read_table(
    file: File,
    people: &[Person],
    names: &[&str],
    trait_type: &str,
) -> Result<Vec<Predictions>, Box<dyn std::error::Error>> {
    let reader = SerializedFileReader::new(file)?;
    let metadata = reader.metadata().file_metadata();
    for entry in metadata.key_value_metadata().into_iter().flatten() {
        match (entry.key.as_str(), entry.value.as_deref().unwrap_or_default()) {
            (VERSION_KEY, found) if found != VERSION => {
                Err(format!("has format version {found}; update tessera"))?
            }
            (TRAIT_TYPE_KEY, found) if found != trait_type => {
                Err(format!("was made with --trait-type {found}"))?
            }
            _ => {}
        }
    }
    let columns: Vec<&str> = metadata.schema_descr().columns().iter().map(|column| column.name()).collect();
    let find =
        |name| columns.iter().position(|&column| column == name).ok_or(format!("has no column {name}"));
    let chromosomes: Vec<(usize, Chromosome)> = columns
        .iter()
        .map(|name| Chromosome::from_name(name))
        .enumerate()
        .filter(|(_, c)| c.autosome().is_some())
        .collect();
    if chromosomes.len() < 2 {
        Err("has columns for fewer than two chromosomes")?;
    }

    let (roster, mut traits) = (Roster::new(people), Vec::<Predictions>::new());
    for group in 0..reader.num_row_groups() {
        let group = reader.get_row_group(group)?;
        let row_traits = read_texts(&*group, find("phenotype")?)?;
        let present: Vec<&str> =
            names.iter().copied().filter(|name| row_traits.iter().any(|found| found == name)).collect();
        if present.is_empty() {
            continue;
        }
        let ids = read_texts(&*group, find("IID")?)?;
        let families = find("FID").ok().map(|column| read_texts(&*group, column)).transpose()?;
        let values = chromosomes
            .iter()
            .map(|&(column, _)| read_floats(&*group, column))
            .collect::<Result<Vec<_>, _>>()?;
        for name in present {
            let rows = (0..ids.len()).filter(|&row| row_traits[row] == name);
            let rows =
                roster.join(rows.map(|row| (row, families.as_ref().map(|all| &*all[row]), &*ids[row])))?;
            let index = traits.iter().position(|known| known.name == name).unwrap_or_else(|| {
                let without =
                    chromosomes.iter().map(|&(_, chromosome)| (chromosome, vec![f32::NAN; people.len()]));
                traits.push(Predictions { name: name.to_owned(), without: without.collect() });
                traits.len() - 1
            });
            for ((_, predictions), values) in traits[index].without.iter_mut().zip(&values) {
                for (person, row) in
                    rows.iter().enumerate().filter_map(|(person, row)| Some((person, (*row)?)))
                {
                    if !std::mem::replace(&mut predictions[person], values[row]).is_nan() {
                        Err(format!("lists {} twice for {}", quoted(&ids[row]), quoted(name)))?;
                    }
                }
            }
        }
    }
    Ok(traits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn predictions_follow_people_and_an_unseen_chromosome_gets_the_whole_genome() {
        let people = [("f", "007"), ("g", "007"), ("f", "7")]
            .map(|(family, id)| Person { has_namesake: id == "007", ..Person::new(family, id) });
        let shares = [[1.0, 2.0, 3.0], [10.0, 20.0, 30.0], [100.0, 200.0, 300.0]];
        let without = (0..3).map(|left_out| {
            let values = (0..3).map(|person| {
                shares.iter().map(|share| share[person]).sum::<f32>() - shares[left_out][person]
            });
            (Chromosome::Autosome(left_out as u8 + 1), values.collect())
        });
        let file = tempfile::NamedTempFile::new().unwrap();
        write(file.as_file(), &people, &[Predictions { name: "y".into(), without: without.collect() }], "qt")
            .unwrap();

        let found =
            read(file.path(), &[people[2].clone(), people[1].clone()], &["other", "y"], "qt").unwrap();
        assert_eq!(found.len(), 1);
        assert_eq!(found[0].offsets(Chromosome::Autosome(2)), [303.0, 202.0]);
        assert_eq!(found[0].offsets(Chromosome::Autosome(9)), [333.0, 222.0]);
        assert!(
            read(file.path(), &people, &["y"], "bt").unwrap_err().to_string().ends_with("--trait-type qt")
        );
    }
}
