use super::*;
use crate::Secret;

/// A file that others wrote, from beside the repository.
fn outside(name: &str) -> Option<Vec<u8>> {
    let path = format!("{}/../../../shared/data/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read(&path).inspect_err(|_| eprintln!("skipped: {path} is absent")).ok()
}

#[test]
fn hello_sets_the_bits_that_parquet_writers_set() {
    let mut filter = SplitBlockBloomFilter::with_bytes(32, 0.01).unwrap();
    assert_eq!(filter.hashing().hash("hello"), 0x26c7_827d_889f_6da3);
    filter.insert("hello").unwrap();
    let words = [20, 9, 10, 7, 9, 31, 28, 27].map(|bit| 1u32 << bit);
    let header = b"\x15\x40\x1c\x1c\0\0\x1c\x1c\0\0\x1c\x1c\0\0\0";
    assert_eq!(filter.to_parquet_bytes(), [header, bytemuck::bytes_of(&words)].concat());
    for level in simd::levels() {
        let mut block: Block = bytemuck::Zeroable::zeroed();
        assert!(dispatch!(level, simd => block.insert(simd, 0x889f_6da3)));
        assert_eq!(bytemuck::cast::<_, [u32; 8]>(block), words);
    }
}

#[test]
fn it_writes_the_filter_of_the_parquet_project_byte_for_byte() {
    let Some(theirs) = outside("filters/bloom_filter.xxhash.bin") else { return };
    let mut ours = SplitBlockBloomFilter::with_bytes(1024, 0.01).unwrap();
    ours.insert_many(&["hello", "parquet", "bloom", "filter"]).unwrap();
    assert_eq!(ours.to_parquet_bytes(), theirs);
    let read = SplitBlockBloomFilter::from_parquet_bytes(&theirs).unwrap();
    assert_eq!(
        ["hello", "filter", "Hello", "world"].map(|key| read.contains(key)),
        [true, true, false, false]
    );
    assert_eq!(read.len(), 4);
}

#[test]
fn it_reads_the_filters_inside_parquet_files() {
    for (name, bytes) in [("stats", 1024), ("with_length", 2048)] {
        let Some(file) = outside(&format!("parquet/data_index_bloom_encoding_{name}.parquet")) else {
            return;
        };
        let mut filters =
            (0..file.len()).filter_map(|at| SplitBlockBloomFilter::from_parquet_bytes(&file[at..]).ok());
        let filter = filters.next().unwrap();
        assert_eq!(filter.memory(), bytes);
        assert!(["Hello", "dog", "doing "].iter().all(|key| filter.contains(key)));
        assert!(!["doing", "hello", "cat"].iter().any(|key| filter.contains(key)));
    }
}

#[test]
fn keys_are_byte_arrays_and_values_are_their_plain_encoding() {
    let (hashing, of) = (Hashing::parquet(), |bytes: &[u8]| ParquetValue::Bytes(bytes).hash());
    assert_eq!([hashing.hash(-7), hashing.hash("-7")], [of(b"-7"); 2]);
    assert_eq!(
        [hashing.hash(u64::MAX), hashing.hash("18446744073709551615")],
        [of(b"18446744073709551615"); 2]
    );
    assert_eq!(hashing.hash_many(&[42u8], &mut [0]), [of(b"42")]);
    assert_eq!(ParquetValue::Int32(-2).hash(), of(b"\xfe\xff\xff\xff"));
    assert_eq!(ParquetValue::Int64(258).hash(), of(b"\x02\x01\0\0\0\0\0\0"));
    assert_eq!(ParquetValue::Float(1.0).hash(), of(b"\0\0\x80\x3f"));

    let mut filter = SplitBlockBloomFilter::new(10, 0.001).unwrap();
    filter.insert_value(ParquetValue::Double(-0.0)).unwrap();
    assert!(
        filter.contains_value(ParquetValue::Double(0.0)) && !filter.contains_value(ParquetValue::Float(0.0))
    );
}

#[test]
fn a_size_that_is_filled_keeps_to_its_rate() {
    for fpr in [0.3, 0.01, 0.001] {
        let mut filter = SplitBlockBloomFilter::with_bytes(96_000, fpr).unwrap();
        let accepted = (0u64..).take_while(|key| filter.insert(key).is_ok()).count() as u64;
        assert!(accepted >= filter.capacity() && (0..accepted).all(|key| filter.contains(key)));
        let rate = (1u64 << 32..).take(1_000_000).filter(|key| filter.contains(key)).count() as f64 / 1e6;
        assert!(rate > 0.8 * fpr && rate < fpr + 4e-3 * fpr.sqrt(), "{rate} for {fpr}");
    }
}

#[test]
fn a_filter_from_parquet_takes_keys_once_it_has_a_rate() {
    let mut filter = SplitBlockBloomFilter::new(1_000, 0.01).unwrap();
    filter.insert_many(&(0..500).collect::<Vec<_>>()).unwrap();
    let mut read = SplitBlockBloomFilter::from_parquet_bytes(&filter.to_parquet_bytes()).unwrap();
    assert!(matches!(read.insert("new"), Err(Error::Full(_))));
    assert!(read.clone().with_max_fpr(1e-9).is_err());
    let mut read = SplitBlockBloomFilter::from_bytes(&read.to_bytes()).unwrap().with_max_fpr(0.01).unwrap();
    read.insert_many(&(500..950).collect::<Vec<_>>()).unwrap();
    assert!((0..950).all(|key| read.contains(key)));
}

#[test]
fn bad_headers_sizes_and_hashings_are_refused() {
    let bytes = SplitBlockBloomFilter::with_bytes(64, 0.01).unwrap().to_parquet_bytes();
    assert!((0..bytes.len()).all(|len| SplitBlockBloomFilter::from_parquet_bytes(&bytes[..len]).is_err()));
    for at in 0..bytes.len() - 64 {
        let mut altered = bytes.clone();
        altered[at] ^= 0x10;
        assert!(SplitBlockBloomFilter::from_parquet_bytes(&altered).is_err(), "{at}");
    }
    assert!(
        [0, 33, usize::MAX - 31].iter().all(|&bytes| SplitBlockBloomFilter::with_bytes(bytes, 0.01).is_err())
    );
    assert!(SplitBlockBloomFilter::new(u64::MAX, 0.01).is_err());
    for hashing in [Hashing::with_seed(1), Hashing::default().with_secret(Secret::new(b"s").unwrap())] {
        assert!(SplitBlockBloomFilter::sized(1, 0.01, hashing).unwrap_err().to_string().contains("no seed"));
    }
}
