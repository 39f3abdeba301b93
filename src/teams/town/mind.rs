//! A resident's mind. Its memories are its own messages, so they are journalled, replicated and forked with its history.

use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::world::{DAY, Situation};
use crate::{ActionError, Answer, Context, Meaning, schema_for, world::View};

/// A resident reflects once what it has perceived since it last did adds up to this importance.
const REFLECT_AFTER: u32 = 150;
/// How many memories a reflection looks at.
const PONDERED: usize = 30;
const INSIGHT_LASTS: u32 = 30 * DAY;
/// Of an event that the model would not rate, and of an insight.
const USUAL_IMPORTANCE: u32 = 5;
const FADING_AN_HOUR: f32 = 0.99;

#[derive(Serialize, Deserialize)]
struct Memory {
    text: String,
    importance: u32,
    minute: u32,
    meaning: Meaning,
}

/// The data of a message that adds memories.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Gain {
    Events(Vec<Memory>),
    Insights(Vec<Memory>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ratings {
    #[schemars(inner(range(min = 1, max = 10)))]
    importance: Vec<u32>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Questions {
    #[schemars(length(min = 1, max = 3), inner(length(min = 1, max = 200)))]
    questions: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Insights {
    #[schemars(length(max = 5))]
    insights: Vec<Insight>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Insight {
    #[schemars(length(min = 1, max = 200))]
    insight: String,
    #[schemars(length(max = 5))]
    evidence: Vec<usize>,
}

fn situation(context: &Context) -> Result<(View, Situation), ActionError> {
    let view = context.view().ok_or_else(|| ActionError::new("it is not this resident's turn"))?.view;
    let situation = Situation::deserialize(&view.observation)?;
    Ok((view, situation))
}

/// A day goes on whatever a model makes of one question.
fn or_else<T>(answer: Result<T, ActionError>, otherwise: T) -> Result<T, ActionError> {
    answer.or_else(|error| if error.is_bad_answer() { Ok(otherwise) } else { Err(error) })
}

fn gains(context: &Context) -> impl DoubleEndedIterator<Item = Gain> {
    let own = context.sent_by(context.role().name());
    own.filter(|message| ["events", "insights"].iter().any(|kind| message.data.get(kind).is_some()))
        .filter_map(|message| message.data_as().ok())
}

fn memories(context: &Context, now: u32) -> Vec<Memory> {
    let lasting = |gain| match gain {
        Gain::Events(events) => events,
        Gain::Insights(insights) => {
            insights.into_iter().filter(|insight| now - insight.minute < INSIGHT_LASTS).collect()
        }
    };
    gains(context).flat_map(lasting).collect()
}

async fn memorise(context: &Context, minute: u32, rated: Vec<(String, u32)>) -> Result<Vec<Memory>, ActionError> {
    let memory = async |(text, importance): (String, u32)| {
        Ok(Memory { meaning: context.meaning(&text).await?, text, importance, minute })
    };
    try_join_all(rated.into_iter().map(memory)).await
}

fn told(gain: &Gain) -> Result<Answer, ActionError> {
    let (Gain::Events(memories) | Gain::Insights(memories)) = gain;
    Answer::text(memories.iter().map(|memory| &*memory.text).collect::<Vec<_>>().join("\n")).data(gain)
}

/// The best by recency, importance and relevance, each scaled from 0 to 1 over all the memories.
fn ranked<'a>(memories: &'a [Memory], cue: &Meaning, now: u32, most: usize) -> Vec<&'a str> {
    let measures: [&dyn Fn(&Memory) -> f32; 3] = [
        &|memory| FADING_AN_HOUR.powf((now - memory.minute) as f32 / 60.0),
        &|memory| memory.importance as f32,
        &|memory| memory.meaning.similarity(cue),
    ];
    let mut scored: Vec<(f32, &str)> = memories.iter().map(|memory| (0.0, &*memory.text)).collect();
    for measure in measures {
        let values: Vec<f32> = memories.iter().map(measure).collect();
        let (low, high) =
            values.iter().fold((f32::MAX, f32::MIN), |(low, high), value| (low.min(*value), high.max(*value)));
        scored
            .iter_mut()
            .zip(values)
            .for_each(|(score, value)| score.0 += (value - low) / (high - low).max(f32::EPSILON));
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(most).map(|(_, text)| text).collect()
}

/// Rates all the new events in one call.
pub(super) async fn perceive(context: Context) -> Result<Answer, ActionError> {
    let (_, Situation { minute, events, .. }) = situation(&context)?;
    let mut schema = schema_for::<Ratings>();
    for bound in ["minItems", "maxItems"] {
        schema["properties"]["importance"][bound] = events.len().into();
    }
    let ask = context.ask(context.prompt(&json!({ "events": events }))?);
    let ratings = ask.json_where(schema, |ratings: Ratings| Ok(ratings.importance)).await;
    let ratings = or_else(ratings, vec![USUAL_IMPORTANCE; events.len()])?;
    told(&Gain::Events(memorise(&context, minute, events.into_iter().zip(ratings).collect()).await?))
}

/// Once enough has happened: asks what it raises, and answers each question with insights that name their evidence.
pub(super) async fn reflect(context: Context) -> Result<Option<Answer>, ActionError> {
    let fresh =
        gains(&context).rev().map_while(|gain| if let Gain::Events(events) = gain { Some(events) } else { None });
    if fresh.flatten().map(|memory| memory.importance).sum::<u32>() < REFLECT_AFTER {
        return Ok(None);
    }
    let now = situation(&context)?.1.minute;
    let all = memories(&context, now);
    let latest: Vec<&str> = all[all.len().saturating_sub(PONDERED)..].iter().map(|memory| &*memory.text).collect();
    let asked = context.ask(context.prompt(&json!({ "memories": latest, "question": null }))?).json().await;
    let mut found = Vec::new();
    for question in or_else(asked, Questions::default())?.questions {
        let shown = ranked(&all, &context.meaning(&question).await?, now, PONDERED);
        let answer = context.ask(context.prompt(&json!({ "memories": shown, "question": question }))?).json().await;
        for Insight { insight, evidence } in or_else(answer, Insights::default())?.insights {
            let cited = evidence.into_iter().filter_map(|number| shown.get(number.checked_sub(1)?));
            let grounds: String = cited.map(|text| format!(" [{}]", &text[..text.floor_char_boundary(80)])).collect();
            found.push((insight + &grounds, USUAL_IMPORTANCE));
        }
    }
    told(&Gain::Insights(memorise(&context, now, found).await?)).map(Some)
}

/// Plans the day or says a line, with the memories that the moment calls up.
pub(super) async fn decide(context: Context) -> Result<Answer, ActionError> {
    let (view, Situation { minute, cue, .. }) = situation(&context)?;
    let (all, most) =
        (memories(&context, minute), context.role().long_term_memory().map_or(0, |memory| memory.limit.into()));
    let called_up = if all.is_empty() { Vec::new() } else { ranked(&all, &context.meaning(&cue).await?, minute, most) };
    let ask = context.ask(context.prompt(&json!({ "memories": called_up }))?);
    let choice: Value = or_else(ask.json_where(view.space, Ok).await, view.pass.unwrap_or_default())?;
    Answer::text(choice["say"].as_str().map_or_else(|| choice.to_string(), Into::into)).data(&choice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_recency_importance_and_relevance_lifts_a_memory() {
        let meaning = |base64: &str| Meaning::try_from(base64.to_owned()).unwrap();
        let memory = |text: &str, importance, minute, base64| Memory {
            text: text.into(),
            importance,
            minute,
            meaning: meaning(base64),
        };
        let (near, far) = ("fwA=", "AH8=");
        for lifted in [memory("it", 1, 600, far), memory("it", 9, 0, far), memory("it", 1, 0, near)] {
            assert_eq!(ranked(&[memory("dull", 1, 0, far), lifted], &meaning(near), 600, 1), ["it"]);
        }
    }
}
