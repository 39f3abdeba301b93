//! Running one action, through its approval if it needs one, and making messages of its answers.

use std::sync::Arc;

use serde_json::Value;

use super::{ActionError, Answer, Context, declared, gate, guest, window::fitted, work::Letter, world};
use crate::{
    message::{MAX_TEXT, Message, Name, WORLD_CALL},
    team::Action,
};

/// The messages of one action.
pub(super) struct Acted {
    /// What its model sent with a tool.
    pub(super) letters: Vec<Arc<Message>>,
    pub(super) answers: Vec<Arc<Message>>,
}

impl Acted {
    pub(super) fn answering(answers: Vec<Arc<Message>>) -> Self {
        Self { letters: Vec::new(), answers }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Arc<Message>> {
        self.letters.iter().chain(&self.answers)
    }
}

/// Whether the action's `when` holds and, for a move, whether it is the role's turn.
pub(super) fn is_due(context: &Context, action: &Action) -> Result<bool, ActionError> {
    if context.work.stage.charter.team.is_move(action) && context.open_observation().is_none() {
        return Ok(false);
    }
    let Some(condition) = &action.when else { return Ok(true) };
    let truth = format!("true if ({condition}) else false");
    let value = context.work.stage.templates.expression(&truth).and_then(|test| test(context.variables(Value::Null)));
    value.map(|value| value == true).map_err(|error| ActionError::blameless(format!("in `when`, {error}")))
}

pub(super) async fn act(context: &Context, action: &Action) -> Result<Acted, ActionError> {
    if action.is_referee() {
        Box::pin(world::take_turn(context)).await.map(Acted::answering)
    } else if context.is_gated() {
        Box::pin(gate::approved(context, |context| async move { once(&context, action).await })).await
    } else {
        once(context, action).await
    }
}

async fn once(context: &Context, action: &Action) -> Result<Acted, ActionError> {
    let answers = match &action.uses {
        Some(code) => {
            let answers = match action.guest_code() {
                Some(_) => Box::pin(guest::act(context, code)).await?,
                None => {
                    Box::pin(fitted(context, || context.work.stage.toolkit.run_action(code, context.clone()))).await?
                }
            };
            answers.iter().try_for_each(|answer| vet(context, answer))?;
            answers
        }
        None => vec![fitted(context, || declared::act(context, action)).await?],
    };
    let (role, letters) = (context.role(), std::mem::take(&mut context.work.scratch.lock().outbox));

    let message = |(cause_by, Answer { content, data, send_to }): (Name, Answer)| {
        if content.len() > MAX_TEXT {
            return Err(ActionError::blameless(format!("its answer is larger than {} MiB", MAX_TEXT >> 20)));
        }
        let send_to = role.addressed(send_to.as_ref().unwrap_or(&action.send_to));
        Ok(context.message(cause_by, send_to, content, data))
    };
    let letter = |Letter { to, text, call }| {
        let cause = if call.is_some() { WORLD_CALL.into() } else { action.name.clone() };
        (cause, Answer { data: call.unwrap_or_default(), ..Answer::text(text).send_to([&*to]) })
    };
    Ok(Acted {
        letters: letters.into_iter().map(letter).map(message).collect::<Result<_, _>>()?,
        answers: answers.into_iter().map(|answer| message((action.name.clone(), answer))).collect::<Result<_, _>>()?,
    })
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
