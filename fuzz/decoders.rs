//! Gives its bytes to the decoder that `DECODER` names. `fuzz/run` sets that.

#![no_main]

use std::sync::LazyLock;

use callboard::fuzz;

static DECODER: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("DECODER").as_deref() {
    Ok("journal") => fuzz::journal,
    Ok("wire") => fuzz::wire,
    Ok("answer") => fuzz::answer,
    Ok("team") => fuzz::team,
    other => panic!("DECODER is journal, wire, answer or team, and not {other:?}"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| DECODER(bytes));
