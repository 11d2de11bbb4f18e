//! The test that every registered method goes through. It has a program to itself, because it
//! counts allocations. `METHOD=name` narrows it to the methods whose name contains that.

use httomo_api::testing::{CountingAllocator, check_with_pool};

/// Kernels divide their work differently when threads outnumber slices.
const MANY_THREADS: usize = 64;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator::new();

#[test]
fn results_ignore_the_split_and_memory_estimates_are_true() {
    let wanted = std::env::var("METHOD").unwrap_or_default();
    let methods = httomo_rs::methods();
    // A volume is written by all ranks together, so tests/cli/volumes.rs checks both promises for it.
    let chosen: Vec<_> = methods
        .iter()
        .filter(|method| method.info.name.contains(&wanted) && method.info.name != "save_volume")
        .collect();
    assert!(!chosen.is_empty(), "no method that this test covers has `{wanted}` in its name");
    let pool = rayon::ThreadPoolBuilder::new().num_threads(MANY_THREADS).build().unwrap();
    let failures: Vec<_> = chosen
        .iter()
        .filter_map(|method| check_with_pool(method, &ALLOCATOR, &pool).err())
        .map(|e| e.to_string())
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
