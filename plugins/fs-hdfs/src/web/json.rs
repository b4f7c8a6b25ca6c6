//! The shapes of WebHDFS's answers.

use howdah_core::Result;
use howdah_core::fs::{FileStatus, FsPath};
use serde::Deserialize;

use crate::connection::Inode;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// Empty for the path that was asked about.
    #[serde(rename = "pathSuffix")]
    pub name: String,
    pub file_id: Option<u64>,
    r#type: String,
    length: u64,
    modification_time: u64,
    block_size: u64,
    owner: String,
    group: String,
    permission: String,
    replication: u16,
}

impl Status {
    pub fn below(self, asked: &FsPath) -> Result<FileStatus> {
        let inode = Inode {
            is_folder: self.r#type == "DIRECTORY",
            len: self.length,
            modified: self.modification_time,
            block_size: self.block_size,
            owner: self.owner,
            group: self.group,
            mode: u32::from_str_radix(&self.permission, 8)?,
            replication: self.replication,
        };
        Ok(inode.at(asked.join(&self.name)))
    }
}

#[derive(Deserialize)]
pub struct Outcome {
    #[serde(rename = "boolean")]
    pub is_done: bool,
}

#[derive(Deserialize)]
pub struct Described {
    #[serde(rename = "FileStatus")]
    pub status: Status,
}

#[derive(Deserialize)]
pub struct Listed {
    #[serde(rename = "DirectoryListing")]
    pub listing: Listing,
}

#[derive(Deserialize)]
pub struct Listing {
    #[serde(rename = "partialListing")]
    pub page: Page,
    #[serde(rename = "remainingEntries")]
    pub remaining: u64,
}

#[derive(Deserialize)]
pub struct Page {
    #[serde(rename = "FileStatuses")]
    pub statuses: Statuses,
}

#[derive(Deserialize)]
pub struct Statuses {
    #[serde(rename = "FileStatus")]
    pub children: Vec<Status>,
}

#[derive(Deserialize)]
pub struct Located {
    #[serde(rename = "BlockLocations")]
    pub locations: Locations,
}

#[derive(Deserialize)]
pub struct Locations {
    #[serde(rename = "BlockLocation")]
    pub blocks: Vec<Block>,
}

#[derive(Deserialize)]
pub struct Block {
    pub offset: u64,
    pub length: u64,
    pub hosts: Vec<String>,
}

#[derive(Deserialize)]
pub struct Renewed {
    #[serde(rename = "long")]
    pub end: u64,
}

#[derive(Deserialize)]
pub struct Issued {
    #[serde(rename = "Token")]
    pub token: Option<EncodedToken>,
}

#[derive(Deserialize)]
pub struct EncodedToken {
    #[serde(rename = "urlString")]
    pub text: String,
}
