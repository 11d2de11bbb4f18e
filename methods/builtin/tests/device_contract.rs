//! The test that every device form goes through. It has a program to itself, because it counts allocations.
//! `METHOD=name` narrows it to the methods whose name contains that.

use httomo_api::testing::{CountingAllocator, check_device};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator::new();

#[test]
fn device_forms_ignore_the_split_keep_to_their_estimates_and_match_the_cpu() {
    let (wanted, device) = (std::env::var("METHOD").unwrap_or_default(), httomo_device::opencl::test_device());
    let (mut trials, mut failures) = (0, Vec::new());
    for method in httomo_builtin::methods().iter().filter(|method| method.info.name.contains(&wanted)) {
        match check_device(method, &device, &ALLOCATOR) {
            Ok(count) => trials += count,
            Err(error) => failures.push(error.to_string()),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(trials > 0, "no method with a device form has `{wanted}` in its name");
}
