//! Reads text through a temporary file, and gives every cell back as a string.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;

use bstr::ByteSlice;
use tamis_input::{
    Batch, Column, Input, MISSING_AMOUNT, MISSING_TIME, Options, Pass, Request, Result, Tally,
};
use tempfile::TempDir;

pub fn text(name: &str) -> Column {
    Column::Text(name.into())
}

pub fn float(name: &str) -> Column {
    Column::Float(name.into())
}

pub fn amount(name: &str) -> Column {
    Column::Amount(name.into())
}

pub fn time(name: &str) -> Column {
    Column::Time(Some(name.into()))
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Files, and what to ask of them.
pub struct Case {
    pub folder: TempDir,
    pub paths: Vec<PathBuf>,
    pub options: Options,
    pub request: Request,
}

/// A case of one file.
pub fn file(name: &str, bytes: impl AsRef<[u8]>) -> Case {
    let folder = tempfile::tempdir().unwrap();
    Case { folder, paths: Vec::new(), options: Options::default(), request: Request::default() }
        .and(name, bytes)
}

impl Case {
    pub fn and(mut self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        self.paths.push(path);
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// Asks for `columns`, and names their fields in the options as the command line would.
    pub fn ask(mut self, columns: impl IntoIterator<Item = Column>) -> Self {
        self.request.columns = columns.into_iter().collect();
        self.options.fields = self.request.columns.iter().filter_map(Column::field).map(Into::into).collect();
        self
    }

    pub fn raw(mut self) -> Self {
        self.request.raw = true;
        self
    }

    pub fn open(&self) -> Input {
        Input::open(&self.paths, &self.options).unwrap()
    }

    fn try_read(&self, tune: impl FnOnce(&mut Input), threads: usize) -> Result<(Vec<String>, Tally)> {
        let mut input = Input::open(&self.paths, &self.options)?;
        tune(&mut input);
        drain(input.pass(&self.request)?, &self.request, threads)
    }

    /// The outcome, which must be the same for tiny chunks on several threads at each vector level.
    pub fn outcome(&self) -> std::result::Result<(Vec<String>, Tally), String> {
        let folder = format!("{}{}", self.folder.path().display(), std::path::MAIN_SEPARATOR);
        let tidy = |outcome: Result<(Vec<String>, Tally)>| {
            let (rows, mut tally) = outcome.map_err(|error| error.to_string().replace(&folder, ""))?;
            tally.examples.iter_mut().for_each(|example| *example = example.replace(&folder, ""));
            Ok((rows, tally))
        };
        let plain = tidy(self.try_read(|_| {}, 1));
        let size = self.open_size();
        for (level, chunk) in tamis::simd::levels().into_iter().zip([1, 7, 150]) {
            let threads = if plain.is_ok() { 3 } else { 1 };
            let tuned = tidy(self.try_read(|input| input.tune(chunk.max(size / 300), level), threads));
            assert_eq!(tuned, plain, "chunks of {chunk} bytes at {level:?}");
        }
        plain
    }

    fn open_size(&self) -> usize {
        self.paths.iter().filter_map(|path| path.metadata().ok()).map(|data| data.len() as usize).sum()
    }

    /// The rows, with their cells joined by `|`, and the tally.
    #[track_caller]
    pub fn read(&self) -> (Vec<String>, Tally) {
        self.outcome().unwrap()
    }

    /// The rows of input in which no record is skipped.
    #[track_caller]
    pub fn rows(&self) -> Vec<String> {
        let (rows, tally) = self.read();
        assert_eq!(tally.examples, [""; 0]);
        rows
    }

    /// Checks that reading fails with a message that holds each of `parts`.
    #[track_caller]
    pub fn fails(&self, parts: &[&str]) {
        let message = self.outcome().unwrap_err();
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    }
}

/// Bytes as text, with those that are not UTF-8 written as `\xNN`.
pub fn shown(bytes: &[u8]) -> String {
    ByteSlice::utf8_chunks(bytes)
        .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
        .collect()
}

pub fn rows_of(batch: &Batch, request: &Request) -> Vec<String> {
    let cell = |row, (i, column): (usize, &Column)| match column {
        Column::Record | Column::Text(_) => Some(shown(batch.texts(i).get(row))),
        Column::Float(_) => {
            Some(batch.floats(i)[row]).filter(|value| !value.is_nan()).map(|value| value.to_string())
        }
        Column::Amount(_) => Some(batch.amounts(i)[row])
            .filter(|&value| value != MISSING_AMOUNT)
            .map(|value| value.to_string()),
        Column::Time(_) => Some(batch.times(i)[row])
            .filter(|&time| time != MISSING_TIME)
            .map(|time| jiff::Timestamp::from_second(time).unwrap().to_string()),
        Column::Test(_) => Some(batch.tests(i)[row].to_string()),
    };
    let row = |row| {
        let cells = request.columns.iter().enumerate().map(|column| cell(row, column).unwrap_or_default());
        cells.chain(request.raw.then(|| shown(batch.raw().get(row)))).collect::<Vec<_>>().join("|")
    };
    (0..batch.len()).map(row).collect()
}

/// Reads a whole pass, and puts its rows in order.
pub fn drain(pass: Pass, request: &Request, threads: usize) -> Result<(Vec<String>, Tally)> {
    let batches = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                let mut reader = pass.reader();
                while let Ok(Some(batch)) = reader.next() {
                    batches.lock().unwrap().push((batch.sequence(), rows_of(batch, request)));
                }
            });
        }
    });
    let tally = pass.finish()?;
    let mut batches = batches.into_inner().unwrap();
    batches.sort();
    assert!(batches.iter().map(|batch| batch.0).eq(0..batches.len() as u64), "a gap in the sequence");
    Ok((batches.into_iter().flat_map(|batch| batch.1).collect(), tally))
}
