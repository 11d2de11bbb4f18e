//! Starting ranks for a test.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The launcher, kept to this machine and allowed more ranks than cores. `MPIRUN` names another.
pub fn mpirun(ranks: usize) -> Command {
    let mut command = Command::new(std::env::var_os("MPIRUN").unwrap_or("mpirun".into()));
    command.args(["-n", &ranks.to_string()]).envs([
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ]);
    // Launchers that start together would race to make and remove a folder that they share.
    static LAUNCHES: AtomicUsize = AtomicUsize::new(0);
    let session = format!("/tmp/ompi-test-{}-{}", std::process::id(), LAUNCHES.fetch_add(1, Ordering::Relaxed));
    command.env("OMPI_MCA_orte_top_session_dir", session);
    command
}
