//! A job's staging folder, and the files that travel in it.

pub(crate) mod compatibility;
pub(crate) mod credentials;
pub(crate) mod folder;
pub(crate) mod libraries;
pub(crate) mod shipping;
pub(crate) mod split_files;
pub(crate) mod work_folder;

pub(crate) use folder::*;
