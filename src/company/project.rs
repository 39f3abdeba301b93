use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{design::Design, documents, prd::Prd, size::Size, sketch::Sketch, tasks::Task, trial::Testing};
use crate::{ActionError, Answer, Context};

/// All that has been decided so far. It is the data of every message, and each role adds its part.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Project {
    pub(super) tests: bool,
    /// What the user has said since the idea, if this is a change to what was built for that.
    pub(super) request: Option<String>,
    /// For a change to an existing project: the files that bear on it. Empty for a new one.
    pub(super) relevant: Vec<String>,
    /// By path, how many stubs a file held before the run. They are nobody's fault here.
    pub(super) old_stubs: BTreeMap<String, usize>,
    pub(super) prd: Prd,
    pub(super) design: Design,
    /// What a small model chose, where the design is made from that.
    pub(super) sketch: Option<Sketch>,
    pub(super) tasks: Vec<Task>,
    pub(super) testing: Testing,
}

impl Project {
    /// The project as the role was last handed it, or as its turn's earlier action left it. A job sees the same.
    pub(super) fn of(context: &Context) -> Result<Self, ActionError> {
        let latest = context.history().next_back().ok_or_else(|| ActionError::new("it has no news"))?;
        latest
            .data_as()
            .map_err(|_| ActionError::new(format!("it watches {}, which does not hand it a project", latest.cause_by)))
    }

    pub(super) fn exists(&self) -> bool {
        !self.relevant.is_empty()
    }

    /// The sketch, if there is one and the action's model is small too. Its prompts are then short.
    pub(super) fn sketch_for(&self, context: &Context) -> Result<Option<&Sketch>, ActionError> {
        let size = Size::of(context)?;
        Ok(self.sketch.as_ref().filter(|_| size == Size::Small))
    }

    /// The paths of an existing project's files, in order. A new project has none.
    pub(super) async fn existing_files(&self, context: &Context) -> Result<Vec<String>, ActionError> {
        if self.exists() { context.files().await } else { Ok(Vec::new()) }
    }

    /// The action's prompt, which sees `project`, `size`, `sketched`, the requirements as `prd`, and the fields of `more`.
    pub(super) fn prompt(&self, context: &Context, mut more: Value) -> Result<String, ActionError> {
        more["prd"] = documents::render(context, documents::PRD, self)?.into();
        (more["project"], more["size"]) = (json!(self), json!(Size::of(context)?));
        more["sketched"] = self.sketch_for(context)?.is_some().into();
        more["idea"] = self.request.as_deref().unwrap_or(context.idea()).into();
        context.prompt(&more)
    }

    /// A message with this text that hands the project on.
    pub(super) fn hand_on(&self, text: impl Into<String>) -> Result<Answer, ActionError> {
        Answer::text(text.into()).data(self)
    }
}

/// A file as a prompt shows it.
#[derive(Debug, Serialize)]
pub(super) struct Listing {
    pub(super) path: String,
    pub(super) code: String,
}

/// Those of `paths` that exist and are text.
pub(super) async fn listings(context: &Context, paths: &[String]) -> Result<Vec<Listing>, ActionError> {
    let mut listings = Vec::new();
    for path in paths {
        let code = context.read_bytes(path).await?.map(String::from_utf8).transpose();
        let code = code.unwrap_or_else(|_| {
            context.notice(&format!("{path} is left unread, as it is not UTF-8"));
            None
        });
        listings.extend(code.map(|code| Listing { path: path.clone(), code }));
    }
    Ok(listings)
}
