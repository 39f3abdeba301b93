use std::{
    sync::LazyLock,
    time::{Instant, SystemTime},
};

use crate::protocol::Millis;

/// The wall clock is read once. Setting it later cannot expire a lease or open a rate limit.
static START: LazyLock<(Millis, Instant)> =
    LazyLock::new(|| (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as Millis, Instant::now()));

pub(super) fn now() -> Millis {
    START.0 + START.1.elapsed().as_millis() as Millis
}
