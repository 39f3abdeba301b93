//! Carrying out an order: a role's turn, from thought to message, or one job.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Instant};

use futures::FutureExt;
use serde_json::{Value, json};
use tracing::Span;

use super::{
    ActionError, Context, Stage,
    act::{act, is_due},
    declared, guest, plan,
    slot::Slot,
    window::fitted,
    work::Work,
    world,
};
use crate::{
    answer::choice_schema,
    message::{Message, PLAN},
    model::Shape,
    protocol::{JobOrder, JobResult, JobSpec, Order, Outcome, TurnResult},
    role::{Observation, Thought, think},
    telemetry::{Meter, Side, spans},
    text::excerpt,
};

/// How much of its history a role is shown when it chooses an action: messages, and characters of each.
const RECENT: (usize, usize) = (12, 1_500);

/// Dropping the future gives the work up. A step that it has in flight is still finished and recorded.
pub(crate) async fn perform(stage: Arc<Stage>, order: Order, observation: Observation) -> Outcome {
    let meter = Meter::of(Side::Worker, &stage.charter.team.roles[order.work.seat as usize]);
    let (lease, id, turn_span, slot) = (order.lease, order.work, order.trace, Slot::new(meter));
    let mut held = Held {
        work: Arc::new(Work {
            stage,
            lease,
            id,
            turn_span,
            slot,
            scratch: Default::default(),
            floor: Default::default(),
        }),
        is_done: false,
    };
    let (work, began) = (held.work.clone(), Instant::now());
    work.slot.take(&work.stage, lease).await;
    let context = Context {
        work: work.clone(),
        span: Span::none(),
        action: None,
        observation,
        feedback: order.job.as_ref().and_then(|job| job.feedback.clone()),
        job: order.job.clone(),
        task: None,
    };
    let outcome = async {
        match order.job {
            Some(job) => Box::pin(do_job(context, &job)).await.map(Outcome::Job),
            None => take_turn(context).await.map(|result| Outcome::Turn(Arc::new(result))),
        }
    };
    let outcome =
        AssertUnwindSafe(outcome).catch_unwind().await.unwrap_or_else(|panic| Err(ActionError::panicked(&*panic)));
    held.is_done = true;
    if id.job.is_none() {
        work.slot.meter.turn(began.elapsed());
    }
    outcome.unwrap_or_else(|error| {
        work.log(&format!("its work stopped: {}", error.kind()));
        error.into_outcome(std::mem::take(&mut work.scratch.lock().steps))
    })
}

/// Frees the slot when the work ends, however long its steps or a user's tasks keep the rest.
struct Held {
    work: Arc<Work>,
    is_done: bool,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.work.slot.give_up();
        self.work.slot.meter.reassigned((!self.is_done).into());
    }
}

/// Passes `result` on, and ends the span that the context has had.
fn close_span<T>(context: &mut Context, result: Result<T, ActionError>) -> Result<T, ActionError> {
    let span = std::mem::replace(&mut context.span, Span::none());
    result.inspect_err(|error| spans::failed(&span, error.kind(), error))
}

async fn take_turn(mut context: Context) -> Result<TurnResult, ActionError> {
    let work = context.work.clone();
    let (mut result, mut letters) = (TurnResult::default(), Vec::new());
    for taken in 0.. {
        let thought = think(work.role(), taken);
        if thought != Thought::Done && !result.answers.is_empty() {
            context.observation.history.tail = Some(Arc::new(result.answers.clone()));
        }
        context.action = None;
        context.action = match thought {
            Thought::Act(index) => Some(index),
            Thought::Choose => {
                context.span = work.tracer().action("choose");
                let choice = Box::pin(choose(&context)).await;
                close_span(&mut context, choice).map_err(|error| error.within(&context.action_name()))?
            }
            Thought::Plan => {
                context.span = work.tracer().action(PLAN);
                let planned = Box::pin(plan::carry_out(context.clone())).await;
                (result.answers, result.private) =
                    close_span(&mut context, planned).map_err(|error| error.within(PLAN))?;
                None
            }
            Thought::Done => None,
        };
        let Some(action) = context.action.map(|index| &work.role().actions[index]) else { break };
        if !is_due(&context, action).map_err(|error| error.within(&action.name))? {
            continue;
        }
        context.span = work.tracer().action(&action.name);
        work.scratch.lock().steps.clear();
        let acted = act(&context, action).await;
        let acted = close_span(&mut context, acted).map_err(|error| error.within(&action.name))?;
        letters.extend(acted.letters);
        result.answers.extend(work.scratch.lock().summary.take());
        result.private = result.answers.len() as u32;
        result.answers.extend(acted.answers);
    }
    // What a model sent with a tool was promised delivery, whichever action it was in.
    result.answers.splice(result.private as usize..result.private as usize, letters);
    let mut scratch = work.scratch.lock();
    (result.files, result.report) = (std::mem::take(&mut scratch.files), scratch.report.take());
    Ok(result)
}

/// What a role is shown when it chooses or plans: its latest messages, and its actions without their prompts.
pub(super) fn outlook(context: &Context) -> Value {
    let brief = |m: &Message| json!({ "sent_from": m.sent_from, "cause_by": m.cause_by, "content": excerpt(&m.content, RECENT.1) });
    let menu =
        context.role().actions.iter().map(|action| json!({ "name": action.name, "description": action.description }));
    json!({ "recent": context.recent(RECENT.0).map(brief).collect::<Value>(), "actions": menu.collect::<Value>() })
}

async fn choose(context: &Context) -> Result<Option<usize>, ActionError> {
    let actions = &context.role().actions;
    let prompt = context.render(include_str!("choose.jinja"), &outlook(context))?;
    let names: Vec<&str> = actions.iter().map(|action| &*action.name).collect();
    context.ask(prompt).until(Shape::Json(Arc::new(choice_schema(&names))), "", |reply| reply.choice(&names)).await
}

async fn do_job(mut context: Context, job: &JobOrder) -> Result<JobResult, ActionError> {
    context.action = Some(job.action as usize);
    let work = context.work.clone();
    let action = work
        .role()
        .actions
        .get(job.action as usize)
        .ok_or_else(|| ActionError::blameless("its role has no such action"))?;
    let name = if job.spec.kind.as_ref().is_some_and(|kind| *kind == plan::TASK) {
        job.spec.input[0]["action"].as_str().unwrap_or(PLAN)
    } else {
        &action.name
    };
    context.span = work.tracer().job(name, &job.spec, work.id.job.map_or(0, |job| job.index));
    let input = || job.spec.input.clone();
    let output = match &job.spec.kind {
        Some(kind) if *kind == plan::TASK => plan::do_task(context.clone(), input()).await,
        Some(kind) if *kind == JobSpec::ASK => guest::ask(&context, input()).await,
        Some(kind) if *kind == world::READ => world::read(&context, input()).await,
        Some(kind) => fitted(&context, || work.stage.toolkit.run_job(kind, context.clone(), input())).await,
        None => fitted(&context, || declared::job(&context, action, input())).await,
    };
    Ok(JobResult {
        output: Arc::new(close_span(&mut context, output)?),
        files: std::mem::take(&mut context.work.scratch.lock().files),
    })
}
