//! A table as the slower operations see it, and the search for a chain of moves that frees a slot.

use super::layout::{Layout, Store};
use super::place::{Grid, Place};

/// How many buckets a search looks at before it gives up.
const MAX_STEPS: usize = 4096;
const NO_PARENT: u32 = u32::MAX;

/// In a chain, `tag` would come to `bucket` from the bucket of step number `parent`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    bucket: u32,
    tag: u32,
    parent: u32,
}

pub(super) struct Slots<'a, L, T: ?Sized> {
    pub layout: L,
    pub grid: Grid,
    pub store: &'a mut T,
}

/// Calls a method of the layout on one bucket of the store.
macro_rules! at {
    ($slots:ident.$access:ident($bucket:expr).$method:ident($($argument:expr),*)) => {{
        let layout = $slots.layout;
        $slots.store.$access(
            $bucket,
            #[inline(always)]
            |table, bucket| layout.$method(table, bucket, $($argument),*),
        )
    }};
}

impl<L: Layout, T: Store + ?Sized> Slots<'_, L, T> {
    /// Whether either bucket holds the tag, whatever the marks say.
    #[inline(always)]
    pub fn hold(&self, Place { first, second, tag }: Place) -> bool {
        at!(self.read(first).holds(tag)) | at!(self.read(second).holds(tag))
    }

    /// Makes a look-up from either bucket go on to the other.
    #[inline(always)]
    pub fn link(&mut self, Place { first, second, tag }: Place) {
        if L::MARKS {
            at!(self.write(first).mark(tag));
            at!(self.write(second).mark(tag));
        }
    }

    /// Adds the tag, moving others if need be. If it finds no room, it changes nothing.
    ///
    /// The search is breadth-first, so chains are short. `steps` is only room to work in.
    #[inline(always)]
    pub fn add(&mut self, Place { first, second, tag }: Place, steps: &mut Vec<Step>) -> bool {
        steps.clear();
        steps.extend([first, second].map(|bucket| Step { bucket, tag, parent: NO_PARENT }));
        let (mut tested, mut expanded) = (0, 0);
        loop {
            while let Some(&Step { bucket, tag, .. }) = steps.get(tested) {
                if at!(self.read(bucket).has_room(tag)) {
                    self.follow(steps, tested, first);
                    return true;
                }
                tested += 1;
            }
            if expanded == tested || tested >= MAX_STEPS {
                return false;
            }
            // Several buckets at a time, so that their loads overlap.
            while expanded < tested && steps.len() < tested + 8 {
                self.expand(steps, expanded);
                expanded += 1;
            }
        }
    }

    /// Appends a step for each tag that could make way for step number `parent`.
    #[inline(always)]
    fn expand(&self, steps: &mut Vec<Step>, parent: usize) {
        let Step { bucket: from, tag, .. } = steps[parent];
        at!(self.read(from).rivals(
            tag,
            #[inline(always)]
            |tag| {
                let bucket = self.grid.place(from, tag).second;
                // A chain must not visit a bucket twice.
                let mut chain =
                    std::iter::successors(steps.get(parent), |step| steps.get(step.parent as usize));
                if chain.all(|step| step.bucket != bucket) {
                    self.store.prefetch(self.layout, bucket);
                    steps.push(Step { bucket, tag, parent: parent as u32 });
                }
            }
        ));
    }

    /// Makes the moves from the far end. A tag is in its new bucket before it leaves the old one.
    #[inline(always)]
    fn follow(&mut self, steps: &[Step], last: usize, first: u32) {
        let mut step = steps[last];
        loop {
            at!(self.write(step.bucket).push(step.tag));
            let parent = steps.get(step.parent as usize);
            let left = parent.map_or(first, |parent| parent.bucket);
            if L::MARKS && left != step.bucket {
                at!(self.write(left).mark(step.tag));
            }
            let Some(&parent) = parent else { return };
            at!(self.write(left).take(step.tag));
            step = parent;
        }
    }

    /// Leaves one copy of each tag in its pair of buckets, and reports each one that it removes.
    #[inline(always)]
    pub fn remove_repeats(&mut self, mut removed: impl FnMut(Place)) {
        const STRETCH: u32 = 16;
        let mut places = Vec::new();
        for start in (0..self.grid.buckets).step_by(STRETCH as usize) {
            places.clear();
            for bucket in start..start.saturating_add(STRETCH).min(self.grid.buckets) {
                let from = places.len();
                at!(self.read(bucket).residents(|tag| {
                    let place = self.grid.place(bucket, tag);
                    self.store.prefetch(self.layout, place.second.max(bucket));
                    places.push(place);
                }));
                places[from..].sort_unstable_by_key(|place| place.tag);
            }
            for (at, &place) in places.iter().enumerate() {
                let Place { first, second, tag } = place;
                if places.get(at + 1) == Some(&place) || (first < second && at!(self.read(second).holds(tag)))
                {
                    self.link(place);
                    at!(self.write(first).take(tag));
                    removed(place);
                }
            }
        }
    }
}
