//! The backup's file, which is there whole or not at all.

use std::fs::File;
use std::io::{BufWriter, Error, Result, Write};
use std::path::Path;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::restore::heading;
use crate::document::to_yaml;
use crate::model::text::printable;

pub struct Contents<'a, D> {
    pub commands: &'a [String],
    /// The position of the first document of each step.
    pub starts: &'a [usize],
    pub documents: D,
}

/// Writes a draft that only its owner can read, and gives it its name once it is on disk.
pub fn write(path: &Path, contents: Contents<impl Iterator<Item = Value>>, stop: &CancellationToken) -> Result<()> {
    let path = std::path::absolute(path)?;
    let directory = path.parent().unwrap_or(&path);
    let draft = tempfile::Builder::new().prefix(".tether-backup-").suffix(".partial").tempfile_in(directory)?;
    let mut out = BufWriter::new(draft.as_file());
    writeln!(out, "# To bring this back:")?;
    for command in contents.commands {
        writeln!(out, "#   {}", printable(command))?;
    }
    for (position, document) in contents.documents.enumerate() {
        if stop.is_cancelled() {
            return Err(Error::other("interrupted"));
        }
        if let Ok(index) = contents.starts.binary_search(&position) {
            writeln!(out, "{}", heading(index + 1))?;
        }
        write!(out, "---\n{}", to_yaml(&document))?;
    }
    out.into_inner()?.sync_all()?;
    draft.persist_noclobber(&path)?;
    File::open(directory)?.sync_all()
}
