//! Calls on one key, compiled for each layout and vector level.
//!
//! A filter picks its functions once. Each takes only the filter and the hash, in registers: with
//! so few instructions to a key, the CPU overlaps the loads of several calls.

use std::fmt::Debug;
use std::marker::PhantomData;

use fearless_simd::{Level, Simd};

use super::batches;
use super::engine::Engine;
use super::layout::{Layout, with_layout};
use super::shape::Shape;

pub(super) trait Single: Debug + Send + Sync {
    /// Looks in the table, and not in the stash.
    fn contains(&self, engine: &Engine, hash: u64) -> bool;

    /// Says whether there was room.
    fn insert(&self, engine: &mut Engine, hash: u64) -> bool;

    fn remove(&self, engine: &mut Engine, hash: u64) -> bool;
}

pub(super) fn pick(shape: &Shape, level: Level) -> &'static dyn Single {
    fn compiled<L: Layout>(layout: L) -> &'static dyn Single {
        // The box has no size, so nothing is allocated or leaked.
        Box::leak(Box::new(Compiled::<L>(layout.simd(), PhantomData)))
    }
    with_layout!(shape, level, |layout| compiled(layout))
}

struct Compiled<L: Layout>(L::Simd, PhantomData<fn() -> L>);

impl<L: Layout> Debug for Compiled<L> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(std::any::type_name::<L>())
    }
}

impl<L: Layout> Single for Compiled<L> {
    fn contains(&self, engine: &Engine, hash: u64) -> bool {
        let simd = self.0;
        simd.vectorize(
            #[inline(always)]
            move || L::new(simd, &engine.shape).contains(&engine.table, engine.shape.grid.locate(hash)),
        )
    }

    fn insert(&self, engine: &mut Engine, hash: u64) -> bool {
        let simd = self.0;
        simd.vectorize(
            #[inline(always)]
            move || {
                let Engine { shape, table, ledger, .. } = engine;
                batches::insert_one(L::new(simd, shape), table, shape.grid, ledger, shape.grid.locate(hash))
            },
        )
    }

    fn remove(&self, engine: &mut Engine, hash: u64) -> bool {
        let simd = self.0;
        simd.vectorize(
            #[inline(always)]
            move || {
                let Engine { shape, table, ledger, .. } = engine;
                ledger.remove(L::new(simd, shape), table, shape.grid.locate(hash))
            },
        )
    }
}
