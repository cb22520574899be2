//! The choice of vector instructions, made at run time so that one binary runs on any CPU.
//!
//! Most kernels are plain Rust that [`Simd::run`] compiles once per level. The few that name instructions
//! match on [`Simd::level`].

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Portable,
    /// AVX2 with FMA, BMI2 and POPCNT: Haswell, Zen and later.
    Avx2,
    /// AVX-512 with VBMI2 and VPOPCNTDQ: Ice Lake, Zen 4 and later.
    Avx512,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Portable, Self::Avx2, Self::Avx512];

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    #[cfg(target_arch = "x86_64")]
    fn is_supported(self) -> bool {
        use std::arch::is_x86_feature_detected as has;
        match self {
            Self::Portable => true,
            Self::Avx2 => has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("popcnt"),
            Self::Avx512 => {
                Self::Avx2.is_supported()
                    && has!("avx512f")
                    && has!("avx512bw")
                    && has!("avx512dq")
                    && has!("avx512vl")
                    && has!("avx512vbmi2")
                    && has!("avx512vpopcntdq")
            }
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn is_supported(self) -> bool {
        self == Self::Portable
    }
}

/// A level that this CPU is known to have: holding one is what makes its instructions safe to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(Level);

impl Simd {
    pub const PORTABLE: Self = Self(Level::Portable);

    pub fn new(level: Level) -> Option<Self> {
        level.is_supported().then_some(Self(level))
    }

    /// Every level of this CPU, slowest first.
    pub fn supported() -> impl Iterator<Item = Self> {
        Level::ALL.into_iter().filter_map(Self::new)
    }

    pub fn best() -> Self {
        Self::supported().last().unwrap_or(Self::PORTABLE)
    }

    pub fn level(self) -> Level {
        self.0
    }

    /// Runs `kernel` compiled for this level. Only inlined code gains, so mark the closure and the
    /// functions that it calls `#[inline(always)]`.
    #[inline(always)]
    pub fn run<T>(self, kernel: impl FnOnce() -> T) -> T {
        match self.0 {
            // SAFETY: `Simd::new` found these features on this CPU.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { with_avx2(kernel) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { with_avx512(kernel) },
            _ => kernel(),
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
fn with_avx2<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi2,avx512vpopcntdq")]
fn with_avx512<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}
