//! Checks a saved summary from end to end, then hands out its sections.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::*;
use crate::buffer::Buffer;
use crate::error::check;
use crate::key::{Hashing, Secret};
use crate::{Error, Result};

/// Whether `path` is a regular file that begins like a saved summary.
pub fn is_summary(path: &Path) -> bool {
    let mut magic = [0; MAGIC.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == MAGIC
}

/// Whether `path` is a regular file that begins like a filter of the kind [`ON_DISK`].
pub fn is_on_disk(path: &Path) -> bool {
    path.is_file()
        && File::open(path).and_then(|file| start_of(&file)).is_ok_and(|start| starts_on_disk(&start))
}

/// The bytes of the header, or as many as there are.
fn start_of(file: &File) -> std::io::Result<Vec<u8>> {
    let mut start = Vec::new();
    file.take(size_of::<Header>() as u64).read_to_end(&mut start).map(|_| start)
}

fn header_of(bytes: &[u8]) -> Option<Header> {
    bytes.get(..size_of::<Header>()).map(bytemuck::pod_read_unaligned)
}

fn starts_on_disk(bytes: &[u8]) -> bool {
    header_of(bytes).is_some_and(|header| header.magic == MAGIC && header.kind() == ON_DISK)
}

/// Fails unless `bytes` begin like a summary that is read whole.
fn check_start(bytes: &[u8]) -> Result<()> {
    if starts_on_disk(bytes) {
        return Err(Error::Mismatch(
            "it is an on-disk filter, which `tamis filter` and `tamis_store::CascadeFilter::open` read from a file"
                .into(),
        ));
    }
    check_magic(bytes)
}

/// A saved summary whose lengths and checksums have been verified.
#[derive(Debug)]
pub struct Reader {
    kind: String,
    hashing: Hashing,
    settings: BTreeMap<String, String>,
    sections: Vec<(Tag, Buffer<u8>)>,
}

impl Reader {
    /// Reads the file at `path` into memory. `secret` is needed if the summary was built with one.
    pub fn load(path: &Path, secret: Option<&Secret>) -> Result<Self> {
        let mut file = File::open(path)?;
        // A foreign file may be huge, so the magic is checked before anything is allocated.
        let mut start = start_of(&file)?;
        check_start(&start)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            file.read_to_end(&mut start)?;
            return Self::from_bytes(&start, secret);
        }
        let mut bytes = Buffer::try_zeroed(usize::try_from(metadata.len()).unwrap_or(usize::MAX))?;
        start.chain(file).read_exact(&mut bytes)?;
        Self::parse(bytes, secret)
    }

    /// Maps the file at `path`. Nothing may write into it while its sections are in use.
    pub fn map(path: &Path, secret: Option<&Secret>) -> Result<Self> {
        let bytes = Buffer::map(&File::open(path)?)?;
        check_start(&bytes)?;
        Self::parse(bytes, secret)
    }

    /// Reads a copy of `bytes`.
    pub fn from_bytes(bytes: &[u8], secret: Option<&Secret>) -> Result<Self> {
        check_start(bytes)?;
        Self::parse(Buffer::from_slice(bytes), secret)
    }

    /// Reads the container at the front of a newly opened filter of the kind [`ON_DISK`], and says
    /// at which byte it ends.
    pub fn before_pages(file: &File, secret: Option<&Secret>) -> Result<(Self, u64)> {
        let (start, size) = (start_of(file)?, file.metadata()?.len());
        check_magic(&start)?;
        let header = header_of(&start).ok_or_else(|| Error::Damaged("it is cut short".into()))?;
        if header.kind() != ON_DISK {
            return Err(Error::Mismatch(format!("its kind is {}, not {ON_DISK}", header.kind())));
        }
        let first_bytes = |len: u128| {
            check(len <= size.into(), "it is cut short")?;
            let mut bytes = Buffer::try_zeroed(len as usize)?;
            read_at(file, &mut bytes, 0)?;
            Ok::<_, Error>(bytes)
        };
        let directory = first_bytes(start.len() as u128 + header.directory_len())?;
        let entries: &[DirectoryEntry] = bytemuck::cast_slice(&directory[start.len()..]);
        let head = directory.len() as u128 + checksums_len(entries) + 4;
        let end = entries
            .iter()
            .fold(head, |end, entry| end.next_multiple_of(ALIGNMENT as u128) + u128::from(entry.len));
        Ok((Self::parse(first_bytes(end)?, secret)?, end as u64))
    }

    /// The name of the summary's kind.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// How the summary hashes its keys.
    pub fn hashing(&self) -> Hashing {
        self.hashing
    }

    /// The value of a setting.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    /// The sections that have not been taken.
    pub fn tags(&self) -> impl Iterator<Item = Tag> {
        self.sections.iter().map(|&(tag, _)| tag)
    }

    /// Whether there is a section of this name that has not been taken.
    pub fn has(&self, tag: Tag) -> bool {
        self.tags().any(|name| name == tag)
    }

    /// Takes a section, without copying it, as bytes or as any other plain elements.
    pub fn take<T: Pod>(&mut self, tag: Tag) -> Result<Buffer<T>> {
        let fault = |fault| Error::Damaged(format!("its section `{}` {fault}", tag.escape_ascii()));
        let at =
            self.sections.iter().position(|(name, _)| *name == tag).ok_or_else(|| fault("is missing"))?;
        self.sections.remove(at).1.cast().ok_or_else(|| fault("has the wrong length"))
    }

    /// Takes a section and decodes the whole of it with `read`.
    pub fn decode<T>(&mut self, tag: Tag, read: impl FnOnce(&mut Decoder) -> Result<T>) -> Result<T> {
        let bytes = self.take::<u8>(tag)?;
        let mut decoder = Decoder::new(&bytes);
        let value = read(&mut decoder)?;
        decoder.finish().map(|()| value)
    }

    fn parse(mut bytes: Buffer<u8>, secret: Option<&Secret>) -> Result<Self> {
        let size = bytes.len();
        let header: Header = bytemuck::pod_read_unaligned(&front(&mut bytes, size_of::<Header>() as u128)?);
        if header.version > VERSION {
            return Err(Error::Newer(format!("the file has format version {}", header.version)));
        }
        let directory = front(&mut bytes, header.directory_len())?;
        let entries: &[DirectoryEntry] = bytemuck::cast_slice(&directory);
        let checksums = front(&mut bytes, checksums_len(entries))?;
        let mut head = crc32fast::Hasher::new();
        [bytemuck::bytes_of(&header), &directory, &checksums].iter().for_each(|part| head.update(part));
        check(*front(&mut bytes, 4)? == head.finalize().to_le_bytes(), "its header fails its checksum")?;

        let mut checksums = checksums.chunks(4);
        let mut sections = Vec::new();
        for entry in entries {
            let padding = (size - bytes.len()).wrapping_neg() % ALIGNMENT;
            check(
                front(&mut bytes, padding as u128)?.iter().all(|&byte| byte == 0),
                "its padding is not zero",
            )?;
            let start = size - bytes.len();
            let section = front(&mut bytes, entry.len.into())?;
            let mut pages = section.chunks(PAGE).zip(checksums.by_ref());
            if let Some(page) = pages.position(|(page, sum)| crc32fast::hash(page).to_le_bytes() != sum) {
                return Err(Error::Damaged(format!(
                    "the data from byte {} fails its checksum",
                    start + page * PAGE
                )));
            }
            sections.push((entry.tag, section));
        }
        check(bytes.is_empty(), "there are bytes after its end")?;

        let kind = header.kind();
        let mut reader =
            Self { kind, hashing: hashing(&header, secret)?, settings: BTreeMap::new(), sections };
        if reader.has(SETTINGS) {
            reader.settings = reader.decode(SETTINGS, |from| {
                (0..from.count()?).map(|_| Ok((from.text()?.into(), from.text()?.into()))).collect()
            })?;
        }
        Ok(reader)
    }
}

