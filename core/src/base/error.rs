//! One error type for every crate: a kind for code, and a message for people.

use std::any::Any;
use std::fmt::{self, Display};
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A result with Howdah's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in terms that a caller can branch on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file, job, program or plugin is not there.
    NotFound,
    /// The target exists, and may not be replaced.
    AlreadyExists,
    /// The caller may not do this.
    PermissionDenied,
    /// The command line or the call makes no sense.
    Usage,
    /// A setting or a configuration file is wrong.
    Config,
    /// Data does not follow its format.
    Corrupt,
    /// An input changed while the job read it.
    Changed,
    /// The plugin cannot do this.
    Unsupported,
    /// Input is past a stated limit.
    Limit,
    /// A disk or quota is full.
    StorageFull,
    /// Storage or the network failed.
    Io,
    /// The job's own code failed.
    Task,
    /// The job or attempt was stopped on request.
    Killed,
    /// The two ends speak different versions of a protocol.
    VersionMismatch,
    /// Nothing was submitted, as `howdah.dry-run` asks. The message is what would have been.
    DryRun,
    /// Anything else, including kinds that a later release stored.
    #[serde(other)]
    Other,
}

/// A failure, with a message that names its cause and its place.
///
/// Any standard error converts with `?`, so job code needs no mapping. That conversion is why this type
/// does not implement [`std::error::Error`] itself; it converts into a boxed one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    retryable: bool,
    #[serde(skip)]
    io_cause: Option<Arc<AssertUnwindSafe<io::Error>>>,
}

impl Error {
    /// Makes an error. Those of the kinds `Io`, `Task` and `Other` start out retryable.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        let retryable = matches!(kind, ErrorKind::Io | ErrorKind::Task | ErrorKind::Other);
        Self(Box::new(Details { kind, message: message.to_string(), retryable, io_cause: None }))
    }

    /// Makes an error of a caught panic.
    pub fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let literal = payload.downcast_ref::<&str>().copied();
        let text = literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        Self::new(ErrorKind::Task, format_args!("panicked: {}", text.unwrap_or("no message"))).permanent()
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The failure of the system that it was made of, with its error number. It stays in the process that met it.
    pub fn io_cause(&self) -> Option<&io::Error> {
        self.0.io_cause.as_deref().map(|cause| &cause.0)
    }

    /// Whether another attempt could succeed with nothing changed.
    pub fn is_retryable(&self) -> bool {
        self.0.retryable
    }

    /// Marks the failure as one that cannot heal, so that it is not tried again.
    #[must_use]
    pub fn permanent(mut self) -> Self {
        self.0.retryable = false;
        self
    }

    /// Puts the place or the action in front of the message.
    #[must_use]
    pub fn context(mut self, place: impl Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:?})", self.0.message, self.0.kind)
    }
}

/// Carries an [`Error`] through `Read` and `Write` without losing its kind.
#[derive(Debug)]
struct Carried(Error);

impl Display for Carried {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Carried {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(Carried(error))
    }
}

impl From<Error> for Box<dyn std::error::Error + Send + Sync> {
    fn from(error: Error) -> Self {
        Box::new(Carried(error))
    }
}

impl From<Error> for Box<dyn std::error::Error> {
    fn from(error: Error) -> Self {
        Box::new(Carried(error))
    }
}

impl<E: std::error::Error + 'static> From<E> for Error {
    #[cold]
    fn from(error: E) -> Self {
        let io_error = (&error as &dyn Any).downcast_ref::<io::Error>();
        if let Some(Carried(original)) = io_error.and_then(|e| e.get_ref()?.downcast_ref()) {
            return original.clone();
        }
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        let mut made = Self::new(io_error.map_or(ErrorKind::Other, kind_of), message);
        let mut owned = Some(error);
        let cause = (&mut owned as &mut dyn Any).downcast_mut::<Option<io::Error>>();
        made.0.io_cause = cause.and_then(Option::take).map(|cause| Arc::new(AssertUnwindSafe(cause)));
        made
    }
}

fn kind_of(error: &io::Error) -> ErrorKind {
    use io::ErrorKind as Io;
    match error.kind() {
        Io::NotFound | Io::NotADirectory => ErrorKind::NotFound,
        Io::AlreadyExists | Io::DirectoryNotEmpty => ErrorKind::AlreadyExists,
        Io::PermissionDenied | Io::ReadOnlyFilesystem => ErrorKind::PermissionDenied,
        Io::StorageFull | Io::QuotaExceeded | Io::FileTooLarge => ErrorKind::StorageFull,
        Io::InvalidData | Io::UnexpectedEof => ErrorKind::Corrupt,
        Io::Unsupported | Io::CrossesDevices => ErrorKind::Unsupported,
        _ => ErrorKind::Io,
    }
}

/// Adds a place to the error of any result.
///
/// ```
/// use howdah_core::ResultExt;
///
/// let error = "ten".parse::<u32>().context(|| "line 7").unwrap_err();
/// assert!(error.to_string().starts_with("line 7: "));
///
/// let error = std::fs::read("/no/such/file").context(|| "the input").unwrap_err();
/// assert_eq!(error.io_cause().and_then(|cause| cause.raw_os_error()), Some(2));
/// ```
pub trait ResultExt<T> {
    /// Converts the error, and puts `place()` in front of its message.
    fn context<D: Display>(self, place: impl FnOnce() -> D) -> Result<T>;
}

impl<T, E: Into<Error>> ResultExt<T> for Result<T, E> {
    #[inline]
    fn context<D: Display>(self, place: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|error| error.into().context(place()))
    }
}

/// Makes an [`Error`] from a kind and a formatted message: `error!(Config, "{key} is not a number")`.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, ::std::format_args!($($message)+))
    };
}

/// Returns early with [`error!`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return ::std::result::Result::Err($crate::error!($($error)+))
    };
}

/// None in the place of an error that says that something was not found.
pub fn unless_missing<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
