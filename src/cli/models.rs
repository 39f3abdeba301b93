//! `models`.

use std::num::NonZeroU32;

use callboard::{PriceList, Usd};
use indicatif::HumanCount;

use super::{Exit, Failure, args::Machine, report, screen};
use crate::json::Line;

pub(super) fn list(part: &str, json: bool) -> Result<Exit, Failure> {
    let (host, part) = (Machine::default().host()?, part.to_lowercase());
    let named = host.known_models().into_iter().filter(|model| model.to_lowercase().contains(&part));
    let models: Vec<_> =
        named.map(|model| (host.window(&model).map(NonZeroU32::get), host.price(&model), model)).collect();
    let as_json = |out: &mut Vec<u8>| {
        models.iter().try_for_each(|(window, price, model)| {
            Line::Model { model, window: *window, price: price.as_ref() }.write(out)
        })
    };
    let as_text = || {
        let tokens = |count: Option<u32>| count.map(|count| HumanCount(count.into()).to_string()).unwrap_or_default();
        let dollars = |rate: Option<Usd>| rate.map(|rate| rate.to_string()).unwrap_or_default();
        let rows = models.iter().map(|(window, price, model)| {
            let price = price.as_ref();
            let rates = [price.map(|it| it.input), price.and_then(|it| it.cache_read), price.map(|it| it.output)];
            let ([input, cached, output], tier) = (rates.map(dollars), price.and_then(|it| it.tiers.first()));
            let dearer = tier.map(|tier| HumanCount(tier.above).to_string()).unwrap_or_default();
            [
                model.to_string(),
                input,
                cached,
                output,
                dearer,
                tokens(*window),
                tokens(price.and_then(|it| it.max_tokens)),
            ]
        });
        let head = ["MODEL", "INPUT", "CACHED", "OUTPUT", "DEARER ABOVE", "WINDOW", "LONGEST ANSWER"].map(String::from);
        let table = report::table(&[head].into_iter().chain(rows).collect::<Vec<_>>()).join("\n");
        let free =
            host.settings().services().filter(|(_, service)| service.free).map(|(name, _)| format!(", {name}/…"));
        let PriceList { source, date, .. } = PriceList::built_in();
        format!(
            "{}\n\nPrices are for a million tokens. The built-in ones are from {source}, on {date}.\nThese cost nothing: local/…{}",
            if models.is_empty() { "No such model has a known price or window." } else { &table },
            free.collect::<String>()
        )
    };
    screen::answer(json, as_json, as_text)
}
