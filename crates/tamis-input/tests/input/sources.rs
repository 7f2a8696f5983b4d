//! Archives, encodings, folders, pipes, files that change, and the limit on a record.

use std::fs;
use std::io::Write;

use tamis_input::{Column, Error, Input, MAX_RECORD};

use crate::support::{drain, file, gzip, rows_of, text};

fn numbers(count: u32) -> String {
    (0..count).map(|number| format!("{number}\n")).collect()
}

#[test]
fn archives_are_read_through_every_member() {
    let zstd = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    for (name, pack) in [("gzip", gzip as fn(&[u8]) -> Vec<u8>), ("zstd", zstd)] {
        let archive = [pack(b"a\n"), pack(b"b\n")].concat();
        assert_eq!(file("keys", &archive).ask([Column::Record]).rows(), ["a", "b"]);
        file("keys", &archive[..archive.len() - 3]).ask([Column::Record]).fails(&["keys", name, "truncated"]);
    }
    let mut archive = gzip(numbers(30_000).as_bytes());
    let checksum = archive.len() - 6;
    archive[checksum] ^= 1;
    file("keys", archive).ask([Column::Record]).fails(&["keys", "damaged"]);
    assert_eq!(file("t.csv.1.gz", gzip(b"k,n\na,1\n")).ask([Column::Record]).rows(), ["a,1"]);
}

#[test]
fn files_that_are_not_text_are_refused() {
    file("book.xlsx", b"PK\x03\x04rest").fails(&["book.xlsx", "save it as CSV"]);
    file("log.bz2", b"BZh91AY&SYrest").fails(&["bzcat"]);
}

#[test]
fn a_byte_order_mark_gives_the_encoding() {
    let table = || "\u{feff}k\tn\r\né\t1\r\n".encode_utf16();
    let little: Vec<_> = table().flat_map(u16::to_le_bytes).collect();
    for bytes in [gzip(&little), little, table().flat_map(u16::to_be_bytes).collect()] {
        assert_eq!(file("t.txt", bytes).ask([text("k")]).rows(), ["é"]);
    }
    let marked = file("log", "\u{feff}é\n").with(|options| options.encoding = Some("latin1".into()));
    assert_eq!(marked.ask([Column::Record]).rows(), ["é"]);
}

#[test]
fn folders_are_read_in_order_of_name() {
    let mut case = file("d/b", "2")
        .and("d/a/x.gz", gzip(b"1\n"))
        .and("d/.hidden", "0\n")
        .and("d/c", "")
        .and("d/e", "3\n");
    case.paths = vec![case.folder.path().join("d")];
    let case = case.ask([Column::Record]);
    assert_eq!(case.rows(), ["1", "2", "3"]);

    let input = case.open();
    let pass = input.pass(&case.request).unwrap();
    let (mut reader, mut sources) = (pass.reader(), Vec::new());
    while let Some(batch) = reader.next().unwrap() {
        sources.extend(std::iter::repeat_n(batch.source(), batch.len()));
    }
    assert_eq!((sources, Some(pass.progress())), (vec![0, 1, 3], input.size()));
    assert!(input.sources()[3].name().ends_with('e'));
}

#[test]
fn archives_may_be_read_side_by_side() {
    let lines = numbers(40_000);
    let case = (1..6).fold(file("0.gz", gzip(lines.as_bytes())), |case, n| {
        case.and(&format!("{n}.gz"), gzip(lines.as_bytes()))
    });
    let case = case.ask([Column::Record]);
    let input = case.open();
    let pass = input.pass(&case.request).unwrap();
    pass.allow_any_order();
    let mut readers = [pass.reader(), pass.reader()];
    let firsts = readers.each_mut().map(|reader| reader.next().unwrap().map(|batch| batch.source()));
    assert_eq!(firsts, [Some(0), Some(1)]);

    let pass = input.pass(&case.request).unwrap();
    pass.allow_any_order();
    let (mut rows, _) = drain(pass, &case.request, 3).unwrap();
    let mut expected: Vec<_> = lines.lines().cycle().take(6 * 40_000).collect();
    rows.sort();
    expected.sort();
    assert!(rows == expected);
}

