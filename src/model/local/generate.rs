//! From a request to a reply: the chat template, sampling, and holding the answer to its shape.

use std::{fs, path::Path, sync::Arc};

use llguidance::{
    Matcher, ParserFactory,
    api::TopLevelGrammar,
    toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie},
};
use minijinja::{Environment, value::Serde};
use serde_json::{Value, json};
use tokenizers::Tokenizer;

use super::{Failure, llama::Llama, store};
use crate::{
    answer::{Finish, Reply},
    budget::Usage,
    model::{Completion, Listener, ModelError, ModelRequest, Piece, Shape},
};

/// Low, since a small model that strays does not find its way back; not zero, so that asking again can help.
const TEMPERATURE: f64 = 0.2;
/// Tokens that are less likely than this share of the likeliest are never drawn.
const LEAST_ODDS: f32 = 0.05;
/// How much of a prompt is read at once, which bounds the memory that attention takes.
const BATCH: usize = 256;

pub(super) struct Generator {
    llama: Llama,
    tokenizer: Tokenizer,
    /// The tokenizer's settings, which hold the chat template and the variables that it uses.
    settings: Value,
    end: u32,
    grammars: ParserFactory,
}

impl Generator {
    pub(super) fn load(folder: &Path) -> Result<Self, Failure> {
        let llama = Llama::load(folder)?;
        let definition = fs::read(folder.join(store::TOKENIZER))?;
        let tokenizer = Tokenizer::from_bytes(&definition)?;
        let settings: Value = serde_json::from_slice(&fs::read(folder.join(store::TOKENIZER_CONFIG))?)?;
        let end = settings["eos_token"].as_str().and_then(|token| tokenizer.token_to_id(token));
        let end = end
            .filter(|_| settings["chat_template"].is_string())
            .ok_or("it has no chat template; use an instruction-tuned model")?;
        let mut words = llguidance::token_bytes_from_tokenizer_json(&serde_json::from_slice(&definition)?)?;
        words.resize(llama.config.vocab_size, Vec::new());
        let vocabulary: TokEnv =
            Arc::new(ApproximateTokEnv::new(TokTrie::from(&TokRxInfo::new(words.len() as u32, end), &words)));
        let mut grammars = ParserFactory::new_simple(&vocabulary)?;
        grammars.quiet();
        Ok(Self { llama, tokenizer, settings, end, grammars })
    }

    /// Gives up as soon as the reply is no longer `wanted`.
    pub(super) fn complete(
        &self,
        request: &ModelRequest,
        listener: &Listener,
        wanted: &dyn Fn() -> bool,
    ) -> Result<Completion, Failure> {
        if !request.images.is_empty() {
            return Err(format!("{} cannot look at images", request.model).into());
        }
        // Code is begun for the model and ended at its fence. Markdown may hold fences, so it gets a longer one.
        let (opening, closing) = match request.shape {
            Shape::Code("markdown") => ("````markdown\n".to_owned(), Some("\n````")),
            Shape::Code(language) => (format!("```{language}\n"), Some("\n```")),
            _ => (String::new(), None),
        };
        let prompt = self.tokenizer.encode(self.chat(request)? + &opening, false)?;
        let (prompt, window) = (prompt.get_ids(), self.llama.config.max_position_embeddings);
        let room = window.checked_sub(prompt.len()).filter(|room| *room > 0);
        let room = room.ok_or_else(|| {
            ModelError::Overflow(format!(
                "the prompt has {} tokens, and {} takes {window}",
                prompt.len(),
                request.model
            ))
        })?;
        let mut grammar = if let Shape::Json(schema) = &request.shape { Some(self.grammar(schema)) } else { None };

        let (mut past, mut scores) = (self.llama.no_past(), Vec::new());
        for batch in prompt.chunks(BATCH).take_while(|_| wanted()) {
            scores = self.llama.forward(batch, &mut past)?;
        }
        let (mut text, mut output, mut finish) = (opening.into_bytes(), 0, Finish::Length);
        let mut told = 0;
        // A token may end in the middle of a character.
        let mut tell = |text: &[u8]| {
            if let Ok(more) = str::from_utf8(&text[told..]) {
                listener.hear(Piece::Text(more));
                told = text.len();
            }
        };
        while output < room.min(request.max_tokens as usize) && wanted() {
            if let Some(grammar) = &mut grammar {
                grammar.compute_mask_or_eos()?.iter_unset_entries(|token| {
                    scores.get_mut(token).into_iter().for_each(|score| *score = f32::NEG_INFINITY);
                });
            }
            let token = sample(&scores, request.temperature.unwrap_or(TEMPERATURE));
            output += 1;
            let word = self.grammars.tok_env().tok_trie().token(token);
            text.extend(word.iter().filter(|_| word.first() != Some(&TokTrie::SPECIAL_TOKEN_MARKER)));
            let closed = closing.is_some_and(|fence| text.trim_ascii_end().ends_with(fence.as_bytes()));
            if closed || token == self.end {
                // The model says that it is done, and the fence was not its own to close.
                text.extend(closing.filter(|_| !closed).unwrap_or_default().bytes());
                finish = Finish::Stop;
                break;
            }
            tell(&text);
            grammar.as_mut().map(|grammar| grammar.consume_token(token)).transpose()?;
            scores = self.llama.forward(&[token], &mut past)?;
        }
        tell(&text);
        let usage = Usage { input: prompt.len() as u64, output: output as u64, ..Usage::default() };
        Ok(Completion { reply: Reply { finish, ..Reply::whole(String::from_utf8_lossy(&text)) }, usage: Some(usage) })
    }

    fn chat(&self, request: &ModelRequest) -> Result<String, Failure> {
        // A control token that is spelt out in a prompt stays text: a zero-width space keeps it from being read as one.
        let defuse = |text: &str| {
            let control = self.tokenizer.get_added_tokens_decoder().into_values().filter(|token| token.special);
            control.fold(text.to_owned(), |text, token| {
                let (first, rest) = token.content.split_at(token.content.ceil_char_boundary(1));
                text.replace(&token.content, &format!("{first}\u{200b}{rest}"))
            })
        };
        let mut variables = self.settings.clone();
        variables["add_generation_prompt"] = true.into();
        variables["messages"] = json!([
            { "role": "system", "content": defuse(&request.system) },
            { "role": "user", "content": defuse(&request.prompt) },
        ]);
        Ok(Environment::new()
            .render_str(self.settings["chat_template"].as_str().unwrap_or_default(), Serde(variables))?)
    }

    /// Keywords that cannot be enforced are passed over; the answer is validated against all of them afterwards.
    fn grammar(&self, schema: &Value) -> Matcher {
        let mut schema = Value::Object(schema.as_object().cloned().unwrap_or_default());
        schema["x-guidance"] =
            json!({ "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ", "lenient": true });
        Matcher::new(self.grammars.create_parser(TopLevelGrammar::from_json_schema(schema)))
    }
}

fn sample(scores: &[f32], temperature: f64) -> u32 {
    let best = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let plausible = (0..).zip(scores).filter(|(_, score)| **score - best >= LEAST_ODDS.ln());
    // Adding Gumbel noise and taking the largest is drawing from the softmax.
    let noisy = plausible.map(|(token, score)| {
        (token, f64::from(*score) - temperature * (-fastrand::f64().max(f64::MIN_POSITIVE).ln()).ln())
    });
    noisy.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(token, _)| token)
}
