//! Turns what `plugin` logs through `tracing` into the events of one run.

use std::fmt;
use std::sync::Arc;

use httomo_api::Importance;
use tracing::field::Field;
use tracing::{Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::base::events::Events;

/// It holds for this thread during `work`, and for the thread pools that `work` makes.
pub fn forward_during<T>(events: Arc<dyn Events>, work: impl FnOnce() -> T) -> T {
    tracing::subscriber::with_default(tracing_subscriber::registry().with(Forward(events)), work)
}

struct Forward(Arc<dyn Events>);

impl<S: Subscriber> Layer<S> for Forward {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let importance = match *event.metadata().level() {
            Level::ERROR | Level::WARN => Importance::Warning,
            Level::INFO => Importance::Info,
            _ => Importance::Debug,
        };
        event.record(&mut |_: &Field, text: &dyn fmt::Debug| self.0.say(importance, format!("{text:?}")));
    }
}
