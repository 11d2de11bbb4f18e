//! Drives the real program, as a user would, alone and under mpirun.

mod batches;
mod commands;
mod devices;
mod faults;
mod files;
mod formats;
mod geometry;
mod harness;
mod hdf5_inputs;
mod health;
mod launcher;
mod manual;
mod memory;
mod mistakes;
mod outputs;
mod pipelines;
mod plugins;
mod previews;
mod ranks;
mod reference;
mod report;
mod results;
mod resume;
mod sweeps;
mod unaided;
mod volumes;
