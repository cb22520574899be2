//! Groups of points in a plane.

use plotters::prelude::*;

use super::plots::{BLUES, FONT, Plot, VERMILION, frame};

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
    Plot::draw((460, 380), |area| {
        let mut chart = frame(area).build_cartesian_2d(range(0), range(1))?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh()
            .label_style(FONT)
            .x_labels(6)
            .y_labels(6)
            .x_desc(x_label)
            .y_desc(y_label)
            .draw()?;
        for ((name, points), colour) in groups.iter().zip(COLOURS.into_iter().cycle()) {
            let dots = points.iter().map(|&[x, y]| Circle::new((x, y), 3, colour.mix(0.7).filled()));
            chart.draw_series(dots)?.label(*name).legend(move |place| Circle::new(place, 4, colour.filled()));
        }
        chart.configure_series_labels().label_font(FONT).position(SeriesLabelPosition::UpperRight).draw()
    })
}
