//! The spans of a run, its rounds and their turns.
//!
//! Their ids are derived from their places. So a turn can link to one that another process coordinated, a resumed run
//! hangs under its beginning, and the spans that a crash left open can be closed by whoever takes the run over.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use opentelemetry::{
    KeyValue, SpanId, TraceFlags,
    trace::{Link, SpanContext, SpanKind, Status, TraceState},
};
use opentelemetry_sdk::trace::{SpanData, SpanEvents, SpanLinks};

use super::{PIPELINE, Traces, content, scope, spans, trace_id};
use crate::{
    budget::Spend,
    coordinator::{State, TurnId},
    protocol::{Charter, Ending, Millis, Reason, TraceParent},
    team::Seat,
};

const MOST_LINKS: usize = 1_024;

pub(super) struct Outline {
    charter: Arc<Charter>,
    epoch: u32,
    began: SystemTime,
    round: Option<(u32, SystemTime)>,
    /// The open turns, each with those that sent its news.
    turns: BTreeMap<Seat, Vec<TurnId>>,
}

#[derive(Clone, Copy, serde::Serialize)]
enum Place {
    Epoch(u32),
    Round { epoch: u32, round: u32 },
    Turn(TurnId),
}

/// What went wrong: its kind, and words that may quote a prompt.
type Trouble<'a> = Option<(&'static str, &'a str)>;

/// Closes the spans of a coordinator that did not end its run: it died, or is being deposed.
pub(crate) fn close_lost_epoch(state: &State) {
    let at = |time: Millis| SystemTime::UNIX_EPOCH + Duration::from_millis(time);
    let Some(outline) = Outline::begin(state).filter(|_| state.ending.is_none()) else { return };
    let (round, turns) = (Some((state.round, at(state.opened))), state.due_turns().into_iter().collect());
    let mut outline = Outline { began: at(state.began), round, turns, ..outline };
    outline.close(Vec::new(), Some(("lost", "its coordinator died or was taken over")));
}

impl Outline {
    pub(super) fn begin(state: &State) -> Option<Self> {
        Traces::cover(state.charter.run).then(|| Self {
            charter: state.charter.clone(),
            epoch: state.epoch,
            began: SystemTime::now(),
            round: None,
            turns: BTreeMap::new(),
        })
    }

    pub(super) fn open_round(&mut self, round: u32, turns: Vec<(Seat, Vec<TurnId>)>) {
        self.close_round();
        (self.round, self.turns) = (Some((round, SystemTime::now())), turns.into_iter().collect());
    }

    pub(super) fn context_of(&self, round: u32, seat: Seat) -> TraceParent {
        let span = self.id(Place::Turn(TurnId { epoch: self.epoch, round, seat }));
        TraceParent { trace: self.charter.run.0.0, span: u64::from_be_bytes(span.to_bytes()) }
    }

    pub(super) fn close_turn(&mut self, seat: Seat, trouble: Trouble<'_>) {
        let (Some(causes), Some((round, began))) = (self.turns.remove(&seat), self.round) else { return };
        let (epoch, role) = (self.epoch, &self.charter.team.roles[seat as usize]);
        let mut attributes = vec![
            KeyValue::new(spans::OPERATION, "invoke_agent"),
            KeyValue::new("gen_ai.agent.name", role.name.to_string()),
            KeyValue::new("gen_ai.agent.id", format!("{}/{seat}", self.charter.run)),
            KeyValue::new("gen_ai.conversation.id", self.charter.run.to_string()),
            KeyValue::new("callboard.round", i64::from(round)),
        ];
        attributes
            .extend(spans::lane(&self.charter.team, role).map(|lane| KeyValue::new(spans::LANE, lane.to_owned())));
        let (place, parent) = (Place::Turn(TurnId { epoch, round, seat }), Place::Round { epoch, round });
        let mut span = self.span(format!("invoke_agent {}", role.name), place, Some(parent), began, attributes);
        let links = causes.iter().take(MOST_LINKS).map(|cause| Link::with_context(self.context(Place::Turn(*cause))));
        (span.links.links, span.links.dropped_count) =
            (links.collect(), causes.len().saturating_sub(MOST_LINKS) as u32);
        send(span, trouble);
    }

    fn close_round(&mut self) {
        for seat in self.turns.keys().copied().collect::<Vec<_>>() {
            self.close_turn(seat, Some(("unfinished", "the run stopped first")));
        }
        let (Some((round, began)), epoch) = (self.round.take(), self.epoch) else { return };
        let attributes = vec![KeyValue::new("callboard.round", i64::from(round))];
        let (place, parent) = (Place::Round { epoch, round }, Place::Epoch(epoch));
        send(self.span(format!("round {round}"), place, Some(parent), began, attributes), None);
    }

    pub(super) fn end(&mut self, ending: &Ending, spend: Spend) {
        let mut attributes = vec![
            KeyValue::new("callboard.reason", ending.reason.name()),
            KeyValue::new("callboard.run.input_tokens", spend.usage.input.cast_signed()),
            KeyValue::new("callboard.run.output_tokens", spend.usage.output.cast_signed()),
        ];
        attributes.extend(spend.cost().map(|cost| KeyValue::new("callboard.run.cost_usd", cost.as_f64())));
        let is_error =
            matches!(ending.reason, Reason::Failed | Reason::Provider | Reason::Configuration | Reason::Storage);
        self.close(attributes, is_error.then(|| (ending.reason.name(), ending.detail.as_deref().unwrap_or_default())));
    }

    fn close(&mut self, mut attributes: Vec<KeyValue>, trouble: Trouble<'_>) {
        self.close_round();
        let team = &self.charter.team.name;
        attributes.extend([
            KeyValue::new(spans::OPERATION, "invoke_workflow"),
            KeyValue::new("gen_ai.workflow.name", team.to_string()),
            KeyValue::new("callboard.run.id", self.charter.run.to_string()),
            KeyValue::new("callboard.resumes", i64::from(self.epoch)),
        ]);
        let (name, parent) = (format!("invoke_workflow {team}"), (self.epoch > 0).then_some(Place::Epoch(0)));
        send(self.span(name, Place::Epoch(self.epoch), parent, self.began, attributes), trouble);
    }

    fn id(&self, place: Place) -> SpanId {
        SpanId::from(crate::protocol::Digest::of(&(self.charter.run.0.0.to_le_bytes(), place)).short())
    }

    fn context(&self, place: Place) -> SpanContext {
        SpanContext::new(trace_id(self.charter.run), self.id(place), TraceFlags::SAMPLED, false, TraceState::NONE)
    }

    fn span(
        &self,
        name: String,
        place: Place,
        parent: Option<Place>,
        began: SystemTime,
        attributes: Vec<KeyValue>,
    ) -> SpanData {
        SpanData {
            span_context: self.context(place),
            parent_span_id: parent.map_or(SpanId::INVALID, |parent| self.id(parent)),
            parent_span_is_remote: false,
            span_kind: SpanKind::Internal,
            name: name.into(),
            start_time: began,
            end_time: SystemTime::now().max(began),
            attributes,
            dropped_attributes_count: 0,
            events: SpanEvents::default(),
            links: SpanLinks::default(),
            status: Status::Unset,
            instrumentation_scope: scope(),
        }
    }
}

fn send(mut span: SpanData, trouble: Trouble<'_>) {
    if let Some((kind, words)) = trouble {
        span.attributes.push(KeyValue::new(spans::ERROR, kind));
        span.status = spans::failure(kind, content(|| words.into()));
    }
    PIPELINE.get().inspect(|pipeline| pipeline.queue.push(span));
}
