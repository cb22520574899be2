//! Effects with their confidence intervals, one above the other.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::plots::{BLUES, FONT, Plot, VERMILION, frame};
use crate::stats::tails::Z_95;

/// Each row is a label with an estimate and its standard error, if it has them.
pub fn forest(rows: &[(&str, Option<[f64; 2]>)]) -> Plot {
    let interval = |[estimate, error]: [f64; 2]| [estimate - Z_95 * error, estimate + Z_95 * error];
    let ends = rows.iter().filter_map(|(_, effect)| effect.map(interval)).flatten();
    let (left, right) = ends.fold((0.0f64, 0.0f64), |(left, right), end| (left.min(end), right.max(end)));
    let margin = if right > left { (right - left) * 0.08 } else { 1.0 };
    let height = rows.len() as f64;

    Plot::draw((310, 60 + 26 * rows.len() as u32), |area| {
        let mut chart = frame(area).build_cartesian_2d(left - margin..right + margin, 0.0..height)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh()
            .disable_y_axis()
            .label_style(FONT)
            .x_labels(4)
            .x_desc("effect per ALT allele")
            .draw()?;
        chart.draw_series(LineSeries::new([(0.0, 0.0), (0.0, height)], VERMILION))?;
        let style = TextStyle::from(FONT).pos(Pos::new(HPos::Left, VPos::Center));
        for (index, (label, effect)) in rows.iter().enumerate() {
            let y = height - index as f64 - 0.5;
            let label = if effect.is_some() { label.to_string() } else { format!("{label}: NA") };
            area.draw_text(&label, &style, (2, chart.backend_coord(&(0.0, y)).1))?;
            if let Some(effect) = *effect {
                chart.draw_series(LineSeries::new(
                    interval(effect).map(|end| (end, y)),
                    BLUES[0].stroke_width(2),
                ))?;
                chart.draw_series([Circle::new((effect[0], y), 4, BLUES[0].filled())])?;
            }
        }
        Ok(())
    })
}
