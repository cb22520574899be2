//! PLINK's lists of people: `.psam`, of which `.fam` is the form without a header.

use std::collections::{HashMap, HashSet};

use super::text::{Lines, quoted};
use crate::Result;

/// IDs are text: `0012` and `12` are two people.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Person {
    /// `0` where the file has no family IDs.
    pub family: String,
    pub id: String,
    /// Whether someone else in the file has this IID, so that only the FID tells who is meant.
    pub has_namesake: bool,
}

impl Person {
    pub fn new(family: &str, id: &str) -> Self {
        Self { family: family.to_owned(), id: id.to_owned(), has_namesake: false }
    }
}

pub fn read(mut lines: Lines) -> Result<Vec<Person>> {
    let (mut people, mut seen) = (Vec::new(), HashSet::new());
    let (mut has_family, mut columns) = (true, 5);
    while let Some(line) = lines.next_line()? {
        let fields: Vec<&str> = line.text.split_ascii_whitespace().collect();
        if people.is_empty() && line.text.starts_with('#') {
            match fields[..] {
                ["#IID", ..] => (has_family, columns) = (false, fields.len()),
                ["#FID", "IID", ..] => (has_family, columns) = (true, fields.len()),
                ["#FID", ..] => return Err(line.error("the column IID must follow #FID")),
                _ => {}
            }
            continue;
        }
        if fields.len() < columns {
            return Err(line.error(format!("expected {columns} columns, found {}", fields.len())));
        }
        let (family, id) = if has_family { (fields[0], fields[1]) } else { ("0", fields[0]) };
        let person = Person::new(family, id);
        if !seen.insert(person.clone()) {
            return Err(line.error(format!("{} is listed twice", quoted(id))));
        }
        people.push(person);
    }
    if people.is_empty() {
        return Err(lines.error("lists no people"));
    }
    let namesakes = Roster::new(&people).next_with_id.into_iter().zip(0..);
    for person in namesakes.filter_map(|(other, own)| Some([other?, own])).flatten() {
        people[person].has_namesake = true;
    }
    Ok(people)
}

/// Finds people in other files: by IID where that is unique on both sides, else by FID and IID.
pub struct Roster<'a> {
    people: &'a [Person],
    first_with_id: HashMap<&'a str, usize>,
    next_with_id: Vec<Option<usize>>,
}

/// A row that names the same person as an earlier one, or fits more than one person.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is listed twice, or shares an IID that the FID does not tell apart", quoted(.id))]
pub struct Ambiguous {
    pub row: usize,
    id: String,
}

impl<'a> Roster<'a> {
    pub fn new(people: &'a [Person]) -> Self {
        let mut first_with_id = HashMap::with_capacity(people.len());
        let next_with_id =
            people.iter().enumerate().map(|(index, person)| first_with_id.insert(person.id.as_str(), index));
        Self { people, next_with_id: next_with_id.collect(), first_with_id }
    }

    /// Each person's row, given each row's number, FID and IID.
    pub fn join<'b>(
        &self,
        rows: impl Iterator<Item = (usize, Option<&'b str>, &'b str)>,
    ) -> Result<Vec<Option<usize>>, Ambiguous> {
        // With each row found goes whether its FID agrees: of two rows with one IID, that one wins.
        let mut found: Vec<Option<(usize, bool)>> = vec![None; self.people.len()];
        let mut undecided = HashMap::new();
        for (row, family, id) in rows {
            let ambiguous = || Ambiguous { row, id: id.to_owned() };
            let Some(&first) = self.first_with_id.get(id) else { continue };
            let mut namesakes = std::iter::successors(Some(first), |&person| self.next_with_id[person]);
            let (person, agrees) =
                match namesakes.find(|&person| Some(&*self.people[person].family) == family) {
                    Some(person) => (person, true),
                    None if !self.people[first].has_namesake => (first, false),
                    None if family.is_none() => return Err(ambiguous()),
                    None => continue,
                };
            match (found[person], agrees) {
                (Some((_, true)), true) => return Err(ambiguous()),
                (Some((_, true)), false) => {}
                (Some((_, false)), false) => drop(undecided.insert(person, ambiguous())),
                _ => found[person] = Some((row, agrees)),
            }
        }
        let undecided =
            undecided.into_iter().filter(|(person, _)| found[*person].is_some_and(|(_, agrees)| !agrees));
        match undecided.map(|(_, ambiguous)| ambiguous).min_by_key(|ambiguous| ambiguous.row) {
            Some(ambiguous) => Err(ambiguous),
            None => Ok(found.into_iter().map(|found| found.map(|(row, _)| row)).collect()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids(text: &str) -> Result<Vec<String>> {
        let people = read(Lines::new("x.psam", text.as_bytes()))?;
        Ok(people.iter().map(|person| format!("{}/{}", person.family, person.id)).collect())
    }

    #[test]
    fn headers_decide_which_column_is_the_id() {
        assert_eq!(ids("##note\n#IID\tSEX\n0012\t1\n12\t2\n").unwrap(), ["0/0012", "0/12"]);
        assert_eq!(ids("#FID IID\nf a\ng a\n").unwrap(), ["f/a", "g/a"]);
        assert_eq!(ids("f a 0 0 1 -9\n").unwrap(), ["f/a"]);
    }

    #[test]
    fn families_count_only_where_an_id_is_shared() {
        let people = read(Lines::new("x.psam", "#FID IID\n0 a\nf b\ng b\nh c\n".as_bytes())).unwrap();
        let join = |rows: &[(Option<&str>, &str)]| {
            let rows = rows.iter().enumerate().map(|(row, &(family, id))| (row, family, id));
            Roster::new(&people).join(rows).map_err(|ambiguous| ambiguous.row)
        };
        let rows = [(Some("g"), "b"), (Some("a"), "a"), (Some("x"), "c"), (Some("h"), "c"), (Some("x"), "b")];
        assert_eq!(join(&rows), Ok(vec![Some(1), None, Some(0), Some(3)]));
        assert_eq!(join(&[(None, "a"), (None, "b")]), Err(1));
        assert_eq!(join(&[(Some("x"), "a"), (Some("y"), "a")]), Err(1));
        assert_eq!(join(&[(Some("h"), "c"), (Some("h"), "c")]), Err(1));
    }

    #[test]
    fn faults_name_their_line() {
        assert_eq!(ids("#IID\na\na\n").unwrap_err().to_string(), "x.psam, line 3: \"a\" is listed twice");
        assert_eq!(ids("IID SEX\n").unwrap_err().to_string(), "x.psam, line 1: expected 5 columns, found 2");
    }
}
