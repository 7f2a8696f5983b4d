//! `tamis compare`.

use tamis::prelude::*;
use tamis::sketch::{Theta, Top};

use crate::support::{Folder, VISITS, real_data, seq};

const SMALL: &str = "a\t3\nb\t2\nboth\t1\neither\t4\njaccard\t0.25\njoin\t6\n";

fn small() -> Folder {
    let folder = Folder::with("a", "x\nx\ny\nz\n");
    folder.write("b", "x\nx\nx\nw\n");
    folder
}

#[test]
fn gives_every_measure_in_every_form() {
    let folder = small();
    assert_eq!(folder.run("compare a b").text(), SMALL);
    assert_eq!(folder.pipe(folder.read("b"), "compare a -").text(), SMALL);
    assert!(
        folder.run("compare a b --output csv").text().starts_with("measure,value,lower,upper\na,3,3,3\n")
    );
    let json = folder.run("compare a b --output json").json();
    assert_eq!(
        (&json["records"], &json["exact"], &json["rows"][5]["upper"]),
        (&8.into(), &true.into(), &6.into())
    );
    assert!(folder.run("compare a b --output table").text().contains("jaccard   0.25  both / either"));
    folder.write("empty", "");
    assert_eq!(folder.run("compare empty b").text(), "a\t0\nb\t2\nboth\t0\neither\t2\njaccard\t0\njoin\t0\n");
    folder.write("visits.csv", VISITS);
    folder.write("hosts.jsonl", "{\"name\":\"b\"}\n{\"name\":null}\n");
    let joined =
        folder.run("compare visits.csv hosts.jsonl -k host --key-b name").says(&["1 record not counted"]);
    assert!(joined.text().ends_with("join\t4\n"));
    folder.run("compare a b a").fails(&["two inputs, not 3"]);
}

#[test]
fn summaries_stand_in_only_where_they_can() {
    let folder = small();
    folder.run("top a --seed 7 --save a.tamis").exits(0);
    assert_eq!(folder.run("compare a.tamis b").text(), SMALL);
    folder.run("compare a.tamis b --seed 8").fails(&["a.tamis", "seeds differ"]);
    let mut set = Theta::new();
    set.add_many(&["x", "w"]);
    set.save(folder.path("b.tamis")).unwrap();
    assert_eq!(folder.run("compare a b.tamis").says(&["no join"]).text(), SMALL.replace("join\t6\n", ""));
    folder.run("distinct a --save count.tamis").exits(0);
    folder.run("compare count.tamis b").fails(&["count.tamis", "its kind is distinct"]);
    folder.pipe(seq(1..=20_000), "top --memory 10KiB --save part.tamis").exits(0);
    folder.run("compare b part.tamis").fails(&["part.tamis", "only its leading keys"]);
    let mut top = Top::new(1);
    top.add_weighted("x", (1 << 40) + 1).unwrap();
    top.save(folder.path("large.tamis")).unwrap();
    let square = ((1u128 << 40) + 1).pow(2);
    assert!(folder.run("compare large.tamis large.tamis").text().ends_with(&format!("join\t{square}\n")));
}

#[test]
fn beyond_the_budget_bounds_hold_whatever_the_threads() {
    let folder = Folder::with("a", seq(1..=60_000) + &"1\n".repeat(999));
    folder.write("b", seq(40_001..=99_999) + &"1\n".repeat(500));
    let run = |flags: &str| folder.run(&format!("compare a b --output json {flags}"));
    let estimated = run("--memory 1MiB --threads 1").says(&["estimates", "--memory 8MiB would do"]).json();
    assert_eq!(estimated, run("--memory 1MiB --threads 3").json());
    let exact = run("--memory 8MiB").json();
    assert_eq!((&estimated["exact"], &exact["exact"]), (&false.into(), &true.into()));
    for (row, truth) in [60_000.0, 60_000.0, 20_001.0, 100_000.0 - 1.0, 20_001.0 / 99_999.0, 520_000.0]
        .into_iter()
        .enumerate()
    {
        let figure = |name| estimated["rows"][row][name].as_f64().unwrap();
        assert!((exact["rows"][row]["value"].as_f64().unwrap() / truth - 1.0).abs() < 1e-12, "{exact}");
        assert!(
            (figure("lower")..=figure("upper")).contains(&truth) && figure("upper") < 1.3 * truth,
            "{estimated}"
        );
    }
}

#[test]
fn real_lists_against_an_answer_from_other_tools() {
    let Some(data) = real_data() else { return };
    let line = format!("compare {data}/web/apache_combined.log.gz {data}/lists/ipsum.txt.gz -k ip --key-b 1");
    let text = Folder::new().run(&line).text();
    assert!(
        text.starts_with("a\t1753\n") && text.contains("both\t4\n") && text.ends_with("join\t32\n"),
        "{text}"
    );
}
