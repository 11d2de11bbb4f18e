//! The defects of one row. Each kind is taken out of the row before the next is looked for, from the largest to the faintest.

use ndarray::{Array1, ArrayView2, Axis, Zip, s};

use super::arrays::{
    Line, Sectors, agreed, local_median, local_size, mean, median, median_of, scatter, shifted, smoothed, sorted,
};
use super::mirror::Mirror;
use super::profile::between;
use super::{Profile, REACH, SECTORS, bands};

/// Steps in rows and columns: across, down and along both diagonals.
const DIRECTIONS: [[isize; 2]; 4] = [[0, 1], [1, 0], [1, 1], [1, -1]];
/// The distances along them at which a narrow defect has good neighbours.
const NEAR: isize = 3;
/// The columns over which the usual size of a residual is taken.
const WINDOW: usize = 128;
/// How many times that size a defect has to be.
const SIGNIFICANCE: f32 = 4.0;
/// Within this many columns of the axis, a narrow feature is taken for a defect though it is its own mirror image.
const CORE: f64 = 2.0;
/// A narrow defect has to be this many times the roughness right beside it, beyond this many times the usual one.
const CLEAR_OF_EDGES: f32 = 2.5;
const USUAL_ROUGHNESS: f32 = 3.0;
/// The scales of the faint pattern, each twice as coarse as the last, and how many of them may be alike in all rows.
const SCALES: usize = 5;
const UPRIGHT_SCALES: usize = 2;

/// A row with those around it.
pub struct Neighbourhood<'a> {
    pub row: usize,
    pub rows: usize,
    /// The row of the first profile.
    pub first: usize,
    pub profiles: &'a [Profile],
    pub blemishes: Option<ArrayView2<'a, f32>>,
    pub mirror: Mirror,
}

/// A pixel's error as an offset, and a gain against its attenuation.
struct Response {
    offset: Line,
    /// What the gain adds in each sector.
    varying: Sectors,
    /// How far the sectors lie from both.
    scatter: Line,
}

impl Response {
    fn fit(residuals: Sectors, measured: &Sectors) -> Self {
        /// A gain has to explain this share of the variance, and be less than this.
        const LEAST_EXPLAINED: f32 = 0.5;
        const LARGEST_GAIN: f32 = 0.5;
        // Against its own values, whatever passes a pixel would look like a gain.
        let attenuation = measured - &residuals;
        let (x, y) = (&attenuation - &mean(&attenuation), &residuals - &mean(&residuals));
        let [xx, xy, yy] = [(&x, &x), (&x, &y), (&y, &y)].map(|(a, b)| mean(&(a * b)));
        let gains = Zip::from(&xx).and(&xy).and(&yy).map_collect(|xx, xy, yy| match xy / xx {
            gain if gain * xy > LEAST_EXPLAINED * yy && gain.abs() < LARGEST_GAIN => gain,
            _ => 0.0,
        });
        let varying = x * &gains;
        let rest = residuals - &varying;
        let offset = median(rest.clone());
        Self { scatter: scatter(&rest, &offset), offset, varying }
    }

    /// The errors, times a weight for each column.
    fn weighted(&self, weight: impl Fn(usize) -> f32) -> Sectors {
        (&self.varying + &self.offset) * &Line::from_shape_fn(self.offset.len(), weight)
    }
}

