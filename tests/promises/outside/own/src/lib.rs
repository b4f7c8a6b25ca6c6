//! The examples in the release's API documentation, one for each kind of plugin.

#[doc = include_str!("../../doc/codec.md")]
pub mod codec {}
#[doc = include_str!("../../doc/committer.md")]
pub mod committer {}
#[doc = include_str!("../../doc/data.md")]
pub mod data {}
#[doc = include_str!("../../doc/file_system.md")]
pub mod file_system {}
#[doc = include_str!("../../doc/fold.md")]
pub mod fold {}
#[doc = include_str!("../../doc/from_setting.md")]
pub mod from_setting {}
#[doc = include_str!("../../doc/input_format.md")]
pub mod input_format {}
#[doc = include_str!("../../doc/loader.md")]
pub mod loader {}
#[doc = include_str!("../../doc/ordering.md")]
pub mod ordering {}
#[doc = include_str!("../../doc/output_format.md")]
pub mod output_format {}
#[doc = include_str!("../../doc/plugin_kind.md")]
pub mod plugin_kind {}
#[doc = include_str!("../../doc/runner.md")]
pub mod runner {}
#[doc = include_str!("../../doc/split_strategy.md")]
pub mod split_strategy {}
#[doc = include_str!("../../doc/stage.md")]
pub mod stage {}
#[doc = include_str!("../../doc/unpacker.md")]
pub mod unpacker {}
#[doc = include_str!("../../doc/uploads.md")]
pub mod uploads {}
#[doc = include_str!("../../doc/worker.md")]
pub mod worker {}
