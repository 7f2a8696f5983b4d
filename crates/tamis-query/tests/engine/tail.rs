//! A site that follows logs, beside an exact count.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use fastrand::Rng;
use tamis_monitor::Coordinator;
use tamis_query::monitor::{Definition, FunctionName, Tail};
use tempfile::TempDir;

const START: i64 = 1_700_000_000;

struct Machine {
    folder: TempDir,
    definition: Definition,
}

impl Machine {
    /// One that sums the field `n`.
    fn new(window: Option<&str>) -> Self {
        let definition = Definition {
            function: FunctionName::Sum,
            value: Some("n".into()),
            error: Some(0.01),
            window: window.map(|window| window.parse().unwrap()),
            ..Definition::default()
        };
        Self { folder: tempfile::tempdir().unwrap(), definition }
    }

    fn at(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn add(&self, name: &str, text: &str) {
        let mut file = File::options().append(true).create(true).open(self.at(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    fn try_open(&self) -> tamis_query::Result<Tail> {
        Tail::open(&self.definition, &[self.at("a.csv")], Some(&self.at("state")))
    }

    fn open(&self) -> Tail {
        self.try_open().unwrap()
    }

    /// The sum that a coordinator learns once `tail` has caught up.
    fn sum(&self, tail: &mut Tail, now: i64) -> u64 {
        while tail.step(now).unwrap() {}
        assert!(tail.is_caught_up() && tail.lag_seconds() == 0);
        let mut coordinator = Coordinator::new(&self.definition.monitor().unwrap());
        tail.site().connect();
        tail.site().messages().for_each(|message| coordinator.receive(0, &message).unwrap());
        tail.site().disconnect();
        coordinator.messages();
        coordinator.reading().value.unwrap().round() as u64
    }

    /// Makes room for `a.csv.1`, and perhaps packs the file that had that name.
    fn shift(&self, rotated: usize, is_packing: bool) {
        for (number, ending) in (1..=rotated).rev().flat_map(|number| [(number, ""), (number, ".zst")]) {
            let name = |number| self.at(&format!("a.csv.{number}{ending}"));
            _ = fs::rename(name(number), name(number + 1));
        }
        if is_packing && let Ok(file) = File::open(self.at("a.csv.2")) {
            fs::write(self.at("a.csv.2.zst"), zstd::encode_all(file, 1).unwrap()).unwrap();
            fs::remove_file(self.at("a.csv.2")).unwrap();
        }
    }
}

#[test]
fn kills_rotations_and_restarts_count_each_record_once() {
    for seed in 0..16 {
        let (rng, has_window) = (&mut Rng::with_seed(seed), seed % 2 == 0);
        let machine = Machine::new(has_window.then_some("400s"));
        let mut tail = Some(machine.open());
        let (mut now, mut rotated, mut written) = (START, 0, Vec::<(i64, u64)>::new());
        machine.add("a.csv", "time,n\n");
        let mut lines = |rng: &mut Rng, now: i64| -> String {
            let count = if rng.bool() { rng.usize(..3) } else { rng.usize(..400) };
            let records: Vec<_> = (0..count).map(|_| (now - rng.i64(0..5), rng.u64(1..100_000))).collect();
            written.extend(&records);
            records.iter().map(|(time, n)| format!("{time},{n}\n")).collect()
        };
        let look = |tail: &mut Option<Tail>, rng: &mut Rng, now| {
            tail.iter_mut().for_each(|tail| (0..rng.u8(..3)).for_each(|_| _ = tail.step(now).unwrap()));
        };
        for _ in 0..150 {
            now += if rng.u8(..12) == 0 { 40 } else { rng.i64(0..3) };
            let text = lines(rng, now);
            let (first, rest) = text.split_at(rng.usize(..=text.len()));
            machine.add("a.csv", first);
            look(&mut tail, rng, now);
            match rng.u8(..14) {
                0 => {
                    machine.shift(rotated, rng.bool());
                    fs::rename(machine.at("a.csv"), machine.at("a.csv.1")).unwrap();
                    look(&mut tail, rng, now);
                    machine.add("a.csv", "time,n\n");
                    look(&mut tail, rng, now);
                    machine.add("a.csv.1", rest);
                    rotated += 1;
                }
                1 => {
                    machine.add("a.csv", rest);
                    machine.shift(rotated, rng.bool());
                    fs::copy(machine.at("a.csv"), machine.at("a.csv.1")).unwrap();
                    look(&mut tail, rng, now);
                    fs::write(machine.at("a.csv"), "time,n\n").unwrap();
                    rotated += 1;
                }
                _ => machine.add("a.csv", rest),
            }
            look(&mut tail, rng, now);
            match (rng.u8(..12), &mut tail) {
                (0, Some(_)) => tail = None,
                (1, Some(tail)) => tail.checkpoint().unwrap(),
                (0..3, None) => tail = Some(machine.open()),
                _ => {}
            }
        }
        let (mut tail, definition) = (tail.unwrap_or_else(|| machine.open()), &machine.definition);
        now += 1;
        let panes = definition.monitor().unwrap().panes().map_or(1, i64::from);
        let inside =
            written.iter().filter(|record| definition.pane_at(now) - definition.pane_at(record.0) < panes);
        let exact: u64 = inside.map(|record| record.1).sum();
        assert_eq!(machine.sum(&mut tail, now), exact, "seed {seed}: {:?}", tail.notices());
        assert!(!tail.is_partial() && tail.bad_lines() == 0, "seed {seed}: {:?}", tail.notices());
        assert!(has_window || tail.events() == written.len() as u64);
    }
}

#[test]
fn the_clock_moves_the_window_and_no_record_does() {
    let machine = Machine::new(Some("100s"));
    machine.add(
        "a.csv",
        &format!("time,n\n{},1\n{START},2\n{},4\n{START},1e15\n{START},x\n", START - 500, START + 86_400),
    );
    let mut tail = machine.open();
    assert_eq!([0, 99, 100].map(|later| machine.sum(&mut tail, START + later)), [6, 6, 0]);
    assert_eq!((tail.events(), tail.bad_lines(), tail.notices().len()), (2, 2, 2));

    let machine = Machine::new(Some("100s"));
    let mut tail = machine.open();
    for (later, text, sum) in [(0, "n,m\n1,0\n", 1), (60, "2,0\n", 3), (120, "", 2)] {
        machine.add("a.csv", text);
        assert_eq!(machine.sum(&mut tail, START + later), sum);
    }
}

#[test]
fn lost_lines_make_it_partial_for_one_window_even_across_a_restart() {
    let machine = Machine::new(Some("100s"));
    machine.add("a.csv", &format!("time,n\n{START},1\n"));
    let mut tail = machine.open();
    assert_eq!((machine.sum(&mut tail, START), tail.is_partial()), (1, false));
    tail.checkpoint().unwrap();
    drop(tail);
    fs::write(machine.at("a.csv"), format!("time,n\n{START},2\n")).unwrap();
    assert!(machine.open().notices()[0].contains("later lines of it are lost"));
    let mut tail = machine.open();
    for (later, expected) in [(0, (3, true)), (99, (3, true)), (100, (0, false))] {
        assert_eq!((machine.sum(&mut tail, START + later), tail.is_partial()), expected);
    }
}

#[test]
fn a_checkpoint_that_cannot_be_used_is_named_and_the_window_rebuilt() {
    let mut machine = Machine::new(Some("100s"));
    machine.add("a.csv.1", &format!("time,n\n{},1\n", START - 60));
    machine.add("a.csv", &format!("time,n\n{START},2\n"));
    for cause in ["is damaged", "is gone", "is empty", "another definition"] {
        let held = machine.open();
        assert!(machine.try_open().err().unwrap().to_string().contains("another site is running"));
        drop(held);
        let bytes = fs::read(machine.at("state")).unwrap();
        match cause {
            "is damaged" => fs::write(machine.at("state"), &bytes[..bytes.len() - 1]).unwrap(),
            "is gone" => fs::remove_file(machine.at("state")).unwrap(),
            "is empty" => fs::write(machine.at("state"), "").unwrap(),
            _ => machine.definition.error = Some(0.02),
        }
        let mut tail = machine.open();
        assert!(tail.notices()[0].contains(cause));
        assert_eq!((machine.sum(&mut tail, START), tail.is_partial()), (3, true));
        assert_eq!((machine.sum(&mut tail, START + 40), tail.is_partial()), (2, false));
    }
    fs::write(machine.at("state"), "my notes\n").unwrap();
    assert!(machine.try_open().err().unwrap().to_string().contains("not a site's checkpoint"));
    assert_eq!(fs::read(machine.at("state")).unwrap(), b"my notes\n");
}

#[test]
fn another_goal_keeps_the_count_and_another_figure_owns_up_to_rotated_files() {
    let mut machine = Machine::new(None);
    let mut tail = machine.open();
    assert_eq!((machine.sum(&mut tail, START), tail.is_partial()), (0, true));
    machine.add("a.csv", "n,m\n5,0\n,0\n");
    assert_eq!((machine.sum(&mut tail, START), tail.is_partial(), tail.bad_lines()), (5, false, 1));
    tail.checkpoint().unwrap();
    drop(tail);
    fs::rename(machine.at("a.csv"), machine.at("a.csv.1")).unwrap();
    machine.add("a.csv", "n,m\n2,0\n");
    machine.definition.error = Some(0.02);
    for (value, expected) in [("n", (7, false)), ("m", (0, true))] {
        machine.definition.value = Some(value.into());
        let mut tail = machine.open();
        assert_eq!((machine.sum(&mut tail, START), tail.is_partial()), expected);
    }
    let both = Tail::open(&machine.definition, &["a.csv", "a.csv.1"].map(|name| machine.at(name)), None);
    assert!(both.err().unwrap().to_string().contains("count twice"));
}

#[test]
fn new_records_that_are_all_too_old_make_it_partial() {
    let machine = Machine::new(Some("100s"));
    let old = format!("{},1\n", START - 18_000).repeat(150);
    machine.add("a.csv", &format!("time,n\n{old}"));
    let mut tail = machine.open();
    assert_eq!((machine.sum(&mut tail, START), tail.is_partial(), tail.bad_lines()), (0, false, 0));
    machine.add("a.csv", &old);
    assert_eq!((machine.sum(&mut tail, START), tail.is_partial(), tail.bad_lines()), (0, true, 150));
    assert!(tail.notices()[0].contains("--timezone"));
}
