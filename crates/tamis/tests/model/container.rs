use std::fs;
use std::path::Path;

use tamis::filter::{
    Adaptive, BloomFilter, DynamicYesNoFilter, Exclude, KINDS, Maker, Side, YesList, YesNoBuilder,
};
use tamis::format::{Reader, replace};
use tamis::matching::{BlockList, Match};
use tamis::prelude::*;
use tamis::share::{DisperseRecorder, ListRecorder, PieRecorder, Recorder, Terms};
use tamis::sketch::{Distinct, GatedTable, Goal, Persistent, Quantiles, Top, WeightedTop};
use tamis::{Amount, AnySummary, Error, GroupKey, Groups, Hashing, Registry, Secret};

/// Every kind in every mode, by the name of its golden file.
pub fn samples() -> Vec<(String, Box<dyn AnySummary>)> {
    let mut samples: Vec<(_, Box<dyn AnySummary>)> = Vec::new();
    for (mode, len) in [("exact", 12u32), ("sketch", 2000)] {
        let keys: Vec<_> = (1..=len)
            .map(|record| format!("key-{}", if record % 2 == 0 { len / record } else { record }))
            .collect();
        let (mut distinct, mut quantiles) =
            (Distinct::with_error(0.03).unwrap(), Quantiles::new().with_memory(2048));
        let (mut top, mut sums) = (Top::new(3).with_memory(2048), WeightedTop::weighted(3).with_memory(2048));
        let mut persistent = Persistent::new(Goal::default()).unwrap().with_period("1h").with_memory(4096);
        for (record, key) in (0..).zip(&keys) {
            distinct.add(key);
            top.add(key);
            sums.add_weighted(key, Amount::from_units(i128::from(record) << 55)).unwrap();
            persistent.add(key, 480_000 + i64::from(record % 90));
            quantiles.add(f64::from(record) * 0.25 - 1.0).unwrap();
        }
        distinct.forget_order();
        let all: [Box<dyn AnySummary>; 5] =
            [Box::new(distinct), Box::new(top), Box::new(sums), Box::new(persistent), Box::new(quantiles)];
        samples.extend(all.map(|summary| (format!("{}-{mode}", summary.kind()), summary)));
    }
    samples.extend(crate::sets::samples());
    samples.extend(crate::ranks::samples());
    samples.extend(crate::datasketches::samples());
    let mut bloom = BloomFilter::new(100, 0.01).unwrap();
    bloom.insert_many(&["a", "b", "42"]).unwrap();
    let mut adaptive = Adaptive::new(bloom.clone());
    adaptive.hide("b");
    samples.push(("bloom-with-exceptions".into(), Box::new(adaptive)));
    for kind in KINDS.iter().filter(|kind| kind.name != BloomFilter::KIND) {
        let keys = (0..90).chain([7; 300]);
        let filter: Box<dyn Filter> = match kind.maker {
            Maker::Static(make) => {
                make(keys.map(|key| Hashing::default().hash(key)).collect(), 0.01, Hashing::default())
                    .unwrap()
            }
            Maker::Dynamic(make) => {
                let mut filter = make(100, 0.01, Hashing::default()).unwrap();
                keys.for_each(|key| filter.insert_hash(filter.any_hashing().hash(key)).unwrap());
                filter
            }
        };
        samples.push((kind.name.into(), filter));
    }
    samples.extend(crate::frequency::samples());
    samples.extend(crate::similarity::samples());
    samples.extend(crate::sampling::samples());
    samples.push(repaired::<tamis::filter::HabfBuilder>());
    samples.push(repaired::<tamis::filter::FastHabfBuilder>());
    for (mode, yes, no, bits) in
        [("exact", 90, 3000, None), ("swapped", 3000, 90, None), ("tight", 90, 3000, Some(4.5))]
    {
        let list = YesList::from_keys(&Vec::from_iter(0..yes));
        let mut builder = match bits {
            Some(bits) => YesNoBuilder::with_bits_per_key(list, bits).unwrap(),
            None => YesNoBuilder::with_rate(list, 1.0).unwrap(),
        };
        let costs = Vec::from_iter((1..=no).map(f64::from));
        builder.exclude_many(&Vec::from_iter(yes..yes + no), Some(&costs)).unwrap();
        samples.push((format!("yes-no-{mode}"), Box::new(builder.finish().unwrap())));
    }
    let mut lists = DynamicYesNoFilter::new(0.1).unwrap();
    (0..50).for_each(|key| lists.insert(key, if key % 3 == 0 { Side::Yes } else { Side::No }).unwrap());
    samples.push((DynamicYesNoFilter::KIND.into(), Box::new(lists)));
    for (mode, min) in [("coded", 40), ("whole", 2)] {
        let mut recorder = ListRecorder::new(Terms::new("site", min)).unwrap();
        let keys = ["192.0.2.1", "2001:db8::1", "/index.html", &"long".repeat(64)].map(String::from);
        keys.into_iter().chain((0..30).map(|key| key.to_string())).for_each(|key| recorder.add(key).unwrap());
        samples.push((format!("share-list-{mode}"), Box::new(recorder.finish().unwrap())));
    }
    samples.extend([fixed_share::<PieRecorder>(), fixed_share::<DisperseRecorder>()]);
    let (mut integers, mut bytes) =
        (GatedTable::for_integers(250, 60).unwrap(), GatedTable::for_bytes(500, 200, 4).unwrap());
    for record in 0..400u32 {
        let key = u64::from(if record % 2 == 0 { record % 14 } else { record });
        integers.add(&key, 1 + record / 30).unwrap();
        bytes.add(format!("k{key}").as_bytes(), 1 + record / 30).unwrap();
    }
    let gated: [Box<dyn AnySummary>; 2] = [Box::new(integers), Box::new(bytes)];
    samples.extend(gated.map(|table| (table.kind().into(), table)));
    samples.extend(crate::reconcile::samples().into_iter().chain(crate::panes::samples()));
    let mut groups = Groups::new(Hashing::default(), Some("1d".into()));
    groups.insert(GroupKey { period: Some(20_000), name: Some(b"GET".into()) }, &*samples[0].1);
    samples.extend([("bloom".into(), Box::new(bloom) as _), ("groups".into(), Box::new(groups) as _)]);
    samples
}

