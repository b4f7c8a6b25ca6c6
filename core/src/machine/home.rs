//! Where Howdah keeps what outlives a job.

use std::path::PathBuf;

use crate::{Configuration, Result, bail, keys};

/// Where Howdah keeps its state: `HOWDAH_HOME`, else `howdah` in the user's data folder.
pub fn home() -> Option<PathBuf> {
    let chosen = std::env::var_os("HOWDAH_HOME").filter(|home| !home.is_empty());
    chosen.map(Into::into).or_else(|| Some(dirs::data_dir()?.join("howdah")))
}

/// Where runners keep their records: `howdah.history.dir`, else `history` under [`home`].
pub fn history_folder(conf: &Configuration) -> Result<PathBuf> {
    match conf.get(keys::HISTORY_DIR)?.map(PathBuf::from).or_else(|| Some(home()?.join("history"))) {
        Some(folder) => Ok(std::path::absolute(folder)?),
        None => bail!(NotFound, "there is no home folder for the jobs' records; set HOWDAH_HOME"),
    }
}
