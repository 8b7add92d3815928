//! Reads the YAML, JSON and parameter files that users write, the way kubectl would, and writes YAML that kubectl
//! reads back unchanged.

mod encoding;
mod json;
mod pairs;
mod read;
mod scalar;
mod size;
mod write;

pub use encoding::decode;
pub use json::{to_json, write_json};
pub use pairs::pairs;
pub use read::documents;
pub use scalar::whole_number;
pub use size::{KEY_SIZE, MAP_SIZE, NODE_SIZE, Size};
pub use write::{to_yaml, write_yaml};

/// The largest file that is read.
pub const MAX_FILE: usize = 16 << 20;
/// How deeply maps and lists may nest.
pub const MAX_DEPTH: usize = 128;
/// How much aliases, or parameters, may add to a file.
pub const MAX_EXPANSION: usize = 64 << 20;
/// How many maps, lists and scalars a file may hold.
pub const MAX_VALUES: usize = 1_000_000;
/// How many of them may be maps, and how many assignments a parameter file may hold.
pub const MAX_MAPS: usize = 250_000;

/// Why a file cannot be read. The caller knows the file's name, and puts it in front.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("it is larger than the limit of {} MiB", MAX_FILE >> 20)]
    TooLarge,
    #[error("line {line}: the nesting is deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep { line: usize },
    #[error("it holds more than the limit of {MAX_VALUES} values, or of {MAX_MAPS} maps; split it")]
    TooManyValues,
    #[error(
        "line {line}: aliases expand past the limit of {} MiB, {MAX_VALUES} values or {MAX_MAPS} maps",
        MAX_EXPANSION >> 20
    )]
    Expansion { line: usize },
    #[error("line {line}: {message}")]
    Syntax { line: usize, message: String },
}

impl Error {
    fn syntax(line: usize, message: impl Into<String>) -> Self {
        Self::Syntax { line, message: message.into() }
    }
}
