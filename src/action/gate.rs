//! Approval gates: a person accepts an action's result, edits the model's answer, or sends the action back.

use super::{
    ActionError, Context,
    act::Acted,
    work::{Draft, stale},
};
use crate::{
    coordinator::Change,
    protocol::{Asking, Decision, Proposal, Writes},
};

/// Of a file that might take a question past this many bytes, only the path is given.
const MOST_SHOWN: usize = 1 << 20;

/// Runs `act` until a person accepts what it gives. An edit takes the place of the model's last answer, and the
/// action runs again around it for nothing, so that all which is made from that answer agrees with it.
pub(super) async fn approved<Fut>(context: &Context, act: impl Fn(Context) -> Fut) -> Result<Acted, ActionError>
where
    Fut: Future<Output = Result<Acted, ActionError>>,
{
    let accepted = until_accepted(context, act).await;
    let memories = std::mem::take(&mut context.work.scratch.lock().memories);
    for text in memories.iter().filter(|_| accepted.is_ok()) {
        context.remember(text).await?;
    }
    accepted
}

async fn until_accepted<Fut>(context: &Context, act: impl Fn(Context) -> Fut) -> Result<Acted, ActionError>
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
        let mut proposal = Proposal {
            kind: Asking::Result,
            action: context.action_name(),
            content,
            editable: draft.as_ref().map(|draft| draft.text.clone()),
        };
        let key = work.key(&("approval", attempt, &proposal, &after.files.paths));
        if let Ok(acted) = &result {
            proposal.content += &unseen_changes(&context, acted, &before.files, &after.files).await?;
        }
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

/// What the action has written and its messages do not already show, as diffs.
async fn unseen_changes(
    context: &Context,
    acted: &Acted,
    before: &Writes,
    after: &Writes,
) -> Result<String, ActionError> {
    let mut shown = String::new();
    for (path, _) in after.paths.iter().filter(|(path, digest)| before.paths.get(*path) != Some(digest)) {
        let Some(new) = context.fetch_version(path.clone(), after.find(path)).await? else { continue };
        if acted.all().any(|message| message.content.as_bytes().trim_ascii() == new.trim_ascii()) {
            continue;
        }
        let old = context.fetch_version(path.clone(), before.find(path)).await?;
        let fits = shown.len() + new.len().max(old.as_ref().map_or(0, |old| old.len())) <= MOST_SHOWN;
        shown += "\n\n";
        shown += &if fits { Change::new(path, old, new).diff() } else { format!("It also writes {path}.") };
    }
    Ok(shown)
}
