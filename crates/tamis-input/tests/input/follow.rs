//! Logs that grow and rotate.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use tamis::format::{Decoder, Encoder};
use tamis_input::{Column, Follower, MAX_RECORD, Notice, Options, Position, Request};
use tempfile::TempDir;

use crate::support::{gzip, text};

struct Scene {
    folder: TempDir,
    paths: Vec<PathBuf>,
    options: Options,
    request: Request,
    follower: Follower,
    now: i64,
}

impl Scene {
    /// Follows the field `key` of the file `name`, or its lines.
    fn new(name: &str, key: Option<&str>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let paths = vec![folder.path().join(name)];
        let options = Options { fields: key.into_iter().map(Into::into).collect(), ..Options::default() };
        let request = Request { columns: vec![key.map_or(Column::Record, text)], ..Request::default() };
        let follower = Follower::open(&paths, &options, &request, None).unwrap();
        Self { folder, paths, options, request, follower, now: 0 }
    }

    fn at(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn add(&self, name: &str, bytes: impl AsRef<[u8]>) {
        File::options()
            .append(true)
            .create(true)
            .open(self.at(name))
            .unwrap()
            .write_all(bytes.as_ref())
            .unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.at(from), self.at(to)).unwrap();
    }

    fn pack(&self, name: &str) {
        self.add(&format!("{name}.gz"), gzip(&fs::read(self.at(name)).unwrap()));
        fs::remove_file(self.at(name)).unwrap();
    }

    fn restart(&mut self) {
        let mut to = Encoder::default();
        self.follower.position().write(&mut to);
        let position = Position::read(&mut Decoder::new(&to.finish())).unwrap();
        self.follower = Follower::resume(&self.paths, &self.options, &self.request, position).unwrap();
    }

    /// The keys that have come, a second later.
    fn read(&mut self) -> String {
        self.now += 1;
        let mut keys = Vec::new();
        while let Some(batch) = self.follower.next(self.now).unwrap() {
            keys.extend(batch.texts(0).iter().map(|key| String::from_utf8_lossy(key).into_owned()));
        }
        assert!(self.follower.is_caught_up());
        keys.join(" ")
    }

    fn losses(&mut self) -> usize {
        self.follower.notices().iter().filter(|notice| matches!(notice, Notice::Loss(_))).count()
    }
}

#[test]
fn a_file_is_waited_for_and_half_a_line_held_back() {
    let mut scene = Scene::new("a.log", None);
    assert!(scene.follower.notices()[0].to_string().contains("does not exist yet"));
    assert_eq!(scene.read(), "");
    for (written, read) in [("", ""), ("on", ""), ("e\ntw", "one"), ("o\r\n\nthree\n", "two three")] {
        scene.add("a.log", written);
        assert_eq!(scene.read(), read);
        scene.now += 100;
        assert_eq!(scene.read(), "");
        scene.restart();
    }
    assert_eq!(scene.losses(), 0);
}

#[test]
fn a_renamed_file_is_finished_first_and_read_while_its_writer_stays() {
    for old in ["a.log.1", "anything"] {
        let mut scene = Scene::new("a.log", None);
        scene.add("a.log", "1\n");
        assert_eq!(scene.read(), "1");
        scene.add("a.log", "2\n");
        scene.rename("a.log", old);
        scene.add("a.log", "3\n");
        assert_eq!(scene.read(), "2 3");
        scene.restart();
        scene.add(old, "4\nunended");
        assert_eq!(scene.read(), "4");
        scene.now += 60;
        assert_eq!(scene.read(), "unended");
        fs::remove_file(scene.at(old)).unwrap();
        assert_eq!((scene.read().as_str(), scene.losses()), ("", 0));
    }
}

#[test]
fn a_copy_is_finished_after_truncation_and_never_read_twice() {
    let mut scene = Scene::new("a.log", None);
    scene.add("a.log", "1\n");
    assert_eq!(scene.read(), "1");
    scene.add("a.log", "2\n");
    fs::copy(scene.at("a.log"), scene.at("a.log.1")).unwrap();
    fs::write(scene.at("a.log"), "3\n4\n5\n").unwrap();
    assert_eq!(scene.read(), "2 3 4 5");

    scene.rename("a.log.1", "a.log.2");
    fs::copy(scene.at("a.log"), scene.at("a.log.1")).unwrap();
    scene.add("a.log", "6\n");
    assert_eq!(scene.read(), "6");
    fs::write(scene.at("a.log"), "7\n").unwrap();
    assert_eq!((scene.read().as_str(), scene.losses()), ("7", 0));
}

