//! Every team of a search as a point: its score against what a row costs.

use serde_json::{Value, json};

use super::{render, search::Candidate};

pub(super) fn draw(candidates: &[Candidate], best: usize) -> String {
    let costs: Vec<_> = candidates.iter().map(|candidate| candidate.evaluation.cost()).collect();
    let is_priced =
        costs.iter().all(|cost| cost.cost().is_some()) && costs.iter().any(|cost| cost.confirmed.as_f64() > 0.0);
    let rows = candidates[0].evaluation.rows.len() as f64;
    let each = |cost: &crate::Spend| if is_priced { cost.confirmed.as_f64() * 1e3 } else { (cost.usage.input + cost.usage.output) as f64 } / rows;
    let dearest = costs.iter().map(each).fold(f64::MIN_POSITIVE, f64::max);
    let magnitude = 10f64.powf((dearest / 4.0).log10().floor());
    let step = (dearest / 4.0 / magnitude).ceil() * magnitude;
    let point = |(place, (candidate, cost)): (usize, (&Candidate, _))| {
        let (x, score) = (each(cost) / (4.0 * step), candidate.evaluation.score());
        json!({ "x": (x * 520.0).round(), "y": (300.0 - score * 300.0).round(), "name": candidate.design.name(), "is_seed": place == 0, "is_best": place == best })
    };
    let decimals = (-magnitude.log10()).clamp(0.0, 9.0).round() as usize;
    let values = json!({
        "points": candidates.iter().zip(&costs).enumerate().map(point).collect::<Value>(),
        "ticks": (0..=4).map(|tick| format!("{:.decimals$}", f64::from(tick) * step)).collect::<Value>(),
        "unit": if is_priced { "Dollars for a thousand rows" } else { "Tokens for a row" },
    });
    render(include_str!("plot.svg.jinja"), &values)
}
