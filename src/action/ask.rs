//! Asking a model for an answer of some form, and asking again, with the reason, while it does not have it.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ActionError, Context, call::call, error::Trouble, tools::Kit, work::Draft};
use crate::{
    answer::{Finish, Reply, Schema, Unfit, language_of, schema_for},
    message::MAX_TEXT,
    model::{Image, ModelRequest, Shape},
    team::Role,
    text::excerpt,
};

/// How often one question is put before its action fails.
const TRIES: u32 = 3;

/// A question for the action's model, from [`Context::ask`]. The model may use the action's tools before it
/// answers. Every call, of either, is a recorded step.
#[must_use = "nothing is asked until a form of answer is chosen and awaited"]
#[derive(Debug)]
pub struct Ask<'a> {
    context: &'a Context,
    prompt: String,
    max_tokens: Option<NonZeroU32>,
    temperature: Option<f64>,
    images: Vec<Image>,
    /// Whether it is the runtime's own question, to which the action's settings do not apply.
    is_aside: bool,
}

impl<'a> Ask<'a> {
    pub(super) fn new(context: &'a Context, prompt: String) -> Self {
        Self { is_aside: false, ..Self::aside(context, prompt + context.feedback.as_deref().unwrap_or_default()) }
    }

    pub(super) fn aside(context: &'a Context, prompt: String) -> Self {
        Self { context, prompt, max_tokens: None, temperature: None, images: Vec::new(), is_aside: true }
    }

