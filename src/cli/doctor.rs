//! `doctor`.

use callboard::{Host, ModelName, Settings, Source, did_you_mean, model::Service, telemetry::Traces};
use console::style;

use super::{
    Exit, Failure,
    args::{Bus, Machine},
    report, screen,
};

const SECRET_WORDS: [&str; 9] = ["TOKEN", "PASS", "PASSWORD", "HEADERS", "KEY", "NKEY", "SEED", "SECRET", "JWT"];

/// What was tried, and what came of it.
type Finding = (String, Result<String, String>);

pub(super) async fn examine(model: Option<ModelName>, bus: &Bus) -> Result<Exit, Failure> {
    let host = Machine::default().host()?;
    let choices = [(model, "--model"), (host.named_model()?, "CALLBOARD_MODEL"), (host.default_model(), "the default")];
    let model = choices.into_iter().find_map(|(model, source)| Some((model?, source)));
    let rows = model.iter().map(|(model, source)| ["model".into(), model.to_string(), (*source).into()]);
    let fallbacks = model.iter().flat_map(|(model, _)| host.fallbacks(model));
    let rows = rows.chain(fallbacks.clone().map(|model| ["fallback".into(), model.to_string(), "your file".into()]));
    let rows: Vec<[String; 3]> = rows.chain(variables(host.settings())).collect();
    let file = Settings::user_file();
    let absent = if file.is_file() { "" } else { ", which is not there" };
    let heading = screen::inert(&format!("Your file is {}{absent}.", file.display())).into_owned();
    screen::print(format!("{heading}\n\n{}\n\n", report::table(&rows).join("\n")).as_bytes())?;

    let models: Vec<&ModelName> = model.iter().map(|(model, _)| model).chain(fallbacks).collect();
    let is_wanted =
        |name: &str| host.settings().has_set_up(name) || models.iter().any(|model| model.provider() == name);
    let services = host.settings().services().filter(|(name, _)| is_wanted(name));
    let providers = futures::future::join_all(services.map(|(name, service)| provider(&host, name, service, &models)));
    let (mut findings, nats, collector) = tokio::join!(providers, nats(&host, bus), Traces::probe());
    let is_known =
        |model: &&ModelName| model.is_local() || host.settings().services().any(|(name, _)| *name == model.provider());
    findings.extend(
        models
            .iter()
            .copied()
            .filter(|model| !is_known(model))
            .map(|model| (model.provider().into(), Err("there is no such provider".into()))),
    );
    findings.extend(nats);
    findings.extend(
        collector.map(|sent| {
            ("collector".into(), sent.map(|()| "it takes spans".into()).map_err(|error| error.to_string()))
        }),
    );
    findings.push(("sandbox".into(), host.sandbox_obstacle().map_or(Ok("it runs a confined command".into()), Err)));
    for (what, finding) in &findings {
        let (mark, words) =
            finding.as_ref().map_or_else(|why| (style("FAILED").red(), why), |how| (style("ok    ").green(), how));
        screen::print(format!("{mark} {}\n", screen::inert(&format!("{what}: {words}"))).as_bytes())?;
    }
    Ok(if findings.iter().all(|(_, finding)| finding.is_ok()) { Exit::Done } else { Exit::Usage })
}

fn variables(settings: &Settings) -> Vec<[String; 3]> {
    let source = |source| match source {
        Source::Environment => "the environment",
        Source::DotEnv => ".env",
        Source::UserFile => "your file",
    };
    let is_key = |name: &str| settings.services().any(|(_, service)| service.key_variable == name);
    let layered = settings.variables().map(|(name, set)| (name.to_owned(), set.value().to_owned(), source(set.source)));
    let environment =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let others = environment.filter(|(name, value)| {
        !value.is_empty()
            && settings.get(name).is_none()
            && ["CALLBOARD_", "NATS_", "OTEL_"].iter().any(|start| name.starts_with(start))
    });
    let all = layered.chain(others.map(|(name, value)| (name, value, source(Source::Environment))));
    let row = |(name, value, source): (String, String, &str)| {
        let is_secret =
            is_key(&name) || (!name.ends_with("_FILE") && name.split('_').any(|word| SECRET_WORDS.contains(&word)));
        [
            name,
            if is_secret {
                format!("•••• ({} characters)", value.chars().count())
            } else {
                without_secrets(value)
            },
            source.into(),
        ]
    };
    all.map(row).collect()
}

/// A URL can hold a login, or a key in its query.
fn without_secrets(value: String) -> String {
    let scheme = value.find("://").map_or("", |end| &value[..end + 3]);
    match (value.rfind('@'), value.find('?')) {
        (None, None) => value,
        (Some(login), None) => format!("{scheme}••••{}", &value[login..]),
        (None, Some(query)) => format!("{}?••••", &value[..query]),
        (Some(login), Some(query)) => format!("{scheme}••••{}?••••", value.get(login..query).unwrap_or_default()),
    }
}

async fn provider(host: &Host, name: &str, service: &Service, models: &[&ModelName]) -> Finding {
    let found = host.settings().provider(service).models().await.map_err(|error| error.to_string()).map(|listed| {
        let own = models.iter().find(|model| model.provider() == name).map(|model| model.model());
        // A list may leave out aliases and deployments, so a name that is missing is only a doubt.
        let missing =
            own.filter(|own| !listed.iter().any(|name| name.trim_end_matches(":latest") == *own || name == own));
        let doubt =
            missing.map(|own| format!(", but not `{own}`{}", did_you_mean(own, listed.iter().map(String::as_str))));
        format!("it lists {}{}", report::count(listed.len() as u64, "model"), doubt.unwrap_or_default())
    });
    (name.into(), found)
}

async fn nats(host: &Host, bus: &Bus) -> Option<Finding> {
    bus.nats.as_ref()?;
    let runs = async {
        if let Some(nats) = bus.nats(host.settings())? {
            nats.probe().await?;
        }
        bus.runtime(host.clone(), None).await?.runs_before(None, 0).await
    };
    Some((
        "NATS".into(),
        runs.await.map(|_| "it takes the login, and has JetStream".into()).map_err(|error| error.to_string()),
    ))
}
