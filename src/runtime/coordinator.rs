//! The coordinator's actor: it feeds the rules, writes their records, and only then carries out their other effects.

use std::{cell::RefCell, path::PathBuf, rc::Rc, sync::Arc, time::Duration};

use actix::{Actor, ActorContext, ActorFutureExt, Addr, AsyncContext, Context, Handler, WrapFuture};
use bytes::Bytes;
use foldhash::HashMap;
use futures::FutureExt;
use tokio::sync::{mpsc, oneshot};

use super::{clock::now, site::Site};
use crate::{
    budget::Purse,
    bus::{Bus, Subscription},
    coordinator::{Coordinator, Effect, Input, Mode, Pacer, State},
    event::{Event, Summary},
    journal::{FileJournal, Journal, JournalError, frame},
    protocol::{
        Ending, FilePath, PULSE_MS, Packet, Reason, ToWorker, WorkerId,
        subject::{self, Subjects},
    },
    telemetry::Observer,
    workspace::{FolderError, Workspace, git},
};

pub(super) struct Launch {
    pub(super) state: State,
    pub(super) mode: Mode,
    pub(super) purse: Option<Purse>,
    pub(super) journal: Box<dyn Journal>,
    pub(super) bus: Arc<dyn Bus>,
    pub(super) workspace: Option<Workspace>,
    /// The folder in which other processes leave word for an embedded run.
    pub(super) private: Option<PathBuf>,
}

pub(super) struct Launched {
    pub(super) opening: Summary,
    pub(super) actor: Addr<CoordinatorActor>,
    pub(super) events: mpsc::UnboundedReceiver<Vec<Event>>,
    pub(super) closing: oneshot::Receiver<Summary>,
}

pub(super) struct CoordinatorActor {
    rules: Coordinator,
    pacer: Rc<RefCell<Pacer>>,
    observer: Option<Observer>,
    /// Absent while a write is in flight. Effects gather meanwhile, and go into the next write together.
    journal: Option<Box<dyn Journal>>,
    flush_is_due: bool,
    /// An empty list with room for a round of effects.
    spare: Vec<Effect>,
    bus: Arc<dyn Bus>,
    subjects: Subjects,
    /// The subject of each worker that it has spoken to.
    workers: HashMap<WorkerId, String>,
    _subscriptions: Vec<Subscription>,
    workspace: Option<Workspace>,
    /// Why the run's files are not all there. It outranks any ending that would say they are.
    unwritten: Option<Ending>,
    private: Option<PathBuf>,
    events: mpsc::UnboundedSender<Vec<Event>>,
    /// Those of one write are sent together.
    unsent: Vec<Event>,
    closing: Option<oneshot::Sender<Summary>>,
}

impl actix::Message for Input {
    type Result = ();
}

struct Flush;

impl actix::Message for Flush {
    type Result = ();
}

impl CoordinatorActor {
    pub(super) fn launch(
        site: &Site,
        Launch { state, mode, purse, journal, bus, workspace, private }: Launch,
    ) -> Launched {
        let opening = Summary { out: workspace.as_ref().map(|workspace| workspace.path.clone()), ..state.summary() };
        let ((events, event_queue), (closing, closed)) = (mpsc::unbounded_channel(), oneshot::channel());
        // A resumed run has shown its messages before. A new one has its idea to show, and a fork what it has kept.
        let unsent = state.history().filter(|_| state.epoch == 0).cloned().map(Event::Message).collect();
        let subjects = Subjects::of(state.charter.run);
        let observer = Observer::of(&state).filter(|_| !mode.replay);
        let mode = Mode { observed: observer.is_some(), ..mode };
        let mut rules = Coordinator::new(state, mode, now());
        rules.purse = purse;
        let actor = Self::create(|context| {
            let listen = |subject| {
                let actor = context.address();
                bus.subscribe(
                    subject,
                    Box::new(move |packet| Input::of(packet).into_iter().for_each(|input| actor.do_send(input))),
                )
            };
            let follower = events.downgrade();
            let pass_on = move |packet| {
                if let (Packet::Tokens(tokens), Some(follower)) = (packet, follower.upgrade()) {
                    drop(follower.send(vec![Event::Tokens(tokens)]));
                }
            };
            let inputs = [subjects.coordinator(), subjects.pulse(), subject::ROLL_CALL.into()].map(listen);
            Self {
                _subscriptions: inputs
                    .into_iter()
                    .chain([bus.subscribe(subjects.live("tokens"), Box::new(pass_on))])
                    .collect(),
                rules,
                pacer: site.pacer.clone(),
                observer,
                journal: Some(journal),
                flush_is_due: false,
                spare: Vec::new(),
                bus,
                subjects,
                workers: HashMap::default(),
                workspace,
                unwritten: None,
                private,
                events,
                unsent,
                closing: Some(closing),
            }
        });
        Launched { opening, actor, events: event_queue, closing: closed }
    }

    fn take(&mut self, input: Input, context: &mut Context<Self>) {
        self.rules.handle(input, now(), &mut self.pacer.borrow_mut());
        // This is handled once the mailbox is empty, so all that arrived together shares one write.
        if !std::mem::replace(&mut self.flush_is_due, true) {
            context.notify(Flush);
        }
    }

