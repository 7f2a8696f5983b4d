//! The choice of vector instructions, made once at run time, and the prefetch hint.

use std::sync::LazyLock;

pub use fearless_simd::Level;

static LEVEL: LazyLock<Level> = LazyLock::new(|| match std::env::var_os("TAMIS_SIMD") {
    Some(name) if name == "portable" => Level::fallback(),
    _ => Level::new(),
});

/// The widest vectors that this CPU has, or none if `TAMIS_SIMD=portable` is set.
///
/// The level changes speed only: every level gives the same answers and the same bytes.
#[inline]
pub fn level() -> Level {
    *LEVEL
}

/// The portable level and each distinct faster one, so that a test can compare them.
pub fn levels() -> Vec<Level> {
    vec![Level::fallback(), Level::baseline(), Level::new()]
}

#[cfg(target_arch = "aarch64")]
pub(crate) type Usual = fearless_simd::Neon;
#[cfg(target_arch = "x86_64")]
pub(crate) type Usual = fearless_simd::Avx2;
#[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
pub(crate) type Usual = fearless_simd::Fallback;

/// The vectors that nearly every CPU of this architecture has, if `level` includes them.
#[inline(always)]
pub(crate) fn usual(level: Level) -> Option<Usual> {
    #[cfg(target_arch = "aarch64")]
    return level.as_neon();
    #[cfg(target_arch = "x86_64")]
    return level.as_avx2();
    #[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
    return level.is_fallback().then(Usual::new);
}

/// Starts loading the cache line that holds `place`, without waiting for it.
#[inline(always)]
pub fn prefetch<T>(place: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint. It reads nothing and cannot fault, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(place.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) place, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = place;
}
