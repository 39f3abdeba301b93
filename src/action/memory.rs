//! A role's working memory, and its long-term memory. A recall is a recorded step, and so is storing.

use super::{ActionError, Context, call::call};
use crate::{
    memory::{Meaning, numbers},
    model::{ModelRequest, Shape},
    team::Memory,
};

/// The longest text that is remembered, and the most of a query that is embedded.
pub(super) const LONGEST: usize = 16 << 10;

impl Context {
    /// Adds to the working memory, which templates see as `notes`. It is cleared when the task, job or turn ends.
    pub fn note(&self, text: impl Into<String>) {
        self.work.scratch.lock().notes.push(text.into());
    }

    /// The working memory, oldest first.
    #[must_use]
    pub fn notes(&self) -> Vec<String> {
        self.work.scratch.lock().notes.clone()
    }

    /// Stores `text` in the role's long-term memory. One that is blank is passed over.
    ///
    /// # Errors
    /// When the role has none, the text is longer than 16 KiB, or it cannot be embedded or stored.
    pub async fn remember(&self, text: &str) -> Result<(), ActionError> {
        let text = text.trim().to_owned();
        if text.len() > LONGEST {
            return Err(ActionError::blameless(format!("a memory is at most {} KiB", LONGEST >> 10)));
        } else if text.is_empty() {
            return Ok(());
        }
        let ((memory, embedding), memories) = (self.embed(&text).await?, self.work.stage.memories.clone());
        let request = ("remember", memory.clone(), text.clone());
        self.step(&request, async move {
            memories.store(&memory, &text, &embedding).await.map_err(|error| ActionError::blameless(error.to_string()))
        })
        .await
    }

    /// The role's long-term memories that are most like `query` in meaning, best first.
    ///
    /// # Errors
    /// When the role has none, or the query cannot be embedded or the store read.
    pub async fn recall(&self, query: &str) -> Result<Vec<String>, ActionError> {
        let query = &query[..query.floor_char_boundary(LONGEST)];
        if query.trim().is_empty() {
            return Ok(Vec::new());
        }
        let ((memory, embedding), memories) = (self.embed(query).await?, self.work.stage.memories.clone());
        let request = ("recall", memory.clone(), query, &self.feedback);
        let search = async move {
            let found = memories
                .nearest(&memory, &embedding)
                .await
                .map_err(|error| ActionError::blameless(error.to_string()))?;
            Ok(found.into_iter().map(|(memory, _)| memory.text.to_string()).collect())
        };
        self.step(&request, search).await
    }

    /// What `text` means to the model of the role's memory, for code that ranks its own history. Nothing is stored.
    ///
    /// # Errors
    /// When the role has no `memory`, or the text cannot be embedded.
    pub async fn meaning(&self, text: &str) -> Result<Meaning, ActionError> {
        Ok(Meaning::of(&self.embed(&text[..text.floor_char_boundary(LONGEST)]).await?.1))
    }

    async fn embed(&self, text: &str) -> Result<(Memory, Vec<f32>), ActionError> {
        let memory = self.role().memory.clone().ok_or_else(|| ActionError::blameless("its role has no `memory`"))?;
        let mut request = ModelRequest::new(memory.model.clone(), "", text);
        (request.shape, request.max_tokens) = (Shape::Embedding, 0);
        let reply = call(self, self.work.lasting_key(&request), &request).await?;
        Ok((memory, numbers(&reply.embedding)))
    }
}
