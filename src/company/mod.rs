//! The software company: one line in, a tested project out.
//!
//! A product manager writes the requirements, an architect the design and a project manager the tasks. Engineers write
//! each file as soon as those that it depends on exist, while QA writes the tests. The real commands are then run, and
//! whoever owns a fault repairs it. It is built on the public API alone.

mod code;
mod conventions;
mod design;
mod documents;
mod prd;
mod prepare;
mod project;
mod repair;
mod review;
mod settings;
mod size;
mod sketch;
mod staffing;
mod tasks;
mod test_writing;
mod trial;
mod verdict;

pub use staffing::Staffing;

use crate::{Host, Team};

/// The whole company, with review and tests. Its turns need a host that is [equipped](equip) for them.
#[must_use]
pub fn team() -> Team {
    Staffing::default().team().expect("the built-in team is valid")
}

/// Registers the company's code.
#[must_use]
pub fn equip(host: Host) -> Host {
    host.action("company.prepare", prepare::prepare)
        .action("company.prd", prd::write)
        .action("company.design", design::write)
        .action("company.tasks", tasks::write)
        .action("company.code", code::write)
        .job(code::JOB, code::write_file)
        .action("company.tests", test_writing::write)
        .job(test_writing::JOB, test_writing::write_file)
        .action("company.review", review::review)
        .job(review::JOB, review::review_file)
        .action("company.trial", trial::run)
        .action("company.repair", repair::repair)
        .job(repair::JOB, repair::repair_file)
}
