//! Reads the YAML, JSON and parameter files that users write, the way kubectl would, and writes YAML that kubectl
//! reads back unchanged.

mod encoding;
mod json;
mod pairs;
mod read;
mod scalar;
mod write;

pub use encoding::decode;
pub use json::to_json;
pub use pairs::pairs;
pub use read::documents;
pub use scalar::whole_number;
pub use write::to_yaml;

/// The largest file that is read.
pub const MAX_FILE: usize = 16 << 20;
/// How deeply maps and lists may nest.
pub const MAX_DEPTH: usize = 128;
/// How much aliases, or parameters, may add to a file.
pub const MAX_EXPANSION: usize = 64 << 20;
/// What a value counts as towards [`MAX_EXPANSION`], beside its text.
pub const NODE_SIZE: usize = size_of::<serde_json::Value>();
/// What a map counts as. Its first entry takes the memory of eleven.
pub const MAP_SIZE: usize = 20 * NODE_SIZE;

/// Why a file cannot be read. The caller knows the file's name, and puts it in front.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("it is larger than the limit of {} MiB", MAX_FILE >> 20)]
    TooLarge,
    #[error("line {line}: the nesting is deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep { line: usize },
    #[error("line {line}: aliases expand past the limit of {} MiB", MAX_EXPANSION >> 20)]
    Expansion { line: usize },
    #[error("line {line}: {message}")]
    Syntax { line: usize, message: String },
}

impl Error {
    fn syntax(line: usize, message: impl Into<String>) -> Self {
        Self::Syntax { line, message: message.into() }
    }
}
