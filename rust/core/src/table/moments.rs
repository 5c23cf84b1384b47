//! The counts of a Gaussian column.

use super::column::{Column, for_each_block};
use crate::Labels;
use crate::Result;
use crate::threads::Pulse;

/// What one class has shown of a number.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    /// The sum of the sample weights of the rows that have a value.
    pub weight: f64,
    /// Their weighted mean.
    pub mean: f64,
    /// The weighted sum of their squared distances from the mean.
    pub squares: f64,
}

/// By class.
pub(super) fn count(
    column: &dyn Column,
    labels: Labels,
    pulse: &mut Pulse,
) -> Result<Vec<Moments>> {
    let mut all = vec![Moments::default(); labels.class_count];
    for_each_block(column, labels.classes.len(), pulse, |start, values| {
        for (row, value) in (start..).zip(values) {
            let (class, weight) = labels.get(row);
            let weight = weight.to_f64();
            if let Some(number) = value.number().filter(|_| weight > 0.0) {
                // Welford's update, which keeps its digits however far the mean is from zero.
                let moments = &mut all[class as usize];
                let (before, distance) = (moments.weight, number - moments.mean);
                moments.weight += weight;
                let step = distance * (weight / moments.weight);
                moments.mean += step;
                moments.squares += before * distance * step;
            }
        }
        Ok(())
    })?;
    Ok(all)
}
