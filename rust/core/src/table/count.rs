//! Counts the columns of a table, each on a thread.

use super::column::{CELL_WORK, Column, Value};
use super::{Histogram, Moments, categories, histogram, moments};
use crate::{Analyzer, Counting, Counts, Labels, Result, Threads};

/// How to count a column.
pub enum Kind<'a> {
    /// Numbers, by their moments.
    Gaussian,
    /// Numbers, by a histogram.
    Density,
    /// Strings or numbers, each distinct value by itself.
    Categorical,
    /// Text, by its features.
    Text(&'a Analyzer, Counting),
}

/// The counts of the cells of a column that are not missing.
pub enum ColumnCounts {
    /// Of a Gaussian column, by class.
    Moments(Vec<Moments>),
    /// Of a density column.
    Histogram(Histogram),
    /// Of a categorical or text column.
    Features(Box<Counts>),
}

/// Returns the totals of each class, as counts with no features, and the counts of each column.
///
/// # Errors
/// If a limit is passed, or on an interruption.
///
/// # Panics
/// If a column or the weights have fewer rows than the classes, or a class is out of range.
pub fn count_table(
    columns: &[(&dyn Column, Kind)],
    labels: Labels,
    threads: Threads,
) -> Result<(Counts, Vec<ColumnCounts>)> {
    let totals = labels.totals()?;
    let features = |counts| ColumnCounts::Features(Box::new(counts));
    let count =
        threads.for_work(CELL_WORK * columns.len() * labels.classes.len()).min(columns.len());
    let counted = threads.run(count, columns.iter(), |&(column, ref kind), pulse| {
        Ok(match kind {
            Kind::Gaussian => Some(ColumnCounts::Moments(moments::count(column, labels, pulse)?)),
            Kind::Density => {
                Some(ColumnCounts::Histogram(histogram::count(column, labels, pulse)?))
            }
            Kind::Categorical => Some(features(categories::count(column, labels, pulse)?)),
            // Worth all the threads, one column at a time.
            Kind::Text(..) => None,
        })
    })?;
    let all = counted.into_iter().zip(columns).map(|(counts, (column, kind))| match kind {
        Kind::Text(analyzer, counting) => {
            count_text(*column, analyzer, counting, labels, threads).map(features)
        }
        _ => Ok(counts.expect("it has been counted")),
    });
    Ok((totals, all.collect::<Result<_>>()?))
}

fn count_text(
    column: &dyn Column,
    analyzer: &Analyzer,
    counting: &Counting,
    labels: Labels,
    threads: Threads,
) -> Result<Counts> {
    let mut values = Vec::new();
    column.read(0..labels.classes.len(), &mut values);
    let (mut documents, mut classes, mut weights) = (Vec::new(), Vec::new(), Vec::new());
    for (row, value) in values.into_iter().enumerate() {
        if let Value::Text(document) = value {
            documents.push(document);
            classes.push(labels.classes[row]);
            weights.extend(labels.weights.map(|all| all[row]));
        }
    }
    let weights = labels.weights.and(Some(&weights[..]));
    Counts::of(
        analyzer,
        &documents,
        Labels { classes: &classes, weights, ..labels },
        counting,
        threads,
    )
}
