//! The page and the axes of every plot.

use std::path::Path;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

pub const FONT: (&str, u32) = ("sans-serif", 16);
pub const BLUE: RGBColor = RGBColor(31, 94, 168);

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b, X, Y> = ChartContext<
    'a,
    SVGBackend<'b>,
    Cartesian2d<<X as AsRangedCoord>::CoordDescType, <Y as AsRangedCoord>::CoordDescType>,
>;

/// Writes an SVG file of `size` pixels with what `draw` puts on a white page.
pub fn page(path: &Path, size: (u32, u32), draw: impl FnOnce(&Area) -> Result<()>) -> Result<()> {
    let page = SVGBackend::new(path, size).into_drawing_area();
    page.fill(&WHITE)?;
    draw(&page)?;
    Ok(page.present()?)
}

/// Draws a title and two axes, each from its range and its name.
pub fn chart<'a, 'b, X, Y>(
    area: &'a Area<'b>,
    title: &str,
    (x, x_name): (X, &str),
    (y, y_name): (Y, &str),
) -> Result<Chart<'a, 'b, X, Y>>
where
    X: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
    Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
{
    let mut chart = ChartBuilder::on(area)
        .caption(title, (FONT.0, 22))
        .margin(16)
        .x_label_area_size(48)
        .y_label_area_size(72)
        .build_cartesian_2d(x, y)?;
    let short = |figure: &f64| (*figure as f32).to_string();
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(RGBColor(232, 232, 232))
        .label_style(FONT)
        .x_label_formatter(&short)
        .y_label_formatter(&short)
        .x_desc(x_name)
        .y_desc(y_name)
        .draw()?;
    Ok(chart)
}
