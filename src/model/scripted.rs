use futures::{FutureExt, future::BoxFuture};

use super::{Completion, ModelError, ModelRequest, Provider};
use crate::{answer::Reply, budget::Usage};

/// A provider for tests, whose replies come from a function. It bills a token for every four bytes.
#[derive(Debug)]
pub struct Scripted<F>(pub F);

impl<F: Fn(&ModelRequest) -> Result<String, ModelError> + Send + Sync> Provider for Scripted<F> {
    fn complete<'a>(&'a self, request: &'a ModelRequest) -> BoxFuture<'a, Result<Completion, ModelError>> {
        async move {
            let text = (self.0)(request)?;
            let input = (request.system.len() + request.prompt.len()).div_ceil(4) as u64;
            let output = (text.len().div_ceil(4) as u64).min(request.max_tokens.into());
            Ok(Completion { reply: Reply::whole(text), usage: Some(Usage { input, output, ..Usage::default() }) })
        }
        .boxed()
    }
}
