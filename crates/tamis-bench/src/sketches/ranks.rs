//! KLL and the t-digest, beside those of the `datasketches` crate: speed, memory and error in rank.

use anyhow::{Context, Result};
use datasketches::common::{NonNanFloat, SearchCriteria};
use datasketches::kll::KllSketch;
use datasketches::tdigest::TDigestMut;
use tamis::prelude::*;
use tamis::sketch::{Kll, KllValue, TDigest};

use super::{BATCH, STREAM};
use crate::keys::{BenchKey, latency};
use crate::measure::{Plan, Samples, percent, print_table};

/// A stream that is too short for a KLL sketch to sample.
const SHORT: u32 = 100_000;

pub fn run(plan: &Plan) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for len in [STREAM, SHORT] {
        for (name, whole) in [("floats", false), ("integers", true)] {
            let mut draw = |_| if whole { random.u32(..).into() } else { latency(&mut random) };
            let kll = || Ok(Box::new(KllSketch::<NonNanFloat<f64>>::new(200)?) as _);
            compare(plan, ("KLL", len, name), &mut draw, [|| Ok(Box::new(<Kll>::new())), kll])?;
            let ours = || Ok(Box::new(TDigest::with_compression(200)?) as _);
            compare(plan, ("t-digest", len, name), draw, [ours, || Ok(Box::new(TDigestMut::new(200)?))])?;
        }
        let kll = || Ok(Box::new(KllSketch::<String>::new(200)?) as _);
        compare(plan, ("KLL", len, "strings"), String::numbered, [|| Ok(Box::new(Kll::new())), kll])?;
    }
    Ok(())
}

trait Sorter<T> {
    fn take(&mut self, values: &[T]) -> Result<()>;
    fn answer(&mut self, q: f64) -> Result<T>;
    fn bytes(&self) -> usize;
}

type Make<T> = fn() -> Result<Box<dyn Sorter<T>>>;

fn compare<T: PartialOrd + Clone>(
    plan: &Plan,
    (sketch, len, name): (&str, u32, &str),
    value: impl FnMut(u32) -> T,
    contenders: [Make<T>; 2],
) -> Result<()> {
    let title = format!("{sketch} speed, {len} {name}");
    if !plan.includes(&title) {
        return Ok(());
    }
    let values: Vec<_> = (0..len).map(value).collect();
    let mut sorted = values.clone();
    sorted.sort_unstable_by(|a, b| a.partial_cmp(b).expect("none is NaN"));
    let mut results: [[Samples; 3]; 2] = Default::default();
    for _ in 0..plan.rounds * if len == SHORT { 10 } else { 1 } {
        for (make, [time, bytes, error]) in contenders.iter().zip(&mut results) {
            let mut sketch = make()?;
            time.time(values.len(), || values.chunks(BATCH).try_for_each(|values| sketch.take(values)))?;
            bytes.push(sketch.bytes() as f64);
            let mut worst = 0.0f64;
            for q in (1..100).map(|step| f64::from(step) / 100.0) {
                let answer = sketch.answer(q)?;
                worst = worst.max(
                    (sorted.partition_point(|value| *value <= answer) as f64 / f64::from(len) - q).abs(),
                );
            }
            error.push(worst);
        }
    }
    let rows = ["Tamis, batch", "datasketches"].iter().zip(&results).map(|(name, [time, bytes, error])| {
        let kilobytes = format!("{:.1}", bytes.mean() / 1e3);
        vec![name.to_string(), time.beside(&results[0][0]), kilobytes, percent(error.mean())]
    });
    print_table(&title, &["", "ns per value", "kB", "worst rank error of 99 quantiles"], rows);
    Ok(())
}

impl<T: KllValue> Sorter<T> for Kll<T> {
    fn take(&mut self, values: &[T]) -> Result<()> {
        Ok(self.add_many(values)?)
    }

    fn answer(&mut self, q: f64) -> Result<T> {
        Ok(self.value_at(q)?.0)
    }

    fn bytes(&self) -> usize {
        self.memory()
    }
}

impl Sorter<f64> for TDigest {
    fn take(&mut self, values: &[f64]) -> Result<()> {
        Ok(self.add_many(values)?)
    }

    fn answer(&mut self, q: f64) -> Result<f64> {
        Ok(self.quantile(q)?.value)
    }

    fn bytes(&self) -> usize {
        self.memory()
    }
}

impl Sorter<f64> for KllSketch<NonNanFloat<f64>> {
    fn take(&mut self, values: &[f64]) -> Result<()> {
        Ok(values
            .iter()
            .try_for_each(|&value| NonNanFloat::<f64>::new(value).map(|value| self.update(value)))?)
    }

    fn answer(&mut self, q: f64) -> Result<f64> {
        Ok(*self.quantile(q, SearchCriteria::Inclusive)?.context("it is empty")?)
    }

    fn bytes(&self) -> usize {
        self.estimated_size()
    }
}

impl Sorter<String> for KllSketch<String> {
    fn take(&mut self, values: &[String]) -> Result<()> {
        values.iter().for_each(|value| self.update(value.clone()));
        Ok(())
    }

    fn answer(&mut self, q: f64) -> Result<String> {
        self.quantile(q, SearchCriteria::Inclusive)?.context("it is empty")
    }

    fn bytes(&self) -> usize {
        self.estimated_size() + self.sorted_view().iter().map(|(value, _)| value.len()).sum::<usize>()
    }
}

impl Sorter<f64> for TDigestMut {
    fn take(&mut self, values: &[f64]) -> Result<()> {
        values.iter().for_each(|&value| self.update(value));
        Ok(())
    }

    fn answer(&mut self, q: f64) -> Result<f64> {
        self.quantile(q)?.context("it is empty")
    }

    fn bytes(&self) -> usize {
        self.estimated_size()
    }
}
