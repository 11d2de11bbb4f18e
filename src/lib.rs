//! Tomography pipelines on CPUs, from a laptop to a cluster.