impl Neighbourhood<'_> {
    /// What the pixels of the row add to the attenuation in each sector.
    pub fn defects(&self) -> Sectors {
        let measured = self.at(0);
        let mut row = measured - self.under_blemishes();
        row -= &self.spots(&row);
        // Where a broad defect was taken out, the neighbours still have theirs.
        let changed = mean(&(&row - measured).abs());
        let changed = (-NEAR..=NEAR).fold(Line::zeros(changed.len()), |sum, by| sum + shifted(changed.view(), by));
        let near = DIRECTIONS.map(|direction| self.expected(direction, 1, NEAR));
        // Along an edge of the sample, whatever its slant, a run of columns misses what its neighbours expect.
        let misses = mean(&(&row - &near[0]).pow2()).sqrt();
        let edges = median_of((-NEAR - 1..NEAR + 2).map(|by| shifted(misses.view(), by)));
        let edges = (edges - local_median(misses.view(), WINDOW) * USUAL_ROUGHNESS) * CLEAR_OF_EDGES;
        let narrow = self.narrow(&row, &near, &edges, &changed.mapv(|change| change == 0.0));
        row -= &narrow;
        // Through several rows, the grains of the sample hide less of a stripe.
        let far = self.expected([1, 0], NEAR, REACH as isize);
        let mut stripes = bands::stripes(&far, self.mirror);
        let (own, usual) = (mean(&(&row - &far + &stripes)), mean(&stripes));
        stripes *= &Zip::from(&own).and(&usual).map_collect(|own, usual| f32::from(own / usual > 0.5));
        stripes += &bands::stripes(&(&row - &stripes), self.mirror);
        row -= &stripes;
        let is_untouched = Zip::from(&changed).and(&mean(&narrow.abs())).map_collect(|&a, &b| a + b == 0.0);
        row -= &self.passing(&row, &near, &stripes, &edges, &is_untouched);
        let [_, down, ..] = near;
        let layers = [down - &stripes, far - &stripes];
        row -= &self.faint_pattern(&row, layers);
        measured - row
    }

    /// The row so many further down. Beyond the detector, the rows within it are mirrored.
    fn at(&self, down: isize) -> &Sectors {
        let (row, last) = ((self.row as isize + down).unsigned_abs(), self.rows - 1);
        let row = if row > last { (2 * last).saturating_sub(row) } else { row };
        &self.profiles[row - self.first].means
    }

    fn neighbour(&self, [down, across]: [isize; 2], distance: isize) -> Sectors {
        shifted(self.at(down * distance).view(), across * distance)
    }

    /// What the pairs of opposite neighbours in a direction expect of the row.
    fn expected(&self, direction: [isize; 2], nearest: isize, furthest: isize) -> Sectors {
        let pair = |distance: isize| (self.neighbour(direction, distance) + self.neighbour(direction, -distance)) * 0.5;
        median_of((nearest..furthest + 1).map(pair))
    }

    fn depth(&self, row: usize, column: usize) -> f32 {
        self.blemishes.map_or(0.0, |blemishes| blemishes[[row, column]])
    }

    /// Where the flats show a blemish: how far the row bends between the good pixels beside it, beyond what the
    /// nearest good rows do there.
    fn under_blemishes(&self) -> Sectors {
        /// The share of the scatter below which an error is not believed.
        const DOUBT: f32 = 0.3;
        /// The same of the misfit beside the blemish.
        const MISFIT_DOUBT: f32 = 3.0;
        let (measured, columns) = (self.at(0), self.at(0).ncols());
        let marked: Vec<usize> = (0..columns).filter(|&column| self.depth(self.row, column) > 0.0).collect();
        let (mut residuals, mut misfits) = (Sectors::zeros(measured.dim()), Line::zeros(columns));
        if marked.is_empty() {
            return residuals;
        }
        for run in marked.chunk_by(|a, b| a + 1 == *b) {
            let ends = [run[0].saturating_sub(1), (run[run.len() - 1] + 1).min(columns - 1)];
            let band = run[0]..run[run.len() - 1] + 1;
            let misfit = mean(
                &measured.map_axis(Axis(1), |line| bands::misfit(line, &band, band.len() / 2 + 2)).insert_axis(Axis(1)),
            )[0];
            for &column in run {
                let bend =
                    |down: isize| self.at(down).map_axis(Axis(1), |line| line[column] - between(line, column, ends));
                let is_good = |down: &isize| {
                    self.row
                        .checked_add_signed(*down)
                        .is_some_and(|row| row < self.rows && self.depth(row, column) == 0.0)
                };
                let good = [-1, 1].map(|sign| (1..=REACH as isize).map(|distance| sign * distance).find(is_good));
                let weight = |down: isize| 1.0 / down.abs() as f32;
                let total: f32 = good.into_iter().flatten().map(weight).sum();
                let residual =
                    good.into_iter().flatten().fold(bend(0), |rest, down| rest - bend(down) * (weight(down) / total));
                residuals.column_mut(column).assign(&residual);
                // Without a good row, only the columns beside it can say that the sample is smooth there.
                misfits[column] = if total > 0.0 { 0.0 } else { misfit };
            }
        }
        let (mut response, attenuation) = (Response::fit(residuals, measured), mean(measured));
        let weights = Line::from_shape_fn(columns, |at| {
            let doubt = (DOUBT * response.scatter[at]).max(MISFIT_DOUBT * misfits[at]);
            (1.0 - (doubt / response.offset[at]).powi(2)).max(0.0)
        });
        // A blemish cannot do much more to the views than it does to the flats.
        for (at, offset) in response.offset.iter_mut().enumerate() {
            let most = self.depth(self.row, at) * attenuation[at].max(1.0);
            *offset = offset.min(most).max(-most);
            response.varying.column_mut(at).mapv_inplace(|error| error.min(most).max(-most));
        }
        response.weighted(|at| weights[at])
    }

    /// Broad defects that the flats do not show, such as dust that has moved. They stand out in all directions.
    fn spots(&self, row: &Sectors) -> Sectors {
        let far = REACH as isize;
        // Any ridge of the sample crosses the square around a pixel somewhere.
        let own = mean(row);
        let side = |down: isize| {
            let (line, step) = (mean(self.at(down)), if down.abs() == far { 1 } else { 2 * REACH });
            agreed((-far..=far).step_by(step).map(|across| &own - shifted(line.view(), across)))
        };
        let height = agreed((-far..=far).map(side)).abs();
        let response = Response::fit(row - self.expected([1, 0], far, far), self.at(0));
        let (usual, lacks_image) =
            (local_size(response.offset.view(), WINDOW), self.mirror.lacks_image(&response.offset, 0.0));
        response.weighted(|at| {
            // Near the axis a grain of the sample hardly moves.
            let may_be_spot = self.mirror.distance(at) > (2 * REACH) as f64 && self.depth(self.row, at) == 0.0;
            let least = (SIGNIFICANCE * usual[at].max(response.scatter[at])).max(response.offset[at].abs() / 3.0);
            f32::from(may_be_spot && lacks_image[at] && height[at] > least)
        })
    }

    /// Single pixels and small clusters. An edge of the sample does not stand out along its own direction.
    fn narrow(&self, row: &Sectors, near: &[Sectors; 4], edges: &Line, is_open: &Array1<bool>) -> Sectors {
        const CLEARLY: [f32; 2] = [3.0, 1.5];
        let [mut response, others @ ..] = near.each_ref().map(|expected| Response::fit(row - expected, self.at(0)));
        let height = agreed([&response].into_iter().chain(&others).map(|response| response.offset.clone())).abs();
        for at in 0..height.len() {
            // The least of the four is too small, since it was chosen for that.
            let mut order = [None, Some(&others[0]), Some(&others[1]), Some(&others[2])];
            let size = |other: &Option<&Response>| other.unwrap_or(&response).offset[at].abs();
            order.sort_by(|a, b| size(a).total_cmp(&size(b)));
            if let Some(second) = order[1] {
                (response.offset[at], response.scatter[at]) = (second.offset[at], second.scatter[at]);
                response.varying.column_mut(at).assign(&second.varying.column(at));
            }
        }
        let (usual, lacks_image) =
            (local_size(response.offset.view(), WINDOW), self.mirror.lacks_image(&response.offset, CORE));
        response.weighted(|at| {
            let least =
                (CLEARLY[0] * usual[at]).max(CLEARLY[1] * response.scatter[at]).max(response.offset[at].abs() / 2.0);
            f32::from(is_open[at] && lacks_image[at] && height[at] > least.max(edges[at]))
        })
    }

    /// Narrow defects that come and go. They have to last for three sectors, in which a grain would have moved on.
    fn passing(
        &self,
        row: &Sectors,
        near: &[Sectors; 4],
        stripes: &Sectors,
        edges: &Line,
        is_open: &Array1<bool>,
    ) -> Sectors {
        const TEXTURE_WINDOW: usize = 32;
        // The other rows still have their stripes.
        let striped = row + stripes;
        // A slanted edge can linger for as long, so the directions in between are tried too.
        let between = [[1, 2], [1, -2], [2, 1], [2, -1]].map(|direction| &striped - self.expected(direction, 1, NEAR));
        let mut heights =
            agreed([row - &near[0]].into_iter().chain(near[1..].iter().map(|near| &striped - near)).chain(between));
        let mut texture = row - &near[0];
        for mut line in texture.rows_mut() {
            let size = local_size(line.view(), TEXTURE_WINDOW);
            line.assign(&size);
        }
        let lasting = agreed([0, 1, 2].map(|first| heights.slice(s![first..first + SECTORS - 2, ..]).to_owned())).abs();
        let lacks_image = self.mirror.lacks_image(&mean(&heights), CORE);
        for ((sector, at), height) in heights.indexed_iter_mut() {
            let stands_out =
                |first: usize| lasting[[first, at]] > edges[at].max(SIGNIFICANCE * texture[[first + 1, at]]);
            let may_be_defect = is_open[at] && lacks_image[at] && height.abs() > 2.0 * texture[[sector, at]];
            if !may_be_defect || !(sector.saturating_sub(3)..(sector + 2).min(SECTORS - 2)).any(stands_out) {
                *height = 0.0;
            }
        }
        heights
    }

    /// What all pixels have a little of. The row is split into bands, across and down, and of each band the share is
    /// taken that a Wiener filter would give to the detector. `layers` are the row as near and far rows expect it.
    fn faint_pattern(&self, row: &Sectors, mut layers: [Sectors; 2]) -> Line {
        /// The variance that a moving sample leaves in the mean of the sectors, over that between them.
        const LEAKAGE: f32 = 0.25;
        /// Beyond this many standard deviations, a feature is not part of the pattern.
        const OUTLYING: f32 = 2.5;
        /// The pattern's size, over that of its difference from its mirror image, with a margin.
        const ASYMMETRY: f32 = 0.85;
        for at in (0..row.ncols()).filter(|&at| self.depth(self.row, at) > 0.0) {
            layers.iter_mut().for_each(|layer| layer.column_mut(at).assign(&row.column(at)));
        }
        let ([near, far], mut pattern, mut compact) = (layers, Line::zeros(row.ncols()), Vec::<Line>::new());
        for (layer, mut rest) in [row - &near, near - &far, far].into_iter().enumerate() {
            for scale in 0..SCALES {
                let coarser = smoothed(&rest, scale);
                let band = std::mem::replace(&mut rest, coarser) - &rest;
                let still = mean(&sorted(band.clone()).slice(s![SECTORS / 4..3 * SECTORS / 4, ..]).to_owned());
                let moving = smoothed(&(scatter(&band, &still).pow2() * LEAKAGE), scale);
                let sizes = [still.clone(), (&still - self.mirror.image(&still)) * ASYMMETRY]
                    .map(|it| local_size(it.view(), WINDOW));
                let mut power =
                    (agreed(sizes).pow2() - local_median(moving.view(), WINDOW)).mapv(|power| power.max(0.0));
                match layer {
                    1 => compact.push(power.clone()),
                    // What is broad and alike in all rows is the sample, unless the pattern has as much in its compact part.
                    2 if scale >= UPRIGHT_SCALES => {
                        power.zip_mut_with(&compact[scale], |own, &most| *own = own.min(most))
                    }
                    _ => {}
                }
                let excess = smoothed(&still.pow2(), scale) - &power * OUTLYING.powi(2);
                Zip::from(&mut pattern).and(&still).and(&power).and(&moving).and(&excess).for_each(
                    |sum, still, power, moving, excess| {
                        *sum += still * power / (power + moving + excess.max(0.0) + f32::MIN_POSITIVE)
                    },
                );
            }
        }
        pattern
    }
}
