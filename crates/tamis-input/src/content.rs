//! The text of a source: decompressed and decoded where it has to be, and read in place otherwise.

use std::io::{self, Cursor, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::TextEncoding;
use crate::pipe::{Arrival, Pipe, read_some};
use crate::source::{FilePart, Handle};

type Bytes = Box<dyn Read + Send>;

#[derive(Clone, Copy, PartialEq)]
enum Wrapping {
    Gzip,
    Zstd,
    /// Text after a byte-order mark.
    Marked(&'static Encoding),
    /// Not text, with the reason to give.
    Foreign(&'static str),
}

const MAGIC: [(&[u8], Wrapping); 16] = [
    (
        &tamis::format::MAGIC,
        Wrapping::Foreign("it is a saved summary, which must be an uncompressed file, given by its name"),
    ),
    (b"\x1f\x8b", Wrapping::Gzip),
    (b"\x28\xb5\x2f\xfd", Wrapping::Zstd),
    // The skippable frame with which pzstd starts a file.
    (b"\x50\x2a\x4d\x18", Wrapping::Zstd),
    (b"\xff\xfe", Wrapping::Marked(UTF_16LE)),
    (b"\xfe\xff", Wrapping::Marked(UTF_16BE)),
    (b"\xef\xbb\xbf", Wrapping::Marked(UTF_8)),
    (b"BZh91AY&SY", Wrapping::Foreign("it is a bzip2 archive; pipe it through bzcat")),
    (b"\xfd7zXZ\0", Wrapping::Foreign("it is an xz archive; pipe it through xzcat")),
    (b"\x04\x22\x4d\x18", Wrapping::Foreign("it is an lz4 archive; pipe it through lz4cat")),
    (b"PK\x03\x04", Wrapping::Foreign("it is a zip archive or a workbook; unpack it, or save it as CSV")),
    (b"\xd0\xcf\x11\xe0", Wrapping::Foreign("it is an Office document; save it as CSV")),
    (b"PAR1\x15", Wrapping::Foreign("it is a Parquet file, not text")),
    (b"\xd4\xc3\xb2\xa1", Wrapping::Foreign("it is a packet capture, not text")),
    (b"\xa1\xb2\xc3\xd4", Wrapping::Foreign("it is a packet capture, not text")),
    (b"\n\r\r\n", Wrapping::Foreign("it is a packet capture, not text")),
];

/// What the first bytes of `stream` say, and the stream with those bytes put back.
fn peek(mut stream: Bytes) -> io::Result<(Option<Wrapping>, Bytes)> {
    let (mut start, mut len) = ([0; 16], 0);
    while MAGIC.iter().any(|(magic, _)| magic.len() > len && magic.starts_with(&start[..len])) {
        match read_some(&mut stream, &mut start[len..])? {
            0 => break,
            more => len += more,
        }
    }
    let wrapping = MAGIC.iter().find(|(magic, _)| start[..len].starts_with(magic)).map(|entry| entry.1);
    Ok((wrapping, Box::new(Cursor::new(start[..len].to_vec()).chain(stream))))
}

/// The text in `stream`, and whether it differs from the bytes. Leaves its encoding in `found`.
fn unwrap(
    stream: Bytes,
    encoding: Option<&'static Encoding>,
    found: &OnceLock<TextEncoding>,
) -> io::Result<(Bytes, bool)> {
    let (outer, stream) = peek(stream)?;
    let (inner, stream) = match outer {
        Some(Wrapping::Gzip) => peek(Box::new(Archive("gzip", MultiGzDecoder::new(stream))))?,
        Some(Wrapping::Zstd) => peek(Box::new(Archive("zstd", zstd::Decoder::new(stream)?)))?,
        _ => (outer, stream),
    };
    let (encoding, has_mark) = match inner {
        Some(Wrapping::Foreign(reason)) => return Err(io::Error::other(reason)),
        Some(Wrapping::Gzip | Wrapping::Zstd) => {
            return Err(io::Error::other("it is compressed twice; unpack it once"));
        }
        Some(Wrapping::Marked(encoding)) => (Some(encoding), true),
        None => (encoding, false),
    };
    if encoding.is_none_or(|encoding| encoding == UTF_8) {
        return Ok((stream, matches!(outer, Some(Wrapping::Gzip | Wrapping::Zstd))));
    }
    found.get_or_init(|| TextEncoding { encoding, has_mark });
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok((Box::new(decoder.encoding(encoding).bom_override(true).build(stream)), true))
}

/// A decompressor whose errors say that the archive is at fault.
struct Archive<R>(&'static str, R);

impl<R: Read> Read for Archive<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.read(buffer).map_err(|cause| {
            let state = match cause.kind() {
                io::ErrorKind::UnexpectedEof => "truncated",
                io::ErrorKind::Interrupted => return cause,
                _ if cause.raw_os_error().is_some() => return cause,
                _ => "damaged",
            };
            io::Error::new(cause.kind(), format!("the {} archive is {state} ({cause})", self.0))
        })
    }
}

/// Counts the bytes that pass, for the progress bar.
struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&len| {
            self.1.fetch_add(len as u64, Relaxed);
        })
    }
}

