//! `answer`.

use callboard::{Decision, Error, Question};

use super::{
    Exit, Failure, approval,
    args::{Reply, Target},
    inspect, report, screen,
};

pub(super) async fn answer(
    Target { run, json, bus }: Target,
    role: Option<&str>,
    reply: Reply,
) -> Result<Exit, Failure> {
    let runtime = bus.reader().await?;
    let status = runtime.status(run.clone()).await?;
    let open: Vec<&Question> = status
        .summary
        .questions
        .iter()
        .filter(|question| role.is_none_or(|role| question.role == role || question.id.to_string() == role))
        .collect();
    let question = match open[..] {
        [question] => question,
        [] => return Err(Error::Usage(format!("{run} has no such open question")).into()),
        _ => {
            let roles = open
                .iter()
                .map(|question| format!("{} as {}", question.role, question.id))
                .collect::<Vec<_>>()
                .join(", ");
            return Err(Error::Usage(format!("several are waiting ({roles}); give --role a name or an id")).into());
        }
    };
    let decision = match reply {
        Reply { text: Some(text), .. } => Decision::Reply(text),
        Reply { show: true, .. } if question.editable.is_none() => {
            return Ok(screen::print(screen::inert(&report::question(question)).as_bytes()).map(|()| Exit::Done)?);
        }
        Reply { accept: true, .. } => Decision::Accept,
        Reply { reject: Some(comment), .. } => Decision::Reject(comment),
        Reply { edit: Some(None), .. } => Decision::Edit(approval::edit(question).map_err(Error::Usage)?),
        Reply { edit: Some(Some(file)), .. } => {
            approval::editable(question).map_err(Error::Usage)?;
            Decision::Edit(
                std::fs::read_to_string(&file)
                    .map_err(|error| Error::Usage(format!("cannot read {}: {error}", file.display())))?,
            )
        }
        _ => {
            let text = approval::editable(question).map_err(Error::Usage)?;
            if question.content.trim() != text.trim() {
                screen::say(&report::question(question));
            }
            screen::print(if screen::is_terminal() { screen::inert(text) } else { text.into() }.as_bytes())?;
            return Ok(Exit::Done);
        }
    };
    inspect::show(&runtime.decide(run, question.id, decision).await?, json, &bus)
}
