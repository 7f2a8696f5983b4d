//! Lays a summary's sections out as a file.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use super::*;
use crate::key::Hashing;

/// Collects the settings and sections of one summary. Large sections are borrowed, not copied.
#[derive(Debug)]
pub struct Writer<'a> {
    kind: &'static str,
    hashing: Hashing,
    settings: BTreeMap<&'static str, String>,
    sections: Vec<(Tag, Cow<'a, [u8]>)>,
}

impl<'a> Writer<'a> {
    /// Starts a file that holds a summary of `kind`, a name of at most 32 bytes.
    pub fn new(kind: &'static str, hashing: &Hashing) -> Self {
        Self { kind, hashing: *hashing, settings: BTreeMap::new(), sections: Vec::new() }
    }

    /// Records something that changes what the summary means, such as the length of its periods.
    pub fn setting(&mut self, name: &'static str, value: impl ToString) {
        self.settings.insert(name, value.to_string());
    }

    /// Adds a section.
    pub fn section(&mut self, tag: Tag, bytes: impl Into<Cow<'a, [u8]>>) {
        self.sections.push((tag, bytes.into()));
    }

    /// Writes the file.
    pub fn finish(self, out: &mut dyn Write) -> io::Result<()> {
        self.finish_before_pages(1, out)
    }

    /// Writes the container, and zeros up to a multiple of `page` bytes.
    pub fn finish_before_pages(mut self, page: usize, out: &mut dyn Write) -> io::Result<()> {
        if !self.settings.is_empty() {
            let mut settings = Encoder::default();
            settings.size(self.settings.len());
            for (name, value) in &self.settings {
                settings.bytes(name.as_bytes()).bytes(value.as_bytes());
            }
            self.sections.insert(0, (SETTINGS, settings.finish().into()));
        }
        let head = self.head();
        out.write_all(&head)?;
        let mut end = head.len();
        for (_, bytes) in &self.sections {
            out.write_all(&[0; ALIGNMENT][..end.wrapping_neg() % ALIGNMENT])?;
            out.write_all(bytes)?;
            end = end.next_multiple_of(ALIGNMENT) + bytes.len();
        }
        out.write_all(&vec![0; end.next_multiple_of(page) - end])
    }

    /// The header, the directory, the checksums of the sections, and a checksum of these three.
    fn head(&self) -> Vec<u8> {
        let secret = self.hashing.secret();
        let mut header = Header {
            magic: MAGIC,
            version: VERSION,
            hash: match secret {
                Some(_) => SECRET_HASH,
                None if self.hashing == Hashing::parquet() => PARQUET_HASH,
                None => SEEDED_HASH,
            },
            sections: self.sections.len() as u32,
            seed: self.hashing.seed(),
            secret_check: secret.map_or(0, |secret| secret.check_value()),
            kind: [0; 32],
        };
        header.kind[..self.kind.len()].copy_from_slice(self.kind.as_bytes());
        let mut head = bytemuck::bytes_of(&header).to_vec();
        for (tag, bytes) in &self.sections {
            head.extend(bytemuck::bytes_of(&DirectoryEntry { tag: *tag, len: bytes.len() as u64 }));
        }
        for page in self.sections.iter().flat_map(|(_, bytes)| bytes.chunks(PAGE)) {
            head.extend(crc32fast::hash(page).to_le_bytes());
        }
        head.extend(crc32fast::hash(&head).to_le_bytes());
        head
    }
}
