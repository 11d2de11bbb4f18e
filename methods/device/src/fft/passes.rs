//! How a length is divided into passes, and a pass among work-items.

use httomo_kernels::fft::phasor;

/// The lengths that butterflies.cl can transform.
const RADICES: [usize; 13] = [20, 16, 15, 14, 12, 10, 8, 7, 6, 5, 4, 3, 2];
const MOST_THREADS: usize = 256;

/// The radix of each pass of a transform. There is at least one.
#[derive(Debug, Clone)]
pub(super) struct Passes(Vec<usize>);

impl Passes {
    /// The fewest passes, and then the fewest registers. None if `len` has a prime factor above 7.
    pub fn new(len: usize) -> Option<Self> {
        if len == 1 {
            return Some(Self(vec![1]));
        }
        let cost = |passes: &Self| (passes.0.len(), passes.slots(), passes.held().sum::<usize>());
        let Self(mut radices) = factorings(len, &RADICES).into_iter().map(Self).min_by_key(cost)?;
        // An odd first pass meets every bank of local memory as it is.
        radices.sort_by_key(|&radix| (radix.is_multiple_of(2), radix));
        // With the same radix at both ends, one transform can follow another without moving any value.
        if let Some(twin) = radices.windows(2).position(|pair| pair[0] == pair[1]) {
            radices[..=twin].rotate_right(1);
            radices[twin + 1..].rotate_left(1);
        }
        Some(Self(radices))
    }

    pub fn span(&self) -> usize {
        self.0.iter().product()
    }

    pub fn first(&self) -> usize {
        self.0[0]
    }

    pub fn last(&self) -> usize {
        self.0[self.0.len() - 1]
    }

    pub fn threads(&self) -> usize {
        let span = self.span();
        self.0.iter().map(|radix| span / radix).fold(1, usize::max).min(MOST_THREADS)
    }

    /// The most values that a work-item holds.
    pub fn slots(&self) -> usize {
        self.held().fold(1, usize::max)
    }

    /// The values that a work-item holds in each pass.
    fn held(&self) -> impl Iterator<Item = usize> {
        let (span, threads) = (self.span(), self.threads());
        self.0.iter().map(move |radix| (span / radix).div_ceil(threads) * radix)
    }

    /// Defines `LATER_PASSES` for fft.cl.
    pub fn definition(&self) -> String {
        let (mut text, mut done) = ("#define LATER_PASSES".to_owned(), 1);
        for pair in self.0.windows(2) {
            text += &format!(" PASS({}, {done}, {})", pair[0], pair[1]);
            done *= pair[0];
        }
        text + "\n"
    }

    /// The factors of all passes, as fft.cl reads them. There are as many as the span.
    pub fn twiddles(&self) -> Vec<[f32; 2]> {
        let mut twiddles = Vec::with_capacity(self.span());
        twiddles.push([1.0, 0.0]);
        for radix in &self.0 {
            let done = twiddles.len();
            let joined = done * radix;
            twiddles.extend((done..joined).map(|at| phasor(-((at / done * (at % done)) as f64) / joined as f64)));
        }
        twiddles
    }
}

/// Every way to write `len` as a product of `radices`, without regard to order.
fn factorings(len: usize, radices: &[usize]) -> Vec<Vec<usize>> {
    if len == 1 {
        return vec![Vec::new()];
    }
    let mut found = Vec::new();
    for (index, &radix) in radices.iter().enumerate().filter(|&(_, &radix)| len.is_multiple_of(radix)) {
        for mut factors in factorings(len / radix, &radices[index..]) {
            factors.push(radix);
            found.push(factors);
        }
    }
    found
}
