use std::fmt;

use crate::protocol::{Ending, Outcome, StepKey};

/// Why an action gave no answer. Any error converts into one with `?`.
///
/// Pass on those that a [`Context`](super::Context) gives: some only mean that the run is stopping.
#[derive(Debug)]
pub struct ActionError(pub(super) Trouble);

#[derive(Debug)]
pub(super) enum Trouble {
    Failed(String, Forget),
    /// The model, or the person who edited its answer, gave none that could be used, in these steps.
    BadAnswer(String, Vec<StepKey>),
    /// The prompt of this step does not fit the model's window.
    Overflow(String, StepKey),
    Halted(Ending),
    Panicked(String),
}

/// Which recorded steps the next attempt must take afresh.
#[derive(Debug)]
pub(super) enum Forget {
    /// Any of the action's may have misled it.
    Action,
    Nothing,
}

impl ActionError {
    /// Fails the action, and with it the run. `resume` takes the action's steps afresh.
    pub fn new(message: impl fmt::Display) -> Self {
        Self(Trouble::Failed(message.to_string(), Forget::Action))
    }

    /// Whether this came of a model giving no usable answer in three tries, which an action may carry on from.
    #[must_use]
    pub fn is_bad_answer(&self) -> bool {
        matches!(self.0, Trouble::BadAnswer(..))
    }

    /// A failure that no earlier answer is to blame for, so all are kept.
    pub(super) fn blameless(message: impl Into<String>) -> Self {
        Self(Trouble::Failed(message.into(), Forget::Nothing))
    }

    pub(super) fn panicked(payload: &(dyn std::any::Any + Send)) -> Self {
        let text =
            payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        Self(Trouble::Panicked(crate::text::excerpt(text.unwrap_or("no message"), 200)))
    }

    pub(super) fn kind(&self) -> &'static str {
        match &self.0 {
            Trouble::Failed(..) => "failed",
            Trouble::BadAnswer(..) => "bad_answer",
            Trouble::Overflow(..) => "overflow",
            Trouble::Halted(ending) => ending.reason.name(),
            Trouble::Panicked(_) => "panic",
        }
    }

    /// Says where the trouble was.
    pub(super) fn within(mut self, place: &str) -> Self {
        if let Trouble::Failed(message, _)
        | Trouble::BadAnswer(message, _)
        | Trouble::Overflow(message, _)
        | Trouble::Panicked(message) = &mut self.0
        {
            *message = format!("{place}: {message}");
        }
        self
    }

    pub(super) fn into_outcome(self, action_steps: Vec<StepKey>) -> Outcome {
        match self.0 {
            Trouble::Failed(error, Forget::Action) => Outcome::Failed { error, forget: action_steps },
            Trouble::Failed(error, Forget::Nothing) => Outcome::Failed { error, forget: Vec::new() },
            Trouble::BadAnswer(error, forget) => Outcome::Failed { error, forget },
            Trouble::Overflow(error, step) => Outcome::Failed { error, forget: vec![step] },
            Trouble::Halted(ending) => Outcome::Halted(ending),
            Trouble::Panicked(message) => Outcome::Panicked(message),
        }
    }
}

impl<E: std::error::Error> From<E> for ActionError {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

impl fmt::Display for ActionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match &self.0 {
            Trouble::BadAnswer(message, _)
            | Trouble::Failed(message, _)
            | Trouble::Overflow(message, _)
            | Trouble::Panicked(message) => message,
            Trouble::Halted(ending) => ending.detail.as_deref().unwrap_or("the run is stopping"),
        })
    }
}