#[test]
fn a_second_pass_reads_the_same_bytes_or_says_that_they_changed() {
    let after = |change: fn(&std::path::Path)| {
        let case = file("log", "a\nb\n").ask([Column::Record]);
        let input = case.open();
        let read = || drain(input.pass(&case.request)?, &case.request, 2).map(|outcome| outcome.0);
        assert_eq!(read().unwrap(), ["a", "b"]);
        change(&case.paths[0]);
        read()
    };
    let grown = after(|path| fs::File::options().append(true).open(path).unwrap().write_all(b"c\n").unwrap());
    assert_eq!(grown.unwrap(), ["a", "b"]);
    let changes: [fn(&std::path::Path); 4] = [
        |path| fs::write(path, "a\n").unwrap(),
        |path| fs::write(path, "x\ny\nz\n").unwrap(),
        |path| fs::remove_file(path).unwrap(),
        |path| {
            fs::rename(path, path.with_extension("1")).unwrap();
            fs::write(path, "a\nb\nc\n").unwrap();
        },
    ];
    for change in changes {
        assert!(matches!(after(change), Err(Error::Changed { .. })));
    }
}

#[test]
fn a_record_may_be_as_long_as_the_limit_and_no_longer() {
    let read = |name, parts: [&str; 3]| {
        let case = file(name, parts.concat()).ask([Column::Record]);
        drain(case.open().pass(&case.request)?, &case.request, 2).map(|outcome| outcome.0)
    };
    let longest = "x".repeat(MAX_RECORD);
    assert!(read("log", ["a\n", &longest, "\r\nb\n"]).unwrap() == ["a", &longest, "b"]);
    assert!(read("log", ["a\n", &longest, ""]).unwrap() == ["a", &longest]);
    let message = read("log", ["a\n", &longest, "yyy\nb\n"]).unwrap_err().to_string();
    assert!(message.contains("log:2:") && message.contains("16 MiB"), "{message}");
    let message =
        read("t.csv", ["k,n\na,1\nb,\"2\n", &"c,3\n".repeat(MAX_RECORD / 4), ""]).unwrap_err().to_string();
    assert!(message.contains("t.csv:3:") && message.contains("quote"), "{message}");
}

#[cfg(unix)]
#[test]
fn a_pipe_hands_out_what_has_arrived_and_can_be_stopped() {
    use std::os::fd::AsRawFd;

    let (source, mut sink) = std::io::pipe().unwrap();
    sink.write_all(b"k,n\na,1\nb,").unwrap();
    let case = file("unused", "").ask([text("k"), text("n")]);
    let input = Input::open(&[format!("/dev/fd/{}", source.as_raw_fd()).into()], &case.options).unwrap();
    assert_eq!((input.size(), input.rereadable()), (None, false));

    let pass = input.pass(&case.request).unwrap();
    let mut reader = pass.reader();
    assert_eq!(rows_of(reader.next().unwrap().unwrap(), &case.request), ["a|1"]);
    sink.write_all(b"2\nc,").unwrap();
    assert_eq!(rows_of(reader.next().unwrap().unwrap(), &case.request), ["b|2"]);
    std::thread::scope(|scope| {
        scope.spawn(|| pass.stop());
        while let Some(batch) = reader.next().unwrap() {
            assert!(batch.is_empty());
        }
    });
    assert_eq!(pass.finish().unwrap().records, 2);
    assert!(input.pass(&case.request).is_err());
}

#[cfg(unix)]
#[test]
fn a_compressed_pipe_is_read_to_its_end() {
    use std::os::fd::AsRawFd;

    let (source, mut sink) = std::io::pipe().unwrap();
    let (case, lines) = (file("unused", "").ask([Column::Record]), numbers(100_000));
    let archive = gzip(lines.as_bytes());
    // The pipe holds less than the archive, so the writer is still there when the path is opened.
    let writer = std::thread::spawn(move || sink.write_all(&archive).unwrap());
    let input = Input::open(&[format!("/dev/fd/{}", source.as_raw_fd()).into()], &case.options).unwrap();
    let (rows, _) = drain(input.pass(&case.request).unwrap(), &case.request, 3).unwrap();
    assert!(rows.iter().eq(lines.lines()));
    writer.join().unwrap();
}
