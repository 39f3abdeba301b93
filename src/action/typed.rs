//! Actions whose input and output are Rust types, and which are watched by naming their functions.

use std::{any::type_name, fmt, marker::PhantomData};

use futures::{FutureExt, future::BoxFuture};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{ActionError, Answer, Context, answer::to_json};
use crate::{
    answer::schema_for,
    message::{Name, USER_REQUIREMENT},
    team::{Action, Role},
    text::text_of,
};

/// An `async fn(Context, In) -> Result<Out, ActionError>`. Every such function is one.
///
/// It is called for each message of its role's news, with that message's data, or else its text. Each output is the data
/// of a message, unless it is null, as `()` and `None` are. The action is named after the function.
pub trait Typed<In, Out>: Copy + Send + Sync + 'static {
    #[doc(hidden)]
    fn answer(self, context: Context) -> BoxFuture<'static, Result<Vec<Answer>, ActionError>>;

    /// The function's path within its crate, which is the action's name and what it `uses`.
    fn name(self) -> Name {
        const { assert!(size_of::<Self>() == 0, "a typed action is a function, named as it is defined") };
        let path = type_name::<Self>();
        assert!(!path.ends_with("{{closure}}"), "a typed action is a function, and {path} has no name to go by");
        path.split_once("::").map_or(path, |(_, within)| within).into()
    }
}

impl<F, Fut, In, Out> Typed<In, Out> for F
where
    F: Fn(Context, In) -> Fut + Copy + Send + Sync + 'static,
    Fut: Future<Output = Result<Out, ActionError>> + Send + 'static,
    In: DeserializeOwned,
    Out: Serialize + JsonSchema,
{
    fn answer(self, context: Context) -> BoxFuture<'static, Result<Vec<Answer>, ActionError>> {
        async move {
            let mut answers = Vec::new();
            for message in context.news().collect::<Vec<_>>() {
                let unfit = |error| {
                    ActionError::blameless(format!(
                        "{}'s message is no {}: {error}",
                        message.sent_from,
                        type_name::<In>()
                    ))
                };
                let acting = self(context.clone(), serde_json::from_value(message.value()).map_err(unfit)?);
                match to_json(&acting.await?)? {
                    Value::Null => {}
                    data => {
                        let text = text_of(&data);
                        answers.push(Answer { data, ..Answer::text(text) });
                    }
                }
            }
            Ok(answers)
        }
        .boxed()
    }
}

/// A role whose one action takes an `In`, from [`Role::performs`]. It can watch only what gives one.
///
/// ```compile_fail
/// # use callboard::{ActionError, Context, Role};
/// async fn count(_: Context, text: String) -> Result<usize, ActionError> { Ok(text.len()) }
/// Role::new("Counter").performs(count).on(count); // It takes a `String`, and `count` gives none.
/// ```
#[must_use = "it is hired with `Team::hire`"]
pub struct Performer<In>(Role, PhantomData<fn(In)>);

impl<In> fmt::Debug for Performer<In> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Role {
    /// Makes a function its only action, which [`Host::typed`](crate::Host::typed) registers. It watches nothing yet.
    ///
    /// ```
    /// # use callboard::{ActionError, Context, Role, Team};
    /// async fn count(_: Context, idea: String) -> Result<usize, ActionError> { Ok(idea.len()) }
    /// async fn double(_: Context, count: usize) -> Result<usize, ActionError> { Ok(2 * count) }
    ///
    /// let team = Team::new("sums")
    ///     .hire(Role::new("Counter").performs(count).on_idea())
    ///     .hire(Role::new("Doubler").performs(double).on(count).adjust(|action| action.send_to(["<none>"])));
    /// ```
    pub fn performs<In, Out: JsonSchema>(self, function: impl Typed<In, Out>) -> Performer<In> {
        let action = Action::uses(function.name(), function.name()).output(schema_for::<Out>());
        Performer(Self { actions: vec![action], watch: Vec::new(), ..self }, PhantomData)
    }
}

impl<In> Performer<In> {
    /// Watches the action that `source` is.
    pub fn on<Earlier>(mut self, source: impl Typed<Earlier, In>) -> Self {
        self.0.watch.push(source.name());
        self
    }

    /// Changes the rest of its action, such as its addresses or its longest answer.
    pub fn adjust(mut self, change: impl FnMut(Action) -> Action) -> Self {
        self.0.actions = self.0.actions.into_iter().map(change).collect();
        self
    }
}

impl Performer<String> {
    /// Watches the idea.
    pub fn on_idea(mut self) -> Self {
        self.0.watch.push(USER_REQUIREMENT.into());
        self
    }
}

impl<In> From<Performer<In>> for Role {
    fn from(performer: Performer<In>) -> Self {
        performer.0
    }
}
