//! Rows as JSON: reading one without taking it apart, and the types that a table's columns have.

mod number;
mod scan;
mod schema;
mod skeleton;
mod value;

pub use number::Number;
pub use schema::{ColumnType, Schema, TimeUnit};
pub use skeleton::{FieldFinder, JsonChecker};
pub use value::{Json, JsonKind, find_fields, write_json_string};
