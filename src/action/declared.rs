//! The actions that a team describes without code: `prompt`, `reply`, `run` and `human`, and what may go with them.

use std::mem::take;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ActionError, Answer, Context, Job, answer::to_json, memory::LONGEST, work::Letter};
use crate::{
    answer::Reply,
    message::Name,
    model::{Image, Shape},
    protocol::FilePath,
    sandbox::Command,
    team::Action,
    text::{excerpt, text_of},
    world::referee,
};

/// One answer.
#[derive(Serialize, Deserialize)]
struct Said {
    content: String,
    data: Value,
}

/// The output of a `for_each`'s job.
#[derive(Serialize, Deserialize)]
struct Done {
    #[serde(flatten)]
    said: Said,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    letters: Vec<Letter>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    memories: Vec<String>,
}

pub(super) async fn act(context: &Context, action: &Action) -> Result<Answer, ActionError> {
    let Said { content, data } = match &action.for_each {
        Some(items) => Box::pin(for_each(context, action, items)).await?,
        None if context.work.stage.charter.team.is_move(action) => Box::pin(make_move(context, action)).await?,
        None => say(context, action, Value::Null).await?,
    };
    Ok(Answer { data, ..Answer::text(content) })
}

/// A model that finds no move that is allowed passes, where the world lets it.
async fn make_move(context: &Context, action: &Action) -> Result<Said, ActionError> {
    let data = match say(context, action, Value::Null).await {
        Err(error) if error.is_bad_answer() => context.view().and_then(|told| told.view.pass).ok_or(error)?,
        said => said?.data,
    };
    Ok(Said { content: text_of(&data), data })
}

/// Does one item of a `for_each`.
pub(super) async fn job(context: &Context, action: &Action, item: Value) -> Result<Value, ActionError> {
    let after = context
        .after::<Said>()?
        .into_iter()
        .map(|(id, said)| json!({ "id": id, "content": said.content, "data": said.data }));
    let said = say(context, action, json!({ "item": item, "after": after.collect::<Value>() })).await?;
    let scratch = &mut *context.work.scratch.lock();
    Ok(serde_json::to_value(Done { said, letters: take(&mut scratch.outbox), memories: take(&mut scratch.memories) })?)
}

/// One answer, between recalling and remembering.
async fn say(context: &Context, action: &Action, mut extra: Value) -> Result<Said, ActionError> {
    if let Some(query) = &action.recall {
        extra["memories"] =
            Box::pin(context.recall(&context.render_key("`recall`", query, extra.clone())?)).await?.into();
    }
    let Some(memory) = &action.remember else { return answer(context, action, extra).await };
    let said = Box::pin(answer(context, action, extra.clone())).await?;
    (extra["answer"], extra["data"]) = (said.content.as_str().into(), said.data.clone());
    let text = context.render_key("`remember`", memory, extra)?;
    if text.len() > LONGEST {
        context.notice(&format!("only the first {} KiB are remembered", LONGEST >> 10));
    }
    let text = &text[..text.floor_char_boundary(LONGEST)];
    if context.is_gated() {
        context.work.scratch.lock().memories.push(text.into());
    } else {
        Box::pin(context.remember(text)).await?;
    }
    Ok(said)
}

