//! Plots over time, for pages that are saved and sent on. They need no script, and can be read with nothing beside them.

use minijinja::{Environment, Value, context};

use crate::line::model::{Span, Timestamp};

/// It is the same in every page, so that a policy can allow it by its hash.
pub const STYLE: &str = include_str!("page.css");
/// An axis has at most this many steps.
const STEPS: f64 = 5.0;
const TIME_STEPS: [i64; 19] =
    [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400, 604_800];

#[derive(Clone, Copy)]
pub enum Unit {
    Count,
    Percent,
    Seconds,
    /// Seconds since the Unix epoch.
    Clock,
}

impl Unit {
    pub fn text(self, value: f64) -> String {
        match self {
            Self::Count => grouped(value.round() as u64),
            Self::Percent => format!("{}%", (value * 10.0).round() / 10.0),
            Self::Seconds => duration(Span::from_seconds(value)),
            Self::Clock => clock(value, "%H:%M:%S"),
        }
    }

    /// A round one, which covers `range` in no more than [`STEPS`].
    fn step(self, range: f64) -> f64 {
        let least = (range / STEPS).max(f64::MIN_POSITIVE);
        let power = 10_f64.powf(least.log10().floor());
        let decimal = [1.0, 2.0, 5.0]
            .into_iter()
            .map(|factor| factor * power)
            .find(|step| *step >= least)
            .unwrap_or(10.0 * power);
        match self {
            Self::Percent => decimal,
            Self::Count => decimal.max(1.0),
            Self::Seconds if least < 1.0 => decimal,
            Self::Seconds | Self::Clock => {
                let weeks = 604_800.0 * (least / 604_800.0).ceil();
                TIME_STEPS.into_iter().map(|step| step as f64).find(|step| *step >= least).unwrap_or(weeks)
            }
        }
    }

    fn tick_text(self, value: f64, step: f64) -> String {
        match self {
            Self::Clock if step >= 86_400.0 => clock(value, "%b %-d"),
            Self::Clock if step >= 21_600.0 => clock(value, "%-d. %H:%M"),
            Self::Clock if step >= 60.0 => clock(value, "%H:%M"),
            _ => self.text(value),
        }
    }
}

fn clock(seconds: f64, format: &str) -> String {
    let time = (Timestamp::default() + Span::from_seconds(seconds)).calendar();
    time.map(|time| time.strftime(format).to_string()).unwrap_or_default()
}

pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// To no more digits than a reader wants.
pub fn duration(span: Span) -> String {
    match span.abs().seconds() {
        0.0 => "0s".into(),
        ..1.0 => format!("{}ms", (span.seconds() * 1000.0).round()),
        ..10.0 => format!("{}s", (span.seconds() * 10.0).round() / 10.0),
        _ => format!("{}{}", if span < Span::ZERO { "−" } else { "" }, span.abs().whole_seconds()),
    }
}

/// A point with no value breaks the line.
pub type Points = Vec<(f64, Option<f64>)>;

pub struct Plot<'a> {
    pub title: &'a str,
    /// With what the axis measures.
    pub x: (Unit, &'a str),
    pub y: Unit,
    /// Up to three, each with its name.
    pub lines: Vec<(&'a str, Points)>,
    /// Moments to mark, each with its name.
    pub marks: &'a [(f64, String)],
}

impl Plot<'_> {
    /// For the macro in `plot.html`.
    pub fn drawn(&self) -> Value {
        let ((x_unit, x_name), y_unit) = (self.x, self.y);
        let points = || self.lines.iter().flat_map(|(_, points)| points);
        let start = points().map(|(x, _)| *x).reduce(f64::min).unwrap_or(0.0);
        let end = points().map(|(x, _)| *x).fold(start + 1.0, f64::max);
        let highest = points().filter_map(|(_, y)| *y).fold(0.0, f64::max);
        let (x_step, y_step) =
            (x_unit.step(end - start), y_unit.step(if highest > 0.0 { highest } else { 1.0 }));
        let y_steps = (highest / y_step).ceil().max(1.0);
        // In percent of the width, and of the height from the top.
        let across = |x: f64| format!("{:.2}", 100.0 * (x - start) / (end - start));
        let down = |y: f64| format!("{:.2}", 100.0 * (1.0 - y / (y_steps * y_step)));

        let x_ticks =
            ((start / x_step).ceil() as i64..=(end / x_step).floor() as i64).map(|tick| tick as f64 * x_step);
        let x_ticks: Vec<_> =
            x_ticks.map(|x| context! { at => across(x), text => x_unit.tick_text(x, x_step) }).collect();
        let y_ticks = (0..=y_steps as i64).map(|tick| tick as f64 * y_step);
        let y_ticks: Vec<_> = y_ticks.map(|y| context! { at => down(y), text => y_unit.text(y) }).collect();
        let marks = self.marks.iter().filter(|(x, _)| (start..=end).contains(x));
        let marks: Vec<_> =
            marks.map(|(x, text)| context! { at => across(*x), text => text.as_str() }).collect();
        let line = |(name, points): &(&str, Points)| {
            let stretch = |stretch: &[(f64, Option<f64>)]| {
                let corners =
                    stretch.iter().filter_map(|(x, y)| Some(format!("{} {}", across(*x), down((*y)?))));
                format!("M{}h0", corners.collect::<Vec<_>>().join("L"))
            };
            let stretches = points.split(|(_, y)| y.is_none()).filter(|stretch| !stretch.is_empty());
            let path: String = stretches.map(stretch).collect();
            let name = if path.is_empty() { format!("{name}: no data") } else { (*name).to_owned() };
            context! { name, path }
        };
        let lines: Vec<_> = self.lines.iter().map(line).collect();
        context! { title => self.title, x_name, x_ticks, y_ticks, marks, lines }
    }
}

/// `source` is a template that may import `plot.html`. All that it is given is escaped, but for `style`.
pub fn page(source: &'static str, variables: Value) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.add_template("plot.html", include_str!("plot.html"))?;
    environment.add_global("style", Value::from_safe_string(STYLE.into()));
    environment.render_named_str("page.html", source, variables)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_have_round_steps_and_numbers_read_as_people_write_them() {
        let steps =
            [(Unit::Count, 3.0), (Unit::Count, 183_000.0), (Unit::Seconds, 0.04), (Unit::Seconds, 2500.0)];
        assert_eq!(steps.map(|(unit, range)| unit.text(unit.step(range))), ["1", "50,000", "10ms", "10m"]);
        assert_eq!(
            [grouped(1_002_003), duration(Span::secs(-90)), duration(Span::millis(2349))],
            ["1,002,003", "−1m 30s", "2.3s"]
        );
    }
}