#[test]
fn what_cannot_be_found_again_is_reported() {
    let mut scene = Scene::new("a.log", None);
    scene.add("a.log", "1\n2\n");
    scene.read();
    for text in ["3\n", "4\n", "5\n6\n"] {
        fs::write(scene.at("a.log"), text).unwrap();
        assert_eq!((scene.read(), scene.losses()), (text.trim().replace('\n', " "), 1));
    }
    fs::remove_file(scene.at("a.log")).unwrap();
    scene.add("a.log", "7\n");
    scene.restart();
    assert_eq!((scene.read().as_str(), scene.losses()), ("7", 1));
    scene.add("a.log.1.gz", &gzip(b"8\n9\n")[..15]);
    assert_eq!((scene.read().as_str(), scene.losses()), ("", 1));
    scene.restart();
    assert_eq!((scene.read().as_str(), scene.losses()), ("", 0));
}

#[test]
fn each_file_has_its_own_header() {
    let mut scene = Scene::new("a.csv", Some("host"));
    for (written, read) in [("host,m", ""), ("s\n", ""), ("a,1\n\"b\n", "a"), ("c\",2\n", "b\nc")] {
        scene.add("a.csv", written);
        assert_eq!(scene.read(), read);
    }
    scene.rename("a.csv", "a.csv-20240301");
    scene.add("a.csv", "ms,host\n3,d\n");
    scene.add("a.csv-20240301", "e,4\n");
    scene.restart();
    assert_eq!((scene.read().as_str(), scene.follower.skipped()), ("e d", 0));
}

#[test]
fn rotations_while_nobody_reads_are_caught_up_on_even_in_archives() {
    let lines = |range: std::ops::Range<u32>| range.map(|line| format!("{line}\n")).collect::<String>();
    let mut scene = Scene::new("a.log", None);
    scene.add("a.log.4", "older\n");
    scene.add("a.log", lines(0..100_000));
    scene.follower = Follower::open(&scene.paths, &scene.options, &scene.request, None).unwrap();
    assert!(scene.follower.has_passed_over(0) && scene.read().starts_with("0 1 "));
    scene.pack("a.log.4");
    for (name, added) in [("a.log.3", "a\n"), ("a.log.2", "b\n"), ("a.log.1", "c\n")] {
        scene.add("a.log", added);
        scene.rename("a.log", name);
        if name != "a.log.1" {
            scene.pack(name);
        }
    }
    scene.add("a.log", "d\n");
    scene.restart();
    assert_eq!((scene.read().as_str(), scene.losses()), ("a b c d", 0));

    let since = Some(SystemTime::UNIX_EPOCH);
    scene.follower = Follower::open(&scene.paths, &scene.options, &scene.request, since).unwrap();
    assert_eq!(scene.read().split(' ').count(), 100_005);
}

#[test]
fn a_file_that_is_filled_and_packed_between_two_looks_is_read_once() {
    let mut scene = Scene::new("a.log", None);
    scene.add("a.log", "");
    assert_eq!(scene.read(), "");
    scene.add("a.log", "1\n");
    scene.rename("a.log", "a.log.1");
    scene.pack("a.log.1");
    assert_eq!((scene.read().as_str(), scene.losses()), ("1", 0));
}

#[test]
fn bad_and_oversized_lines_are_counted_and_skipped() {
    let mut scene = Scene::new("a.jsonl", Some("k"));
    scene.add("a.jsonl", "{\"k\":1}\nnonsense\n{\"k\":2}\n");
    scene.add("a.jsonl", vec![b'x'; MAX_RECORD + 9]);
    assert_eq!((scene.read().as_str(), scene.follower.skipped()), ("1 2", 2));
    assert!(
        scene
            .follower
            .notices()
            .iter()
            .any(|notice| notice.to_string().contains("a.jsonl:4: the record is longer"))
    );
    scene.restart();
    scene.add("a.jsonl", "xx\n{\"k\":3}\n");
    assert_eq!((scene.read().as_str(), scene.follower.skipped()), ("3", 0));

    let mut scene = Scene::new("a.csv", Some("k"));
    scene.add("a.csv", "k,n\na,1\n\"b,2\nc,3\n");
    assert_eq!(scene.read(), "a");
    scene.now += 10;
    assert_eq!((scene.read().as_str(), scene.follower.skipped()), ("c", 1));
}

