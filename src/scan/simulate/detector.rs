//! The frames of a simulated scan: darks, flats, then projections.

use httomo_api::Result;

use super::Simulation;
use super::phantom::{Phantom, Rays};
use crate::scan::stack::{Cost, Form, Gap, Number, Sample, Selection, Stack, Storage, Target};

const DARK_COUNTS: f32 = 100.0;
const BEAM_COUNTS: f32 = 20_000.0;
const ZINGER_COUNTS: f32 = 60_000.0;
const READ_NOISE_VARIANCE: f32 = 9.0;
/// How many times flatter the sample of a laminography scan is.
const PRESSING: f64 = 10.0;

/// Computes any line of any frame from its position alone.
pub struct Detector {
    settings: Simulation,
    phantom: Phantom,
    form: Form,
}

impl Detector {
    pub fn new(settings: &Simulation) -> Self {
        let Simulation { darks, flats, angles, rows, columns, .. } = *settings;
        let form = Form {
            name: "the simulated scan".into(),
            shape: [darks + flats + angles, rows, columns],
            sample: Sample::native(Number::U16),
            unit: [1, 1],
            is_decoded: false,
            cost: Cost { per_thread: columns * (size_of::<f32>() + size_of::<u16>()), ..Cost::default() },
            storage: Storage::default(),
            files: Default::default(),
        };
        Self { settings: settings.clone(), phantom: Phantom::new(), form }
    }

    fn project(&self, view: usize, row: usize, integrals: &mut [f32]) {
        let Simulation { rows, columns, seed, laminography_angle, source_distance, jitter, .. } = self.settings;
        let bits = mix(mix(!seed) ^ view as u64);
        let [across, down] = [bits, bits >> 16].map(|bits| jitter * (f64::from(bits as u16) / 32768.0 - 1.0));
        let (axis, row) = (self.settings.axis_column() + across, row as f64 - (rows - 1) as f64 / 2.0 - down);
        let (theta, lift) = (self.settings.degrees(view).to_radians(), self.settings.lift(view));
        if laminography_angle == 0.0 && source_distance == 0.0 {
            return self.phantom.project(theta, (row + lift) * 2.0 / rows.max(columns) as f64, axis, integrals);
        }
        let ((sin, cos), (lean, upright)) = (theta.sin_cos(), laminography_angle.to_radians().sin_cos());
        let (along, below, nearer) =
            ([cos, -sin, 0.0], [-lean * sin, -lean * cos, upright], [upright * sin, upright * cos, lean]);
        let each = |of: &dyn Fn(usize) -> f64| [0, 1, 2].map(of);
        let (origin, first) = ([0.0, 0.0, lift], each(&|at| row * below[at] - axis * along[at]));
        let distance = source_distance * columns as f64;
        let rays = match distance > 0.0 {
            true => Rays {
                points: [each(&|at| origin[at] + distance * nearer[at]), [0.0; 3]],
                directions: [each(&|at| first[at] - distance * nearer[at]), along],
            },
            false => Rays { points: [each(&|at| origin[at] + first[at]), along], directions: [nearer, [0.0; 3]] },
        };
        let pressing = if laminography_angle == 0.0 { columns as f64 / rows.max(columns) as f64 } else { PRESSING };
        self.phantom.project_along(&rays, pressing, integrals);
    }

    fn expose(&self, frame: usize, row: usize, integrals: &mut [f32], counts: &mut [u8]) {
        let Simulation { darks, flats, columns, seed, .. } = self.settings;
        let view = frame.checked_sub(darks + flats);
        match view {
            Some(view) => self.project(view, row, integrals),
            None => integrals.fill(0.0),
        }
        let lit = if frame < darks { 0.0 } else { BEAM_COUNTS };
        let chance = |fraction: f64| if view.is_some() { (fraction * 2f64.powi(24)) as u64 } else { 0 };
        let (stripes, zingers) = (chance(self.settings.stripes), chance(self.settings.zingers));
        let noise = self.settings.noise as f32;
        let stream = |frame: u64| mix(mix(mix(seed) ^ frame) ^ row as u64);
        let (pixels, shots) = (stream(u64::MAX), stream(frame as u64));
        for (column, (count, integral)) in counts.as_chunks_mut().0.iter_mut().zip(&*integrals).enumerate() {
            let [pixel, shot] = [pixels, shots].map(|stream| mix(stream.wrapping_add(column as u64)));
            let position = (2 * column + 1) as f32 / columns as f32 - 1.0;
            let gain = (1.0 - 0.2 * position * position) * (1.0 + 0.02 * normal(pixel));
            let drift = if pixel >> 40 < stripes { 1.0 + 0.03 * normal(mix(pixel)) } else { 1.0 };
            let mean = if shot >> 40 < zingers { ZINGER_COUNTS } else { lit * gain * drift * (-integral).exp() };
            let value = DARK_COUNTS + mean + noise * (mean + READ_NOISE_VARIANCE).sqrt() * normal(shot);
            *count = ((value + 0.5) as u16).to_ne_bytes();
        }
    }
}

impl Stack for Detector {
    fn form(&self) -> &Form {
        &self.form
    }

    fn gaps(&self, _: &Selection) -> Result<Vec<Gap>> {
        Ok(Vec::new())
    }

    fn read(&self, selection: &Selection, target: &Target<'_>) -> Result<()> {
        let columns = self.settings.columns;
        let band = [1, 32, columns];
        let (count, origin) = selection.boxes(band);
        target.share(count, &|job, [counts, ..]| {
            let origin = origin(job);
            let mut integrals = vec![0.0; columns];
            counts.resize(columns * size_of::<u16>(), 0);
            for segment in selection.segments(origin, band) {
                self.expose(origin[0], origin[1] + segment.start / columns, &mut integrals, counts);
                target.put(segment, self.form.sample, &counts[segment.start % columns * size_of::<u16>()..]);
            }
            Ok(())
        })
    }
}

/// One step of SplitMix64: well-spread bits from a counter.
fn mix(counter: u64) -> u64 {
    let bits = counter.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A nearly normal number of unit variance: the sum of four uniform ones from the low 40 bits.
fn normal(bits: u64) -> f32 {
    let part = |index: u32| (bits >> (10 * index)) as i32 & 1023;
    (part(0) + part(1) + part(2) + part(3) - 2046) as f32 * (1.732_050_8 / 1024.0)
}
