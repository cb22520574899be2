//! Cells of the tab-separated files that we write.

use std::borrow::Cow;

/// Text as one cell, which a spreadsheet will not run as a formula.
pub fn text_cell(text: &str) -> Cow<'_, str> {
    let is_formula = text.len() > 1 && text.starts_with(['=', '+', '-', '@']);
    let needs_quotes = text.bytes().any(|byte| matches!(byte, b'\t' | b'\n' | b'\r' | b'"'));
    let guard = if is_formula { "'" } else { "" };
    match (is_formula, needs_quotes) {
        (false, false) => text.into(),
        (true, false) => format!("{guard}{text}").into(),
        (_, true) => format!("\"{guard}{}\"", text.replace('"', "\"\"")).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::text_cell;

    #[test]
    fn text_stays_one_cell_of_text() {
        assert_eq!(
            ["rs1", "-", "=1+1", "a\tb", "\"=x"].map(text_cell),
            ["rs1", "-", "'=1+1", "\"a\tb\"", "\"\"\"=x\""]
        );
    }
}
