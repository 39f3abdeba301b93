//! `plan_and_act`: the role's model plans tasks, which run as jobs, and plans again around those that fail.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    ActionError, Context, Job,
    act::{Acted, act, is_due},
    answer::to_json,
    error::Trouble,
    gate,
    turn::outlook,
};
use crate::{
    answer::schema_for,
    message::{Message, NONE, PLAN},
    text::abridged,
};

/// The kind of a task's job, which no host can register.
pub(super) const TASK: &str = "<task>";
const MOST_PLANS: usize = 4;
const TRIES_AT_A_TASK: usize = 2;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Plan {
    #[schemars(length(min = 1, max = 64))]
    tasks: Vec<Task>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Task {
    #[schemars(length(min = 1, max = 64))]
    id: String,
    action: String,
    instruction: String,
    #[serde(default)]
    after: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Done {
    id: String,
    result: Arc<str>,
}

/// A task's input: the task, and those of earlier plans that it comes after.
type Assignment = (Task, Vec<Done>);
/// Its messages, or why it has none.
type Fate = Result<Vec<Arc<Message>>, String>;

/// The turn's answers, and how many of them are not published: the plans, and what the tasks but the last gave.
pub(super) async fn carry_out(context: Context) -> Result<(Vec<Arc<Message>>, u32), ActionError> {
    let (mut private, mut public, mut done, mut failures) =
        (Vec::new(), Vec::new(), Vec::<Done>::new(), Vec::<String>::new());
    for _ in 0..MOST_PLANS {
        let propose = |context| draft(context, &done, &failures);
        let plan =
            if context.is_gated() { gate::approved(&context, propose).await } else { propose(context.clone()).await }?
                .answers;
        let Plan { tasks } = plan[0].data_as()?;
        context.notice(&plan[0].content);
        private.extend(plan);
        let fates = match context.jobs::<Fate>(jobs(&tasks, &done)?).await {
            Ok(fates) => fates,
            // Tasks that wrote one file cannot be told apart, so none of them stands.
            Err(error) => vec![Err(survivable(error)?); tasks.len()],
        };
        failures.clear();
        let last = fates.iter().all(Result::is_ok).then(|| tasks.len() - 1);
        for (place, (task, fate)) in tasks.into_iter().zip(fates).enumerate() {
            match fate {
                Ok(mut messages) => {
                    done.push(Done { id: task.id, result: result_of(&messages) });
                    // What its model sent with a tool was promised delivery.
                    private.extend(messages.pop_if(|_| Some(place) != last));
                    public.extend(messages);
                }
                Err(why) => failures.push(format!("`{}` ({}) failed: {why}", task.id, task.instruction)),
            }
        }
        if failures.is_empty() {
            let count = private.len() as u32;
            return Ok(([private, public].concat(), count));
        }
    }
    Err(ActionError::new(format!("{MOST_PLANS} plans went wrong; in the last, {}", failures[0])))
}

fn result_of(messages: &[Arc<Message>]) -> Arc<str> {
    messages.last().map(|message| message.content.clone()).unwrap_or_default()
}

/// The words of an error that another plan or another try may get round.
fn survivable(error: ActionError) -> Result<String, ActionError> {
    if matches!(error.0, Trouble::Halted(_) | Trouble::Panicked(_)) {
        Err(error)
    } else {
        Ok(abridged(error.to_string(), 4_000))
    }
}

/// A plan, as the one message that a gate can put to a person.
async fn draft(context: Context, done: &[Done], failures: &[String]) -> Result<Acted, ActionError> {
    let (role, mut view, mut schema) = (context.role(), outlook(&context), schema_for::<Plan>());
    (view["done"], view["failures"]) = (to_json(&done)?, failures.into());
    schema["properties"]["tasks"]["items"]["properties"]["action"]["enum"] =
        role.actions.iter().map(|action| &*action.name).collect();
    let accept = |plan: Plan| {
        let mut ids: std::collections::HashSet<&str> = done.iter().map(|task| &*task.id).collect();
        match plan.tasks.iter().find(|task| !ids.insert(&task.id)) {
            Some(twin) => Err(format!("the id `{}` is taken", twin.id)),
            None => Job::check(&jobs(&plan.tasks, done).map_err(|error| error.to_string())?),
        }
        .map(|()| plan)
    };
    let plan = context.ask(context.render(include_str!("plan.jinja"), &view)?).json_where(schema, accept).await?;
    let line = |Task { id, action, instruction, after }: &Task| {
        format!(
            "- {id} ({action}{}{}): {instruction}",
            if after.is_empty() { "" } else { ", after " },
            after.join(", ")
        )
    };
    let content = plan.tasks.iter().map(line).collect::<Vec<_>>().join("\n");
    Ok(Acted::answering(vec![context.message(PLAN.into(), [NONE.into()].into(), content.into(), to_json(&plan)?)]))
}

fn jobs(tasks: &[Task], done: &[Done]) -> Result<Vec<Job>, ActionError> {
    let job = |task: &Task| {
        let earlier: Vec<Done> = done.iter().filter(|done| task.after.contains(&done.id)).cloned().collect();
        let open = task.after.iter().filter(|id| earlier.iter().all(|done| done.id != **id)).map(String::as_str);
        Ok(Job::new(TASK, task.id.as_str(), &(task, &earlier))?.after(open))
    };
    tasks.iter().map(job).collect()
}

/// A task that fails is tried again with that in its working memory, and leaves no files. One that has changed the
/// world is not tried again.
pub(super) async fn do_task(mut context: Context, input: Value) -> Result<Value, ActionError> {
    let (task, mut after): Assignment = serde_json::from_value(input)?;
    for (id, fate) in context.after::<Fate>()? {
        let Ok(messages) = fate else { return to_json(&Fate::Err(format!("it comes after `{id}`"))) };
        after.push(Done { id: id.to_string(), result: result_of(&messages) });
    }
    let work = context.work.clone();
    let found = work.role().actions.iter().enumerate().find(|(_, action)| action.name == &*task.action);
    let (index, action) = found.ok_or_else(|| ActionError::blameless("its role has no such action"))?;
    (context.action, context.task) =
        (Some(index), Some(Arc::new(json!({ "id": task.id, "instruction": task.instruction, "after": after }))));
    if !is_due(&context, action)? {
        return to_json(&Fate::Ok(Vec::new()));
    }
    let mut failure = String::new();
    for _ in 0..TRIES_AT_A_TASK {
        context.feedback = Some(context.render(include_str!("task.jinja"), &json!({}))?.into());
        failure = match act(&context, action).await.map(|acted| [acted.letters, acted.answers].concat()) {
            Ok(messages)
                if action.run.is_none()
                    || messages.iter().all(|message| message.data["exit_code"].as_i64().unwrap_or(0) == 0) =>
            {
                return to_json(&Fate::Ok(messages));
            }
            Ok(messages) => abridged(result_of(&messages).to_string(), 4_000),
            Err(error) => survivable(error)?,
        };
        context.note(format!("An earlier try at this task failed: {failure}"));
        let scratch = &mut *work.scratch.lock();
        (scratch.files, scratch.outbox) = Default::default();
        // What the jobs of a `for_each` have done is not known here.
        if !scratch.deeds.is_empty() || (action.for_each.is_some() && action.hosts_tools().next().is_some()) {
            failure += &scratch.deeds_in_words();
            break;
        }
    }
    to_json(&Fate::Err(failure))
}
