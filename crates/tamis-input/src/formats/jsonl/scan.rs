//! Checks the syntax of one JSON object, and shows its members to a visitor without copying them.
//!
//! It accepts what logs hold beyond the standard: bytes that are not UTF-8, lone surrogates, a tab in a
//! string, and Python's `NaN` and `Infinity`, which count as null.

use fearless_simd::Simd;

use crate::records::Span;
use crate::vector::{find, same};

/// A member's name, with its escapes resolved.
pub(super) type Name<'a> = &'a [u8];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A number, `true`, `false`, or a string without escapes.
    Plain,
    Escaped,
    Null,
    Object,
    Array,
}

#[derive(Clone, Copy)]
pub(super) struct Value {
    pub kind: Kind,
    /// Without the quotes of a string.
    pub span: Span,
    /// How many objects lie between it and the record.
    pub depth: u32,
}

/// Follows the members that it cares about. A place is its own name for one; the record is place 0.
pub(super) trait Visitor {
    /// The place of the member `name` of the object at `place`, or `None` to pass over it.
    fn member(&mut self, place: usize, name: Name) -> Option<usize>;
    /// Says whether it has a use for values at this place.
    fn value(&mut self, place: usize, value: Value) -> bool;
}

/// An object or an array that is still open.
#[derive(Clone, Copy)]
struct Open {
    start: usize,
    place: Option<usize>,
    closer: u8,
}

/// The deepest nesting that is read.
const DEEPEST: usize = 1024;

#[derive(Default)]
pub(super) struct Scanner {
    outer: Vec<Open>,
    name: Vec<u8>,
    /// The last record that was scanned in full, as the text before each scalar value, and the text after all.
    outline: Vec<Gap>,
    closing: Option<Span>,
}

/// The text between two scalar values, and what the second is to the visitor.
#[derive(Clone, Copy)]
struct Gap {
    text: Span,
    place: Option<usize>,
    depth: u32,
}