    fn flush(&mut self, context: &mut Context<Self>) {
        let Some(mut journal) = self.journal.take() else { return };
        let (mut frames, mut sync) = (Vec::with_capacity(1024), false);
        let held = self.rules.effects(std::mem::take(&mut self.spare));
        for effect in &held {
            if let Effect::Append(record) = effect {
                frame::push(record, &mut frames);
                sync |= record.needs_sync();
            }
        }
        if frames.is_empty() {
            return self.written(journal, Ok(()), held, context);
        }
        let mut write = async move { (journal.append(frames, sync).await, journal) }.boxed();
        match (&mut write).now_or_never() {
            Some((result, journal)) => self.written(journal, result, held, context),
            None => drop(context.spawn(write.into_actor(self).map(|(result, journal), actor, context| {
                actor.written(journal, result, held, context);
                actor.flush(context);
            }))),
        }
    }

    fn written(
        &mut self,
        journal: Box<dyn Journal>,
        result: Result<(), JournalError>,
        mut held: Vec<Effect>,
        context: &mut Context<Self>,
    ) {
        self.journal = Some(journal);
        if let Err(error) = result {
            self.rules.abandon(match error {
                JournalError::Fenced => Reason::TakenOver.into(),
                error => Ending::because(Reason::Storage, error.to_string()),
            });
            held = self.rules.effects(Vec::new());
        }
        for effect in held.drain(..) {
            self.carry_out(effect, context);
        }
        self.spare = held;
        if !self.unsent.is_empty() {
            drop(self.events.send(std::mem::take(&mut self.unsent)));
        }
    }

    fn carry_out(&mut self, effect: Effect, context: &mut Context<Self>) {
        match effect {
            // It is written by now.
            Effect::Append(_) => {}
            Effect::Tell(worker, mut body) => {
                if let (ToWorker::Order(order), Some(observer)) = (&mut body, &self.observer) {
                    order.trace = observer.context_of(order.work.round, order.work.seat);
                }
                let subject = self.workers.entry(worker).or_insert_with(|| self.subjects.worker(worker));
                self.bus.publish(subject, Packet::ToWorker { epoch: self.rules.epoch(), body });
            }
            Effect::Mail(mail) => {
                for address in mail.message.send_to.iter() {
                    self.bus.publish(&self.subjects.mail(address, &mail.message.cause_by), Packet::Mail(mail.clone()));
                }
            }
            Effect::Pulse(pulse) => self.bus.publish(&self.subjects.pulse(), Packet::Pulse(pulse)),
            Effect::Event(event) => self.emit(event),
            Effect::Note(note) => {
                if let Some(observer) = &mut self.observer {
                    observer.take(*note);
                }
            }
            Effect::Files(files, stage) => {
                if let Err(error) = self.write_files(&files, &stage) {
                    let ending = self.unwritten.insert(Ending::because(Reason::Storage, error.to_string())).clone();
                    self.take(Input::Stop(ending), context);
                }
            }
            Effect::Finish(summary) => self.finish(*summary, context),
        }
    }

    fn emit(&mut self, event: Event) {
        if let Event::Notice(notice) = &event {
            self.bus.publish(&self.subjects.live("notice"), Packet::Notice(notice.clone()));
        }
        self.unsent.push(event);
    }

    fn write_files(&mut self, files: &[(FilePath, Bytes)], stage: &str) -> Result<(), FolderError> {
        let Some(workspace) = &mut self.workspace else { return Ok(()) };
        let (state, mut written) = (self.rules.state(), Vec::new());
        for (path, content) in files {
            if workspace.update(path, content, state.files.original(path))? {
                written.push(&**path);
            } else {
                let beside =
                    workspace.put_beside(path, content)?.map(|beside| format!("; the team's version is {beside}"));
                let was_known = workspace.has_written(path) || state.files.original(path).is_some();
                let why =
                    if was_known { "was changed by hand" } else { "is a file of yours that the run has not seen," };
                let notice = format!("{path} {why} and is left alone{}", beside.unwrap_or_default());
                self.unsent.push(Event::Notice(notice));
            }
        }
        if state.charter.team.git
            && !state.files.is_a_project()
            && !written.is_empty()
            && let Err(error) = git::commit(&workspace.path, &written, stage)
        {
            self.unsent.push(Event::Notice(format!("the files are written, but git did not commit them: {error}")));
        }
        Ok(())
    }

    fn finish(&mut self, mut summary: Summary, context: &mut Context<Self>) {
        if let Some(workspace) = self.workspace.take() {
            summary.kept_by_hand = workspace.kept.iter().map(ToString::to_string).collect();
            summary.out = Some(workspace.path);
        }
        if let Some(Ending { reason, detail, .. }) = self.unwritten.take() {
            (summary.reason, summary.detail) = (Some(reason), detail);
        }
        self.rules.purse.iter().for_each(|purse| purse.count(&summary));
        // The lock goes first, so that whoever hears of the end can resume at once.
        self.journal = None;
        let (closing, flushed) = (self.closing.take(), self.bus.flush());
        actix::spawn(async move {
            flushed.await;
            closing.map(|closing| closing.send(summary).is_ok())
        });
        context.terminate();
    }
}

impl Actor for CoordinatorActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.notify(Flush);
        context.run_interval(Duration::from_millis(PULSE_MS), |actor, context| {
            if let Some(input) = actor.private.as_deref().and_then(FileJournal::take_post).and_then(Input::of) {
                actor.take(input, context);
            }
            actor.take(Input::Tick, context);
        });
    }
}

impl Handler<Input> for CoordinatorActor {
    type Result = ();

    fn handle(&mut self, input: Input, context: &mut Context<Self>) {
        self.take(input, context);
    }
}

impl Handler<Flush> for CoordinatorActor {
    type Result = ();

    fn handle(&mut self, _: Flush, context: &mut Context<Self>) {
        self.flush_is_due = false;
        self.flush(context);
    }
}
