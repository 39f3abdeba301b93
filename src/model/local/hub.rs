//! Downloading a model's files from Hugging Face, or from the mirror in `HF_ENDPOINT`.

use std::{io::Write, path::Path, time::Duration};

use reqwest::{Client, StatusCode, header::RANGE};

use super::{Failure, Progress, Reporter};
use crate::{
    http::{self, root_cause},
    model::ModelError,
};

pub(super) struct Hub<'a> {
    client: Client,
    model: &'a str,
}

impl<'a> Hub<'a> {
    pub(super) fn new(model: &'a str) -> Result<Self, Failure> {
        Ok(Self { client: http::client().read_timeout(Duration::from_secs(300)).build()?, model })
    }

    /// Puts `file` in `folder`, carrying on from where an earlier try was cut off. False if the model has no such file.
    pub(super) async fn fetch(&self, file: &str, folder: &Path, report: Option<&Reporter>) -> Result<bool, Failure> {
        let (whole, partial) = (folder.join(file), folder.join(format!("{file}.part")));
        if whole.exists() {
            return Ok(true);
        }
        let endpoint = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let mut request =
            self.client.get(format!("{}/{}/resolve/main/{file}", endpoint.trim_end_matches('/'), self.model));
        if let Ok(token) = std::env::var("HF_TOKEN") {
            request = request.bearer_auth(token);
        }
        // One byte short, so that the range is never empty.
        let had = partial.metadata().map_or(0, |metadata| metadata.len().saturating_sub(1));
        let cut_off = |error| ModelError::Busy {
            message: format!("cannot download {}: {}", self.model, root_cause(error)),
            retry_after: None,
        };
        let mut response = if had > 0 { request.header(RANGE, format!("bytes={had}-")) } else { request }
            .send()
            .await
            .map_err(cut_off)?;
        let mut done = match response.status() {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => return Ok(false),
            StatusCode::PARTIAL_CONTENT => had,
            _ => response.error_for_status_ref().map(|_| 0).map_err(cut_off)?,
        };
        let (task, total) = (format!("Downloading {}", self.model), done + response.content_length().unwrap_or(0));
        let mut output = std::fs::File::options().create(true).append(true).open(&partial)?;
        output.set_len(done)?;
        while let Some(chunk) = response.chunk().await.map_err(cut_off)? {
            output.write_all(&chunk)?;
            done += chunk.len() as u64;
            report.inspect(|report| report(Progress { task: &task, done, total }));
        }
        std::fs::rename(partial, whole)?;
        Ok(true)
    }
}
