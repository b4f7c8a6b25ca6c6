//! Compression: gzip, deflate, bzip2, zstd, xz, and Hadoop's framing of snappy and lz4.

mod blocks;
mod bzip2;
mod bzip2_ranges;
mod flate;
mod frames;
mod input;
mod members;
mod signatures;
mod stock;
#[cfg(test)]
mod tests;
mod window;
mod xz;
mod zstd;

use std::sync::Arc;

use howdah_core::format::{Codec, FileTypes};
use howdah_core::{Plugin, Registry, Result};

use crate::stock::{Algorithm, Stock};

howdah_core::register_plugins!(register);

/// Adds the codecs.
pub fn register(registry: &mut Registry) -> Result<()> {
    let deflate_alias = "org.apache.hadoop.io.compress.DeflateCodec";
    let plugins = [
        codec::<flate::Gzip>("gzip, of one or more members", &[".gzip", ".bgz", ".tgz"]),
        codec::<flate::Deflate>("zlib streams, Hadoop's default", &[".zlib", ".zz"]).also(&[deflate_alias]),
        codec::<bzip2::Bzip2>("bzip2, whose files can be cut", &[".bzip2", ".bz", ".tbz2", ".tbz"]),
        codec::<zstd::Zstd>("Zstandard", &[".zstd", ".tzst"]),
        codec::<xz::Xz>("xz; also reads lzma", &[".lzma", ".txz"]).yielding(&[
            xz::Xz::NAME,
            xz::Xz::SUFFIX,
            xz::Xz::CLASS,
        ]),
        codec::<blocks::Snappy>("snappy in Hadoop's blocks", &[".sz"]),
        codec::<blocks::Lz4>("lz4 in Hadoop's blocks", &[]),
        Plugin::new::<dyn FileTypes>("signatures", "names a binary file that is read as text", |_| {
            Ok(Arc::new(signatures::Signatures))
        }),
    ];
    plugins.into_iter().try_for_each(|plugin| registry.add(plugin))
}

fn codec<A: Algorithm>(summary: &str, other_suffixes: &[&str]) -> Plugin {
    Plugin::new::<dyn Codec>(A::NAME, summary, |context| Ok(Arc::new(Stock(A::new(context.conf())?))))
        .also(&[A::SUFFIX, A::CLASS])
        .also(other_suffixes)
        .yielding(other_suffixes)
}
