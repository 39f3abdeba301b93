//! Passing a reply on to whoever follows the run, while it is written.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Context, Signal};
use crate::{
    event::{ActivityId, Tokens},
    model::{Listener, Piece},
};

/// Pieces that come closer together than this travel as one.
const GAP: Duration = Duration::from_millis(50);

/// What is left is sent when this is dropped.
struct Outbox {
    unsent: Tokens,
    sent: Option<Instant>,
    stage: std::sync::Arc<super::Stage>,
}

impl Outbox {
    fn send(&mut self) {
        let (text, reasoning) = (std::mem::take(&mut self.unsent.text), std::mem::take(&mut self.unsent.reasoning));
        if !(text.is_empty() && reasoning.is_empty()) {
            (self.stage.signal)(Signal::Tokens(Box::new(Tokens { text, reasoning, ..self.unsent.clone() })));
            self.sent = Some(Instant::now());
        }
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.send();
    }
}

/// The listener for one try at a call.
pub(super) fn listener(context: &Context) -> Listener {
    let unsent = Tokens {
        activity: ActivityId(context.work.id),
        round: context.round(),
        role: context.role().name.clone(),
        action: context.action_name(),
        job: context.job.as_ref().map(|job| job.spec.id.clone()),
        call: fastrand::u32(..),
        text: String::new(),
        reasoning: String::new(),
    };
    let outbox = Mutex::new(Outbox { unsent, sent: None, stage: context.work.stage.clone() });
    Listener::new(move |piece| {
        let mut outbox = outbox.lock();
        match piece {
            Piece::Text(more) => outbox.unsent.text += more,
            Piece::Reasoning(more) => outbox.unsent.reasoning += more,
        }
        if outbox.sent.is_none_or(|sent| sent.elapsed() >= GAP) {
            outbox.send();
        }
    })
}
