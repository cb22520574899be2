//! PLINK's lists of people: `.psam`, of which `.fam` is the form without a header.

use std::collections::HashSet;

use super::text::{Lines, quoted};
use crate::Result;

/// IDs are text: `0012` and `12` are two people.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Person {
    /// `0` where the file has no family IDs.
    pub family: String,
    pub id: String,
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
        let person = Person { family: family.to_owned(), id: id.to_owned() };
        if !seen.insert(person.clone()) {
            return Err(line.error(format!("{} is listed twice", quoted(id))));
        }
        people.push(person);
    }
    if people.is_empty() {
        return Err(lines.error("lists no people"));
    }
    Ok(people)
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
    fn faults_name_their_line() {
        assert_eq!(ids("#IID\na\na\n").unwrap_err().to_string(), "x.psam, line 3: \"a\" is listed twice");
        assert_eq!(ids("IID SEX\n").unwrap_err().to_string(), "x.psam, line 1: expected 5 columns, found 2");
    }
}
