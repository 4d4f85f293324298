//! Device errors.

/// An error from a GPU. The CPU back end does not fail.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No adapter is available, or the crate was built without the `gpu` feature.
    #[cfg_attr(
        feature = "gpu",
        error(
            "no GPU was found; install a Vulkan, Metal or DX12 driver (in a browser: enable WebGPU), or use the CPU"
        )
    )]
    #[cfg_attr(
        not(feature = "gpu"),
        error("no GPU was found, because this build omits the `gpu` feature; use the CPU")
    )]
    NoGpu,
    /// A buffer or a sequence exceeds the GPU's limits.
    #[error("the {quantity} {actual} exceeds the GPU's maximum of {maximum}; use the CPU")]
    TooLargeForGpu {
        /// The name of the quantity that is too large.
        quantity: &'static str,
        /// The value that the job requires.
        actual: usize,
        /// The largest value that the GPU supports.
        maximum: usize,
    },
    /// The driver reported this error, such as a lost device or a failed allocation.
    #[error("the GPU failed: {0}")]
    Gpu(String),
}

/// A result whose error type defaults to [`Error`](enum@Error).
pub type Result<T, E = Error> = std::result::Result<T, E>;
