//! Serving the console: its assets to anyone, and its views to whoever has the token.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
    routing::get,
};
use callboard::{Inspection, RunId, teams};
use minijinja::context;
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::{
    Keeper, Problem,
    problem::{Path, Query},
};
use crate::console::{self, List, Part, Rendered};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
/// How long a run that nobody looks at stays in memory.
const KEPT_FOR: Duration = Duration::from_secs(90);
const MOST_ITEMS: usize = 200;
const RUNS: (usize, usize) = (50, 3_200);

type Opened = (Instant, Arc<OnceCell<Arc<Inspection>>>);

#[derive(Clone)]
pub(crate) struct Console {
    keeper: Keeper,
    jaeger: Arc<str>,
    opened: Arc<parking_lot::Mutex<HashMap<RunId, Opened>>>,
}

#[derive(Deserialize)]
struct Wanted {
    most: Option<usize>,
    tab: Option<String>,
}

#[derive(Deserialize)]
struct Places {
    from: usize,
    to: usize,
}

type Page = Result<Html<String>, Problem>;

impl Console {
    pub(crate) fn start(keeper: Keeper, jaeger: &str) -> Self {
        let console = Self { keeper, jaeger: jaeger.into(), opened: Arc::default() };
        let opened = console.opened.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(KEPT_FOR / 4).await;
                opened.lock().retain(|_, (asked, _)| asked.elapsed() < KEPT_FOR);
            }
        });
        console
    }

    pub(super) fn views(self) -> Router {
        Router::new()
            .route("/views/home", get(home))
            .route("/views/runs", get(runs))
            .route("/views/workers", get(workers))
            .route("/views/runs/{run}", get(run))
            .route("/views/runs/{run}/parts/{part}", get(part))
            .route("/views/runs/{run}/scenes/{place}", get(scene))
            .route("/views/runs/{run}/lists/{list}", get(list))
            .route("/views/runs/{run}/lists/{list}/{place}", get(detail))
            .with_state(self)
    }

    async fn open(&self, run: RunId) -> Result<Arc<Inspection>, Problem> {
        let cell = {
            let mut opened = self.opened.lock();
            let usable = opened.remove(&run).filter(|(_, cell)| cell.get().is_none_or(|run| run.is_current()));
            let cell = usable.map(|(_, cell)| cell).unwrap_or_default();
            opened.insert(run, (Instant::now(), cell.clone()));
            cell
        };
        Ok(cell
            .get_or_try_init(async || self.keeper.runtime.inspect(self.keeper.find(run)).await.map(Arc::new))
            .await?
            .clone())
    }
}

pub(super) fn assets() -> Router {
    console::ASSETS.into_iter().fold(Router::new(), |routes, (name, text)| {
        let (path, kind) = match name.rsplit_once('.') {
            Some((_, "html")) => ("/".into(), "text/html; charset=utf-8"),
            Some((_, "css")) => (format!("/console/{name}"), "text/css"),
            _ => (format!("/console/{name}"), "text/javascript"),
        };
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::REFERRER_POLICY, "no-referrer"),
        ];
        routes.route(&path, get(async move || -> Response { (headers, text).into_response() }))
    })
}

/// Off the server's thread, since a view of a large run takes a while.
async fn drawn(view: impl FnOnce() -> Rendered + Send + 'static) -> Page {
    let fault = |error: &dyn std::fmt::Display| {
        Problem::new(StatusCode::INTERNAL_SERVER_ERROR, format!("cannot draw this: {error}"))
    };
    tokio::task::spawn_blocking(view).await.map_err(|error| fault(&error))?.map(Html).map_err(|error| fault(&error))
}

async fn home(State(console): State<Console>, Query(wanted): Query<Wanted>) -> Page {
    let (model, most) = (console.keeper.model.map(|model| model.to_string()), wanted.most.unwrap_or(RUNS.0));
    drawn(move || console::render("home.html", context! { teams => teams::NAMES.to_vec(), model, most })).await
}

async fn runs(State(console): State<Console>, Query(wanted): Query<Wanted>) -> Page {
    let most = wanted.most.unwrap_or(RUNS.0).min(RUNS.1);
    let runs = console.keeper.runtime.runs_before(None, most).await?;
    drawn(move || console::runs(&runs, runs.len() == most && most < RUNS.1)).await
}

async fn workers(State(console): State<Console>) -> Page {
    let workers = console.keeper.runtime.workers().await?;
    drawn(move || console::workers(&workers)).await
}

async fn run(State(console): State<Console>, Path(run): Path<RunId>, Query(wanted): Query<Wanted>) -> Page {
    let opened = console.open(run).await?;
    let roles: Vec<String> = opened.team().roles().iter().map(|role| role.name().to_string()).collect();
    let mut tabs = vec!["conversation", "world", "timeline", "calls", "spend", "files"];
    tabs.retain(|tab| *tab != "world" || opened.team().has_world());
    let tab = tabs.iter().copied().find(|tab| wanted.tab.as_deref() == Some(tab)).unwrap_or(tabs[0]);
    drawn(move || console::render("run.html", context! { run => run.to_string(), tab, tabs, roles })).await
}

async fn scene(State(console): State<Console>, Path((run, place)): Path<(RunId, usize)>) -> Page {
    let run = console.open(run).await?;
    drawn(move || console::scene(&run, place).unwrap_or(Ok(String::new()))).await
}

async fn part(State(console): State<Console>, Path((run, part)): Path<(RunId, Part)>) -> Page {
    let run = console.open(run).await?;
    let status = run.status().await?;
    drawn(move || console::part(part, &run, &status, &console.jaeger, false)).await
}

async fn list(
    State(console): State<Console>,
    Path((id, list)): Path<(RunId, List)>,
    Query(Places { from, to }): Query<Places>,
) -> Page {
    let run = console.open(id).await?;
    drawn(move || console::list(list, id, &run, from..to.min(from.saturating_add(MOST_ITEMS)), false)).await
}

async fn detail(State(console): State<Console>, Path((run, list, place)): Path<(RunId, List, usize)>) -> Page {
    let run = console.open(run).await?;
    drawn(move || console::detail(list, &run, place).unwrap_or(Ok(String::new()))).await
}