#[test]
fn a_wrong_field_and_what_cannot_be_followed_are_named() {
    let mut scene = Scene::new("a.csv", Some("hots"));
    scene.add("a.csv", "host,ms\na,1\n");
    assert_eq!(scene.read(), "");
    assert!(scene.follower.notices().iter().any(|notice| notice.to_string().contains("no field \"hots\"")));
    scene.add("a.csv", "a,1\n".repeat(30));
    assert!(scene.follower.next(9).err().unwrap().to_string().contains("no field \"hots\""));

    let twice = vec![scene.at("a.csv"); 2];
    for (paths, cause) in
        [(twice, "twice"), (vec![scene.at("")], "regular file"), (Vec::new(), "name the files")]
    {
        let error = Follower::open(&paths, &scene.options, &scene.request, None).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_copy_that_is_still_being_written_is_not_read() {
    let mut scene = Scene::new("a.log", None);
    scene.add("a.log", "1\n2\n3\n");
    assert_eq!(scene.read(), "1 2 3");
    for piece in ["", "1\n2", "\n3\n"] {
        scene.add("a.log.1", piece);
        assert_eq!(scene.read(), "");
        scene.restart();
    }
    fs::write(scene.at("a.log"), "4\n").unwrap();
    assert_eq!((scene.read().as_str(), scene.losses()), ("4", 0));
}

#[test]
fn the_hole_that_a_writer_leaves_after_truncation_is_passed_over() {
    let mut scene = Scene::new("a.log", None);
    let mut writer = File::create(scene.at("a.log")).unwrap();
    let lines: Vec<_> = (0..20_000).map(|line| line.to_string()).collect();
    writeln!(writer, "{}", lines.join("\n")).unwrap();
    assert_eq!(scene.read(), lines.join(" "));
    for round in 1..4 {
        writeln!(writer, "before{round}").unwrap();
        fs::copy(scene.at("a.log"), scene.at(&format!("a.log-2024030{round}"))).unwrap();
        writer.set_len(0).unwrap();
        writeln!(writer, "after{round}").unwrap();
        if round == 2 {
            scene.restart();
        }
        assert_eq!((scene.read(), scene.losses()), (format!("before{round} after{round}"), 0));
    }
}

#[test]
fn rotations_that_race_with_reading_lose_and_repeat_nothing() {
    let mut scene = Scene::new("a.log", None);
    let (writer, mut seen) = (Scene::new("a.log", None), Vec::new());
    scene.paths.clone_from(&writer.paths);
    scene.restart();
    let mut drain = |scene: &mut Scene| {
        scene.now += 1;
        while let Some(batch) = scene.follower.next(scene.now).unwrap() {
            seen.extend(
                batch.texts(0).iter().map(|key| str::from_utf8(key).unwrap().parse::<u32>().unwrap()),
            );
        }
    };
    let (is_writing, stop) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let (scene, drain) = (&mut scene, &mut drain);
        scope.spawn(move || {
            while stop.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty) {
                drain(scene)
            }
        });
        let _is_writing = is_writing;
        let rng = &mut fastrand::Rng::with_seed(8);
        for round in 0..20 {
            (0..500).for_each(|line| writer.add("a.log", format!("{}\n", 500 * round + line)));
            for name in (1..=round).rev().flat_map(|old| [(old, ""), (old, ".gz")]) {
                let at = |step| writer.at(&format!("a.log.{}{}", name.0 + step, name.1));
                _ = fs::rename(at(0), at(1));
            }
            if rng.bool() {
                writer.rename("a.log", "a.log.1");
            } else {
                fs::copy(writer.at("a.log"), writer.at("a.log.1")).unwrap();
                fs::write(writer.at("a.log"), "").unwrap();
            }
            if rng.bool() {
                writer.pack("a.log.1");
            }
        }
    });
    drain(&mut scene);
    seen.sort_unstable();
    assert!(seen.iter().copied().eq(0..10_000), "{} lines; {:?}", seen.len(), scene.follower.notices());
    assert_eq!(scene.losses(), 0);
}
