pub(crate) mod api;
pub(crate) mod collector;
pub(crate) mod endpoint;
pub(crate) mod http;
pub(crate) mod process;
pub(crate) mod projects;
pub(crate) mod server;
pub(crate) mod teams;
pub(crate) mod townsfolk;

use std::time::{Duration, Instant};

/// Polls until `probe` gives something. The limit only keeps a broken test from hanging.
pub(crate) fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(90), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub(crate) fn until(what: &str, mut probe: impl FnMut() -> bool) {
    eventually(what, || probe().then_some(()));
}

/// Each of `texts` holds the words in its place.
#[track_caller]
pub(crate) fn hold(texts: &[String], words: &[&str]) {
    assert_eq!(texts.len(), words.len(), "{texts:?}");
    for (text, words) in texts.iter().zip(words) {
        assert!(text.contains(words), "expected {words:?} in {text:?}");
    }
}
