//! The turns and jobs of the role that plays a world.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::oneshot;

use super::table::{Past, Table};
use crate::{
    action::{
        ActionError, Context,
        answer::to_json,
        work::{Attempt, Stakes, lost_task, stale},
    },
    budget::Bill,
    message::{Message, NARRATE, NONE, Name, OBSERVE, USER, WORLD_CALL},
    protocol::{Asking, Decision, StepValue},
    text::text_of,
    world::{
        WorldError,
        referee::{Deed, Sitting, allowed},
    },
};

/// The kind of the job that answers a player's read, which no host can register.
pub(in crate::action) const READ: &str = "<read>";

fn past(context: &Context) -> Past {
    Past::new(context.observation.history.head.clone(), context.role().name.clone())
}

fn failure(context: &Context, error: &WorldError) -> ActionError {
    let world = context.work.stage.charter.team.world.as_ref();
    ActionError::blameless(format!("the world `{}`: {error}", world.map_or("", |world| &world.name)))
}

/// Does `work` off the runtime's threads, with the world opened if it is not. One that fails is dropped.
async fn at_table<T: Send + 'static>(
    context: Context,
    work: impl FnOnce(&mut Table, &Past) -> Result<T, WorldError> + Send + 'static,
) -> Result<T, ActionError> {
    let blocking = move || {
        let stage = &context.work.stage;
        let opener = stage.charter.team.world.as_ref().and_then(|world| stage.toolkit.worlds.get(&world.name));
        let (opener, mut place) = (opener.ok_or_else(stale)?, stage.table.lock());
        let table = place.take().map_or_else(|| Table::open(&stage.charter, opener), Ok);
        let done = table.and_then(|mut table| Ok((work(&mut table, &past(&context))?, table)));
        let (result, table) = done.map_err(|error| failure(&context, &error))?;
        *place = Some(table);
        Ok(result)
    };
    tokio::task::spawn_blocking(blocking).await.map_err(lost_task)?
}

pub(in crate::action) async fn take_turn(context: &Context) -> Result<Vec<Arc<Message>>, ActionError> {
    let deeds: Vec<Deed> = context.news().filter(|message| message.sent_from != USER).map(deed).collect();
    let (count, last) = past(context).last().map_err(|error| failure(context, &error))?;
    if count > 0 && (deeds.is_empty() || last.observations.is_empty()) {
        return Ok(Vec::new());
    }
    let sitting = if at_table(context.clone(), |table, _| Ok(table.world.rewinds())).await? {
        at_table(context.clone(), move |table, past| table.take_turn(past, count, &last, deeds)).await?
    } else {
        Box::pin(once_only(context, count, last, deeds)).await?
    };
    if sitting.observations.is_empty() {
        let stage = context.work.stage.clone();
        let close = move || stage.table.lock().take().map(|mut table| table.world.close());
        tokio::task::spawn_blocking(close).await.map_err(lost_task)?;
    }
    report(context, &sitting);
    messages(context, count + 1, sitting)
}

/// A message with no data is a move in words.
fn deed(message: &Message) -> Deed {
    let (role, data) = (message.sent_from.clone(), &message.data);
    match data["name"].as_str().filter(|_| message.cause_by == WORLD_CALL) {
        Some(name) => Deed { role, call: Some(name.into()), action: data["arguments"].clone() },
        None => Deed { role, call: None, action: message.value() },
    }
}

/// The turn of a world that does not rewind is a step, which is not taken again unasked once it has been begun.
async fn once_only(
    context: &Context,
    count: usize,
    last: Sitting,
    mut deeds: Vec<Deed>,
) -> Result<Sitting, ActionError> {
    let (work, run) = (&context.work, context.work.stage.charter.run);
    if last.minutes.run.is_some_and(|other| other != run) {
        return Err(failure(context, &WorldError::Broken("it cannot be rewound, so its run cannot be forked".into())));
    }
    for doubts in 0u32.. {
        let (last, moves, (fault, faulted)) = (last.clone(), deeds.clone(), oneshot::channel());
        let turn = at_table(context.clone(), move |table, past| table.take_turn(past, count, &last, moves));
        let attempt = async move {
            let value = turn.await.and_then(|sitting| to_json(&sitting)).map_err(|error| drop(fault.send(error)));
            let result = Ok::<_, ActionError>(value.map_or(StepValue::InDoubt, StepValue::Data));
            Attempt { result, bill: Bill::Free, retry_after: None }
        };
        let key = work.lasting_key(&("world", run, count, doubts));
        match (work.step(key, OBSERVE.into(), Stakes::Once, attempt).await??, faulted.await) {
            (_, Ok(error)) => return Err(error),
            (StepValue::Data(sitting), _) => {
                let mut sitting: Sitting = serde_json::from_value(sitting)?;
                sitting.minutes.run = Some(run);
                return Ok(sitting);
            }
            _ => {}
        }
        let question = format!(
            "The world was interrupted in these moves, which may have taken effect. Accept to make them again, or reject to go on from how it now stands.\n\n{:#}",
            to_json(&deeds)?
        );
        if let Decision::Reject(_) = context.consult(Asking::ToolCall, question).await? {
            deeds.clear();
        }
    }
    Err(stale())
}

fn report(context: &Context, Sitting { text, minutes, observations }: &Sitting) {
    let returns: Vec<String> = minutes.returns.iter().map(|(role, sum)| format!("{role} {sum}")).collect();
    let returns = if returns.is_empty() { String::new() } else { format!("\nRewards: {}.", returns.join(", ")) };
    match &minutes.forfeit {
        Some(why) => context.report_failure(format!("{why}.{returns}")),
        None if observations.is_empty() => context.report(format!("{text}{returns}")),
        None => context.report("The world is not over: it waits for a move."),
    }
}

fn messages(context: &Context, number: usize, sitting: Sitting) -> Result<Vec<Arc<Message>>, ActionError> {
    let message = |cause: &str, to: Name, content: &str, data: Value| {
        context.message(cause.into(), [to].into(), content.into(), data)
    };
    let mut minutes = to_json(&sitting.minutes)?;
    minutes["turn"] = number.into();
    let told = sitting
        .observations
        .into_iter()
        .map(|(role, seen)| Ok(message(OBSERVE, role, &seen.view.text, to_json(&seen)?)));
    [Ok(message(NARRATE, NONE.into(), &sitting.text, minutes))].into_iter().chain(told).collect()
}

/// Answers a player's read, from the world as it stood when the round opened.
pub(in crate::action) async fn read(context: &Context, input: Value) -> Result<Value, ActionError> {
    let Deed { role, call, action } = serde_json::from_value(input)?;
    let answer = at_table(context.clone(), move |table, past| {
        let (count, last) = past.last()?;
        table.catch_up(past, count, &last)?;
        allowed(table.world.call(&role, &call.unwrap_or_default(), &action))
    });
    to_json(&answer.await?.map(|value| text_of(&value)))
}
