//! A folder to run `tamis` in, and what a run leaves.

use std::fs;
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub const TAMIS: &str = env!("CARGO_BIN_EXE_tamis");

/// A small table: three hosts over three hours, with one value missing.
pub const VISITS: &str = "\
time,host,ms
2025-01-01T00:10:00Z,a,10
2025-01-01T00:20:00Z,b,20
2025-01-01T00:30:00Z,b,30
2025-01-01T00:40:00Z,b,
2025-01-01T00:50:00Z,b,1.5
2025-01-01T01:10:00Z,a,40
2025-01-01T02:10:00Z,a,50
2025-01-01T02:20:00Z,c,600
";

/// A working folder that is removed afterwards.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A folder with one file in it.
    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write(name, content);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// `tamis` with the arguments in `line`, which is split as a shell would split it.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(TAMIS);
        command.current_dir(&self.0).args(shlex::split(line).unwrap()).env_remove("CLICOLOR_FORCE");
        command
    }

    pub fn run(&self, line: &str) -> Run {
        self.pipe("", line)
    }

    /// Runs it with `input` on a pipe.
    pub fn pipe(&self, input: impl AsRef<[u8]>, line: &str) -> Run {
        let mut command = assert_cmd::Command::from_std(self.command(line));
        Run::new(line, command.write_stdin(input.as_ref()).output().unwrap())
    }

    /// Runs a shell script in which `tamis` is the binary.
    #[cfg(unix)]
    pub fn shell(&self, script: &str) -> Run {
        let prelude = r#"tamis() { "$0" "$@"; }; "#;
        let mut shell = Command::new("sh");
        Run::new(
            script,
            shell.current_dir(&self.0).args(["-c", &[prelude, script].concat(), TAMIS]).output().unwrap(),
        )
    }
}

/// A finished run.
pub struct Run {
    line: String,
    pub status: Option<i32>,
    pub bytes: Vec<u8>,
    pub notes: String,
}

impl Run {
    pub fn new(line: &str, output: Output) -> Self {
        let notes = String::from_utf8(output.stderr).unwrap();
        Self { line: line.into(), status: output.status.code(), bytes: output.stdout, notes }
    }

    /// Checks the exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}", self.line, self.notes);
        self
    }

    /// Checks that standard error holds each of `phrases`.
    #[track_caller]
    pub fn says(self, phrases: &[&str]) -> Self {
        for phrase in phrases {
            assert!(self.notes.contains(phrase), "{}\n{phrase:?} is not in:\n{}", self.line, self.notes);
        }
        self
    }

    /// Checks that it failed, with each of `phrases` in its error.
    #[track_caller]
    pub fn fails(self, phrases: &[&str]) {
        self.exits(2).says(phrases);
    }

    /// The output of a run that succeeded.
    #[track_caller]
    pub fn text(self) -> String {
        String::from_utf8(self.exits(0).bytes).unwrap()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }
}

/// A line for each of `numbers`.
pub fn seq(numbers: RangeInclusive<u64>) -> String {
    numbers.map(|number| format!("{number}\n")).collect()
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// A line of a combined access log.
pub fn access_line(client: &str, hour: u32, path: &str) -> String {
    format!(
        "{client} - - [01/Mar/2024:{hour:02}:00:00 +0000] \"GET {path} HTTP/1.1\" 200 17 \"-\" \"curl\"\n"
    )
}

/// A folder with the sample `access.log`.
pub fn sample() -> Folder {
    let log = Command::new("python3").arg(project_root().join("examples/sample_log.py")).output().unwrap();
    assert!(log.status.success());
    Folder::with("access.log", log.stdout)
}

fn project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

pub fn real_file(name: &str) -> PathBuf {
    project_root().join("../shared/data").join(name)
}

/// The quoted folder of real logs and tables beside the project. They keep their own licences, so they
/// are not part of it, and a test that needs them says that it is skipped.
pub fn real_data() -> Option<String> {
    let folder = real_file("");
    if !folder.is_dir() {
        skip("there is no ../shared/data");
        return None;
    }
    Some(shlex::try_quote(folder.to_str().unwrap()).unwrap().into())
}

/// Says why the running test does nothing. Unlike `eprintln!`, this is not captured by the test runner.
pub fn skip(cause: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::io::stderr().write_all(format!("skipped {test}: {cause}\n").as_bytes()).unwrap();
}
