//! The crate's one error type.

/// Why a call gave up. Counts that it was to change are as they were before the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// [`Threads::interrupted`](crate::runtime::Threads::interrupted) returned true.
    #[error("interrupted")]
    Interrupted,
    /// A document is over the limit on length, or normalizing made it so.
    #[error("a document is longer than the limit of 1073741824 characters; split it")]
    DocumentTooLong,
    /// A total would pass 2^64.
    #[error("a count would pass the limit of 2**64; scale sample_weight down")]
    Overflow,
    /// The vocabulary or the (feature, class) pairs would outgrow their 32-bit indices.
    #[error("the model would pass the limit on features; set n_features to bound it")]
    TooManyFeatures,
    /// The counts to subtract were never added.
    #[error("the model has not learned these rows, with these labels and weights")]
    NotCounted,
    /// A matrix has a value that is not finite or is out of range, or gives no probabilities.
    #[error("the matrix is irregular")]
    Irregular,
    /// Arrays to import list a feature twice.
    #[error("a feature is listed twice")]
    DuplicateFeature,
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;
