//! The test that every registered method goes through. It has a program to itself, because it
//! counts allocations. `METHOD=name` narrows it to the methods whose name contains that.

use httomo_api::testing::{CountingAllocator, check};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator::new();

#[test]
fn results_ignore_the_split_and_memory_estimates_are_true() {
    let wanted = std::env::var("METHOD").unwrap_or_default();
    let methods = httomo_rs::methods();
    // A volume is written by all ranks together, so tests/cli/volumes.rs checks both promises for it.
    let chosen =
        methods.iter().filter(|method| method.info.name.contains(&wanted) && method.info.name != "save_volume");
    let failures: Vec<_> = chosen.filter_map(|method| check(method, &ALLOCATOR).err()).map(|e| e.to_string()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
