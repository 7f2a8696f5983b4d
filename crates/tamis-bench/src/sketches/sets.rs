//! HyperLogLog and theta sketches, each beside its fastest peer in the same memory.

use anyhow::Result;
use datasketches::theta::{ThetaSketch, ThetaSketchBuilder};
use tamis::Hashing;
use tamis::prelude::*;
use tamis::sketch::{HyperLogLog, Theta};

use super::distinct::{Counter, Named, compare_speed};
use crate::keys::BenchKey;
use crate::measure::Plan;

pub fn run(plan: &Plan) -> Result<()> {
    speed::<u64>(plan)?;
    speed::<String>(plan)
}

fn speed<K: BenchKey>(plan: &Plan) -> Result<()> {
    compare_speed(plan, "HyperLogLog", || -> Result<Vec<Named<K>>> {
        Ok(vec![
            ("Tamis, batch, 4 KiB", Box::new(HyperLogLog::with_precision(12)?)),
            (
                "hyperloglockless, 4 KiB",
                Box::new((Hashing::default(), hyperloglockless::HyperLogLog::new(12))),
            ),
            ("Tamis, batch, 16 KiB", Box::new(HyperLogLog::with_precision(14)?)),
            (
                "hyperloglockless, 16 KiB",
                Box::new((Hashing::default(), hyperloglockless::HyperLogLog::new(14))),
            ),
        ])
    })?;
    // The peer answers from all that its table holds, up to 7,680 hashes. 8,192 is at least as accurate.
    compare_speed(plan, "Theta", || -> Result<Vec<Named<K>>> {
        Ok(vec![
            ("Tamis, batch, k = 4096", Box::new(Theta::new())),
            ("Tamis, batch, k = 8192", Box::new(Theta::with_size(8192)?)),
            ("datasketches, k = 4096", Box::new(ThetaSketchBuilder::default().lg_k(12).build()?)),
        ])
    })
}

super::distinct::batched!(HyperLogLog, Theta);

impl<K: BenchKey> Counter<K> for ThetaSketch {
    fn add(&mut self, keys: &[K]) {
        keys.iter().for_each(|key| self.update(key));
    }

    fn count(&self) -> f64 {
        self.estimate()
    }

    fn bytes(&self) -> [usize; 2] {
        [self.estimated_size(), self.compact(true).serialize().len()]
    }
}
