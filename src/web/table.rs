//! Tables are searched and sorted here, so that the page holds only the rows that it shows.

use serde::Deserialize;
use serde_json::json;

const PAGE_ROWS: usize = 10;

pub struct Column<T> {
    pub title: &'static str,
    pub text: fn(&T) -> String,
    /// What to sort by, with NaN for no value. Without it, rows keep their own order.
    pub key: Option<fn(&T) -> f64>,
}

#[derive(Deserialize)]
pub struct Query {
    search: String,
    column: usize,
    descending: bool,
    page: usize,
}

/// One page of rows as JSON. `matches` gets the search in lower case.
pub fn page<T>(
    rows: &[T],
    columns: &[Column<T>],
    query: &Query,
    matches: impl Fn(&T, &str) -> bool,
) -> String {
    let search = query.search.trim().to_lowercase();
    let key = columns.get(query.column).and_then(|column| column.key);
    let sign = if query.descending { -1.0 } else { 1.0 };
    let found = rows.iter().enumerate().filter(|(_, row)| search.is_empty() || matches(row, &search));
    let mut found: Vec<(f64, usize)> =
        found.map(|(index, row)| (sign * key.map_or(index as f64, |key| key(row)), index)).collect();
    found.sort_by(|(a, _), (b, _)| a.is_nan().cmp(&b.is_nan()).then(a.total_cmp(b)));
    let cells = |&(_, index): &(f64, usize)| Vec::from_iter(columns.iter().map(|c| (c.text)(&rows[index])));
    let first = query.page * PAGE_ROWS;
    json!({
        "titles": Vec::from_iter(columns.iter().map(|column| column.title)),
        "rows": Vec::from_iter(found.iter().skip(first).take(PAGE_ROWS).map(cells)),
        "first": first,
        "found": found.len(),
    })
    .to_string()
}
