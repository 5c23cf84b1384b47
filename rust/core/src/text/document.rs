//! One text, borrowed in the encoding that its owner already has.

use crate::runtime::prefetch;

/// The most code units in one document. Offsets into its normalized text are 32 bits wide.
pub const MAX_DOCUMENT_LENGTH: usize = 1 << 30;

/// One text. The fixed-width forms are those of a Python `str`, so none needs a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Document<'a> {
    /// UTF-8. Each invalid sequence reads as U+FFFD.
    Utf8(&'a [u8]),
    /// One byte per code point.
    Latin1(&'a [u8]),
    /// Two bytes per code point. Surrogates stand alone and never pair up.
    Ucs2(&'a [u16]),
    /// Four bytes per code point.
    Ucs4(&'a [u32]),
}

impl<'a> Document<'a> {
    /// The number of code units.
    pub fn len(self) -> usize {
        match self {
            Self::Utf8(units) | Self::Latin1(units) => units.len(),
            Self::Ucs2(units) => units.len(),
            Self::Ucs4(units) => units.len(),
        }
    }

    /// Whether the text is empty.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The memory that holds the text.
    pub(crate) fn bytes(self) -> &'a [u8] {
        match self {
            Self::Utf8(units) | Self::Latin1(units) => units,
            Self::Ucs2(units) => bytemuck::cast_slice(units),
            Self::Ucs4(units) => bytemuck::cast_slice(units),
        }
    }

    /// Starts loading the text. Documents lie far apart, where the CPU cannot guess the next one.
    /// Past 32 cache lines it follows by itself.
    pub(crate) fn prefetch(self) {
        self.bytes().iter().step_by(64).take(32).for_each(prefetch);
    }
}

impl<'a> From<&'a str> for Document<'a> {
    fn from(text: &'a str) -> Self {
        Self::Utf8(text.as_bytes())
    }
}
