//! Stripe removal.
