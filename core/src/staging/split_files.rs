//! Hadoop's `job.split` and `job.splitmetainfo`.

use super::compatibility::NEW_API_MAPPER;
use crate::format::Split;
use crate::record::wire::{write_string, write_vlong};
use crate::{Configuration, Result, keys};

const OLD_CLASSES: [&str; 2] =
    ["org.apache.hadoop.mapred.FileSplit", "org.apache.hadoop.mapred.lib.CombineFileSplit"];
const NEW_CLASSES: [&str; 2] = [
    "org.apache.hadoop.mapreduce.lib.input.FileSplit",
    "org.apache.hadoop.mapreduce.lib.input.CombineFileSplit",
];

/// The bytes of both files.
pub(crate) fn encode(conf: &Configuration, splits: &[Split]) -> Result<(Vec<u8>, Vec<u8>)> {
    let is_opaque = conf.flag(keys::OPAQUE_SPLITS, false)?;
    let is_new = conf.flag(NEW_API_MAPPER, true)? && !is_opaque;
    let [single, combined] = if is_new { NEW_CLASSES } else { OLD_CLASSES };
    let most_hosts = conf.parse("mapreduce.job.max.split.locations")?.unwrap_or(usize::MAX);
    let (mut bodies, mut meta) = (b"SPL\0\0\0\x01".to_vec(), b"META-SPL\x01".to_vec());
    write_vlong(&mut meta, splits.len() as i64);
    for split in splits {
        let hosts = &split.hosts[..split.hosts.len().min(most_hosts)];
        write_vlong(&mut meta, hosts.len() as i64);
        hosts.iter().for_each(|host| write_string(&mut meta, host.as_bytes()));
        write_vlong(&mut meta, bodies.len() as i64);
        write_vlong(&mut meta, split.bytes() as i64);
        // Hadoop opens the file system of a `FileSplit` for its statistics, and may not know the scheme.
        if let ([range], false) = (&split.ranges[..], is_opaque) {
            write_string(&mut bodies, single.as_bytes());
            write_string(&mut bodies, range.path.as_str().as_bytes());
            bodies.extend([range.start, range.len].map(u64::to_be_bytes).as_flattened());
            continue;
        }
        let count = (split.ranges.len() as u32).to_be_bytes();
        write_string(&mut bodies, combined.as_bytes());
        bodies.extend(split.bytes().to_be_bytes());
        bodies.extend(count.into_iter().chain(split.ranges.iter().flat_map(|range| range.len.to_be_bytes())));
        bodies.extend(count);
        split.ranges.iter().for_each(|range| write_string(&mut bodies, range.path.as_str().as_bytes()));
        bodies
            .extend(count.into_iter().chain(split.ranges.iter().flat_map(|range| range.start.to_be_bytes())));
    }
    Ok((bodies, meta))
}
