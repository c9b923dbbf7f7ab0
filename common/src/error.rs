//! Failures, as sentences for the user.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a run cannot go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    agreed: bool,
}

impl Error {
    /// A failure that this rank alone may know of, so the others must be stopped.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), agreed: false }
    }

    /// A failure that every rank has reached together: it is printed once, and all end in order.
    pub fn agreed(message: impl Into<String>) -> Self {
        Self { message: message.into(), agreed: true }
    }

    /// Ends the job from timed code, which has no way to return an error. The program's panic hook prints it.
    #[cold]
    pub fn raise<T>(self) -> T {
        std::panic::panic_any(self)
    }

    pub fn is_agreed(&self) -> bool {
        self.agreed
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Returns an [`Error`] with this formatted message.
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => {
        return Err($crate::Error::new(format!($($message)+)))
    };
}

/// Says what was being done when another library's error came.
pub trait Context<T> {
    fn context(self, doing: impl fmt::Display) -> Result<T>;
}

impl<T, E: fmt::Display> Context<T> for Result<T, E> {
    fn context(self, doing: impl fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::new(format!("{doing}: {cause}")))
    }
}