/// Where the text comes from.
pub(crate) enum Supply {
    /// A file whose bytes are its text, so threads can read it anywhere at once.
    Plain(FilePart),
    Packed(Bytes),
    Pipe(Pipe),
}

/// The text of an open source, read from the front.
pub(crate) struct Content {
    pub supply: Supply,
    /// Text that has been read and not yet handed on.
    pub head: Vec<u8>,
    /// Whether nothing follows `head`.
    pub ended: bool,
    /// The bytes taken from a source that is not plain.
    pub taken: Arc<AtomicU64>,
    /// Set before the first text arrives, if it is decoded.
    pub encoding: Arc<OnceLock<TextEncoding>>,
}

impl Content {
    pub fn open(handle: Handle, encoding: Option<&'static Encoding>) -> io::Result<Self> {
        let (taken, found) = (Arc::new(AtomicU64::new(0)), Arc::new(OnceLock::new()));
        let supply = match handle {
            Handle::File(part) => {
                match unwrap(Box::new(Counted(part.clone(), taken.clone())), encoding, &found)? {
                    (text, true) => Supply::Packed(text),
                    (_, false) => Supply::Plain(part),
                }
            }
            Handle::Stream(stream) => {
                let (stream, found) = (Box::new(Counted(stream, taken.clone())), found.clone());
                Supply::Pipe(Pipe::spawn(move || Ok(unwrap(stream, encoding, &found)?.0))?)
            }
        };
        Ok(Self { supply, head: Vec::new(), ended: false, taken, encoding: found })
    }

    /// Reads until `head` holds `len` bytes, the text ends, or a pipe has had `patience` to fill it.
    pub fn extend_head(&mut self, len: usize, patience: Duration) -> io::Result<()> {
        let wanted = len.saturating_sub(self.head.len());
        let file: &mut dyn Read = match &mut self.supply {
            Supply::Plain(part) => part,
            Supply::Packed(text) => text,
            Supply::Pipe(pipe) => {
                let mut deadline = None;
                while self.head.len() < len && !self.ended {
                    let left =
                        deadline.map_or(patience, |at: Instant| at.saturating_duration_since(Instant::now()));
                    match pipe.wait(left)? {
                        Arrival::Bytes(piece) => self.head.extend(piece),
                        Arrival::Nothing => break,
                        Arrival::End => self.ended = true,
                    }
                    deadline.get_or_insert_with(|| Instant::now() + patience);
                }
                return Ok(());
            }
        };
        self.head.reserve(wanted);
        self.ended = file.take(wanted as u64).read_to_end(&mut self.head)? < wanted;
        Ok(())
    }

    /// Moves text into `buffer`. From a pipe it takes what has arrived, and waits only if nothing has.
    ///
    /// Gives 0 at the end, or once `stopped` says so.
    pub fn fill(&mut self, buffer: &mut [u8], stopped: impl Fn() -> bool) -> io::Result<usize> {
        const POLL: Duration = Duration::from_millis(50);
        let mut len = 0;
        while len < buffer.len() && !(self.ended && self.head.is_empty()) {
            let room = &mut buffer[len..];
            if !self.head.is_empty() {
                let moved = room.len().min(self.head.len());
                room[..moved].copy_from_slice(&self.head[..moved]);
                self.head.drain(..moved);
                len += moved;
                continue;
            }
            let more = match &mut self.supply {
                Supply::Plain(part) => read_some(part, room)?,
                Supply::Packed(text) => read_some(text, room)?,
                Supply::Pipe(pipe) => match pipe.wait(if len == 0 { POLL } else { Duration::ZERO })? {
                    Arrival::Bytes(piece) => {
                        self.head = piece;
                        continue;
                    }
                    Arrival::Nothing if len == 0 && !stopped() => continue,
                    Arrival::Nothing => break,
                    Arrival::End => 0,
                },
            };
            self.ended = more == 0;
            len += more;
        }
        Ok(len)
    }

    pub fn is_exhausted(&self) -> bool {
        self.ended && self.head.is_empty()
    }
}
