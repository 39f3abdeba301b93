//! Keeping prompts within the model's window. When one that prints the history does not fit, the oldest part of that is
//! summarised, in recorded steps, and the action runs again. The summary joins the history, so later turns build on it.

use std::sync::Arc;

use serde_json::json;

use super::{ActionError, Ask, Context, error::Trouble};
use crate::{
    message::{Message, NONE, SUMMARY},
    model::Shape,
};

/// The bounds of the length that a summary is asked to have, in words.
const LENGTH: (usize, usize) = (50, 1_000);
/// No model's window is too small for this many bytes.
const LEAST_PART: usize = 512;

/// Runs `act` until its prompts fit, or nothing is left to summarise.
pub(super) async fn fitted<T, Fut>(context: &Context, act: impl Fn() -> Fut) -> Result<T, ActionError>
where
    Fut: Future<Output = Result<T, ActionError>>,
{
    let scratch = &context.work.scratch;
    let before = scratch.lock().clone();
    loop {
        match act().await {
            Err(ActionError(Trouble::Overflow(..))) if context.can_summarise() => {
                Box::pin(context.summarise()).await?;
                scratch.lock().rewind(&before);
            }
            result => {
                scratch.lock().has_shown_history = false;
                return result;
            }
        }
    }
}

impl Context {
    pub(super) fn summary(&self) -> Option<Arc<Message>> {
        let in_tail = || self.observation.history.tail().iter().rfind(|message| message.covers().is_some()).cloned();
        let own = self.work.scratch.lock().summary.clone();
        own.or_else(in_tail).or_else(|| self.observation.summary.clone())
    }

    /// The latest message always stays as it is.
    pub(super) fn can_summarise(&self) -> bool {
        let has_shown_history = self.work.scratch.lock().has_shown_history;
        has_shown_history && self.observation.history.after(self.summary().as_deref()).nth(1).is_some()
    }

    /// Folds the older half of what is not yet summarised into the summary.
    async fn summarise(&self) -> Result<(), ActionError> {
        let before = self.summary();
        let mut rest: Vec<_> = self.observation.history.after(before.as_deref()).collect();
        let half = rest.iter().map(|(_, message)| message.content.len() + 32).sum::<usize>() / 2;
        rest.pop();
        let (mut transcript, mut count, mut covers) = (String::new(), 0, 0);
        for (place, message) in rest {
            if count == 0 || transcript.len() < half {
                transcript += &format!("{} ({}): {}\n", message.sent_from, message.cause_by, message.content);
                (count, covers) = (count + 1, place + 1);
            }
        }
        self.notice(&format!("its history outgrew the model's window, so the oldest {count} messages are summarised"));
        let window = self.model().and_then(|model| self.work.stage.charter.team.windows.get(model));
        let mut part = window.map_or(transcript.len(), |window| window.get() as usize).max(LEAST_PART);
        let (mut notes, mut unread) =
            (before.map(|summary| summary.content.to_string()).unwrap_or_default(), &*transcript);
        while !unread.is_empty() {
            let ((now, later), words) =
                (unread.split_at(unread.floor_char_boundary(part)), (part / 24).clamp(LENGTH.0, LENGTH.1));
            let prompt = self.render(
                include_str!("summarise.jinja"),
                &json!({ "before": notes, "transcript": now, "words": words }),
            )?;
            // One that is empty or cut off would lose what it replaces.
            match Ask::aside(self, prompt).until(Shape::Text, "", |reply| reply.complete_text().map(String::from)).await
            {
                Ok(text) => (notes, unread) = (text, later),
                Err(ActionError(Trouble::Overflow(..))) if now.len() > LEAST_PART => {
                    part = (now.len() / 2).max(LEAST_PART);
                }
                Err(error) => return Err(error.within("summarising its history")),
            }
        }
        self.work.scratch.lock().summary =
            Some(self.message(SUMMARY.into(), [NONE.into()].into(), notes.into(), covers.into()));
        Ok(())
    }
}
