use std::{fmt, sync::Arc};

use parking_lot::Mutex;

use crate::budget::{Bill, Usage};

/// Some of a reply that is being written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// Of the answer.
    Text(&'a str),
    /// Of the reasoning before it.
    Reasoning(&'a str),
}

/// Hears of one request while it is answered. Cheap to clone.
#[derive(Clone)]
pub struct Listener(Arc<Shared<Forward>>);

type Forward = dyn Fn(Piece<'_>) + Send + Sync;

struct Shared<F: ?Sized> {
    heard: Mutex<Heard>,
    forward: F,
}

#[derive(Default)]
struct Heard {
    has_output: bool,
    usage: Option<Usage>,
    model: Option<String>,
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").finish_non_exhaustive()
    }
}

impl Listener {
    /// One that passes each piece to `forward`.
    pub fn new(forward: impl Fn(Piece<'_>) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Shared { heard: Mutex::default(), forward }))
    }

    /// Tells whoever follows the run. A request that fails after this is charged its worst case.
    pub fn hear(&self, piece: Piece<'_>) {
        self.0.heard.lock().has_output = true;
        if !matches!(piece, Piece::Text("") | Piece::Reasoning("")) {
            (self.0.forward)(piece);
        }
    }

    /// Says what a request is billed for, although it is about to fail.
    pub fn bill(&self, usage: Usage) {
        self.0.heard.lock().usage = Some(usage);
    }

    /// What [`bill`](Self::bill) was told.
    #[must_use]
    pub fn billed(&self) -> Option<Usage> {
        self.0.heard.lock().usage
    }

    /// Says which version of the model answers, for traces.
    pub fn answered_by(&self, model: &str) {
        self.0.heard.lock().model.get_or_insert_with(|| crate::text::excerpt(model, 200));
    }

    pub(crate) fn model(&self) -> Option<String> {
        self.0.heard.lock().model.clone()
    }

    /// The bill of a request that failed.
    pub(crate) fn bill_of_failure(&self, is_lost: bool) -> Bill {
        let heard = self.0.heard.lock();
        heard.usage.map_or(if is_lost || heard.has_output { Bill::Unknown } else { Bill::Free }, Bill::Used)
    }
}
