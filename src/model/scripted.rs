use futures::{FutureExt, future::BoxFuture};

use super::{Completion, Embedding, Listener, ModelError, ModelRequest, Piece, Provider};
use crate::{answer::Reply, budget::Usage};

/// A provider for tests, whose replies come from a function. It bills a token for every four bytes.
///
/// Its embeddings count words, so texts that share words are near.
///
/// To call a tool, reply `{"tool": NAME, "arguments": {…}}`. What tools gave is at the end of the next prompt.
#[derive(Debug)]
pub struct Scripted<F>(pub F);

impl<F: Fn(&ModelRequest) -> Result<String, ModelError> + Send + Sync> Provider for Scripted<F> {
    fn complete<'a>(
        &'a self,
        request: &'a ModelRequest,
        listener: &'a Listener,
    ) -> BoxFuture<'a, Result<Completion, ModelError>> {
        async move {
            let text = (self.0)(request)?;
            listener.hear(Piece::Text(&text));
            let input = (request.system.len() + request.prompt.len()).div_ceil(4) as u64;
            let output = (text.len().div_ceil(4) as u64).min(request.max_tokens.into());
            Ok(Completion { reply: Reply::whole(text), usage: Some(Usage { input, output, ..Usage::default() }) })
        }
        .boxed()
    }

    fn embed<'a>(&'a self, _: &'a str, text: &'a str) -> BoxFuture<'a, Result<Embedding, ModelError>> {
        let mut vector = vec![0.0; 256];
        for word in text.to_lowercase().split(|letter: char| !letter.is_alphanumeric()) {
            vector[crc32fast::hash(word.as_bytes()) as usize % 256] += 1.0;
        }
        futures::future::ok(Embedding { vector, tokens: Some(text.len().div_ceil(4) as u64) }).boxed()
    }
}
