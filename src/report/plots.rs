//! QQ and Manhattan plots as SVG. Points that would cover each other are drawn once, so a plot of
//! millions of tests stays small.

use std::collections::{BTreeMap, BTreeSet};

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::genome::Chromosome;

const HEIGHT: u32 = 340;
const QQ_WIDTH: u32 = 360;
const MANHATTAN_WIDTH: u32 = 600;
/// Okabe and Ito's colours, which stay distinct in colour blindness.
const BLUES: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(86, 180, 233)];
const VERMILION: RGBColor = RGBColor(213, 94, 0);
const FONT: (&str, u32) = ("sans-serif", 14);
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
    let expected = |rank: usize| (observed.len().max(1) as f64 / (rank as f64 + 0.5)).log10();
    let right = expected(0) * 1.05;
    let top = right.max(observed.first().map_or(0.0, |&most| f64::from(most) * 1.05));
    let points = observed.iter().enumerate().map(|(rank, &value)| (expected(rank), f64::from(value)));
    let mut grid = Grid::new(right, top, QQ_WIDTH);
    let points: Vec<_> = points.filter(|&point| grid.claim(point)).collect();

    Plot::draw((QQ_WIDTH, HEIGHT), |area| {
        let mut chart = frame(area).build_cartesian_2d(0.0..right, 0.0..top)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh().label_style(FONT).x_labels(6).y_labels(6);
        mesh.x_desc("expected −log10 p").y_desc("observed −log10 p").draw()?;
        chart.draw_series(LineSeries::new([(0.0, 0.0), (right, right)], VERMILION))?;
        chart.draw_series(points.into_iter().map(|point| Circle::new(point, 2, BLUES[0].filled())))?;
        Ok(())
    })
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
        placed.insert(chromosome, (right - f64::from(span.0), BLUES[index % 2]));
        labels.push((right + length(span) / 2.0, chromosome));
        right += length(span) + gap;
    }
    let mut grid = Grid::new(right, top, MANHATTAN_WIDTH);
    let points = loci.filter_map(|locus| {
        let (offset, colour) = placed[&locus.chromosome];
        let point = (offset + f64::from(locus.position), locus.minus_log10_p);
        grid.claim(point).then(|| Circle::new(point, 2, colour.filled()))
    });

    Plot::draw((MANHATTAN_WIDTH, HEIGHT), |area| {
        let mut chart = frame(area).build_cartesian_2d(0.0..right, 0.0..top)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh().label_style(FONT).x_labels(0).y_labels(6);
        mesh.x_desc("chromosome").y_desc("−log10 p").draw()?;
        chart.draw_series(LineSeries::new([(0.0, line), (right, line)], VERMILION))?;
        chart.draw_series(points)?;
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
    })
}

fn frame<'a, 'b, 'c>(area: &'a DrawingArea<SVGBackend<'c>, Shift>) -> ChartBuilder<'a, 'b, SVGBackend<'c>> {
    let mut builder = ChartBuilder::on(area);
    builder.margin(10).x_label_area_size(40).y_label_area_size(52);
    builder
}

/// Squares about as wide as a point, each of which shows the first point that falls in it.
struct Grid {
    scale: (f64, f64),
    taken: BTreeSet<(u16, u16)>,
}

impl Grid {
    const PIXELS: f64 = 3.5;

    fn new(right: f64, top: f64, width: u32) -> Self {
        let scale = (f64::from(width) / Self::PIXELS / right, f64::from(HEIGHT) / Self::PIXELS / top);
        Self { scale, taken: BTreeSet::new() }
    }

    fn claim(&mut self, (x, y): (f64, f64)) -> bool {
        self.taken.insert(((x * self.scale.0) as u16, (y * self.scale.1) as u16))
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
        assert!((2_000..800_000).contains(&manhattan(loci).svg().len()));
    }

    #[test]
    fn no_tests_make_empty_plots() {
        for plot in [qq([f64::NAN]), manhattan([].into_iter())] {
            assert!(plot.svg().starts_with("<svg") && !plot.svg().contains("<circle"));
        }
    }
}
