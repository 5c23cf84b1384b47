//! CSV and TSV, as NumPy arrays that PyArrow can use without a copy.

use nbfast_core::table::delimited::{Dialect, Strings, parse};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::call::core;

#[pyfunction]
pub fn parse_delimited<'py>(
    py: Python<'py>,
    text: &[u8],
    dialect: (u8, bool, bool),
    width: usize,
    ended: bool,
    max_rows: Option<usize>,
) -> PyResult<Bound<'py, PyTuple>> {
    let (separator, quotes, spaced) = dialect;
    let dialect = Dialect { separator, quotes, spaced };
    let max_rows = max_rows.unwrap_or(usize::MAX);
    let (columns, rows) = core(py, text.len(), None, |_| {
        let rows = parse(text, dialect, ended, max_rows);
        Ok((rows.columns(width), rows))
    })?;
    let arrays = |Strings { bytes, offsets }| {
        (PyArray1::from_vec(py, offsets), PyArray1::from_vec(py, bytes))
    };
    (
        arrays(columns),
        arrays(rows.cells),
        PyArray1::from_vec(py, rows.row_offsets),
        PyArray1::from_vec(py, rows.lines),
        rows.byte_count,
        rows.stray_quote_line,
    )
        .into_pyobject(py)
}
