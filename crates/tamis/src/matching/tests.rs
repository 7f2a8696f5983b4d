use std::net::{IpAddr, Ipv4Addr};

use fastrand::Rng;

use super::*;

fn list(mode: Match, keys: &[&str]) -> BlockList {
    let mut list = BlockList::new(mode, 1e-8).unwrap();
    keys.iter().for_each(|key| list.insert(key).unwrap());
    assert!(keys.iter().all(|key| list.contains(key)), "{keys:?}");
    list
}

fn assert_sorts(list: &BlockList, yes: &[&str], no: &[&str]) {
    yes.iter().for_each(|key| assert!(list.contains(key), "{key}"));
    no.iter().for_each(|key| assert!(!list.contains(key), "{key}"));
}

#[test]
fn names_match_as_lists_and_logs_spell_them() {
    let list = list(
        Match::Domain,
        &["Example.ORG.", "*.a.net", "||b.net^", ".c.net", "zip # a remark", "BÜCHER.de"],
    );
    let deep = format!("{}example.org", "a.".repeat(400));
    let yes = [
        "example.org",
        " WWW.example.org. ",
        "example.org:8080",
        "http://me:pw@x.example.org:80/?u=http://other.net",
        "//example.org/a",
        "example.org/a:b",
        "ada@example.org",
        "a.net",
        "x.b.net",
        "c.net",
        "file.zip",
        "www.bücher.DE",
        &deep,
    ];
    let no = [
        "badexample.org",
        "org",
        "example.org.evil.net",
        "http://evil.net/example.org",
        "http://example.org@evil.net/",
        "/example.org",
        "",
        ".",
        "net",
        "GET example.org",
        "example..org",
    ];
    assert_sorts(&list, &yes, &no);
    for key in ["192.0.2.1", "http://example.org/page", "a b.org", "example.org:80", "a..org", ""] {
        assert!(!Match::Domain.listed(key.as_bytes(), &mut Entries::default()), "{key}");
    }
}

#[test]
fn ranges_match_as_lists_and_logs_spell_them() {
    let keys = [
        "192.0.2.77/24 ; listed in May",
        "10.0.0.0/255.255.0.0",
        "198.51.100.3 - 198.51.100.130",
        "203.0.113.9",
        "2001:DB8::/32",
        "::ffff:172.16.0.0/108",
    ];
    let yes = [
        "192.0.2.0",
        "192.0.2.255:443",
        "::ffff:192.0.2.1",
        "10.0.255.1",
        "198.51.100.3",
        "198.51.100.130",
        "172.31.0.1",
        "[2001:db8:1::1]:80",
        "[2001:db8::]",
        "2001:db8::1%eth0",
        "192.0.2.128/25",
        "203.0.113.9 - - [a log line]",
    ];
    let no = [
        "192.0.3.0",
        "10.1.0.0",
        "198.51.100.2",
        "198.51.100.131",
        "203.0.113.8",
        "2001:db9::",
        "192.0.0.0/16",
        "x",
    ];
    assert_sorts(&list(Match::Cidr, &keys), &yes, &no);
    assert_sorts(&list(Match::Cidr, &["::ffff:0:0/96"]), &[], &["8.8.8.8"]);
    assert_sorts(&list(Match::Cidr, &["0.0.0.0/0"]), &["255.255.255.255"], &["::1"]);
    for key in [
        "10.0.0.0/33",
        "10.0.0.9-10.0.0.1",
        "10.0.0.1-::1",
        "10.0.0.1-99",
        "10.0.0.0\t10.0.0.255",
        "10.0.0.0, 255.255.255.0",
        "10.0.0",
        "10.0.0.0/255.0.255.0",
        "a.org",
    ] {
        assert!(!Match::Cidr.listed(key.as_bytes(), &mut Entries::default()), "{key}");
    }
}

#[test]
fn the_longest_listed_prefix_decides() {
    let rng = &mut Rng::with_seed(0);
    let (mut list, mut model) = (list(Match::Cidr, &[]), Vec::new());
    let address = |rng: &mut Rng| IpAddr::V4(Ipv4Addr::from(rng.u32(..) & 0x8421_8421));
    for _ in 0..300 {
        let (range, blocks) = (ipnet::IpNet::new_assert(address(rng), rng.u8(..=32)).trunc(), rng.bool());
        if blocks {
            list.insert(range.to_string()).unwrap()
        } else {
            list.allow(range.to_string())
        }
        model.push((range, blocks));
        for key in (0..50).map(|_| address(rng)) {
            let longest =
                model.iter().filter(|rule| rule.0.contains(&key)).max_by_key(|rule| rule.0.prefix_len());
            assert_eq!(list.contains(key.to_string()), longest.is_some_and(|rule| rule.1), "{key}");
        }
    }
}

#[test]
fn the_rate_holds_for_a_key_that_tries_every_length_and_after_a_save() {
    let mut list = BlockList::new(Match::Domain, 0.05).unwrap();
    let name = |labels: usize, key: u32| format!("{}k{key}", "a.".repeat(labels - 1));
    (0..60_000).for_each(|key| list.insert(name(1 + key as usize % 120, key)).unwrap());
    list.allow(name(3, 0));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("list.tamis");
    list.save(&path).unwrap();
    let (list, mut found) = (BlockList::open(&path, None).unwrap(), vec![false; 10_000]);
    list.contains_many(&Vec::from_iter((60_000..70_000).map(|key| name(120, key))), &mut found);
    assert!((100..=500).contains(&found.iter().filter(|&&found| found).count()));
    assert!(list.contains(name(2, 0)) && !list.contains(name(4, 0)));
    let refusal = crate::filter::Adaptive::load(&path, None).map(drop).unwrap_err();
    assert!(refusal.to_string().contains("BlockList"), "{refusal}");
}
