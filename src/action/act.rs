//! Running one action, through its approval if it needs one, and making messages of its answers.

use std::sync::Arc;

use super::{ActionError, Answer, Context, declared, gate, window::fitted};
use crate::{
    message::{MAX_TEXT, Message},
    team::Action,
};

pub(super) async fn act(context: &Context, action: &Action) -> Result<Vec<Arc<Message>>, ActionError> {
    if context.is_gated() {
        Box::pin(gate::approved(context, |context| async move { once(&context, action).await })).await
    } else {
        once(context, action).await
    }
}

/// The messages that its model sent come before its own answers.
async fn once(context: &Context, action: &Action) -> Result<Vec<Arc<Message>>, ActionError> {
    let answers = match &action.uses {
        Some(code) => {
            let answers =
                Box::pin(fitted(context, || context.work.stage.toolkit.run_action(code, context.clone()))).await?;
            answers.iter().try_for_each(|answer| vet(context, answer))?;
            answers
        }
        None => vec![fitted(context, || declared::act(context, action)).await?],
    };
    let (role, letters) = (context.role(), std::mem::take(&mut context.work.scratch.lock().outbox));
    let message = |Answer { content, data, send_to }| {
        if content.len() > MAX_TEXT {
            return Err(ActionError::blameless(format!("its answer is larger than {} MiB", MAX_TEXT >> 20)));
        }
        let send_to = role.addressed(send_to.as_ref().unwrap_or(&action.send_to));
        Ok(Arc::new(Message {
            round: context.round(),
            sent_from: role.name.clone(),
            cause_by: action.name.clone(),
            send_to,
            content,
            data,
        }))
    };
    letters
        .into_iter()
        .map(|letter| Answer::text(letter.text).send_to([&*letter.to]))
        .chain(answers)
        .map(message)
        .collect()
}

/// Holds an answer from code to what `check` holds a declared action to.
fn vet(context: &Context, answer: &Answer) -> Result<(), ActionError> {
    if let Some(schema) = context.work.stage.schema(context.work.id.seat, context.action.unwrap_or_default())? {
        schema.validate(&answer.data).map_err(|unfit| ActionError::new(format!("its answer is unusable: {unfit}")))?;
    }
    match &answer.send_to {
        Some(send_to) if send_to.is_empty() => {
            Err(ActionError::new("its answer has no address; send it to `<none>` to reach nobody"))
        }
        Some(send_to) => context
            .role()
            .addressed(send_to)
            .iter()
            .try_for_each(|address| context.check_address(address))
            .map_err(ActionError::new),
        None => Ok(()),
    }
}
