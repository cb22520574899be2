//! QQ and Manhattan plots as SVG. Points that would cover each other are drawn once, so a plot of
//! millions of tests stays small.

use std::collections::BTreeMap;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::genome::{Chromosome, bits};

const HEIGHT: u32 = 340;
const QQ_WIDTH: u32 = 360;
const MANHATTAN_WIDTH: u32 = 600;
/// Okabe and Ito's colours, which stay distinct in colour blindness.
pub(super) const BLUES: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(86, 180, 233)];
pub(super) const VERMILION: RGBColor = RGBColor(213, 94, 0);
pub(super) const FONT: (&str, u32) = ("sans-serif", 14);
const GENOME_WIDE: f64 = 5e-8;

pub struct Plot(String);

impl Plot {
    /// For plots of other kinds: `draw` gets an empty area of `size` pixels.
    pub fn draw(
        size: (u32, u32),
        draw: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> Result<(), DrawingAreaErrorKind<std::io::Error>>,
    ) -> Self {
        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        draw(&area).and_then(|()| area.present()).expect("drawing into a string cannot fail");
        drop(area);
        Self(svg)
    }

    pub fn svg(&self) -> &str {
        &self.0
    }
}

/// One test in a Manhattan plot.
#[derive(Clone, Copy, Debug)]
pub struct Locus {
    pub chromosome: Chromosome,
    pub position: u32,
    pub minus_log10_p: f64,
}

/// Observed against expected -log10 p. Values that are not finite are left out.
pub fn qq(minus_log10_p: impl IntoIterator<Item = f64>) -> Plot {
    let mut observed: Vec<f32> =
        minus_log10_p.into_iter().filter(|value| value.is_finite()).map(|value| value as f32).collect();
    observed.sort_unstable_by(|a, b| b.total_cmp(a));
    qq_ranked(observed.len() as u64, (0..).zip(observed.into_iter().map(f64::from)))
}

/// The same from some of `total` values, largest first, each with its rank counted from 0.
pub fn qq_ranked(total: u64, ranked: impl IntoIterator<Item = (u64, f64)>) -> Plot {
    let mut ranked = ranked.into_iter().peekable();
    let expected = |rank: u64| (total.max(1) as f64 / (rank as f64 + 0.5)).log10();
    let right = expected(0) * 1.05;
    let top = right.max(ranked.peek().map_or(0.0, |&(_, most)| most * 1.05));
    let mut dots = Dots::new(QQ_WIDTH, 1);
    let plot = Plot::draw((QQ_WIDTH, HEIGHT), |area| {
        let mut chart = frame(area).build_cartesian_2d(0.0..right, 0.0..top)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh().label_style(FONT).x_labels(6).y_labels(6);
        mesh.x_desc("expected −log10 p").y_desc("observed −log10 p").draw()?;
        chart.draw_series(LineSeries::new([(0.0, 0.0), (right, right)], VERMILION))?;
        ranked.for_each(|(rank, value)| dots.add(chart.backend_coord(&(expected(rank), value))));
        Ok(())
    });
    dots.onto(plot, BLUES[0])
}

