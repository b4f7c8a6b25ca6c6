//! What formats of rows share: columns in folders' names, schemas from data, and the way from records to rows.

pub mod fields;
mod folders;
mod inference;
mod place;
mod rows;
mod writer;

pub use folders::{folder_schema, with_folder_columns, write_folder_name};
pub use inference::Inference;
pub use place::Place;
pub use rows::{Rows, write_between_tabs};
pub use writer::{RowWriter, output_schema, row_writer};
