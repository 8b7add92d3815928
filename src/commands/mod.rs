//! What the commands do. Each that changes anything is a plan, which only reads, and an apply. Nothing here prints.

pub mod adopt;
pub mod backup;
mod edits;
pub mod history;
pub mod naming;
pub mod pause;
pub mod release;
pub mod remove;
pub mod sweep;
pub mod tree;
pub mod uninstall;
