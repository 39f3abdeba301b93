//! Making a JetStream stream, for a journal or a shelf.

use std::time::{Duration, Instant};

use async_nats::jetstream::{
    Context, ErrorCode,
    context::{CreateStreamError, CreateStreamErrorKind},
    stream::{Config, Stream},
};

const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_DELAY: Duration = Duration::from_millis(100);

/// Tries again while a cluster elects a leader or finds its peers. Making the same stream twice is harmless.
pub(crate) async fn create(context: &Context, config: Config) -> Result<Stream, CreateStreamError> {
    let began = Instant::now();
    loop {
        match context.create_stream(config.clone()).await {
            Err(error) if began.elapsed() < PATIENCE && is_passing(&error) => tokio::time::sleep(RETRY_DELAY).await,
            created => return created,
        }
    }
}

fn is_passing(error: &CreateStreamError) -> bool {
    match error.kind() {
        CreateStreamErrorKind::JetStream(cause) => {
            [ErrorCode::CLUSTER_NOT_AVAILABLE, ErrorCode::CLUSTER_NO_PEERS].contains(&cause.error_code())
        }
        kind => kind == CreateStreamErrorKind::TimedOut,
    }
}
