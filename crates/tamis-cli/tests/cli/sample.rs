use crate::support::{Folder, VISITS, seq};

fn numbers(text: &str) -> Vec<u64> {
    text.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn a_seed_fixes_the_sample_whatever_the_threads() {
    let folder = Folder::with("n.txt", seq(1..=300_000));
    for (flags, mean) in [("", 150_000), ("--value 1", 200_000)] {
        let run = |more: &str| folder.run(&format!("sample n.txt -n 1000 {flags} {more}")).text();
        let sample = run("--seed 7 --threads 1");
        let picked = numbers(&sample);
        assert!(picked.len() == 1000 && picked.is_sorted_by(|a, b| a < b));
        assert!((picked.iter().sum::<u64>() / 1000).abs_diff(mean) < 12_000);
        assert_eq!(run("--seed 7 --threads 8"), sample);
        assert_eq!(
            folder.pipe(folder.read("n.txt"), &format!("sample -n 1000 {flags} --seed 7")).text(),
            sample
        );
        assert_ne!(run("--seed 8"), sample);
        assert_ne!(run(""), run(""));
    }
}

#[test]
fn records_keep_their_bytes_and_a_table_its_header() {
    let table = b"name,note\r\nada,\"two\nlines\"\r\n\xff,x\r\n";
    let folder = Folder::with("t.csv", table);
    assert_eq!(folder.run("sample t.csv -n 5 --header").exits(0).bytes, table);
    let wide = Vec::from_iter("\u{feff}name,n\nZoë,1\nada,2\n".encode_utf16().flat_map(u16::to_le_bytes));
    folder.write("wide.csv", &wide);
    assert_eq!(folder.run("sample wide.csv -n 5 --save w.tamis").exits(0).bytes, wide);
    assert_eq!(folder.run("sample w.tamis").exits(0).bytes, wide);
    folder.write("v.csv", VISITS);
    let twice = folder.run("sample v.csv v.csv -n 12").text();
    assert!(twice.starts_with("time,host,ms\n") && twice.lines().count() == 13);
    assert_eq!(folder.run("sample v.csv -n 3 --where host=z").text(), "time,host,ms\n");
    assert_eq!(folder.pipe("a\n\nb", "sample -n 3").text(), "a\nb\n");
    assert_eq!(folder.pipe("", "sample -n 3").text(), "");
}

#[test]
fn weights_that_are_zero_missing_or_negative() {
    let folder = Folder::with("w.csv", "key,w\na,0\nb,\nc,2.5\nd,1\n");
    let run = folder.run("sample w.csv -n 9 --value w").says(&["1 record not counted"]);
    assert_eq!(run.text(), "key,w\nc,2.5\nd,1\n");
    folder.write("w.csv", "key,w\na,1\nb,-3\n");
    folder.run("sample w.csv -n 1 --value w").fails(&["w.csv", "-3", "--where"]);
    folder.run("sample w.csv").fails(&["-n"]);
    folder.pipe(seq(1..=9000), "sample -n 5000 --memory 10kB").fails(&["--memory"]);
}

#[test]
fn saved_samples_merge_into_a_sample_of_all_their_records() {
    let folder = Folder::with("a.csv", format!("id\n{}", seq(1..=9000)));
    folder.write("b.csv", format!("id\n{}", seq(9001..=10_000)));
    let first = folder.run("sample a.csv --header -n 500 --seed 1 --save a.tamis").text();
    folder.run("sample b.csv --header -n 500 --seed 1 --save b.tamis").exits(0);
    assert_eq!(folder.run("sample a.tamis").text(), first);
    folder.run("merge a.tamis b.tamis -o all.tamis").exits(0);
    let all = folder.run("sample all.tamis -n 500").text();
    let picked = numbers(all.strip_prefix("id\n").unwrap());
    assert!(picked.len() == 500 && picked.is_sorted());
    assert!((25..80).contains(&picked.iter().filter(|&&id| id > 9000).count()));
    assert_eq!(folder.run("sample a.tamis b.tamis").text(), all);
    assert_eq!(folder.run("sample a.tamis b.csv --header -n 9").text().lines().count(), 10);
    assert_eq!(folder.run("inspect all.tamis --output json").json()["records"], 10_000);

    folder.run("sample all.tamis -n 501").fails(&["all.tamis", "-n 500"]);
    folder.run("merge all.tamis a.tamis -o twice.tamis").fails(&["same records"]);
    let weighted = folder.run("sample a.csv -n 5 --value id --save w.tamis").text();
    assert_eq!(folder.run("sample w.tamis").text(), weighted);
    folder.run("sample a.tamis w.tamis").fails(&["w.tamis", "weighted-sample"]);
}
