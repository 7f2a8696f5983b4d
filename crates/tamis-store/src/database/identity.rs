//! Creating a file, and making sure that an existing one is ours, whole and hashed as expected.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::path::Path;

use redb::{ReadableDatabase, ReadableTable, TableDefinition, TableError, TableHandle};
use tamis::{Error, Hashing, Result, Secret};

use super::{Attempt, explain};
use crate::Options;

const SETTINGS: TableDefinition<&str, u64> = TableDefinition::new("tamis");
const VERSION: u64 = 1;

pub fn open<K: redb::Key + 'static, V: redb::Value + 'static>(
    path: &Path,
    table: TableDefinition<K, V>,
    options: &Options,
) -> Result<(redb::Database, Hashing)> {
    if !path.try_exists()? {
        let seed = options.seed.unwrap_or_else(|| RandomState::new().hash_one(()));
        create(path, table, &hashing(seed, options.secret))?;
    }
    // Without the check, redb trusts the pages that it reads and may panic on a damaged one.
    let mut builder = redb::Database::builder();
    let redb = builder
        .set_cache_size(options.cache)
        .set_check_integrity_on_open(true)
        .open(path)
        .map_err(explain)?;
    let hashing = check(&redb.begin_read().map_err(explain)?, table, options.secret)?;
    Ok((redb, hashing))
}

fn hashing(seed: u64, secret: Option<Secret>) -> Hashing {
    secret.into_iter().fold(Hashing::with_seed(seed), Hashing::with_secret)
}

/// Tells one hash function from another, and gives away nothing of a secret.
fn check_value(hashing: &Hashing) -> u64 {
    hashing.hash("tamis store check value")
}

/// Builds the file under another name, so that a crash never leaves half of one at `path`.
fn create<K: redb::Key + 'static, V: redb::Value + 'static>(
    path: &Path,
    table: TableDefinition<K, V>,
    hashing: &Hashing,
) -> Result<()> {
    let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new()
        .prefix(".tamis-")
        .make_in(folder, |name| File::create_new(name))?
        .into_temp_path();
    let fill = || -> Attempt<()> {
        let redb = redb::Database::create(&draft)?;
        let transaction = redb.begin_write()?;
        transaction.open_table(table)?;
        for (name, value) in
            [("version", VERSION), ("seed", hashing.seed()), ("hash check", check_value(hashing))]
        {
            transaction.open_table(SETTINGS)?.insert(name, value)?;
        }
        transaction.commit()?;
        Ok(redb.close()?)
    };
    fill().map_err(explain)?;
    match draft.persist_noclobber(path) {
        // Another opener may have been first, and then its file serves.
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error.into()),
        _ if cfg!(unix) => Ok(File::open(folder)?.sync_all()?),
        _ => Ok(()),
    }
}

fn check<K: redb::Key + 'static, V: redb::Value + 'static>(
    file: &redb::ReadTransaction,
    table: TableDefinition<K, V>,
    secret: Option<Secret>,
) -> Result<Hashing> {
    let missing = |error, meaning| match error {
        TableError::Storage(error) => explain(error),
        _ => meaning,
    };
    let settings = file.open_table(SETTINGS).map_err(|error| missing(error, Error::Foreign))?;
    let setting =
        |name| settings.get(name).map_err(explain)?.map(|value| value.value()).ok_or(Error::Foreign);
    let version = setting("version")?;
    if version > VERSION {
        return Err(Error::Newer(format!("it has version {version} of the layout")));
    }
    file.open_table(table)
        .map_err(|error| missing(error, Error::Mismatch(format!("it is not a {}", table.name()))))?;
    let seed = setting("seed")?;
    match setting("hash check")? {
        saved if saved == check_value(&hashing(seed, secret)) => Ok(hashing(seed, secret)),
        saved if saved == check_value(&hashing(seed, None)) => {
            Err(Error::Mismatch("it was built without a secret, and one was given".into()))
        }
        _ if secret.is_some() => Err(Error::WrongSecret),
        _ => Err(Error::SecretNeeded),
    }
}
