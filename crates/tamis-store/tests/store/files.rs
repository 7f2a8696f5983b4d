//! Files that are foreign, damaged, in use or hashed under another secret.

use std::fs;
use std::path::Path;
use std::time::Duration;

use tamis::{Error, Secret};
use tamis_store::{DiskMap, Durability, FilteredStore, Options};

use crate::{assert_holds, pairs, scratch, usual};

fn filled(path: &Path, options: &Options, keys: u64) -> FilteredStore {
    let store = FilteredStore::open_with(path, options).unwrap();
    store.put_many(&pairs(0..keys)).unwrap();
    store
}

/// Why the store does not open, without the name of the file, which the error must have.
fn refusal(path: &Path, options: &Options) -> String {
    let error = FilteredStore::open_with(path, options).err().expect("it opened");
    assert!(error.to_string().starts_with(path.to_str().unwrap()), "{error}");
    error.cause().to_string()
}

#[test]
fn foreign_files_are_refused_and_left_alone() {
    let ((folder, path), options) = (scratch(), usual());
    for bytes in [&b""[..], b"notes", &[7; 100_000]] {
        fs::write(&path, bytes).unwrap();
        assert_eq!(refusal(&path, &options), "not a Tamis file");
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
    let [theirs, map] = ["theirs", "map"].map(|name| folder.path().join(name));
    drop((redb::Database::create(&theirs).unwrap(), DiskMap::open(&map).unwrap()));
    assert_eq!(refusal(&theirs, &options), "not a Tamis file");
    assert_eq!(refusal(&map, &options), "it is not a filtered store");
    refusal(folder.path(), &options);
    refusal(&folder.path().join("no/such/folder"), &options);
}

#[test]
fn a_damaged_file_is_refused_or_has_lost_nothing() {
    let (_folder, path) = scratch();
    drop(filled(&path, &usual(), 1000));
    let whole = fs::read(&path).unwrap();
    for len in [20, 400, 4096, whole.len() / 2, whole.len() - 1] {
        fs::write(&path, &whole[..len]).unwrap();
        refusal(&path, &usual());
    }
    let mut refused = 0;
    let pages = (4096..whole.len()).step_by(4096).filter(|&page| whole[page] != 0);
    for at in (8..320).step_by(13).chain(pages.flat_map(|page| [page + 2, page + 900])) {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x55;
        fs::write(&path, bytes).unwrap();
        match FilteredStore::open(&path) {
            Ok(store) => assert_holds(&store, 0..1000),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 15, "{refused}");
}

#[test]
fn a_failed_read_is_an_error_and_teaches_nothing() {
    let (_folder, path) = scratch();
    drop(filled(&path, &usual(), 5000));
    let store = FilteredStore::open_with(&path, &Options { cache: 0, ..usual() }).unwrap();
    fs::File::options().write(true).open(&path).unwrap().set_len(4096).unwrap();
    let answers: Vec<_> = (0..5000).map(|key| store.get(key)).collect();
    assert!(!answers.iter().any(|answer| matches!(answer, Ok(None))));
    let error = answers.into_iter().find_map(Result::err).unwrap();
    assert!(matches!(error.cause(), Error::Damaged(_)), "{error}");
    assert!(store.put(1, "x").is_err() && store.delete(2).is_err());
    assert_eq!((store.stats().false_positives, store.len()), (0, 5000));
}

#[test]
fn no_write_is_taken_once_the_buffer_cannot_reach_the_file() {
    let broken = |durability, buffer| {
        let (folder, path) = scratch();
        drop(filled(&path, &usual(), 5000));
        let store =
            FilteredStore::open_with(&path, &Options { cache: 0, durability, buffer, ..usual() }).unwrap();
        fs::File::options().write(true).open(&path).unwrap().set_len(4096).unwrap();
        (folder, store)
    };
    let (_folder, store) = broken(Durability::OnRequest, 1000);
    store.put("new", "value").unwrap();
    assert!(store.sync().is_err() && store.put("another", "value").is_err());

    let (_folder, store) = broken(Durability::OnRequest, 1000);
    assert!(store.put("large", [0; 1000]).is_err() && store.put("another", "value").is_err());

    // One key never fills the buffer, so this error is that of the background sync.
    let (_folder, store) = broken(Durability::Every(Duration::from_millis(1)), 1000);
    let error = (0..30_000).find_map(|_| {
        std::thread::sleep(Duration::from_millis(1));
        store.put("new", "value").err()
    });
    assert!(error.unwrap().to_string().contains("test.store"));
}

#[test]
fn a_second_opener_is_refused_until_the_first_has_closed() {
    let (_folder, path) = scratch();
    let first = filled(&path, &usual(), 10);
    assert!(refusal(&path, &usual()).contains("already open"));
    first.put_many(&pairs(10..20)).unwrap();
    drop(first);
    assert_holds(&FilteredStore::open(&path).unwrap(), 0..20);
}

#[test]
fn a_store_opens_only_with_its_secret() {
    let (folder, path) = scratch();
    let under = |secret: &str| Options { secret: Secret::new(secret.as_bytes()).ok(), ..usual() };
    drop(filled(&path, &under("ours"), 100));
    assert_eq!(refusal(&path, &usual()), Error::SecretNeeded.to_string());
    assert_eq!(refusal(&path, &under("theirs")), Error::WrongSecret.to_string());
    assert_holds(&FilteredStore::open_with(&path, &under("ours")).unwrap(), 0..100);

    let plain = folder.path().join("plain");
    drop(filled(&plain, &usual(), 1));
    assert!(refusal(&plain, &under("ours")).contains("without a secret"));
}

#[test]
fn bad_options_are_refused() {
    let (_folder, path) = scratch();
    let never = Options { durability: Durability::Every(Duration::ZERO), ..usual() };
    for options in [never, Options { fpr: 0.0, ..usual() }, Options { capacity: u64::MAX, ..usual() }] {
        assert!(FilteredStore::open_with(&path, &options).is_err() && !path.exists());
    }
}

/// `TAMIS_WRITE_GOLDEN=1` writes a file that is missing.
#[test]
fn files_of_the_first_version_open() {
    use tamis::filter::{AdaptiveQuotientFilter, ReverseMap};
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden");
    let (store, map) = (golden.join("v1.store"), golden.join("v1.map"));
    if std::env::var_os("TAMIS_WRITE_GOLDEN").is_some() && !store.exists() {
        fs::create_dir_all(&golden).unwrap();
        drop(filled(&store, &usual(), 100));
        DiskMap::open_with(&map, &usual()).unwrap().put(&[tamis::Hashing::default().hash("ada")]).unwrap();
    }
    let (_folder, path) = scratch();
    fs::copy(store, &path).unwrap();
    assert_holds(&FilteredStore::open(&path).unwrap(), 0..100);
    fs::copy(map, &path).unwrap();
    let filter =
        AdaptiveQuotientFilter::with_map(DiskMap::open(&path).unwrap(), 10, 0.01, Default::default());
    assert!(filter.unwrap().contains("ada"));
}