fn fixed_share<R: Recorder<Share: Summary>>() -> (String, Box<dyn AnySummary>) {
    let mut recorder = R::new(Terms { capacity: Some(40), ..Terms::new("site", 40) }).unwrap();
    (0..30).try_for_each(|key| recorder.add(key)).and(recorder.add("192.0.2.1")).unwrap();
    (R::Share::KIND.into(), Box::new(recorder.finish().unwrap()))
}

fn repaired<B: Exclude>() -> (String, Box<dyn AnySummary>) {
    let mut builder = B::with_bits_per_key(YesList::from_keys(&Vec::from_iter(0..90)), 9.0).unwrap();
    builder.exclude_many(&Vec::from_iter(90..2000), None).unwrap();
    (format!("{}-repaired", B::Filter::KIND), Box::new(builder.finish().unwrap()))
}

pub fn read(bytes: &[u8]) -> tamis::Result<Box<dyn AnySummary>> {
    Registry::default().read(Reader::from_bytes(bytes, None)?)
}

/// A golden file is written once, when its kind or format version is new, and never changed.
#[test]
fn golden_files_open_whole() {
    let (samples, golden) = (samples(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden"));
    assert!(Registry::default().kinds().all(|kind| samples.iter().any(|(_, sample)| sample.kind() == kind)));
    for (name, sample) in samples {
        let path = golden.join(format!("v{}/{name}.tamis", tamis::format::VERSION));
        if !path.exists() && std::env::var_os("TAMIS_WRITE_GOLDEN").is_some() {
            sample.save(&path).unwrap();
        }
        assert!(sample.to_bytes() == fs::read(&path).unwrap(), "{name} is written differently");
    }
    for file in fs::read_dir(golden.join("v1")).unwrap().map(|file| file.unwrap().path()) {
        let (golden, name) = (fs::read(&file).unwrap(), file.display());
        assert!(read(&golden).unwrap().to_bytes() == golden, "{name} does not open whole");
        if let Some(filter) = read(&golden).unwrap().as_filter() {
            assert!(filter.contains_hash(filter.any_hashing().hash(42)), "{name} lost a key");
        }
    }
}

#[test]
fn any_cut_or_flipped_bit_is_an_error() {
    for (name, sample) in samples() {
        let mut bytes = sample.to_bytes();
        for at in 0..bytes.len() {
            assert!(read(&bytes[..at]).is_err(), "{name} cut at {at}");
            bytes[at] ^= 1 << (at % 8);
            assert!(read(&bytes).is_err(), "{name} flipped at {at}");
            bytes[at] ^= 1 << (at % 8);
        }
        bytes.push(0);
        assert!(read(&bytes).is_err());
    }
    assert!(matches!(read(b"ip,count\n"), Err(Error::Foreign)));
}

#[test]
fn a_merge_names_the_difference() {
    let top = |hashing| Top::new(1).with_hashing(hashing);
    let error = top(Hashing::with_seed(7)).merge(&top(Hashing::with_seed(42))).unwrap_err();
    assert_eq!(error.to_string(), "their hash seeds differ (7 and 42)");
    let error = top(Hashing::default()).merge_any(&Distinct::new()).unwrap_err();
    assert_eq!(error.to_string(), "their kinds differ (top and distinct)");
}

#[test]
fn a_secret_is_needed_and_never_stored() {
    let folder = tempfile::tempdir().unwrap();
    let (path, secret) = (folder.path().join("top.tamis"), Secret::new(b"correct horse battery").unwrap());
    let mut top = Top::new(1).with_hashing(Hashing::default().with_secret(secret));
    top.add("a");
    top.save(&path).unwrap();
    assert!(matches!(Top::<u64>::load(&path).unwrap_err().cause(), Error::SecretNeeded));
    let wrong = Top::<u64>::load_with_secret(&path, &Secret::new(b"other").unwrap());
    assert!(matches!(wrong.unwrap_err().cause(), Error::WrongSecret));
    assert_eq!(Top::load_with_secret(&path, &secret).unwrap().items(), top.items());
    assert!(!fs::read(&path).unwrap().windows(5).any(|bytes| bytes == b"horse"));
}

#[test]
fn a_failed_save_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kept.tamis");
    fs::write(&path, "old").unwrap();
    let error =
        replace(&path, |out| out.write_all(&[0; 100_000]).and(Err(std::io::ErrorKind::StorageFull.into())))
            .unwrap_err();
    assert!(error.to_string().contains("kept.tamis"));
    assert_eq!((fs::read(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), (b"old".to_vec(), 1));
}

#[test]
fn golden_lists_of_names_and_ranges_open_whole() {
    let folder = tempfile::tempdir().unwrap();
    for (mode, listed, allowed, inside) in [
        (
            Match::Domain,
            ["example.org", "a.b.example.net"],
            "docs.example.org",
            ["x.example.org", "a.b.example.net"],
        ),
        (Match::Cidr, ["192.0.2.0/24", "2001:db8::/32"], "192.0.2.128/25", ["192.0.2.7", "2001:db8::1"]),
    ] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/golden/v1-lists/{mode}.tamis"));
        if !path.exists() && std::env::var_os("TAMIS_WRITE_GOLDEN").is_some() {
            let mut list = BlockList::new(mode, 0.001).unwrap();
            listed.iter().for_each(|key| list.insert(key).unwrap());
            list.allow(allowed);
            list.save(&path).unwrap();
        }
        let list = BlockList::open(&path, None).unwrap();
        assert!(
            list.mode() == mode && inside.iter().all(|key| list.contains(key)) && !list.contains(allowed)
        );
        list.save(folder.path().join("again")).unwrap();
        assert!(fs::read(folder.path().join("again")).unwrap() == fs::read(&path).unwrap());
    }
}
