//! The software company: one line in, a project out.
//!
//! A product manager writes the requirements, an architect the design and a project manager the tasks. An engineer
//! then writes each file as a job, as soon as the files that it depends on exist. It is built on the public API alone.

mod code;
mod design;
mod prd;
mod size;
mod tasks;

use crate::{ActionError, Answer, Context, Host, Team, TeamFile};

/// The company's roles. Their turns need a host that is [equipped](equip) for them.
///
/// # Panics
/// Never: the team file is part of this crate, and tested.
#[must_use]
pub fn team() -> Team {
    TeamFile::parse("company", include_bytes!("team.yaml")).expect("the built-in team is valid").team
}

/// Registers the company's code.
#[must_use]
pub fn equip(host: Host) -> Host {
    host.action("company.prd", prd::write)
        .action("company.design", design::write)
        .action("company.tasks", tasks::write)
        .action("company.code", code::write)
        .job(code::FILE_JOB, code::write_file)
}

/// A document is Markdown for people, in a file and in the message, and typed data for the next role.
fn publish(
    context: &Context,
    path: &str,
    template: &str,
    document: &impl serde::Serialize,
) -> Result<Answer, ActionError> {
    let markdown = format!("{}\n", context.render(template, document)?.trim_end());
    context.write(path, markdown.as_str())?;
    Answer::text(markdown).data(document)
}