/// A position in a line. The text goes on past its end, which lets searches load whole vectors.
struct Cursor<'a> {
    text: &'a [u8],
    line: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    /// The next byte that is not blank, which is consumed.
    #[inline(always)]
    fn token(&mut self) -> Option<u8> {
        loop {
            let byte = *self.line.get(self.at)?;
            self.at += 1;
            if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\r') {
                return Some(byte);
            }
        }
    }

    /// Passes the next byte if it is one of `bytes`, which are one or two.
    #[inline(always)]
    fn take(&mut self, bytes: &[u8]) -> bool {
        let found =
            self.line.get(self.at).is_some_and(|&byte| byte == bytes[0] || byte == bytes[bytes.len() - 1]);
        if found {
            self.at += 1;
        }
        found
    }

    #[inline(always)]
    fn literal(&mut self, rest: &[u8], kind: Kind) -> Option<Kind> {
        self.line[self.at..].starts_with(rest).then(|| {
            self.at += rest.len();
            kind
        })
    }

    /// Passes the rest of a string whose opening quote has been read.
    #[inline(always)]
    fn string<S: Simd>(&mut self, simd: S) -> Option<(Kind, Span)> {
        let (start, mut kind) = (self.at, Kind::Plain);
        loop {
            let at = find(simd, self.text, self.at, [b'"', b'\\']);
            if *self.line.get(at)? == b'"' {
                self.at = at + 1;
                return Some((kind, Span::new(start, at)));
            }
            kind = Kind::Escaped;
            self.at = at
                + match self.line[at + 1..] {
                    [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                    [b'u', ref rest @ ..] => hex(rest).map(|_| 6)?,
                    _ => return None,
                };
        }
    }

    #[inline(always)]
    fn digits(&mut self) -> Option<()> {
        let start = self.at;
        self.at += self.line[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (self.at > start).then_some(())
    }

    /// Passes a number, from its first digit.
    #[inline(always)]
    fn number(&mut self) -> Option<Kind> {
        let start = self.at;
        self.digits()?;
        (self.line[start] != b'0' || self.at == start + 1).then_some(())?;
        if self.take(b".") {
            self.digits()?;
        }
        if self.take(b"eE") {
            self.take(b"+-");
            self.digits()?;
        }
        Some(Kind::Plain)
    }

    /// Passes a value that is neither an object nor an array, whose `first` byte has been read.
    #[inline(always)]
    fn scalar<S: Simd>(&mut self, simd: S, first: u8) -> Option<(Kind, Span)> {
        let start = self.at - 1;
        let kind = match first {
            b'"' => return self.string(simd),
            b'0'..=b'9' => {
                self.at = start;
                self.number()
            }
            b'-' => self.literal(b"Infinity", Kind::Null).or_else(|| self.number()),
            b't' => self.literal(b"rue", Kind::Plain),
            b'f' => self.literal(b"alse", Kind::Plain),
            b'n' => self.literal(b"ull", Kind::Null),
            b'N' => self.literal(b"aN", Kind::Null),
            b'I' => self.literal(b"nfinity", Kind::Null),
            _ => None,
        };
        Some((kind?, Span::new(start, self.at)))
    }

    /// Passes the scalar that follows `gap`, and shows it to the visitor if that follows it.
    #[inline(always)]
    fn value<S: Simd>(&mut self, simd: S, first: u8, gap: Gap, visitor: &mut impl Visitor) -> Option<()> {
        let (kind, span) = self.scalar(simd, first)?;
        if let Some(place) = gap.place {
            visitor.value(place, Value { kind, span, depth: gap.depth });
        }
        Some(())
    }

    /// Passes the same bytes as those at `earlier`.
    #[inline(always)]
    fn again<S: Simd>(&mut self, simd: S, earlier: Span) -> Option<()> {
        let is_same = same(simd, self.text, earlier.start as usize, self.at, earlier.len());
        self.at += earlier.len();
        is_same.then_some(())
    }
}

impl Scanner {
    /// Like [`Self::object`] for a record that differs from the last one given to that only in its scalar values.
    ///
    /// In a log most do. Comparing the names and punctuation between the values both checks the syntax and
    /// tells which value is which. Both records must be in `text`.
    #[inline(always)]
    pub fn alike<S: Simd>(
        &self,
        simd: S,
        text: &[u8],
        record: Span,
        visitor: &mut impl Visitor,
    ) -> Option<()> {
        let closing = self.closing?;
        let mut cursor = Cursor { text, line: &text[..record.end as usize], at: record.start as usize };
        for &gap in &self.outline {
            cursor.again(simd, gap.text)?;
            let first = *cursor.line.get(cursor.at)?;
            cursor.at += 1;
            cursor.value(simd, first, gap, visitor)?;
        }
        cursor.again(simd, closing).filter(|()| cursor.at == cursor.line.len())
    }

    /// `None` unless `record` is one object. The visitor may have seen values by then.
    #[inline(always)]
    pub fn object<S: Simd>(
        &mut self,
        simd: S,
        text: &[u8],
        record: Span,
        visitor: &mut impl Visitor,
    ) -> Option<()> {
        let mut cursor = Cursor { text, line: &text[..record.end as usize], at: record.start as usize };
        self.outer.clear();
        self.outline.clear();
        self.closing = None;
        let (mut gap_start, mut is_repeatable) = (cursor.at, true);
        (cursor.token()? == b'{').then_some(())?;
        let mut open = Open { start: cursor.at - 1, place: Some(0), closer: b'}' };
        let mut token = cursor.token()?;
        let mut is_empty = token == open.closer;
        loop {
            // `token` starts the next item of `open`, unless that is empty.
            if !is_empty {
                let mut place = None;
                if open.closer == b'}' {
                    (token == b'"').then_some(())?;
                    let (kind, name) = cursor.string(simd)?;
                    if let Some(parent) = open.place {
                        place = visitor.member(parent, self.resolve(name.of(text), kind));
                    }
                    (cursor.token()? == b':').then_some(())?;
                    token = cursor.token()?;
                }
                if let b'{' | b'[' = token {
                    (self.outer.len() < DEEPEST).then_some(())?;
                    self.outer.push(open);
                    open =
                        Open { start: cursor.at - 1, place, closer: if token == b'{' { b'}' } else { b']' } };
                    token = cursor.token()?;
                    is_empty = token == open.closer;
                    continue;
                }
                let gap =
                    Gap { text: Span::new(gap_start, cursor.at - 1), place, depth: self.outer.len() as u32 };
                cursor.value(simd, token, gap, visitor)?;
                self.outline.push(gap);
                gap_start = cursor.at;
                token = cursor.token()?;
            }
            while token == open.closer {
                let Some(outer) = self.outer.pop() else {
                    cursor.token().is_none().then_some(())?;
                    self.closing = is_repeatable.then_some(Span::new(gap_start, cursor.line.len()));
                    return Some(());
                };
                if let Some(place) = open.place {
                    let kind = if open.closer == b'}' { Kind::Object } else { Kind::Array };
                    let span = Span::new(open.start, cursor.at);
                    is_repeatable &=
                        !visitor.value(place, Value { kind, span, depth: self.outer.len() as u32 });
                }
                open = outer;
                token = cursor.token()?;
            }
            (token == b',').then_some(())?;
            (token, is_empty) = (cursor.token()?, false);
        }
    }

    #[inline(always)]
    fn resolve<'a>(&'a mut self, name: &'a [u8], kind: Kind) -> Name<'a> {
        if kind == Kind::Plain {
            return name;
        }
        self.name.clear();
        unescape(name, &mut self.name);
        &self.name
    }
}

/// The four hexadecimal digits that `text` starts with.
fn hex(text: &[u8]) -> Option<u16> {
    text.get(..4)?.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

/// Appends what the inside of a checked string stands for. A lone surrogate stays as it was written.
pub(super) fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        text = &text[at..];
        let unit = |at: usize| text.get(at..)?.strip_prefix(b"\\u").and_then(hex);
        let (character, len) = match text[1] {
            b'b' => ('\x08', 2),
            b'f' => ('\x0c', 2),
            b'n' => ('\n', 2),
            b'r' => ('\r', 2),
            b't' => ('\t', 2),
            b'u' => match char::decode_utf16([unit(0), unit(6)].into_iter().flatten()).next() {
                Some(Ok(character)) => (character, 6 * character.len_utf16()),
                _ => ('\\', 1),
            },
            other => (char::from(other), 2),
        };
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        text = &text[len..];
    }
    out.extend_from_slice(text);
}
