//! What this machine gives a process: cores, memory, scratch folders and a home.

pub(crate) mod home;
pub mod resources;
pub(crate) mod scratch;
