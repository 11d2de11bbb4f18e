//! Drives the real program, as a user would, alone and under mpirun.

mod commands;
mod harness;
mod launcher;
mod memory;
mod mistakes;
mod outputs;
mod ranks;
mod sweeps;
