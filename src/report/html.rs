//! A report is built from text, which is always escaped, and from plots. It runs no script.

use std::f64::consts::LN_10;
use std::fmt::Display;

use super::Plot;

const STYLE: &str = include_str!("report.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Caution,
}

pub struct Document {
    html: String,
}

impl Document {
    pub fn new(title: &str) -> Self {
        let title = element("title", title) + "</head><body>\n" + &element("h1", title);
        let html = format!(
            "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <style>{STYLE}</style>{title}"
        );
        Self { html }
    }

    pub fn heading(&mut self, text: impl Display) -> &mut Self {
        self.push(&element("h2", text))
    }

    pub fn subheading(&mut self, text: impl Display) -> &mut Self {
        self.push(&element("h3", text))
    }

    pub fn paragraph(&mut self, text: impl Display) -> &mut Self {
        self.push(&element("p", text))
    }

    /// A paragraph that stands out, for a verdict.
    pub fn notice(&mut self, tone: Tone, text: impl Display) -> &mut Self {
        let class = if tone == Tone::Good { "good" } else { "caution" };
        self.push(&format!("<div class=\"{class}\">{}</div>", element("p", text)))
    }

    pub fn list(&mut self, items: impl IntoIterator<Item: Display>) -> &mut Self {
        self.push(&format!("<ul>{}</ul>", elements("li", items)))
    }

    pub fn table(
        &mut self,
        header: impl IntoIterator<Item: Display>,
        rows: impl IntoIterator<Item: IntoIterator<Item: Display>>,
    ) -> &mut Self {
        let rows: String =
            rows.into_iter().map(|row| format!("<tr>{}</tr>\n", elements("td", row))).collect();
        let header = elements("th", header);
        self.push(&format!("<table><thead><tr>{header}</tr></thead><tbody>\n{rows}</tbody></table>"))
    }

    /// Figures that follow each other share a row where they fit.
    pub fn figure(&mut self, plot: &Plot, caption: impl Display) -> &mut Self {
        self.push(&format!("<figure>{}{}</figure>", plot.svg(), element("figcaption", caption)))
    }

    pub fn finish(self) -> String {
        self.html + "<footer>tessera " + env!("CARGO_PKG_VERSION") + "</footer></body></html>\n"
    }

    fn push(&mut self, html: &str) -> &mut Self {
        self.html.extend([html, "\n"]);
        self
    }
}

fn element(tag: &str, text: impl Display) -> String {
    format!("<{tag}>{}</{tag}>", html_escape::encode_text(&text.to_string()))
}

fn elements(tag: &str, texts: impl IntoIterator<Item: Display>) -> String {
    texts.into_iter().map(|text| element(tag, text)).collect()
}

/// Writes a p-value from its natural logarithm with `digits` after the point, even below 1e-308.
pub fn p_value(ln_p: f64, digits: usize) -> String {
    if !ln_p.is_finite() {
        return if ln_p.is_nan() { "NA" } else { "0" }.to_owned();
    }
    let log10 = ln_p / LN_10;
    let scale = 10f64.powi(digits as i32);
    let mantissa = (10f64.powf(log10 - log10.floor()) * scale).round() / scale;
    let (mantissa, exponent) =
        if mantissa >= 10.0 { (1.0, log10.floor() + 1.0) } else { (mantissa, log10.floor()) };
    format!("{mantissa:.digits$}e{}", exponent as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_never_becomes_markup() {
        let name = "<b>a&b";
        let mut document = Document::new(name);
        document.heading(name).notice(Tone::Good, name).list([name]).table([name], [[name]]);
        let html = document.finish();
        assert!(!html.contains("<b>"));
        assert_eq!(html.matches("&lt;b&gt;a&amp;b").count(), 7);
    }

    #[test]
    fn p_values_are_written_at_any_magnitude() {
        assert_eq!(p_value(0.0, 2), "1.00e0");
        assert_eq!(p_value(0.09999f64.ln(), 2), "1.00e-1");
        assert_eq!(p_value(2.5f64.ln() - 1000.0 * LN_10, 1), "2.5e-1000");
    }
}
