//! Moving a whole image by fractions of a pixel.

/// The pixels that a value is interpolated from along each axis, by the polynomial through them.
pub const TAPS: usize = 6;

/// The offset of the first pixel that a moved value is made from, and the weights.
fn taps(distance: f64) -> (isize, [f32; TAPS]) {
    let first = (-distance).floor() - (TAPS / 2 - 1) as f64;
    let factor = |tap: usize, other: usize| (-distance - first - other as f64) / (tap as f64 - other as f64);
    let weight = |tap| (0..TAPS).filter(|&other| other != tap).map(|other| factor(tap, other)).product::<f64>() as f32;
    (first as isize, std::array::from_fn(weight))
}

/// What [`shift`] allocates.
pub fn shift_bytes(width: usize) -> usize {
    (2 * width + TAPS) * size_of::<f32>()
}

/// Moves an image of this `width` by `[down, across]`. Its edges fill what comes into view.
pub fn shift(image: &[f32], width: usize, moves: [f64; 2], moved: &mut [f32]) {
    let height = image.len() / width;
    let [(top, down), (left, across)] = [(moves[0], height), (moves[1], width)].map(|(distance, len)| {
        let furthest = (len + TAPS) as f64;
        taps(distance.clamp(-furthest, furthest))
    });
    let inside = |index: usize, offset: isize, len: usize| index.saturating_add_signed(offset).min(len - 1);
    let (mut line, mut padded) = (vec![0.0; width], vec![0.0; width + TAPS]);
    for (row, moved) in moved.chunks_exact_mut(width).enumerate() {
        weighted_sum(|tap| &image[inside(row + tap, top, height) * width..], down, &mut line);
        padded.iter_mut().enumerate().for_each(|(column, value)| *value = line[inside(column, left, width)]);
        weighted_sum(|tap| &padded[tap..], across, moved);
    }
}

/// Makes the image at `index` of a stack that has been moved by `distance`. `image` gives those of the stack, by an index
/// that may lie beyond its ends.
pub fn shift_through<'a>(image: impl Fn(isize) -> &'a [f32], index: usize, distance: f64, moved: &mut [f32]) {
    let (first, weights) = taps(distance);
    weighted_sum(|tap| image(first + (index + tap) as isize), weights, moved);
}

fn weighted_sum<'a>(line: impl Fn(usize) -> &'a [f32], weights: [f32; TAPS], sums: &mut [f32]) {
    sums.fill(0.0);
    for (tap, weight) in weights.into_iter().enumerate().filter(|&(_, weight)| weight != 0.0) {
        sums.iter_mut().zip(line(tap)).for_each(|(sum, value)| *sum += weight * value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moves_a_smooth_image_and_repeats_its_edges() {
        let image = |down: f32, across: f32| -> Vec<f32> {
            (0..400)
                .map(|at| (0.3 * ((at / 20) as f32 - down)).sin() * (0.2 * ((at % 20) as f32 - across)).cos())
                .collect()
        };
        let (still, mut moved) = (image(0.0, 0.0), vec![0.0; 400]);
        shift(&still, 20, [1.3, -2.6], &mut moved);
        assert!([149, 210, 272].iter().all(|&at| (moved[at] - image(1.3, -2.6)[at]).abs() < 1e-4));
        shift(&still, 20, [-1e30, 1e30], &mut moved);
        assert!(moved.iter().all(|&value| value == still[380]));
    }
}
