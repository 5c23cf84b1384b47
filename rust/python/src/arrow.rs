//! Reads one column through the Arrow PyCapsule interface, in place.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::sync::Mutex;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::ffi_stream::ArrayStreamReader;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayAccessor, ArrayRef, downcast_integer_array, make_array};
use arrow_schema::{ArrowError, DataType};
use nbfast_core::Document;
use numpy::PyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule, PyList, PyString};

use crate::call::guarded;
use crate::input::{Documents, Factorized};

/// One cell of a column.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value<'a> {
    Null,
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Bool(bool),
    Int(i128),
    FloatBits(u64),
}

impl Value<'_> {
    fn to_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        match self {
            Self::Null => Ok(py.None().into_bound(py)),
            Self::Text(text) => Ok(PyString::new(py, &String::from_utf8_lossy(text)).into_any()),
            Self::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
            Self::Bool(value) => value.into_bound_py_any(py),
            Self::Int(value) => value.into_bound_py_any(py),
            Self::FloatBits(bits) => f64::from_bits(bits).into_bound_py_any(py),
        }
    }
}

/// Gives the cell in a row.
type Cells<'a> = Box<dyn Fn(usize) -> Value<'a> + 'a>;

fn cells<'a>(array: &'a dyn Array) -> PyResult<Cells<'a>> {
    fn of<'a, A: ArrayAccessor + 'a>(
        array: A,
        wrap: impl Fn(A::Item) -> Value<'a> + 'a,
    ) -> Cells<'a> {
        Box::new(move |row| if array.is_null(row) { Value::Null } else { wrap(array.value(row)) })
    }
    let text = |text: &'a str| Value::Text(text.as_bytes());
    let float = |value: f64| Value::FloatBits(value.to_bits());
    Ok(match array.data_type() {
        DataType::Null => Box::new(|_| Value::Null),
        DataType::Utf8 => of(array.as_string::<i32>(), text),
        DataType::LargeUtf8 => of(array.as_string::<i64>(), text),
        DataType::Utf8View => of(array.as_string_view(), text),
        DataType::Binary => of(array.as_binary::<i32>(), Value::Bytes),
        DataType::LargeBinary => of(array.as_binary::<i64>(), Value::Bytes),
        DataType::BinaryView => of(array.as_binary_view(), Value::Bytes),
        DataType::Boolean => of(array.as_boolean(), Value::Bool),
        DataType::Float32 => {
            of(array.as_primitive::<Float32Type>(), move |value| float(value.into()))
        }
        DataType::Float64 => of(array.as_primitive::<Float64Type>(), float),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (keys, values) = (cells(dictionary.keys())?, cells(dictionary.values())?);
            Box::new(move |row| {
                if let Value::Int(key) = keys(row) { values(key as usize) } else { Value::Null }
            })
        }
        DataType::Struct(fields) if fields.len() == 1 => {
            let column = cells(array.as_struct().column(0))?;
            Box::new(move |row| if array.is_null(row) { Value::Null } else { column(row) })
        }
        DataType::Struct(fields) => {
            let names: Vec<_> = fields.iter().map(|field| field.name()).collect();
            return Err(PyValueError::new_err(format!(
                "expected one column, but the table has {}; select one of {names:?}",
                names.len()
            )));
        }
        other => downcast_integer_array!(
            array => of(array, |value| Value::Int(value.into())),
            _ => return Err(PyTypeError::new_err(format!("cannot read an Arrow column of type {other}; cast it to strings or numbers"))),
        ),
    })
}

type Chunks = Box<dyn Iterator<Item = Result<ArrayRef, ArrowError>> + Send>;

/// Hands out the rows of an Arrow array or stream, a batch at a time.
#[pyclass(module = "nbfast._native")]
pub struct ArrowReader {
    /// Never locked. A Python object must be `Sync`, and a stream is not.
    chunks: Mutex<Chunks>,
    /// What is left of a chunk that a batch ended in.
    rest: Option<ArrayRef>,
}

fn unreadable(error: ArrowError) -> PyErr {
    PyValueError::new_err(format!("cannot read the Arrow data: {error}"))
}

