//! Runs as HTML: the console's views, and the report, which is the same views in one file.
//!
//! Every view is a template whose values are escaped. The only other source of markup is [`markdown`].

mod figure;
mod markdown;
mod scene;
mod views;

use std::{borrow::Cow, sync::LazyLock};

use callboard::Usd;
use minijinja::{Environment, Value, escape_formatter};

pub(crate) use views::{List, Part, detail, list, part, report, runs, scene, workers};

use crate::inert::inert;

macro_rules! files {
    ($folder:literal: $($name:literal),*) => { [$(($name, include_str!(concat!($folder, "/", $name)))),*] };
}

/// What a browser loads, by name.
pub(crate) const ASSETS: [(&str, &str); 9] = files!("assets": "index.html", "console.css", "main.js", "api.js", "drafts.js", "forms.js", "lists.js", "polls.js", "scenes.js");

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    for (name, source) in files!("templates": "calls.html", "conversation.html", "files.html", "graph.html", "head.html",
        "home.html", "report.html", "run.html", "runs.html", "scene.html", "shared.html", "spend.html", "timeline.html", "workers.html")
    {
        templates.add_template(name, source).expect("the templates are valid");
    }
    minijinja_contrib::add_to_environment(&mut templates);
    templates.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    templates.add_filter("markdown", |text: &str| Value::from_safe_string(markdown::to_html(text)));
    // A value that the page sends back as it is, such as a textarea's, is marked with `escape`.
    templates.set_formatter(|out, state, value| match value.as_str().filter(|_| !value.is_safe()).map(inert) {
        Some(Cow::Owned(visible)) => escape_formatter(out, state, &visible.into()),
        _ => escape_formatter(out, state, value),
    });
    templates.add_filter("grouped", |number: u64| indicatif::HumanCount(number).to_string());
    templates.add_filter("hex", |number: u32| format!("{number:08x}"));
    templates.add_filter("hue", |name: &str| blake3::hash(name.as_bytes()).as_bytes()[0] % 8);
    templates.add_filter("usd", |dollars: Option<f64>| {
        dollars.and_then(|dollars| Usd::try_from(dollars).ok()).map_or("no price".into(), |cost| cost.to_string())
    });
    templates.add_filter("span", |millis: u64| match millis {
        0..1_000 => format!("{millis} ms"),
        1_000..60_000 => format!("{:.1} s", millis as f64 / 1e3),
        _ => indicatif::HumanDuration(std::time::Duration::from_millis(millis)).to_string(),
    });
    templates
});

pub(crate) type Rendered = Result<String, minijinja::Error>;

pub(crate) fn render(template: &str, values: Value) -> Rendered {
    TEMPLATES.get_template(template)?.render(values)
}
