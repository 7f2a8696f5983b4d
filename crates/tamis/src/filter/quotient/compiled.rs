//! The choice of code for the CPU. There are two builds of each operation, one for the usual vectors
//! and a portable one: more levels would multiply the time to compile them.

/// Evaluates `$body` with `$simd` as the instructions that `$level` allows.
macro_rules! on_cpu {
    ($level:expr, $simd:ident => $body:expr) => {
        $crate::filter::quotient::compiled::on_cpu!($level, $simd => $body, $body)
    };
    ($level:expr, $simd:ident => $usual:expr, $portable:expr) => {
        match $crate::simd::usual($level) {
            Some($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $usual),
            None => $crate::filter::quotient::compiled::portably(|$simd| $portable),
        }
    };
}

/// Evaluates `$body` with the `$lanes` of `$table`. The usual vectors have a build for each usual width.
macro_rules! compiled {
    ($level:expr, $table:expr, $lanes:ident => $body:expr) => {
        $crate::filter::quotient::compiled::on_cpu!(
            $level,
            simd => $table.lanes(simd).unrolled(#[inline(always)] |$lanes| $body),
            {
                let $lanes = $table.lanes(simd);
                $body
            }
        )
    };
}

pub(super) use {compiled, on_cpu};

#[cold]
#[inline(never)]
pub(super) fn portably<R>(work: impl FnOnce(fearless_simd::Fallback) -> R) -> R {
    work(fearless_simd::Fallback::new())
}
