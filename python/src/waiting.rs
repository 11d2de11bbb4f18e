//! Work runs on a thread of its own, while the caller waits without the GIL, passes on its news and watches for Ctrl-C.

use std::num::NonZero;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use httomo_api::Importance;
use httomo_rs::engine::{Alone, Cancel, Error, Event, Runner, Text, guarded, thread_pool};
use pyo3::prelude::*;

use crate::raised;

/// How often the caller looks for a signal.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long an interrupted caller waits for the work to stop. A step that is still busy then ends by itself.
const PATIENCE: Duration = Duration::from_millis(700);

enum News<T> {
    Event(Event),
    Done(Result<T, Error>),
}

/// Does `work`, and calls the `listener` for each warning and each step of progress. `text` is what errors point into.
pub fn wait_for<T: Send + 'static>(
    listener: &Bound<'_, PyAny>,
    text: Option<&Text>,
    work: impl FnOnce(&Runner<'_>) -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    let (py, cancel, (sender, news)) = (listener.py(), Cancel::default(), channel());
    let (events, own_cancel) = (sender.clone(), cancel.clone());
    let pass_on = move |event: &Event| {
        if let Event::Message { importance: Importance::Warning, .. }
        | Event::TaskStarted { .. }
        | Event::TaskAdvanced(_) = event
        {
            events.send(News::Event(event.clone())).ok();
        }
    };
    std::thread::Builder::new().spawn(move || {
        let runner = Runner { cluster: &Alone, events: Arc::new(pass_on), cancel: own_cancel };
        sender.send(News::Done(guarded(|| work(&runner)))).ok();
    })?;
    // Only one thread receives, but what is lent while the GIL is released must be fit to share.
    let news = Mutex::new(news);
    let next =
        |wait| py.detach(|| news.lock().map_or(Err(RecvTimeoutError::Disconnected), |news| news.recv_timeout(wait)));
    let interruption = loop {
        let heard = match next(POLL_INTERVAL) {
            Ok(News::Done(outcome)) => return outcome.map_err(|error| raised(&error, text)),
            Ok(News::Event(event)) => tell(listener, event),
            Err(RecvTimeoutError::Timeout) => Ok(()),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(raised(&Error::new("the work has ended with no result"), None));
            }
        };
        if let Err(interruption) = heard.and_then(|()| py.check_signals()) {
            break interruption;
        }
    };
    cancel.request("an interruption of Python");
    let deadline = Instant::now() + PATIENCE;
    while let Ok(News::Event(_)) = next(deadline.saturating_duration_since(Instant::now())) {}
    Err(interruption)
}

fn tell(listener: &Bound<'_, PyAny>, event: Event) -> PyResult<()> {
    match event {
        Event::Message { text, .. } => listener.call_method1("warn", (text,)).map(drop),
        Event::TaskStarted { name, total, unit } => listener.call_method1("begin", (name, total, unit)).map(drop),
        Event::TaskAdvanced(units) => listener.call_method1("advance", (units,)).map(drop),
        _ => Ok(()),
    }
}

/// The process's common pool would not survive a fork, as `multiprocessing` makes one.
pub fn in_pool<T: Send>(threads: Option<usize>, work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    thread_pool(threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get)))?.install(work)
}
