//! The container that every saved summary lives in. `docs/format.md` gives its layout.

mod codec;
mod disk;
mod reader;
mod writer;

pub use crate::error::check;
pub use codec::{Decoder, Encoder};
pub use disk::{Lock, read_at, replace, scratch};
pub use reader::{Reader, is_on_disk, is_summary};
pub use writer::Writer;

use bytemuck::{Pod, Zeroable};

#[cfg(target_endian = "big")]
compile_error!("Tamis reads its little-endian files in place, so it needs a little-endian target");

/// The version of the container that this release writes.
pub const VERSION: u16 = 1;

/// The name of a section.
pub type Tag = [u8; 4];

/// How every file starts. The high bit and the line end show up a transfer in text mode.
pub const MAGIC: [u8; 8] = *b"\x89TAMIS\r\n";
/// The kind whose container is followed by pages, which are read only when they are needed.
pub const ON_DISK: &str = "on-disk";
const ALIGNMENT: usize = 64;
/// Each checksum covers this many bytes of a section.
const PAGE: usize = 1 << 20;
const SETTINGS: Tag = *b"sets";
const SEEDED_HASH: u16 = 1;
const SECRET_HASH: u16 = 2;
const PARQUET_HASH: u16 = 3;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: u16,
    hash: u16,
    sections: u32,
    seed: u64,
    secret_check: u64,
    kind: [u8; 32],
}

impl Header {
    fn directory_len(&self) -> u128 {
        u128::from(self.sections) * size_of::<DirectoryEntry>() as u128
    }

    fn kind(&self) -> String {
        self.kind.split(|&byte| byte == 0).next().unwrap_or_default().escape_ascii().to_string()
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct DirectoryEntry {
    tag: Tag,
    len: u64,
}