fn checksums_len(entries: &[DirectoryEntry]) -> u128 {
    entries.iter().map(|entry| 4 * u128::from(entry.len.div_ceil(PAGE as u64))).sum()
}

fn check_magic(bytes: &[u8]) -> Result<()> {
    check(!bytes.is_empty(), "it is empty")?;
    if bytes.iter().zip(MAGIC).all(|(&found, magic)| found == magic) {
        check(bytes.len() >= MAGIC.len(), "it is cut short")
    } else {
        Err(Error::Foreign)
    }
}

fn front(bytes: &mut Buffer<u8>, len: u128) -> Result<Buffer<u8>> {
    check(len <= bytes.len() as u128, "it is cut short")?;
    Ok(bytes.split_front(len as usize))
}

fn hashing(header: &Header, secret: Option<&Secret>) -> Result<Hashing> {
    let seeded = Hashing::with_seed(header.seed);
    match (header.hash, secret) {
        (SEEDED_HASH, _) => Ok(seeded),
        (SECRET_HASH, None) => Err(Error::SecretNeeded),
        (SECRET_HASH, Some(secret)) if secret.check_value() == header.secret_check => {
            Ok(seeded.with_secret(*secret))
        }
        (SECRET_HASH, Some(_)) => Err(Error::WrongSecret),
        (PARQUET_HASH, _) => {
            check(header.seed == 0, "it has a seed for Parquet's hash").map(|()| Hashing::parquet())
        }
        (other, _) => Err(Error::Newer(format!("the file uses hash function {other}"))),
    }
}
