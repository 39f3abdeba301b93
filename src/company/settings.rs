use serde::Deserialize;

use super::{repair::Owns, size::Size};

/// What an action's `with` may hold.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Settings {
    pub(super) size: Option<Size>,
    pub(super) tests: bool,
    pub(super) repairs: u32,
    pub(super) owns: Owns,
}

impl Default for Settings {
    fn default() -> Self {
        Self { size: None, tests: true, repairs: 8, owns: Owns::Code }
    }
}
