//! Ending long iterations early, when their result is no longer wanted.

use std::cell::OnceCell;

thread_local! {
    static IS_STOPPING: OnceCell<Box<dyn Fn() -> bool>> = const { OnceCell::new() };
}

/// From now on, iterations on this thread end as soon as `is_stopping` holds. The caller must then drop their results.
pub fn watch(is_stopping: impl Fn() -> bool + 'static) {
    IS_STOPPING.with(|own| own.set(Box::new(is_stopping)).ok());
}

/// The items of `steps`, until this thread's work is to stop.
pub fn unless_stopping<I: IntoIterator>(steps: I) -> impl Iterator<Item = I::Item> {
    steps.into_iter().take_while(|_| !IS_STOPPING.with(|own| own.get().is_some_and(|is_stopping| is_stopping())))
}
