//! The headline ratios as an SVG bar chart. The axis is logarithmic, so that a loss shows as large as a gain.

use crate::report::{Row, server_name, short};

const WIDTH: f64 = 860.0;
const PLOT_LEFT: f64 = 290.0;
const PLOT_WIDTH: f64 = 500.0;
const PLOT_TOP: f64 = 64.0;
const LINE: f64 = 24.0;
const TICKS: [f64; 13] = [0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 500.0];

struct Axis {
    low: f64,
    high: f64,
}

impl Axis {
    /// From tick to tick around the ratios. A bar past the last tick stops there.
    fn around(ratios: &[f64]) -> Axis {
        let least = ratios.iter().copied().fold(0.5, f64::min);
        let most = ratios.iter().copied().fold(2.0, f64::max);
        Axis {
            low: TICKS.into_iter().rfind(|&tick| tick <= least).unwrap_or(TICKS[0]),
            high: TICKS.into_iter().find(|&tick| tick >= most).unwrap_or(TICKS[TICKS.len() - 1]),
        }
    }

    fn x(&self, ratio: f64) -> f64 {
        let share = (ratio.clamp(self.low, self.high) / self.low).ln() / (self.high / self.low).ln();
        (PLOT_LEFT + PLOT_WIDTH * share).round()
    }
}

pub fn draw(rows: &[Row]) -> String {
    let bars: Vec<_> = rows.iter().filter(|row| row.headline.is_some() && row.ratio().is_some()).collect();
    let ends: Vec<_> = bars.iter().filter_map(|row| row.ratio()).collect();
    let axis = Axis::around(&ends);
    let (mut body, mut y) = (String::new(), PLOT_TOP);
    for (title, unit, colour) in [("Less memory", "B", "#1a7f64"), ("Less main-thread CPU", "ns", "#2f6fba")]
    {
        for (index, row) in bars.iter().filter(|row| row.figure.unit == unit).enumerate() {
            if index == 0 {
                body += &text(16.0, y + 20.0, r#"font-weight="bold""#, title);
                y += LINE + 4.0;
            }
            body += &bar(row, &axis, y, colour);
            y += LINE;
        }
    }

    let height = y + 40.0;
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"
font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
"##
    );
    svg += &rectangle(0.0, 0.0, WIDTH, height, "#ffffff");
    let title = format!("xstreams against native streams on {}", server_name());
    svg += &text(16.0, 28.0, r#"font-size="17" font-weight="bold""#, &title);
    let legend = "Times better than native, on a logarithmic scale. CPU time is with the AOF on.";
    svg += &text(16.0, 48.0, r##"fill="#59636e""##, legend);
    for tick in TICKS.into_iter().filter(|tick| (axis.low..=axis.high).contains(tick)) {
        let (colour, label) =
            if tick == 1.0 { ("#59636e", "native".into()) } else { ("#e1e4e8", short(tick) + "×") };
        svg += &rectangle(axis.x(tick), PLOT_TOP, 1.0, y + 6.0 - PLOT_TOP, colour);
        svg += &text(axis.x(tick), y + 24.0, r##"text-anchor="middle" fill="#59636e""##, &label);
    }
    svg + &body + "</svg>\n"
}

fn bar(row: &Row, axis: &Axis, y: f64, colour: &str) -> String {
    let ratio = row.ratio().unwrap_or(1.0);
    let (origin, end) = (axis.x(1.0), axis.x(ratio));
    let colour = if ratio < 1.0 { "#c9772b" } else { colour };
    text(PLOT_LEFT - 12.0, y + 16.0, r#"text-anchor="end""#, row.headline.as_deref().unwrap_or_default())
        + &rectangle(origin.min(end), y + 4.0, (end - origin).abs(), LINE - 8.0, colour)
        + &text(origin.max(end) + 7.0, y + 16.0, "", &(short(ratio) + "×"))
}

fn rectangle(x: f64, y: f64, width: f64, height: f64, colour: &str) -> String {
    format!("<rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" fill=\"{colour}\"/>\n")
}

fn text(x: f64, y: f64, attributes: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x=\"{x}\" y=\"{y}\" {attributes}>{content}</text>\n")
}
