use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::screen;

/// A bar for a local model's download and for its quantising, or a line for each where there is no terminal.
pub(super) fn progress() -> impl Fn(callboard::model::Progress<'_>) + Send + Sync {
    let current = parking_lot::Mutex::new(None::<ProgressBar>);
    move |progress| {
        let mut current = current.lock();
        let bar = current.get_or_insert_with(|| {
            screen::say(&format!("{} ({})", progress.task, indicatif::DecimalBytes(progress.total)));
            let look =
                ProgressStyle::with_template("{wide_bar} {percent:>3}% {eta} left").expect("the template is valid");
            screen::LIVE.add(ProgressBar::new(progress.total).with_style(look).with_finish(ProgressFinish::AndClear))
        });
        bar.set_position(progress.done);
        current.take_if(|_| progress.done == progress.total);
    }
}