    /// Shows the model an image too.
    pub fn image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }

    /// Sets the longest answer, where the action has no `max_tokens` of its own.
    pub fn max_tokens(self, most: u32) -> Self {
        Self { max_tokens: NonZeroU32::new(most), ..self }
    }

    /// Sets the sampling temperature, where the action has none of its own.
    pub fn temperature(self, temperature: f64) -> Self {
        Self { temperature: Some(temperature), ..self }
    }

    /// The reply as text, without its reasoning. The user is told if it is empty or reached the token limit.
    ///
    /// # Errors
    /// When three replies in a row are refusals or hold only reasoning, or the model cannot be called.
    pub async fn text(self) -> Result<String, ActionError> {
        let (text, finish) = self.until(Shape::Text, "", |reply| Ok((reply.text()?.to_owned(), reply.finish))).await?;
        if finish == Finish::Length {
            self.context.notice("its answer was cut off at `max_tokens`");
        } else if text.trim().is_empty() {
            self.context.notice("its answer is empty");
        }
        Ok(text)
    }

    /// The JSON in the reply, as a `T`.
    ///
    /// # Errors
    /// When three replies in a row hold no `T`, or the model cannot be called.
    pub async fn json<T: DeserializeOwned + JsonSchema>(self) -> Result<T, ActionError> {
        self.json_where(schema_for::<T>(), Ok).await
    }

    /// JSON that fits `schema` and that `accept` takes. The reason that it gives for refusing goes to the model.
    ///
    /// # Errors
    /// When the schema is invalid, three replies in a row do not pass, or the model cannot be called.
    pub async fn json_where<T: DeserializeOwned, U>(
        self,
        schema: Value,
        accept: impl Fn(T) -> Result<U, String>,
    ) -> Result<U, ActionError> {
        let schema = Schema::compile(schema).map_err(ActionError::blameless)?;
        let read = |reply: &Reply| {
            let value = serde_json::from_value(reply.json(&schema)?)
                .map_err(|error| Unfit::Schema(excerpt(&error.to_string(), 200)))?;
            accept(value).map_err(Unfit::Rejected)
        };
        self.until(Shape::Json(schema.source.clone()), "", read).await
    }

    /// The text of the file at `path`, from the reply's code block for it. Nothing is written.
    ///
    /// # Errors
    /// When three replies in a row hold no complete block, or the model cannot be called.
    pub async fn code(self, path: &str) -> Result<String, ActionError> {
        self.code_where(path, |_| Ok(())).await
    }

    /// The same, where `accept` takes the text. The reason that it gives for refusing goes to the model.
    ///
    /// # Errors
    /// When three replies in a row do not pass, or the model cannot be called.
    pub async fn code_where(
        self,
        path: &str,
        accept: impl Fn(&str) -> Result<(), String>,
    ) -> Result<String, ActionError> {
        let read =
            |reply: &Reply| reply.code(path).and_then(|code| accept(&code).map(|()| code).map_err(Unfit::Rejected));
        let instruction = format!("\nAnswer with the whole of {path} in one fenced code block.");
        self.until(Shape::Code(language_of(path)), &instruction, read).await
    }

    pub(super) async fn until<T>(
        &self,
        shape: Shape,
        instruction: &str,
        read: impl Fn(&Reply) -> Result<T, Unfit>,
    ) -> Result<T, ActionError> {
        let (work, mut request) = (&self.context.work, self.request(shape, instruction)?);
        let calls = self.context.view_of_move().map(|told| told.calls).unwrap_or_default();
        let granting = self.context.action().filter(|action| !self.is_aside && action.tools.len() + calls.len() > 0);
        let mut kit = match granting {
            Some(action) => Some(Box::pin(Kit::grant(self.context, action, calls, &mut request)).await?),
            None => None,
        };
        let mut steps = Vec::new();
        loop {
            let key = work.key(&request);
            let edit = work.scratch.lock().edit.clone().filter(|edit| edit.question == key);
            if let Some(Draft { text, .. }) = edit {
                return read(&Reply::whole(text))
                    .map_err(|unfit| ActionError(Trouble::BadAnswer(unfit.to_string(), Vec::new())));
            }
            let reply = match (call(self.context, key, &request).await, &mut kit) {
                (Err(ActionError(Trouble::Overflow(..))), Some(kit)) if kit.make_room(&mut request) => continue,
                (Ok(reply), Some(kit)) if !reply.tool_calls.is_empty() => {
                    if Box::pin(kit.answer(&reply, &mut request)).await? {
                        continue;
                    }
                    let message = format!(
                        "the model still calls tools after {} steps; a higher `max_steps` may help",
                        request.exchanges.len()
                    );
                    return Err(ActionError(Trouble::BadAnswer(message, vec![key])));
                }
                (reply, _) => reply?,
            };
            steps.push(key);
            let unfit = match read(&reply) {
                Ok(answer) => {
                    work.scratch.lock().draft = (self.context.is_gated() && !self.is_aside)
                        .then(|| Draft { question: steps[0], text: editable(&reply, &request.shape) });
                    return Ok(answer);
                }
                Err(unfit) => unfit,
            };
            if steps.len() == TRIES as usize {
                let hint = if unfit == Unfit::TokenLimit { "; a higher `max_tokens` may help" } else { "" };
                let message =
                    format!("the model gave no usable answer in {TRIES} tries; as for the last, {unfit}{hint}");
                return Err(ActionError(Trouble::BadAnswer(message, steps)));
            }
            self.context.notice(&format!("asking again, as the answer was unusable: {unfit}"));
            // The bad answer is not shown again: a small model would copy it, and a large one does not need it.
            request.prompt = format!(
                "{}\n\nAn earlier answer to this could not be used: {unfit}. Answer again, in full.",
                self.prompt
            );
        }
    }

    fn request(&self, shape: Shape, instruction: &str) -> Result<ModelRequest, ActionError> {
        let action = self.context.action().filter(|_| !self.is_aside);
        let model = self
            .context
            .model()
            .ok_or_else(|| ActionError::blameless("it needs a model, and the team names none"))?
            .clone();
        if self.prompt.len() > MAX_TEXT {
            return Err(ActionError::blameless(format!("its prompt is larger than {} MiB", MAX_TEXT >> 20)));
        }
        let mut request = ModelRequest::new(model, introduce(self.context.work.role()) + instruction, &*self.prompt);
        (request.shape, request.images) = (shape, self.images.clone());
        request.max_tokens =
            action.and_then(|action| action.max_tokens).or(self.max_tokens).map_or(request.max_tokens, NonZeroU32::get);
        request.temperature = action.and_then(|action| action.temperature).or(self.temperature);
        request.effort = action.and_then(|action| action.effort.clone());
        request.is_continued = !self.is_aside && self.context.work.scratch.lock().has_shown_history;
        Ok(request)
    }
}

fn introduce(role: &Role) -> String {
    let mut text = format!("You are {}", role.name);
    for (label, part) in [
        (", ", role.profile.as_deref()),
        (".\nYour goal: ", role.goal.as_deref()),
        (".\nYour constraints: ", role.constraints.as_deref()),
    ] {
        text.extend(part.map(|part| [label, part.trim().trim_end_matches('.')]).into_iter().flatten());
    }
    text + "."
}

/// The reply without its reasoning, and its JSON laid out for a person.
fn editable(reply: &Reply, shape: &Shape) -> String {
    let schema = if let Shape::Json(schema) = shape { Schema::compile((**schema).clone()).ok() } else { None };
    let json = schema.and_then(|schema| reply.json(&schema).ok());
    json.map_or_else(|| reply.text().unwrap_or_default().to_owned(), |json| format!("{json:#}\n"))
}
