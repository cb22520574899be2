//! Groups of points in a plane.

use plotters::prelude::*;

use super::plots::{BLUES, FONT, Plot, VERMILION, frame};

const PLOT_WIDTH: u32 = 380;
const LEGEND_WIDTH: u32 = 115;
/// Okabe and Ito's.
const COLOURS: [RGBColor; 7] = [
    BLUES[0],
    VERMILION,
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    BLUES[1],
    BLACK,
];

/// Each group has a name for the legend.
pub fn scatter(groups: &[(&str, Vec<[f64; 2]>)], [x_label, y_label]: [String; 2]) -> Plot {
    let range = |axis: usize| {
        let values = groups.iter().flat_map(|group| &group.1).map(|point| point[axis]);
        let (low, high) = values.fold((f64::MAX, f64::MIN), |ends, x| (ends.0.min(x), ends.1.max(x)));
        low - 1.0..high + 1.0
    };
    Plot::draw((PLOT_WIDTH + LEGEND_WIDTH, 380), |area| {
        let mut chart = frame(area).margin_right(LEGEND_WIDTH).build_cartesian_2d(range(0), range(1))?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh()
            .label_style(FONT)
            .x_labels(6)
            .y_labels(6)
            .x_desc(x_label)
            .y_desc(y_label)
            .draw()?;
        // Plotters' own legend measures its text, which in WASM needs a window, and a worker has none.
        for (row, (name, points)) in groups.iter().enumerate() {
            let (colour, y) = (COLOURS[row % COLOURS.len()], 20 + 18 * row as i32);
            chart
                .draw_series(points.iter().map(|&[x, y]| Circle::new((x, y), 3, colour.mix(0.7).filled())))?;
            area.draw(&Circle::new((PLOT_WIDTH as i32 + 8, y), 4, colour.filled()))?;
            area.draw_text(name, &FONT.into(), (PLOT_WIDTH as i32 + 18, y - 6))?;
        }
        Ok(())
    })
}
