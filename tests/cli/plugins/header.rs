//! `httomo.h` says what the Rust side does, and what it said when ABI version 1 came out.

use std::mem::offset_of;

use httomo_api::abi::*;
use httomo_api::{DataType, Importance, Pattern};

use super::{RELEASED, compile};
use crate::harness::{Bench, repository};

/// C conditions that hold if both sides have the same fields, and if those that had their offsets
/// fixed by a release still have them.
macro_rules! layout {
    ($rust:ty = $c:literal: $($field:ident $(@ $released:literal)?),*) => {{
        let mut conditions = vec![format!("sizeof({}) == {}", $c, size_of::<$rust>())];
        $(for offset in [offset_of!($rust, $field) $(, $released)?] {
            conditions.push(format!("offsetof({}, {}) == {offset}", $c, stringify!($field)));
        })*
        conditions
    }};
}

fn codes<T: PartialEq>(all: &[T], named: impl IntoIterator<Item = (&'static str, T)>) -> Vec<String> {
    let code = |(name, value)| format!("HTTOMO_{name} == {}", all.iter().position(|known| *known == value).unwrap());
    named.into_iter().map(code).collect()
}

#[test]
fn the_header_is_in_step_and_has_only_grown() {
    let conditions = [
        layout!(RawScan = "httomo_scan": size @ 0, shape @ 8, dtype @ 32, auto_axis @ 36, angles @ 40, angle_count @ 48,
            origin @ 56, field_shape @ 72, pixel_size @ 88, energy @ 96, distance @ 104, middle_row @ 112,
            projections @ 120, series @ 128, projection_count @ 136, series_count @ 144, spacing @ 152,
            row_shift @ 176, scale @ 184),
        layout!(RawExposure = "httomo_exposure": time @ 0, duration @ 8, monitor @ 16),
        layout!(RawBlock = "httomo_block": size @ 0, data @ 8, whole @ 16, dtype @ 40, pattern @ 44, first @ 48,
            slices @ 56, lines @ 64, columns @ 72),
        layout!(RawBytes = "httomo_bytes": data @ 0, length @ 8),
        layout!(Call = "httomo_call": size @ 0, host @ 8, data @ 16, state @ 24, parameters @ 32, scan @ 40,
            pattern @ 48, threads @ 56, folder @ 64, fields @ 72, field_count @ 80, input @ 88, output @ 96, partials @ 104,
            partial_count @ 112, reply @ 120, fail @ 128, number @ 136, text @ 144, say @ 152, picture @ 160,
            curve @ 168, set_fields @ 176, parallel @ 184, method_size @ 192, read_input @ 200),
        layout!(RawMethod = "httomo_method": size @ 0, declaration @ 8, data @ 16, describe @ 24, prepare @ 32,
            map @ 40, partial @ 48, finish @ 56, write @ 64, release @ 72, close @ 80, assemble @ 88),
        layout!(RawPlugin = "httomo_plugin": size @ 0, abi_version @ 8, version @ 16, methods @ 24, method_count @ 32),
        codes(
            &DATA_TYPES,
            [("UINT8", DataType::U8), ("UINT16", DataType::U16), ("UINT32", DataType::U32), ("FLOAT32", DataType::F32)],
        ),
        codes(&Pattern::ALL, [("PROJECTION", Pattern::Projection), ("SINOGRAM", Pattern::Sinogram)]),
        codes(
            &IMPORTANCES,
            [("DEBUG", Importance::Debug), ("INFO", Importance::Info), ("WARNING", Importance::Warning)],
        ),
        vec![format!("HTTOMO_ABI_VERSION == {VERSION}")],
        // These stand in arrays, whose stride an older plugin cannot learn.
        vec!["sizeof(httomo_exposure) == 24".to_owned(), "sizeof(httomo_bytes) == 16".to_owned()],
    ];
    assert_in_c(conditions.into_iter().flatten(), &[]);
}

#[test]
fn the_least_sizes_are_those_of_the_released_header() {
    let sizes = [
        ("scan", RawScan::FIRST_SIZE),
        ("block", RawBlock::FIRST_SIZE),
        ("call", Call::FIRST_SIZE),
        ("method", RawMethod::FIRST_SIZE),
        ("plugin", RawPlugin::FIRST_SIZE),
    ];
    let conditions = sizes.map(|(name, size)| format!("sizeof(httomo_{name}) == {size}"));
    assert_in_c(conditions, &[&format!("-I{}", repository(RELEASED).display())]);
}

fn assert_in_c(conditions: impl IntoIterator<Item = String>, flags: &[&str]) {
    let checks: String =
        conditions.into_iter().map(|check| format!("_Static_assert({check}, \"{check}\");\n")).collect();
    let bench = Bench::new();
    compile(&bench, &bench.write("layout.c", format!("#include \"httomo.h\"\n{checks}")), "layout.so", flags);
}
