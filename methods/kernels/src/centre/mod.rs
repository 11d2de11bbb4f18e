//! Finding the rotation axis.
