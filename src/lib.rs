//! Tomography pipelines on CPUs, from a laptop to a cluster.

pub mod h5;
pub mod scan;
