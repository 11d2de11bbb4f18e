//! Phase retrieval.
