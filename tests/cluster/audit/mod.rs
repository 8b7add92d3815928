//! What the audit finds, and the removal of what a person has reviewed.