async fn answer(context: &Context, action: &Action, extra: Value) -> Result<Said, ActionError> {
    if let Some(words) = &action.run {
        return Box::pin(run(context, words, extra)).await;
    }
    // Before the model is asked, so that a bad path costs nothing.
    let path = action
        .file
        .as_ref()
        .map(|file| FilePath::new(&context.render_key("`file`", file, extra.clone())?).map_err(ActionError::blameless));
    let path = path.transpose()?;
    let view = context.view_of_move().map(|told| told.view);
    let schema = match &view {
        Some(view) => {
            Some(referee::space(&view.space).map_err(|error| ActionError::blameless(error.to_string()))?.of_moves())
        }
        None => context.work.stage.schema(context.work.id.seat, context.action.unwrap_or_default())?,
    };
    let from_data =
        |data: Value| Said { content: if path.is_some() { format!("{data:#}\n") } else { data.to_string() }, data };
    let from_text = |content| Said { content, data: Value::Null };
    let said = if let Some(reply) = &action.reply {
        let text = context.render_key("`reply`", reply, extra)?;
        match &schema {
            Some(schema) => from_data(
                Reply::whole(text)
                    .json(schema)
                    .map_err(|unfit| ActionError::blameless(format!("its reply is unusable: {unfit}")))?,
            ),
            None => from_text(text),
        }
    } else if let Some(question) = &action.human {
        let (question, mut complaint) = (context.render_key("`human`", question, extra)?, String::new());
        loop {
            let text = Box::pin(context.ask_user(format!("{complaint}{question}"))).await?;
            match schema.as_ref().map(|schema| (Reply::whole(&*text).json(schema), &schema.source)) {
                None => break from_text(text),
                Some((Ok(data), _)) => break from_data(data),
                Some((Err(_), schema)) if let Some(choices) = schema.get("enum") => {
                    complaint = format!("That answer cannot be used. It must be one of {choices}\n\n");
                }
                Some((Err(unfit), schema)) => {
                    complaint = format!("That answer cannot be used, as {unfit}. It must fit {schema}\n\n");
                }
            }
        }
    } else {
        let mut ask =
            context.ask(context.render_key("`prompt`", action.prompt.as_deref().unwrap_or_default(), extra.clone())?);
        // Boxed, so that a turn without a model does not carry the room for one.
        Box::pin(async {
            for path in &action.images {
                ask = ask.image(image(context, &context.render_key("`images`", path, extra.clone())?).await?);
            }
            if let Some(base64) = view.and_then(|view| view.image) {
                let image = data_encoding::BASE64.decode(base64.as_bytes()).ok().and_then(Image::new);
                ask = ask.image(image.ok_or_else(|| {
                    ActionError::blameless("the world's image is not a PNG, JPEG, GIF or WebP in Base64")
                })?);
            }
            match (&schema, &path) {
                (Some(schema), _) => {
                    ask.until(Shape::Json(schema.source.clone()), "", |reply| reply.json(schema)).await.map(from_data)
                }
                (None, Some(path)) => ask.code(path).await.map(from_text),
                (None, None) => ask.text().await.map(from_text),
            }
        })
        .await?
    };
    if let Some(path) = &path {
        context.write(path, said.content.as_str())?;
    }
    Ok(said)
}

async fn image(context: &Context, path: &str) -> Result<Image, ActionError> {
    let bytes =
        context.read_bytes(path).await?.ok_or_else(|| ActionError::blameless(format!("the run has no file {path}")))?;
    Image::new(bytes).ok_or_else(|| ActionError::blameless(format!("{path} is not a PNG, JPEG, GIF or WebP image")))
}

async fn run(context: &Context, words: &[String], extra: Value) -> Result<Said, ActionError> {
    let words: Vec<String> =
        words.iter().map(|word| context.render_key("`run`", word, extra.clone())).collect::<Result<_, _>>()?;
    let output = context.run(Command::new(words)).await?;
    Ok(Said { content: output.in_words(), data: to_json(&output)? })
}

async fn for_each(context: &Context, action: &Action, items: &str) -> Result<Said, ActionError> {
    let done: Vec<Done> = context.jobs(plan(context, action, items).map_err(ActionError::blameless)?).await?;
    let take_over = |Done { said, letters, memories }| {
        let mut scratch = context.work.scratch.lock();
        scratch.outbox.extend(letters);
        scratch.memories.extend(memories);
        said
    };
    let answers: Vec<Said> = done.into_iter().map(take_over).collect();
    let content = answers.iter().map(|said| said.content.trim_end()).collect::<Vec<_>>().join("\n\n");
    let data = answers
        .into_iter()
        .map(|said| if action.output.is_some() || action.run.is_some() { said.data } else { said.content.into() })
        .collect();
    Ok(Said { content, data })
}

/// A job for each item. Without an `id`, a word or number is its own id, and anything else goes by its place from 0.
fn plan(context: &Context, action: &Action, items: &str) -> Result<Vec<Job>, String> {
    let compile = |key: &'static str, source| {
        let explain = move |error| format!("in `{key}`, {error}");
        let expression = context.work.stage.templates.expression(source).map_err(explain)?;
        Ok::<_, String>(move |extra| expression(context.variables(extra)).map_err(explain))
    };
    let items = match compile("for_each", items)?(Value::Null)? {
        Value::Array(items) => items,
        other => return Err(format!("`for_each` needs a list, and got {}", excerpt(&other.to_string(), 80))),
    };
    let (id, after) = (
        action.id.as_deref().map(|id| compile("id", id)).transpose()?,
        action.after.as_deref().map(|after| compile("after", after)).transpose()?,
    );
    let name = |value: &Value| Name::from(value.as_str().map_or_else(|| value.to_string(), |text| excerpt(text, 1024)));
    let job = |(index, item): (usize, Value)| {
        let id = match &id {
            Some(id) => name(&id(json!({ "item": item }))?),
            None if item.is_string() || item.is_number() => name(&item),
            None => index.to_string().into(),
        };
        let after = match after.as_ref().map(|after| after(json!({ "item": item }))).transpose()? {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(ids)) => ids.iter().map(name).collect(),
            Some(one) => vec![name(&one)],
        };
        Ok(Job { kind: None, seat: None, id, input: to_json(&item).map_err(|error| error.to_string())?, after })
    };
    items.into_iter().enumerate().map(job).collect()
}
