//! Keys and their hashes.
//!
//! A key is its bytes, and an integer is the same key as its plain decimal text: `42u8`, `42i64`,
//! `42.0` and `"42"` are one key, while `"042"` and `"42.0"` are two others. So a filter built from
//! an array of numbers answers for a column of text.

pub(crate) mod digits;
mod hashing;

pub use hashing::{Hashing, Identity, Secret, mix};

/// A value that can serve as a key.
pub trait Key {
    /// Calls `read` with the key's bytes.
    fn with_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R;

    /// The hash of the key's bytes. A type overrides this only to reach the same value sooner.
    #[inline(always)]
    fn key_hash(&self, hashing: &Hashing) -> u64 {
        self.with_bytes(|bytes| hashing.bytes(bytes))
    }
}

impl<K: Key + ?Sized> Key for &K {
    #[inline(always)]
    fn with_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R {
        (**self).with_bytes(read)
    }

    #[inline(always)]
    fn key_hash(&self, hashing: &Hashing) -> u64 {
        (**self).key_hash(hashing)
    }
}

macro_rules! byte_keys {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> Key for $type {
            #[inline(always)]
            fn with_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R {
                read(self.as_ref())
            }

            #[inline(always)]
            fn key_hash(&self, hashing: &Hashing) -> u64 {
                hashing.bytes(self.as_ref())
            }
        }
    )*};
}
byte_keys!([] str, [] String, [] [u8], [] Vec<u8>, [] Box<[u8]>, [const N: usize] [u8; N]);

macro_rules! integer_keys {
    ($hash:ident as $wide:ty: $($type:ty),*) => {$(
        impl Key for $type {
            fn with_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R {
                read(itoa::Buffer::new().format(*self).as_bytes())
            }

            #[inline(always)]
            fn key_hash(&self, hashing: &Hashing) -> u64 {
                hashing.$hash(*self as $wide)
            }
        }
    )*};
}
integer_keys!(unsigned as u64: u8, u16, u32, u64, usize);
integer_keys!(signed as i64: i8, i16, i32, i64, isize);

macro_rules! text_keys {
    ($($type:ty => |$value:ident| $shown:expr),*) => {$(
        impl Key for $type {
            fn with_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R {
                let $value = *self;
                read($shown.to_string().as_bytes())
            }
        }
    )*};
}
text_keys!(bool => |v| v, char => |v| v, u128 => |v| v, i128 => |v| v, std::net::IpAddr => |v| v);
text_keys!(f64 => |v| float_text(v, v), f32 => |v| float_text(v, v.into()));

/// A whole float is that integer, digit for digit; any other has its shortest round-trip form.
fn float_text(float: impl ToString, wide: f64) -> String {
    // Adding zero turns -0.0 into 0.0.
    if wide.fract() == 0.0 { format!("{:.0}", wide + 0.0) } else { float.to_string() }
}

/// Appends the key that several fields make together: the fields joined by a tab, with tabs and
/// backslashes inside them escaped.
pub fn join<'a>(fields: impl IntoIterator<Item = &'a [u8]>, key: &mut Vec<u8>) {
    for (index, field) in fields.into_iter().enumerate() {
        if index > 0 {
            key.push(b'\t');
        }
        for piece in field.split_inclusive(|byte| matches!(byte, b'\t' | b'\\')) {
            match piece {
                [start @ .., b'\t'] => [start, b"\\t"],
                [.., b'\\'] => [piece, b"\\"],
                _ => [piece, b""],
            }
            .iter()
            .for_each(|bytes| key.extend_from_slice(bytes));
        }
    }
}
