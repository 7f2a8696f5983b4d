//! Memory for tables: zeroed, aligned to cache lines, on huge pages when large, or a view of a file.

use std::fs::File;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::{fmt, io, slice};

use bytemuck::Pod;
use memmap2::{MmapMut, MmapOptions};

use crate::{Error, Result};

/// Below this a system call costs more than it saves. Above it, a freed table leaves no hole in
/// the heap.
const MAPPED_FROM: usize = 64 << 10;
const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// Keeps a buffer's memory alive. Nothing reads or writes through it.
#[allow(dead_code)]
enum Owner {
    Heap(Vec<u8>),
    Map(MmapMut),
}

/// A fixed number of `T`, starting on a cache line.
pub struct Buffer<T> {
    start: NonNull<T>,
    len: usize,
    /// Shared between the sections of a file. No two buffers cover the same bytes.
    owner: Option<Arc<Owner>>,
}

// SAFETY: a buffer is the only way to its elements, like a `Box<[T]>`.
unsafe impl<T: Send> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Buffer<T> {}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self { start: NonNull::dangling(), len: 0, owner: None }
    }
}

impl<T: Pod> Buffer<T> {
    /// `len` zeroed elements, or an error if the system has no room for them.
    pub fn try_zeroed(len: usize) -> Result<Self> {
        const { assert!(align_of::<T>() <= CACHE_LINE) };
        let wanted = len as u128 * size_of::<T>() as u128;
        let bytes = isize::try_from(wanted).map_err(|_| Error::OutOfMemory(wanted))? as usize;
        if bytes < MAPPED_FROM {
            // Aligned by hand: glibc does not reuse a freed block for an aligned request of its size.
            let mut heap = vec![0; bytes + CACHE_LINE - 1];
            let skip = heap.as_ptr().addr().wrapping_neg() % CACHE_LINE;
            return Ok(Self::over(heap[skip..].as_mut_ptr(), len, Owner::Heap(heap)));
        }
        // A last huge page that is mostly used is worth having whole.
        let bytes =
            if bytes % HUGE_PAGE >= HUGE_PAGE / 4 * 3 { bytes.next_multiple_of(HUGE_PAGE) } else { bytes };
        let slack = if bytes >= HUGE_PAGE { HUGE_PAGE } else { 0 };
        let mut map = MmapMut::map_anon(bytes + slack).map_err(|_| Error::OutOfMemory(wanted))?;
        let skip = if slack > 0 { map.as_ptr().addr().wrapping_neg() % HUGE_PAGE } else { 0 };
        #[cfg(target_os = "linux")]
        if slack > 0 {
            // Only a hint: a kernel without huge pages refuses it, and the table works as well.
            let _ = map.advise_range(memmap2::Advice::HugePage, skip, bytes);
        }
        Ok(Self::over(map[skip..].as_mut_ptr(), len, Owner::Map(map)))
    }

    /// `len` zeroed elements. Like a `Vec`, it panics if the system has no room for them.
    pub fn zeroed(len: usize) -> Self {
        Self::try_zeroed(len).unwrap_or_else(|error| panic!("{error}"))
    }

    /// As [`zeroed`](Self::zeroed), for a table that is about to be probed all over. Its pages come
    /// in one call, where a read and then a write would fault twice on each.
    pub fn resident(len: usize) -> Self {
        let buffer = Self::zeroed(len);
        #[cfg(target_os = "linux")]
        if let Some(Owner::Map(map)) = buffer.owner.as_deref() {
            let skip = buffer.as_ptr().addr() - map.as_ptr().addr();
            // Only a hint, which kernels before 5.14 refuse.
            let _ = map.advise_range(memmap2::Advice::PopulateWrite, skip, size_of_val(&*buffer));
        }
        buffer
    }

    /// A copy of `elements`.
    pub fn from_slice(elements: &[T]) -> Self {
        let mut copy = Self::zeroed(elements.len());
        copy.copy_from_slice(elements);
        copy
    }

    /// Keeps the first `len` elements, and all the memory.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// The same bytes as elements of `U`, if their length and alignment allow it.
    pub(crate) fn cast<U: Pod>(self) -> Option<Buffer<U>> {
        let len = bytemuck::try_cast_slice::<T, U>(&self).ok()?.len();
        Some(Buffer { start: self.start.cast(), len, owner: self.owner })
    }

    fn over(start: *mut u8, len: usize, owner: Owner) -> Self {
        let start = NonNull::new(start.cast()).expect("allocations are not null");
        Self { start, len, owner: Some(Arc::new(owner)) }
    }
}

impl Buffer<u8> {
    /// A private view of `file`: what is written to it never reaches the file.
    pub(crate) fn map(file: &File) -> io::Result<Self> {
        // SAFETY: the file must not change while it is mapped. Tamis replaces files by renaming
        // and never writes into one; `Summary::open` asks the same of its callers.
        let mut map = unsafe { MmapOptions::new().map_copy(file)? };
        Ok(Self::over(map.as_mut_ptr(), map.len(), Owner::Map(map)))
    }

    /// Removes the first `len` bytes and returns them.
    pub(crate) fn split_front(&mut self, len: usize) -> Self {
        let rest = NonNull::from(&mut self[len..]).cast();
        let front = Self { start: self.start, len, owner: self.owner.clone() };
        (self.start, self.len) = (rest, self.len - len);
        front
    }
}

impl Buffer<u64> {
    /// The same words, for many threads to change at once.
    pub(crate) fn into_atomic(self) -> Buffer<AtomicU64> {
        assert!(self.start.cast::<AtomicU64>().is_aligned());
        Buffer { start: self.start.cast(), len: self.len, owner: self.owner }
    }
}

impl Buffer<AtomicU64> {
    /// The same words, for one thread again.
    pub(crate) fn into_plain(self) -> Buffer<u64> {
        Buffer { start: self.start.cast(), len: self.len, owner: self.owner }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: `start` is aligned and covers `len` elements that `owner` keeps alive, and any
        // bytes are a valid `T` because every constructor of a non-empty buffer asks for `Pod`,
        // or makes atomic words of plain ones. The memory is writable, as those need.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`; and no other buffer covers these bytes.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl<T: Pod> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        Self::from_slice(self)
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes)", size_of_val(&**self))
    }
}
