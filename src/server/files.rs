//! Downloading a run's files. They come from its journal, so any server can give them, and no path reaches a disk.

use axum::{
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
};
use callboard::RunId;

use super::{Keeper, Problem, problem::Path};

pub(super) async fn one(
    State(keeper): State<Keeper>,
    Path((run, path)): Path<(RunId, String)>,
) -> Result<impl IntoResponse, Problem> {
    let content = keeper.runtime.files(keeper.find(run)).await?.remove(&path);
    let content = content.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "the run has no such file"))?;
    Ok(([(header::CONTENT_TYPE, "application/octet-stream"), (header::CONTENT_DISPOSITION, "attachment")], content))
}

pub(super) async fn archive(
    State(keeper): State<Keeper>,
    Path(run): Path<RunId>,
) -> Result<impl IntoResponse, Problem> {
    let files = keeper.runtime.files(keeper.find(run)).await?;
    let pack = || {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, content) in &files {
            let mut entry = tar::Header::new_gnu();
            entry.set_size(content.len() as u64);
            entry.set_mode(if content.starts_with(b"#!") { 0o755 } else { 0o644 });
            entry.set_mtime(std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
            archive.append_data(&mut entry, path, &**content)?;
        }
        archive.into_inner()
    };
    let archive = pack().map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    let name = format!("attachment; filename=\"{run}.tar\"");
    Ok(([(header::CONTENT_TYPE, "application/x-tar".into()), (header::CONTENT_DISPOSITION, name)], archive))
}
