//! Lists of names and of ranges.

use tamis::filter::KINDS;

use crate::support::Folder;

fn matches(folder: &Folder, keys: &str) -> String {
    let run = folder.pipe(keys.replace(' ', "\n"), "filter query f.tamis");
    String::from_utf8(run.bytes).unwrap().trim().replace('\n', " ")
}

fn names(prefix: &str, keys: std::ops::Range<u32>) -> String {
    keys.map(|key| format!("{}{prefix}{key}.org\n", "w.".repeat(key as usize % 5))).collect()
}

#[test]
fn every_kind_matches_subdomains_at_the_rate_asked_for() {
    let folder = Folder::with("list.txt", names("bad", 0..5000));
    let others: String = (0..20_000).map(|key| format!("a.b.c.d.e.good{key}.org\n")).collect();
    for kind in KINDS.iter().map(|kind| kind.name).chain(["on-disk", "dynamic-yes-no"]) {
        let build =
            folder.run(&format!("filter build list.txt -o f.tamis --match domain --fpr 0.02 --kind {kind}"));
        build.exits(0).says(&["--match domain"]);
        let below = names("bad", 0..5000).to_uppercase().replace('\n', "\nx.") + "bad0.org";
        assert_eq!(folder.pipe(below, "filter query f.tamis -c").text(), "5001\n", "{kind}");
        let mistakes = folder.pipe(&others, "filter query f.tamis").bytes;
        let rate = mistakes.iter().filter(|&&byte| byte == b'\n').count() as f64 / 20_000.0;
        let facts = folder.run("inspect f.tamis --output json").json();
        let stated = facts["fpr"].as_f64().unwrap();
        assert!(
            stated <= 0.02 && rate <= 1.2 * stated + 0.0005 && facts["match"] == "domain",
            "{rate} {facts}"
        );
        folder.pipe(&others, "filter learn f.tamis").exits(0);
        folder.pipe(&others, "filter query f.tamis").exits(1);
    }
}

#[test]
fn a_list_with_ranges_is_matched_by_them_wherever_they_come() {
    let addresses: String =
        (0..400_000).map(|key| format!("10.{}.{}.{}\n", key >> 16, key >> 8 & 255, key & 255)).collect();
    let late = addresses + "192.0.2.0/24\n";
    let folder = Folder::with("late.txt", &late);
    for list in [
        "192.0.2.0/24\n",
        "10.0.0.1\n192.0.2.0-192.0.2.99\n",
        "; title\n; date\n192.0.2.0/24 ; listed in May\n",
    ] {
        folder.pipe(list, "filter build -o f.tamis").exits(0).says(&["--match cidr"]);
        assert_eq!(matches(&folder, "192.0.2.7 192.0.3.7 192.0.2.9:80"), "192.0.2.7 192.0.2.9:80");
    }
    folder.run("filter build late.txt -o f.tamis").exits(0).says(&["400,001 keys", "--match cidr"]);
    assert_eq!(matches(&folder, "192.0.2.7 10.0.0.9"), "192.0.2.7 10.0.0.9");
    folder.pipe(&late, "filter build -o g.tamis").fails(&["192.0.2.0/24", "--match cidr"]);

    folder.pipe("example.org/a\nexample.org/b\n192.0.2.1/8\n", "filter build -o f.tamis").exits(0);
    folder.pipe("192.0.2.0/24\n", "filter add f.tamis").fails(&["address ranges"]);
    folder.pipe("192.0.2.0/24\n", "filter build -o f.tamis --match exact").exits(0);
    assert_eq!(matches(&folder, "192.0.2.7 192.0.2.0/24"), "192.0.2.0/24");
}

#[test]
fn keys_of_the_wrong_sort_are_never_a_silent_miss() {
    let folder = Folder::with("log.csv", "client,host\n192.0.2.1,a.example.org\n");
    let list = "example.org\nexample.net\nhttp://example.com/page\n";
    folder.pipe(list, "filter build -o f.tamis --match domain --strict").fails(&["http://example.com/page"]);
    folder
        .pipe(list, "filter build -o f.tamis --match domain")
        .exits(0)
        .says(&["skipped 1 key", "read 2 keys"]);
    assert_eq!(matches(&folder, "example.com example.net"), "example.net");
    for flags in ["", "-k client", "-c", "-v"] {
        folder
            .run(&format!("filter query f.tamis log.csv {flags}"))
            .exits(2)
            .says(&["domain name", "client, host"]);
    }
    assert_eq!(folder.run("filter query f.tamis log.csv -k host -c").text(), "1\n");
    folder.run("filter learn f.tamis log.csv").fails(&["client, host"]);
    folder.run("filter add f.tamis log.csv").fails(&["client, host"]);
    folder.run("filter build log.csv -k host -o f.tamis --match cidr").fails(&["log.csv", "a.example.org"]);
}

#[test]
fn removing_takes_one_entry_and_learning_one_name() {
    let folder = Folder::new();
    folder.pipe("a.org\nx.a.org\nb.org\n", "filter build -o f.tamis --match domain").exits(0);
    folder.pipe("x.a.org\nB.org\n", "filter remove f.tamis").exits(0);
    folder.pipe("https://y.a.org/page\n", "filter learn f.tamis").exits(0);
    folder.pipe("deep.down.y.a.org\n", "filter add f.tamis").exits(0);
    let keys = "a.org x.a.org w.b.org y.a.org down.y.a.org very.deep.down.y.a.org";
    assert_eq!(matches(&folder, keys), "a.org x.a.org very.deep.down.y.a.org");

    folder.pipe("c.org\n", "filter build -o g.tamis").exits(0);
    folder.run("merge f.tamis g.tamis -o f.tamis").fails(&["domain and exact", "--match"]);
    folder.pipe("w.b.org\n", "filter build -o g.tamis --match domain").exits(0);
    folder.run("merge f.tamis g.tamis -o f.tamis").exits(0);
    assert_eq!(matches(&folder, keys), "a.org x.a.org w.b.org very.deep.down.y.a.org");
    folder.pipe("a.org\n", "filter build -o g.tamis --match domain").exits(0);
    folder.run("merge f.tamis g.tamis -o f.tamis").exits(0).says(&["1 removed or learnt key"]);
    assert_eq!(matches(&folder, keys), keys);
}

#[test]
fn a_whole_top_level_domain_is_never_a_false_positive() {
    let folder = Folder::with("list.txt", names("bad", 0..100) + "zip\n");
    folder.run("filter build list.txt -o f.tamis --match domain --static --fpr 0.9").exits(0);
    let tops: Vec<_> = (0..2000).map(|top| format!("top{top}")).collect();
    assert_eq!(matches(&folder, &(tops.join(" ") + " zip")), "zip");
}
