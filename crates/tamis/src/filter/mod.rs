//! Membership filters: sets that may wrongly say yes, at a known rate, and never wrongly say no.
//!
//! Each thing that a filter can do is a small trait. Its calls on hashes also work through `dyn`,
//! for a filter whose kind is known only at run time; the hashes must come from the filter's own
//! [`Hashing`](crate::Hashing).

mod adapt;
mod adaptive;
mod bloom;
mod exceptions;
mod fixed;
mod habf;
mod kinds;
mod quotient;
mod traits;
mod two_lists;
mod two_place;
mod yes_list;

pub use adapt::{
    Adapt, AdaptStats, AdaptiveCuckooFilter, MemoryMap, MemorySlots, Report, ReverseMap, SlotMap,
};
pub use adaptive::{Adaptive, Ticket};
pub use bloom::{
    BloomFilter, ClassicBloomFilter, CountingBloomFilter, ParquetValue, SharedBloomFilter,
    SplitBlockBloomFilter,
};
pub use exceptions::Exceptions;
pub use fixed::{FuseFilter, RibbonFilter, XorFilter, YesNoBuilder, YesNoFilter};
pub use habf::{FastHabfBuilder, FastHabfFilter, HabfBuilder, HabfFilter};
pub use kinds::{KINDS, Kind, Maker};
pub use quotient::{
    AdaptiveQuotientFilter, BroomFilter, GrowableFilter, QuotientEntry, QuotientFilter, TelescopingFilter,
};
pub use traits::{Count, Dynamic, Filter, Insert, Remove, Shared, Static};
pub use two_lists::{DynamicYesNoBuilder, DynamicYesNoFilter};
pub use two_place::{CuckooFilter, MortonFilter, SharedVectorQuotientFilter, VectorQuotientFilter};
pub use yes_list::{Exclude, Side, YesList};
