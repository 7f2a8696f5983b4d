use tamis_query::{DistinctQuery, Error, Every, Grouping, TopQuery};

use super::*;

fn by(name: &str) -> Grouping {
    Grouping { by: field(name), ..Default::default() }
}

#[test]
fn groups_share_the_budget_and_are_recounted() {
    let records = traffic(300_000);
    let (_folder, paths) = tables(&records, 2);
    for memory in [1 << 20, 64 << 20] {
        let question = TopQuery { key: field("key"), value: None, rows: 3, grouping: by("site") };
        let answer = question.run(&open(&paths), &settings(memory, 2, false)).unwrap();
        assert!(answer.exact && answer.groups.len() == 3);
        for (site, group) in (0..).zip(&answer.groups) {
            assert_eq!(group.name, Some(format!("s{site}").into()));
            assert_eq!(
                listed(&group.rows),
                leaders(&truth(records.iter().filter(|record| record.site == site)), 3)
            );
        }
    }
}

#[test]
fn too_many_groups_are_refused() {
    let (_folder, paths) = tables(&traffic(100_000), 1);
    let question = DistinctQuery { key: field("site"), error: None, grouping: by("key") };
    assert!(matches!(question.run(&open(&paths), &settings(4 << 20, 2, false)), Err(Error::Memory(_))));
}

#[test]
fn saved_groups_answer_by_group_by_period_and_in_total() {
    let records = traffic(3000);
    let (folder, paths) = tables(&records, 2);
    let daily = Some(Every::Seconds(DAY));
    let ask = |paths: &[PathBuf], grouping, save| {
        DistinctQuery { key: field("key"), error: None, grouping }
            .run(&open(paths), &Settings { save, ..Settings::default() })
    };
    let saved = [0, 1].map(|half| {
        let path = folder.path().join(format!("{half}.tamis"));
        ask(&paths[half..=half], Grouping { every: daily, ..by("site") }, true)
            .unwrap()
            .summary
            .unwrap()
            .save(&path)
            .unwrap();
        path
    });
    for grouping in [Grouping::default(), by("site"), Grouping { every: daily, ..Default::default() }] {
        let [raw, again] = [&paths[..], &saved].map(|paths| {
            let groups = ask(paths, grouping.clone(), false).unwrap().groups;
            groups.into_iter().map(|group| (group.period, group.name, group.rows)).collect::<Vec<_>>()
        });
        assert_eq!(raw, again);
    }
    let hourly = Grouping { every: Some(Every::Seconds(3600)), ..Default::default() };
    assert!(ask(&saved, hourly, false).err().unwrap().to_string().contains("periods of 1d"));
}

#[test]
fn periods_follow_the_time_zone_and_its_repeated_hour() {
    // 00:30 and 01:30 UTC are both 02:30 in Paris on 27 October 2024, and 22:30 is the day's last hour.
    let times = [1_729_989_000, 1_729_992_600, 1_730_068_200, 1_730_071_800];
    let (_folder, paths) = tables(&times.map(|time| Record { time, key: "a".into(), value: 0, site: 0 }), 1);
    let options = Options { timezone: field("Europe/Paris"), ..Options::default() };
    let labels = |every: &str| {
        let grouping = Grouping { every: Some(every.parse().unwrap()), ..Default::default() };
        let question = DistinctQuery { key: field("key"), error: None, grouping };
        let answer =
            question.run(&Data::open(&paths, &options, None).unwrap(), &Settings::default()).unwrap();
        answer
            .groups
            .iter()
            .map(|group| answer.periods.as_ref().unwrap().label(group.period.unwrap()))
            .collect::<Vec<_>>()
    };
    assert_eq!(labels("1d"), ["2024-10-27T00:00:00+02:00", "2024-10-28T00:00:00+01:00"]);
    assert_eq!(labels("1h")[..2], ["2024-10-27T02:00:00+02:00", "2024-10-27T02:00:00+01:00"]);
}

#[test]
fn saved_groups_refuse_what_they_cannot_answer() {
    let folder = tempfile::tempdir().unwrap();
    let [table, saved] = ["a.csv", "a.tamis"].map(|name| [folder.path().join(name)]);
    std::fs::write(&table[0], "key,site,n\na,x,1\nb,,2\n").unwrap();
    let ask = |paths: &[PathBuf], grouping| {
        let saving = Settings { save: true, ..Settings::default() };
        DistinctQuery { key: field("key"), error: None, grouping }.run(&open(paths), &saving)
    };
    ask(&table, by("site")).unwrap().summary.unwrap().save(&saved[0]).unwrap();
    assert_eq!(ask(&saved, by("Site")).unwrap().groups.len(), 1);
    assert!(ask(&saved, by("key")).err().unwrap().to_string().contains("saved with --by site"));
    assert!(ask(&saved, Grouping::default()).err().unwrap().to_string().contains("only with --by site"));
}
