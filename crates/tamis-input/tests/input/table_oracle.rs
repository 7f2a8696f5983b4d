//! Random tables, read by this crate and by `csv-core`.

use csv_core::{ReadFieldResult, ReaderBuilder, Terminator};
use fastrand::Rng;
use tamis_input::{Column, Format};

use crate::support::{file, shown, text};

/// The rows that `csv-core` finds, as the tests print them. Rows without a value are no records.
fn oracle(mut bytes: &[u8], delimiter: u8) -> Vec<String> {
    let mut reader = ReaderBuilder::new().delimiter(delimiter).terminator(Terminator::CRLF).build();
    let (mut rows, mut row, mut cell, mut out) = (Vec::new(), Vec::new(), Vec::new(), [0; 256]);
    loop {
        let (result, read, written) = reader.read_field(bytes, &mut out);
        bytes = &bytes[read..];
        cell.extend_from_slice(&out[..written]);
        match result {
            ReadFieldResult::Field { record_end } => {
                row.push(shown(&std::mem::take(&mut cell)));
                if record_end {
                    rows.push(std::mem::take(&mut row).join("|"));
                }
            }
            ReadFieldResult::End => break,
            ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
        }
    }
    rows.retain(|row| !row.bytes().all(|byte| byte == b'|'));
    rows
}

fn cell(rng: &mut Rng, delimiter: u8, odd: bool) -> Vec<u8> {
    let len = if rng.u8(..20) == 0 { rng.usize(..200) } else { rng.usize(..6) };
    let kind = rng.u8(..if odd { 5 } else { 3 });
    let mut pick = |pieces: &[&[u8]]| {
        (0..len).flat_map(|_| pieces[rng.usize(..pieces.len())].to_vec()).collect::<Vec<_>>()
    };
    match kind {
        0 => pick(&[b"a", b"7", b"\xe9", b"\\"]),
        1 => [b"\"", &pick(&[b"a", b"b c"])[..], b"\""].concat(),
        2 => [b"\"", &pick(&[b"a", b"\"\"", b"\n", b"\r\n", &[delimiter]])[..], b"\""].concat(),
        3 => [b"5", &pick(&[b"a", b"\"", b" "])[..]].concat(),
        _ => [b"\"", &pick(&[b"a", b"\"\"", &[delimiter]])[..], b"\"x", &pick(&[b"a", b"\""])[..]].concat(),
    }
}

#[test]
fn random_tables_read_as_csv_core_reads_them() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let (width, delimiter) = (rng.usize(2..6), b",;:"[rng.usize(..3)]);
        let (odd, line_ends) = (rng.bool(), rng.usize(1..=4));
        let mut bytes = Vec::new();
        for _ in 0..rng.usize(1..25) {
            bytes.extend(
                (0..width).map(|_| cell(&mut rng, delimiter, odd)).collect::<Vec<_>>().join(&delimiter),
            );
            bytes.extend(["\n", "\r\n", "\n", "\n\n"][rng.usize(..line_ends)].bytes());
        }
        bytes.extend(b"end");
        bytes.extend(vec![delimiter; width - 1]);
        bytes.extend(rng.bool().then_some(b'\n'));

        let case = file("table", &bytes).ask((1..=width).map(|number| text(&number.to_string())));
        let case = case.with(|options| (options.delimiter, options.header) = (Some(delimiter), Some(false)));
        assert_eq!(case.rows(), oracle(&bytes, delimiter), "seed {seed}");
    }
}

#[test]
fn arbitrary_bytes_read_the_same_however_they_are_cut() {
    let alphabets: [&[u8]; 4] =
        [b"a,\"\n", b"ab\t;, \"\"\r\n\n", b"{}[]\":,\\u1e-tn \n", b"1 - [\"]\\#.:\r\n\xff"];
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let alphabet = alphabets[rng.usize(..alphabets.len())];
        let bytes: Vec<_> = (0..rng.usize(..300)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
        let format = Format::ALL[rng.usize(..Format::ALL.len())];
        let field = match format {
            Format::Access => "agent",
            Format::Words => "length",
            _ => "1",
        };
        let case = file("noise", &bytes).ask([Column::Record, text(field)]).raw();
        let case = case.with(|options| (options.format, options.header) = (Some(format), Some(false)));
        if let Ok((rows, tally)) = case.outcome() {
            assert!(rows.len() as u64 >= tally.records, "seed {seed}");
        }
    }
}
