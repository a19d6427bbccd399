//! A rehearsal as a page of plots.

use minijinja::{Environment, Value, context};

use super::rounded;
use super::sale::{Outcome, Sample};
use crate::queue::{SECOND, Span};

/// Both axes run from 0 to 1, and the template scales them.
fn plot(
    title: &str,
    points: impl Iterator<Item = (f64, f64)> + Clone,
    ends: [String; 2],
    top_text: impl Fn(f64) -> String,
) -> Value {
    let top = points.clone().map(|(_, y)| y).fold(1.0, f64::max);
    let line: Vec<String> = points.map(|(x, y)| format!("{x:.4},{:.4}", 1.0 - y / top)).collect();
    let [start, end] = ends;
    context! { title, line => line.join(" "), top => top_text(top), start, end }
}

pub fn page(room: &str, summary: &str, outcome: &Outcome) -> anyhow::Result<String> {
    let samples = &outcome.samples;
    let (start, end) = samples
        .first()
        .zip(samples.last())
        .map_or((Span::ZERO, SECOND), |(first, last)| (first.at, last.at.max(first.at + Span::micros(1))));
    let over_time = |title, value: fn(&Sample) -> u64| {
        let points =
            samples.iter().map(|sample| ((sample.at - start).ratio(end - start), value(sample) as f64));
        plot(title, points, [start, end].map(rounded), |top| top.to_string())
    };
    let waits = (0..=100).map(|percent| (percent as f64 / 100.0, outcome.wait(percent).as_micros() as f64));
    let plots = vec![
        over_time("In line", |sample| sample.waiting),
        over_time("In the shop", |sample| sample.shopping),
        over_time("Sold", |sample| sample.sold),
        plot("Wait, by percentile", waits, ["0%", "100%"].map(String::from), |top| {
            rounded(Span::micros(top as i64))
        }),
    ];
    Ok(Environment::new().render_named_str(
        "plots.html",
        include_str!("plots.html"),
        context! { room, summary, plots },
    )?)
}
