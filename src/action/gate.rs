//! Approval gates: a person accepts an action's result, edits the model's answer, or sends the action back.

use super::{
    ActionError, Context,
    act::Acted,
    work::{Draft, stale},
};
use crate::protocol::{Asking, Decision, Proposal};

/// Runs `act` until a person accepts what it gives. An edit takes the place of the model's last answer, and the
/// action runs again around it for nothing, so that all which is made from that answer agrees with it.
pub(super) async fn approved<Fut>(context: &Context, act: impl Fn(Context) -> Fut) -> Result<Acted, ActionError>
where
    Fut: Future<Output = Result<Acted, ActionError>>,
{
    let (work, mut context) = (&context.work, context.clone());
    let mut before = work.scratch.lock().clone();
    for attempt in 0u32.. {
        let result = act(context.clone()).await;
        let after = work.scratch.lock().clone();
        let (content, draft) = match (&result, before.edit.take()) {
            (Ok(_), Some(_)) => return result,
            (Ok(acted), None) => {
                (acted.all().map(|answer| &*answer.content).collect::<Vec<_>>().join("\n\n"), after.draft.clone())
            }
            (Err(error), Some(edit)) if error.is_bad_answer() => {
                (format!("Your edit cannot be used: {error}"), Some(edit))
            }
            (Err(_), _) => return result,
        };
        let proposal = Proposal {
            kind: Asking::Result,
            action: context.action_name(),
            content,
            editable: draft.as_ref().map(|draft| draft.text.clone()),
        };
        let key = work.key(&("approval", attempt, &proposal, &after.files.paths));
        match context.propose(key, proposal).await? {
            Decision::Accept if result.is_ok() => return result,
            // What is accepted after a bad edit is the model's own answer, which is shown once more.
            Decision::Accept | Decision::Reply(_) => {}
            Decision::Edit(text) => before.edit = draft.map(|draft| Draft { text, ..draft }),
            Decision::Reject(comment) => {
                let earlier = context.feedback.as_deref().unwrap_or_default();
                context.feedback = Some(
                    format!(
                        "{earlier}\n{}\nThe user turned down an earlier answer, and said: {comment}",
                        after.deeds_in_words()
                    )
                    .into(),
                );
            }
        }
        *work.scratch.lock() = before.clone();
    }
    Err(stale())
}