/// -log10 p along the genome, with a line at 5e-8. The loci may come in any order; they are read twice.
pub fn manhattan(loci: impl Iterator<Item = Locus> + Clone) -> Plot {
    let loci = loci.filter(|locus| locus.minus_log10_p.is_finite());
    let line = -GENOME_WIDE.log10();
    let (mut spans, mut top) = (BTreeMap::new(), line);
    for Locus { chromosome, position, minus_log10_p } in loci.clone() {
        let (first, last) = spans.entry(chromosome).or_insert((position, position));
        (*first, *last) = (position.min(*first), position.max(*last));
        top = top.max(minus_log10_p);
    }
    top *= 1.05;

    let length = |&(first, last): &(u32, u32)| f64::from(last - first) + 1.0;
    let gap = spans.values().map(length).sum::<f64>().max(1.0) / 150.0;
    let (mut placed, mut labels, mut right) = (BTreeMap::new(), Vec::new(), gap);
    for (index, (&chromosome, span)) in spans.iter().enumerate() {
        placed.insert(chromosome, (right - f64::from(span.0), index % 2));
        labels.push((right + length(span) / 2.0, chromosome));
        right += length(span) + gap;
    }
    let mut dots = [(); 2].map(|()| Dots::new(MANHATTAN_WIDTH, 2));
    let plot = Plot::draw((MANHATTAN_WIDTH, HEIGHT), |area| {
        let mut chart = frame(area).build_cartesian_2d(0.0..right, 0.0..top)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh().label_style(FONT).x_labels(0).y_labels(6);
        mesh.x_desc("chromosome").y_desc("−log10 p").draw()?;
        chart.draw_series(LineSeries::new([(0.0, line), (right, line)], VERMILION))?;
        for locus in loci {
            let (offset, shade) = placed[&locus.chromosome];
            dots[shade].add(chart.backend_coord(&(offset + f64::from(locus.position), locus.minus_log10_p)));
        }
        let style = TextStyle::from((FONT.0, 12)).pos(Pos::new(HPos::Center, VPos::Top));
        let mut free_from = 0;
        for (middle, chromosome) in labels {
            let (x, y) = chart.backend_coord(&(middle, 0.0));
            if x >= free_from {
                area.draw_text(&chromosome.to_string(), &style, (x, y + 6))?;
                free_from = x + 15;
            }
        }
        Ok(())
    });
    dots.into_iter().zip(BLUES).fold(plot, |plot, (dots, colour)| dots.onto(plot, colour))
}

pub(super) fn frame<'a, 'b, 'c>(
    area: &'a DrawingArea<SVGBackend<'c>, Shift>,
) -> ChartBuilder<'a, 'b, SVGBackend<'c>> {
    let mut builder = ChartBuilder::on(area);
    builder.margin(10).x_label_area_size(40).y_label_area_size(52);
    builder
}

/// Points on a coarse grid of pixels. They become one path with a round stroke, in which a column of touching
/// points is one segment: an element for each point would make a report of many plots ten times as large.
struct Dots {
    spacing: usize,
    /// A bit per cell, with a column's after another's.
    marked: Vec<u64>,
}

impl Dots {
    /// Cells per column. The last is never marked, so that no run goes on into the next column.
    const ROWS: usize = HEIGHT as usize + 2;

    /// `spacing` is in pixels.
    fn new(width: u32, spacing: usize) -> Self {
        Self { spacing, marked: vec![0; bits::words_for((width as usize / spacing + 1) * Self::ROWS)] }
    }

    fn add(&mut self, (x, y): (i32, i32)) {
        let [column, row] = [x, y.min(HEIGHT as i32)].map(|pixel| pixel.max(0) as usize / self.spacing);
        let cell = column * Self::ROWS + row;
        if cell < 64 * self.marked.len() {
            bits::set(&mut self.marked, cell, true);
        }
    }

    fn onto(self, Plot(mut svg): Plot, RGBColor(red, green, blue): RGBColor) -> Plot {
        let cells: Vec<usize> = bits::ones(&self.marked).collect();
        let segment = |run: &[usize]| {
            let [x, y, length] =
                [run[0] / Self::ROWS, run[0] % Self::ROWS, run.len() - 1].map(|cells| cells * self.spacing);
            format!("M{x} {y}v{length}")
        };
        let path: String = cells.chunk_by(|a, b| a + 1 == *b).map(segment).collect();
        if let Some(end) = svg.rfind("</svg>").filter(|_| !path.is_empty()) {
            let style =
                format!("stroke=\"rgb({red},{green},{blue})\" stroke-width=\"4\" stroke-linecap=\"round\"");
            svg.insert_str(end, &format!("<path {style} d=\"{path}\"/>"));
        }
        Plot(svg)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_tests_make_small_plots() {
        let loci = (0..1_000_000u32).map(|index| Locus {
            chromosome: Chromosome::Autosome(1 + (index % 22) as u8),
            position: index,
            minus_log10_p: -(f64::from(index.wrapping_mul(2_654_435_761) | 1) / f64::from(u32::MAX)).log10(),
        });
        assert!((2_000..50_000).contains(&qq(loci.clone().map(|locus| locus.minus_log10_p)).svg().len()));
        assert!((2_000..50_000).contains(&manhattan(loci).svg().len()));
    }

    #[test]
    fn no_tests_make_empty_plots() {
        for plot in [qq([f64::NAN]), manhattan([].into_iter())] {
            assert!(plot.svg().starts_with("<svg") && !plot.svg().contains("<path"));
        }
    }
}
