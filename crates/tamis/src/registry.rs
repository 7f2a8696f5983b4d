//! The kinds of summary that a program knows, by which it opens a file of any kind.

use std::collections::BTreeMap;
use std::path::Path;

use crate::filter::{Adaptive, Exceptions};
use crate::format::Reader;
use crate::key::Secret;
use crate::{AnySummary, Error, Result, Summary};

type Read = fn(&mut Reader) -> Result<Box<dyn AnySummary>>;

/// Kinds by name. The default holds every kind of this crate, and another crate can add its own.
#[derive(Clone, Debug)]
pub struct Registry {
    kinds: BTreeMap<&'static str, Read>,
}

impl Default for Registry {
    fn default() -> Self {
        let mut registry = Self { kinds: BTreeMap::new() };
        crate::filter::KINDS.iter().for_each(|kind| (kind.register)(&mut registry));
        registry.add::<crate::filter::DynamicYesNoFilter>();
        registry.add::<crate::sketch::Distinct>();
        registry.add::<crate::sketch::GatedTable>();
        registry.add::<crate::sketch::GatedTable<[u8]>>();
        registry.add::<crate::sketch::LshIndex>();
        registry.add::<crate::sketch::MinHash>();
        registry.add::<crate::sketch::NearDuplicates>();
        registry.add::<crate::sketch::SimHash>();
        registry.add::<crate::sketch::Coreset>();
        registry.add::<crate::sketch::PrioritySample>();
        registry.add::<crate::sketch::Reservoir>();
        registry.add::<crate::sketch::WeightedReservoir>();
        registry.add::<crate::sketch::Persistent>();
        registry.add::<crate::sketch::Quantiles>();
        registry.add::<crate::sketch::Theta>();
        registry.add::<crate::sketch::HyperLogLog>();
        registry.add::<crate::sketch::Kll>();
        registry.add::<crate::sketch::Kll<String>>();
        registry.add::<crate::sketch::TDigest>();
        #[cfg(feature = "datasketches")]
        registry.add::<crate::sketch::datasketches::Hll>();
        #[cfg(feature = "datasketches")]
        registry.add::<crate::sketch::datasketches::Theta>();
        registry.add::<crate::sketch::Top>();
        registry.add::<crate::sketch::CountMin>();
        registry.add::<crate::sketch::CountSketch>();
        registry.add::<crate::sketch::SpaceSaving>();
        registry.add::<crate::sketch::MisraGries>();
        registry.add::<crate::sketch::LossyCounting>();
        registry.add::<crate::sketch::WeightedTop>();
        registry.add::<crate::share::ListShare>();
        registry.add::<crate::share::PieShare>();
        registry.add::<crate::share::DisperseShare>();
        registry.add::<crate::Groups>();
        registry.add::<crate::sketch::Iblt>();
        registry.add::<crate::sketch::RatelessIblt>();
        registry.add::<crate::sketch::Seen>();
        registry.add::<crate::sketch::ExponentialHistogram>();
        registry.kinds.insert(crate::sketch::WINDOW, crate::sketch::read_window);
        registry
    }
}

impl Registry {
    /// Adds the kind `S`.
    pub fn add<S: Summary>(&mut self) {
        self.kinds.insert(S::KIND, |file| Ok(Box::new(S::read(file)?)));
    }

    /// The names of the kinds, in alphabetical order.
    pub fn kinds(&self) -> impl Iterator<Item = &'static str> {
        self.kinds.keys().copied()
    }

    /// Reads the summary at `path` into memory. `secret` is needed if it was built with one.
    pub fn load(&self, path: &Path, secret: Option<&Secret>) -> Result<Box<dyn AnySummary>> {
        Reader::load(path, secret).and_then(|file| self.read(file)).map_err(|error| error.in_file(path))
    }

    /// Rebuilds the summary that `file` holds. A filter with exceptions comes as an [`Adaptive`].
    pub fn read(&self, mut file: Reader) -> Result<Box<dyn AnySummary>> {
        file.check_exact()?;
        let unknown = || Error::Newer(format!("the file holds the unknown kind `{}`", file.kind()));
        let summary = self.kinds.get(file.kind()).ok_or_else(unknown)?(&mut file)?;
        Ok(if file.has(Exceptions::SECTION) {
            Box::new(Adaptive::read(summary, &mut file)?)
        } else {
            summary
        })
    }
}
