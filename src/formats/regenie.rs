//! regenie's step 1 predictions: `_pred.list`, and the `.loco` file that it names for each trait.

use std::collections::HashMap;
use std::path::Path;

use super::loco::Predictions;
use super::psam::Person;
use super::text::{Lines, quoted};
use crate::Result;
use crate::genome::Chromosome;

/// The predictions of those of `names` that the list has, as regenie scales them.
pub fn read(list: &Path, people: &[Person], names: &[&str]) -> Result<Vec<Predictions>> {
    let (mut lines, mut traits) = (Lines::open(list)?, Vec::<Predictions>::new());
    while let Some(line) = lines.next_line()? {
        let (name, path) =
            line.text.split_once([' ', '\t']).ok_or_else(|| line.error("expected a trait and a path"))?;
        if traits.iter().any(|known| known.name == name) {
            return Err(line.error(format!("{} is listed twice", quoted(name))));
        }
        if names.contains(&name) {
            let without = read_loco(Lines::open_compressed(Path::new(path.trim()))?, people)?;
            traits.push(Predictions { name: name.to_owned(), without });
        }
    }
    Ok(traits)
}

fn read_loco(mut lines: Lines, people: &[Person]) -> Result<Vec<(Chromosome, Vec<f32>)>> {
    let Some(header) = lines.next_line()? else { return Err(lines.error("is empty")) };
    let mut keys = header.text.split_ascii_whitespace();
    if keys.next() != Some("FID_IID") {
        return Err(header.error("expected a header that starts FID_IID"));
    }
    let keys: Vec<&str> = keys.collect();
    let by_key: HashMap<&str, usize> = keys.iter().copied().zip(0..).collect();
    if by_key.len() != keys.len() {
        return Err(header.error("two people have the same FID_IID"));
    }
    // IDs may hold underscores, so keys are built and never split. Without a family, tables have 0 or the IID.
    let column = |Person { family, id, has_namesake }: &Person| {
        let find = |family: &str| by_key.get(format!("{family}_{id}").as_str()).copied();
        find(family).or_else(|| find(id).or(find("0")).filter(|_| !has_namesake))
    };
    let (columns, width): (Vec<Option<usize>>, _) = (people.iter().map(column).collect(), keys.len());
    if let Some(Person { family, id, .. }) = people.first().filter(|_| columns.iter().all(Option::is_none)) {
        let (sought, found) = (quoted(&format!("{family}_{id}")).to_string(), &keys[..keys.len().min(3)]);
        return Err(header.error(format!("its FID_IID, such as {found:?}, fit nobody's, such as {sought}")));
    }

    let mut without = Vec::new();
    while let Some(line) = lines.next_line()? {
        let mut fields = line.text.split_ascii_whitespace();
        let chromosome = Chromosome::from_name(fields.next().unwrap_or_default());
        let number = |field: &str| match field {
            "NA" => Ok(f32::NAN),
            _ => field.parse().map_err(|_| line.error(format!("{} is not a number", quoted(field)))),
        };
        let values = fields.map(number).collect::<Result<Vec<f32>>>()?;
        if values.len() != width {
            return Err(line.error(format!("expected {width} predictions, found {}", values.len())));
        }
        if chromosome.autosome().is_some() {
            without.push((
                chromosome,
                columns.iter().map(|column| column.map_or(f32::NAN, |at| values[at])).collect(),
            ));
        }
    }
    if !without.iter().map(|(chromosome, _)| *chromosome).eq((1..=22).map(Chromosome::Autosome)) {
        return Err(
            lines.error("expected a line for each of the chromosomes 1 to 22; is the file truncated?")
        );
    }
    Ok(without)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn people_are_found_by_their_joined_ids() {
        let people = [("a_b", "c"), ("0", "s_1"), ("f", "absent"), ("g", "t")]
            .map(|(family, id)| Person::new(family, id));
        let rows: String =
            (1..=23).map(|chromosome| format!("{chromosome} {chromosome}.5 NA -1 2 \n")).collect();
        let text = format!("FID_IID a_b_c other_x s_1_s_1 0_t \n{rows}");
        let without = read_loco(Lines::new("x.loco", text.as_bytes()), &people).unwrap();
        assert_eq!(without[6].1[..2], [7.5, -1.0]);
        assert!(without[6].1[2].is_nan() && without[6].1[3] == 2.0);
        assert!(
            read_loco(Lines::new("x.loco", &text.as_bytes()[..text.find("\n9 ").unwrap()]), &people).is_err()
        );
    }
}
