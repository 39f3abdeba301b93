use crate::{
    bus::ConnectError,
    journal::JournalError,
    model::ModelError,
    settings::SettingsError,
    shelf::ShelfError,
    team::{ModelName, Problems},
    workspace::FolderError,
};

/// Why a run could not be started, found or managed. No model has been called, and nothing has been overwritten.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The team has mistakes.
    #[error(transparent)]
    Team(#[from] Problems),
    /// What was asked for makes no sense here. The text says what would.
    #[error("{0}")]
    Usage(String),
    /// Someone else has answered the question, and otherwise.
    #[error("the question had been answered already, and otherwise")]
    Answered,
    /// A budget cannot be kept without a price.
    #[error(
        "{0} has no known price, so a budget cannot hold; give one in the team file or in your config.yaml:\n  prices:\n    {0}: {{input: 1.0, output: 2.0}}  # dollars per million tokens"
    )]
    Unpriced(ModelName),
    /// A model cannot be called from this process.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The folder cannot take the run's files.
    #[error(transparent)]
    Folder(#[from] FolderError),
    /// The journal cannot be read or written.
    #[error(transparent)]
    Journal(#[from] JournalError),
    /// A file of settings cannot be used.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// Memories or subscriptions cannot be read or written.
    #[error(transparent)]
    Shelf(#[from] ShelfError),
    /// NATS cannot be used.
    #[error(transparent)]
    Nats(#[from] ConnectError),
    /// The runtime's thread is not running.
    #[error("the runtime has stopped")]
    Stopped,
}