fn import(source: &Bound<PyAny>) -> PyResult<Chunks> {
    if let Some(export) = source.getattr_opt("__arrow_c_stream__")? {
        let capsule = export.call0()?.cast_into::<PyCapsule>()?;
        let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: a capsule of this name holds an `ArrowArrayStream`, which its consumer may move.
        let reader = unsafe { ArrayStreamReader::from_raw(stream.cast().as_ptr()) };
        return Ok(Box::new(reader.map_err(unreadable)?));
    }
    let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) =
        source.call_method0("__arrow_c_array__")?.extract()?;
    let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
    let array = array.pointer_checked(Some(c"arrow_array"))?.cast();
    // SAFETY: capsules of these names hold an `ArrowSchema` and an `ArrowArray` that it describes.
    // Both capsules live to the end of this function.
    let data = unsafe { from_ffi(FFI_ArrowArray::from_raw(array.as_ptr()), schema.as_ref()) };
    Ok(Box::new(std::iter::once(data.map(make_array))))
}

impl ArrowReader {
    /// Up to `rows` rows, all of one chunk. `None` at the end, or if `rows` is zero.
    fn next(&mut self, py: Python, rows: usize) -> PyResult<Option<ArrayRef>> {
        if rows == 0 {
            return Ok(None);
        }
        if self.rest.is_none() {
            // The producer may need the GIL on threads of its own.
            let chunks = self.chunks.get_mut().expect("it is never locked");
            self.rest = py.detach(|| chunks.next()).transpose().map_err(unreadable)?;
        }
        let Some(chunk) = self.rest.take() else { return Ok(None) };
        if chunk.len() <= rows {
            return Ok(Some(chunk));
        }
        self.rest = Some(chunk.slice(rows, chunk.len() - rows));
        Ok(Some(chunk.slice(0, rows)))
    }
}

#[pymethods]
impl ArrowReader {
    #[new]
    fn new(source: &Bound<PyAny>) -> PyResult<Self> {
        guarded(|| Ok(Self { chunks: Mutex::new(Box::new(import(source)?.fuse())), rest: None }))
    }

    fn documents(
        &mut self,
        py: Python,
        rows: usize,
        size: usize,
        first_row: usize,
        check_missing: &Bound<PyAny>,
    ) -> PyResult<Documents> {
        guarded(|| {
            let (mut batch, mut bytes) = (Documents::starting_at(first_row), 0);
            while bytes < size
                && let Some(chunk) = self.next(py, rows - batch.get().len())?
            {
                batch.keep(chunk.clone(), chunk.len());
                for value in (0..chunk.len()).map(cells(&chunk)?) {
                    if let Value::Text(text) | Value::Bytes(text) = value {
                        bytes += text.len();
                        // SAFETY: the batch keeps the chunk alive, and Arrow data is immutable.
                        unsafe { batch.push(Document::Utf8(text))? };
                    } else {
                        batch.push_missing(&value.to_python(py)?, check_missing)?;
                    }
                }
            }
            Ok(batch)
        })
    }

    fn factorize<'py>(&mut self, py: Python<'py>, rows: usize) -> PyResult<Factorized<'py>> {
        guarded(|| {
            let (mut chunks, mut left) = (Vec::new(), rows);
            while let Some(chunk) = self.next(py, left)? {
                left -= chunk.len();
                chunks.push(chunk);
            }
            let (mut codes, distinct) = (Vec::with_capacity(rows - left), PyList::empty(py));
            let mut seen = HashMap::<_, _, foldhash::fast::RandomState>::default();
            for chunk in &chunks {
                for value in (0..chunk.len()).map(cells(chunk)?) {
                    let next = seen.len() as u32;
                    let code = *seen.entry(value).or_insert(next);
                    if code == next {
                        distinct.append(value.to_python(py)?)?;
                    }
                    codes.push(code);
                }
            }
            Ok((PyArray1::from_vec(py, codes), distinct))
        })
    }

    fn values<'py>(&mut self, py: Python<'py>, rows: usize) -> PyResult<Bound<'py, PyList>> {
        guarded(|| {
            let values = PyList::empty(py);
            while let Some(chunk) = self.next(py, rows - values.len())? {
                for value in (0..chunk.len()).map(cells(&chunk)?) {
                    values.append(value.to_python(py)?)?;
                }
            }
            Ok(values)
        })
    }
}
