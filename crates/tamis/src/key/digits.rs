//! Recognises text that spells an integer, eight bytes at a time.

const ZEROS: u64 = u64::from_le_bytes(*b"00000000");

/// The value of `text` if it is a `u64` in plain form: digits only, and no leading zero.
#[inline(always)]
pub(crate) fn parse(text: &[u8]) -> Option<u64> {
    let len = text.len();
    let word = |at: usize| u64::from_le_bytes(text[at..at + 8].try_into().expect("eight bytes"));
    let value = match len {
        1..=7 => eight(leading(short_word(text), len))?,
        8 => eight(word(0))?,
        9..=20 => {
            // Addresses and dates begin with a digit too. This turns them away at once.
            eight(word(0))?;
            let low = eight(word(len - 8))?;
            if len <= 16 {
                eight(leading(word(0), len - 8))? * 100_000_000 + low
            } else {
                let high = eight(leading(word(0), len - 16))?.checked_mul(10u64.pow(16))?;
                high.checked_add(eight(word(len - 16))? * 100_000_000 + low)?
            }
        }
        _ => return None,
    };
    (text[0] != b'0' || len == 1).then_some(value)
}

/// One to seven bytes as a little-endian word, through loads that overlap.
#[inline(always)]
fn short_word(text: &[u8]) -> u64 {
    let len = text.len();
    if let (Some(head), Some(tail)) = (text.first_chunk(), text.last_chunk()) {
        u64::from(u32::from_le_bytes(*head)) | u64::from(u32::from_le_bytes(*tail)) << (8 * (len - 4))
    } else {
        [0, len / 2, len - 1].iter().fold(0, |word, &at| word | u64::from(text[at]) << (8 * at))
    }
}

/// The first `count` bytes of `word`, from 1 to 8, behind as many `0` digits as fill it.
#[inline(always)]
fn leading(word: u64, count: usize) -> u64 {
    word << (64 - 8 * count) | ZEROS >> 8 >> (8 * count - 8)
}

/// The value of eight digits, the most significant in the low byte.
#[inline(always)]
fn eight(word: u64) -> Option<u64> {
    let digits = word ^ ZEROS;
    // A byte is above 9 if its top bit is set, or becomes so when 0x76 is added.
    if (digits | digits.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080 != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((quads & 0xffff) * 10_000 + (quads >> 32))
}
